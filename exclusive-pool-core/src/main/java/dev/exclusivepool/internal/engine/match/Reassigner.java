package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.match.Fairness.Rank;
import dev.exclusivepool.internal.engine.match.Fairness.Stake;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.Profile;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Closes free connections to make room under a full limit (promise 3). */
final class Reassigner {
    /** A queue that could use a slot's place, and from when it is due. */
    private record Claimant(RouteQueue queue, long dueAt, Rank rank, boolean hasNone, boolean needsSecondPlace) {}

    private final EngineLock lock;
    private final Capacity capacity;
    private final Placement placement;
    private final QueueOrder order;
    private final Queues queues;

    private final Slots slots;
    private final Agenda agenda;

    Reassigner(
            EngineLock lock,
            Capacity capacity,
            Placement placement,
            QueueOrder order,
            Queues queues,
            Slots slots,
            Agenda agenda) {
        this.lock = lock;
        this.capacity = capacity;
        this.placement = placement;
        this.order = order;
        this.queues = queues;

        this.slots = slots;
        this.agenda = agenda;
    }

    /** Gives the place of a slot that the engine has taken to the neediest queue that is due one, if any is. */
    @GuardedBy(HELD)
    boolean tryMove(Slot slot) {
        Claimant claimant = bestClaimant(slot);
        if (claimant == null || !isReady(claimant)) {
            return false;
        }
        move(slot, claimant);
        return true;
    }

    /** Likewise for a free slot. If its place will be due later, comes back then. */
    @GuardedBy(HELD)
    @SuppressWarnings("GuardedBy") // the timer takes the lock
    boolean tryMoveFree(Slot slot) {
        Claimant claimant = slot.isFree() && !queues.isEmpty() ? bestClaimant(slot) : null;
        if (claimant == null) {
            return false;
        }
        if (isReady(claimant) && slot.tryTake()) {
            move(slot, claimant);
            return true;
        }
        if (claimant.dueAt > lock.now() && slots.recordOf(slot).wakeAt(claimant.dueAt, lock.now())) {
            lock.at(claimant.dueAt, () -> tryMoveFree(slot));
        }
        return false;
    }

    /** Looks among the free slots that are in the way of a group's line. Those that make most room come first. */
    @GuardedBy(HELD)
    boolean tryMoveFreeFor(NodeGroup group, Pool pool, boolean behindMaximum) {
        List<Slot> inTheWay = behindMaximum ? slots.under(pool.maximum) : new ArrayList<>();
        for (PoolNode node : group.nodes()) {
            if (!behindMaximum && node.limit.isFull()) {
                inTheWay.addAll(slots.on(node.limit));
            }
        }
        inTheWay.removeIf(slot -> !slot.isFree());
        boolean poolIsFull = pool.maximum.isFull();
        // The times are read once, since borrowers change them.
        Map<Slot, Long> idleSince = new HashMap<>();
        inTheWay.forEach(slot -> idleSince.put(slot, slot.returnedAt));
        inTheWay.sort(Comparator.comparing((Slot slot) -> poolIsFull && slot.pool != pool)
                .thenComparing(slot -> requireNonNull(idleSince.get(slot))));
        return tryMoveAny(inTheWay);
    }

    /** For a user whose cap is filled by connections that it cannot use, such as another pool's. */
    @GuardedBy(HELD)
    void tryMoveFreeFor(RouteQueue queue) {
        User user = queue.user;
        for (PoolNode node : queue.group.nodes()) {
            Limit limit = placement.limitOf(user, node);
            if (!limit.isFull() || (limit.held > user.holdsOn(node) && tryMoveAny(slots.under(limit)))) {
                return;
            }
        }
    }

    @GuardedBy(HELD)
    private boolean tryMoveAny(List<Slot> candidates) {
        for (Slot slot : candidates) {
            if (tryMoveFree(slot)) {
                return true;
            }
        }
        return false;
    }

    @GuardedBy(HELD)
    private boolean isReady(Claimant claimant) {
        if (claimant.dueAt > lock.now()) {
            return false;
        }
        boolean hasCredentials = agenda.requestCredentials(claimant.queue.user, lock.now());
        if (!hasCredentials) {
            queues.touch(claimant.queue);
        }
        return hasCredentials;
    }

    @GuardedBy(HELD)
    private void move(Slot victim, Claimant claimant) {
        RouteQueue queue = claimant.queue;
        Slot second = claimant.needsSecondPlace ? dueInOwnPool(queue) : null;
        slots.close(victim, CloseReason.REASSIGNED);
        if (second != null && second.tryTake()) {
            slots.close(second, CloseReason.REASSIGNED);
        }
        PoolNode node = placement.choose(queue.group, queue.user);
        if (node != null) {
            slots.planFor(queue, node);
        }
    }

    /** Of the first in line under each of the slot's limits that is full: the neediest that is due, else the next to be. */
    @GuardedBy(HELD)
    private @Nullable Claimant bestClaimant(Slot slot) {
        Claimant best = null;
        boolean userIsFull = bindsHere(slot.place.user);
        boolean nodeIsFull = bindsHere(slot.place.node);
        for (NodeGroup group : userIsFull || nodeIsFull ? placement.groupsOn(slot.place.node) : List.<NodeGroup>of()) {
            PoolNode node = requireNonNull(group.memberAt(slot.place.node));
            if (!node.mayAttempt(lock.now(), true)) {
                continue;
            }
            for (RouteQueue queue : userIsFull ? queues.named(slot.user()) : Set.<RouteQueue>of()) {
                if (queue.group == group && queue.isNeedy() && placement.mayLogIn(node, queue.user)) {
                    best = better(best, claimOnNode(slot, queue, node));
                }
            }
            for (RouteQueue queue : nodeIsFull ? order.forPlaces(group) : List.<RouteQueue>of()) {
                if (queue.isNeedy() && placement.admits(node, queue.user)) {
                    best = better(best, claimOnNode(slot, queue, node));
                    break;
                }
            }
        }
        QueueOrder.Opening opening =
                slot.pool.maximum.isFull() && slot.place.isInPool() ? order.firstBehindMaximum(slot.pool) : null;
        return opening == null ? best : better(best, claim(slot, opening.queue(), false));
    }

    /** A shared cap that is about to grant another place needs no connection closed. */
    @GuardedBy(HELD)
    private boolean bindsHere(Limit limit) {
        return limit.isFull() && !capacity.source.mayGrow(limit.node, limit.user);
    }

    private @Nullable Claimant better(@Nullable Claimant one, @Nullable Claimant other) {
        if (one == null || other == null) {
            return one == null ? other : one;
        }
        // A heavy user is due sooner, so two of them could pass a place back and forth before a light one ever is.
        boolean inOrder = (one.hasNone && other.hasNone) || Math.max(one.dueAt, other.dueAt) <= lock.now();
        return (inOrder ? other.rank.isAheadOf(one.rank) : other.dueAt < one.dueAt) ? other : one;
    }

    /** Null if the queue has room on another node, or if its own pool's maximum would still stop it. */
    @GuardedBy(HELD)
    private @Nullable Claimant claimOnNode(Slot slot, RouteQueue queue, PoolNode node) {
        Pool pool = queue.user.pool;
        if (canServe(slot, queue) || placement.choose(queue.group, queue.user) != null) {
            return null;
        }
        boolean needsSecond = !slot.place.isUnder(pool.maximum)
                && pool.maximum.isFull()
                && Placement.needsPlaceInPool(queue.user, node);
        return needsSecond && !mayOverdraw(queue) && dueInOwnPool(queue) == null
                ? null
                : claim(slot, queue, needsSecond);
    }

    /**
     * Two busy limits may never have a free connection at the same moment. So a queue that holds nothing may pass its pool's
     * maximum on paper, if that pool's connections are coming back: the next one is closed, and only then does the login start.
     */
    @GuardedBy(HELD)
    private boolean mayOverdraw(RouteQueue queue) {
        Pool pool = queue.user.pool;
        long since = Math.max(queue.head().since, lock.now() - SECONDS.toNanos(1));
        return queue.user.holdsIn(queue.group) == 0
                && pool.maximum.held == pool.maximum.allowed()
                && pool.contestedReturnAt > since
                && !wouldOvertake(queue);
    }

    /** Whether the next place under the maximum is owed to a queue that has gone without for longer. */
    @GuardedBy(HELD)
    private boolean wouldOvertake(RouteQueue queue) {
        QueueOrder.Opening first = order.firstBehindMaximum(queue.user.pool);
        return first != null && first.queue().servedAt < queue.servedAt;
    }

    @GuardedBy(HELD)
    private @Nullable Slot dueInOwnPool(RouteQueue queue) {
        for (Slot slot : slots.under(queue.user.pool.maximum)) {
            Claimant claimant = slot.isFree() ? claim(slot, queue, false) : null;
            if (claimant != null && claimant.dueAt <= lock.now()) {
                return slot;
            }
        }
        return null;
    }

    @GuardedBy(HELD)
    private @Nullable Claimant claim(Slot slot, RouteQueue queue, boolean needsSecondPlace) {
        if (canServe(slot, queue)) {
            return null;
        }
        boolean underOwnCap =
                slot.user().equals(queue.user.name) && slot.pool != queue.user.pool && slot.place.user.isFull();
        Stake owner = stakeOf(slots.ownerOf(slot), slot.group, underOwnCap);
        Stake stake = stakeOf(queue.user, queue.group, underOwnCap);
        // A connection on a node that its last route may no longer use is still one connection.
        owner = owner.holds() > 0 ? owner : new Stake(1, owner.weight());
        long dueAt = Fairness.movesAt(owner, stake, slot.openedAt, slot.returnedAt, slot.node.loginTime());
        Rank rank = order.placeRank(queue);
        return new Claimant(
                queue,
                dueAt,
                rank != null ? rank : Fairness.forPlace(stake, queue.ticket),
                stake.holds() == 0,
                needsSecondPlace);
    }

    /** Places belong to logins, so all who work on one have one stake, with their weights together. Under a user's cap, only that user's count. */
    @GuardedBy(HELD)
    private Stake stakeOf(User user, NodeGroup group, boolean underOwnCap) {
        Profile.Login login = user.sharedLogin();
        if (underOwnCap || login == null) {
            return new Stake(user.holdsIn(group), user.weight());
        }
        int holds = 0;
        Set<User> working = new HashSet<>(Set.of(user));
        for (Slot slot : slots.ofLogin(user, group)) {
            holds += slot.isReserved() ? 0 : 1;
            if (!slot.isIdle()) {
                working.add(slots.ownerOf(slot));
            }
        }
        order.forHandOvers(group, login).forEach(queue -> working.add(queue.user));
        return new Stake(holds, (int) Math.min(
                Integer.MAX_VALUE, working.stream().mapToLong(User::weight).sum()));
    }

    /** Whether the queue could have the connection itself. */
    @GuardedBy(HELD)
    private boolean canServe(Slot slot, RouteQueue queue) {
        return queue.group.contains(slot.node)
                && (slots.ownerOf(slot) == queue.user
                        || (slot.login.equals(queue.user.sharedLogin())
                                && placement.mayTakeOver(slot.node, queue.user)));
    }
}
