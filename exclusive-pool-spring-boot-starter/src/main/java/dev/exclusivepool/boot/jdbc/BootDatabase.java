package dev.exclusivepool.boot.jdbc;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.JdbcPoolAutoConfiguration;
import dev.exclusivepool.boot.lifecycle.DataSourceBeans;
import dev.exclusivepool.boot.lifecycle.PoolFactory;
import dev.exclusivepool.boot.settings.ConfiguredLogin;
import dev.exclusivepool.boot.settings.HikariSettings;
import dev.exclusivepool.boot.settings.Launch;
import dev.exclusivepool.boot.settings.PoolKeys;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Hold;
import java.util.Objects;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.jdbc.autoconfigure.DataSourceProperties;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.core.env.Environment;

/** The default pool's database, which Boot's and HikariCP's keys and a JdbcConnectionDetails bean may describe too. */
public final class BootDatabase {
    private final ConfigurableListableBeanFactory beans;
    private final Environment environment;

    public BootDatabase(ConfigurableListableBeanFactory beans, Environment environment) {
        this.beans = beans;
        this.environment = environment;
    }

    public ExclusiveDataSource open(PoolFactory factory) {
        HikariSettings.checkOtherKeys(environment);
        PoolKeys keys = PoolKeys.ofDefaultPool(environment);
        String fetch = environment.getProperty("spring.datasource.connection-fetch", "");
        Hold hold = fetch.strip().equalsIgnoreCase("eager") ? Hold.UNTIL_CLOSE : Hold.WHILE_USED;
        return JdbcPool.open(keys, target(keys), HikariSettings.of(environment), hold, factory);
    }

    /** What named pools inherit. */
    public ConfiguredLogin login() {
        PoolKeys keys = PoolKeys.ofDefaultPool(environment);
        return keys.isJdbc()
                ? JdbcTarget.loginOfDefaultPool(
                        keys.properties(),
                        details(),
                        HikariSettings.of(environment),
                        beans.getBean(DataSourceProperties.class))
                : ConfiguredLogin.of(keys.properties());
    }

    private JdbcTarget target(PoolKeys keys) {
        return JdbcTarget.ofDefaultPool(
                keys, details(), HikariSettings.of(environment), beans.getBean(DataSourceProperties.class));
    }

    private @Nullable JdbcConnectionDetails details() {
        boolean onlyOurs = beans.getBeanNamesForType(Details.class).length > 0
                && beans.getBeanNamesForType(JdbcConnectionDetails.class).length == 1;
        return onlyOurs
                ? null
                : beans.getBeanProvider(JdbcConnectionDetails.class).getIfAvailable();
    }

    /** The node that takes writes, and the default login, for tools that connect by themselves. */
    public static final class Details implements JdbcConnectionDetails {
        private final BootDatabase database;

        public Details(BootDatabase database) {
            this.database = database;
        }

        @Override
        public @Nullable String getUsername() {
            ExclusiveDataSource pool = poolWithRoles();
            return pool != null ? pool.getUsername() : target().login().userId();
        }

        @Override
        public @Nullable String getPassword() {
            ExclusiveDataSource pool = poolWithRoles();
            return pool != null ? pool.getPassword() : target().login().password();
        }

        @Override
        public String getJdbcUrl() {
            ExclusiveDataSource pool = poolWithRoles();
            if (pool != null) {
                return Objects.requireNonNull(pool.getUrl());
            }
            String url = target().url();
            if (!url.contains("{node}")) {
                return url;
            }
            PoolSettings.Builder settings = PoolSettings.builder();
            PoolKeys.ofDefaultPool(database.environment).applyTo(settings);
            PoolSettings.Nodes nodes = settings.build().nodes();
            String node = nodes.defaultNode() != null
                    ? nodes.defaultNode()
                    : nodes.listed().stream().findFirst().orElse("{node}");
            return url.replace("{node}", node);
        }

        @Override
        public String getDriverClassName() {
            String driver = target().driver();
            return driver != null ? driver : JdbcConnectionDetails.super.getDriverClassName();
        }

        /** The settings do not say which node is the primary, so the pool must. Null where they suffice, as in a training run. */
        private @Nullable ExclusiveDataSource poolWithRoles() {
            ExclusivePoolProperties keys =
                    PoolKeys.ofDefaultPool(database.environment).properties();
            return (keys.replicas().enabled() || keys.enableHighAvailability()) && !Launch.isTraining()
                    ? DataSourceBeans.unwrap(
                            database.beans.getBean(JdbcPoolAutoConfiguration.DATA_SOURCE, DataSource.class))
                    : null;
        }

        private JdbcTarget target() {
            return database.target(PoolKeys.ofDefaultPool(database.environment));
        }
    }
}
