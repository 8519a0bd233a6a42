package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.match.Fairness.Rank;
import dev.exclusivepool.internal.engine.match.Fairness.Stake;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.Profile;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.SlotRecord;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Job;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Matches waiters with connections and with room for new ones. It has no state of its own. */
public final class Dispatcher {
    /** A connection that was returned this recently is lent without listening to it first. */
    private static final long JUST_USED = MILLISECONDS.toNanos(1);

    private final EngineLock lock;
    private final Capacity capacity;
    private final Placement placement;
    private final QueueOrder order;
    private final Queues queues;
    private final NestedBorrows nested;
    private final Slots slots;
    private final Agenda agenda;

    private final Reassigner reassigner;
    private final Balancer balancer;

    Dispatcher(
            EngineLock lock,
            Capacity capacity,
            Placement placement,
            QueueOrder order,
            Queues queues,
            NestedBorrows nested,
            Slots slots,
            Agenda agenda,
            Balancer balancer) {
        this.lock = lock;
        this.capacity = capacity;
        this.placement = placement;
        this.order = order;
        this.queues = queues;
        this.nested = nested;
        this.slots = slots;
        this.agenda = agenda;
        this.balancer = balancer;

        this.reassigner = new Reassigner(lock, capacity, placement, order, queues, slots, agenda);
    }

    /**
     * Works through what has changed. Places are given one at a time and last, so that each goes by ranks that are up to date.
     */
    @GuardedBy(HELD)
    @SuppressWarnings("GuardedBy") // the callback runs at once
    public void match() {
        while (true) {
            Limit limit = capacity.takeChanged();
            if (limit != null) {
                limitChanged(limit);
                continue;
            }
            RouteQueue queue = queues.takeChanged();
            if (queue != null) {
                serve(queue);
                continue;
            }
            NodeGroup group = order.takeUnsettled();
            if (group != null) {
                advance(group);
                continue;
            }
            if (!queues.hasNested() || !nested.serveOne(this::use)) {
                return;
            }
        }
    }

    @GuardedBy(HELD)
    private void limitChanged(Limit limit) {

        lock.wantReturns(limit, limit.isOver());
        if (limit.isOver()) {
            shed(limit);
        }
        switch (limit.kind) {
            case NODE_CAP -> {
                placement.groupsOn(limit).forEach(order::unsettle);
            }
            case USER_CAP -> {
                for (RouteQueue queue : queues.named(requireNonNull(limit.user))) {
                    if (queue.group.memberAt(requireNonNull(limit.parent)) != null) {
                        queues.touch(queue);
                    }
                }
            }
            default -> {
                if (!limit.isFull()) {
                    order.unsettleUnder(limit);
                }
            }
        }
    }

    /** Closes free connections while the limit is exceeded. Busy ones follow as they are returned. */
    @GuardedBy(HELD)
    private void shed(Limit limit) {
        for (Slot slot : slots.under(limit)) {
            if (limit.isOver() && slot.tryTake()) {
                slots.close(slot, CloseReason.LIMIT_LOWERED);
            }
        }
    }

    /** Gives the first in a group's line a place, if there is one or one is due to it. */
    @GuardedBy(HELD)
    private void advance(NodeGroup group) {
        Pool pool = order.forPlaces(group).iterator().next().user.pool;
        QueueOrder.Opening opening = order.firstOpening(group);
        if (opening != null && !opening.isBlockedByMaximum()) {
            if (agenda.requestCredentials(opening.queue().user, lock.now())) {
                slots.planFor(opening.queue(), opening.node());
            }
            queues.touch(opening.queue());
            return;
        }
        if (reassigner.tryMoveFreeFor(group, pool, opening != null)) {
            order.unsettle(group);
        }
    }

    /** Gives a queue the connections that it can have without a login, and puts it in line for the rest. */
    @GuardedBy(HELD)
    private void serve(RouteQueue queue) {
        while (queue.wantsFree() && useOne(queue)) {
            // one more has been served, or will be
        }
        if (queue.size > 0) {
            boolean mayOpen = queue.isNeedy() && placement.admitsAnywhere(queue.group, queue.user);
            order.rank(queue, mayOpen);
            if (queue.isNeedy()) {
                capacity.source.needsChanged();
                reassigner.tryMoveFreeFor(queue);
            }
        }
    }

    @GuardedBy(HELD)
    private boolean useOne(RouteQueue queue) {
        Slot free = bestFree(queue);
        boolean trusted = free != null && free.isTrusted(lock.now());
        if (!trusted && (!queue.isNeedy() || adoptPending(queue))) {
            return queue.isNeedy();
        }
        if (free == null) {
            return false;
        }
        if (balancer.tryDivert(queue, free)) {
            return queue.isNeedy();
        }
        if (free.tryTake()) {
            use(free, queue);
        }
        return true;
    }

    @GuardedBy(HELD)
    private @Nullable Slot bestFree(RouteQueue queue) {
        User user = queue.user;
        NodeGroup group = queue.group;
        Profile.Login login = user.sharedLogin();
        Slot best = user.bestFree(group, lock.now());
        // A connection that has the tenant already saves a statement.
        if (login != null
                && (best == null || (group.hasChoice() && (group.isAhead(best.node) || best.node.isFailing())))) {
            for (Slot slot : slots.of(user.pool)) {
                if (slot.isFree()
                        && group.contains(slot.node)
                        && slot.login.equals(login)
                        && (best == null || User.isBetter(slot, best, lock.now()))
                        && placement.mayTakeOver(slot.node, user)) {
                    best = slot;
                }
            }
        }
        return best;
    }

    /** Counts on a login or check that is under way for nobody. */
    @GuardedBy(HELD)
    private boolean adoptPending(RouteQueue queue) {
        for (Slot slot : queue.user.slots) {
            if (slot.phase != Slot.Phase.OPEN
                    && !slot.overdue
                    && slot.retiring == null
                    && queue.group.contains(slot.node)
                    && !(queue.group.hasChoice() && slot.node.isFailing())
                    && !queues.isPromised(slot)) {
                queues.promise(slot, queue);
                return true;
            }
        }
        return false;
    }

    @GuardedBy(HELD)
    private void use(Slot slot, RouteQueue queue) {
        if (slot.retiring != null) {
            offer(slot, false);
            return;
        }
        slots.transfer(slot, queue.user);
        if (!slot.isTrusted(lock.now())) {
            check(slot, queue);
        } else if (lock.now() - slot.returnedAt < JUST_USED) {
            queues.grant(queue, slot);
        } else {
            listen(slot, queue);
        }
    }

    @GuardedBy(HELD)
    private void check(Slot slot, RouteQueue queue) {
        slots.check(slot, SlotRecord.Check.FOR_WAITER);
        // With other nodes to try, a silent one's check would only cost the waiter another wait.
        if (!(queue.group.hasChoice() && slot.node.isSilent())) {
            queues.promise(slot, queue);
        }
    }

    /** What the fast path does before it lends. It is I/O, so it waits for the unlock. */
    @SuppressWarnings("GuardedBy") // the second half takes the lock again
    @GuardedBy(HELD)
    private void listen(Slot slot, RouteQueue queue) {
        slot.enter(Slot.Phase.CHECKING);
        slots.recordOf(slot).check = SlotRecord.Check.FOR_WAITER;
        Job job = new Job(lock, () -> {
            boolean quiet = slot.isQuiet();
            return () -> listened(slot, quiet);
        });
        lock.defer(job);
        slots.recordOf(slot).job = job;
        queues.promise(slot, queue);
    }

    @GuardedBy(HELD)
    private void listened(Slot slot, boolean quiet) {
        slot.node.checkEnded(slot.overdue, false, lock.now());
        slot.enter(Slot.Phase.OPEN);
        queues.forgetPromise(slot);
        if (!quiet) {
            slots.suspectAll(slot.node);
        }
        offer(slot, true);
    }

    /** For a slot whose login or check has succeeded. */
    @GuardedBy(HELD)
    public void ready(Slot slot) {
        Pool pool = slot.pool;
        slot.enter(Slot.Phase.OPEN);
        queues.forgetPromise(slot);
        lock.signalProgress();
        agenda.toRefill.add(pool);
        if (!slot.place.isInPool() && !slots.ownerOf(slot).isProber) {
            if (pool.maximum.isFull() || !pool.maximum.mayOpen()) {
                slots.close(slot, CloseReason.PROBE);
                return;
            }
            capacity.countUnder(slot.place, pool.maximum);
        }
        offer(slot, true);
    }

    /** For a slot that has come back from its holder, and that the engine has adopted. */
    @GuardedBy(HELD)
    public void takeBack(Slot slot) {
        slot.pool.noteContestedReturn();
        switch (slot.condition) {
            case BROKEN -> slots.closeBroken(slot, null);
            case SPENT -> slots.close(slot, CloseReason.UNCLEAN);
            case REUSABLE -> offer(slot, false);
        }
    }

    /**
     * Finds the next use for an open slot that the engine has taken.
     *
     * @param proven it has just been opened or checked, so it serves a waiter first: else the work could be undone for ever
     */
    @GuardedBy(HELD)
    public void offer(Slot slot, boolean proven) {
        RouteQueue next = nested.assign(slot);
        if (!slot.isReserved() && !queues.isEmpty() && slot.retiring == null) {
            next = nextFor(slot);
        }
        boolean waiterFirst = proven && next != null;
        // Whoever has overdrawn the maximum waits for a return, and must not undo another's login.
        boolean over = (waiterFirst && !wasCheckedForNoWaiter(slot)) ? slot.place.isOverCap() : slot.place.isOver();
        CloseReason unwanted = slot.retiring == null && over ? CloseReason.LIMIT_LOWERED : slot.retiring;
        if (slot.pool.stage != Pool.Stage.RUNNING) {
            lock.signalProgress();
        }
        if (unwanted != null) {
            slots.close(slot, unwanted);
            return;
        }
        if (!waiterFirst && slot.isUpkeepDue() && (next != null || !slot.pool.suspended)) {
            slots.check(slot, SlotRecord.Check.UPKEEP);
        } else if (next == null) {
            putAway(slot);
        } else if (queues.isOnly(next)
                || slot.isReserved()
                || (proven && !wasCheckedForNoWaiter(slot))
                || !reassigner.tryMove(slot)) {
            slots.transfer(slot, next.user);
            if (slot.isSuspect() || !(proven || slot.isTrusted(lock.now()))) {
                check(slot, next);
            } else {
                queues.grant(next, slot);
            }
        }
    }

    /** Upkeep may follow every return, and the place would then never pass to another login. */
    @GuardedBy(HELD)
    private boolean wasCheckedForNoWaiter(Slot slot) {
        return slots.recordOf(slot).check == SlotRecord.Check.UPKEEP;
    }

    @GuardedBy(HELD)
    private void putAway(Slot slot) {
        if (slot.pool.suspended) {
            slots.close(slot, CloseReason.SUSPENDED);
        } else if (slot.node.drained) {
            slots.close(slot, CloseReason.NODE_OUT);
        } else if (slots.hasServedItsPurpose(slot)) {
            slots.close(slot, CloseReason.PROBE);
        } else if (queues.isEmpty() || slot.isReserved() || !reassigner.tryMove(slot)) {
            slot.setFree();
            reassigner.tryMoveFree(slot);
        }
    }

    /** For housekeeping: its place may be due to someone by now, or its reserve may no longer be needed. */
    @GuardedBy(HELD)
    public void reconsiderFree(Slot slot) {
        if ((slot.isReserved() || slot.node.drained) && slot.tryTake()) {
            offer(slot, false);
        } else {
            reassigner.tryMoveFree(slot);
        }
    }

    /** The queue that should have this very connection. A user's own routes take turns. */
    @GuardedBy(HELD)
    private @Nullable RouteQueue nextFor(Slot slot) {
        User owner = slots.ownerOf(slot);
        RouteQueue best = null;
        for (RouteQueue own : owner.waiting == 0 ? Set.<RouteQueue>of() : queues.named(owner.name)) {
            if (own.user == owner && own.group.contains(slot.node) && (best == null || own.servedAt < best.servedAt)) {
                best = own;
            }
        }
        return slot.login.shared() && (best == null || !queues.isOnly(best)) ? nextSharer(slot, owner, best) : best;
    }

    @GuardedBy(HELD)
    private @Nullable RouteQueue nextSharer(Slot slot, User owner, @Nullable RouteQueue own) {
        RouteQueue best = own;
        Rank bestRank = own == null
                ? null
                : Fairness.forHandOver(
                        new Stake(owner.holdsIn(own.group) - 1, own.weight()),
                        own.round + own.group.skipped,
                        Long.MAX_VALUE);
        for (NodeGroup group : placement.groupsOn(slot.place.node)) {
            for (RouteQueue queue :
                    group.contains(slot.node) ? order.forHandOvers(group, slot.login) : List.<RouteQueue>of()) {
                Rank rank = order.handOverRank(queue);
                if (bestRank != null && !rank.isAheadOf(bestRank)) {
                    break;
                }
                if (queue.user != owner
                        && queue.wantsFree()
                        && slot.login.equals(queue.user.sharedLogin())
                        && placement.mayTakeOver(slot.node, queue.user)) {
                    best = queue;
                    bestRank = rank;
                    break;
                }
            }
        }
        return best;
    }
}
