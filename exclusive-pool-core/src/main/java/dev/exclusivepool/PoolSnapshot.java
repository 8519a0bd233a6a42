package dev.exclusivepool;

import dev.exclusivepool.PoolStatistics.Bottleneck;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One pool at one moment.
 *
 * @param users those who have a connection or wait for one
 * @param nodes the same connections by node; work that any of several nodes could serve waits at one of them
 * @param queues one entry for each route that has waiters, the longest first
 * @param holders one entry for each active connection, the longest held first
 */
public record PoolSnapshot(
        Counts total,
        int minimum,
        int maximum,
        Duration idleTimeout,
        Map<String, Counts> users,
        Map<String, Counts> nodes,
        List<Queue> queues,
        List<Holder> holders) {

    /** Connections that are still opening or already closing are left out. */
    public record Counts(int active, int idle, int waiting) {
        public static final Counts NONE = new Counts(0, 0, 0);

        public int current() {
            return active + idle;
        }

        public Counts plus(Counts other) {
            return new Counts(active + other.active, idle + other.idle, waiting + other.waiting);
        }
    }

    /**
     * One route's waiters.
     *
     * @param node where the limit is; for work that any of several nodes could serve, one of them
     * @param limit what holds them up
     */
    public record Queue(String user, String node, int waiting, Bottleneck limit) {}

    /**
     * Who has an active connection, and for how long to a tenth of a second.
     *
     * @param id names this loan to {@link ExclusivePool#endHolder}
     * @param statement the last one, with its literals masked
     * @param serverSession what the server calls the session, such as PostgreSQL's process id
     * @param pinnedBy why the holder keeps the connection between its statements
     * @param request the request that the holder serves
     */
    public record Holder(
            long id,
            String user,
            String node,
            String thread,
            Duration heldFor,
            @Nullable String statement,
            @Nullable String serverSession,
            @Nullable String traceId,
            Session.HolderState state,
            @Nullable String pinnedBy,
            @Nullable String request) {}
}
