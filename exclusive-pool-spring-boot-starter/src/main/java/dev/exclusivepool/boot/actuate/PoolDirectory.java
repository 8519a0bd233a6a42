package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.dolphindb.ExclusiveDBConnectionPool;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.BeanFactoryUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;

/**
 * The application's pools and limiters, each once and under a name of its own. They are looked up on first use, so
 * that a pool's bean may depend on the beans that report on it.
 */
final class PoolDirectory {
    private final ConfigurableListableBeanFactory beans;
    private final Supplier<Contents> contents = SingletonSupplier.of(this::lookUp);

    PoolDirectory(ConfigurableListableBeanFactory beans) {
        this.beans = beans;
    }

    /** Includes those that are shut down. */
    Map<String, ExclusivePool<?>> allPools() {
        return contents.get().pools();
    }

    /** A pool that is shutting down stays until its last connection has gone. */
    Map<String, ExclusivePool<?>> livePools() {
        Map<String, ExclusivePool<?>> live = new LinkedHashMap<>(allPools());
        live.values().removeIf(PoolDirectory::isClosed);
        return live;
    }

    /** The application's main limiter comes first. A pool's private limiter has the pool's name. */
    Map<String, RealtimeLimiter> limiters() {
        return contents.get().limiters();
    }

    Map<String, DataSource> dataSources() {
        return contents.get().dataSources();
    }

    static boolean isClosed(ExclusivePool<?> pool) {
        return pool.isShutdown() && pool.counts().current() == 0;
    }

    private Contents lookUp() {
        Map<String, DataSource> dataSources = beansOf(DataSource.class);
        List<Found> found = new ArrayList<>();
        beansOf(ExclusivePool.class).forEach((bean, pool) -> found.add(new Found(bean, (ExclusivePool<?>) bare(pool))));
        dataSources.forEach(
                (bean, source) -> DataSources.poolsBehind(source).forEach(pool -> found.add(new Found(bean, pool))));
        // The class cannot be loaded without the optional client.
        if (ClassUtils.isPresent("com.xxdb.DBConnectionPool", PoolDirectory.class.getClassLoader())) {
            for (var bean : beansOf(ExclusiveDBConnectionPool.class).entrySet()) {
                found.add(new Found(bean.getKey(), bean.getValue().pool()));
            }
        }
        found.sort(Comparator.comparing(each -> !isAutoConfigured(each.bean())));

        // Own names are handed out first, so that a fallback name never takes one of them.
        Map<String, ExclusivePool<?>> pools = new LinkedHashMap<>();
        found.forEach(each -> pools.putIfAbsent(each.pool().name(), each.pool()));
        found.forEach(each -> addOnce(pools, each.bean(), each.pool()));

        Map<String, RealtimeLimiter> limiters = new LinkedHashMap<>();
        RealtimeLimiter main = beans.getBeanProvider(RealtimeLimiter.class).getIfUnique();
        beansOf(RealtimeLimiter.class).entrySet().stream()
                .sorted(Comparator.comparing(bean -> !bean.getValue().equals(main)))
                .forEach(bean -> addOnce(limiters, bean.getKey(), (RealtimeLimiter) bare(bean.getValue())));
        pools.forEach((name, pool) -> addOnce(limiters, name, pool.limiter()));
        return new Contents(Collections.unmodifiableMap(pools), Collections.unmodifiableMap(limiters), dataSources);
    }

    private <T> Map<String, T> beansOf(Class<T> type) {
        // Asking for a prototype would open a pool that nobody closes.
        return BeanFactoryUtils.beansOfTypeIncludingAncestors(beans, type, false, true);
    }

    private boolean isAutoConfigured(String bean) {
        String factory = beans.containsBeanDefinition(bean)
                ? beans.getBeanDefinition(bean).getFactoryBeanName()
                : null;
        return factory != null && factory.startsWith("dev.exclusivepool.boot.");
    }

    private static Object bare(Object bean) {
        Object target = AopProxyUtils.getSingletonTarget(bean);
        return target == null ? bean : bare(target);
    }

    private static <T> void addOnce(Map<String, T> named, String name, T item) {
        for (int n = 1; !named.containsValue(item); n++) {
            named.putIfAbsent(n == 1 ? name : name + "-" + n, item);
        }
    }

    private record Found(String bean, ExclusivePool<?> pool) {}

    private record Contents(
            Map<String, ExclusivePool<?>> pools,
            Map<String, RealtimeLimiter> limiters,
            Map<String, DataSource> dataSources) {}
}
