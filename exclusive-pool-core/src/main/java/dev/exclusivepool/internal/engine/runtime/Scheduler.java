package dev.exclusivepool.internal.engine.runtime;

import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * The engine's clock and threads. {@link #execute} runs work that may block. Neither it nor {@link #schedule} ever
 * refuses: both wait out a full heap. What a job or action throws is logged, and disturbs no other.
 */
public interface Scheduler extends Executor {
    long NEVER = Long.MAX_VALUE;

    /** Nanoseconds from zero, so that times compare with {@code <}. */
    long now();

    /** Parks this thread until the time or an unpark, or for no reason. */
    void parkUntil(long time);

    /** Ends a borrower's {@link #parkUntil}. */
    default void unpark(Thread thread) {
        LockSupport.unpark(thread);
    }

    /** Runs a short action that does not block. Returns a way to call it off. */
    Runnable schedule(long time, Runnable action);

    /** A pool starts to use this scheduler. */
    default void retain() {}

    /** A pool has closed. After the last one, what was scheduled is dropped, and no thread remains. */
    default void release() {}

    /** Clamped to decades, so that adding it to a time cannot overflow. */
    static long nanos(Duration duration) {
        return Math.min(TimeUnit.NANOSECONDS.convert(duration), NEVER / 8);
    }

    /** The pause after an {@link OutOfMemoryError}, before a step that must not be lost is tried again. */
    static void awaitMemory() {
        LockSupport.parkNanos(10_000_000);
    }
}
