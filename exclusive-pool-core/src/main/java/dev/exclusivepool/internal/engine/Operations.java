package dev.exclusivepool.internal.engine;

import static java.util.Objects.requireNonNull;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolObserver;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.life.PoolParts;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.match.Slots;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.SlotRecord;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.report.Snapshots;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.Text;
import dev.exclusivepool.internal.engine.user.Router;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What an operator does to a running pool. Each method takes the lock. */
@SuppressWarnings("GuardedBy") // every body runs under the lock that it takes
final class Operations {
    private final Engine engine;
    private final EngineLock lock;
    private final Slots slots;
    private final PoolParts parts;
    private final Pool pool;
    private final Router router;

    Operations(Engine engine, PoolParts parts, Router router) {
        this.engine = engine;
        this.lock = engine.lock;
        this.slots = engine.slots;
        this.parts = parts;
        this.pool = parts.pool;
        this.router = router;
    }

    void resize(@Nullable Integer minimum, @Nullable Integer maximum, @Nullable Duration idleTimeout) {
        require(minimum == null || minimum >= 0, "minimum must be at least 0, but is " + minimum);
        require(maximum == null || maximum >= 1, "maximum must be at least 1, but is " + maximum);
        require(
                idleTimeout == null || idleTimeout.compareTo(PoolSettings.SHORTEST_IDLE_TIMEOUT) >= 0,
                "idleTimeout must be at least 10 seconds, but is " + idleTimeout);
        lock.run(() -> {
            String before = sizes();
            pool.resize(minimum, maximum, idleTimeout);
            pool.applySizes(engine.capacity);
            engine.agenda.toRefill.add(pool);
            if (!sizes().equals(before)) {
                log("changed from " + before + " to " + sizes());
            }
        });
    }

    private String sizes() {
        return "minimum " + pool.minimum + ", maximum " + pool.maximum.cap + ", idle timeout "
                + Scheduler.nanos(pool.idleTimeout) / 1_000_000 + " ms";
    }

    void evict(String given) {
        String name = requireNonNull(Route.user(given).userName());
        lock.run(() -> {
            Set<User> users = new LinkedHashSet<>();
            Stream.ofNullable(parts.users.find(parts.profiles.keyOf(name))).forEach(users::add);
            slots.of(pool).stream()
                    .map(slots::ownerOf)
                    .filter(user -> user.key instanceof Credentials && user.name.equals(name))
                    .forEach(users::add);
            users.forEach(parts.lookUps::evict);
            log("evicted user '" + name + "'");
        });
    }

    boolean endHolder(long id) {
        return lock.get(() -> {
            Failure failure =
                    new Failure(Reason.TASK_FAILED, "An operator of pool '" + pool.name() + "' ended the task", null);
            for (Slot slot : List.copyOf(slots.of(pool))) {
                if (slots.revoke(slot, id, CloseReason.EVICTED, failure)) {
                    log("ended a holder of user '" + slot.user() + "' on " + slot.node());
                    return true;
                }
            }
            return false;
        });
    }

    void drainNode(String node, boolean drained) {
        String name = router.canonical(spelt(node));
        lock.run(() -> {
            parts.nodes.drain(existing(name), drained);
            log((drained ? "drains " : "uses again ") + name);
        });
    }

    void addNode(String node) {
        String name = pool.connector.canonicalNode(spelt(node));
        lock.run(() -> {
            require(!pool.isShutdown(), "Pool '" + pool.name() + "' is shut down");
            parts.nodes.requireRoomToWatch(name, engine.capacity.caps);
            parts.nodes.admit(name);
            log("has the node " + name + " now");
        });
    }

    void removeNode(String node) {
        String name = router.canonical(spelt(node));
        lock.run(() -> {
            parts.nodes.remove(existing(name));
            log("no longer has the node " + name);
        });
    }

    private PoolNodes.Entry existing(String name) {
        PoolNodes.Entry entry = parts.nodes.find(name);
        require(!pool.isShutdown(), "Pool '" + pool.name() + "' is shut down");
        require(
                entry != null,
                "Pool '" + pool.name() + "' has no node '" + name + "'. Its nodes are "
                        + Text.list(parts.nodes.names()));
        return requireNonNull(entry);
    }

    private static String spelt(String node) {
        return requireNonNull(Route.node(node).nodeName());
    }

    boolean suspend(Duration grace) {
        lock.run(() -> {
            pool.setSuspended(true);
            for (Slot slot : List.copyOf(slots.of(pool))) {
                if (slot.tryTake()) {
                    slots.close(slot, CloseReason.SUSPENDED);
                }
            }
        });
        return lock.awaitQuietly(() -> slots.of(pool).isEmpty(), lock.scheduler.now() + Scheduler.nanos(grace));
    }

    void resume() {
        lock.run(() -> {
            pool.setSuspended(false);
            engine.agenda.toRefill.add(pool);
        });
    }

    /** The observer hears of the logins that it has missed, since meters are bound after a pool has filled. */
    void observe(@Nullable PoolObserver observer) {
        lock.run(() -> {
            pool.observer = observer;
            for (Slot slot : slots.of(pool)) {
                Duration took = slots.recordOf(slot).loginTime;
                if (observer != null && slot.isEstablished()) {
                    lock.defer(() -> observer.loggedIn(slot.node(), took));
                }
            }
        });
    }

    Map<String, NodeStatus> checkNodes(Duration timeout) {
        List<PoolNode> asked = new ArrayList<>();
        long askedAt = lock.get(() -> {
            if (pool.stage == Pool.Stage.RUNNING) {
                parts.nodes.entries().stream()
                        .filter(this::ask)
                        .map(PoolNodes.Entry::node)
                        .forEach(asked::add);
            }
            return lock.now();
        });
        lock.awaitQuietly(
                () -> {
                    asked.removeIf(node -> node.heardAt() >= askedAt);
                    return asked.isEmpty();
                },
                askedAt + Scheduler.nanos(timeout));
        return lock.get(() -> new Snapshots(engine).ofNodes(parts, asked));
    }

    /** Returns whether an answer can be expected. A node whose connections are all in use is speaking for itself. */
    private boolean ask(PoolNodes.Entry entry) {
        PoolNode node = entry.node();
        boolean inUse = false;
        for (Slot slot : node.isDown() ? Set.<Slot>of() : slots.on(node.limit)) {
            if (slot.node == node) {
                if (slot.phase == Slot.Phase.CHECKING && slots.recordOf(slot).check != SlotRecord.Check.UPKEEP) {
                    return true;
                }
                if (slot.tryTake()) {
                    slots.check(slot, SlotRecord.Check.ROUTINE);
                    return true;
                }
                inUse |= slot.isEstablished();
            }
        }
        if (inUse || !pool.isAwake()) {
            return false;
        }
        node.inDoubt = true;
        return parts.replenisher.probe(entry, true);
    }

    private void log(String what) {
        lock.defer(() -> EngineLock.LOG.info("Pool '{}' {}", pool.name(), what));
    }

    private static void require(boolean condition, String message) {
        if (!condition) {
            throw new IllegalArgumentException(message);
        }
    }
}
