package dev.exclusivepool.internal.node;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.exclusivepool.NodeStatus;
import org.jspecify.annotations.Nullable;

/**
 * What one pool has seen of one node, and from that, when it may try to connect.
 *
 * <p>A node that has answered lately takes several attempts at once, and any other node one at a time. An attempt
 * that is overdue stops being that one, so a single hung login blocks nothing. While the node is silent or down, the one
 * attempt is a <em>probe</em>: it has a short deadline, so that a node which returns is found again quickly.
 *
 * <p>Times are nanoseconds from zero. The caller serializes access.
 */
public class NodeHealth {
    private static final long LATELY = SECONDS.toNanos(10);
    private static final long FIRST_BACK_OFF = MILLISECONDS.toNanos(50);
    private static final long LONGEST_BACK_OFF_WITH_WAITERS = MILLISECONDS.toNanos(200);
    private static final long LONGEST_BACK_OFF = SECONDS.toNanos(2);
    private static final long SHORTEST_PATIENCE = MILLISECONDS.toNanos(250);
    private static final long SHORTEST_PROBE = SECONDS.toNanos(3);

    private static final int PROBES_PER_FULL_ATTEMPT = 8;

    /** More at once would only slow each other, until all were overdue and were tried again. */
    private static final int MOST_LOGINS = 8;

    private final String name;
    private NodeStatus.State verdict = NodeStatus.State.UNKNOWN;
    private @Nullable Throwable lastError;

    private long loginTime = SHORTEST_PATIENCE;
    private long loggedInAt = -1;
    private long heardAt = -1;
    private long trustedUntil;

    private int attempts;
    private int overdueLogins;
    private int overdueChecks;
    private long silentSince = -1;
    private boolean probing;

    /** A probe timed out although the node answers, so its logins are slow. */
    private boolean nextIsPatient;

    private int failures;
    private int timedOutProbes;
    private long failedAt;
    private double jitter;

    public NodeHealth(String name) {
        this.name = name;
    }

    public final String name() {
        return name;
    }

    public final boolean isDown() {
        return verdict == NodeStatus.State.DOWN;
    }

    /** Something is overdue, and nothing has been answered since it began. */
    public final boolean isSilent() {
        return overdueLogins + overdueChecks > 0 && heardAt < silentSince;
    }

    public final boolean isFailing() {
        return isDown() || isSilent();
    }

    public final NodeStatus.State state() {
        return !isDown() && isSilent() ? NodeStatus.State.SLOW : verdict;
    }

    public final @Nullable Throwable lastError() {
        return lastError;
    }

    /** When a login last ended in a verdict, or a check last passed. */
    public final long heardAt() {
        return Math.max(heardAt, isDown() ? failedAt : -1);
    }

    public final boolean hasAttempt() {
        return attempts > 0 || probing;
    }

    /** A running average; a guess before the first login. */
    public final long loginTime() {
        return loginTime;
    }

    /** How long a login or a check may take before callers stop counting on it. */
    public final long patience() {
        return Math.max(SHORTEST_PATIENCE, 4 * loginTime);
    }

    /** With {@code awaited}, someone is waiting for this very node, which shortens the back-off. */
    public final boolean mayAttempt(long now, boolean awaited) {
        if (isDown()) {
            long longest = awaited ? LONGEST_BACK_OFF_WITH_WAITERS : LONGEST_BACK_OFF;
            long backOff = Math.min(longest, FIRST_BACK_OFF << Math.min(failures, 10));
            return !probing && now >= failedAt + (long) (backOff * (1 - jitter / 2));
        }
        if (isSilent()) {
            return !probing;
        }
        return attempts + overdueLogins < MOST_LOGINS && (attempts == 0 || now < trustedUntil);
    }

    /** Registers an attempt, which the caller must {@link Attempt#end}. */
    public final Attempt begin(long loginTimeout) {
        attempts++;
        if (!isFailing()) {
            return new Attempt(false, loginTimeout);
        }
        probing = true;
        // Now and then a probe gets the whole timeout, or a node that came back slower would stay out for ever.
        boolean patient = nextIsPatient || timedOutProbes % PROBES_PER_FULL_ATTEMPT == PROBES_PER_FULL_ATTEMPT - 1;
        nextIsPatient = false;
        return new Attempt(true, patient ? loginTimeout : Math.min(loginTimeout, Math.max(SHORTEST_PROBE, patience())));
    }

    public final void loggedIn(long began, long now) {
        loginTime = loggedInAt < 0 ? now - began : (3 * loginTime + (now - began)) / 4;
        loggedInAt = now;
        trustedUntil = now + LATELY;
        answered(NodeStatus.State.UP, now);
    }

    /** The server answered a login with a refusal, which leaves the node in the given state. */
    public final void refused(NodeStatus.State state, Throwable error, long now) {
        lastError = error;
        answered(state, now);
    }

    /**
     * A login, already ended, found no working server. That takes the node out, unless there is better evidence.
     *
     * @param working whether an open connection has done work since the login began
     * @param random from 0 to 1, to keep many pools from probing in step
     */
    public final void unreachable(
            Attempt attempt, Throwable error, long began, long now, boolean working, double random) {
        lastError = error;
        trustedUntil = 0;
        boolean timedOut = now - began >= attempt.timeout * 9 / 10;
        boolean timedOutProbe = timedOut && attempt.probe;
        boolean alive = working || (attempt.probe && heardAt > began);
        boolean maybeJustSlow = !isDown() && timedOut && (alive || (attempt.probe && overdueLogins > 0));
        nextIsPatient = timedOutProbe && alive;
        if (loggedInAt > began || maybeJustSlow) {
            return;
        }
        timedOutProbes += timedOutProbe ? 1 : 0;
        verdict = NodeStatus.State.DOWN;
        failures++;
        failedAt = now;
        jitter = random;
    }

    /** Another pool has logged in to this node. */
    public final void seenWorking(long when) {
        if (isDown() && when > failedAt) {
            answered(NodeStatus.State.UP, when);
        }
    }

    public final void checkOverdue(long began) {
        overdueChecks++;
        silentSince = Math.max(silentSince, began);
    }

    public final void checkEnded(boolean wasOverdue, boolean passed, long now) {
        overdueChecks -= wasOverdue ? 1 : 0;
        if (passed) {
            heardAt = now;
        }
    }

    /** An open connection failed. One broken connection does not take a node out; the next login decides. */
    public final void broke(@Nullable Throwable error) {
        trustedUntil = 0;
        if (error != null && !isDown()) {
            lastError = error;
        }
    }

    /** To be followed by {@link Attempt#countAgain} for each attempt that there is. */
    public final void forgetAttempts() {
        attempts = 0;
        overdueLogins = 0;
        probing = false;
    }

    private void answered(NodeStatus.State state, long now) {
        verdict = state;
        heardAt = Math.max(heardAt, now);
        failures = 0;
        timedOutProbes = 0;
    }

    /** One login, from when it is decided on until it has ended. */
    public final class Attempt {
        private final boolean probe;
        private final long timeout;
        private boolean overdue;
        private boolean ended;

        private Attempt(boolean probe, long timeout) {
            this.probe = probe;
            this.timeout = timeout;
        }

        public long timeout() {
            return timeout;
        }

        public void markOverdue(long began) {
            overdue = true;
            attempts--;
            overdueLogins++;
            silentSince = Math.max(silentSince, began);
        }

        public void countAgain() {
            if (!ended) {
                attempts += overdue ? 0 : 1;
                overdueLogins += overdue ? 1 : 0;
                probing |= probe;
            }
        }

        public void end() {
            if (ended) {
                return;
            }
            ended = true;
            attempts -= overdue ? 0 : 1;
            overdueLogins -= overdue ? 1 : 0;
            probing &= !probe;
        }
    }
}
