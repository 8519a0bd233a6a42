package dev.exclusivepool;

import org.jspecify.annotations.Nullable;

/**
 * What one pool knows about one node.
 *
 * @param servesUnpinned whether work without a node may run here, now or after a failover
 * @param lastError the latest failure, which stays after the node has recovered
 */
public record NodeStatus(
        State state, boolean servesUnpinned, @Nullable String lastError) {
    public enum State {
        /** Not tried yet. */
        UNKNOWN,
        UP,
        /** A login or check is overdue, and none has been answered since it began. */
        SLOW,
        /** The server refused the latest login for lack of room. */
        FULL,
        /** The server answers, but refused the latest login of the user who fills the pool's minimum. */
        REJECTING,
        /** Taken out until a probe succeeds. */
        DOWN
    }
}
