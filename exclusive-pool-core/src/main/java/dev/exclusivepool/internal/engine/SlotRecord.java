package dev.exclusivepool.internal.engine;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.internal.node.NodeHealth;
import java.time.Duration;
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

    private User owner;
    private final NodeHealth.Attempt attempt;
    private final Credentials credentials;
    private Duration loginTime = Duration.ZERO;
    private long expiresAt = Scheduler.NEVER;
    private Check check = Check.ROUTINE;
    private boolean cancelsAtClose;
    private @Nullable PoolNode successor;
    private volatile boolean closed;
    private long wakeAt;
    private long leakReportedFor = -1;
    private @Nullable Job job;

    SlotRecord(User owner, NodeHealth.Attempt attempt, Credentials credentials) {
        this.owner = owner;
        this.attempt = attempt;
        this.credentials = credentials;
    }

    User owner() {
        return owner;
    }

    void passTo(User user) {
        owner = user;
    }

    NodeHealth.Attempt attempt() {
        return attempt;
    }

    Credentials credentials() {
        return credentials;
    }

    Duration loginTime() {
        return loginTime;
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

    Check check() {
        return check;
    }

    void beginCheck(Check check) {
        this.check = check;
    }

    boolean cancelsAtClose() {
        return cancelsAtClose;
    }

    boolean isClosed() {
        return closed;
    }

    void markClosed() {
        closed = true;
    }

    void cancelAtClose() {
        cancelsAtClose = true;
    }

    /** Where its user gets a connection again when it has been closed for balance. */
    @Nullable
    PoolNode successor() {
        return successor;
    }

    void moveTo(PoolNode node) {
        successor = node;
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

    @Nullable
    Job job() {
        return job;
    }

    void setJob(@Nullable Job job) {
        this.job = job;
    }
}
