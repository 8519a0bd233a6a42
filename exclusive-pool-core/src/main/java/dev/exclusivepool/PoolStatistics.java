package dev.exclusivepool;

import java.time.Duration;
import java.util.Map;

/**
 * What a pool has done since it started. Each map of an enum has every key.
 *
 * @param waits how often a caller or task found no connection ready
 * @param waitTime the length of those waits together
 * @param overloadRefusals callers who were refused with {@link PoolException.Reason#OVERLOADED}
 * @param readFallbacks reads that asked for a replica and went to the primary
 * @param connectionTime how long each user has held connections, sampled ten times a second. Beyond 1,000 users, those who have held none for longest are added up under {@link #OTHER_USERS}
 */
public record PoolStatistics(
        long waits,
        Duration waitTime,
        Map<Bottleneck, Long> timeouts,
        long opened,
        long failedOpens,
        Map<CloseReason, Long> closed,
        Map<TaskOutcome, Long> tasks,
        long suspectedLeaks,
        long overloadRefusals,
        Map<ReadFallback, Long> readFallbacks,
        Map<String, Duration> connectionTime) {

    public static final String OTHER_USERS = "(others)";

    /** Why a read went to the primary. */
    public enum ReadFallback {
        /** Every standby is down, too far behind or following another primary. */
        NO_STANDBY,
        /** No standby had replayed the reader's last write. */
        OWN_WRITE,
        /** The standby had not replayed what the primary had when the read began. */
        BEHIND
    }

    /** What a wait is held up by. */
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
        /** Its user was put out, or an operator ended its holder. */
        EVICTED,
        /** Its node was drained, removed or replaced as the primary. */
        NODE_OUT,
        SUSPENDED,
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
