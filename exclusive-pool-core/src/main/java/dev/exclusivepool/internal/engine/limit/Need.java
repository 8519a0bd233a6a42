package dev.exclusivepool.internal.engine.limit;

import dev.exclusivepool.internal.engine.report.NeedSurvey;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import org.jspecify.annotations.Nullable;

/** How many places this instance has, and could use, under one cap. {@link NeedSurvey} adds it up. */
public final class Need {
    public final String node;
    /** Null for the node's own cap. */
    public final @Nullable String user;
    /** The cap in the user's profile. */
    public final @Nullable Integer ownCap;
    /** The cap is not divided between instances, so its connections are only reported. */
    public final boolean perInstance;

    public final int open;
    public final int held;
    /** Places whose connection is in use, or has just been. */
    public long wanted;
    /** Places that it has, and those that would fill a minimum, probe a node or be kept for nested borrows. */
    public long welcome;
    /** Under a user's cap, places for work that waits. */
    public long lacking;
    /** Under a node's cap, what the maximums of its pools allow. */
    public long usable;
    /** It has had the chance to use a place. */
    public boolean tried;
    /** A queue is held up by this very cap. */
    public boolean blocking;

    public long waitingSince = Scheduler.NEVER;

    @SuppressWarnings("GuardedBy") // made under the lock
    public Need(Capacity.Limit limit) {
        node = limit.node;
        user = limit.user;
        ownCap = limit.ownCap;
        perInstance = limit.perInstance;
        open = limit.open;
        held = limit.held;
        welcome = held;
    }
}
