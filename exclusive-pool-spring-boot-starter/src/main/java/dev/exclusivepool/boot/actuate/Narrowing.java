package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.Route;
import org.jspecify.annotations.Nullable;

/** The user and node that a request asks about. Null stands for all of them. */
record Narrowing(@Nullable String user, @Nullable String node) {
    static final Narrowing NONE = new Narrowing(null, null);

    Narrowing {
        user = user == null ? null : Route.user(user).userName();
        node = node == null ? null : Route.node(node).nodeName();
    }

    boolean hasUser(String name) {
        return user == null || user.equals(name);
    }

    /** As with caps, a name without a port stands for each node on that host. */
    boolean hasNode(String name) {
        return node == null || node.equals(name) || node.equals(name.substring(0, Math.max(0, name.lastIndexOf(':'))));
    }
}
