package dev.exclusivepool.boot;

import com.xxdb.DBConnection;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.boot.dolphindb.DolphinDbPool;
import dev.exclusivepool.boot.jdbc.BootDatabase;
import dev.exclusivepool.boot.jdbc.JdbcPool;
import dev.exclusivepool.boot.jdbc.JdbcTarget;
import dev.exclusivepool.boot.jdbc.TestDatabase;
import dev.exclusivepool.boot.lifecycle.DataSourceBeans;
import dev.exclusivepool.boot.lifecycle.PoolFactory;
import dev.exclusivepool.boot.settings.NamedPools;
import dev.exclusivepool.boot.settings.OnPoolType;
import dev.exclusivepool.boot.settings.PoolKeys;
import dev.exclusivepool.dolphindb.ExclusiveDBConnectionPool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Hold;
import java.sql.Connection;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.AbstractBeanDefinition;
import org.springframework.beans.factory.support.AutowireCandidateQualifier;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.boot.transaction.autoconfigure.TransactionManagerCustomizers;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.jdbc.support.JdbcTransactionManager;

/**
 * The pools under {@code exclusive.pools.NAME}. Their beans carry the name as a qualifier and are no default candidates,
 * so that the default pool, and all that Boot builds on it, stays in place.
 */
@AutoConfiguration(
        after = JdbcPoolAutoConfiguration.class,
        afterName = TestDatabase.AUTO_CONFIGURATION,
        before = DataSourceAutoConfiguration.class)
@Conditional(OnPoolType.Any.class)
@Import(NamedPoolsAutoConfiguration.Definitions.class)
public final class NamedPoolsAutoConfiguration {
    NamedPoolsAutoConfiguration() {}

    /** The definitions name factory methods, and hold no lambda, so that they can be written out ahead of time. */
    static final class Definitions implements ImportBeanDefinitionRegistrar {
        private final Environment environment;
        private final ClassLoader loader;

        Definitions(Environment environment, ClassLoader loader) {
            this.environment = environment;
            this.loader = loader;
        }

        @Override
        public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
            NamedPools.refuseUnknownKeys(environment);
            // With a second DataSource, Boot would replace neither, and the test would reach the real databases.
            if (TestDatabase.replacesDataSource(registry, environment)) {
                return;
            }
            for (String name : NamedPools.enabled(environment)) {
                boolean jdbc = OnPoolType.typeOf(environment, NamedPools.prefixOf(name), loader)
                        == ExclusivePoolProperties.PoolType.JDBC;
                Class<?> factory = jdbc ? Jdbc.class : DolphinDb.class;
                String owner = jdbc ? NamedPools.dataSourceBean(name) : NamedPools.dolphinDbBean(name);
                RootBeanDefinition pool = definition(factory, "open", name);
                pool.setDestroyMethodName(jdbc ? "close" : "shutdown");
                registry.registerBeanDefinition(owner, pool);

                RootBeanDefinition view = definition(factory, "view", name);
                view.setDependsOn(owner);
                view.setDestroyMethodName("");
                registry.registerBeanDefinition(NamedPools.poolBean(name), view);

                if (jdbc && NamedPools.wantsTransactionManager(environment, name)) {
                    RootBeanDefinition transactions = definition(factory, "transactionManager", name);
                    transactions.setDependsOn(owner);
                    registry.registerBeanDefinition(name + "TransactionManager", transactions);
                }
            }
        }

        private static RootBeanDefinition definition(Class<?> factory, String method, String name) {
            RootBeanDefinition definition = new RootBeanDefinition(factory);
            definition.setUniqueFactoryMethodName(method);
            definition.setAutowireMode(AbstractBeanDefinition.AUTOWIRE_CONSTRUCTOR);
            definition.getConstructorArgumentValues().addIndexedArgumentValue(0, name);
            definition.setDefaultCandidate(false);
            definition.addQualifier(new AutowireCandidateQualifier(Qualifier.class, name));
            return definition;
        }
    }

    static final class Jdbc {
        private Jdbc() {}

        static ExclusiveDataSource open(
                String name, ApplicationContext context, BootDatabase boot, PoolFactory factory) {
            PoolKeys keys = PoolKeys.ofNamedPool(context.getEnvironment(), name);
            return JdbcPool.open(
                    keys,
                    JdbcTarget.ofNamedPool(keys, boot.login(), context.getClassLoader()),
                    null,
                    Hold.WHILE_USED,
                    factory);
        }

        static @Nullable ExclusivePool<Connection> view(String name, ConfigurableListableBeanFactory beans) {
            return DataSourceBeans.poolOf(beans, NamedPools.dataSourceBean(name));
        }

        static JdbcTransactionManager transactionManager(String name, ApplicationContext context) {
            JdbcTransactionManager manager =
                    new JdbcTransactionManager(context.getBean(NamedPools.dataSourceBean(name), DataSource.class));
            context.getBeanProvider(TransactionManagerCustomizers.class)
                    .ifAvailable(customizers -> customizers.customize(manager));
            return manager;
        }
    }

    /** Apart, because it loads only with the DolphinDB client. */
    static final class DolphinDb {
        private DolphinDb() {}

        static ExclusiveDBConnectionPool open(
                String name, ApplicationContext context, BootDatabase boot, PoolFactory factory) {
            return DolphinDbPool.open(
                    PoolKeys.ofNamedPool(context.getEnvironment(), name),
                    boot.login(),
                    factory,
                    context.getBeanProvider(SslBundles.class));
        }

        static ExclusivePool<DBConnection> view(String name, ApplicationContext context) {
            return context.getBean(NamedPools.dolphinDbBean(name), ExclusiveDBConnectionPool.class)
                    .pool();
        }
    }
}
