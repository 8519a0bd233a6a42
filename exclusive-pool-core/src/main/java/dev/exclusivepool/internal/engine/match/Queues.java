package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Index;
import dev.exclusivepool.internal.engine.runtime.WorkList;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** All waiters by route, the answers that they get, and the slots that they count on. */
public final class Queues {

    private record Promise(RouteQueue queue, boolean established) {}

    private final EngineLock lock;
    private final QueueOrder order;
    private final Agenda agenda;

    @GuardedBy(HELD)
    private int waiting;

    @GuardedBy(HELD)
    private final Index<Pool, RouteQueue> byPool = new Index<>();

    @GuardedBy(HELD)
    private final Index<String, RouteQueue> byName = new Index<>();

    /** Blocked callers who hold a connection already, oldest first. */
    @GuardedBy(HELD)
    private final Set<Waiter> nested = new LinkedHashSet<>();

    @GuardedBy(HELD)
    private final Map<Slot, Promise> promises = new LinkedHashMap<>();

    @GuardedBy(HELD)
    private final WorkList<RouteQueue> changed = new WorkList<>();

    Queues(EngineLock lock, QueueOrder order, Agenda agenda) {
        this.lock = lock;
        this.order = order;
        this.agenda = agenda;
    }

    @GuardedBy(HELD)
    public boolean isEmpty() {
        return waiting == 0;
    }

    /** Whether nobody is waiting outside this queue. */
    @GuardedBy(HELD)
    boolean isOnly(RouteQueue queue) {
        return waiting == queue.size;
    }

    @GuardedBy(HELD)
    public Set<RouteQueue> of(Pool pool) {
        return byPool.get(pool);
    }

    @GuardedBy(HELD)
    public List<RouteQueue> of(User user) {
        return named(user.name).stream().filter(queue -> queue.user == user).toList();
    }

    @GuardedBy(HELD)
    @Nullable
    public RouteQueue of(Waiter waiter) {
        return (RouteQueue) waiter.fifo;
    }

    /** Of all pools, and of all callers who bring a password for that name. */
    @GuardedBy(HELD)
    Set<RouteQueue> named(String user) {
        return byName.get(user);
    }

    @GuardedBy(HELD)
    boolean hasNested() {
        return !nested.isEmpty();
    }

    @GuardedBy(HELD)
    public Set<Waiter> nested() {
        return nested;
    }

    @GuardedBy(HELD)
    public void add(Waiter waiter, User user, NodeGroup group, long since) {
        join(waiter, findOrAdd(group, user, waiter), since);
    }

    @GuardedBy(HELD)
    private RouteQueue findOrAdd(NodeGroup group, User user, Waiter waiter) {
        for (RouteQueue queue : named(user.name)) {
            if (queue.user == user && queue.group == group) {
                return queue;
            }
        }
        // A new queue counts as served with its group's latest, so a stream of newcomers moves the rounds on.
        double round = nextRound(user, group, group.round, user.weight());
        if (waiter.priority == Waiter.Priority.DIRECTORY) {
            round = Math.max(group.directoryRound, round - 2);
        }
        RouteQueue queue = new RouteQueue(user, group, lock.now(), round);
        lock.wantReturns(this, true);
        index(queue);
        return queue;
    }

    /** Rounds order only a shared login's queues, and a user who is not yet looked up may turn out to have one. */
    @GuardedBy(HELD)
    private double nextRound(User user, NodeGroup group, double own, int weight) {
        return user.profile != null && user.sharedLogin() == null ? own : Fairness.nextRound(own, group.round, weight);
    }

    @GuardedBy(HELD)
    private void join(Waiter waiter, RouteQueue queue, long since) {
        // Behind a queue that already lacks connections, a waiter changes nothing: whatever frees one sees the queue.
        if (!queue.isNeedy()) {
            changed.add(queue);
        }
        queue.add(waiter, since);
        if (waiter.priority == Waiter.Priority.NESTED) {
            nested.add(waiter);
        }
        count(queue, waiter, 1);
    }

    @GuardedBy(HELD)
    private void index(RouteQueue queue) {
        byPool.add(queue.user.pool, queue);
        byName.add(queue.user.name, queue);
    }

    @GuardedBy(HELD)
    private void count(RouteQueue queue, Waiter waiter, int change) {
        waiting += change;
        Waiter.Batch batch = waiter.batch;
        queue.user.countWaiters(change, batch == null ? change : batch.count(change));
        queue.user.pool.countWaiters(change, waiter.blocksThread() ? change : 0);
    }

    /** Gives a slot that the engine has taken to the queue's next waiter. */
    @GuardedBy(HELD)
    void grant(RouteQueue queue, Slot slot) {
        Waiter waiter = nextIn(queue);
        Slot.Task task = waiter.blocksThread() ? null : waiter::refused;
        // Deferred first: whatever fails after this, the waiter has its answer.
        lock.defer(() -> answer(waiter, slot, null));
        queue.user.noteRoute(slot, queue.group);
        slot.handTo(task);
        queue.countTurn(waiter);
        NodeGroup group = queue.group;
        group.round = Math.max(group.round, queue.round);
        queue.noteServed(lock.now(), nextRound(queue.user, group, queue.round, queue.weight()));
        if (queue.user.sharedLogin() != null) {
            order.catchUp(group);
        }
        if (waiter.priority == Waiter.Priority.DIRECTORY) {
            group.directoryRound = queue.round;
        }
        remove(queue, waiter, true);
    }

    @GuardedBy(HELD)
    private Waiter nextIn(RouteQueue queue) {
        for (Waiter waiter : nested) {
            if (of(waiter) == queue) {
                return waiter;
            }
        }
        return queue.next();
    }

    @GuardedBy(HELD)
    public void refuse(Waiter waiter, Failure failure) {
        RouteQueue queue = of(waiter);
        if (queue != null) {
            lock.defer(() -> answer(waiter, null, failure));
            remove(queue, waiter, true);
        }
    }

    @GuardedBy(HELD)
    public void refuseAll(RouteQueue queue, Failure failure) {
        while (queue.size > 0) {
            refuse(queue.head(), failure);
        }
    }

    /** Takes a waiter out with no answer, if it is still waiting. */
    @GuardedBy(HELD)
    public void withdraw(Waiter waiter, Reason why) {
        RouteQueue queue = of(waiter);
        if (queue != null) {
            remove(queue, waiter, true);
            lock.defer(() -> waiter.endWait(why));
        }
    }

    /** Lets a waiter wait for other nodes. */
    @GuardedBy(HELD)
    public void move(Waiter waiter, RouteQueue from, NodeGroup to) {
        RouteQueue target = findOrAdd(to, from.user, waiter);
        remove(from, waiter, false);
        join(waiter, target, waiter.since);
        lock.wantReturns(this, true);
    }

    private static void answer(Waiter waiter, @Nullable Slot slot, @Nullable Failure failure) {
        try {
            waiter.endWait(failure == null ? null : failure.reason());
        } catch (RuntimeException | Error e) {
            EngineLock.report(e);
        }
        if (slot != null && waiter.disowned) {
            slot.release(Session.Condition.REUSABLE);
        } else if (slot != null) {
            waiter.granted(slot);
        } else if (!waiter.disowned) {
            waiter.refused(requireNonNull(failure));
        }
    }

    @GuardedBy(HELD)
    private void remove(RouteQueue queue, Waiter waiter, boolean ends) {
        long since = waiter.since;
        queue.remove(waiter);
        if (waiter.priority == Waiter.Priority.NESTED) {
            nested.remove(waiter);
        }
        count(queue, waiter, -1);
        if (ends && since < lock.now()) {
            queue.user.pool.counters.waited(lock.now() - since);
        }
        if (queue.size == 0) {
            drop(queue);
        } else if (!queue.isNeedy() || queue.user.sharedLogin() != null) {
            touch(queue);
        }
    }

    @GuardedBy(HELD)
    private void drop(RouteQueue queue) {
        byPool.remove(queue.user.pool, queue);
        byName.remove(queue.user.name, queue);
        order.remove(queue);
        agenda.maybeUnused.add(queue.user);
        lock.wantReturns(this, !isEmpty());
        lock.signalProgress();
    }

    /** The queue counts on the slot to become usable soon. */
    @GuardedBy(HELD)
    void promise(Slot slot, RouteQueue queue) {
        forgetPromise(slot);
        promises.put(slot, new Promise(queue, slot.isEstablished()));
        queue.countPromise(1, slot.isEstablished());
        touch(queue);
    }

    @GuardedBy(HELD)
    public void forgetPromise(Slot slot) {
        Promise promise = promises.remove(slot);
        if (promise != null) {
            promise.queue.countPromise(-1, promise.established);
            touch(promise.queue);
        }
    }

    @GuardedBy(HELD)
    public boolean isPromised(Slot slot) {
        Promise promise = promises.get(slot);
        return promise != null && promise.queue.size > 0;
    }

    /** Something has changed that may serve the queue, or change its rank. */
    @GuardedBy(HELD)
    public void touch(RouteQueue queue) {
        if (queue.size > 0) {
            changed.add(queue);
        }
    }

    @GuardedBy(HELD)
    @Nullable
    RouteQueue takeChanged() {
        return changed.poll();
    }

    /** Derives everything again from the waiters that the queues hold. */
    @GuardedBy(HELD)
    public void rebuild() {
        List<RouteQueue> all = new ArrayList<>();
        for (Pool pool : byPool.keys()) {
            all.addAll(of(pool));
            pool.countWaiters(-pool.waiting, -pool.blocked);
        }
        waiting = 0;
        promises.clear();
        nested.removeIf(waiter -> waiter.fifo == null);
        order.clear();
        for (RouteQueue queue : all) {
            queue.user.countWaiters(-queue.user.waiting, -queue.user.admitted);
        }
        for (RouteQueue queue : all) {
            index(queue);
            queue.forgetPromises();
            Set<Waiter.Batch> batches = new HashSet<>();
            for (Waiter waiter : queue.waiters()) {
                waiting++;
                Waiter.Batch batch = waiter.batch;
                queue.user.countWaiters(1, batch == null || batches.add(batch) ? 1 : 0);
            }
            queue.user.pool.countWaiters(queue.size, queue.blocked);
            touch(queue);
            if (queue.size == 0) {
                drop(queue);
            }
        }
        lock.wantReturns(this, !isEmpty());
    }

    @GuardedBy(HELD)
    public void touchAll(Pool pool) {
        of(pool).forEach(this::touch);
    }
}
