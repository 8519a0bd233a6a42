package dev.exclusivepool.boot.lifecycle;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.boot.settings.Launch;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import javax.sql.DataSource;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.SmartLifecycle;

/**
 * Empties the context's pools while it is stopped or paused, as for a CRaC checkpoint or a cached test context, and
 * refills them afterwards. It stops after the beans that bring work, and starts before them.
 */
public final class PoolLifecycle implements SmartLifecycle, SmartInitializingSingleton {
    private static final Duration GRACE = Duration.ofSeconds(5);

    private final ConfigurableApplicationContext context;
    private volatile Collection<ExclusivePool<?>> suspended = List.of();
    private volatile boolean running;

    public PoolLifecycle(ConfigurableApplicationContext context) {
        this.context = context;
    }

    /** The property for a checkpoint stays set after the restore, when a lazy or refreshed pool must open as usual. */
    boolean opensPoolsSuspended() {
        return Launch.isTraining() || (Launch.isForCheckpoint() && !running);
    }

    /** Migrations may have opened connections, and nothing is stopped before this kind of checkpoint. */
    @Override
    public void afterSingletonsInstantiated() {
        if (Launch.isForCheckpoint()) {
            suspend();
        }
    }

    @Override
    public void start() {
        running = true;
        // Those that were opened suspended have not been seen here yet.
        Collection<ExclusivePool<?>> pools = Launch.isForCheckpoint() ? pools(true) : suspended;
        pools.stream().filter(pool -> !pool.isShutdown()).forEach(ExclusivePool::resume);
        suspended = List.of();
    }

    @Override
    public void stop() {
        running = false;
        // On a close, beans may still need connections until the pools themselves are destroyed.
        if (!context.isClosed()) {
            suspend();
        }
    }

    private void suspend() {
        suspended = pools(false);
        suspended.forEach(pool -> pool.suspend(Duration.ZERO));
        for (ExclusivePool<?> pool : suspended) {
            if (!pool.suspend(GRACE)) {
                LoggerFactory.getLogger(PoolLifecycle.class)
                        .warn(
                                "Pool '{}' is suspended with {} connections still held; each closes on its return",
                                pool.name(),
                                pool.counts().current());
            }
        }
    }

    /** The pools that are beans or draw on a limiter that is one. No bean is made for the purpose. */
    private Set<ExclusivePool<?>> pools(boolean inMemoryToo) {
        Set<ExclusivePool<?>> pools = Collections.newSetFromMap(new IdentityHashMap<>());
        List<ExclusivePool<?>> inMemory = new ArrayList<>();
        ConfigurableListableBeanFactory beans = context.getBeanFactory();
        for (String name : beans.getSingletonNames()) {
            Object bean = beans.getSingleton(name);
            if (bean instanceof RealtimeLimiter limiter) {
                pools.addAll(limiter.pools());
            }
            Object owner = bean instanceof BoundedShutdown.Owner beside
                    ? beside.dataSource()
                    : bean instanceof DataSource source ? DataSourceBeans.unwrap(source) : bean;
            ExclusivePool<?> pool = BoundedShutdown.poolOf(owner);
            if (pool != null) {
                pools.add(pool);
                // Such a database has no socket, and may end with its last connection.
                if (!inMemoryToo && owner instanceof ExclusiveDataSource jdbc && jdbc.isInMemory()) {
                    inMemory.add(pool);
                }
            }
        }
        inMemory.forEach(pools::remove);
        pools.removeIf(ExclusivePool::isShutdown);
        return pools;
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    /** Just above the lowest, which is left to what the pools need, such as the store of a shared budget. */
    @Override
    public int getPhase() {
        return Integer.MIN_VALUE + 1;
    }
}
