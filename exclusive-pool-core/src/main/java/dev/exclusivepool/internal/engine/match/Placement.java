package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Index;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Which node a new connection should go to: one that answers and has room, with the fewest connections so far. */
public final class Placement {

    /** Other pools' connections only break a tie. */
    @SuppressWarnings("GuardedBy") // used under the lock
    private static final Comparator<PoolNode> EMPTIEST_FIRST = Comparator.comparing(PoolNode::isFailing)
            .thenComparingInt(node -> node.slots)
            .thenComparingInt(node -> node.limit.held)
            .thenComparingLong(node -> node.work);

    private final EngineLock lock;
    private final Capacity capacity;

    @GuardedBy(HELD)
    private final Index<Limit, NodeGroup> groupsByNode = new Index<>();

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
        group.nodes().forEach(node -> groupsByNode.remove(node.limit, group));
        group.setNodes(nodes);
        nodes.forEach(node -> groupsByNode.add(node.limit, group));
        return true;
    }

    /** The groups, of any pool, that may use the node. */
    @GuardedBy(HELD)
    public Set<NodeGroup> groupsOn(Limit node) {
        return groupsByNode.get(node);
    }

    /** The best node for the user, or with null for anyone, whatever the pool's maximum says. */
    @GuardedBy(HELD)
    @Nullable
    PoolNode choose(NodeGroup group, @Nullable User user) {
        PoolNode chosen = null;
        for (PoolNode node : group.nodes()) {
            if (isOpen(node)
                    && (chosen == null || EMPTIEST_FIRST.compare(node, chosen) < 0)
                    && (user == null || admits(node, user))) {
                chosen = node;
            }
        }
        return chosen;
    }

    /** Whether the node has room, and may be tried now for someone who waits. */
    @GuardedBy(HELD)
    public boolean isOpen(PoolNode node) {
        return !node.limit.isFull() && node.mayAttempt(lock.now(), true);
    }

    /** Whether a connection that nobody waits for may be opened there. */
    @GuardedBy(HELD)
    public boolean welcomes(PoolNode node, User user) {
        return isOpen(node) && !node.isFailing() && !node.isResting(lock.now()) && admits(node, user);
    }

    /** Whether nothing that is particular to the user stands in the way of a login there. */
    @GuardedBy(HELD)
    public boolean admits(PoolNode node, User user) {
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
    public boolean mayLogIn(PoolNode node, User user) {
        User.Rejection rejection = user.rejectionAt(node);
        return isKnown(user) && (rejection == null || lock.now() >= rejection.until());
    }

    @GuardedBy(HELD)
    private boolean isKnown(User user) {
        return user.profile != null && !user.credentialsOwner().awaitsDirectory;
    }

    /** Whether an open connection on the node could be counted for the user. */
    @GuardedBy(HELD)
    public boolean mayTakeOver(PoolNode node, User user) {
        Limit limit = limitOf(user, node);
        return limit.held < limit.allowed() && limit.open < limit.allowed();
    }

    @GuardedBy(HELD)
    public Limit limitOf(User user, PoolNode node) {
        return user.isProber && node.watched ? monitorsOn(node) : capacity.user(node.limit, user.name);
    }

    @GuardedBy(HELD)
    public Limit monitorsOn(PoolNode node) {
        return capacity.user(node.limit, Capacity.MONITORS);
    }

    /** An attempt on a failing node must not use up room that work on the pool's other nodes could use. */
    @GuardedBy(HELD)
    static boolean needsPlaceInPool(User user, PoolNode node) {
        return !(user.pool.hasSeveralNodes() && node.isFailing());
    }
}
