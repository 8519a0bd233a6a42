package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.PoolSnapshot.Counts;
import dev.exclusivepool.PoolStatistics;
import dev.exclusivepool.PoolStatistics.ReadFallback;
import dev.exclusivepool.Session.HolderState;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** One pool, as the {@code exclusivepool} endpoint shows it. */
record PoolReport(
        int active,
        int idle,
        int current,
        int waiting,
        int minimum,
        int maximum,
        String idleTimeout,
        Map<String, UserReport> users,
        Map<String, NodeReport> nodes,
        List<PoolSnapshot.Queue> queues,
        List<HolderReport> holders,
        Map<String, Long> pins,
        Map<String, Long> connectionMillis,
        long overloadRefusals,
        Map<ReadFallback, Long> readFallbacks,
        @Nullable SharedReport shared) {
    private static final int LONGEST_LIST = 100;
    private static final int COSTLIEST_USERS = 20;

    static PoolReport of(ExclusivePool<?> pool, Map<String, Long> pins, Narrowing narrowing, boolean askServers) {
        PoolSnapshot snapshot = pool.snapshot();
        List<PoolSnapshot.Holder> holders = snapshot.holders().stream()
                .filter(holder -> narrowing.hasUser(holder.user()) && narrowing.hasNode(holder.node()))
                .limit(LONGEST_LIST)
                .toList();
        Blockers blockers = new Blockers(pool, askServers ? holders : List.of());
        Map<String, UserReport> users = new TreeMap<>();
        snapshot.users().forEach((user, counts) -> {
            if (narrowing.hasUser(user)) {
                users.put(user, new UserReport(counts.active(), counts.idle(), counts.current(), counts.waiting()));
            }
        });
        Map<String, NodeReport> nodes = new TreeMap<>();
        pool.nodes().forEach((node, status) -> {
            if (narrowing.hasNode(node)) {
                nodes.put(
                        node,
                        NodeReport.of(
                                snapshot.nodes().getOrDefault(node, Counts.NONE), status, blockers.areUnknown(node)));
            }
        });
        Counts total = snapshot.total();
        PoolStatistics statistics = pool.statistics();
        return new PoolReport(
                total.active(),
                total.idle(),
                total.current(),
                total.waiting(),
                snapshot.minimum(),
                snapshot.maximum(),
                snapshot.idleTimeout().toString(),
                users,
                nodes,
                snapshot.queues().stream()
                        .filter(queue -> narrowing.hasUser(queue.user()) && narrowing.hasNode(queue.node()))
                        .limit(LONGEST_LIST)
                        .toList(),
                holders.stream()
                        .map(holder -> HolderReport.of(holder, blockers.of(holder)))
                        .toList(),
                pins,
                costliest(statistics, narrowing),
                statistics.overloadRefusals(),
                new TreeMap<>(statistics.readFallbacks()),
                SharedReport.of(pool.limiter().snapshot(), nodes::containsKey, narrowing::hasUser));
    }

    private static Map<String, Long> costliest(PoolStatistics statistics, Narrowing narrowing) {
        Map<String, Long> millis = new LinkedHashMap<>();
        statistics.connectionTime().entrySet().stream()
                .filter(user -> narrowing.hasUser(user.getKey()))
                .sorted(Map.Entry.<String, Duration>comparingByValue().reversed())
                .limit(COSTLIEST_USERS)
                .forEach(user -> millis.put(user.getKey(), user.getValue().toMillis()));
        return millis;
    }

    record UserReport(int active, int idle, int current, int waiting) {}

    record NodeReport(
            int active,
            int idle,
            int current,
            int waiting,
            NodeStatus.State state,
            boolean drained,
            NodeStatus.@Nullable Role role,
            @Nullable Long lagMillis,
            @Nullable String lastError,
            @Nullable Boolean blockersUnknown) {
        static NodeReport of(Counts counts, NodeStatus status, boolean blockersUnknown) {
            return new NodeReport(
                    counts.active(),
                    counts.idle(),
                    counts.current(),
                    counts.waiting(),
                    status.state(),
                    status.drained(),
                    status.role() == NodeStatus.Role.UNKNOWN ? null : status.role(),
                    status.lag() == null ? null : status.lag().toMillis(),
                    status.lastError(),
                    blockersUnknown ? true : null);
        }
    }

    /** The id is text, since JavaScript and jq round a large number. */
    record HolderReport(
            String id,
            String user,
            String node,
            String thread,
            long heldMillis,
            HolderState state,
            @Nullable String pinnedBy,
            @Nullable String request,
            @Nullable String statement,
            @Nullable String serverSession,
            @Nullable List<String> blockedBy,
            @Nullable String traceId) {
        static HolderReport of(PoolSnapshot.Holder holder, @Nullable List<String> blockedBy) {
            return new HolderReport(
                    Long.toString(holder.id()),
                    holder.user(),
                    holder.node(),
                    holder.thread(),
                    holder.heldFor().toMillis(),
                    holder.state(),
                    holder.pinnedBy(),
                    holder.request(),
                    holder.statement(),
                    holder.serverSession(),
                    blockedBy,
                    holder.traceId());
        }
    }
}
