package dev.exclusivepool.internal.engine.runtime;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Work that blocks, such as a login. It runs in the background, can be interrupted, and ends in an event under the lock. */
public final class Job implements Runnable {
    private final EngineLock lock;
    private final Supplier<Runnable> work;
    /** Whether nothing more will come of it: it has failed, or its event has begun. */
    public volatile boolean over;

    @GuardedBy("this")
    private @Nullable Thread thread;

    @GuardedBy("this")
    private boolean interrupted;

    /** @param work returns the event */
    public Job(EngineLock lock, Supplier<Runnable> work) {
        this.lock = lock;
        this.work = work;
    }

    @Override
    public void run() {
        try {
            setThread(Thread.currentThread());
            Runnable event;
            try {
                event = work.get();
            } finally {
                leaveThread();
            }
            lock.run(() -> {
                over = true;
                event.run();
            });
        } catch (RuntimeException | Error e) {
            over = true;
            lock.noteDamage(e);
            EngineLock.report(e);
        }
    }

    private synchronized void setThread(Thread thread) {
        this.thread = thread;
    }

    /** Clears only its own interrupt, since a short job runs on whichever thread has released the lock. */
    private synchronized void leaveThread() {
        thread = null;
        if (interrupted) {
            Thread.interrupted();
        }
    }

    /** Not under the engine's lock, since an interrupt can close a channel. */
    public synchronized void interrupt() {
        if (thread != null) {
            interrupted = true;
            thread.interrupt();
        }
    }
}
