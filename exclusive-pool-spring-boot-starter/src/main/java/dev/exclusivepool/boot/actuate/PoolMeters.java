package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.PoolSnapshot.Counts;
import dev.exclusivepool.PoolStatistics;
import dev.exclusivepool.PoolStatistics.Bottleneck;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.PoolStatistics.ReadFallback;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.Session.HolderState;
import dev.exclusivepool.boot.actuate.GaugeSet.Kind;
import dev.exclusivepool.boot.actuate.GaugeSet.Series;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.ToIntFunction;
import java.util.function.ToLongFunction;

/** One pool's gauges and counters in one registry. They read the pool's own counts, and add nothing to a borrow. */
final class PoolMeters {
    static final String PREFIX = "exclusive.pool.";
    static final String HIKARI = "hikaricp.connections";

    private static final Kind BLOCKED = Kind.count(PREFIX + "blocked", "Callers and tasks that a limit holds up");
    private static final Kind HOLDERS = Kind.count(PREFIX + "holders", "Connections in use, by what their holders do");
    private static final Kind NODE_UP = Kind.measure(PREFIX + "node.up", "0 while the node is down", null);
    private static final Kind NODE_DRAINED = Kind.count(PREFIX + "node.drained", "1 while the node is drained");
    private static final Kind NODE_ROLE = Kind.count(PREFIX + "node.role", "1 for the role that the node has");
    private static final Kind NODE_LAG = Kind.measure(PREFIX + "node.lag", "How far a standby is behind", "seconds");

    private final MeterRegistry registry;
    private final ExclusivePool<?> pool;
    private final Tags tags;
    private final Tags hikariTags;
    private final List<Meter> meters = new ArrayList<>();
    private final GaugeSet tagged;
    private final Supplier<Map<String, Long>> pins;
    private final Set<String> pinReasons = new HashSet<>();

    PoolMeters(
            MeterRegistry registry,
            ExclusivePool<?> pool,
            Supplier<Map<String, Long>> pins,
            Tags tags,
            Tags hikariTags) {
        this.pins = pins;
        this.registry = registry;
        this.pool = pool;
        this.tags = tags;
        this.hikariTags = hikariTags;

        gauges("connections.active", ".active", "Connections in use", count(Counts::active));
        gauges("connections.idle", ".idle", "Connections ready for use", count(Counts::idle));
        gauges("connections.current", "", "Active and idle connections", count(Counts::current));
        gauges("waiting", ".pending", "Callers and tasks waiting for a connection", count(Counts::waiting));
        gauges("connections.min", ".min", "The pool's minimum size", size(PoolSnapshot::minimum));
        gauges("connections.max", ".max", "The pool's maximum size", size(PoolSnapshot::maximum));
        counter("connections.opened", "Connections opened", tags, PoolStatistics::opened);
        counter("connections.failed", "Failed attempts to connect", tags, PoolStatistics::failedOpens);
        counter("leaks", "Connections held past the leak threshold", tags, PoolStatistics::suspectedLeaks);
        counter("overload.refusals", "Callers refused to keep threads free", tags, PoolStatistics::overloadRefusals);
        counters("connections.closed", "Connections closed", "reason", CloseReason.values(), PoolStatistics::closed);
        counters("timeouts", "Waits that timed out", "limit", Bottleneck.values(), PoolStatistics::timeouts);
        counters("tasks", "Tasks that ended", "outcome", TaskOutcome.values(), PoolStatistics::tasks);
        counters(
                "read.fallbacks",
                "Reads that asked for a replica and went to the primary",
                "reason",
                ReadFallback.values(),
                PoolStatistics::readFallbacks);
        tagged = new GaugeSet(registry, this::taggedValues);
        tagged.refresh();
    }

    void refresh() {
        for (String reason : pins.get().keySet()) {
            if (pinReasons.add(reason)) {
                counter(
                        "pins",
                        "Connections that stayed with their holders between statements",
                        tags.and("reason", reason),
                        unused -> pins.get().getOrDefault(reason, 0L));
            }
        }
        tagged.refresh();
    }

    void remove() {
        meters.forEach(registry::remove);
        tagged.remove();
    }

    private Map<Series, Double> taggedValues() {
        Map<Series, Double> values = new HashMap<>();
        for (Bottleneck limit : Bottleneck.values()) {
            values.put(BLOCKED.with(tagged(tags, "limit", limit)), 0.0);
        }
        for (HolderState state : HolderState.values()) {
            values.put(HOLDERS.with(tagged(tags, "state", state)), 0.0);
        }
        PoolSnapshot snapshot = pool.snapshot();
        for (PoolSnapshot.Queue queue : snapshot.queues()) {
            values.merge(BLOCKED.with(tagged(tags, "limit", queue.limit())), (double) queue.waiting(), Double::sum);
        }
        for (PoolSnapshot.Holder holder : snapshot.holders()) {
            values.merge(HOLDERS.with(tagged(tags, "state", holder.state())), 1.0, Double::sum);
        }
        pool.nodes().forEach((name, node) -> {
            Tags own = tags.and("node", name);
            values.put(NODE_UP.with(own), node.state() == NodeStatus.State.DOWN ? 0.0 : 1.0);
            values.put(NODE_DRAINED.with(own), node.drained() ? 1.0 : 0.0);
            if (node.role() != NodeStatus.Role.UNKNOWN) {
                values.put(NODE_ROLE.with(tagged(own, "role", node.role())), 1.0);
            }
            if (node.lag() != null) {
                values.put(NODE_LAG.with(own), node.lag().toMillis() / 1e3);
            }
        });
        return values;
    }

    private Supplier<Number> count(ToIntFunction<Counts> part) {
        return () -> part.applyAsInt(pool.counts());
    }

    private Supplier<Number> size(ToIntFunction<PoolSnapshot> part) {
        return () -> part.applyAsInt(pool.snapshot());
    }

    private void gauges(String name, String hikariName, String description, Supplier<Number> value) {
        meters.add(Gauge.builder(PREFIX + name, value)
                .description(description)
                .tags(tags)
                .register(registry));
        meters.add(Gauge.builder(HIKARI + hikariName, value)
                .description(description)
                .tags(hikariTags)
                .register(registry));
    }

    private <K extends Enum<K>> void counters(
            String name, String description, String tag, K[] keys, Function<PoolStatistics, Map<K, Long>> counts) {
        for (K key : keys) {
            counter(
                    name,
                    description,
                    tagged(tags, tag, key),
                    all -> counts.apply(all).getOrDefault(key, 0L));
        }
    }

    private void counter(String name, String description, Tags tagged, ToLongFunction<PoolStatistics> count) {
        meters.add(FunctionCounter.builder(PREFIX + name, pool, p -> (double) count.applyAsLong(p.statistics()))
                .description(description)
                .tags(tagged)
                .register(registry));
    }

    private static Tags tagged(Tags tags, String key, Enum<?> value) {
        return tags.and(key, value.name().toLowerCase(Locale.ROOT));
    }
}
