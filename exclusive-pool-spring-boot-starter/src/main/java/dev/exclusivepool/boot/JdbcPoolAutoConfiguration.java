package dev.exclusivepool.boot;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.Connection;
import javax.sql.DataSource;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceProperties;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.boot.jdbc.autoconfigure.JndiDataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.XADataSourceAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.env.Environment;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;

/**
 * The JDBC pool, as the application's DataSource and as an {@code ExclusivePool<Connection>}. Both beans are views that
 * depend on one owner, so either can back off, and the pool closes only after the users of both.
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
            "org.springframework.boot.jdbc.test.autoconfigure.TestDatabaseAutoConfiguration"
        })
@Conditional(OnPoolType.Jdbc.class)
@EnableConfigurationProperties(DataSourceProperties.class)
public final class JdbcPoolAutoConfiguration {
    @Bean
    @Conditional(OnJdbcPoolWanted.class)
    JdbcPool exclusiveJdbcPool(
            ExclusivePoolProperties properties,
            PoolFactory factory,
            DataSourceProperties boot,
            ObjectProvider<JdbcConnectionDetails> details,
            Environment environment) {
        HikariSettings.checkOtherKeys(environment);
        HikariSettings hikari = HikariSettings.of(environment);
        return JdbcPool.open(
                JdbcTarget.of(properties, details.getIfAvailable(), hikari, boot), properties, hikari, factory);
    }

    /** Stands before the DataSource, so that it is there exactly when that is ours. */
    @Bean
    @ConditionalOnBean(JdbcPool.class)
    @ConditionalOnMissingBean(DataSource.class)
    static ReplacedDataSource exclusivePoolReplacedDataSource() {
        return new ReplacedDataSource();
    }

    /** Boot applies this setting only to a DataSource of its own making. */
    @Bean(name = "dataSource", destroyMethod = "")
    @ConditionalOnBean(JdbcPool.class)
    @ConditionalOnMissingBean(DataSource.class)
    @ConditionalOnProperty(name = "spring.datasource.connection-fetch", havingValue = "lazy")
    LazyConnectionDataSourceProxy lazyDataSource(JdbcPool owner) {
        LazyConnectionDataSourceProxy lazy = new LazyConnectionDataSourceProxy(owner.dataSource());
        // It borrows once to learn the defaults. Later on, that borrow would need a route.
        lazy.checkDefaultConnectionProperties();
        return lazy;
    }

    @Bean(destroyMethod = "")
    @ConditionalOnBean(JdbcPool.class)
    @ConditionalOnMissingBean(DataSource.class)
    ExclusiveDataSource dataSource(JdbcPool owner) {
        return owner.dataSource();
    }

    @Bean(destroyMethod = "")
    @ConditionalOnBean(JdbcPool.class)
    @ConditionalOnMissingBean
    ExclusivePool<Connection> exclusivePool(JdbcPool owner) {
        return owner.dataSource().pool();
    }

    @Bean(name = "exclusivePool", destroyMethod = "")
    @ConditionalOnSingleCandidate(ExclusiveDataSource.class)
    @ConditionalOnMissingBean
    ExclusivePool<Connection> poolOfOwnDataSource(ExclusiveDataSource dataSource) {
        return dataSource.pool();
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
