package dev.exclusivepool.internal.task;

import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.util.Collections;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Counts a pool's unfinished tasks and its outcomes, and lets threads wait until none is unfinished. Counting allocates
 * nothing, so a full heap cannot make it wrong.
 */
final class TaskLedger {
    private static final ThreadLocal<@Nullable Completion> COMPLETING = new ThreadLocal<>();

    // Indexes of the counts.
    private static final int UNFINISHED = 0;
    private static final int HOLDING = 1;
    private static final int OUTCOMES = 2;

    private final Scheduler scheduler;

    /** One array: its first use allocates, and an array for outcomes alone could first be used on a full heap. */
    private final AtomicLongArray counts = new AtomicLongArray(OUTCOMES + TaskOutcome.values().length);

    /** Replaced under this. */
    private volatile Thread[] watchers = {};

    /** When a task last gave a connection back. Kept only while somebody watches. */
    private volatile long lastHeldAt;

    TaskLedger(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    void begin(int tasks) {
        counts.addAndGet(UNFINISHED, tasks);
    }

    void end(int tasks) {
        if (counts.addAndGet(UNFINISHED, -tasks) == 0) {
            for (Thread watcher : watchers) {
                LockSupport.unpark(watcher);
            }
        }
    }

    boolean isEmpty() {
        return counts.get(UNFINISHED) == 0;
    }

    void gotConnection() {
        counts.incrementAndGet(HOLDING);
    }

    void gaveConnectionBack() {
        if (watchers.length > 0) {
            lastHeldAt = scheduler.now();
        }
        counts.decrementAndGet(HOLDING);
    }

    /** The latest moment at which a task had a connection, as far as {@link #await} has seen. */
    long lastHeldAt() {
        return counts.get(HOLDING) > 0 ? scheduler.now() : lastHeldAt;
    }

    @SuppressWarnings("EnumOrdinal")
    void record(TaskOutcome outcome) {
        counts.incrementAndGet(OUTCOMES + outcome.ordinal());
    }

    @SuppressWarnings("EnumOrdinal")
    Map<TaskOutcome, Long> outcomes() {
        Map<TaskOutcome, Long> sums = new EnumMap<>(TaskOutcome.class);
        for (TaskOutcome outcome : TaskOutcome.values()) {
            sums.put(outcome, counts.get(OUTCOMES + outcome.ordinal()));
        }
        return Collections.unmodifiableMap(sums);
    }

    /** Returns at the deadline, or when no task is unfinished. */
    void await(long deadline) throws InterruptedException {
        // A callback must not wait for its own task.
        for (Completion own = COMPLETING.get(); own != null; own = own.outer) {
            own.end();
        }
        Thread self = Thread.currentThread();
        synchronized (this) {
            watchers = Stream.concat(Stream.of(watchers), Stream.of(self)).toArray(Thread[]::new);
        }
        try {
            while (!isEmpty() && scheduler.now() < deadline) {
                if (Thread.interrupted()) {
                    throw new InterruptedException();
                }
                scheduler.parkUntil(deadline);
            }
        } finally {
            synchronized (this) {
                watchers = Stream.of(watchers).filter(other -> other != self).toArray(Thread[]::new);
            }
        }
    }

    /** The completion whose callbacks this thread is running. */
    static @Nullable Completion completing() {
        return COMPLETING.get();
    }

    Completion beginCompletion(int depth) {
        Completion completion = new Completion(COMPLETING.get(), depth);
        COMPLETING.set(completion);
        return completion;
    }

    /** A task's last step. The task counts as unfinished until then, so whoever waits for all finds their futures done. */
    final class Completion {
        private final @Nullable Completion outer;
        private final int depth;
        private boolean ended;
        private volatile boolean closed;

        private Completion(@Nullable Completion outer, int depth) {
            this.outer = outer;
            this.depth = depth;
        }

        /** For a task that these callbacks submitted: how many callbacks, one inside another, may be waiting for it. */
        int depthBelow() {
            return closed ? 0 : depth + 1;
        }

        void close() {
            closed = true;
            COMPLETING.set(outer);
            end();
        }

        private void end() {
            if (!ended) {
                ended = true;
                TaskLedger.this.end(1);
            }
        }
    }
}
