package dev.exclusivepool.boot.actuate;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolStatistics;
import dev.exclusivepool.PoolStatistics.Bottleneck;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.FunctionTimer;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;

/** One pool's meters in one registry. */
final class PoolMeters {
    private static final String PREFIX = "exclusive.pool.";

    private final MeterRegistry registry;
    private final ExclusivePool<?> pool;
    private final List<String> dataSourceBeans;
    private final Tags tags;
    private final List<Meter> meters = new ArrayList<>();

    PoolMeters(MeterRegistry registry, String name, ExclusivePool<?> pool, List<String> dataSourceBeans) {
        this.registry = registry;
        this.pool = pool;
        this.dataSourceBeans = dataSourceBeans;
        this.tags = Tags.of("pool", name);

        gauge("connections.active", "Connections in use", () -> pool.counts().active());
        gauge(
                "connections.idle",
                "Connections ready for use",
                () -> pool.counts().idle());
        gauge(
                "connections.current",
                "Active and idle connections",
                () -> pool.counts().current());
        gauge(
                "connections.min",
                "The pool's minimum size",
                () -> pool.snapshot().minimum());
        gauge(
                "connections.max",
                "The pool's maximum size",
                () -> pool.snapshot().maximum());
        gauge(
                "waiting",
                "Callers and tasks waiting for a connection",
                () -> pool.counts().waiting());
        meters.add(FunctionTimer.builder(
                        PREFIX + "waits",
                        pool,
                        p -> p.statistics().waits(),
                        p -> millis(p.statistics().waitTime()),
                        MILLISECONDS)
                .description("Waits by callers and tasks that found no connection ready")
                .tags(tags)
                .register(registry));
        counter("connections.opened", "Connections opened", tags, PoolStatistics::opened);
        counter("connections.failed", "Failed attempts to connect", tags, PoolStatistics::failedOpens);
        counter("leaks", "Connections held past the leak threshold", tags, PoolStatistics::suspectedLeaks);
        counters("connections.closed", "Connections closed", "reason", CloseReason.values(), PoolStatistics::closed);
        counters("timeouts", "Waits that timed out", "limit", Bottleneck.values(), PoolStatistics::timeouts);
        counters("tasks", "Tasks that ended", "outcome", TaskOutcome.values(), PoolStatistics::tasks);
    }

    boolean removeIfClosed() {
        boolean closed = PoolDirectory.isClosed(pool);
        if (closed) {
            remove();
        }
        return closed;
    }

    void remove() {
        meters.forEach(registry::remove);
        for (String bean : dataSourceBeans) {
            // Boot tags its own gauges with the bean's name, less this suffix, and never removes them.
            String name = bean.replaceFirst("(?i)(?<=.)dataSource$", "");
            registry.getMeters().stream()
                    .filter(meter -> meter.getId().getName().startsWith("jdbc.connections.")
                            && name.equals(meter.getId().getTag("name")))
                    .forEach(registry::remove);
        }
    }

    /** Many long waits together can pass the 292 years that fit in a long of nanoseconds. */
    private static double millis(Duration time) {
        return time.toSeconds() * 1e3 + time.toNanosPart() / 1e6;
    }

    private void gauge(String name, String description, Supplier<Number> value) {
        meters.add(Gauge.builder(PREFIX + name, value)
                .description(description)
                .tags(tags)
                .register(registry));
    }

    private <K extends Enum<K>> void counters(
            String name, String description, String tag, K[] keys, Function<PoolStatistics, Map<K, Long>> counts) {
        for (K key : keys) {
            Tags tagged = tags.and(tag, key.name().toLowerCase(Locale.ROOT));
            counter(name, description, tagged, all -> counts.apply(all).getOrDefault(key, 0L));
        }
    }

    private void counter(String name, String description, Tags tagged, ToLongFunction<PoolStatistics> count) {
        meters.add(FunctionCounter.builder(PREFIX + name, pool, p -> (double) count.applyAsLong(p.statistics()))
                .description(description)
                .tags(tagged)
                .register(registry));
    }
}
