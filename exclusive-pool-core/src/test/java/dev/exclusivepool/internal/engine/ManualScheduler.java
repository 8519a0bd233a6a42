package dev.exclusivepool.internal.engine;

import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashSet;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/**
 * Simulated time over real threads. The clock moves only in {@link #advance}, and only once every background job has
 * finished or is in {@link #sleep}, so minutes of load take milliseconds and do not depend on the machine.
 */
public final class ManualScheduler implements Scheduler, AutoCloseable {
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final PriorityQueue<Timer> timers =
            new PriorityQueue<>(Comparator.comparingLong(Timer::time).thenComparingLong(Timer::order));
    /** The threads of {@link #borrower}: those that are parked, and those that have been told not to. */
    private final Set<Thread> borrowers = ConcurrentHashMap.newKeySet();

    private final Set<Thread> parked = new HashSet<>();
    private final Set<Thread> permits = new HashSet<>();
    private volatile long now;
    private long order;
    private int busy;

    @Override
    public long now() {
        return now;
    }

    @Override
    public void parkUntil(long time) {
        Thread thread = Thread.currentThread();
        Runnable callOff = schedule(time, () -> unpark(thread));
        if (borrowers.contains(thread)) {
            parkBorrower(thread);
        } else if (now < time) {
            LockSupport.park();
        }
        callOff.run();
    }

    private synchronized void parkBorrower(Thread thread) {
        if (!permits.remove(thread)) {
            parked.add(thread);
            addBusy(-1);
            while (parked.contains(thread)) {
                try {
                    wait();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            }
        }
    }

    @Override
    public synchronized void unpark(Thread thread) {
        if (parked.remove(thread)) {
            addBusy(1);
        } else if (borrowers.contains(thread)) {
            permits.add(thread);
        } else {
            LockSupport.unpark(thread);
        }
    }

    /** Runs a job that may block in a borrow. The clock moves on while it waits there. */
    public CompletableFuture<Void> borrower(Runnable job) {
        return CompletableFuture.runAsync(
                () -> {
                    borrowers.add(Thread.currentThread());
                    try {
                        job.run();
                    } finally {
                        borrowers.remove(Thread.currentThread());
                    }
                },
                this);
    }

    @Override
    public synchronized Runnable schedule(long time, Runnable action) {
        Timer timer = new Timer(time, order++, action);
        timers.add(timer);
        return () -> remove(timer);
    }

    private synchronized void remove(Timer timer) {
        timers.remove(timer);
    }

    @Override
    public void execute(Runnable job) {
        addBusy(1);
        threads.execute(() -> {
            try {
                job.run();
            } finally {
                addBusy(-1);
            }
        });
    }

    /** For background jobs and tasks only. */
    public void sleep(Duration duration) throws InterruptedException {
        if (duration.isZero()) {
            return;
        }
        CountDownLatch awake = new CountDownLatch(1);
        Runnable wake = () -> {
            synchronized (this) {
                if (awake.getCount() > 0) {
                    busy++;
                    awake.countDown();
                }
            }
        };
        schedule(now + duration.toNanos(), wake);
        addBusy(-1);
        try {
            awake.await();
        } finally {
            wake.run();
        }
    }

    public void advance(Duration duration) {
        long end = now + duration.toNanos();
        while (true) {
            Timer next;
            synchronized (this) {
                settle();
                next = timers.peek() != null && timers.peek().time <= end ? timers.poll() : null;
                now = next == null ? end : Math.max(now, next.time);
            }
            if (next == null) {
                return;
            }
            next.action.run();
        }
    }

    /** Waits until the background has nothing left to do at this time. */
    public synchronized void settle() {
        long deadline = System.nanoTime() + Duration.ofSeconds(30).toNanos();
        while (busy > 0) {
            if (System.nanoTime() > deadline) {
                throw new AssertionError(busy + " background jobs neither finish nor sleep");
            }
            try {
                wait(1000);
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }
    }

    private synchronized void addBusy(int change) {
        busy += change;
        notifyAll();
    }

    @Override
    public void close() {
        threads.shutdownNow();
    }

    private record Timer(long time, long order, Runnable action) {}
}
