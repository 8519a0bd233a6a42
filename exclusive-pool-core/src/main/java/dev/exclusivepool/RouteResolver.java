package dev.exclusivepool;

import org.jspecify.annotations.Nullable;

/** Supplies what a route leaves open, say from the security context. Called on the caller's thread, and often. */
@FunctionalInterface
public interface RouteResolver {
    /** Returns null when it has nothing to say. */
    @Nullable
    Route resolve();
}
