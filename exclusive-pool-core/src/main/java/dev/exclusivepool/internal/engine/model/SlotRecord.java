package dev.exclusivepool.internal.engine.model;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.internal.engine.runtime.Job;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.Secrets;
import dev.exclusivepool.internal.node.NodeHealth;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** What the engine notes about a slot for its own work. A holder never sees any of it. It is used under the lock, and by the slot's one job. */
public final class SlotRecord {
    /** Why a slot is in the phase CHECKING. */
    public enum Check {
        FOR_WAITER,
        ROUTINE,
        UPKEEP
    }

    public User owner;
    public final NodeHealth.Attempt attempt;
    public final Credentials credentials;
    public Duration loginTime = Duration.ZERO;
    private long expiresAt = Scheduler.NEVER;
    public Check check = Check.ROUTINE;
    public boolean cancelsAtClose;
    /** Where its user gets a connection again when it has been closed for balance. */
    @Nullable
    public PoolNode successor;

    public volatile boolean closed;
    private long wakeAt;
    private long leakReportedFor = -1;

    @Nullable
    public Job job;

    public SlotRecord(User owner, NodeHealth.Attempt attempt, Credentials credentials) {
        this.owner = owner;
        this.attempt = attempt;
        this.credentials = credentials;
    }

    public boolean hasExpired(long now) {
        return now >= expiresAt;
    }

    /** Lifetimes end somewhere in their last tenth, so that connections are not all replaced at once. */
    public void opened(long took, long now, long lifetime) {
        loginTime = Duration.ofNanos(took);
        expiresAt = lifetime == 0
                ? Scheduler.NEVER
                : now + lifetime - ThreadLocalRandom.current().nextLong(lifetime / 10 + 1);
    }

    public void markClosed() {
        closed = true;
    }

    public void cancelAtClose() {
        cancelsAtClose = true;
    }

    /** Returns whether a timer must be set for that time, because none is due sooner. */
    public boolean wakeAt(long time, long now) {
        boolean sooner = time < wakeAt || wakeAt <= now;
        wakeAt = sooner ? time : wakeAt;
        return sooner;
    }

    /** True once for each loan. */
    public boolean reportLeak(long lentAt) {
        boolean first = leakReportedFor != lentAt;
        leakReportedFor = lentAt;
        return first;
    }

    /** The failure without this connection's password. */
    public Throwable scrub(Throwable failure, Slot slot) {
        return Secrets.scrub(
                failure, Secrets.exceptPartsOf(slot.user() + " " + slot.node(), List.of(credentials.password())));
    }
}
