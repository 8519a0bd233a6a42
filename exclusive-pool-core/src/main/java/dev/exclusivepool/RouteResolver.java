package dev.exclusivepool;

import org.jspecify.annotations.Nullable;

/**
 * Supplies what a route leaves open, say from the security context. Called on the caller's thread, and often. No resolver is
 * asked about the work that a resolver causes.
 */
@FunctionalInterface
public interface RouteResolver {
    /** Keeps a pool from following its limiter's resolver. Unlike any other, it does not make the pool one of several users. */
    RouteResolver NONE = () -> null;

    /** Returns null when it has nothing to say. */
    @Nullable
    Route resolve();
}
