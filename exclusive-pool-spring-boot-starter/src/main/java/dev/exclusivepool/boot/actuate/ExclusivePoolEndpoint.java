package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.PoolSnapshot.Counts;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;

/** Shows who holds each pool's connections, and changes a pool's sizes. */
@Endpoint(id = ExclusivePoolEndpoint.ID, defaultAccess = Access.READ_ONLY)
class ExclusivePoolEndpoint {
    static final String ID = "exclusivepool";
    private static final int MAX_HOLDERS = 100;

    private final PoolDirectory directory;

    ExclusivePoolEndpoint(PoolDirectory directory) {
        this.directory = directory;
    }

    @ReadOperation
    Report read(@Nullable String pool, @Nullable String node, @Nullable String user) {
        Map<String, ExclusivePool<?>> pools = directory.livePools();
        if (pool != null) {
            pools = Map.of(pool.strip(), Fields.oneOf("pool", pool, pools));
        }
        Narrowing narrowing = new Narrowing(user, node);
        Map<String, PoolReport> reports = new LinkedHashMap<>();
        pools.forEach((name, each) -> reports.put(name, report(each, narrowing)));
        return new Report(reports);
    }

    @WriteOperation
    Report resize(
            @Nullable String pool, @Nullable String minimum, @Nullable String maximum, @Nullable String idleTimeout) {
        if (minimum == null && maximum == null && idleTimeout == null) {
            throw new IllegalArgumentException("Nothing to change: give minimum, maximum or idleTimeout");
        }
        Map<String, ExclusivePool<?>> pools = directory.livePools();
        String name = pool != null
                ? pool.strip()
                : pools.size() == 1 ? pools.keySet().iterator().next() : "default";
        ExclusivePool<?> chosen = Fields.oneOf("pool", name, pools);
        chosen.resize(
                Fields.size("minimum", minimum),
                Fields.size("maximum", maximum),
                Fields.duration("idleTimeout", idleTimeout));
        return new Report(Map.of(name, report(chosen, Narrowing.NONE)));
    }

    private static PoolReport report(ExclusivePool<?> pool, Narrowing narrowing) {
        PoolSnapshot snapshot = pool.snapshot();
        Map<String, UserReport> users = new TreeMap<>();
        snapshot.users().forEach((user, counts) -> {
            if (narrowing.hasUser(user)) {
                users.put(user, new UserReport(counts.active(), counts.idle(), counts.current(), counts.waiting()));
            }
        });
        Map<String, NodeReport> nodes = new TreeMap<>();
        pool.nodes().forEach((node, status) -> {
            if (narrowing.hasNode(node)) {
                nodes.put(node, NodeReport.of(snapshot.nodes().getOrDefault(node, Counts.NONE), status));
            }
        });
        List<HolderReport> holders = snapshot.holders().stream()
                .filter(holder -> narrowing.hasUser(holder.user()) && narrowing.hasNode(holder.node()))
                .limit(MAX_HOLDERS)
                .map(holder -> new HolderReport(
                        holder.user(),
                        holder.node(),
                        holder.thread(),
                        holder.heldFor().toMillis()))
                .toList();
        Counts total = snapshot.total();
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
                holders,
                SharedReport.of(pool.limiter().snapshot(), nodes::containsKey, narrowing::hasUser));
    }

    /** The marker keeps the application's own JSON settings from renaming the fields. */
    record Report(Map<String, PoolReport> pools) implements OperationResponseBody {}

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
            List<HolderReport> holders,
            @Nullable SharedReport shared) {}

    record UserReport(int active, int idle, int current, int waiting) {}

    record NodeReport(
            int active,
            int idle,
            int current,
            int waiting,
            NodeStatus.State state,
            @Nullable String lastError) {
        static NodeReport of(Counts counts, NodeStatus status) {
            return new NodeReport(
                    counts.active(),
                    counts.idle(),
                    counts.current(),
                    counts.waiting(),
                    status.state(),
                    status.lastError());
        }
    }

    record HolderReport(String user, String node, String thread, long heldMillis) {}
}
