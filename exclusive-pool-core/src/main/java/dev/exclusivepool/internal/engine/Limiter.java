package dev.exclusivepool.internal.engine;

import dev.exclusivepool.Caps;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.LimiterSnapshot;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.RouteResolver;
import dev.exclusivepool.RouteResolvers;
import dev.exclusivepool.internal.engine.life.PoolRegistry;
import dev.exclusivepool.internal.engine.limit.CapSource;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.report.Snapshots;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.SystemScheduler;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** The {@link RealtimeLimiter}: the caps, and the engine that all of its pools share. */
public final class Limiter implements RealtimeLimiter {
    final PoolRegistry registry;

    private final Engine engine;
    /** Makes {@link #update} atomic without running the caller's function under the engine's lock. */
    private final ReentrantLock updating = new ReentrantLock();

    private final List<ExclusivePool<?>> published = new CopyOnWriteArrayList<>();
    private final List<Runnable> listeners = new CopyOnWriteArrayList<>();
    private final Map<ExclusivePool<?>, Runnable> stopFollowing = new ConcurrentHashMap<>();
    volatile @Nullable RouteResolver resolver;

    public Limiter(Caps caps) {
        this(caps, new SystemScheduler());
    }

    public Limiter(Caps caps, Scheduler scheduler) {
        this.registry = new PoolRegistry(caps, scheduler);
        this.engine = registry.engine;
    }

    /** Before the first pool opens. */
    public BudgetAccess takePlacesFrom(CapSource source) {
        engine.capacity.source = source;
        return new BudgetAccess(registry);
    }

    @Override
    public Caps caps() {
        return engine.capacity.caps;
    }

    @Override
    @SuppressWarnings("GuardedBy") // takes the lock
    public Caps update(UnaryOperator<Caps> change) {
        updating.lock();
        try {
            Caps before = caps();
            Caps after = change.apply(before);
            if (!after.equals(before)) {
                engine.lock
                        .get(() -> List.copyOf(registry.pools()))
                        .forEach(parts -> parts.nodes.requireRoomToWatch(after));
                CapSource source = engine.capacity.source;
                engine.lock.run(() -> {
                    registry.applyCaps(after);
                    source.capsChanged();
                });
                EngineLock.LOG.info("Caps changed from {} to {}", before, after);
                source.awaitAnnouncement();
            }
            return after;
        } finally {
            updating.unlock();
        }
    }

    @Override
    @SuppressWarnings("GuardedBy") // takes the lock
    public LimiterSnapshot snapshot() {
        return engine.lock.get(() -> new Snapshots(engine).ofLimiter(registry.pools()));
    }

    @Override
    public List<ExclusivePool<?>> pools() {
        return List.copyOf(published);
    }

    @Override
    public Runnable onPoolsChanged(Runnable listener) {
        listeners.add(listener);
        return () -> listeners.remove(listener);
    }

    void publish(ExclusivePool<?> pool) {
        RouteResolver own = pool.settings().users().resolver();
        stopFollowing.put(pool, RouteResolvers.follow(() -> currentRoute(own)));
        published.add(pool);
        listeners.forEach(EngineLock::insist);
    }

    /** The limiter's resolver comes first, so that a side pool's idea of a user is never taken for the application's. */
    private @Nullable Route currentRoute(@Nullable RouteResolver own) {
        RouteResolver common = resolver;
        return common != null ? common.resolve() : own != null ? own.resolve() : null;
    }

    void withdraw(ExclusivePool<?> pool) {
        Runnable stop = stopFollowing.remove(pool);
        if (stop != null) {
            stop.run();
            published.remove(pool);
            listeners.forEach(EngineLock::insist);
        }
    }

    @Override
    public void resolveUsersWith(@Nullable RouteResolver resolver) {
        this.resolver = resolver;
    }

    @Override
    public String toString() {
        return "RealtimeLimiter[" + caps() + "]";
    }
}
