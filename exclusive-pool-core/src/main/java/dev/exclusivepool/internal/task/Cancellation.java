package dev.exclusivepool.internal.task;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.exclusivepool.internal.engine.runtime.Scheduler;

/**
 * Stops a running task in rounds, repeated because a cancel can reach the server before the statement does. If the task
 * will not let go, its connection is closed under it.
 */
final class Cancellation implements Runnable {
    /** The first round does not interrupt: a cancel is gentler, and an interrupt closes some drivers' files. */
    private static final long FIRST_PAUSE = MILLISECONDS.toNanos(100);

    private static final long GIVE_UP_AFTER = SECONDS.toNanos(5);

    private final Run<?, ?> run;
    private final Scheduler scheduler;
    private final long began;
    private final Runnable nextRound;
    private boolean first = true;

    Cancellation(Run<?, ?> run, Scheduler scheduler) {
        this.run = run;
        this.scheduler = scheduler;
        this.began = scheduler.now();
        this.nextRound = () -> scheduler.execute(this);
    }

    @Override
    public void run() {
        if (!first && scheduler.now() >= began + GIVE_UP_AFTER) {
            run.abandon();
        } else if (run.cancelOnce(!first)) {
            long now = scheduler.now();
            long pause = FIRST_PAUSE + (first ? 0 : now - began);
            first = false;
            scheduler.schedule(Math.min(now + pause, began + GIVE_UP_AFTER), nextRound);
        }
    }
}
