package dev.exclusivepool.engine;

import dev.exclusivepool.Credentials;
import org.jspecify.annotations.Nullable;

/** A route that a pool has resolved: a known user, and a known node or any of the candidates. */
public final class Destination {
    final String user;
    final @Nullable Credentials given;
    final @Nullable PoolNode node;

    Destination(String user, @Nullable Credentials given, @Nullable PoolNode node) {
        this.user = user;
        this.given = given;
        this.node = node;
    }

    public String user() {
        return user;
    }

    public String node() {
        return node == null ? "any node" : node.name();
    }

    @Override
    public String toString() {
        return "user '" + user + "' on " + node();
    }
}
