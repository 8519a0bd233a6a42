package dev.exclusivepool.boot.jdbc;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.ExclusivePoolProperties.User;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.boot.PoolDraft;
import dev.exclusivepool.boot.lifecycle.BoundedShutdown;
import dev.exclusivepool.boot.lifecycle.PoolFactory;
import dev.exclusivepool.boot.settings.HikariSettings;
import dev.exclusivepool.boot.settings.PoolKeys;
import dev.exclusivepool.boot.settings.SettingKeys;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Hold;
import java.sql.Driver;
import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Properties;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.util.ClassUtils;

/**
 * Opens a JDBC pool from its keys. As a bean, it owns a pool that stands beside the application's own DataSource, and is
 * no DataSource itself so that nothing mistakes it for one.
 */
public record JdbcPool(ExclusiveDataSource dataSource) implements BoundedShutdown.Owner, AutoCloseable {
    /**
     * Opens the pool that the keys describe.
     *
     * @param hikari null for a named pool, to which HikariCP's keys do not apply
     * @param hold what applies unless the pool's own key is set
     */
    public static ExclusiveDataSource open(
            PoolKeys keys, JdbcTarget target, @Nullable HikariSettings hikari, Hold hold, PoolFactory factory) {
        ExclusivePoolProperties properties = keys.properties();
        PoolSettings.Builder settings = PoolSettings.builder();
        ExclusiveDataSource.Builder builder =
                ExclusiveDataSource.builder(target.url()).hold(hold);
        String address = InvalidSettingException.naming(target.urlKey(), builder::describeUrl);
        Map<String, String> driverProperties = new LinkedHashMap<>();
        if (hikari != null) {
            hikari.applyTo(settings, properties);
            hikari.applyTo(builder);
            driverProperties.putAll(inDriversSpelling(hikari.dataSourceProperties(), target.driver(), address));
        }
        // An application that names its database only in Boot's keys started without it on HikariCP too.
        if (properties.url() == null
                && properties.hostName() == null
                && properties.nodes().isEmpty()) {
            settings.start(PoolSettings.Start.UNLESS_REFUSED);
        }
        keys.set("driver-class-name", target.driver(), builder::driverClassName);
        keys.set("initial-script", properties.initialScript(), builder::initialScript);
        keys.set("hold", properties.hold(), builder::hold);
        keys.set("shared-objects", properties.sharedObjects(), builder::sharedObjects);
        keys.set("session-reset", properties.sessionReset(), builder::sessionReset);
        keys.set("network-timeout", properties.networkTimeout(), builder::networkTimeout);
        keys.set("auto-commit", properties.autoCommit(), builder::autoCommit);
        keys.set("isolation", properties.isolation(), isolation -> builder.isolation(isolation.level));
        keys.set("read-only", properties.readOnly(), builder::readOnly);
        keys.set("catalog", properties.catalog(), builder::catalog);
        builder.replicas(properties.replicas().enabled())
                .readYourWrites(properties.replicas().readYourWrites());
        keys.set("replicas.read-all-writes", properties.replicas().readAllWrites(), builder::readAllWrites);
        keys.set("replicas.max-lag", properties.replicas().maxLag(), builder::maxLag);
        keys.set("schema", properties.schema(), builder::schema);
        driverProperties.putAll(inDriversSpelling(properties.driverProperties(), target.driver(), address));
        driverProperties.forEach(
                (key, value) -> keys.set("driver-properties." + key, value, it -> builder.property(key, it)));
        for (int i = 0; i < properties.users().size(); i++) {
            User user = properties.users().get(i);
            keys.set("users[" + i + "].url", user.url(), url -> builder.userUrl(user.name(), url));
            keys.set(
                    "users[" + i + "].initial-script",
                    user.initialScript(),
                    sql -> builder.userInitialScript(user.name(), sql));
        }
        return factory.open(
                new PoolDraft(keys, settings, builder),
                target.login().credentials(),
                address,
                builder::build,
                ExclusiveDataSource::pool);
    }

    @Override
    public void close() {
        dataSource.close();
    }

    /**
     * Keys from the environment arrive in lower case, and a driver ignores {@code sslmode} if it wants {@code sslMode}.
     *
     * @param address the URL without its secrets, because pgjdbc logs one that it cannot read
     */
    private static Map<String, String> inDriversSpelling(
            Map<String, String> properties, @Nullable String driverName, String address) {
        if (properties.isEmpty() || driverName == null) {
            return properties;
        }
        Map<String, String> spellings = new HashMap<>();
        try {
            Driver driver = BeanUtils.instantiateClass(ClassUtils.resolveClassName(driverName, null), Driver.class);
            for (DriverPropertyInfo known :
                    driver.getPropertyInfo(address.replace("{node}", "localhost"), new Properties())) {
                spellings.put(SettingKeys.letters(known.name), known.name);
            }
        } catch (SQLException badUrl) {
            return properties; // The first login reports it.
        }
        Map<String, String> spelt = new LinkedHashMap<>();
        properties.forEach((key, value) -> spelt.put(spellings.getOrDefault(SettingKeys.letters(key), key), value));
        return spelt;
    }
}
