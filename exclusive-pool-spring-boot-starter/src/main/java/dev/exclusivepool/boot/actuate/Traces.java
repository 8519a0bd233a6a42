package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.PoolException.Reason;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import java.util.Locale;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Ties waits and loans to the request that is being observed on the calling thread. */
record Traces(ObservationRegistry observations, CurrentId currentId, Supplier<@Nullable String> currentRequest) {
    /** Null outside an observation, where each wait would begin a trace of its own. */
    @Nullable
    Observation beginWait(String pool, String user) {
        Observation request = observations.getCurrentObservation();
        if (request == null || request.isNoop()) {
            return null;
        }
        // Low-cardinality keys become tags of meters that nobody removes, so names must stay out of them.
        return Observation.createNotStarted("exclusive.pool.acquire", observations)
                .parentObservation(request)
                .contextualName("wait for connection")
                .highCardinalityKeyValue("pool", pool)
                .highCardinalityKeyValue("user", user)
                .start();
    }

    static void endWait(Observation wait, @Nullable Reason refusal) {
        wait.lowCardinalityKeyValue(
                        "outcome", refusal == null ? "served" : refusal.name().toLowerCase(Locale.ROOT))
                .stop();
    }

    /** Gives the calling thread's trace id, or null. */
    interface CurrentId extends Supplier<@Nullable String> {}
}
