package dev.exclusivepool.internal.engine;

import org.jspecify.annotations.Nullable;

/**
 * How many places this instance has, and could use, under one cap.
 *
 * @param user null for the node's own cap
 * @param ownCap the cap in the user's profile
 * @param perInstance the cap is not divided between instances, so its connections are only reported
 * @param wanted places whose connection is in use, or has just been
 * @param welcome places that it has, and those that would fill a minimum or probe a node
 * @param lacking under a user's cap, places for work that waits
 * @param usable under a node's cap, what the maximums of its pools allow
 * @param tried it has had the chance to use a place
 * @param blocking a queue is held up by this very cap
 */
public record Need(
        String node,
        @Nullable String user,
        @Nullable Integer ownCap,
        boolean perInstance,
        int open,
        int held,
        long wanted,
        long welcome,
        long lacking,
        long usable,
        boolean tried,
        boolean blocking,
        long waitingSince) {}
