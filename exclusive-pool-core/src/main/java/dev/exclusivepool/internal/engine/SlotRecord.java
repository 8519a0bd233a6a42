package dev.exclusivepool.internal.engine;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.internal.node.NodeHealth;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** What the engine notes about a slot for its own work. A holder never sees any of it. It is used under the lock, and by the slot's one job. */
final class SlotRecord {
    /** Why a slot is in the phase CHECKING. */
    enum Check {
        FOR_WAITER,
        ROUTINE,
        UPKEEP
    }

    User owner;
    final NodeHealth.Attempt attempt;
    final Credentials credentials;
    Duration loginTime = Duration.ZERO;
    private long expiresAt = Scheduler.NEVER;
    Check check = Check.ROUTINE;
    boolean cancelsAtClose;
    /** Where its user gets a connection again when it has been closed for balance. */
    @Nullable
    PoolNode successor;

    volatile boolean closed;
    private long wakeAt;
    private long leakReportedFor = -1;

    @Nullable
    Job job;

    SlotRecord(User owner, NodeHealth.Attempt attempt, Credentials credentials) {
        this.owner = owner;
        this.attempt = attempt;
        this.credentials = credentials;
    }

    boolean hasExpired(long now) {
        return now >= expiresAt;
    }

    /** Lifetimes end somewhere in their last tenth, so that connections are not all replaced at once. */
    void opened(long took, long now, long lifetime) {
        loginTime = Duration.ofNanos(took);
        expiresAt = lifetime == 0
                ? Scheduler.NEVER
                : now + lifetime - ThreadLocalRandom.current().nextLong(lifetime / 10 + 1);
    }

    void markClosed() {
        closed = true;
    }

    void cancelAtClose() {
        cancelsAtClose = true;
    }

    /** Returns whether a timer must be set for that time, because none is due sooner. */
    boolean wakeAt(long time, long now) {
        boolean sooner = time < wakeAt || wakeAt <= now;
        wakeAt = sooner ? time : wakeAt;
        return sooner;
    }

    /** True once for each loan. */
    boolean reportLeak(long lentAt) {
        boolean first = leakReportedFor != lentAt;
        leakReportedFor = lentAt;
        return first;
    }

    /** The failure without this connection's password. */
    Throwable scrub(Throwable failure, Slot slot) {
        return Secrets.scrub(
                failure, Secrets.exceptPartsOf(slot.user() + " " + slot.node(), List.of(credentials.password())));
    }
}
