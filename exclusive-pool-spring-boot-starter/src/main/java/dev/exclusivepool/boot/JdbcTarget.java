package dev.exclusivepool.boot;

import dev.exclusivepool.jdbc.ExclusiveDataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.jdbc.DatabaseDriver;
import org.springframework.boot.jdbc.EmbeddedDatabaseConnection;
import org.springframework.boot.jdbc.autoconfigure.DataSourceProperties;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.util.ClassUtils;

/**
 * Where the pool connects and as whom. Each part is the first that is set of: our own key, a JdbcConnectionDetails
 * bean, HikariCP's key, and Boot's key.
 *
 * @param urlKey where the URL came from
 * @param driver null for a URL that Boot does not know, whose driver DriverManager then finds
 */
record JdbcTarget(
        String urlKey,
        String url,
        @Nullable String driver,
        @Nullable String userId,
        @Nullable String password) {

    static JdbcTarget of(
            ExclusivePoolProperties own,
            @Nullable JdbcConnectionDetails details,
            HikariSettings hikari,
            DataSourceProperties boot) {
        refuseOtherPool(boot);
        String inheritedUrl = details != null ? details.getJdbcUrl() : first(hikari.jdbcUrl(), boot.getUrl());
        String given = first(own.url(), inheritedUrl);
        String url = given != null ? given : boot.determineUrl();
        String urlKey = own.url() != null
                ? "exclusive.pool.url"
                : details != null
                        ? "the JdbcConnectionDetails bean's URL"
                        : hikari.jdbcUrl() != null ? HikariSettings.PREFIX + ".jdbc-url" : "spring.datasource.url";
        if (!url.startsWith("jdbc:")) {
            throw new InvalidSettingException(
                    urlKey + " does not start with jdbc:.", "Set it to a URL such as jdbc:postgresql://db1:5432/app.");
        }
        // A driver that was named for another URL says nothing about ours.
        String inheritedDriver = own.url() != null && inheritedUrl != null
                ? null
                : details != null
                        ? details.getDriverClassName()
                        : first(hikari.driverClassName(), boot.getDriverClassName());
        String driver = first(
                own.driverClassName(),
                inheritedDriver,
                DatabaseDriver.fromJdbcUrl(url).getDriverClassName());
        if (driver != null && !ClassUtils.isPresent(driver, boot.getClassLoader())) {
            throw new InvalidSettingException(
                    "The JDBC driver " + driver + " for " + urlKey + " is not on the class path.",
                    "Add the driver as a dependency, or name another in exclusive.pool.driver-class-name.");
        }
        String userId = first(
                own.userId(),
                details != null ? details.getUsername() : first(hikari.username(), boot.getUsername()),
                EmbeddedDatabaseConnection.isEmbedded(driver, url) ? "sa" : null);
        String inheritedPassword = details != null
                ? details.getPassword()
                : hikari.password() != null ? hikari.password() : boot.getPassword();
        return new JdbcTarget(urlKey, url, driver, userId, own.password() != null ? own.password() : inheritedPassword);
    }

    /** That pool's own settings would be dropped unseen if we went on, and our caps if we backed off. */
    private static void refuseOtherPool(DataSourceProperties boot) {
        Class<?> type = boot.getType();
        if (type != null
                && type != ExclusiveDataSource.class
                && !type.getName().equals("com.zaxxer.hikari.HikariDataSource")) {
            throw new InvalidSettingException(
                    "spring.datasource.type asks for " + type.getName() + " in place of Exclusive Pool.",
                    "Remove it, or set exclusive.pool.enabled=false.");
        }
    }

    private static @Nullable String first(@Nullable String... values) {
        for (String value : values) {
            if (value != null && !value.isBlank()) {
                return value.strip();
            }
        }
        return null;
    }

    @Override
    public String toString() {
        return "JdbcTarget[urlKey=" + urlKey + ", userId=" + userId + "]";
    }
}
