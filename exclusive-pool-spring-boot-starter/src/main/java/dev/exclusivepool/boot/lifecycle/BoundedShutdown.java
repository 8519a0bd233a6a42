package dev.exclusivepool.boot.lifecycle;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.dolphindb.ExclusiveDBConnectionPool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.config.DestructionAwareBeanPostProcessor;
import org.springframework.util.ClassUtils;

/**
 * Bounds the shutdown of every pool that the context closes, where {@code close()} alone would wait for ever. It acts
 * on destruction: a lifecycle bean would stop before requests in flight have ended, and on a mere pause.
 */
public final class BoundedShutdown implements DestructionAwareBeanPostProcessor {
    /** A bean that holds a pool which is no bean itself. */
    public interface Owner {
        ExclusiveDataSource dataSource();
    }

    private static final boolean HAS_DOLPHINDB =
            ClassUtils.isPresent("com.xxdb.DBConnectionPool", BoundedShutdown.class.getClassLoader());

    private final ConfigurableListableBeanFactory beans;
    private final Duration general;
    private final Map<String, Duration> byPoolName = new ConcurrentHashMap<>();

    public BoundedShutdown(ConfigurableListableBeanFactory beans, Duration timeout) {
        this.beans = beans;
        this.general = checked("exclusive.pool.shutdown-timeout", timeout);
    }

    /** Gives one pool a timeout of its own. */
    void bound(String poolName, String key, Duration timeout) {
        byPoolName.put(poolName, checked(key, timeout));
    }

    private static Duration checked(String key, Duration timeout) {
        if (timeout.isNegative()) {
            throw new InvalidSettingException(key + " is negative.", "Set it to 0 or more, such as 30s.");
        }
        return timeout;
    }

    @Override
    public boolean requiresDestruction(Object bean) {
        return bean instanceof ExclusivePool
                || bean instanceof ExclusiveDataSource
                || bean instanceof Owner
                || isDolphinDb(bean);
    }

    /** Null for a bean that is no pool. */
    static @Nullable ExclusivePool<?> poolOf(@Nullable Object bean) {
        if (bean instanceof ExclusivePool<?> pool) {
            return pool;
        }
        if (bean instanceof ExclusiveDataSource dataSource) {
            return dataSource.pool();
        }
        if (bean instanceof Owner owner) {
            return owner.dataSource().pool();
        }
        return bean != null && isDolphinDb(bean) ? ((ExclusiveDBConnectionPool) bean).pool() : null;
    }

    private static boolean isDolphinDb(Object bean) {
        return HAS_DOLPHINDB && bean instanceof ExclusiveDBConnectionPool;
    }

    @Override
    public void postProcessBeforeDestruction(Object bean, String name) {
        if (beans.containsBeanDefinition(name)
                && "".equals(beans.getBeanDefinition(name).getDestroyMethodName())) {
            return; // A view of a pool that something else owns.
        }
        ExclusivePool<?> pool = poolOf(bean);
        if (pool != null) {
            pool.shutdown(byPoolName.getOrDefault(pool.name(), general));
        }
    }
}
