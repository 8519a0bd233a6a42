package dev.exclusivepool.internal.engine.model;

import dev.exclusivepool.internal.engine.runtime.Scheduler;

/** One user's waiters for one group of nodes, first in, first out. It is dropped with its last waiter. Not thread-safe. */
public final class RouteQueue extends Waiter.Fifo {
    public final User user;
    public final NodeGroup group;
    public final long createdAt;

    /** Slots that are being opened or checked for it. */
    public int promised;
    /** Those among them that have their connection already. */
    private int checking;

    public long served;
    public long servedAt;
    private long stuckSince = Scheduler.NEVER;
    public long ticket = Long.MAX_VALUE;
    private int holdsAtTicket = -1;
    public double round;

    public RouteQueue(User user, NodeGroup group, long now, double round) {
        this.user = user;
        this.group = group;
        this.createdAt = now;
        this.servedAt = now;
        this.round = round;
    }

    /** Look-ups hold up other users' work, so together they weigh as much as all who wait. */
    @SuppressWarnings("GuardedBy") // a queue is used only under the lock
    public int weight() {
        return servesDirectory() ? Math.max(user.weight(), user.pool.waiting) : user.weight();
    }

    /** Whether it needs more connections than are on their way. */
    public boolean isNeedy() {
        return size > promised;
    }

    /** Whether a free connection would serve it sooner than those that are on their way. */
    public boolean wantsFree() {
        return size > checking;
    }

    public void countPromise(int change, boolean established) {
        promised += change;
        checking += established ? change : 0;
    }

    public void forgetPromises() {
        promised = 0;
        checking = 0;
    }

    public void noteServed(long now, double nextRound) {
        served++;
        servedAt = now;
        round = nextRound;
        stuckSince = Scheduler.NEVER;
    }

    /** Returns since when no connection would open for it. */
    public long noteStuck(boolean stuck, long now) {
        stuckSince = stuck ? Math.min(stuckSince, now) : Scheduler.NEVER;
        return stuckSince;
    }

    /** It goes behind its equals whenever what it holds has changed. */
    public long ticketFor(int holds, long next) {
        if (holds != holdsAtTicket) {
            holdsAtTicket = holds;
            ticket = next;
        }
        return ticket;
    }
}
