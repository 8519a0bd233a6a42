package dev.exclusivepool.internal.engine;

import dev.exclusivepool.Caps;
import dev.exclusivepool.internal.engine.life.PoolRegistry;
import dev.exclusivepool.internal.engine.limit.CapSource;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.limit.Need;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.report.NeedSurvey;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What a {@link CapSource} that talks to a store may do with its limiter. What follows {@link #caps} needs the lock, which {@link #run} and {@link #get} take. */
@SuppressWarnings("GuardedBy") // its callers have a name of their own for the lock
public final class BudgetAccess {
    private final PoolRegistry registry;
    private final Engine engine;

    BudgetAccess(PoolRegistry registry) {
        this.registry = registry;
        this.engine = registry.engine;
    }

    public void run(Runnable event) {
        engine.lock.run(event);
    }

    public <T extends @Nullable Object> T get(Supplier<T> event) {
        return engine.lock.get(event);
    }

    /** Waits for a condition, which is tested under the lock after each {@link #placesChanged}. An interrupt stays set. */
    public void await(BooleanSupplier condition, long deadline) {
        engine.lock.awaitQuietly(condition, deadline);
    }

    /** When the lock was last taken. */
    public long now() {
        return engine.lock.now();
    }

    public Caps caps() {
        return engine.capacity.caps;
    }

    public void defer(Runnable action) {
        engine.lock.defer(action);
    }

    public void applyCaps(Caps caps) {
        registry.applyCaps(caps);
    }

    public List<Need> needs() {
        return NeedSurvey.of(engine, registry.pools());
    }

    /** Over all instances. */
    public int capOf(String node, @Nullable String user, @Nullable Integer ownCap) {
        return user == null ? engine.capacity.nodeCap(node) : engine.capacity.userCap(user, ownCap);
    }

    public int openUnder(String node, @Nullable String user) {
        Limit limit = limit(node, user);
        return limit == null ? 0 : limit.open;
    }

    /** Has the engine ask the source again what one cap allows. */
    public void refresh(String node, @Nullable String user) {
        Limit limit = limit(node, user);
        if (limit != null) {
            engine.capacity.refresh(limit);
        }
    }

    /** The store has answered, or has failed to. */
    public void placesChanged() {
        registry.pools().forEach(parts -> engine.agenda.toRefill.add(parts.pool));
        engine.lock.signalProgress();
    }

    private @Nullable Limit limit(String node, @Nullable String user) {
        Limit limit = engine.capacity.node(node);
        return limit == null || user == null ? limit : engine.capacity.user(limit, user);
    }
}
