package dev.exclusivepool.boot.actuate;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.RealtimeLimiter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/**
 * Keeps the meters and observers in step with the pools, nodes and users that exist. A registry cannot be told of a new
 * series during a scrape, and a borrow must not pay for one, so a timer adds and removes them. A new pool does not wait
 * for the timer.
 */
final class Meters implements MeterBinder, SmartInitializingSingleton, AutoCloseable {
    private final PoolDirectory directory;
    private final int maxUserTags;
    private final @Nullable String hikariPoolName;
    private final Supplier<Traces> traces;
    private final ScheduledExecutorService timer;
    private final AtomicBoolean refreshIsDue = new AtomicBoolean();

    // Guarded by this.
    private final Map<MeterRegistry, LimiterMeters> registries = new LinkedHashMap<>();
    private final Map<String, Watched> watched = new HashMap<>();
    private final Map<RealtimeLimiter, Runnable> subscriptions = new HashMap<>();
    private @Nullable Future<?> ticks;

    /** HikariCP's name for the default pool becomes its tag on the {@code hikaricp} meters. */
    Meters(PoolDirectory directory, int maxUserTags, @Nullable String hikariPoolName, Supplier<Traces> traces) {
        this.directory = directory;
        this.maxUserTags = maxUserTags;
        this.hikariPoolName = hikariPoolName;
        this.traces = traces;
        CustomizableThreadFactory threads = new CustomizableThreadFactory("exclusive-pool-meters-");
        threads.setDaemon(true);
        this.timer = new ScheduledThreadPoolExecutor(1, threads, new ThreadPoolExecutor.DiscardPolicy());
    }

    /** Traces are wanted without a registry of meters too. */
    @Override
    public void afterSingletonsInstantiated() {
        start(null);
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        start(registry);
    }

    private void start(@Nullable MeterRegistry registry) {
        if (directory.limiters().isEmpty()) {
            return;
        }
        Traces resolved = traces.get();
        synchronized (this) {
            if (registry != null && !registries.containsKey(registry)) {
                registries.put(registry, new LimiterMeters(registry, maxUserTags));
                watched.values().forEach(pool -> pool.bindTo(List.of(registry), resolved));
            }
            if (ticks == null) {
                ticks = timer.scheduleWithFixedDelay(this::refresh, 1, 1, SECONDS);
            }
        }
        refresh();
    }

    void refresh() {
        refreshIsDue.set(false);
        try {
            // These may create beans, which must not happen under the monitor.
            apply(
                    directory.livePools(),
                    directory.defaultName(),
                    List.copyOf(directory.limiters().values()),
                    traces.get());
        } catch (RuntimeException e) {
            LoggerFactory.getLogger(Meters.class).warn("Could not update the pools' meters", e);
        }
    }

    /** On another thread, since the one that opens a pool may be in the middle of creating its bean. */
    private void refreshSoon() {
        if (refreshIsDue.compareAndSet(false, true)) {
            timer.execute(this::refresh);
        }
    }

    private synchronized void apply(
            Map<String, ExclusivePool<?>> pools, String defaultName, List<RealtimeLimiter> limiters, Traces resolved) {
        if (!timer.isShutdown()) {
            followLimiters(limiters);
            followPools(pools, defaultName, resolved);
            watched.values().forEach(Watched::refresh);
            registries.values().forEach(meters -> meters.refresh(limiters));
        }
    }

    private void followPools(Map<String, ExclusivePool<?>> pools, String defaultName, Traces resolved) {
        // The old go first, since a new pool may have taken the name of one.
        for (Watched each : List.copyOf(watched.values())) {
            if (!each.pool.equals(pools.get(each.name))) {
                watched.remove(each.name);
                each.remove();
            }
        }
        pools.forEach((name, pool) -> {
            if (!watched.containsKey(name)) {
                Watched added = new Watched(
                        name, hikariPoolName != null && name.equals(defaultName) ? hikariPoolName : name, pool);
                watched.put(name, added);
                added.bindTo(registries.keySet(), resolved);
            }
        });
    }

    private void followLimiters(List<RealtimeLimiter> limiters) {
        subscriptions.forEach((limiter, cancel) -> {
            if (!limiters.contains(limiter)) {
                cancel.run();
            }
        });
        subscriptions.keySet().retainAll(limiters);
        for (RealtimeLimiter limiter : limiters) {
            subscriptions.computeIfAbsent(limiter, each -> each.onPoolsChanged(this::refreshSoon));
        }
    }

    @Override
    public synchronized void close() {
        timer.shutdownNow();
        followLimiters(List.of());
        watched.values().forEach(Watched::remove);
        registries.values().forEach(each -> each.gauges.remove());
    }

    /** One pool under one name, in every registry. */
    private final class Watched {
        final String name;
        final Tags hikariTags;
        final ExclusivePool<?> pool;
        final List<PoolMeters> meters = new ArrayList<>();
        final List<PoolTimers> timers = new ArrayList<>();

        Watched(String name, String hikariName, ExclusivePool<?> pool) {
            this.name = name;
            this.hikariTags = Tags.of("pool", hikariName);
            this.pool = pool;
        }

        void bindTo(Iterable<MeterRegistry> more, Traces resolved) {
            Tags tags = Tags.of("pool", name);
            for (MeterRegistry registry : more) {
                meters.add(new PoolMeters(registry, pool, () -> directory.pins(pool), tags, hikariTags));
                timers.add(new PoolTimers(registry, tags, hikariTags, maxUserTags));
            }
            pool.observe(new PoolRecorder(name, timers, resolved));
        }

        void refresh() {
            meters.forEach(PoolMeters::refresh);
            timers.forEach(each -> each.refresh(pool.statistics().connectionTime()));
        }

        void remove() {
            meters.forEach(PoolMeters::remove);
            timers.forEach(PoolTimers::remove);
        }
    }
}
