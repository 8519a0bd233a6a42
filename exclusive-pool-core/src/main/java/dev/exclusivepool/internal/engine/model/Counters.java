package dev.exclusivepool.internal.engine.model;

import dev.exclusivepool.PoolStatistics;
import dev.exclusivepool.PoolStatistics.Bottleneck;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.PoolStatistics.ReadFallback;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import java.time.Duration;
import java.util.Collections;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;

/** A pool's statistics. All change on the slow path, so they cost a borrow nothing. Not thread-safe. */
public final class Counters {
    private static final int MOST_USERS = 1000;

    private final Map<Bottleneck, Long> timeouts = zeros(Bottleneck.class);
    private final Map<CloseReason, Long> closed = zeros(CloseReason.class);
    /** Those who held a connection last come last. */
    private final Map<String, Duration> connectionTime = new LinkedHashMap<>(16, 0.75f, true);

    private Duration othersTime = Duration.ZERO;
    private long waits;
    private long waitMicros;
    private long opened;
    private long failedOpens;
    private long suspectedLeaks;
    private long overloadRefusals;

    public void waited(long nanos) {
        waits++;
        waitMicros += nanos / 1000;
    }

    public void held(String user, long nanos) {
        connectionTime.merge(user, Duration.ofNanos(nanos), Duration::plus);
        if (connectionTime.size() > MOST_USERS) {
            othersTime = othersTime.plus(
                    connectionTime.remove(connectionTime.keySet().iterator().next()));
        }
    }

    public void timedOut(Bottleneck bottleneck) {
        timeouts.merge(bottleneck, 1L, Long::sum);
    }

    public void closed(CloseReason reason) {
        closed.merge(reason, 1L, Long::sum);
    }

    public void opened() {
        opened++;
    }

    public void failedToOpen() {
        failedOpens++;
    }

    public void suspectedLeak() {
        suspectedLeaks++;
    }

    public void refusedForOverload() {
        overloadRefusals++;
    }

    public PoolStatistics toStatistics(Map<TaskOutcome, Long> tasks, Map<ReadFallback, Long> fallbacks) {
        Map<ReadFallback, Long> everyFallback = zeros(ReadFallback.class);
        everyFallback.putAll(fallbacks);
        Map<String, Duration> byUser = new HashMap<>(connectionTime);
        if (!othersTime.isZero()) {
            byUser.merge(PoolStatistics.OTHER_USERS, othersTime, Duration::plus);
        }
        return new PoolStatistics(
                waits,
                Duration.ofSeconds(waitMicros / 1_000_000, waitMicros % 1_000_000 * 1000),
                Collections.unmodifiableMap(new EnumMap<>(timeouts)),
                opened,
                failedOpens,
                Collections.unmodifiableMap(new EnumMap<>(closed)),
                tasks,
                suspectedLeaks,
                overloadRefusals,
                Collections.unmodifiableMap(everyFallback),
                Collections.unmodifiableMap(byUser));
    }

    private static <K extends Enum<K>> Map<K, Long> zeros(Class<K> keys) {
        Map<K, Long> zeros = new EnumMap<>(keys);
        for (K key : keys.getEnumConstants()) {
            zeros.put(key, 0L);
        }
        return zeros;
    }
}
