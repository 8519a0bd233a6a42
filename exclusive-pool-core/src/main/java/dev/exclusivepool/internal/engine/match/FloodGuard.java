package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.util.Collections;
import java.util.Comparator;

/** Keeps one user's flood from blocking all of an application's threads, by refusing from the longest queue. */
public final class FloodGuard {
    /** A burst that drains in this time is not refused. */
    private static final long BURST = SECONDS.toNanos(1);
    /** Before this, too few have been served to tell how fast a queue drains. */
    private static final long FIRST_LOOK = MILLISECONDS.toNanos(150);

    private static final long NEXT_LOOK = MILLISECONDS.toNanos(25);

    private final Engine engine;
    private final EngineLock lock;
    private final Pool pool;
    private final Diagnosis diagnosis;
    private final int mostBlocked;

    @GuardedBy(HELD)
    private long crowdedSince = Scheduler.NEVER;

    public FloodGuard(Engine engine, Pool pool, Diagnosis diagnosis) {
        this.engine = engine;
        this.lock = engine.lock;
        this.pool = pool;
        this.diagnosis = diagnosis;
        this.mostBlocked =
                pool.settings.users().areSeveral() ? pool.settings.sizes().maxBlockedCallers() : Integer.MAX_VALUE;
    }

    @GuardedBy(HELD)
    public boolean isCrowded() {
        return pool.blocked > mostBlocked;
    }

    /** A caller has had to wait. */
    @GuardedBy(HELD)
    public void callerBlocked() {
        if (isCrowded() && crowdedSince == Scheduler.NEVER) {
            crowdedSince = lock.now();
            watch();
        } else {
            shed();
        }
    }

    /** Once all threads are blocked no caller arrives, so a timer looks too. */
    @SuppressWarnings("GuardedBy") // the timer takes the lock
    @GuardedBy(HELD)
    private void watch() {
        shed();
        if (pool.blocked > mostBlocked / 2) {
            lock.at(lock.now() + NEXT_LOOK, this::watch);
        } else {
            crowdedSince = Scheduler.NEVER;
        }
    }

    @GuardedBy(HELD)
    private void shed() {
        while (isCrowded()) {
            RouteQueue longest = Collections.max(engine.queues.of(pool), Comparator.comparingInt(each -> each.blocked));
            Waiter newest = mayDrainSoon(longest) ? null : longest.newestBlocked();
            if (newest == null) {
                return;
            }
            String message = "Pool '" + pool.name() + "' refuses work for " + newest.destination
                    + ", which has the longest queue while more than " + mostBlocked + " threads are blocked: "
                    + diagnosis.brief(longest, diagnosis.examine(longest));
            pool.counters.refusedForOverload();
            engine.queues.refuse(newest, new Failure(Reason.OVERLOADED, message, null));
        }
    }

    /** A queue that is always refilled never drains, however fast it moves. */
    @GuardedBy(HELD)
    private boolean mayDrainSoon(RouteQueue queue) {
        long age = lock.now() - queue.createdAt;
        double each = (double) age / Math.max(1, queue.served + queue.user.holdsIn(queue.group));
        return lock.now() - crowdedSince < BURST && (age < FIRST_LOOK || each * queue.size <= BURST);
    }
}
