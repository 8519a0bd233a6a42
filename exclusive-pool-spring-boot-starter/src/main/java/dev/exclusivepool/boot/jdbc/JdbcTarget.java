package dev.exclusivepool.boot.jdbc;

import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.boot.settings.ConfiguredLogin;
import dev.exclusivepool.boot.settings.HikariSettings;
import dev.exclusivepool.boot.settings.PoolKeys;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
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
public record JdbcTarget(
        String urlKey, String url, @Nullable String driver, ConfiguredLogin login) {
    static JdbcTarget ofDefaultPool(
            PoolKeys keys, @Nullable JdbcConnectionDetails details, HikariSettings hikari, DataSourceProperties boot) {
        ExclusivePoolProperties own = keys.properties();
        refuseOtherPool(boot);
        String inheritedUrl = details != null ? details.getJdbcUrl() : first(hikari.jdbcUrl(), boot.getUrl());
        String given = first(own.url(), inheritedUrl);
        String url = given != null ? given : boot.determineUrl();
        String urlKey = own.url() != null
                ? "exclusive.pool.url"
                : details != null
                        ? "the JdbcConnectionDetails bean's URL"
                        : hikari.jdbcUrl() != null ? HikariSettings.PREFIX + ".jdbc-url" : "spring.datasource.url";
        // A driver that was named for another URL says nothing about ours.
        String inheritedDriver = own.url() != null && inheritedUrl != null
                ? null
                : details != null
                        ? details.getDriverClassName()
                        : first(hikari.driverClassName(), boot.getDriverClassName());
        return checked(
                keys,
                urlKey,
                url,
                inheritedDriver,
                loginOfDefaultPool(own, details, hikari, boot),
                boot.getClassLoader());
    }

    static ConfiguredLogin loginOfDefaultPool(
            ExclusivePoolProperties own,
            @Nullable JdbcConnectionDetails details,
            HikariSettings hikari,
            DataSourceProperties boot) {
        String password = details != null
                ? details.getPassword()
                : hikari.password() != null ? hikari.password() : boot.getPassword();
        return new ConfiguredLogin(
                first(
                        own.userId(),
                        details != null ? details.getUsername() : first(hikari.username(), boot.getUsername())),
                own.password() != null ? own.password() : password);
    }

    public static JdbcTarget ofNamedPool(PoolKeys keys, ConfiguredLogin inherited, @Nullable ClassLoader loader) {
        ExclusivePoolProperties own = keys.properties();
        String url = own.url();
        if (url == null) {
            throw new InvalidSettingException(
                    keys.key("url") + " is missing.", "Give each named pool a JDBC URL, or a host-name for DolphinDB.");
        }
        boolean namesUser = own.driverProperties().containsKey("user")
                || InvalidSettingException.naming(
                        keys.key("url"), () -> url.startsWith("jdbc:") && new JdbcUrl(url).user() != null);
        ConfiguredLogin login = ConfiguredLogin.of(own);
        JdbcTarget target = checked(keys, keys.key("url"), url, null, login.orInherit(inherited), loader);
        return namesUser ? new JdbcTarget(target.urlKey, url, target.driver, login) : target;
    }

    private static JdbcTarget checked(
            PoolKeys keys,
            String urlKey,
            String url,
            @Nullable String inheritedDriver,
            ConfiguredLogin login,
            @Nullable ClassLoader loader) {
        if (!url.regionMatches(true, 0, "jdbc", 0, 4)) {
            throw new InvalidSettingException(
                    urlKey + " does not start with jdbc:.", "Set it to a URL such as jdbc:postgresql://db1:5432/app.");
        }
        // Boot knows the drivers only of URLs that start in this very way.
        String known = url.startsWith("jdbc:") ? DatabaseDriver.fromJdbcUrl(url).getDriverClassName() : null;
        String driver = first(keys.properties().driverClassName(), inheritedDriver, known);
        if (driver != null && !ClassUtils.isPresent(driver, loader)) {
            throw new InvalidSettingException(
                    "The JDBC driver " + driver + " for " + urlKey + " is not on the class path.",
                    "Add the driver as a dependency, or name another in " + keys.key("driver-class-name") + ".");
        }
        boolean asAdmin = login.userId() == null && EmbeddedDatabaseConnection.isEmbedded(driver, url);
        return new JdbcTarget(urlKey, url, driver, asAdmin ? new ConfiguredLogin("sa", login.password()) : login);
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
        return "JdbcTarget[urlKey=" + urlKey + ", login=" + login + "]";
    }
}
