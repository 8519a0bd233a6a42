package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Keeps work even where choosing among the free connections cannot. It moves connections to a node that has fewer, such as
 * one that came back. And it gives a user a connection on a node that gets less work because that user has none there.
 */
public final class Balancer {
    /** More than the one piece of work that another node gets meanwhile. */
    private static final int FORGIVEN = 2;

    private final EngineLock lock;
    private final Placement placement;

    private final Slots slots;
    private final Agenda agenda;

    Balancer(EngineLock lock, Placement placement, Slots slots, Agenda agenda) {
        this.lock = lock;
        this.placement = placement;

        this.slots = slots;
        this.agenda = agenda;
    }

    /** Returns true if the queue gets a new connection on a node that is behind, and is not to use this free one. */
    @GuardedBy(HELD)
    boolean tryDivert(RouteQueue queue, Slot free) {
        NodeGroup group = queue.group;
        User user = queue.user;
        if (!group.hasChoice() || !group.isAhead(free.node) || !queue.isNeedy()) {
            return false;
        }
        PoolNode behind = group.furthestBehind();
        if (!group.isAhead(free.node) || group.hasJustMoved()) {
            return false;
        }
        List<Slot> there = slots.ofLogin(user, group);
        there.removeIf(slot -> slot.node != behind);
        if (!behind.isFailing() && (behind.hasAttempt() || isAnyBeingChecked(there))) {
            return false; // The delay is the pool's own, and the node makes up for its arrears afterwards.
        }
        boolean nodeIsFull =
                behind.limit.isFull() || placement.limitOf(user, behind).isFull();
        // Light work moves its one connection now and then. Work that would move it within a turn is worth a second.
        boolean needsDonor = nodeIsFull || user.pool.maximum.isFull() || lock.now() - free.openedAt >= Fairness.TURN;
        Slot unused = needsDonor ? unusedOn(behind, user, nodeIsFull) : null;
        if (!there.isEmpty() || !mayMoveTo(behind, user) || (nodeIsFull && unused == null)) {
            // It is slow, full or closed to this user, and must not be owed work for ever.
            behind.work = behind.work + FORGIVEN;
            return false;
        }
        if (!agenda.requestCredentials(user, lock.now()) || (needsDonor && !tryClose(unused == null ? free : unused))) {
            return false;
        }
        group.noteMove();
        if (user.pool.maximum.isFull()) {
            tryClose(free); // The donor was another pool's.
        }
        if (!user.pool.maximum.isFull()) {
            slots.planFor(queue, behind);
        }
        return true;
    }

    @GuardedBy(HELD)
    private static boolean isAnyBeingChecked(List<Slot> some) {
        for (Slot slot : some) {
            if (slot.phase == Slot.Phase.CHECKING) {
                return true;
            }
        }
        return false;
    }

    /** A better donor than the user's own connection, since the user then has one on both nodes and need not move again. */
    @GuardedBy(HELD)
    private @Nullable Slot unusedOn(PoolNode behind, User user, boolean nodeIsFull) {
        boolean userIsFull = placement.limitOf(user, behind).isFull();
        for (Slot slot : slots.on(behind.limit)) {
            if (slot.isFree()
                    && slot.node == behind
                    && (!userIsFull || slot.user().equals(user.name))
                    && (nodeIsFull || lock.now() - slot.returnedAt >= Fairness.TURN)) {
                return slot;
            }
        }
        return null;
    }

    @GuardedBy(HELD)
    private boolean tryClose(Slot slot) {
        boolean taken = slot.tryTake();
        if (taken) {
            slots.close(slot, CloseReason.REBALANCED);
        }
        return taken;
    }

    @GuardedBy(HELD)
    private boolean mayMoveTo(PoolNode node, User user) {
        return !node.isFailing()
                && !node.isResting(lock.now())
                && node.mayAttempt(lock.now(), false)
                && user.rejectionAt(node) == null;
    }

    /** Housekeeping's part. Only connections that last served this group count, since pinned work cannot move. */
    @GuardedBy(HELD)
    public void evenOut(Pool pool, NodeGroup group) {
        Map<PoolNode, List<Slot>> byNode = new LinkedHashMap<>();
        group.nodes().forEach(node -> byNode.put(node, new ArrayList<>()));
        for (Slot slot : slots.of(pool)) {
            boolean stays = slot.retiring == null;
            PoolNode node =
                    stays ? slot.node : slot.phase == Slot.Phase.CLOSING ? null : slots.recordOf(slot).successor;
            List<Slot> there = slot.group == group ? byNode.get(node) : null;
            if (there != null) {
                there.add(slot);
            }
        }
        List<Slot> most = Collections.max(byNode.values(), Comparator.comparingInt(List::size));
        PoolNode fewest = null;
        int gap = 1;
        for (Map.Entry<PoolNode, List<Slot>> each : byNode.entrySet()) {
            PoolNode node = each.getKey();
            if (most.size() - each.getValue().size() > gap
                    && placement.isOpen(node)
                    && !node.isFailing()
                    && !node.isResting(lock.now())) {
                fewest = node;
                gap = most.size() - each.getValue().size();
            }
        }
        for (int moves = 0; fewest != null && moves <= gap / 8; moves++) {
            moveLongestIdle(most, fewest);
        }
    }

    @GuardedBy(HELD)
    private void moveLongestIdle(List<Slot> from, PoolNode to) {
        Slot chosen = null;
        for (Slot slot : from) {
            if (slot.phase == Slot.Phase.OPEN
                    && slot.retiring == null
                    && (chosen == null || slot.returnedAt < chosen.returnedAt)
                    && mayMoveTo(to, slots.ownerOf(slot))
                    && !placement.limitOf(slots.ownerOf(slot), to).isFull()) {
                chosen = slot;
            }
        }
        if (chosen != null && agenda.requestCredentials(slots.ownerOf(chosen), lock.now())) {
            slots.recordOf(chosen).successor = to;
            slots.retire(chosen, CloseReason.REBALANCED);
        }
    }
}
