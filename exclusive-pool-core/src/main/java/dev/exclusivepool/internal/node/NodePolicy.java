package dev.exclusivepool.internal.node;

import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolStatistics.ReadFallback;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import java.time.Duration;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Decides where one pool's work runs when its route names no node. */
public interface NodePolicy {
    /**
     * Called under the engine's lock, so it must not block: first when the pool is made, and then whenever the layout
     * changes, a node goes out or comes back, or {@link NodeAccess#reconsider} is called.
     *
     * @param isOut whether a node is down or drained; the engine leaves drained nodes out of the answer in any case
     */
    Duties decide(NodeLayout layout, Predicate<String> isOut);

    /**
     * Called once on the thread that opens the pool, after the first {@link #decide} and before the pool waits for its
     * first connections. It may block for a bounded time, and what it throws stops the start.
     */
    default void start(NodeAccess pool) {}

    /** Whether a route's client matters, even to work that names its user and its node. */
    default boolean followsClients() {
        return false;
    }

    /** For a route that asks for a replica and names no node. Called on the caller's thread, without a lock. */
    default ReadTarget readTarget(Route route, String user) {
        return ReadTarget.PRIMARY;
    }

    /** Whether such a route's work may run on the connection that it has got. It may ask the server. If not, the primary's will do. */
    default boolean admitsRead(Route route, String node, String user, Session<?> session) {
        return true;
    }

    default NodeStatus.Role roleOf(String node) {
        return NodeStatus.Role.UNKNOWN;
    }

    /** Null unless the node is a standby whose lag is known. */
    default @Nullable Duration lagOf(String node) {
        return null;
    }

    /** How many reads that asked for a replica have gone to the primary. A key may be missing. */
    default Map<ReadFallback, Long> readFallbacks() {
        return Map.of();
    }
}
