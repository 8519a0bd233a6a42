package dev.exclusivepool.internal.engine.life;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Job;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.Text;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;

/** Closes a pool. */
public final class Shutdown {
    /** How long it waits for logins, checks and closes. One that outlasts it still counts until it ends. */
    private static final long CLOSING_WAIT = SECONDS.toNanos(5);

    private static final long SILENT_WAIT = SECONDS.toNanos(1);

    private final PoolRegistry registry;
    private final Engine engine;
    private final EngineLock lock;
    private final PoolParts parts;
    private final Pool pool;
    private final List<BooleanSupplier> otherWork = new CopyOnWriteArrayList<>();

    public Shutdown(PoolRegistry registry, PoolParts parts) {
        this.registry = registry;
        this.engine = registry.engine;
        this.lock = engine.lock;
        this.parts = parts;
        this.pool = parts.pool;
    }

    public void alsoAwait(BooleanSupplier stillWorking) {
        otherWork.add(stillWorking);
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    public void drain() {
        lock.run(() -> pool.advanceTo(Pool.Stage.DRAINING));
    }

    /** Waits until the deadline for waiters and for other threads' work in progress, then cancels and closes everything. */
    @SuppressWarnings("GuardedBy") // takes the lock
    public void close(long deadline) {
        drain();
        awaitWork(deadline);
        lock.run(this::cancelAll);
        boolean interrupted = Thread.interrupted();
        lock.awaitQuietly(() -> engine.slots.of(pool).isEmpty(), lock.scheduler.now() + CLOSING_WAIT);
        if (lock.get(() -> registry.remove(parts))) {
            lock.scheduler.release();
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    /** A session tells nobody when its holder falls idle, so it is asked again at each tick. */
    @SuppressWarnings("GuardedBy") // takes the lock
    private void awaitWork(long deadline) {
        long logAt = lock.scheduler.now() + SILENT_WAIT;
        for (long now = lock.scheduler.now();
                now < deadline && !Thread.currentThread().isInterrupted();
                now = lock.scheduler.now()) {
            boolean between = otherWork.stream().anyMatch(BooleanSupplier::getAsBoolean);
            // Both at one moment, or a waiter who is served in between would be missed.
            List<Slot> held = new ArrayList<>();
            boolean waiters = lock.get(() -> {
                held.addAll(heldByOthers());
                return pool.waiting > 0;
            });
            List<Slot> working = held.stream()
                    .filter(slot -> slot.isForTask()
                            || slot.holder() == null
                            || slot.session().isWorking())
                    .toList();
            // Asked again, since a holder may have given its connection back meanwhile.
            if (working.isEmpty()
                    && !waiters
                    && !between
                    && otherWork.stream().noneMatch(BooleanSupplier::getAsBoolean)) {
                return;
            }
            if (now >= logAt && !held.isEmpty()) {
                logAt = Scheduler.NEVER;
                EngineLock.LOG.info(
                        "Pool '{}' is shutting down, and waits for {}",
                        pool.name(),
                        Text.list((working.isEmpty() ? held : working)
                                .stream().map(Shutdown::describe).toList()));
            }
            lock.awaitQuietly(
                    () -> (waiters || !held.isEmpty())
                            && pool.waiting == 0
                            && heldByOthers().isEmpty(),
                    Math.min(deadline, now + PoolParts.TICK));
        }
    }

    @GuardedBy(HELD)
    private List<Slot> heldByOthers() {
        List<Slot> held = new ArrayList<>();
        for (Slot slot : engine.slots.of(pool)) {
            if (slot.isActive() && slot.holder() != Thread.currentThread() && !engine.slots.ownerOf(slot).isProber) {
                held.add(slot);
            }
        }
        return held;
    }

    private static String describe(Slot slot) {
        Thread holder = slot.holder();
        return (holder == null ? "a task" : "thread " + Text.nameOf(holder)) + " (user '" + slot.user() + "' on "
                + slot.node() + ")";
    }

    @GuardedBy(HELD)
    private void cancelAll() {
        pool.advanceTo(Pool.Stage.CLOSED);
        Failure failure = new Failure(
                Reason.SHUT_DOWN, "Pool '" + pool.name() + "' was shut down before the work had finished", null);
        for (RouteQueue queue : List.copyOf(engine.queues.of(pool))) {
            engine.queues.refuseAll(queue, failure);
        }
        parts.questions.reviewAll();
        for (Slot slot : List.copyOf(engine.slots.of(pool))) {
            Job login = slot.phase == Slot.Phase.OPENING && slot.overdue ? engine.slots.recordOf(slot).job : null;
            engine.slots.retire(slot, CloseReason.SHUTDOWN);
            if (login != null) {
                lock.inBackground(login::interrupt);
            } else if (engine.slots.revoke(slot, slot.loanId(), CloseReason.SHUTDOWN, failure)) {
                lock.defer(() -> EngineLock.LOG.warn(
                        "Pool '{}' is closing a connection that is still in use by {}", pool.name(), describe(slot)));
            }
        }
    }
}
