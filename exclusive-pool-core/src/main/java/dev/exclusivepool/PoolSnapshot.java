package dev.exclusivepool;

import java.time.Duration;
import java.util.List;
import java.util.Map;

/**
 * One pool at one moment.
 *
 * @param users those who have a connection or wait for one
 * @param nodes the same connections by node; work that any of several nodes could serve waits at each of them
 * @param holders one entry for each active connection, the longest held first
 */
public record PoolSnapshot(
        Counts total,
        int minimum,
        int maximum,
        Duration idleTimeout,
        Map<String, Counts> users,
        Map<String, Counts> nodes,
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

    /** Who has an active connection, and for how long to a tenth of a second. */
    public record Holder(String user, String node, String thread, Duration heldFor) {}
}
