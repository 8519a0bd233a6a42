package dev.exclusivepool.testing;

import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;

/** Samples a count every few milliseconds and keeps the highest. {@link Relay#peak} misses nothing in between. */
public final class PeakMonitor implements AutoCloseable {
    private final AtomicInteger peak = new AtomicInteger();
    private final ScheduledExecutorService sampler = Executors.newSingleThreadScheduledExecutor(work -> {
        Thread thread = new Thread(work, "peak-monitor");
        thread.setDaemon(true);
        return thread;
    });
    private final Future<?> sampling;

    public PeakMonitor(IntSupplier count) {
        this(count, Duration.ofMillis(5));
    }

    public PeakMonitor(IntSupplier count, Duration interval) {
        long nanos = interval.toNanos();
        peak.set(count.getAsInt());
        sampling = sampler.scheduleWithFixedDelay(
                () -> peak.accumulateAndGet(count.getAsInt(), Math::max), nanos, nanos, TimeUnit.NANOSECONDS);
    }

    /** For example {@code PeakMonitor.of(server::connections)}. */
    public static PeakMonitor of(IntSupplier count) {
        return new PeakMonitor(count);
    }

    /** Throws if a sample failed, since a monitor that has stopped would report too low a peak. */
    public int peak() {
        if (sampling.isDone() && !sampling.isCancelled()) {
            Workspace.unchecked(sampling::get);
        }
        return peak.get();
    }

    @Override
    public void close() {
        sampler.shutdown();
        Workspace.unchecked(() -> sampler.awaitTermination(30, TimeUnit.SECONDS));
    }
}
