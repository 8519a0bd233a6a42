package dev.exclusivepool;

import java.time.Duration;
import java.util.Map;

/**
 * What a pool has done since it started. Each map has every key.
 *
 * @param waits how often a caller or task found no connection ready
 * @param waitTime the length of those waits together
 */
public record PoolStatistics(
        long waits,
        Duration waitTime,
        Map<Bottleneck, Long> timeouts,
        long opened,
        long failedOpens,
        Map<CloseReason, Long> closed,
        Map<TaskOutcome, Long> tasks,
        long suspectedLeaks) {

    /** What a wait that timed out was held up by. */
    public enum Bottleneck {
        POOL_MAXIMUM,
        NODE_CAP,
        USER_CAP,
        SERVER_FULL,
        NODE_DOWN,
        /** A login or a check had not finished, or had been rejected. */
        CONNECTING
    }

    public enum CloseReason {
        IDLE,
        LIFETIME,
        /** Its place went to another route. */
        REASSIGNED,
        /** Its place went to a node with fewer connections. */
        REBALANCED,
        LIMIT_LOWERED,
        CREDENTIALS_REPLACED,
        BROKEN,
        /** It could not be made clean, or its holder would not let go. */
        UNCLEAN,
        /** It was opened only to see whether the node answers. */
        PROBE,
        SHUTDOWN
    }

    public enum TaskOutcome {
        SUCCEEDED,
        FAILED,
        TIMED_OUT,
        CANCELLED
    }
}
