package dev.exclusivepool.testing;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * For upper bounds on time. It leaves out the stretches in which the machine or the JVM stood still, as a thread that
 * only ticks sees them. Any wait of the code under test counts in full, since that thread ticks on meanwhile.
 */
public final class Stopwatch {
    private static final long TICK = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long LONGEST_STEP = TimeUnit.MILLISECONDS.toNanos(100);

    // Guarded by the class.
    private static long lastRead = System.nanoTime();
    private static long time;

    static {
        Thread ticker = new Thread(Stopwatch::tick, "stopwatch");
        ticker.setDaemon(true);
        ticker.start();
    }

    private final long begun = now();

    private Stopwatch() {}

    public static Stopwatch start() {
        return new Stopwatch();
    }

    public Duration elapsed() {
        return Duration.ofNanos(now() - begun);
    }

    private static void tick() {
        while (!Thread.currentThread().isInterrupted()) {
            LockSupport.parkNanos(TICK);
            now();
        }
    }

    private static synchronized long now() {
        long real = System.nanoTime();
        time += Math.min(real - lastRead, LONGEST_STEP);
        lastRead = real;
        return time;
    }
}
