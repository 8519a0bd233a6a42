package dev.exclusivepool.boot.actuate;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.exclusivepool.ExclusivePool;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/**
 * Keeps the set of meters in step with the pools, nodes and users that exist. A registry cannot be told of a new series
 * during a scrape, and a borrow must not pay for one, so a timer adds and removes them. Values are read when asked for.
 */
final class Meters implements MeterBinder, AutoCloseable {
    private final PoolDirectory directory;
    private final int maxUserTags;

    // Guarded by this.
    private final List<Binding> bindings = new ArrayList<>();
    private @Nullable ScheduledExecutorService timer;

    Meters(PoolDirectory directory, int maxUserTags) {
        this.directory = directory;
        this.maxUserTags = maxUserTags;
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // refresh() reports its own failures.
    public synchronized void bindTo(MeterRegistry registry) {
        if (directory.limiters().isEmpty()) {
            return;
        }
        List<PoolMeters> pools = new ArrayList<>();
        directory.livePools().forEach((name, pool) -> pools.add(new PoolMeters(registry, name, pool, beansOf(pool))));
        bindings.add(new Binding(
                pools, new LimiterMeters(registry, directory.limiters().values(), maxUserTags)));
        refresh();
        if (timer == null) {
            CustomizableThreadFactory threads = new CustomizableThreadFactory("exclusive-pool-meters-");
            threads.setDaemon(true);
            timer = Executors.newSingleThreadScheduledExecutor(threads);
            timer.scheduleWithFixedDelay(this::refresh, 1, 1, SECONDS);
        }
    }

    synchronized void refresh() {
        try {
            for (Binding binding : bindings) {
                binding.pools().removeIf(PoolMeters::removeIfClosed);
                binding.limiters().refresh();
            }
        } catch (RuntimeException e) {
            LoggerFactory.getLogger(Meters.class).warn("Could not update the pools' meters", e);
        }
    }

    @Override
    public synchronized void close() {
        if (timer != null) {
            timer.shutdownNow();
        }
        for (Binding binding : bindings) {
            binding.pools().forEach(PoolMeters::remove);
            binding.limiters().remove();
        }
        bindings.clear();
    }

    private List<String> beansOf(ExclusivePool<?> pool) {
        return directory.dataSources().entrySet().stream()
                .filter(bean -> pool.equals(DataSources.poolOf(bean.getValue())))
                .map(bean -> bean.getKey())
                .toList();
    }

    private record Binding(List<PoolMeters> pools, LimiterMeters limiters) {}
}
