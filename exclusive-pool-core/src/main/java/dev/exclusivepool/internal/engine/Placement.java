package dev.exclusivepool.internal.engine;

import static dev.exclusivepool.internal.engine.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.Capacity.Limit;
import dev.exclusivepool.internal.engine.Fairness.Rank;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Which node a new connection should go to: one that answers and has room, with the fewest connections so far. */
final class Placement {
    /** Whom the connections that watch a node are counted for. No user has this name, since names are stripped. */
    static final String MONITORS = " (monitor)";

    private static final double FAILING = 1e12;
    /** Other pools' connections only break a tie. */
    private static final double PER_OTHER_CONNECTION = 1e-6;

    private record Member(NodeGroup group, PoolNode node) {}

    private final EngineLock lock;
    private final Capacity capacity;

    @GuardedBy(HELD)
    private final ShrinkingMap<Limit, List<NodeGroup>> groupsByNode = new ShrinkingMap<>();
    /** For groups with a choice. A node leaves when it is found closed, and comes back when anything happens to it. */
    @GuardedBy(HELD)
    private final Ranking<NodeGroup, Member> emptiest = new Ranking<>();

    Placement(EngineLock lock, Capacity capacity) {
        this.lock = lock;
        this.capacity = capacity;
    }

    /** Returns whether the members have changed. */
    @GuardedBy(HELD)
    boolean assign(NodeGroup group, List<PoolNode> nodes) {
        if (nodes.equals(group.nodes())) {
            return false;
        }
        for (PoolNode node : group.nodes()) {
            List<NodeGroup> others =
                    groupsOn(node.limit).stream().filter(each -> each != group).toList();
            groupsByNode.put(node.limit, others);
            if (others.isEmpty()) {
                groupsByNode.remove(node.limit);
            }
            emptiest.remove(new Member(group, node));
        }
        group.setNodes(nodes);
        for (PoolNode node : nodes) {
            List<NodeGroup> groups = new ArrayList<>(groupsOn(node.limit));
            groups.add(group);
            groupsByNode.put(node.limit, List.copyOf(groups));
            rank(group, node);
        }
        return true;
    }

    /** The groups, of any pool, that may use the node. */
    @GuardedBy(HELD)
    List<NodeGroup> groupsOn(Limit node) {
        List<NodeGroup> groups = groupsByNode.get(node);
        return groups == null ? List.of() : groups;
    }

    @GuardedBy(HELD)
    void nodeChanged(Limit node) {
        for (NodeGroup group : groupsOn(node)) {
            rank(group, requireNonNull(group.memberAt(node)));
        }
    }

    @GuardedBy(HELD)
    private void rank(NodeGroup group, PoolNode node) {
        if (group.hasChoice() && !isOpen(node)) {
            emptiest.remove(new Member(group, node));
        } else if (group.hasChoice()) {
            double load = node.slots() + node.limit.held() * PER_OTHER_CONNECTION + (node.isFailing() ? FAILING : 0);
            emptiest.put(group, new Member(group, node), new Rank(load, (double) node.work(), node.id));
        }
    }

    /** The best node for the user, or with null for anyone, whatever the pool's maximum says. */
    @GuardedBy(HELD)
    @Nullable
    PoolNode choose(NodeGroup group, @Nullable User user) {
        PoolNode only = group.only();
        if (only != null) {
            return isOpen(only) && (user == null || admits(only, user)) ? only : null;
        }
        PoolNode chosen = null;
        List<Member> closed = new ArrayList<>();
        for (Member member : emptiest.in(group)) {
            if (!isOpen(member.node)) {
                closed.add(member);
            } else if (user == null || admits(member.node, user)) {
                chosen = member.node;
                break;
            }
        }
        closed.forEach(emptiest::remove);
        return chosen;
    }

    /** Whether the node has room, and may be tried now for someone who waits. */
    @GuardedBy(HELD)
    boolean isOpen(PoolNode node) {
        return !node.limit.isFull() && node.mayAttempt(lock.now(), true);
    }

    /** Whether a connection that nobody waits for may be opened there. */
    @GuardedBy(HELD)
    boolean welcomes(PoolNode node, User user) {
        return isOpen(node) && !node.isFailing() && !node.isResting(lock.now()) && admits(node, user);
    }

    /** Whether nothing that is particular to the user stands in the way of a login there. */
    @GuardedBy(HELD)
    boolean admits(PoolNode node, User user) {
        return mayLogIn(node, user) && !limitOf(user, node).isFull();
    }

    @GuardedBy(HELD)
    boolean admitsAnywhere(NodeGroup group, User user) {
        for (PoolNode node : isKnown(user) ? group.nodes() : List.<PoolNode>of()) {
            if (admits(node, user)) {
                return true;
            }
        }
        return false;
    }

    @GuardedBy(HELD)
    boolean mayLogIn(PoolNode node, User user) {
        User.Rejection rejection = user.rejectionAt(node);
        return isKnown(user) && (rejection == null || lock.now() >= rejection.until());
    }

    @GuardedBy(HELD)
    private boolean isKnown(User user) {
        return user.profile() != null && !user.credentialsOwner().awaitsDirectory();
    }

    /** Whether an open connection on the node could be counted for the user. */
    @GuardedBy(HELD)
    boolean mayTakeOver(PoolNode node, User user) {
        Limit limit = limitOf(user, node);
        return limit.held() < limit.allowed() && limit.open() < limit.allowed();
    }

    @GuardedBy(HELD)
    Limit limitOf(User user, PoolNode node) {
        return user.isProber && node.isWatched() ? monitorsOn(node) : capacity.user(node.limit, user.name);
    }

    @GuardedBy(HELD)
    Limit monitorsOn(PoolNode node) {
        return capacity.user(node.limit, MONITORS);
    }

    /** An attempt on a failing node must not use up room that work on the pool's other nodes could use. */
    @GuardedBy(HELD)
    static boolean needsPlaceInPool(User user, PoolNode node) {
        return !(user.pool.hasSeveralNodes() && node.isFailing());
    }
}
