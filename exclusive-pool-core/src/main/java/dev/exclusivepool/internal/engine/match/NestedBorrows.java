package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Serves callers who hold a connection and want a second, as REQUIRES_NEW does. If such callers held every place under a limit, none could finish.
 *
 * <p>They go before all other waiters. Once one has found a limit full, its pool keeps one place under each limit from first borrows: that
 * place is either empty, or holds a slot marked as reserved. To the rest of the engine the limit is simply one lower.
 */
public final class NestedBorrows {
    private final EngineLock lock;
    private final Capacity capacity;
    private final Placement placement;
    private final Queues queues;
    private final Slots slots;
    private final Agenda agenda;

    NestedBorrows(EngineLock lock, Capacity capacity, Placement placement, Queues queues, Slots slots, Agenda agenda) {
        this.lock = lock;
        this.capacity = capacity;
        this.placement = placement;
        this.queues = queues;
        this.slots = slots;
        this.agenda = agenda;
    }

    /** For a slot that the engine has taken: reserves it if a nested borrow or a limit needs that, and returns the borrow's queue. */
    @GuardedBy(HELD)
    @Nullable
    RouteQueue assign(Slot slot) {
        for (Waiter waiter : queues.nested()) {
            RouteQueue queue = requireNonNull(queues.of(waiter));
            if (canServe(slot, queue)) {
                slots.transfer(slot, queue.user);
                slots.setReserved(slot, true);
                return queue;
            }
        }
        if (slot.isReserved()) {
            slots.setReserved(slot, false);
        }
        if (slot.place.isOver() && slot.place.mayBeReserved()) {
            slots.setReserved(slot, true);
        }
        return null;
    }

    @GuardedBy(HELD)
    private boolean canServe(Slot slot, RouteQueue queue) {
        User user = queue.user;
        if (slot.retiring != null || slot.pool != user.pool || !queue.group.contains(slot.node)) {
            return false;
        }
        Limit own = placement.limitOf(user, slot.node);
        return slots.ownerOf(slot) == user
                || (slot.login.equals(user.sharedLogin()) && !own.isExhausted() && own.mayOpen());
    }

    /** Takes one step for a nested borrow that the dispatcher could not serve. Returns whether there was one. */
    @GuardedBy(HELD)
    boolean serveOne(BiConsumer<Slot, RouteQueue> use) {
        Map<RouteQueue, Integer> counted = new HashMap<>();
        for (Waiter waiter : queues.nested()) {
            RouteQueue queue = requireNonNull(queues.of(waiter));
            if (counted.merge(queue, 1, Integer::sum) <= queue.promised || queue.user.profile == null) {
                continue;
            }
            for (Slot slot : slots.of(queue.user.pool)) {
                if (slot.isIdle() && canServe(slot, queue) && slot.tryTake()) {
                    slots.setReserved(slot, true);
                    use.accept(slot, queue);
                    return true;
                }
            }
            for (PoolNode node : queue.group.nodes()) {
                if (!node.isFailing()
                        && node.mayAttempt(lock.now(), true)
                        && placement.mayLogIn(node, queue.user)
                        && tryOpen(waiter, queue, node)) {
                    return true;
                }
            }
        }
        return false;
    }

    @GuardedBy(HELD)
    private boolean tryOpen(Waiter waiter, RouteQueue queue, PoolNode node) {
        Pool pool = queue.user.pool;
        List<Slot> toClose = new ArrayList<>();
        for (Limit limit : List.of(placement.limitOf(queue.user, node), node.limit, pool.maximum)) {
            List<Slot> under = limit.isExhausted() ? slots.under(limit) : List.of();
            if (!limit.isExhausted() || under.stream().anyMatch(toClose::contains)) {
                continue;
            }
            Slot idle = under.stream().filter(Slot::isIdle).findFirst().orElse(null);
            if (idle == null) {
                long own = under.stream()
                        .filter(slot -> slot.holder() == waiter.caller)
                        .count();
                // No reserve would help a caller who fills the limit by itself.
                return own > 0 && own < under.size() && keepReserve(queue);
            }
            toClose.add(idle);
        }
        // Another pool may be the one that keeps the node's place back.
        boolean hasReserve = pool.maximum.keepsReserve() || node.limit.keepsReserve();
        if (!hasReserve || !agenda.requestCredentials(queue.user, lock.now())) {
            return false;
        }
        for (Slot slot : toClose) {
            if (!slot.tryTake()) {
                return false;
            }
            slots.close(slot, CloseReason.REASSIGNED);
        }
        slots.setReserved(slots.planFor(queue, node), true);
        return true;
    }

    /** Starts to keep a place back under each limit of the queue's pool. Returns whether that is new for any. */
    @GuardedBy(HELD)
    public boolean keepReserve(RouteQueue queue) {
        Pool pool = queue.user.pool;
        boolean any = capacity.keepReserve(pool.maximum);
        if (any) {
            lock.defer(() -> EngineLock.LOG.info(
                    "Pool '{}': a caller who holds a connection waits for a second, so one place under each limit is kept for such callers from now on",
                    pool.name()));
        }
        for (PoolNode node : queue.group.nodes()) {
            any |= capacity.keepReserve(node.limit);
        }
        for (Slot slot : slots.of(pool)) {
            any |= capacity.keepReserve(slot.node.limit);
        }
        return any;
    }
}
