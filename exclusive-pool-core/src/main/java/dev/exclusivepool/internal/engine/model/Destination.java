package dev.exclusivepool.internal.engine.model;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.user.Users;
import org.jspecify.annotations.Nullable;

/** A route that a pool has resolved: a user, and the nodes that will do. */
public final class Destination {
    public final String user;
    /** What {@link Users} knows the user by. */
    public final Object key;
    /** Null if the directory must be asked. */
    public final @Nullable Profile profile;

    public final NodeGroup group;

    private final Route route;

    public Destination(String user, Object key, @Nullable Profile profile, NodeGroup group, Route route) {
        this.user = user;
        this.key = key;
        this.profile = profile;
        this.group = group;
        this.route = route;
    }

    /** What to bind while the work runs. */
    public Route route() {
        return route;
    }

    public String user() {
        return user;
    }

    public String node() {
        return group.describe();
    }

    @Override
    public String toString() {
        return "user '" + user + "' on " + node();
    }
}
