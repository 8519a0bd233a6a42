package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.Caps;
import dev.exclusivepool.LimiterSnapshot;
import dev.exclusivepool.RealtimeLimiter;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;

/** Shows each node's open connections against the caps, and changes the caps. */
@Endpoint(id = RealtimePoolEndpoint.ID, defaultAccess = Access.READ_ONLY)
class RealtimePoolEndpoint {
    static final String ID = "realtimepool";
    private static final String PER_NODE = "maxPoolSizePerWorker";
    private static final String PER_USER = "maxPoolSizePerUserPerWorker";

    private final PoolDirectory directory;

    RealtimePoolEndpoint(PoolDirectory directory) {
        this.directory = directory;
    }

    @ReadOperation
    Report read(@Nullable String limiter, @Nullable String pool, @Nullable String node, @Nullable String user) {
        RealtimeLimiter chosen = choose(limiter, pool);
        Narrowing narrowing = new Narrowing(user, node);
        Map<String, Report> others = new LinkedHashMap<>();
        if (limiter == null && pool == null) {
            directory.limiters().forEach((name, other) -> {
                if (!other.equals(chosen)) {
                    others.put(name, report(other, narrowing, null));
                }
            });
        }
        return report(chosen, narrowing, others.isEmpty() ? null : others);
    }

    /** With {@code node} or {@code user}, the matching cap becomes that one's own, and "default" takes it away. */
    @WriteOperation
    Report change(
            @Nullable String enabled,
            @Nullable String maxPoolSizePerWorker,
            @Nullable String maxPoolSizePerUserPerWorker,
            @Nullable String node,
            @Nullable String user,
            @Nullable String limiter) {
        if (enabled == null && maxPoolSizePerWorker == null && maxPoolSizePerUserPerWorker == null) {
            throw new IllegalArgumentException("Nothing to change: give enabled, " + PER_NODE + " or " + PER_USER);
        }
        if (node != null && user == null && maxPoolSizePerUserPerWorker != null) {
            throw new IllegalArgumentException(PER_USER + " applies on every node, so it cannot be set for one node");
        }
        if (user != null && node == null && maxPoolSizePerWorker != null) {
            throw new IllegalArgumentException(PER_NODE + " applies to all users, so it cannot be set for one user");
        }
        RealtimeLimiter chosen = choose(limiter, null);
        Boolean on = Fields.flag("enabled", enabled);
        Integer perNode = cap(PER_NODE, maxPoolSizePerWorker, "node", node);
        Integer perUser = cap(PER_USER, maxPoolSizePerUserPerWorker, "user", user);
        if (node != null && perNode != null) {
            requireNode(chosen, node);
        }
        chosen.update(caps -> {
            Caps changed = on == null ? caps : caps.withEnabled(on);
            if (node != null) {
                changed = changed.withNodeCap(node, perNode);
            } else if (perNode != null) {
                changed = changed.withPerNode(perNode);
            }
            if (user != null) {
                changed = changed.withUserCap(user, perUser);
            } else if (perUser != null) {
                changed = changed.withPerUser(perUser);
            }
            return changed;
        });
        return report(chosen, Narrowing.NONE, null);
    }

    private RealtimeLimiter choose(@Nullable String limiter, @Nullable String pool) {
        if (limiter != null) {
            return Fields.oneOf("limiter", limiter, directory.limiters());
        }
        if (pool != null) {
            return Fields.oneOf("pool", pool, directory.livePools()).limiter();
        }
        return directory.limiters().values().stream()
                .findFirst()
                .orElseThrow(() -> new Fields.NotFound("The application has no limiter and no pool"));
    }

    private static @Nullable Integer cap(String field, @Nullable String text, String kind, @Nullable String owner) {
        if (owner != null) {
            if (text == null) {
                throw new IllegalArgumentException(kind + " needs " + field + ": its own cap, or 'default' for none");
            }
            if (text.strip().equalsIgnoreCase("default")) {
                return null;
            }
        }
        Integer cap = Fields.size(field, text);
        if (cap != null && cap < 1) {
            throw new IllegalArgumentException(field + " must be from 1 to 2147483647, but is " + cap);
        }
        return cap;
    }

    /** A cap on a misspelt node would look like success and limit nothing. */
    private static void requireNode(RealtimeLimiter limiter, String node) {
        Set<String> known = limiter.snapshot().nodes().keySet();
        if (known.stream().noneMatch(new Narrowing(null, node)::hasNode)) {
            throw new IllegalArgumentException(Fields.unknown("node", node, known));
        }
    }

    private static Report report(RealtimeLimiter limiter, Narrowing narrowing, @Nullable Map<String, Report> others) {
        LimiterSnapshot snapshot = limiter.snapshot();
        Caps caps = snapshot.caps();
        Map<String, NodeReport> nodes = new TreeMap<>();
        snapshot.nodes().forEach((name, node) -> {
            if (narrowing.hasNode(name)) {
                Map<String, LimiterSnapshot.User> users = new TreeMap<>(node.users());
                users.keySet().removeIf(user -> !narrowing.hasUser(user));
                nodes.put(
                        name,
                        new NodeReport(
                                node.open(), node.opening(), node.peak(), node.waiting(), caps.forNode(name), users));
            }
        });
        return new Report(
                caps.enabled(),
                caps.perNode(),
                caps.perUser(),
                caps.nodeCaps(),
                caps.userCaps(),
                nodes,
                SharedReport.of(snapshot, narrowing::hasNode, narrowing::hasUser),
                others);
    }

    /** The marker keeps the application's own JSON settings from renaming the fields. */
    record Report(
            boolean enabled,
            int maxPoolSizePerWorker,
            int maxPoolSizePerUserPerWorker,
            Map<String, Integer> nodeCaps,
            Map<String, Integer> userCaps,
            Map<String, NodeReport> nodes,
            @Nullable SharedReport shared,
            @Nullable Map<String, Report> otherLimiters)
            implements OperationResponseBody {}

    record NodeReport(int open, int opening, int peak, int waiting, int cap, Map<String, LimiterSnapshot.User> users) {}
}
