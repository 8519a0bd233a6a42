package dev.exclusivepool.boot;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.time.Duration;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.config.DestructionAwareBeanPostProcessor;

/**
 * Bounds the shutdown of every pool that the context closes, where {@code close()} alone would wait for ever. It acts
 * on destruction: a lifecycle bean would stop before requests in flight have ended, and on a mere pause.
 */
final class BoundedShutdown implements DestructionAwareBeanPostProcessor {
    private final ConfigurableListableBeanFactory beans;
    private final Duration timeout;

    BoundedShutdown(ConfigurableListableBeanFactory beans, Duration timeout) {
        if (timeout.isNegative()) {
            throw new InvalidSettingException(
                    "exclusive.pool.shutdown-timeout is negative.", "Set it to 0 or more, such as 30s.");
        }
        this.beans = beans;
        this.timeout = timeout;
    }

    @Override
    public boolean requiresDestruction(Object bean) {
        return bean instanceof ExclusivePool || bean instanceof ExclusiveDataSource || bean instanceof JdbcPool;
    }

    @Override
    public void postProcessBeforeDestruction(Object bean, String name) {
        if (beans.containsBeanDefinition(name)
                && "".equals(beans.getBeanDefinition(name).getDestroyMethodName())) {
            return; // A view of a pool that something else owns.
        }
        if (bean instanceof ExclusivePool<?> pool) {
            pool.shutdown(timeout);
        } else if (bean instanceof ExclusiveDataSource dataSource) {
            dataSource.pool().shutdown(timeout);
        } else if (bean instanceof JdbcPool owner) {
            owner.dataSource().pool().shutdown(timeout);
        }
    }
}
