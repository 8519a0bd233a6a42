package dev.exclusivepool;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The limiter's counts at one moment. A connection is open from before its login until it has closed.
 *
 * @param nodes this instance's counts
 * @param shared null unless the caps are shared between instances
 */
public record LimiterSnapshot(
        Caps caps, Map<String, Node> nodes, @Nullable Shared shared) {
    /**
     * A node of one of the limiter's pools.
     *
     * @param waiting includes work that any of several nodes could serve
     * @param users those who have a connection here or wait for one
     */
    public record Node(int open, int peak, int waiting, Map<String, User> users) {}

    public record User(int open, int waiting) {}

    /**
     * The counts over all instances, as the store last gave them.
     *
     * @param reachable if not, the counts are old and this instance gets no new places
     */
    public record Shared(boolean reachable, int instances, Map<String, Total> nodes) {}

    /**
     * One of this instance's nodes, over all instances.
     *
     * @param placesHere how many connections this instance may have there now
     * @param users the open connections of those users who are also on this instance
     */
    public record Total(int open, int placesHere, Map<String, Integer> users) {}
}
