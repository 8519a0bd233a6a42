package dev.exclusivepool;

import java.util.Map;

/** The limiter's counts at one moment. A connection is open from before its login until it has closed. */
public record LimiterSnapshot(Caps caps, Map<String, Node> nodes) {
    /**
     * A node of one of the limiter's pools.
     *
     * @param waiting includes work that any of several nodes could serve
     * @param users those who have a connection here or wait for one
     */
    public record Node(int open, int peak, int waiting, Map<String, User> users) {}

    public record User(int open, int waiting) {}
}
