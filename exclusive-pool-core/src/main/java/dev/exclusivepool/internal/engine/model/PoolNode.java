package dev.exclusivepool.internal.engine.model;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.node.NodeHealth;

/** A node as one pool sees it. */
public final class PoolNode extends NodeHealth {

    public final Limit limit;

    /** Loans for which this node was one of several choices. Racy on purpose: a lost count hardly matters. */
    public long work;

    /** The pool's slots that hold a place here. */
    @GuardedBy(HELD)
    public int slots;

    @GuardedBy(HELD)
    public boolean drained;

    @GuardedBy(HELD)
    public boolean fenced;

    @GuardedBy(HELD)
    public boolean watched;

    /** Whether a login should find out if it still works, although nobody needs the connection. */
    @GuardedBy(HELD)
    public boolean inDoubt;

    @GuardedBy(HELD)
    public long restUntil;

    public PoolNode(Limit limit) {
        super(limit.node);

        this.limit = limit;
    }

    @GuardedBy(HELD)
    public void countSlots(int change) {
        slots += change;
    }

    @GuardedBy(HELD)
    public void setDuty(boolean fenced, boolean watched) {
        this.fenced = fenced;
        this.watched = watched;
    }

    /** After a refusal, nothing is opened here for a while unless someone waits for it. */
    @GuardedBy(HELD)
    public boolean isResting(long now) {
        return now < restUntil;
    }
}
