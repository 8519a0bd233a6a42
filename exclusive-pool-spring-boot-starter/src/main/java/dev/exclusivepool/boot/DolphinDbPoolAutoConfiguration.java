package dev.exclusivepool.boot;

import com.xxdb.DBConnection;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.boot.dolphindb.DolphinDbPool;
import dev.exclusivepool.boot.lifecycle.PoolFactory;
import dev.exclusivepool.boot.settings.ConfiguredLogin;
import dev.exclusivepool.boot.settings.OnPoolType;
import dev.exclusivepool.boot.settings.PoolKeys;
import dev.exclusivepool.dolphindb.ExclusiveDBConnectionPool;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.core.env.Environment;

/** Supplies a DolphinDB pool under both of its interfaces. The application's DataSource is left alone. */
@AutoConfiguration(after = ExclusivePoolAutoConfiguration.class)
@Conditional(OnPoolType.DolphinDb.class)
public final class DolphinDbPoolAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean
    ExclusiveDBConnectionPool exclusiveDBConnectionPool(
            Environment environment, PoolFactory factory, ObjectProvider<SslBundles> bundles) {
        return DolphinDbPool.open(PoolKeys.ofDefaultPool(environment), ConfiguredLogin.NONE, factory, bundles);
    }

    /** A view that depends on the pool's bean, so that the pool closes only after the users of both. */
    @Bean(destroyMethod = "")
    @ConditionalOnSingleCandidate(ExclusiveDBConnectionPool.class)
    @ConditionalOnMissingBean
    ExclusivePool<DBConnection> exclusivePool(ExclusiveDBConnectionPool pool) {
        return pool.pool();
    }
}
