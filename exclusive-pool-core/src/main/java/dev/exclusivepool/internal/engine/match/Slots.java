package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolStatistics.Bottleneck;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.limit.Capacity.Place;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.Profile;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.SlotRecord;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Index;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** Every slot until it has closed. Moves them through their phases, and keeps the counts and indexes in step. */
public final class Slots {
    private final EngineLock lock;
    private final Capacity capacity;
    private final Placement placement;
    private final Queues queues;

    private final Agenda agenda;
    private final Slot.Returns returns;

    @GuardedBy(HELD)
    private final Map<Slot, SlotRecord> records = new LinkedHashMap<>();

    /** Changed under the lock, and read without it. */
    private final Map<Pool, CopyOnWriteArrayList<Slot>> byPool = new ConcurrentHashMap<>();

    @GuardedBy(HELD)
    private final Index<Limit, Slot> byNode = new Index<>();

    /** Those whose login has not begun, mostly because the connection that had their place is still closing. */
    @GuardedBy(HELD)
    private final Set<Slot> planned = new LinkedHashSet<>();

    @GuardedBy(HELD)
    private long ids;

    Slots(EngineLock lock, Capacity capacity, Placement placement, Queues queues, Agenda agenda, Slot.Returns returns) {

        this.lock = lock;
        this.capacity = capacity;
        this.placement = placement;
        this.queues = queues;

        this.agenda = agenda;
        this.returns = returns;
    }

    @GuardedBy(HELD)
    public Set<Slot> all() {
        return records.keySet();
    }

    /** Oldest first. It needs no lock, and may be changed while it is gone through. */
    public List<Slot> of(Pool pool) {
        List<Slot> all = byPool.get(pool);
        return all == null ? List.of() : all;
    }

    /** Of any pool. */
    @GuardedBy(HELD)
    public Set<Slot> on(Limit node) {
        return byNode.get(node);
    }

    @GuardedBy(HELD)
    public SlotRecord recordOf(Slot slot) {
        return requireNonNull(records.get(slot));
    }

    @GuardedBy(HELD)
    public User ownerOf(Slot slot) {
        return recordOf(slot).owner;
    }

    /** The connections that could serve the user in the group without a login, whoever holds them now. */
    @GuardedBy(HELD)
    public List<Slot> ofLogin(User user, NodeGroup group) {
        Profile.Login shared = user.sharedLogin();
        List<Slot> found = new ArrayList<>();
        for (Slot slot : shared == null ? Arrays.asList(user.slots) : of(user.pool)) {
            if (slot.phase != Slot.Phase.CLOSING
                    && group.contains(slot.node)
                    && (shared == null || shared.equals(slot.login))) {
                found.add(slot);
            }
        }
        return found;
    }

    /** Whether the queue's login has a connection that it can wait for. */
    @GuardedBy(HELD)
    public boolean hasConnectionFor(RouteQueue queue) {
        for (Slot slot : ofLogin(queue.user, queue.group)) {
            if (slot.isEstablished()
                    && !slot.overdue
                    && !slot.node.isDown()
                    && placement.limitOf(queue.user, slot.node).allowed() > 0) {
                return true;
            }
        }
        return false;
    }

    /** Gives a queue a new connection. */
    @GuardedBy(HELD)
    Slot planFor(RouteQueue queue, PoolNode node) {
        Slot slot = plan(queue.user, queue.group, node, Placement.needsPlaceInPool(queue.user, node));
        // Waiters with a choice of nodes must not count on one that is failing.
        if (!(queue.group.hasChoice() && node.isFailing())) {
            queues.promise(slot, queue);
        }
        return slot;
    }

    /** Gives the user a place. The login starts as soon as no limit would be passed. */
    @GuardedBy(HELD)
    public Slot plan(User user, NodeGroup group, PoolNode node, boolean inPool) {
        Pool pool = user.pool;
        User credentialsOwner = user.credentialsOwner();
        Credentials credentials =
                requireNonNull(requireNonNull(credentialsOwner.profile).credentials());
        Place place = capacity.reserve(placement.limitOf(user, node), inPool ? pool.maximum : null);
        Slot slot = new Slot(
                ++ids,
                pool,
                node,
                group,
                user.name,
                user.key,
                requireNonNull(user.profile).login(),
                place,
                lock,
                returns);
        records.put(
                slot,
                new SlotRecord(
                        user,
                        node.begin(Scheduler.nanos(pool.settings.timeouts().login())),
                        credentials));
        index(slot);
        user.add(slot);
        node.countSlots(1);
        node.inDoubt = false;
        return slot;
    }

    @GuardedBy(HELD)
    public void index(Slot slot) {
        byPool.computeIfAbsent(slot.pool, pool -> new CopyOnWriteArrayList<>()).addIfAbsent(slot);
        byNode.add(slot.place.node, slot);
        if (slot.phase == Slot.Phase.PLANNED) {
            planned.add(slot);
        }
    }

    /** The only place where a login starts, and so the one that keeps promise 1. */
    @GuardedBy(HELD)
    public boolean startPlanned() {
        boolean any = false;
        for (Slot slot : planned.isEmpty() ? List.<Slot>of() : List.copyOf(planned)) {
            if (slot.place.mayOpen()) {
                planned.remove(slot);
                ownerOf(slot).credentialsOwner().useCredentials();
                capacity.open(slot.place);
                begin(slot, Slot.Phase.OPENING);
                any = true;
            }
        }
        return any;
    }

    @GuardedBy(HELD)
    private void begin(Slot slot, Slot.Phase phase) {
        slot.enter(phase);
        recordOf(slot).job = null;
        agenda.toStart.add(slot);
    }

    /** For a slot that never had a connection. */
    @GuardedBy(HELD)
    public void drop(Slot slot) {
        planned.remove(slot);

        recordOf(slot).attempt.end();
        letGo(slot);
        slot.enter(Slot.Phase.CLOSING);
        forget(slot);
    }

    /** Checks a slot that the engine has taken. */
    @GuardedBy(HELD)
    public void check(Slot slot, SlotRecord.Check why) {
        recordOf(slot).check = why;
        slot.setSuspect(why == SlotRecord.Check.UPKEEP && slot.isSuspect());
        begin(slot, Slot.Phase.CHECKING);
    }

    /** Counts a connection of a shared login, which the engine has taken, for another user. */
    @GuardedBy(HELD)
    public void transfer(Slot slot, User user) {
        SlotRecord record = recordOf(slot);
        User former = record.owner;
        if (former != user) {
            former.remove(slot);
            record.owner = user;
            slot.countFor(user.name, user.key);
            if (!former.name.equals(user.name)) {
                capacity.transfer(slot.place, placement.limitOf(user, slot.node));
            }
            capacity.touch(slot.place.user);
            user.add(slot);
            agenda.maybeUnused.add(former);
        }
    }

    /** Reserves a slot that the engine has for nested borrows, or ends that. */
    @GuardedBy(HELD)
    void setReserved(Slot slot, boolean reserved) {
        capacity.setReserved(slot.place, reserved);
        slot.setReserved(reserved);
    }

    /** Closes the slot now if it is free, and otherwise when it next is. */
    @GuardedBy(HELD)
    public void retire(Slot slot, CloseReason reason) {
        if (slot.phase == Slot.Phase.PLANNED) {
            drop(slot);
        } else if (slot.retiring == null) {
            slot.markRetiring(reason);
            if (slot.tryTake()) {
                close(slot, reason);
            }
        }
    }

    /** Cancels what the holder is running and closes the connection under it, unless that loan has ended. */
    @GuardedBy(HELD)
    public boolean revoke(Slot slot, long loan, CloseReason reason, @Nullable Failure forTask) {
        if (!slot.tryRevoke(loan)) {
            return false;
        }
        Slot.Task task = slot.task;
        if (task != null && forTask != null) {
            lock.defer(() -> task.revoked(forTask));
        }
        recordOf(slot).cancelAtClose();
        close(slot, reason);
        return true;
    }

    @GuardedBy(HELD)
    public void closeBroken(Slot slot, @Nullable Throwable error) {
        slot.node.broke(error);
        slot.node.inDoubt = true;
        suspectAll(slot.node);
        close(slot, CloseReason.BROKEN);
    }

    /** Also those that are busy or of other pools: whatever broke one may have broken all. */
    @GuardedBy(HELD)
    public void suspectAll(PoolNode node) {
        for (Slot slot : on(node.limit)) {
            // A waiter's check stands, or one user who keeps breaking connections would undo it for ever.
            boolean forWaiter =
                    slot.phase == Slot.Phase.CHECKING && recordOf(slot).check == SlotRecord.Check.FOR_WAITER;
            if (slot.isEstablished() && !forWaiter) {
                slot.setSuspect(true);
            }
        }
    }

    /** Closes a connection that the engine has taken. */
    @GuardedBy(HELD)
    public void close(Slot slot, CloseReason reason) {
        slot.markRetiring(reason);
        slot.pool.counters.closed(reason);
        letGo(slot);
        begin(slot, Slot.Phase.CLOSING);
        User owner = ownerOf(slot);
        PoolNode successor = reason == CloseReason.REBALANCED ? recordOf(slot).successor : null;
        if (successor != null
                && slot.group.contains(successor)
                && placement.welcomes(successor, owner)
                && !slot.pool.maximum.isFull()
                && !slot.pool.isShutdown()
                && !slot.pool.suspended) {
            plan(owner, slot.group, successor, true);
        }
    }

    @GuardedBy(HELD)
    private void letGo(Slot slot) {
        User owner = ownerOf(slot);
        slot.node.countSlots(slot.place.held ? -1 : 0);
        capacity.letGo(slot.place);
        owner.remove(slot);

        queues.forgetPromise(slot);
        agenda.maybeUnused.add(owner);
        agenda.toRefill.add(slot.pool);
    }

    /** The connection has closed. */
    @GuardedBy(HELD)
    public void forget(Slot slot) {
        capacity.free(slot.place);
        byPool.computeIfPresent(slot.pool, (pool, all) -> all.remove(slot) && all.isEmpty() ? null : all);
        byNode.remove(slot.place.node, slot);
        records.remove(slot);
        lock.signalProgress();
    }

    /** Whether the slot was opened only to ask its node. One that is kept for more never gets here. */
    @GuardedBy(HELD)
    public boolean hasServedItsPurpose(Slot slot) {
        return ownerOf(slot).isProber;
    }

    /** Those that hold a place under the limit, oldest first. */
    @GuardedBy(HELD)
    public List<Slot> under(Limit limit) {
        List<Slot> found = new ArrayList<>();
        for (Slot slot :
                limit.kind == Bottleneck.POOL_MAXIMUM ? all() : on(limit.parent == null ? limit : limit.parent)) {
            if (slot.place.held && slot.place.isUnder(limit)) {
                found.add(slot);
            }
        }
        return found;
    }

    /** Whether the thread holds a connection of any of the limiter's pools. */
    @GuardedBy(HELD)
    public boolean isHolder(Thread thread) {
        for (Slot slot : all()) {
            if (slot.holder() == thread && slot.isActive()) {
                return true;
            }
        }
        return false;
    }
}
