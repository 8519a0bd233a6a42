package dev.exclusivepool;

import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The limiter's settings. Every cap is at least 1.
 *
 * @param enabled when false, connections are counted but not capped
 * @param perNode open connections to one node
 * @param perUser one user's open connections to one node
 * @param nodeCaps replaces {@code perNode} for single nodes; a name without a port stands for each node on that host
 * @param userCaps replaces {@code perUser} for single users, on every node
 */
public record Caps(
        boolean enabled, int perNode, int perUser, Map<String, Integer> nodeCaps, Map<String, Integer> userCaps) {
    public static final int DEFAULT_CAP = 10;

    public Caps {
        requireCap("max-pool-size-per-worker", perNode);
        requireCap("max-pool-size-per-user-per-worker", perUser);
        nodeCaps = checked("node", nodeCaps, Names::node);
        userCaps = checked("user", userCaps, Names::user);
    }

    public static Caps of(int perNode, int perUser) {
        return new Caps(true, perNode, perUser, Map.of(), Map.of());
    }

    public static Caps off() {
        return of(DEFAULT_CAP, DEFAULT_CAP).withEnabled(false);
    }

    public Caps withEnabled(boolean enabled) {
        return new Caps(enabled, perNode, perUser, nodeCaps, userCaps);
    }

    public Caps withPerNode(int perNode) {
        return new Caps(enabled, perNode, perUser, nodeCaps, userCaps);
    }

    public Caps withPerUser(int perUser) {
        return new Caps(enabled, perNode, perUser, nodeCaps, userCaps);
    }

    /** Gives one node its own cap, or with null takes that away. */
    public Caps withNodeCap(String node, @Nullable Integer cap) {
        return new Caps(enabled, perNode, perUser, with(nodeCaps, Names.node(node), cap), userCaps);
    }

    /** Gives one user their own cap, or with null takes that away. */
    public Caps withUserCap(String user, @Nullable Integer cap) {
        return new Caps(enabled, perNode, perUser, nodeCaps, with(userCaps, Names.user(user), cap));
    }

    /** The node's cap, whether or not caps are enabled. */
    public int forNode(String node) {
        Integer own = nodeCaps.get(node);
        int port = node.lastIndexOf(':');
        return own != null ? own : port < 0 ? perNode : nodeCaps.getOrDefault(node.substring(0, port), perNode);
    }

    /** The user's cap on each node, whether or not caps are enabled. */
    public int forUser(String user) {
        return userCaps.getOrDefault(user, perUser);
    }

    private static Map<String, Integer> with(Map<String, Integer> caps, String name, @Nullable Integer cap) {
        Map<String, Integer> changed = new TreeMap<>(caps);
        changed.compute(name, (key, old) -> cap);
        return changed;
    }

    private static Map<String, Integer> checked(
            String kind, Map<String, Integer> caps, UnaryOperator<String> spelling) {
        Map<String, Integer> checked = new TreeMap<>();
        caps.forEach((given, cap) -> {
            String name = spelling.apply(given);
            requireCap("The cap of " + kind + " '" + name + "'", cap);
            if (checked.put(name, cap) != null) {
                throw new IllegalArgumentException("There are two caps for " + kind + " '" + name + "'");
            }
        });
        return Collections.unmodifiableMap(checked);
    }

    private static void requireCap(String what, int cap) {
        if (cap < 1) {
            throw new IllegalArgumentException(what + " must be from 1 to 2147483647, but is " + cap);
        }
    }
}
