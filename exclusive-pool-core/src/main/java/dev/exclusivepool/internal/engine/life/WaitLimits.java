package dev.exclusivepool.internal.engine.life;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.match.Diagnosis;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.user.Users;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Ends the waits that would not end by themselves (promise 5). */
public final class WaitLimits {
    /** Over all limiters, because a caller may hold a connection of one pool while it waits for another's. */
    private static final Map<Users, EngineLock> OPEN_POOLS = new ConcurrentHashMap<>();

    /** How long other instances get to give up a place of a shared cap. */
    private static final long OTHER_INSTANCES_ANSWER = Duration.ofSeconds(2).toNanos();

    private final Engine engine;
    private final EngineLock lock;
    private final Pool pool;
    private final Users users;
    private final Diagnosis diagnosis;

    WaitLimits(Engine engine, Pool pool, Users users, Diagnosis diagnosis) {
        this.engine = engine;
        this.lock = engine.lock;
        this.pool = pool;
        this.users = users;
        this.diagnosis = diagnosis;
    }

    public void start() {
        OPEN_POOLS.put(users, lock);
    }

    void stop() {
        OPEN_POOLS.remove(users);
    }

    /** The connection timeout has passed. */
    @GuardedBy(HELD)
    public void expire(Waiter waiter) {
        RouteQueue queue = engine.queues.of(waiter);
        if (queue != null) {
            expire(waiter, queue, diagnosis.examine(queue));
        }
    }

    @GuardedBy(HELD)
    private void expire(Waiter waiter, RouteQueue queue, Diagnosis.Finding finding) {
        pool.counters.timedOut(finding.bottleneck());
        String message = "Pool '" + pool.name() + "' had no connection for " + waiter.destination + " within "
                + pool.settings.timeouts().connection().toMillis() + " ms: "
                + diagnosis.full(queue, finding, waiter.blocksThread() ? waiter.caller : null);
        engine.queues.refuse(waiter, new Failure(Reason.CONNECTION_TIMEOUT, message, finding.cause()));
    }

    /** A task has no deadline of its own, unless no connection will open for it or its caller holds one. */
    @GuardedBy(HELD)
    void tick(long tick) {
        long cutOff = lock.now() - pool.connectionTimeout;
        endDeadlock(tick);
        Map<Thread, Long> holders = null;
        for (RouteQueue queue : List.copyOf(engine.queues.of(pool))) {
            if (queue.noteStuck(isStuck(queue), lock.now() - tick) <= cutOff) {
                Diagnosis.Finding finding = diagnosis.examine(queue);
                while (queue.size > 0 && queue.head().since <= cutOff) {
                    expire(queue.head(), queue, finding);
                }
            }
            for (Waiter waiter : queue.takeOlderThan(cutOff)) {
                holders = holders == null ? holdingSince() : holders;
                if (holders.getOrDefault(waiter.caller, Scheduler.NEVER) < waiter.since) {
                    expire(waiter);
                }
            }
        }
    }

    /** Fails the newest of the nested borrows that only wait for each other, so that its first connection lets the others finish. */
    @GuardedBy(HELD)
    private void endDeadlock(long tick) {
        Map<Thread, Set<Thread>> waitsFor = new HashMap<>();
        for (Waiter waiter : engine.queues.nested()) {
            waitsFor.put(waiter.caller, holdersInTheWay(waiter, tick));
        }
        while (waitsFor.values()
                .removeIf(holders -> holders.isEmpty() || !waitsFor.keySet().containsAll(holders))) {
            // whoever waits for one who can finish can finish too
        }
        Waiter victim = null;
        for (Waiter waiter : engine.queues.nested()) {
            victim = waitsFor.values().stream().anyMatch(holders -> holders.contains(waiter.caller)) ? waiter : victim;
        }
        RouteQueue queue = victim == null ? null : engine.queues.of(victim);
        // A lone caller keeps nobody waiting, and may have passed its connection to a thread that will close it.
        if (victim != null && queue != null && queue.user.pool == pool && (waitsFor.size() > 1 || pool.waiting > 1)) {
            Diagnosis.Finding finding = diagnosis.examine(queue);
            pool.counters.timedOut(finding.bottleneck());
            String message = "Pool '" + pool.name() + "' refuses a second connection for " + victim.destination
                    + " to end a deadlock, since every holder is waiting for a second one: "
                    + diagnosis.full(queue, finding, victim.caller);
            engine.queues.refuse(victim, new Failure(Reason.CONNECTION_TIMEOUT, message, null));
            engine.nested.keepReserve(queue);
        }
    }

    /** The threads of which one must give a connection back. Empty if one may come in any other way. */
    @GuardedBy(HELD)
    private Set<Thread> holdersInTheWay(Waiter waiter, long tick) {
        RouteQueue queue = requireNonNull(engine.queues.of(waiter));
        Set<Thread> holders = new HashSet<>();
        for (PoolNode node :
                queue.promised > 0 || queue.user.profile == null ? List.<PoolNode>of() : queue.group.nodes()) {
            // A limit whose kept place is empty waits only for a login to begin.
            Limit full = null;
            for (Limit limit :
                    Arrays.asList(diagnosis.blocker(queue.user, node), node.limit, queue.user.pool.maximum)) {
                if (full == null && limit != null && limit.isExhausted()) {
                    full = limit;
                }
            }
            if (full == null || lock.now() - waiter.since < (full.granted < full.cap ? OTHER_INSTANCES_ANSWER : tick)) {
                return Set.of();
            }
            if (full.granted < full.cap && engine.capacity.source.expectsPlace(full.node, full.user)) {
                return Set.of();
            }
            for (Slot slot : engine.slots.under(full)) {
                if (engine.slots.ownerOf(slot).isProber && node.watched) {
                    continue;
                }
                Thread holder = slot.holder();
                // A borrowed connection that runs a statement is in another thread's hands.
                if (holder == null || (!slot.isForTask() && slot.holderState() == Session.HolderState.RUNNING)) {
                    return Set.of();
                }
                holders.add(holder);
            }
        }
        return holders;
    }

    @GuardedBy(HELD)
    private boolean isStuck(RouteQueue queue) {
        boolean allDown = true;
        for (PoolNode node : queue.group.nodes()) {
            if (!node.isDown() && waitsItsTurn(queue.user, node)) {
                return false;
            }
            allDown &= node.isDown();
        }
        return allDown || !engine.slots.hasConnectionFor(queue);
    }

    /** Whether only the connections and logins of others are in the way. */
    @GuardedBy(HELD)
    private boolean waitsItsTurn(User user, PoolNode node) {
        if (user.profile == null
                || node.isSilent()
                || isCutOff(node.limit)
                || isCutOff(engine.placement.limitOf(user, node))) {
            return false;
        }
        Limit full = diagnosis.blocker(user, node);
        int own = user.holdsOn(node);
        if (full == null) {
            return own == 0
                    && engine.placement.mayLogIn(node, user)
                    && user.rejectionAt(node) == null
                    && node.state() != NodeStatus.State.FULL;
        }
        // The user's own failing attempt may be what fills the limit.
        return full.held - own >= full.allowed();
    }

    @GuardedBy(HELD)
    private boolean isCutOff(Limit cap) {
        return cap.allowed() == 0 && engine.capacity.source.isCutOff(cap.node, cap.user);
    }

    private Map<Thread, Long> holdingSince() {
        Map<Thread, Long> since = new HashMap<>();
        OPEN_POOLS.forEach((each, itsLock) -> {
            for (User user : each.all()) {
                for (Slot slot : user.slots) {
                    Thread holder = slot.holder();
                    if (holder != null) {
                        since.merge(
                                holder,
                                itsLock == lock
                                        ? slot.lentAt
                                        : lock.now() - (itsLock.scheduler.now() - slot.lentAt) - 1,
                                Math::min);
                    }
                }
            }
        });
        return since;
    }
}
