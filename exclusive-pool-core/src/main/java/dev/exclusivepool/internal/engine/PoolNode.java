package dev.exclusivepool.internal.engine;

import static dev.exclusivepool.internal.engine.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.Capacity.Limit;
import dev.exclusivepool.internal.node.NodeHealth;

/** A node as one pool sees it. */
final class PoolNode extends NodeHealth {

    final Limit limit;

    /** Loans for which this node was one of several choices. Racy on purpose: a lost count hardly matters. */
    long work;

    /** The pool's slots that hold a place here. */
    @GuardedBy(HELD)
    int slots;

    @GuardedBy(HELD)
    boolean drained;

    @GuardedBy(HELD)
    boolean fenced;

    @GuardedBy(HELD)
    boolean watched;

    /** Whether a login should find out if it still works, although nobody needs the connection. */
    @GuardedBy(HELD)
    boolean inDoubt;

    @GuardedBy(HELD)
    long restUntil;

    PoolNode(Limit limit) {
        super(limit.node);

        this.limit = limit;
    }

    @GuardedBy(HELD)
    void countSlots(int change) {
        slots += change;
    }

    @GuardedBy(HELD)
    void setDuty(boolean fenced, boolean watched) {
        this.fenced = fenced;
        this.watched = watched;
    }

    /** After a refusal, nothing is opened here for a while unless someone waits for it. */
    @GuardedBy(HELD)
    boolean isResting(long now) {
        return now < restUntil;
    }
}
