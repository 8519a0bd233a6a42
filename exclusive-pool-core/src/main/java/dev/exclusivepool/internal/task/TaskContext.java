package dev.exclusivepool.internal.task;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.Task;
import dev.exclusivepool.internal.engine.SlotPool;
import dev.exclusivepool.internal.engine.model.Destination;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a task on the caller's thread, and has what the {@link Run}s on other threads share. */
final class TaskContext<C> {
    private static final Logger LOG = LoggerFactory.getLogger(ExclusivePool.class);

    /** Callbacks that wait for each other's tasks more deeply than this share threads. */
    private static final int CALLBACK_DEPTHS = 3;

    final Scheduler scheduler;
    final TaskLedger ledger;
    final SlotPool slots;
    private final Crew<Run<C, ?>> expiries;

    /** By depth: a callback may wait for a task that it has submitted, so that task's callbacks need other threads. */
    private final List<Crew<Run<C, ?>>> callbacks;

    TaskContext(SlotPool slots) {
        this.slots = slots;
        this.scheduler = slots.scheduler();
        this.ledger = new TaskLedger(scheduler);
        long connectionTimeout = Scheduler.nanos(slots.settings().timeouts().connection());
        this.expiries = new Crew<>(scheduler, slots::counts, 0, Run::expired);
        this.callbacks = Stream.generate(
                        () -> new Crew<Run<C, ?>>(scheduler, slots::counts, connectionTimeout, Run::end))
                .limit(CALLBACK_DEPTHS)
                .toList();
    }

    <T extends @Nullable Object> T runHere(Route route, Task<C, T> task) {
        Objects.requireNonNull(task, "task");
        TaskOutcome outcome = TaskOutcome.FAILED;
        ledger.begin(1);
        try {
            Destination destination = slots.resolve(route);
            Lease lease;
            try {
                lease = slots.borrowForTask(destination);
                if (!slots.admits(lease, destination.route())) {
                    lease.release(lease.session().condition());
                    lease = slots.borrowForTask(
                            slots.resolve(destination.route().onPrimary()));
                }
            } catch (PoolException e) {
                outcome = outcomeOf(e.reason());
                throw e;
            }
            T result = runOn(lease, destination.route(), task);
            outcome = TaskOutcome.SUCCEEDED;
            return result;
        } finally {
            ledger.record(outcome);
            ledger.end(1);
        }
    }

    private <T extends @Nullable Object> T runOn(Lease lease, Route route, Task<C, T> task) {
        ledger.gotConnection();
        Session<C> session = session(lease);
        T result = null;
        Throwable failure = null;
        try (Route.Binding ignored = route.bind()) {
            session.limitStatements(lease.statementTimeout());
            result = task.run(session.lend());
        } catch (Throwable e) {
            failure = e;
        }
        // The clean-up must not be cut short by an interrupt that is the caller's to handle.
        boolean interrupted = Thread.interrupted() || failure instanceof InterruptedException;
        Throwable unclean = reclaim(session);
        failure = failure == null ? unclean : failure;
        // Read first: a connection on a shared login may be another user's as soon as it is back.
        String user = lease.user();
        giveBack(lease, unclean instanceof Error);
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        if (failure != null) {
            throw unchecked(failure, user, lease.node());
        }
        return asResult(result);
    }

    void admit(List<? extends Run<C, ?>> runs) {
        ledger.begin(runs.size());
        try {
            slots.submit(runs);
        } catch (RuntimeException | Error refused) {
            ledger.end(runs.size());
            throw refused;
        }
        Commits.note();
    }

    /** Has {@link Run#expired} called soon, on another thread. */
    void expire(Run<C, ?> run) {
        expiries.add(run);
    }

    void runCallbacks(Run<C, ?> run, int depth) {
        callbacks.get(Math.min(depth, CALLBACK_DEPTHS - 1)).add(run);
    }

    /** The close of the pool has dropped the scheduler's timers. */
    void watchAgain() {
        expiries.watchAgain();
        callbacks.forEach(Crew::watchAgain);
    }

    String name() {
        return slots.settings().name();
    }

    long deadline(@Nullable Duration timeout) {
        if (timeout != null && (timeout.isNegative() || timeout.isZero())) {
            throw new IllegalArgumentException("A timeout must be positive, but is " + timeout);
        }
        return timeout == null ? Scheduler.NEVER : scheduler.now() + Scheduler.nanos(timeout);
    }

    @SuppressWarnings("unchecked") // this pool's connector opened it
    Session<C> session(Lease lease) {
        return (Session<C>) lease.session();
    }

    /** Ends a loan, and returns the clean-up's failure. */
    static @Nullable Throwable reclaim(Session<?> session) {
        try {
            session.reclaim();
            return null;
        } catch (Throwable e) {
            return e;
        }
    }

    /** Never fails. A connection is closed if it is {@code doubtful}, or its session cannot say how it is. */
    void giveBack(Lease lease, boolean doubtful) {
        Session.Condition condition = Session.Condition.SPENT;
        try {
            Session.Condition said = Objects.requireNonNull(lease.session().condition());
            condition = doubtful && said == Session.Condition.REUSABLE ? condition : said;
        } catch (Throwable e) {
            log(e);
        }
        ledger.gaveConnectionBack();
        try {
            lease.release(condition);
        } catch (Throwable e) {
            log(e);
        }
    }

    /** For a failure that no caller can be given. Only its type is logged, since a driver's message may hold a secret. */
    static void log(Throwable failure) {
        try {
            String message = "A step in cancelling or ending a task failed with "
                    + failure.getClass().getName();
            if (failure instanceof Error) {
                LOG.warn(message);
            } else {
                LOG.debug(message);
            }
        } catch (Throwable ignored) {
            // Logging needs memory too, and the task must still end.
        }
    }

    static TaskOutcome outcomeOf(Reason refusal) {
        return switch (refusal) {
            case CONNECTION_TIMEOUT -> TaskOutcome.TIMED_OUT;
            case INTERRUPTED, SHUT_DOWN -> TaskOutcome.CANCELLED;
            default -> TaskOutcome.FAILED;
        };
    }

    static RuntimeException unchecked(Throwable failure, String user, String node) {
        if (failure instanceof Error error) {
            throw error;
        }
        return failure instanceof RuntimeException unchecked
                ? unchecked
                : new PoolException(
                        Reason.TASK_FAILED,
                        "A task for user '" + user + "' on " + node + " failed: " + failure,
                        failure);
    }

    @SuppressWarnings("NullAway") // null only if the task returned it
    private static <T extends @Nullable Object> T asResult(@Nullable T result) {
        return result;
    }
}
