package dev.exclusivepool.boot.actuate;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.exclusivepool.PoolObserver;
import io.micrometer.observation.Observation;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Passes one pool's waits, loans and logins to its timers and to the traces. */
final class PoolRecorder implements PoolObserver {
    private final String pool;
    private final List<PoolTimers> timers;
    private final Traces traces;

    PoolRecorder(String pool, List<PoolTimers> timers, Traces traces) {
        this.pool = pool;
        this.timers = List.copyOf(timers);
        this.traces = traces;
    }

    @Override
    public Wait waiting(String user) {
        long began = System.nanoTime();
        Observation observation = traces.beginWait(pool, user);
        return refusal -> {
            long nanos = System.nanoTime() - began;
            timers.forEach(each -> each.waited(user, nanos, refusal));
            if (observation != null) {
                Traces.endWait(observation, refusal);
            }
        };
    }

    @Override
    public Loan lent(String user, boolean waited, int recentLoans) {
        if (!waited) {
            timers.forEach(each -> each.acquire.record(0, NANOSECONDS));
        }
        return new TimedLoan(traces.currentId().get(), traces.currentRequest().get(), System.nanoTime(), timers);
    }

    @Override
    public void loggedIn(String node, Duration took) {
        timers.forEach(each -> each.creation.record(took));
    }

    private record TimedLoan(
            @Nullable String traceId, @Nullable String request, long began, List<PoolTimers> timers) implements Loan {
        @Override
        public void ended() {
            long nanos = System.nanoTime() - began;
            timers.forEach(each -> each.usage.record(nanos, NANOSECONDS));
        }
    }
}
