package dev.exclusivepool.internal.engine.runtime;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.NavigableSet;
import java.util.Queue;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Real time, one timer thread, and as many workers as there are jobs that block.
 *
 * <p>Jobs go through one queue with at most one worker being woken at a time. That worker wakes the next if more jobs
 * remain, so no job waits behind one that blocks, yet a run of short jobs costs few wake-ups. While there are jobs, the
 * timer thread makes rounds to find those that were left without a worker.
 *
 * <p>The JDK's timer thread allocates in order to wait, so a full heap kills it. This one allocates nothing.
 */
public final class SystemScheduler implements Scheduler {
    private static final Logger LOG = LoggerFactory.getLogger(SystemScheduler.class);
    private static final long KEEP_ALIVE_SECONDS = 10;
    private static final long EXIT_WAIT = MILLISECONDS.toNanos(500);
    private static final long BETWEEN_ROUNDS = MILLISECONDS.toNanos(100);
    private static final AtomicInteger THREAD_NUMBERS = new AtomicInteger();

    private final long origin = System.nanoTime();
    private final ClassLoader classLoader = Thread.currentThread().getContextClassLoader();
    private final Set<PoolThread> threads = ConcurrentHashMap.newKeySet();
    private final AtomicReference<@Nullable PoolThread> lastToExit = new AtomicReference<>();
    private final Queue<Runnable> jobs = new ConcurrentLinkedQueue<>();
    private final AtomicBoolean waking = new AtomicBoolean();
    private final AtomicBoolean roundPlanned = new AtomicBoolean();
    private final AtomicLong timerNumbers = new AtomicLong();
    private final Runnable drain = this::drain;
    private final Runnable round = this::makeRound;
    private final ThreadPoolExecutor workers = new ThreadPoolExecutor(
            0, Integer.MAX_VALUE, KEEP_ALIVE_SECONDS, SECONDS, new SynchronousQueue<>(), r -> thread("worker", r));

    // Guarded by this.
    private final NavigableSet<Timer> timers = new TreeSet<>();
    private @Nullable Thread timerThread;
    private int pools;

    @Override
    public long now() {
        return System.nanoTime() - origin;
    }

    @Override
    public void parkUntil(long time) {
        if (time == NEVER) {
            LockSupport.park(this);
        } else {
            LockSupport.parkNanos(this, time - now());
        }
    }

    @Override
    public Runnable schedule(long time, Runnable action) {
        while (true) {
            try {
                return add(new Timer(time, action));
            } catch (OutOfMemoryError e) {
                Scheduler.awaitMemory();
            }
        }
    }

    private synchronized Timer add(Timer timer) {
        startTimerThread();
        if (timers.isEmpty() || timer.time < timers.first().time) {
            LockSupport.unpark(timerThread);
        }
        timers.add(timer);
        return timer;
    }

    private synchronized void startTimerThread() {
        if (timerThread == null) {
            Thread thread = thread("timer", this::runTimers);
            thread.start();
            timerThread = thread;
        }
    }

    private void runTimers() {
        while (true) {
            Timer first;
            boolean due;
            synchronized (this) {
                first = timers.isEmpty() ? null : timers.first();
                if (first == null && pools == 0) {
                    timerThread = null;
                    return;
                }
                due = first != null && first.time <= now() && timers.remove(first);
            }
            Thread.interrupted(); // It would keep this thread from parking.
            if (first != null && due) {
                runLogged(first.action);
            } else {
                parkUntil(first == null ? NEVER : first.time);
            }
        }
    }

    @Override
    public void execute(Runnable job) {

        while (true) {
            try {
                jobs.add(job);
                break;
            } catch (OutOfMemoryError e) {
                Scheduler.awaitMemory();
            }
        }
        wakeWorker();
    }

    private void wakeWorker() {
        if (!waking.get() && waking.compareAndSet(false, true)) {
            try {
                workers.execute(drain);
            } catch (OutOfMemoryError noThread) {
                waking.set(false);
                log(noThread);
            }
        }
        planRound();
    }

    private void planRound() {
        if (!roundPlanned.get() && roundPlanned.compareAndSet(false, true)) {
            schedule(now() + BETWEEN_ROUNDS, round);
        }
    }

    /** A worker may have failed to start or died at once. */
    private void makeRound() {
        roundPlanned.set(false);

        if (!jobs.isEmpty()) {
            waking.set(false);
            wakeWorker();
        }
    }

    private void drain() {

        waking.set(false);
        for (Runnable job = jobs.poll(); job != null; job = jobs.poll()) {
            if (!jobs.isEmpty()) {
                wakeWorker();
            }
            runLogged(job);
            Thread.interrupted(); // One job's interrupt must not reach the next.
        }
    }

    @Override
    public synchronized void retain() {
        startTimerThread();
        pools++;
        workers.setKeepAliveTime(KEEP_ALIVE_SECONDS, SECONDS);
    }

    @Override
    public void release() {
        synchronized (this) {
            if (--pools > 0) {
                return;
            }
            // Not a shutdown: the limiter may get another pool, and a straggler's last job must still run.
            timers.clear();
            workers.setKeepAliveTime(1, MILLISECONDS);
            schedule(now(), round);
        }
        long deadline = now() + EXIT_WAIT;
        try {
            for (Thread thread : threads) {
                if (thread != Thread.currentThread()) {
                    NANOSECONDS.timedJoin(thread, deadline - now());
                }
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static void runLogged(Runnable job) {
        try {
            job.run();
        } catch (Throwable e) {
            log(e);
        }
    }

    private static void log(Throwable failure) {
        try {
            LOG.error("A background job of the pool failed, or found no thread yet", failure);
        } catch (Throwable ignored) {
            // Logging needs memory too, and the thread must go on.
        }
    }

    private Thread thread(String kind, Runnable body) {
        // Whoever happens to cause a new thread must not pass on their thread locals or class loader.
        PoolThread thread = new PoolThread(body, "exclusive-pool-" + kind + "-" + THREAD_NUMBERS.incrementAndGet());
        thread.setContextClassLoader(classLoader);
        thread.setDaemon(true);
        return thread;
    }

    /** Running it calls it off. */
    private final class Timer implements Comparable<Timer>, Runnable {
        private final long number = timerNumbers.incrementAndGet();
        private final long time;
        private final Runnable action;

        Timer(long time, Runnable action) {
            this.time = time;
            this.action = action;
        }

        @Override
        public int compareTo(Timer other) {
            return time != other.time ? Long.compare(time, other.time) : Long.compare(number, other.number);
        }

        @Override
        public void run() {
            synchronized (SystemScheduler.this) {
                if (timers.remove(this) && timers.isEmpty() && pools == 0) {
                    LockSupport.unpark(timerThread);
                }
            }
        }
    }

    private final class PoolThread extends Thread {

        PoolThread(Runnable body, String name) {
            super(null, body, name, 0, false);
        }

        @Override
        public synchronized void start() {
            threads.add(this);
            try {
                super.start();
            } catch (OutOfMemoryError noThread) {
                threads.remove(this);
                throw noThread;
            }
        }

        @Override
        public void run() {
            try {
                threads.add(this); // Since JDK 21, an executor starts its threads without a call of start().
                super.run();
            } finally {
                // The last one stays listed, so that a release can wait until it has really gone.
                PoolThread before = lastToExit.getAndSet(this);
                if (before != null) {
                    threads.remove(before);
                }
            }
        }
    }
}
