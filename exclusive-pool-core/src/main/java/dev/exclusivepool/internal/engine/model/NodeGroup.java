package dev.exclusivepool.internal.engine.model;

import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.match.Placement;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The nodes that one kind of route may use now: a single one, those that take unpinned work, or those that take reads. It
 * also keeps their work even. Any thread may read it; {@link Placement} changes its members.
 */
public final class NodeGroup {
    private static final long LEAST_LEAD = 24;
    private static final int LEAD_IN_PARTS = 8;

    private static final Members NONE = new Members(List.of(), Map.of(), null);

    /** Null unless routes that name this node lead here. */
    public final @Nullable String pinnedTo;

    private volatile Members members = NONE;
    public volatile String whyEmpty = "";
    public volatile boolean removed;
    /** The latest round in which one of its queues was served. Like the next two, only for use under the lock. */
    public double round;
    /** Rounds that other groups on its nodes had without it. They count when its queues are compared with theirs. */
    public double skipped;
    /** Where look-ups have got to. Their queue is often empty for a moment, and must not lose its place for that. */
    public double directoryRound;
    /** At most the least work of any member. Racy like the counts themselves. */
    private long leastWork;
    /** The members' work together when a connection was last moved for it. */
    private long workAtLastMove;

    private record Members(
            List<PoolNode> list,
            Map<Limit, PoolNode> byLimit,
            @Nullable PoolNode only) {}

    public NodeGroup(@Nullable String pinnedTo) {
        this.pinnedTo = pinnedTo;
    }

    public List<PoolNode> nodes() {
        return members.list;
    }

    /** Null unless there is exactly one. */
    @Nullable
    public PoolNode only() {
        return members.only;
    }

    public boolean hasChoice() {
        return members.list.size() > 1;
    }

    @Nullable
    public PoolNode memberAt(Limit node) {
        PoolNode only = members.only;
        return only != null ? (only.limit == node ? only : null) : members.byLimit.get(node);
    }

    public boolean contains(PoolNode node) {
        Members now = members;
        return now.only == node || (now.only == null && now.byLimit.get(node.limit) == node);
    }

    public void setNodes(List<PoolNode> nodes) {
        Map<Limit, PoolNode> byLimit = new HashMap<>();
        nodes.forEach(node -> byLimit.put(node.limit, node));
        if (nodes.size() > 1) {
            // A node that comes back gets its share from now on, not all that it has missed.
            nodes.forEach(node -> node.work = 0);
            leastWork = 0;
            workAtLastMove = 0;
        }
        members = new Members(
                List.copyOf(nodes), nodes.size() > 1 ? byLimit : Map.of(), nodes.size() == 1 ? nodes.get(0) : null);
    }

    public void markRemoved() {
        removed = true;
    }

    public String describe() {
        PoolNode only = only();
        return pinnedTo != null ? pinnedTo : only != null ? only.name() : "any node";
    }

    /** Whether the node may have had clearly more work than another. {@link #furthestBehind} makes that exact. */
    public boolean isAhead(PoolNode node) {
        return node.work - leastWork > Math.max(LEAST_LEAD, leastWork / LEAD_IN_PARTS);
    }

    public PoolNode furthestBehind() {
        PoolNode behind = Collections.min(nodes(), Comparator.comparingLong(each -> each.work));
        leastWork = behind.work;
        return behind;
    }

    /** A move takes a while to show. Without this pause, users would take one another's connections in turn. */
    public boolean hasJustMoved() {
        return totalWork() - workAtLastMove < LEAST_LEAD;
    }

    public void noteMove() {
        workAtLastMove = totalWork();
    }

    private long totalWork() {
        return nodes().stream().mapToLong(each -> each.work).sum();
    }

    /** Lets the distant past count for less. */
    public void halveWork() {
        nodes().forEach(node -> node.work = node.work / 2);
        leastWork /= 2;
        workAtLastMove /= 2;
    }
}
