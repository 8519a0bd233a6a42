package dev.exclusivepool.internal.engine;

import static dev.exclusivepool.internal.engine.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.Capacity.Limit;
import dev.exclusivepool.internal.node.NodeHealth;

/** A node as one pool sees it. */
final class PoolNode extends NodeHealth {

    final Limit limit;

    /** Loans for which this node was one of several choices. Racy on purpose: a lost count hardly matters. */
    private long work;

    @GuardedBy(HELD)
    private int slots;

    @GuardedBy(HELD)
    private boolean drained;

    @GuardedBy(HELD)
    private boolean fenced;

    @GuardedBy(HELD)
    private boolean watched;

    @GuardedBy(HELD)
    private boolean inDoubt;

    @GuardedBy(HELD)
    private long restUntil;

    PoolNode(Limit limit) {
        super(limit.node);

        this.limit = limit;
    }

    long work() {
        return work;
    }

    void setWork(long work) {
        this.work = work;
    }

    /** The pool's slots that hold a place here. */
    @GuardedBy(HELD)
    int slots() {
        return slots;
    }

    @GuardedBy(HELD)
    void countSlots(int change) {
        slots += change;
    }

    @GuardedBy(HELD)
    boolean isDrained() {
        return drained;
    }

    @GuardedBy(HELD)
    void setDrained(boolean drained) {
        this.drained = drained;
    }

    @GuardedBy(HELD)
    boolean isFenced() {
        return fenced;
    }

    @GuardedBy(HELD)
    boolean isWatched() {
        return watched;
    }

    @GuardedBy(HELD)
    void setDuty(boolean fenced, boolean watched) {
        this.fenced = fenced;
        this.watched = watched;
    }

    /** Whether a login should find out if it still works, although nobody needs the connection. */
    @GuardedBy(HELD)
    boolean isInDoubt() {
        return inDoubt;
    }

    @GuardedBy(HELD)
    void setInDoubt(boolean inDoubt) {
        this.inDoubt = inDoubt;
    }

    /** After a refusal, nothing is opened here for a while unless someone waits for it. */
    @GuardedBy(HELD)
    boolean isResting(long now) {
        return now < restUntil;
    }

    @GuardedBy(HELD)
    void restUntil(long time) {
        restUntil = time;
    }
}
