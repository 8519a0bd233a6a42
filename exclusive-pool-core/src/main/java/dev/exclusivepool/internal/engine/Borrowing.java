package dev.exclusivepool.internal.engine;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolObserver;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.life.PoolParts;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.model.BlockedCaller;
import dev.exclusivepool.internal.engine.model.Destination;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.Profile;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.model.Waiter.Priority;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.user.Router;
import dev.exclusivepool.internal.engine.user.UserLookUps;
import dev.exclusivepool.internal.engine.user.Users;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** How a caller or a task gets a connection: the fast path, and joining and waiting in a queue. */
final class Borrowing {
    private static final int MOST_LOOKS = 64;

    private final Engine engine;
    private final EngineLock lock;
    private final PoolParts parts;
    private final Pool pool;
    private final Users users;
    private final Router router;
    private final boolean tracesLeaks;

    Borrowing(Engine engine, PoolParts parts, Router router) {
        this.engine = engine;
        this.lock = engine.lock;
        this.parts = parts;
        this.pool = parts.pool;
        this.users = parts.users;
        this.router = router;
        this.tracesLeaks = !pool.settings.timeouts().leakThreshold().isZero();
    }

    Slot borrowAgain(Route route, Object key, @Nullable String node, @Nullable Object modes, long waited) {
        PoolNodes.Entry entry = node == null ? null : parts.nodes.find(node);
        NodeGroup group =
                entry == null ? router.groupOf(node == null ? route : Route.node(node), key) : entry.forBegun();
        // In a pool of one node, it joins the queue of the user's new work, so that it can go before that.
        if (entry != null
                && parts.nodes.names().size() == 1
                && namedGroup(route, key).contains(entry.node())) {
            group = namedGroup(route, key);
        }
        return borrow(route, key, group, Priority.BEGUN, modes, waited);
    }

    /** Where the route leads, without choosing a standby for it. */
    private NodeGroup namedGroup(Route route, Object key) {
        return route.nodeName() == null ? parts.nodes.unpinned : router.groupOf(route, key);
    }

    Slot borrow(Route route, Object key, NodeGroup group, Priority priority, @Nullable Object modes, long waited) {
        Throwable stack = stack();
        Slot slot = tryFastPath(key, group, modes);
        if (slot == null) {
            Destination to = router.destination(route, key, group);
            slot = tryTakeOver(to);
            if (slot == null) {
                return await(to, priority, lock.scheduler.now() + pool.connectionTimeout - waited, stack);
            }
        }
        slot.beginLoan(false, false, stack);
        return slot;
    }

    boolean canServe(Route route, Object key) {
        NodeGroup asked = namedGroup(route, key);
        User user = users.find(key);
        Profile profile = user == null ? null : user.profile;
        NodeGroup group = user == null ? null : user.groupFor(asked);
        if (profile == null || group == null) {
            profile = router.destination(route, key, asked).profile;
            group = profile == null || profile.home() != null ? null : asked;
        }
        if (profile == null || group == null || pool.stage != Pool.Stage.RUNNING) {
            return false;
        }
        boolean mayRead = route.isReplica() && group == parts.nodes.unpinned;
        for (Slot slot : engine.slots.of(pool)) {
            if (slot.isSound()
                    && (group.contains(slot.node) || (mayRead && parts.nodes.reads.contains(slot.node)))
                    && slot.login.equals(profile.login())
                    && (slot.login.shared() || slot.isCountedFor(key))) {
                return true;
            }
        }
        return false;
    }

    Slot borrowForTask(Destination to) {
        Throwable stack = stack();
        Slot slot = tryFastPath(to.key, to.group, null);
        slot = slot == null ? tryTakeOver(to) : slot;
        if (slot == null) {
            return await(to, Priority.NEW, Scheduler.NEVER, stack);
        }
        slot.beginLoan(true, false, stack);
        return slot;
    }

    private @Nullable Slot tryFastPath(Object key, NodeGroup asked, @Nullable Object modes) {
        User user = users.find(key);
        NodeGroup group =
                user == null || user.waiting > 0 || pool.stage != Pool.Stage.RUNNING ? null : user.groupFor(asked);
        if (user == null || group == null) {
            return null;
        }
        long now = lock.now();
        PoolNode only = group.only();
        Slot slot = only != null ? user.tryLendOn(only, modes, now) : tryLendAmong(user, group, now);
        if (slot == null) {
            return null;
        }
        // Just before it was taken, it may have passed to another user, or its node may have left the group.
        boolean usable = slot.isTrusted(now) && slot.isCountedFor(key) && group.contains(slot.node);
        if (usable && slot.isQuiet()) {
            user.noteRoute(slot, group);
            return slot;
        }
        giveUp(slot, usable);
        return null;
    }

    /**
     * While nobody waits, a tenant takes over another's free slot without joining a queue. With more tenants than slots
     * that is most borrows, and a queue's upkeep would cost each of them about as much as a short query.
     */
    @SuppressWarnings("GuardedBy") // takes the lock
    private @Nullable Slot tryTakeOver(Destination to) {
        if (!pool.settings.users().sharedLogin() || lock.wantsReturns || to.group.only() == null) {
            return null;
        }
        Slot slot = lock.get(() -> takeOver(to));
        if (slot == null || slot.isQuiet()) {
            return slot;
        }
        giveUp(slot, true);
        return null;
    }

    @GuardedBy(HELD)
    private @Nullable Slot takeOver(Destination to) {
        User known = users.find(to.key);
        Profile profile = known == null ? to.profile : known.profile;
        if (profile == null
                || !profile.login().shared()
                || profile.home() != null
                || !engine.queues.isEmpty()
                || pool.stage != Pool.Stage.RUNNING) {
            return null;
        }

        int looks = MOST_LOOKS;
        for (Slot slot : engine.slots.of(pool)) {
            if (slot.isFree()
                    && slot.node == to.group.only()
                    && slot.login.equals(profile.login())
                    && slot.isTrusted(lock.now())
                    && slot.tryTake()) {
                User user = parts.lookUps.admit(to.key, to.user, to.profile);
                if (slot.retiring != null || !engine.placement.mayTakeOver(slot.node, user)) {
                    engine.dispatcher.offer(slot, false);
                    return null;
                }
                engine.slots.transfer(slot, user);
                user.noteRoute(slot, to.group);
                slot.handTo(null);
                return slot;
            }
            if (--looks == 0) {
                break;
            }
        }
        return null;
    }

    private static @Nullable Slot tryLendAmong(User user, NodeGroup group, long now) {
        for (Slot slot = user.bestFree(group, now);
                slot != null && slot.isTrusted(now) && !group.isAhead(slot.node);
                slot = user.bestFree(group, now)) {
            if (slot.tryLend()) {
                return slot;
            }
        }
        return null;
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    private void giveUp(Slot slot, boolean serverHasSpoken) {
        try {
            if (serverHasSpoken) {
                slot.setSuspect(true);
                lock.run(() -> engine.slots.suspectAll(slot.node));
            }
        } finally {
            slot.putBack();
        }
    }

    /** If an answer was decided before a timeout or an interrupt could withdraw the waiter, the answer stands. */
    private Slot await(Destination to, Priority priority, long deadline, @Nullable Throwable stack) {

        BlockedCaller waiter =
                new BlockedCaller(to, UserLookUps.isAsking() ? Priority.DIRECTORY : priority, lock.scheduler);
        boolean forTask = deadline == Scheduler.NEVER;
        boolean interrupted = Thread.interrupted();
        try {
            enqueue(List.of(waiter));
            // As on HikariCP, an earlier interrupt does not keep a caller from a connection that is there for it.
            boolean giveUp = interrupted && waiter.answer() == null && !isAboutToBeServed(waiter);
            boolean answerIsComing = false;
            Slot slot;
            while ((slot = waiter.answer()) == null) {
                giveUp |= Thread.interrupted();
                interrupted |= giveUp;
                if (!answerIsComing && (giveUp || lock.scheduler.now() >= deadline)) {
                    answerIsComing = true;
                    endWait(waiter, giveUp);
                } else {
                    lock.scheduler.parkUntil(answerIsComing ? Scheduler.NEVER : deadline);
                }
            }
            slot.beginLoan(forTask, waiter.waited, stack);
            return slot;
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    private boolean isAboutToBeServed(Waiter waiter) {
        return lock.get(() -> {
            RouteQueue queue = engine.queues.of(waiter);
            return queue == null
                    || !queue.isNeedy()
                    || !queue.user.credentialsOwner().hasFreshCredentials(lock.now());
        });
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    private void endWait(Waiter waiter, boolean interrupted) {
        while (true) {
            try {
                lock.run(() -> {
                    if (interrupted) {
                        engine.queues.refuse(
                                waiter,
                                new Failure(
                                        Reason.INTERRUPTED,
                                        "Interrupted while waiting for a connection for " + waiter.destination,
                                        null));
                    } else {
                        parts.waitLimits.expire(waiter);
                    }
                });
                return;
            } catch (OutOfMemoryError e) {
                // To leave now would lose the connection that it is granted later.
                Scheduler.awaitMemory();
            }
        }
    }

    /** Admits all of the waiters or, by throwing, none. */
    void submit(List<? extends Waiter> waiters) {
        Throwable stack = stack();
        Map<Object, Waiter.Batch> batches = waiters.size() == 1 ? null : new HashMap<>();
        for (Waiter waiter : waiters) {
            waiter.prepare(
                    stack,
                    batches == null
                            ? null
                            : batches.computeIfAbsent(waiter.destination.key, user -> new Waiter.Batch()));
        }
        Waiter single = batches == null ? waiters.get(0) : null;
        Slot.Task task = single == null ? null : single::refused;
        Slot slot = single == null ? null : tryFastPath(single.destination.key, single.destination.group, null);
        if (single != null && slot != null) {
            slot.task = task;
            single.granted(slot);
        } else {
            enqueue(waiters);
        }
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    private void enqueue(List<? extends Waiter> waiters) {
        PoolObserver observer = pool.observer;
        for (int i = 0; observer != null && i < waiters.size(); i++) {
            waiters.get(i).expectAnnouncement();
        }
        Failure refusal = lock.get(() -> admit(waiters));
        if (refusal != null) {
            throw refusal.toException();
        }
        for (int i = 0; observer != null && i < waiters.size(); i++) {
            waiters.get(i).announceWait(observer);
        }
    }

    @GuardedBy(HELD)
    private @Nullable Failure admit(List<? extends Waiter> waiters) {
        if (waiters.size() == 1
                && waiters.get(0) instanceof BlockedCaller caller
                && engine.slots.isHolder(caller.caller)) {
            caller.priority = Priority.NESTED;
        }
        boolean begun = waiters.size() == 1 && waiters.get(0).priority != Priority.NEW;
        // A holder who waits for a second connection is admitted work that is trying to finish, and so is a directory.
        if (pool.stage == Pool.Stage.CLOSED
                || (pool.stage == Pool.Stage.DRAINING && !begun && !isHeldByCaller() && !UserLookUps.isAsking())) {
            return new Failure(Reason.SHUT_DOWN, "Pool '" + pool.name() + "' is shut down", null);
        }
        for (Waiter waiter : waiters) {
            User user = users.find(waiter.destination.key);
            if (!begun && user != null && user.admitted >= pool.settings.sizes().maxWaiting()) {
                return new Failure(
                        Reason.TOO_MANY_WAITING,
                        "Pool '" + pool.name() + "' refuses work for " + waiter.destination + ": the user has "
                                + user.admitted + " waiting already (max-waiting)",
                        null);
            }
        }
        try {
            waiters.forEach(this::join);
        } catch (RuntimeException | Error e) {
            for (int i = 0; i < waiters.size(); i++) {
                waiters.get(i).disown();
            }
            lock.noteDamage(e);
            throw e;
        }
        return null;
    }

    @GuardedBy(HELD)
    private void join(Waiter waiter) {
        Destination to = waiter.destination;
        User user = parts.lookUps.admit(to.key, to.user, to.profile);
        NodeGroup group = user.groupFor(parts.nodes.groupOf(to));
        engine.queues.add(waiter, user, group == null ? to.group : group, lock.now());
        if (group == null) {
            engine.queues.refuse(
                    waiter, users.unreachable(to.user, requireNonNull(user.home).describe(), to.group));
        } else if (group.removed) {
            engine.queues.refuse(
                    waiter,
                    new Failure(
                            Reason.UNKNOWN_ROUTE,
                            "Pool '" + pool.name() + "' no longer has the node " + group.describe(),
                            null));
        } else if (waiter.blocksThread() && parts.floodGuard.isCrowded()) {
            // First, so that a caller who can be served at once is not counted as blocked.
            engine.dispatcher.match();
            parts.floodGuard.callerBlocked();
        }
    }

    @GuardedBy(HELD)
    boolean isHeldByCaller() {
        for (Slot slot : engine.slots.of(pool)) {
            if (slot.isActive() && slot.holder() == Thread.currentThread()) {
                return true;
            }
        }
        return false;
    }

    private @Nullable Throwable stack() {
        return tracesLeaks ? new Throwable("The connection was asked for here") : null;
    }
}
