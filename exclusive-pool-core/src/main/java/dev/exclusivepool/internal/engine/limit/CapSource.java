package dev.exclusivepool.internal.engine.limit;

import dev.exclusivepool.LimiterSnapshot;
import org.jspecify.annotations.Nullable;

/**
 * Says how much of each cap this instance may use: all of it, unless a store shares the caps between instances. A null user
 * stands for the node's own cap. Called under the engine's lock, except where it says otherwise.
 */
public interface CapSource {
    CapSource LOCAL = new CapSource() {};

    /**
     * How many connections this instance may have.
     *
     * @param cap the bound over all instances
     * @param open how many it has now
     */
    default int places(String node, @Nullable String user, int cap, int open) {
        return cap;
    }

    /** Whether another place is to be had for the asking, so that no idle connection need be closed for one. */
    default boolean mayGrow(String node, @Nullable String user) {
        return false;
    }

    /** Whether another place is on its way, though it may take as long as another instance's query. */
    default boolean expectsPlace(String node, @Nullable String user) {
        return false;
    }

    /** Whether the instance has no place, and cannot expect one. */
    default boolean isCutOff(String node, @Nullable String user) {
        return false;
    }

    /** A sentence for the error of a wait that this cap held up, or nothing. */
    default String explain(String node, @Nullable String user) {
        return "";
    }

    /** A count has changed, or a queue lacks a place. */
    default void needsChanged() {}

    /** The caps have been changed on this instance. */
    default void capsChanged() {}

    /** Without the lock: waits a bounded time until the other instances can know of changed caps. */
    default void awaitAnnouncement() {}

    /** Without the lock: waits a bounded time until a starting pool has the places that are free. */
    default void awaitPlaces() {}

    default LimiterSnapshot.@Nullable Shared snapshot() {
        return null;
    }
}
