package dev.exclusivepool.internal.engine.life;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.Caps;
import dev.exclusivepool.internal.engine.match.Agenda;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** An engine and the pools that it serves. Every event ends here, with the work that it has left on the agenda. */
public final class PoolRegistry {
    public final Engine engine;

    /** A closed pool stays until its last connection has closed. */
    @GuardedBy(HELD)
    private final Map<Pool, PoolParts> pools = new LinkedHashMap<>();

    @GuardedBy(HELD)
    private final Set<Pool> closed = new HashSet<>();

    @GuardedBy(HELD)
    public long repairs;

    @SuppressWarnings("GuardedBy") // the lock runs it
    public PoolRegistry(Caps caps, Scheduler scheduler) {
        engine = new Engine(caps, scheduler, this::settle);
    }

    @GuardedBy(HELD)
    public Collection<PoolParts> pools() {
        return pools.values();
    }

    @GuardedBy(HELD)
    public void add(PoolParts parts) {
        pools.put(parts.pool, parts);
    }

    /** Returns false if that has been done. */
    @GuardedBy(HELD)
    boolean remove(PoolParts parts) {
        boolean first = pools.containsKey(parts.pool) && closed.add(parts.pool);
        if (first) {
            parts.nodes.release();
            parts.waitLimits.stop();
        }
        return first;
    }

    @GuardedBy(HELD)
    public void applyCaps(Caps caps) {
        engine.capacity.apply(caps);
        for (Pool pool : pools.keySet()) {
            pool.applySizes(engine.capacity);
            engine.queues.touchAll(pool);
            engine.agenda.toRefill.add(pool);
        }
    }

    /** Ticks until the pool has closed. The next is set first and without allocating, so that nothing can stop them. */
    @SuppressWarnings("GuardedBy") // takes the lock
    public void startTicking(PoolParts parts) {
        Scheduler scheduler = engine.lock.scheduler;
        long[] tickedAt = {scheduler.now()};
        Runnable event = () -> tickedAt[0] = tick(parts, tickedAt[0]);
        new Runnable() {

            @Override
            public void run() {
                if (parts.pool.stage != Pool.Stage.CLOSED) {
                    scheduler.schedule(scheduler.now() + PoolParts.TICK, this);
                    try {
                        engine.lock.run(event);
                    } catch (RuntimeException | Error e) {
                        engine.lock.noteDamage(e);
                        EngineLock.report(e);
                    }
                }
            }
        }.run();
    }

    @GuardedBy(HELD)
    private long tick(PoolParts parts, long tickedAt) {
        long elapsed = engine.lock.now() - tickedAt;
        if (engine.lock.takeDamage()) {
            repairs++;
            Repair.run(engine, pools.values());
            settle();
        }
        if (parts.pool.stage != Pool.Stage.CLOSED) {
            for (Slot slot : engine.slots.of(parts.pool)) {
                if (slot.holder() != null && slot.isActive()) {
                    parts.pool.counters.held(slot.user(), elapsed);
                }
            }
            parts.tick();
        }
        return engine.lock.now();
    }

    @GuardedBy(HELD)
    private void settle() {
        do {
            engine.dispatcher.match();
        } while (followUp());
        for (Pool pool : closed.isEmpty() ? List.<Pool>of() : List.copyOf(closed)) {
            if (engine.slots.of(pool).isEmpty()) {
                pools.remove(pool);
                closed.remove(pool);
            }
        }
    }

    /** Waiters have had their chance at any room by now, so only what is left fills a minimum. */
    @GuardedBy(HELD)
    private boolean followUp() {
        Agenda agenda = engine.agenda;
        boolean any = false;
        for (User user = Agenda.poll(agenda.toLookUp); user != null; user = Agenda.poll(agenda.toLookUp), any = true) {
            PoolParts parts = pools.get(user.pool);
            if (parts != null) {
                parts.lookUps.ask(user);
            }
        }
        for (Pool pool = agenda.toRefill.poll(); pool != null; pool = agenda.toRefill.poll(), any = true) {
            PoolParts parts = pools.get(pool);
            if (parts != null) {
                parts.questions.reviewAll();
                parts.replenisher.refill();
            }
        }
        any |= engine.slots.startPlanned();
        for (Slot slot = Agenda.poll(agenda.toStart); slot != null; slot = Agenda.poll(agenda.toStart)) {
            PoolParts parts = requireNonNull(pools.get(slot.pool));
            parts.jobs.start(slot);
        }
        for (User user = any ? null : agenda.maybeUnused.poll(); user != null; user = agenda.maybeUnused.poll()) {
            PoolParts parts = pools.get(user.pool);
            if (parts != null) {
                parts.lookUps.review(user);
            }
        }
        return any;
    }
}
