package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.Caps;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Scheduler;

/** The parts that all of a limiter's pools share, and where the returns that need the lock arrive. */
public final class Engine implements Slot.Returns {
    public final EngineLock lock;
    public final Capacity capacity;
    public final Placement placement;
    public final Agenda agenda = new Agenda();
    public final QueueOrder order;
    public final Queues queues;
    public final Slots slots;

    public final NestedBorrows nested;
    public final Balancer balancer;
    public final Dispatcher dispatcher;

    public Engine(Caps caps, Scheduler scheduler, Runnable settle) {
        lock = new EngineLock(scheduler, settle);
        capacity = new Capacity(lock, caps);
        placement = new Placement(lock, capacity);
        order = new QueueOrder(placement);
        queues = new Queues(lock, order, agenda);
        slots = new Slots(lock, capacity, placement, queues, agenda, this);

        nested = new NestedBorrows(lock, capacity, placement, queues, slots, agenda);
        balancer = new Balancer(lock, placement, slots, agenda);
        dispatcher = new Dispatcher(lock, capacity, placement, order, queues, nested, slots, agenda, balancer);
    }

    @Override
    @SuppressWarnings({"GuardedBy", "ThreadPriorityCheck"}) // takes the lock; only speed depends on the yield
    public void takeBack(Slot slot, boolean used) {
        boolean wokeCaller;
        try {
            wokeCaller = lock.get(() -> adopt(slot, used));
        } catch (Error e) {
            EngineLock.report(e);
            return; // Housekeeping adopts it, or repairs what was begun.
        }
        if (wokeCaller) {
            // The connection is useless until its new holder runs. With more threads than cores, a returner who ran on
            // would come back for it and queue, and from then on every borrow would cost a thread switch.
            Thread.yield();
        }
    }

    /** Returns whether a blocked caller has the slot now. */
    @GuardedBy(HELD)
    boolean adopt(Slot slot, boolean used) {
        if (!slot.tryAdopt()) {
            return false;
        }
        if (used) {
            slot.markFresh();
        }
        long waiting = slot.pool.waiting;
        dispatcher.takeBack(slot);
        return slot.pool.waiting < waiting && slot.task == null;
    }

    @Override
    @SuppressWarnings("GuardedBy") // takes the lock
    public void abandon(Slot slot) {
        long loan = slot.loanId();
        while (true) {
            try {
                lock.run(() -> slots.revoke(slot, loan, CloseReason.UNCLEAN, null));
                return;
            } catch (OutOfMemoryError e) {
                Scheduler.awaitMemory();
            }
        }
    }

    /** The queues of a pool that stand in no line for a place, though they need one, get another look. */
    @GuardedBy(HELD)
    public void reviewSetAside(Pool pool) {
        for (RouteQueue queue : queues.of(pool)) {
            if (queue.isNeedy() && order.placeRank(queue) == null) {
                queues.touch(queue);
            }
        }
    }
}
