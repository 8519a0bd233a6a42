package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.match.Fairness.Rank;
import dev.exclusivepool.internal.engine.match.Fairness.Stake;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.Profile;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The order in which queues are served. */
public final class QueueOrder {
    private static final Object ALL = new Object();

    private record Sharers(NodeGroup group, Profile.Login login) {}

    /** A queue and a node where nothing but the pool's maximum may keep it from opening a connection. */
    record Opening(RouteQueue queue, PoolNode node) {
        @GuardedBy(HELD)
        boolean isBlockedByMaximum() {
            return queue.user.pool.maximum.isFull() && Placement.needsPlaceInPool(queue.user, node);
        }
    }

    private final Placement placement;

    /** Queues that need a new connection. */
    @GuardedBy(HELD)
    private final Ranking<NodeGroup, RouteQueue> forPlaces = new Ranking<>();
    /** Queues that would take any connection of their shared login. */
    @GuardedBy(HELD)
    private final Ranking<Sharers, RouteQueue> forHandOvers = new Ranking<>();

    /** Groups whose line may be able to move. */
    @GuardedBy(HELD)
    private final Ranking<Object, NodeGroup> unsettled = new Ranking<>();

    @GuardedBy(HELD)
    private long tickets;

    QueueOrder(Placement placement) {
        this.placement = placement;
    }

    @GuardedBy(HELD)
    void rank(RouteQueue queue, boolean needsPlace) {
        Stake stake = new Stake(queue.user.holdsIn(queue.group), queue.weight());
        long ticket = queue.ticketFor(stake.holds(), ++tickets);
        Profile.Login login = queue.user.sharedLogin();
        if (login != null) {
            forHandOvers.put(new Sharers(queue.group, login), queue, Fairness.forHandOver(stake, queue.round, ticket));
        } else {
            forHandOvers.remove(queue);
        }
        // Also with its rank unchanged: what kept it from its turn, such as a look-up, may be over.
        if (needsPlace) {
            forPlaces.put(queue.group, queue, Fairness.forPlace(stake, queue.servesDirectory() ? -ticket : ticket));
        }
        if (needsPlace || forPlaces.remove(queue)) {
            unsettle(queue.group);
        }
    }

    @GuardedBy(HELD)
    void remove(RouteQueue queue) {
        forHandOvers.remove(queue);
        if (forPlaces.remove(queue)) {
            unsettle(queue.group);
        }
    }

    @GuardedBy(HELD)
    public Collection<RouteQueue> forPlaces(NodeGroup group) {
        return forPlaces.in(group);
    }

    /** Null unless the queue stands in line for a place. */
    @GuardedBy(HELD)
    @Nullable
    public Rank placeRank(RouteQueue queue) {
        return forPlaces.rankOf(queue);
    }

    @GuardedBy(HELD)
    Collection<RouteQueue> forHandOvers(NodeGroup group, Profile.Login login) {
        return forHandOvers.in(new Sharers(group, login));
    }

    /** Comparable with those of other groups. */
    @GuardedBy(HELD)
    Rank handOverRank(RouteQueue queue) {
        Rank rank = requireNonNull(forHandOvers.rankOf(queue));
        return new Rank(rank.share(), rank.round() + queue.group.skipped, rank.ticket());
    }

    @GuardedBy(HELD)
    void unsettle(NodeGroup group) {
        RouteQueue first = forPlaces.first(group);
        if (first == null) {
            unsettled.remove(group);
        } else {
            unsettled.put(ALL, group, requireNonNull(forPlaces.rankOf(first)));
        }
    }

    /** The pool's maximum has room again. */
    @GuardedBy(HELD)
    void unsettleUnder(Limit maximum) {
        for (NodeGroup group : forPlaces.keys()) {
            if (requireNonNull(forPlaces.first(group)).user.pool.maximum == maximum) {
                unsettle(group);
            }
        }
    }

    /** It passes over no more queues than there are users at their own cap on the nodes with room. */
    @GuardedBy(HELD)
    @Nullable
    Opening firstOpening(NodeGroup group) {
        for (RouteQueue queue : placement.choose(group, null) == null ? List.<RouteQueue>of() : forPlaces.in(group)) {
            PoolNode node = queue.isNeedy() ? placement.choose(group, queue.user) : null;
            if (node != null) {
                return new Opening(queue, node);
            }
        }
        return null;
    }

    /** Over all of the pool's groups. One whose attempt needs no place in the pool must not hide those behind it. */
    @GuardedBy(HELD)
    @Nullable
    Opening firstBehindMaximum(Pool pool) {
        Opening first = null;
        for (NodeGroup group : forPlaces.keys()) {
            Opening each = requireNonNull(forPlaces.first(group)).user.pool == pool ? firstOpening(group) : null;
            if (each != null
                    && each.isBlockedByMaximum()
                    && (first == null
                            || requireNonNull(placeRank(each.queue))
                                    .isAheadOf(requireNonNull(placeRank(first.queue))))) {
                first = each;
            }
        }
        return first;
    }

    /**
     * A group that has just been served is owed at most one round by those that share a node with it. Its queues move on
     * together, or a rival that also has a faster node would level their weights.
     */
    @GuardedBy(HELD)
    void catchUp(NodeGroup group) {
        for (PoolNode node : group.nodes()) {
            for (NodeGroup rival : placement.groupsOn(node.limit)) {
                if (rival.contains(node)) {
                    group.skipped = Math.max(group.skipped, rival.round + rival.skipped - 1 - group.round);
                }
            }
        }
    }

    /** The neediest first, since several pools may want the same room on a node. */
    @GuardedBy(HELD)
    @Nullable
    NodeGroup takeUnsettled() {
        NodeGroup group = unsettled.first(ALL);
        if (group != null) {
            unsettled.remove(group);
        }
        return group;
    }

    @GuardedBy(HELD)
    void clear() {
        forPlaces.clear();
        forHandOvers.clear();
        unsettled.clear();
    }
}
