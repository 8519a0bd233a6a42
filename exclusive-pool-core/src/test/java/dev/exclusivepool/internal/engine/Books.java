package dev.exclusivepool.internal.engine;

import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.internal.engine.life.PoolParts;
import dev.exclusivepool.internal.engine.life.PoolRegistry;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.Fairness;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Counts again what the engine keeps count of, and lists where the two differ. For a limiter that is at rest. */
@SuppressWarnings("GuardedBy") // its two entry points take the lock
final class Books {
    private final PoolRegistry registry;
    private final Engine engine;
    private final List<String> faults = new ArrayList<>();
    private final Set<Limit> limits = new HashSet<>();
    private final Map<Limit, Integer> held = new HashMap<>();
    private final Map<Limit, Integer> open = new HashMap<>();
    private boolean anyWantsReturns;

    private Books(Limiter limiter) {
        this.registry = limiter.registry;
        this.engine = registry.engine;
    }

    static List<String> audit(Limiter limiter) {
        Engine engine = limiter.registry.engine;
        // A cap that another pool's directory has changed takes effect at the next look, which each tick takes.
        engine.lock.run(() -> {
            for (PoolParts parts : limiter.registry.pools()) {
                for (RouteQueue queue : engine.queues.of(parts.pool)) {
                    queue.group.nodes().forEach(node -> engine.placement.limitOf(queue.user, node));
                }
            }
        });
        return engine.lock.get(() -> new Books(limiter).audit());
    }

    /** Whether an event has failed halfway, which only a test of that may cause. */
    static boolean wereDamaged(Limiter limiter) {
        EngineLock lock = limiter.registry.engine.lock;
        return lock.get(() -> limiter.registry.repairs > 0 || lock.takeDamage());
    }

    static int usersRemembered(Limiter limiter) {
        return limiter.registry.engine.lock.get(() -> limiter.registry.pools().stream()
                .mapToInt(parts -> parts.users.all().size())
                .sum());
    }

    static int groupsOn(Limiter limiter, String node) {
        Engine engine = limiter.registry.engine;
        return engine.lock.get(
                () -> engine.placement.groupsOn(engine.capacity.node(node)).size());
    }

    /** One line for each slot and queue, for a failure's message. */
    static String describe(Limiter limiter) {
        Engine engine = limiter.registry.engine;
        return engine.lock.get(() -> {
            StringBuilder text = new StringBuilder(" " + limiter.caps());
            for (PoolParts parts : limiter.registry.pools()) {
                text.append("%n a pool holds %d of %d".formatted(parts.pool.maximum.held, parts.pool.maximum.cap));
                engine.slots
                        .of(parts.pool)
                        .forEach(slot -> text.append("%n  %s@%s %s"
                                .formatted(slot.user(), slot.node(), slot.isFree() ? "FREE" : slot.phase)));
                engine.queues
                        .of(parts.pool)
                        .forEach(queue -> text.append("%n  %d wait for %s on %s with %s, since %d ms"
                                .formatted(
                                        queue.size,
                                        queue.user.name,
                                        queue.group.describe(),
                                        engine.order.placeRank(queue),
                                        (engine.lock.now() - queue.head().since) / 1_000_000)));
            }
            return text.toString();
        });
    }

    private List<String> audit() {
        for (Limit node : engine.capacity.nodes()) {
            limits.add(node);
            limits.addAll(node.users());
        }
        registry.pools().forEach(parts -> limits.add(parts.pool.maximum));
        engine.slots.all().forEach(this::count);
        registry.pools().forEach(this::audit);
        for (Limit limit : limits) {
            require(limit.held == held.getOrDefault(limit, 0), "held has drifted under " + limit.kind);
            require(limit.open == open.getOrDefault(limit, 0), "open has drifted under " + limit.kind);
            anyWantsReturns |= limit.isOver();
        }
        require(
                engine.lock.wantsReturns == anyWantsReturns,
                anyWantsReturns ? "returns are not watched" : "returns are watched in vain");
        return faults;
    }

    private void count(Slot slot) {
        boolean holds = slot.phase != Slot.Phase.CLOSING;
        User owner = engine.slots.ownerOf(slot);
        require(List.of(owner.slots).contains(slot) == holds, "a user's slots have drifted");
        require(
                slot.user().equals(owner.name)
                        && (owner.name.equals(slot.place.user.user)
                                || (owner.isProber && Capacity.MONITORS.equals(slot.place.user.user))),
                "a slot is counted for another user");
        require(!slot.isFree() || (slot.phase == Slot.Phase.OPEN && slot.retiring == null), "free but unusable");
        require(!slot.isFree() || !slot.place.isOver(), "a connection is free above a limit");
        require(!slot.isWithEngine() || slot.phase != Slot.Phase.OPEN || owner.isProber, "the engine has kept a slot");
        require(limits.contains(slot.place.user) && limits.contains(slot.place.node), "a slot's limit is forgotten");
        for (Limit limit : List.of(slot.place.user, slot.place.node, slot.pool.maximum)) {
            if (slot.place.isUnder(limit)) {
                held.merge(limit, holds ? 1 : 0, Integer::sum);
                open.merge(limit, slot.phase == Slot.Phase.PLANNED ? 0 : 1, Integer::sum);
            }
        }
    }

    private void audit(PoolParts parts) {
        Pool pool = parts.pool;
        Set<RouteQueue> queues = engine.queues.of(pool);
        anyWantsReturns |=
                !queues.isEmpty() || pool.stage == Pool.Stage.DRAINING || (pool.suspended && !pool.isShutdown());
        require(pool.waiting == queues.stream().mapToInt(each -> each.size).sum(), "the pool's waiters have drifted");
        for (PoolNodes.Entry entry : parts.nodes.entries()) {
            require(
                    entry.node().slots
                            == engine.slots.of(pool).stream()
                                    .filter(slot -> slot.node == entry.node() && slot.place.held)
                                    .count(),
                    "a node's slots have drifted");
        }
        for (User user : parts.users.all()) {
            int waiting =
                    engine.queues.of(user).stream().mapToInt(each -> each.size).sum();
            require(
                    user.waiting == waiting && user.admitted <= waiting && (waiting == 0 || user.admitted > 0),
                    "a user's waiters have drifted");
            require(
                    user.slots.length + waiting > 0
                            || user == parts.users.defaultUser
                            || parts.profiles.asksDirectory(user.key),
                    "an unused user stays");
        }
        for (Slot slot : engine.slots.of(pool)) {
            User owner = engine.slots.ownerOf(slot);
            require(!slot.place.held || parts.users.find(owner.key) == owner, "a slot's user is forgotten");
        }
        queues.forEach(queue -> audit(parts, queue));
    }

    private void audit(PoolParts parts, RouteQueue queue) {
        User user = queue.user;
        require(queue.size > 0 && parts.users.find(user.key) == user, "a queue is empty, or its user is forgotten");
        require(
                queue.promised >= 0
                        && queue.promised
                                <= engine.slots.of(user.pool).stream()
                                        .filter(engine.queues::isPromised)
                                        .count(),
                "promised has drifted");
        if (!queue.isNeedy() || user.profile == null) {
            return;
        }
        for (Slot slot : engine.slots.ofLogin(user, queue.group)) {
            boolean usable = engine.slots.ownerOf(slot) == user || engine.placement.mayTakeOver(slot.node, user);
            require(!slot.isFree() || !usable, "a waiter lacks a connection while one of its login is free");
        }
        for (PoolNode node : queue.group.nodes()) {
            // A back-off or a rest that has just ended is noticed at the next tick.
            if (node.isFailing()
                    || user.rejectionAt(node) != null
                    || !node.mayAttempt(engine.lock.now(), true)
                    || !engine.placement.admits(node, user)) {
                continue;
            }
            require(engine.order.placeRank(queue) != null, "a needy queue stands in no line");
            Limit full = parts.diagnosis.blocker(user, node);
            require(
                    full != null
                            || !node.mayAttempt(engine.lock.now() - PoolParts.TICK, true)
                            || node.hasAttempt()
                            || node.state() != NodeStatus.State.UP,
                    "a queue waits although there is room");
            boolean onlyOneIsFull = node.limit.isFull() != user.pool.maximum.isFull();
            for (Slot slot : full != null && onlyOneIsFull ? engine.slots.all() : Set.<Slot>of()) {
                require(
                        !slot.isFree()
                                || !slot.place.isUnder(full)
                                || engine.lock.now() - slot.returnedAt <= 2 * Fairness.TURN,
                        "capacity is stranded under " + full.kind);
            }
        }
    }

    private void require(boolean condition, String fault) {
        if (!condition) {
            faults.add(fault);
        }
    }
}
