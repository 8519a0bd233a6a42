package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolStatistics.Bottleneck;
import dev.exclusivepool.Session.HolderState;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.Text;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/** Says why a queue has no connection: the limit that binds, the counts and the holders. */
public final class Diagnosis {
    private static final int MOST_NAMED = 8;

    /** {@code limit}: the one that is full, if any. */
    public record Finding(
            Bottleneck bottleneck,
            @Nullable PoolNode node,
            @Nullable Limit limit,
            String why,
            @Nullable Throwable cause) {}

    private record Held(Thread thread, String user, long since, HolderState state) {}

    private final Engine engine;

    public Diagnosis(Engine engine) {
        this.engine = engine;
    }

    @GuardedBy(HELD)
    public Finding examine(RouteQueue queue) {
        User user = queue.user;
        if (user.profile == null || user.credentialsOwner().profile == null) {
            return new Finding(
                    Bottleneck.CONNECTING, queue.group.only(), null, "the directory of users has not answered", null);
        }
        if (queue.group.nodes().isEmpty()) {
            return new Finding(Bottleneck.NODE_DOWN, null, null, queue.group.whyEmpty, null);
        }
        PoolNode node = nearestToServing(queue);
        Limit full = blocker(user, node);
        User.Rejection rejection = user.rejectionAt(node);
        // A retry that is under way at a full server is not the reason for the wait.
        Limit binding = full != null && queue.isNeedy() ? full : beingRetried(user, node);
        if (node.isDown()) {
            String which = queue.group.hasChoice()
                    ? "every node is down, among them " + node.name()
                    : node.name() + " is down";
            return new Finding(
                    Bottleneck.NODE_DOWN,
                    node,
                    full,
                    which + " (" + Text.oneLine(node.lastError()) + ")",
                    node.lastError());
        } else if (rejection != null) {
            return new Finding(
                    Bottleneck.CONNECTING,
                    node,
                    full,
                    "new logins fail (" + rejection.failure().message() + ")",
                    rejection.failure().cause());
        } else if (binding == null || node.isSilent()) {
            return new Finding(
                    Bottleneck.CONNECTING,
                    node,
                    full,
                    node.name() + " has not answered a login or a check in time",
                    null);
        } else if (binding.held < binding.allowed() || !queue.isNeedy()) {
            Throwable refusal = binding.room.refusal;
            return new Finding(
                    Bottleneck.SERVER_FULL,
                    node,
                    full,
                    node.name() + " refuses more connections (" + Text.oneLine(refusal) + ")",
                    refusal);
        }
        String limit = switch (binding.kind) {
            case USER_CAP -> "the user's cap on " + node.name() + " (max-pool-size-per-user-per-worker)";
            case NODE_CAP -> "the cap of " + node.name() + " (max-pool-size-per-worker)";
            default -> "the pool's maximum (maximum-pool-size)";
        };
        return new Finding(
                binding.kind,
                node,
                binding,
                limit + " is reached" + (binding.keepsReserve() ? ", with one place kept for second connections" : ""),
                null);
    }

    /** A node that answers, and among those the one where only the widest limit is in the way. */
    @GuardedBy(HELD)
    private PoolNode nearestToServing(RouteQueue queue) {
        List<PoolNode> nodes = queue.group.nodes();
        PoolNode best = nodes.get(0);
        int bestWidth = -1;
        for (PoolNode node : nodes) {
            Limit full = node.isFailing() ? null : blocker(queue.user, node);
            int width =
                    full == null ? 0 : full.kind == Bottleneck.USER_CAP ? 1 : full.kind == Bottleneck.NODE_CAP ? 2 : 3;
            if (width > bestWidth) {
                best = node;
                bestWidth = width;
            }
        }
        return best;
    }

    /** The narrowest limit that leaves no room. An instance's part of a shared cap grows only as the wider ones allow. */
    @GuardedBy(HELD)
    @Nullable
    public Limit blocker(User user, PoolNode node) {
        Limit own = engine.placement.limitOf(user, node);
        Limit maximum = user.pool.maximum.isFull() && Placement.needsPlaceInPool(user, node) ? user.pool.maximum : null;
        Limit narrowest = own.isFull() ? own : node.limit.isFull() ? node.limit : maximum;
        if (narrowest == null || narrowest.granted == narrowest.cap) {
            return narrowest;
        }
        return maximum != null
                ? maximum
                : narrowest == own && own.held == 0 && node.limit.held >= node.limit.cap ? node.limit : narrowest;
    }

    @GuardedBy(HELD)
    private @Nullable Limit beingRetried(User user, PoolNode node) {
        boolean loggingIn = false;
        for (Slot slot : user.slots) {
            loggingIn |= slot.node == node && !slot.isEstablished();
        }
        for (Limit limit : List.of(engine.placement.limitOf(user, node), node.limit)) {
            if (loggingIn && limit.room.wasFullLately(engine.lock.now())) {
                return limit;
            }
        }
        return null;
    }

    /** One sentence, without its full stop. */
    @GuardedBy(HELD)
    public String brief(RouteQueue queue, Finding finding) {
        PoolNode node = finding.node;
        String onNode = node == null
                ? ""
                : count(engine.placement.limitOf(queue.user, node)) + " for the user, " + count(node.limit)
                        + " on the node, ";
        return finding.why + " (open: " + onNode + count(queue.user.pool.maximum) + " in the pool; " + queue.size
                + " waiting on this route)";
    }

    /** With the state of a shared cap, and the holders. */
    @GuardedBy(HELD)
    public String full(RouteQueue queue, Finding finding, @Nullable Thread caller) {
        Limit limit = finding.limit;
        String shared = limit == null || limit.kind == Bottleneck.POOL_MAXIMUM || limit.perInstance
                ? ""
                : engine.capacity.source.explain(limit.node, limit.user);
        return brief(queue, finding) + "." + shared + (limit == null ? "" : holders(limit, caller));
    }

    @GuardedBy(HELD)
    private static String count(Limit limit) {
        return limit.open + (limit.cap == Capacity.UNBOUNDED ? "" : " of " + limit.cap);
    }

    @GuardedBy(HELD)
    private String holders(Limit limit, @Nullable Thread caller) {
        List<Held> held = new ArrayList<>();
        for (Slot slot : engine.slots.under(limit)) {
            Thread holder = slot.holder();
            if (holder != null && slot.isActive()) {
                held.add(new Held(holder, slot.user(), slot.lentAt, slot.holderState()));
            }
        }
        if (held.isEmpty()) {
            return "";
        }
        held.sort(Comparator.comparingLong(Held::since));
        StringJoiner names = new StringJoiner(", ", " Held by ", held.size() > MOST_NAMED ? " and others." : ".");
        for (Held each : held.subList(0, Math.min(held.size(), MOST_NAMED))) {
            names.add("thread " + Text.nameOf(each.thread) + " (user '" + each.user + "', "
                    + (engine.lock.now() - each.since) / 1_000_000 + " ms)");
        }
        return names
                + (held.stream().anyMatch(each -> each.thread == caller)
                        ? " This caller already holds a connection, and was waiting for a second one."
                        : advice(held));
    }

    /** What the holders are doing, and what helps against the most common of those. */
    private static String advice(List<Held> held) {
        Map<HolderState, Integer> counts = new EnumMap<>(HolderState.class);
        held.forEach(each -> counts.merge(each.state, 1, Integer::sum));
        String remedy = switch (Collections.max(counts.entrySet(), Map.Entry.comparingByValue())
                .getKey()) {
            case RUNNING -> "Look for slow statements and locks, and raise the limit only if the server has room.";
            case IDLE_IN_TRANSACTION -> "Move slow work, such as calls to other services, out of the transactions.";
            case IDLE -> "Look for connections or results that are left open, for pins, and for hold: until-close.";
        };
        return " Of the holders, " + counts.getOrDefault(HolderState.RUNNING, 0) + " are running, "
                + counts.getOrDefault(HolderState.IDLE_IN_TRANSACTION, 0) + " idle in a transaction and "
                + counts.getOrDefault(HolderState.IDLE, 0) + " idle. " + remedy;
    }
}
