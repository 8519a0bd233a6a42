package dev.exclusivepool.internal.task;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.util.Deque;
import java.util.LinkedList;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Works through a queue on about as many threads as the pool has connections, however long the queue is.
 *
 * <p>The work runs applications' callbacks, which may block, even on something further back in this queue. So when
 * nothing has ended for a while, the thread that has been busy longest stops counting, and another takes the newest
 * item. While callers wait for connections that is put off, since the threads are most likely among them, and more
 * threads would only wait too.
 */
final class Crew<T> {
    private static final int FEWEST = 4;
    private static final long STALL = MILLISECONDS.toNanos(200);

    private final Scheduler scheduler;
    private final Supplier<PoolSnapshot.Counts> counts;
    private final long patience;
    private final Consumer<T> work;
    private final Runnable watch = this::watch;

    // Guarded by this. Linked, because an ArrayDeque that finds no memory to grow loses its items.
    @SuppressWarnings("JdkObsolete")
    private final Deque<T> queue = new LinkedList<>();

    /** The threads that count. */
    @SuppressWarnings("JdkObsolete")
    private final Deque<Worker> workers = new LinkedList<>();

    private int size = FEWEST;
    private long progressAt;
    private @Nullable Runnable callOffWatch;

    /**
     * @param patience for how long callers who wait for connections explain a standstill
     * @param work is repeated if it finds the heap full
     */
    Crew(Scheduler scheduler, Supplier<PoolSnapshot.Counts> counts, long patience, Consumer<T> work) {
        this.scheduler = scheduler;
        this.counts = counts;
        this.patience = patience;
        this.work = work;
    }

    /** Never fails. */
    void add(T item) {
        while (true) {
            try {
                tryAdd(item);
                return;
            } catch (OutOfMemoryError e) {
                Scheduler.awaitMemory();
            }
        }
    }

    private synchronized void tryAdd(T item) {
        if (queue.isEmpty() && workers.size() < size) {
            start(item);
            return;
        }
        queue.add(item);
        if (callOffWatch == null) {
            watchAgain();
        }
    }

    private void start(T item) {
        Worker worker = new Worker(item);
        workers.add(worker);
        progressAt = scheduler.now();
        worker.beganAt = progressAt;
        scheduler.execute(worker);
    }

    /** Also for a pool that has closed, which drops the scheduler's timers. */
    synchronized void watchAgain() {
        if (callOffWatch != null) {
            callOffWatch.run();
        }
        callOffWatch = queue.isEmpty() ? null : scheduler.schedule(scheduler.now() + STALL / 2, watch);
    }

    private void watch() {
        try {
            PoolSnapshot.Counts now = counts.get();
            synchronized (this) {
                size = Math.max(FEWEST, now.current());
                boolean stalled = scheduler.now() - progressAt >= Math.max(STALL, now.waiting() > 0 ? patience : 0);
                if (stalled && !queue.isEmpty()) {
                    start(queue.getLast());
                    queue.removeLast();
                    workers.remove(longestBusy());
                }
                while (!queue.isEmpty() && workers.size() < size) {
                    start(queue.getFirst());
                    queue.removeFirst();
                }
            }
        } finally {
            watchAgain();
        }
    }

    private Worker longestBusy() {
        Worker longest = workers.getFirst();
        for (Worker worker : workers) {
            longest = worker.beganAt < longest.beganAt ? worker : longest;
        }
        return longest;
    }

    private synchronized @Nullable T next(Worker worker) {
        progressAt = scheduler.now();
        worker.beganAt = progressAt;
        if (queue.isEmpty() || !workers.contains(worker)) {
            workers.remove(worker);
            return null;
        }
        return queue.removeFirst();
    }

    /** One thread's run of items. */
    private final class Worker implements Runnable {
        private @Nullable T item;
        private long beganAt;

        Worker(T first) {
            this.item = first;
        }

        @Override
        public void run() {
            while (item != null) {
                try {
                    work.accept(item);
                } catch (OutOfMemoryError e) {
                    Scheduler.awaitMemory();
                    continue;
                } catch (Throwable e) {
                    TaskContext.log(e);
                }
                Thread.interrupted(); // One callback's interrupt must not reach the next.
                item = next(this);
            }
        }
    }
}
