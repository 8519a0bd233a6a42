package dev.exclusivepool.boot;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.boot.hibernate.SchemaDropRoute;
import dev.exclusivepool.boot.jdbc.BootDatabase;
import dev.exclusivepool.boot.jdbc.CloudRefresh;
import dev.exclusivepool.boot.jdbc.JdbcPool;
import dev.exclusivepool.boot.jdbc.OnJdbcPoolWanted;
import dev.exclusivepool.boot.jdbc.TestDatabase;
import dev.exclusivepool.boot.lifecycle.DataSourceBeans;
import dev.exclusivepool.boot.lifecycle.EagerStartup;
import dev.exclusivepool.boot.lifecycle.PoolFactory;
import dev.exclusivepool.boot.settings.OnPoolType;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.Connection;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceProperties;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.boot.jdbc.autoconfigure.JndiDataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.XADataSourceAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.DependsOn;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.env.Environment;

/**
 * The JDBC pool, as the application's DataSource and as an {@code ExclusivePool<Connection>}. The DataSource bean owns
 * the pool, so whatever replaces or remakes that bean, such as a test or a refresh, does the same to the pool.
 */
@AutoConfiguration(
        before = DataSourceAutoConfiguration.class,
        after = {
            ExclusivePoolAutoConfiguration.class,
            JndiDataSourceAutoConfiguration.class,
            XADataSourceAutoConfiguration.class
        },
        afterName = {
            "org.springframework.boot.r2dbc.autoconfigure.R2dbcAutoConfiguration",
            TestDatabase.AUTO_CONFIGURATION
        })
@Conditional(OnPoolType.Jdbc.class)
@EnableConfigurationProperties(DataSourceProperties.class)
@Import(CloudRefresh.class)
public final class JdbcPoolAutoConfiguration {
    public static final String DATA_SOURCE = "dataSource";

    @Configuration(proxyBeanMethods = false)
    @Conditional(OnJdbcPoolWanted.class)
    static class Configured {
        @Bean
        @ConditionalOnBean(DataSource.class)
        JdbcPool exclusivePoolOwner(BootDatabase boot, PoolFactory factory) {
            return new JdbcPool(boot.open(factory));
        }

        @Bean(name = "exclusivePool", destroyMethod = "")
        @ConditionalOnBean(JdbcPool.class)
        ExclusivePool<Connection> poolBesideOwnDataSource(JdbcPool owner) {
            return owner.dataSource().pool();
        }

        @Bean(DATA_SOURCE)
        @ConditionalOnMissingBean(DataSource.class)
        ExclusiveDataSource dataSource(BootDatabase boot, PoolFactory factory) {
            return boot.open(factory);
        }

        /** Null when a test has replaced the DataSource. It depends on that bean, so the pool closes after the users of both. */
        @Bean(destroyMethod = "")
        @DependsOn(DATA_SOURCE)
        @ConditionalOnMissingBean
        @Nullable
        ExclusivePool<Connection> exclusivePool(ConfigurableListableBeanFactory beans) {
            return DataSourceBeans.poolOf(beans, DATA_SOURCE);
        }

        /** Boot defines this bean only beside a DataSource of its own making. */
        @Bean
        @ConditionalOnMissingBean({JdbcConnectionDetails.class, JdbcPool.class})
        BootDatabase.Details jdbcConnectionDetails(BootDatabase boot) {
            return new BootDatabase.Details(boot);
        }
    }

    @Bean(name = "exclusivePool", destroyMethod = "")
    @ConditionalOnSingleCandidate(ExclusiveDataSource.class)
    @ConditionalOnMissingBean
    ExclusivePool<Connection> poolOfOwnDataSource(ExclusiveDataSource dataSource) {
        return DataSourceBeans.poolOf(dataSource);
    }

    @Bean
    @ConditionalOnClass(
            name = {"org.springframework.orm.jpa.AbstractEntityManagerFactoryBean", "jakarta.persistence.EntityManager"
            })
    static SchemaDropRoute exclusivePoolSchemaDropRoute() {
        return new SchemaDropRoute();
    }

    /** Lazy, because Boot asks for it only when initialization is. */
    @Bean
    @Lazy
    static EagerStartup exclusivePoolEagerStartup(ConfigurableListableBeanFactory beans, Environment environment) {
        return new EagerStartup(beans, environment);
    }
}
