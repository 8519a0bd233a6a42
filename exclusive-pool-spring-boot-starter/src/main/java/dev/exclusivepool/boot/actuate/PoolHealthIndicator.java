package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolSnapshot.Counts;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.springframework.boot.health.contributor.AbstractHealthIndicator;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.Status;

/**
 * A pool is up while some node can take work that names no node, however busy it is. One dead shard shows in the details
 * only, since it would take every instance of the application out of service at once.
 */
final class PoolHealthIndicator extends AbstractHealthIndicator {
    private final ExclusivePool<?> pool;
    private final NodeChecks checks;

    PoolHealthIndicator(ExclusivePool<?> pool, NodeChecks checks) {
        super("Pool health check failed");
        this.pool = pool;
        this.checks = checks;
    }

    @Override
    protected void doHealthCheck(Health.Builder health) {
        if (pool.isShutdown()) {
            health.outOfService().withDetail("reason", "The pool is shut down");
            return;
        }
        NodeChecks.Result result = checks.of(pool);
        Map<String, NodeStatus> nodes = result.nodes();
        List<Status> serving = nodes.entrySet().stream()
                .filter(node -> node.getValue().servesUnpinned())
                .map(node -> status(
                        node.getKey(), node.getValue(), result.before().getOrDefault(node.getKey(), Counts.NONE)))
                .toList();
        Map<String, Object> details = new TreeMap<>();
        nodes.forEach((node, status) -> details.put(node, details(status)));
        Counts counts = pool.counts();
        health.status(
                        serving.contains(Status.UP)
                                ? Status.UP
                                : serving.contains(Status.UNKNOWN) ? Status.UNKNOWN : Status.DOWN)
                .withDetail("active", counts.active())
                .withDetail("idle", counts.idle())
                .withDetail("waiting", counts.waiting())
                .withDetail("nodes", details);
        // An instance goes on serving without Redis, so that is a detail and leaves the status alone.
        SharedReport shared = SharedReport.of(pool.limiter().snapshot(), nodes::containsKey, user -> false);
        if (shared != null) {
            health.withDetail("shared", shared);
        }
    }

    private Status status(String node, NodeStatus status, Counts before) {
        return switch (status.state()) {
            case UP, FULL -> Status.UP;
            case UNKNOWN -> Status.UNKNOWN;
            case SLOW -> {
                // Slowness may come from the pool's own work, or be a long login. An idle connection has neither
                // excuse.
                boolean silent = before.idle() > 0 && before.active() == 0;
                // A driver may take seconds to give up on a server whose connections have all broken.
                boolean lost = status.lastError() != null && !isConnected(node);
                yield silent || lost ? Status.DOWN : Status.UNKNOWN;
            }
            // Connections from before a password changed go on working.
            case REJECTING -> isConnected(node) ? Status.UP : Status.DOWN;
            case DOWN -> Status.DOWN;
        };
    }

    private boolean isConnected(String node) {
        return pool.snapshot().nodes().getOrDefault(node, Counts.NONE).current() > 0;
    }

    private static Map<String, Object> details(NodeStatus status) {
        Map<String, Object> details = new LinkedHashMap<>();
        details.put("state", status.state().name());
        if (status.lastError() != null) {
            details.put("lastError", status.lastError());
        }
        return details;
    }
}
