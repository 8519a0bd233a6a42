package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.dolphindb.ExclusiveDBConnectionPool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.scope.ScopedObject;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.BeanFactoryUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.SimpleAutowireCandidateResolver;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;

/**
 * The application's pools and limiters, each once and under a name of its own. The beans are looked up on first use, so
 * that a pool's bean may depend on the beans that report on it. What is behind them is looked at each time, since pools
 * come and go while the application runs.
 */
final class PoolDirectory {
    private final ConfigurableListableBeanFactory factory;
    private final Supplier<Beans> beans = SingletonSupplier.of(this::lookUp);

    /** Guarded by this. */
    private Map<String, ExclusivePool<?>> lastNamed = Map.of();

    PoolDirectory(ConfigurableListableBeanFactory factory) {
        this.factory = factory;
    }

    /** Includes the beans that are shut down. */
    Map<String, ExclusivePool<?>> allPools() {
        Map<ExclusivePool<?>, String> found = new LinkedHashMap<>();
        for (Holder holder : beans.get().holders()) {
            holder.pools().get().forEach(pool -> found.putIfAbsent(pool, holder.bean()));
        }
        List<RealtimeLimiter> limiters = new ArrayList<>(beans.get().limiters().values());
        found.keySet().forEach(pool -> limiters.add(pool.limiter()));
        limiters.stream()
                .distinct()
                .flatMap(limiter -> limiter.pools().stream())
                .forEach(pool -> found.putIfAbsent(pool, pool.name()));
        return name(found);
    }

    /** A pool that is shutting down stays until its last connection has gone. */
    Map<String, ExclusivePool<?>> livePools() {
        Map<String, ExclusivePool<?>> live = new LinkedHashMap<>(allPools());
        live.values().removeIf(pool -> pool.isShutdown() && pool.counts().current() == 0);
        return live;
    }

    /** The auto-configured pool's, which {@code exclusive.pool.name} may have changed. */
    String defaultName() {
        return beans.get().holders().stream()
                .filter(holder -> isAutoConfigured(holder.bean()))
                .flatMap(holder -> holder.pools().get().stream())
                .map(ExclusivePool::name)
                .findFirst()
                .orElse("default");
    }

    /** False for a pool that was made at run time, whose end is no fault of the application. */
    boolean isBean(ExclusivePool<?> pool) {
        return beans.get().holders().stream()
                .anyMatch(holder -> holder.pools().get().contains(pool));
    }

    /** How often connections have stayed pinned, by reason. Only a DataSource lends a connection between statements. */
    Map<String, Long> pins(ExclusivePool<?> pool) {
        return beans.get().sources().stream()
                .flatMap(DataSources::oursBehind)
                .filter(source -> source.pool().equals(pool))
                .findFirst()
                .map(ExclusiveDataSource::pins)
                .orElse(Map.of());
    }

    /** The application's main limiter comes first. A pool's private limiter has the pool's name. */
    Map<String, RealtimeLimiter> limiters() {
        Map<String, RealtimeLimiter> limiters = new LinkedHashMap<>(beans.get().limiters());
        allPools().forEach((name, pool) -> addOnce(limiters, name, pool.limiter()));
        return limiters;
    }

    /** Own names are handed out first, so that a fallback never takes one. A pool keeps a fallback while it needs one. */
    private synchronized Map<String, ExclusivePool<?>> name(Map<ExclusivePool<?>, String> fallbacks) {
        Map<String, ExclusivePool<?>> named = new LinkedHashMap<>();
        Map<ExclusivePool<?>, String> former = new HashMap<>();
        lastNamed.forEach((name, pool) -> former.put(pool, name));
        fallbacks.keySet().forEach(pool -> named.putIfAbsent(pool.name(), pool));
        fallbacks.forEach((pool, fallback) -> {
            if (!pool.equals(named.get(pool.name()))) {
                addOnce(named, former.getOrDefault(pool, fallback), pool);
            }
        });
        lastNamed = Collections.unmodifiableMap(named);
        return lastNamed;
    }

    private Beans lookUp() {
        List<Holder> holders = new ArrayList<>();
        // A proxy whose target changes, as in a refresh scope, would open a pool when asked. Its limiter lists its
        // pool.
        beansOf(ExclusivePool.class).forEach((bean, proxied) -> {
            ExclusivePool<?> pool = (ExclusivePool<?>) bare(proxied);
            if (!AopUtils.isAopProxy(pool)) {
                holders.add(new Holder(bean, () -> List.of(pool)));
            }
        });
        List<DataSource> sources = new ArrayList<>();
        beansOf(DataSource.class).forEach((bean, source) -> {
            if (!(source instanceof ScopedObject)) {
                sources.add(source);
                holders.add(new Holder(bean, () -> DataSources.poolsBehind(source)));
            }
        });
        // The class cannot be loaded without the optional client.
        if (ClassUtils.isPresent("com.xxdb.DBConnectionPool", PoolDirectory.class.getClassLoader())) {
            for (var bean : beansOf(ExclusiveDBConnectionPool.class).entrySet()) {
                ExclusivePool<?> pool = bean.getValue().pool();
                holders.add(new Holder(bean.getKey(), () -> List.of(pool)));
            }
        }
        holders.sort(Comparator.comparing(each -> !isAutoConfigured(each.bean())));

        Map<String, RealtimeLimiter> limiters = new LinkedHashMap<>();
        RealtimeLimiter main = factory.getBeanProvider(RealtimeLimiter.class).getIfUnique();
        beansOf(RealtimeLimiter.class).entrySet().stream()
                .sorted(Comparator.comparing(bean -> !bean.getValue().equals(main)))
                .forEach(bean -> addOnce(limiters, bean.getKey(), (RealtimeLimiter) bare(bean.getValue())));
        return new Beans(holders, sources, limiters);
    }

    /** The DataSource beans that Boot's health check covers too. */
    Map<String, DataSource> dataSources() {
        return SimpleAutowireCandidateResolver.resolveAutowireCandidates(factory, DataSource.class, false, true);
    }

    private <T> Map<String, T> beansOf(Class<T> type) {
        // Asking for a prototype would open a pool that nobody closes.
        return BeanFactoryUtils.beansOfTypeIncludingAncestors(factory, type, false, true);
    }

    private boolean isAutoConfigured(String bean) {
        String maker = factory.containsBeanDefinition(bean)
                ? factory.getBeanDefinition(bean).getFactoryBeanName()
                : null;
        return maker != null && maker.startsWith("dev.exclusivepool.boot.");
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

    /** A bean, and the pools that are behind it now. */
    private record Holder(String bean, Supplier<List<ExclusivePool<?>>> pools) {}

    private record Beans(List<Holder> holders, List<DataSource> sources, Map<String, RealtimeLimiter> limiters) {}
}
