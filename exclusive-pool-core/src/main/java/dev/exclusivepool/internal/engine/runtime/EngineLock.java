package dev.exclusivepool.internal.engine.runtime;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.ExclusivePool;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One limiter's lock, its coarse clock, and the actions that are put off until the lock is released. */
public final class EngineLock {
    /** Stands for this lock in {@code @GuardedBy}. Error Prone resolves the name in each file, so it is one that all know. */
    public static final String HELD = "Object.class";

    public static final Logger LOG = LoggerFactory.getLogger(ExclusivePool.class);

    private static final int ATTEMPTS_WITH_FULL_HEAP = 3000;

    public final Scheduler scheduler;

    private final ReentrantLock lock = new ReentrantLock();
    private final Runnable settle;
    private volatile long now;
    /** Whether a returner must offer its slot under the lock. */
    public volatile boolean wantsReturns;

    private volatile boolean damaged;
    private volatile @Nullable Throwable logicError;

    @GuardedBy(HELD)
    private final Set<Object> reasonsToSeeReturns = new HashSet<>();

    @GuardedBy(HELD)
    private final List<Thread> watchers = new ArrayList<>();

    @GuardedBy(HELD)
    private @Nullable List<Runnable> deferred;

    /** @param settle ends every event, still under the lock */
    public EngineLock(Scheduler scheduler, Runnable settle) {
        this.scheduler = scheduler;
        this.settle = settle;
    }

    /**
     * When the lock was last taken, which housekeeping does at every tick. It rises strictly, so it also orders loans and
     * waits.
     */
    public long now() {
        return now;
    }

    public void run(Runnable event) {
        lock();
        try {
            event.run();
        } catch (Error e) {
            damaged = true;
            throw e;
        } finally {
            unlock();
        }
    }

    public <T extends @Nullable Object> T get(Supplier<T> event) {
        lock();
        try {
            return event.get();
        } catch (Error e) {
            damaged = true;
            throw e;
        } finally {
            unlock();
        }
    }

    private void lock() {
        long time = scheduler.now();
        lock.lock();
        now = Math.max(time, now + 1);
    }

    @SuppressWarnings("GuardedBy") // this is the lock
    private void unlock() {
        Throwable failure = null;
        try {
            settle.run();
        } catch (RuntimeException | Error e) {
            // Not thrown on: the caller's own event has taken effect.
            noteDamage(e);
            failure = e;
        }
        List<Runnable> actions = deferred;
        deferred = null;
        lock.unlock();
        for (int i = 0; actions != null && i < actions.size(); i++) {
            insist(actions.get(i));
        }
        if (failure != null) {
            report(failure);
        }
    }

    /** Runs an action that someone may be waiting for. It is tried again while the heap is full, and never throws. */
    public static void insist(Runnable action) {
        for (int attempt = 1; ; attempt++) {
            try {
                action.run();
                return;
            } catch (RuntimeException | Error e) {
                if (!(e instanceof OutOfMemoryError) || attempt == ATTEMPTS_WITH_FULL_HEAP) {
                    report(e);
                    return;
                }
                Scheduler.awaitMemory();
            }
        }
    }

    public static void report(Throwable failure) {
        try {
            LOG.error("A background job of the pool failed", failure);
        } catch (RuntimeException | Error noRoomToLog) {
            // The work that follows matters more.
        }
    }

    @GuardedBy(HELD)
    public void defer(Runnable action) {
        if (deferred == null) {
            deferred = new ArrayList<>(2);
        }
        deferred.add(action);
    }

    @GuardedBy(HELD)
    public void inBackground(Runnable job) {
        defer(() -> scheduler.execute(job));
    }

    /** Runs an event under the lock at the given time. */
    @GuardedBy(HELD)
    public void at(long time, Runnable event) {
        Runnable locked = () -> {
            try {
                run(event);
            } catch (RuntimeException e) {
                noteDamage(e);
                throw e;
            }
        };
        defer(() -> scheduler.schedule(time, () -> insist(locked)));
    }

    /** Say so before looking for free slots. */
    @GuardedBy(HELD)
    public void wantReturns(Object reason, boolean wanted) {
        if (wanted ? reasonsToSeeReturns.add(reason) : wantsReturns && reasonsToSeeReturns.remove(reason)) {
            wantsReturns = !reasonsToSeeReturns.isEmpty();
        }
    }

    /** An event has stopped halfway. A full heap can cause that anywhere; an exception is a bug. */
    public void noteDamage(Throwable cause) {
        damaged = true;
        if (cause instanceof RuntimeException || cause instanceof AssertionError) {
            logicError = cause;
        }
    }

    /** A repair keeps production going, but must not hide a bug from a test: with assertions on, this throws it, once. */
    public void assertNoLogicError() {
        Throwable error = logicError;
        logicError = null;
        if (error != null && EngineLock.class.desiredAssertionStatus()) {
            throw new AssertionError("The pool has repaired its books after a bug", error);
        }
    }

    /** Whether an event has stopped halfway since the last call. */
    public boolean takeDamage() {
        boolean was = damaged;
        if (was) {
            damaged = false;
        }
        return was;
    }

    /** Waits for a condition, which is tested under the lock after each {@link #signalProgress}. */
    @SuppressWarnings("GuardedBy") // takes the lock
    public boolean await(BooleanSupplier condition, long deadline) throws InterruptedException {
        Thread thread = Thread.currentThread();
        while (true) {
            lock();
            try {
                watchers.remove(thread);
                if (condition.getAsBoolean()) {
                    return true;
                }
                if (Thread.interrupted()) {
                    throw new InterruptedException();
                }
                if (now >= deadline) {
                    return false;
                }
                watchers.add(thread);
            } finally {
                unlock();
            }
            scheduler.parkUntil(deadline);
        }
    }

    /** An interrupt ends the wait like the deadline, and stays set. */
    public boolean awaitQuietly(BooleanSupplier condition, long deadline) {
        try {
            return await(condition, deadline);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    @GuardedBy(HELD)
    public void signalProgress() {
        if (!watchers.isEmpty()) {
            for (Thread thread : watchers) {
                defer(() -> LockSupport.unpark(thread));
            }
            watchers.clear();
        }
    }
}
