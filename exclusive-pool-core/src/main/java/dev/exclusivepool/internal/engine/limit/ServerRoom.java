package dev.exclusivepool.internal.engine.limit;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * What a server that refused a login for lack of room turned out to have. It stops growth like a cap, but closes nothing.
 * After a rest, one attempt tries for more, and each success makes room for two more attempts. Not thread-safe.
 */
public final class ServerRoom {
    /** For how long after a rest a login under way counts as the retry. */
    static final long RETRY_WINDOW = SECONDS.toNanos(5);

    private static final long FIRST_REST = MILLISECONDS.toNanos(125);

    int ceiling = Integer.MAX_VALUE;
    private int refusals;
    private long restUntil;
    private boolean onTrial;
    /** What the server said the last time. */
    @Nullable
    public Throwable refusal;

    public boolean wasFullLately(long now) {
        return refusals > 0 && now < restUntil + RETRY_WINDOW;
    }

    /** Returns when to {@link #tryForMore}, or NEVER if a rest is under way already. */
    long refused(Throwable error, int held, long now) {
        refusal = error;
        ceiling = Math.min(ceiling, held);
        onTrial = false;
        if (restUntil > now) {
            return Scheduler.NEVER;
        }
        long rest = FIRST_REST << Math.min(refusals++, 3);
        restUntil = now + ThreadLocalRandom.current().nextLong(rest / 2, rest);
        return restUntil;
    }

    void tryForMore() {
        ceiling = ceiling == Integer.MAX_VALUE ? ceiling : ceiling + 1;
        onTrial = true;
    }

    void loggedIn(int held) {
        if (onTrial && ceiling != Integer.MAX_VALUE) {
            refusals = 0;
            ceiling = ceiling > held + 2 ? Integer.MAX_VALUE : ceiling + 2;
        }
    }
}
