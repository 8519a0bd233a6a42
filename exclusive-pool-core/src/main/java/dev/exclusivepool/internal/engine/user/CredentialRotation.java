package dev.exclusivepool.internal.engine.user;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import org.jspecify.annotations.Nullable;

/**
 * Tells when the credentials that a directory gives have replaced those of open connections. They count only once they have
 * been given twice, over a second apart: some providers sign a new token at every call, and each login would otherwise retire
 * all the others. Not thread-safe.
 */
final class CredentialRotation {
    private static final long CONFIRMATION = MILLISECONDS.toNanos(1100);

    private final long refresh;
    private @Nullable Credentials latest;
    private long latestSince;
    private @Nullable Credentials accepted;
    private long askAt = Scheduler.NEVER;
    private boolean confirming;

    /** @param refresh zero for never */
    CredentialRotation(long refresh) {
        this.refresh = refresh;
    }

    boolean isDue(long now) {
        return now >= askAt;
    }

    void asked(long now) {
        askAt = refresh == 0 ? Scheduler.NEVER : now + refresh;
    }

    /** The server has accepted a login. */
    void accepted(Credentials credentials, long now) {
        if (accepted != null && !credentials.equals(accepted)) {
            askAt = Math.min(askAt, now + CONFIRMATION);
        }
        accepted = credentials;
    }

    /** Given the directory's answer, returns how many of the connections that have other credentials to retire. */
    int toRetire(Credentials current, int outdated, long now) {
        if (!current.equals(latest)) {
            latest = current;
            latestSince = now;
        }
        boolean confirmed = now - latestSince >= CONFIRMATION;
        confirming = !confirmed && outdated > 0 && !confirming;
        askAt = confirming ? latestSince + CONFIRMATION : askAt;
        // Until the server has accepted the new credentials, risk only one connection on them.
        return !confirmed ? 0 : current.equals(accepted) ? outdated : Math.min(1, outdated);
    }
}
