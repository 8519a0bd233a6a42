package dev.exclusivepool.internal.engine;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Connector;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolObserver;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.PoolSnapshot.Counts;
import dev.exclusivepool.PoolStatistics;
import dev.exclusivepool.PoolStatistics.ReadFallback;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.life.PoolParts;
import dev.exclusivepool.internal.engine.life.Shutdown;
import dev.exclusivepool.internal.engine.match.Diagnosis;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.model.Destination;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.report.Snapshots;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.user.Router;
import dev.exclusivepool.internal.engine.user.UserGate;
import dev.exclusivepool.internal.node.NodePolicy;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** One pool, as the layers above the engine see it. */
@SuppressWarnings("GuardedBy") // the lambdas run under the lock that they are given to
public final class SlotPool {
    public final UserGate gate;

    final PoolParts parts;

    private final Limiter limiter;
    private final Engine engine;
    private final EngineLock lock;
    private final Pool pool;
    private final Router router;
    private final Borrowing borrowing;
    private final Operations operations;
    private final Shutdown shutdown;
    private final Snapshots snapshots;
    private volatile @Nullable ExclusivePool<?> published;

    private SlotPool(Connector<?> connector, PoolSettings settings, NodePolicy policy) {
        RealtimeLimiter given = settings.limiter();
        if (given != null && !(given instanceof Limiter)) {
            throw new IllegalArgumentException("The limiter must come from Pools.limiter, but is a "
                    + given.getClass().getName());
        }
        this.limiter = given == null ? new Limiter(Caps.off()) : (Limiter) given;
        this.engine = limiter.registry.engine;
        this.lock = engine.lock;
        this.gate = settings.users().directory() instanceof UserGate own ? own : new UserGate() {};
        this.pool = new Pool(lock, connector, settings);
        this.parts = new PoolParts(engine, pool, policy);
        this.router = new Router(pool, parts.profiles, parts.nodes, parts.users, () -> limiter.resolver);
        this.borrowing = new Borrowing(engine, parts, router);
        this.operations = new Operations(engine, parts, router);
        this.shutdown = new Shutdown(limiter.registry, parts);
        this.snapshots = new Snapshots(engine);
    }

    /** Opens the first connections, or throws and leaves nothing behind. */
    public static SlotPool open(Connector<?> connector, PoolSettings settings, NodePolicy policy) {
        SlotPool slots = new SlotPool(connector, settings, policy);
        Startup startup = new Startup(slots.limiter.registry, slots.parts);
        boolean started = false;
        try {
            startup.register();
            startup.connect(slots.borrowing);
            started = true;
            return slots;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new PoolException(Reason.INTERRUPTED, "Interrupted while starting pool '" + settings.name() + "'", e);
        } finally {
            if (!started) {
                slots.close(0);
            }
        }
    }

    /** Lists the pool in its limiter's {@code pools()} until it has closed. */
    public void publish(ExclusivePool<?> face) {
        published = face;
        limiter.publish(face);
    }

    public PoolSettings settings() {
        return pool.settings;
    }

    public RealtimeLimiter limiter() {
        return limiter;
    }

    public Scheduler scheduler() {
        return lock.scheduler;
    }

    /** The thread's route, completed by the resolver. */
    public Route ambientRoute() {
        return router.complete(Route.open());
    }

    /** Null if the route leaves the user open. */
    public @Nullable String userOf(Route route) {
        return route.hasUser() ? router.nameOf(router.keyOf(route)) : null;
    }

    /** The node's canonical name, or null if the route leaves it open. */
    public @Nullable String nodeOf(Route route) {
        String node = route.nodeName();
        return node == null ? null : router.canonical(node);
    }

    /** Waits at most the connection timeout. {@code ambient} comes from {@link #ambientRoute}. */
    public Lease borrow(Route ambient) {
        return borrow(ambient, null, null, 0);
    }

    /** Likewise, for a caller who has used up some of its timeout, or prefers {@linkplain Lease#noteModes modes}. */
    public Lease borrow(Route ambient, @Nullable Credentials credentials, @Nullable Object modes, long waitedNanos) {
        Object key = keyOf(ambient, credentials);
        return borrowing.borrow(ambient, key, router.groupOf(ambient, key), Waiter.Priority.NEW, modes, waitedNanos);
    }

    private Object keyOf(Route ambient, @Nullable Credentials credentials) {
        Object key = credentials == null ? router.keyOf(ambient) : router.keyOf(ambient, credentials);
        if (key instanceof String name) {
            gate.admit(name);
        }
        return key;
    }

    /** Lends only a connection that was opened with these very credentials, unless they are the shared login's. */
    public Lease borrow(Route ambient, Credentials credentials) {
        return borrow(ambient, credentials, null, 0);
    }

    /**
     * For work that has had a connection before. It goes before the user's new work, and is not refused for a flood, for max-waiting or while the pool drains.
     *
     * @param node where it must run, or null for wherever the route leads now
     * @param waitedNanos how much of the connection timeout the caller has used up
     */
    public Lease borrowAgain(
            Route ambient,
            @Nullable Credentials credentials,
            @Nullable String node,
            @Nullable Object modes,
            long waitedNanos) {
        return borrowing.borrowAgain(ambient, keyOf(ambient, credentials), node, modes, waitedNanos);
    }

    /**
     * Whether a borrow would only have to wait its turn: the user is known, and has a sound connection to wait for. It takes no lock, and throws what {@link #borrow} would throw at once.
     */
    public boolean canServe(Route ambient) {
        return borrowing.canServe(ambient, keyOf(ambient, null));
    }

    /** Has a shutdown wait, within its grace, for work that holds no connection just now. It is asked at each tick. */
    public void awaitOnShutdown(BooleanSupplier stillWorking) {
        shutdown.alsoAwait(stillWorking);
    }

    public Destination resolve(Route route) {
        Route complete = router.complete(route);
        Object key = keyOf(complete, null);
        return router.destination(complete, key, router.groupOf(complete, key));
    }

    /** For a task on the caller's thread, which queues without a deadline except as promise 5 says. */
    public Lease borrowForTask(Destination to) {
        return borrowing.borrowForTask(to);
    }

    /** Whether a task may run on the connection that it has got. If not, its standby lacks a write that it must see. */
    public boolean admits(Lease lease, Route route) {
        return !route.isReplica() || parts.nodes.policy.admitsRead(route, lease.node(), lease.user(), lease.session());
    }

    /** For work that was admitted, and has given back a connection that would not do. */
    public void submitAgain(Waiter waiter) {
        waiter.priority = Waiter.Priority.BEGUN;
        borrowing.submit(List.of(waiter));
    }

    /** Admits all of the waiters or, by throwing, none. Each then gets exactly one answer unless it is withdrawn. */
    public void submit(List<? extends Waiter> waiters) {
        borrowing.submit(waiters);
    }

    /** Whether the calling thread holds one of this pool's connections. */
    public boolean isHeldByCaller() {
        return lock.get(borrowing::isHeldByCaller);
    }

    /** Takes a waiter out of its queue, if it is still there. */
    public void withdraw(Waiter waiter) {
        lock.run(() -> engine.queues.withdraw(waiter, Reason.INTERRUPTED));
    }

    /** For a waiter whose own timeout has passed: counts that, and says what it waits for. Null if it is not waiting. */
    public @Nullable String explainTimeout(Waiter waiter) {
        return lock.get(() -> {
            RouteQueue queue = engine.queues.of(waiter);
            if (queue == null) {
                return null;
            }
            Diagnosis.Finding finding = parts.diagnosis.examine(queue);
            pool.counters.timedOut(finding.bottleneck());
            lock.defer(() -> waiter.endWait(Reason.TASK_TIMEOUT));
            return parts.diagnosis.brief(queue, finding);
        });
    }

    public Counts counts() {
        return lock.get(() -> snapshots.counts(pool));
    }

    public PoolSnapshot snapshot() {
        return lock.get(() -> snapshots.ofPool(parts)).get();
    }

    public PoolStatistics statistics(Map<TaskOutcome, Long> tasks) {
        Map<ReadFallback, Long> fallbacks = parts.nodes.policy.readFallbacks();
        return lock.get(() -> pool.counters.toStatistics(tasks, fallbacks));
    }

    public Map<String, NodeStatus> nodes() {
        return lock.get(() -> snapshots.ofNodes(parts, List.of()));
    }

    /** Asks the node which of its sessions wait for which, if it can tell. */
    public CompletableFuture<Map<String, List<String>>> blockers(String node, Duration timeout) {
        boolean knows = engine.slots.of(pool).stream()
                .anyMatch(slot -> slot.isEstablished()
                        && slot.node().equals(node)
                        && slot.session().knowsBlockers());
        return knows
                ? parts.questions.ask(node, session -> session.blockers(timeout))
                : CompletableFuture.completedFuture(Map.of());
    }

    public Map<String, NodeStatus> checkNodes(Duration timeout) {
        return operations.checkNodes(timeout);
    }

    public void resize(@Nullable Integer minimum, @Nullable Integer maximum, @Nullable Duration idleTimeout) {
        operations.resize(minimum, maximum, idleTimeout);
    }

    public void evict(String user) {
        operations.evict(user);
    }

    public boolean endHolder(long id) {
        return operations.endHolder(id);
    }

    public void drainNode(String node, boolean drained) {
        operations.drainNode(node, drained);
    }

    public void addNode(String node) {
        operations.addNode(node);
    }

    public void removeNode(String node) {
        operations.removeNode(node);
    }

    public boolean suspend(Duration grace) {
        return operations.suspend(grace);
    }

    public void resume() {
        operations.resume();
    }

    public void observe(@Nullable PoolObserver observer) {
        operations.observe(observer);
    }

    public boolean isShutdown() {
        return pool.isShutdown();
    }

    /** Refuses new work from now on. */
    public void drain() {
        shutdown.drain();
    }

    /** Waits for admitted work until the given time of the {@link #scheduler}, then cancels the rest and closes. */
    public void close(long deadline) {
        shutdown.close(deadline);
        ExclusivePool<?> face = published;
        if (face != null) {
            limiter.withdraw(face);
        }
        lock.assertNoLogicError();
    }
}
