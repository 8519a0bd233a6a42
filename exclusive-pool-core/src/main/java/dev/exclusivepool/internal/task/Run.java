package dev.exclusivepool.internal.task;

import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.Task;
import dev.exclusivepool.internal.engine.model.Destination;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.task.TaskLedger.Completion;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One task that runs on a pool thread. It has no thread until it has a connection.
 *
 * <p>Its outcome is decided once: by the task's return, or by {@link #stop}. From then on nothing may fail, or the
 * caller would wait for ever: each later step survives an Error, or is repeated until the heap has room. A stopped
 * task's connection goes back only when both the task and the cancelling are over, so a late cancel cannot hit the next
 * holder.
 */
abstract class Run<C, T extends @Nullable Object> extends Waiter implements Runnable {
    final TaskContext<C> context;
    private final Task<C, T> task;
    private final @Nullable Completion submittedFrom = TaskLedger.completing();
    private volatile @Nullable Lease lease;
    private volatile @Nullable Failure refusal;
    /** What stands in a queue for it. */
    private volatile Waiter queued = this;

    // Written by whoever decides, and published by the last of them.
    private @Nullable T result;
    private @Nullable Throwable failure;
    private volatile boolean hasOutcome;

    // Guarded by this, which is never held while anything blocks.
    private boolean begun;
    private boolean decided;
    private @Nullable Thread runner;
    private boolean cancelling;
    private boolean reclaimed;
    private boolean spoilt;
    private boolean givenBack;

    Run(TaskContext<C> context, Destination destination, Task<C, T> task) {
        super(destination);
        this.context = context;
        this.task = Objects.requireNonNull(task, "task");
    }

    /** The last word before the task starts. Whoever says no must see that it is stopped. */
    abstract boolean mayStart();

    /** The task has returned or thrown, and its connection has not yet gone to anyone else. It must not allocate. */
    void returned(@Nullable Throwable failure) {}

    /** Whether {@link #ended} will run code that might block. */
    boolean hasCallbacks() {
        return false;
    }

    /** Called with the outcome, perhaps more than once if it allocates or has callbacks. */
    abstract void ended(@Nullable T result, @Nullable Throwable failure);

    /** The node that it got, or else the one that it asked for. */
    final String node() {
        Lease held = lease;
        return held == null ? destination().node() : held.node();
    }

    @Override
    public final void granted(Lease lease) {
        this.lease = lease;
        context.ledger.gotConnection();
        context.scheduler.execute(this);
    }

    @Override
    public final void refused(Failure failure) {
        refusal = failure;
        context.expire(this);
    }

    /** Ends a task that was refused or whose time is over. */
    void expired() {
        Failure refused = refusal;
        if (refused != null) {
            stopInBackground(TaskContext.outcomeOf(refused.reason()), started -> refused.toException());
        }
    }

    @Override
    public final void run() {
        Lease held = Objects.requireNonNull(lease);
        boolean admitted = context.slots.admits(held, destination().route());
        if (refusal != null) {
            context.giveBack(held, false); // It was taken away meanwhile.
            return;
        }
        if (!admitted && queued == this) {
            moveToPrimary(held);
            return;
        }
        Session<C> session = context.session(held);
        T value = null;
        Throwable thrown = null;
        boolean ran = false;
        try (Route.Binding ignored = destination().route().bind()) {
            holdOnThisThread(held);
            session.limitStatements(held.statementTimeout());
            // Lent before the start is announced, so that every cancel finds a loan to act on.
            C connection = session.lend();
            if (mayStart() && begin()) {
                ran = true;
                value = task.run(connection);
            }
        } catch (Throwable e) {
            thrown = e;
            returned(e);
        }
        synchronized (this) {
            runner = null;
        }
        Thread.interrupted(); // It was meant for the task, and must not disturb the clean-up.
        Throwable unclean = TaskContext.reclaim(session);
        spoilIf(unclean instanceof Error);
        thrown = thrown == null ? unclean : thrown;
        boolean decides = (ran || thrown != null) && decide();
        if (decides) {
            returned(thrown);
            setOutcome(thrown == null ? TaskOutcome.SUCCEEDED : TaskOutcome.FAILED, value, thrown);
        }

        if (markReclaimed()) {
            context.giveBack(held, spoilt);
        }
        if (decides && !leaveToCallbackThread()) {
            end();
        }
    }

    private void moveToPrimary(Lease stale) {
        lease = null;
        context.giveBack(stale, false);
        try {
            queued = new Waiter(context.slots.resolve(destination().route().onPrimary())) {
                @Override
                public void granted(Lease primary) {
                    Run.this.granted(primary);
                }

                @Override
                public void refused(Failure failure) {
                    Run.this.refused(failure);
                }
            };
            context.slots.submitAgain(queued);
        } catch (Throwable e) {
            stopInBackground(TaskOutcome.FAILED, started -> e);
        }
    }

    private synchronized boolean begin() {
        begun = !decided;
        runner = begun ? Thread.currentThread() : null;
        return begun;
    }

    /** True for the first caller only. The task cannot begin after that. */
    private synchronized boolean decide() {
        boolean first = !decided;
        decided = true;
        return first;
    }

    private void setOutcome(TaskOutcome outcome, @Nullable T value, @Nullable Throwable thrown) {
        context.ledger.record(outcome);
        result = value;
        failure = thrown;
        hasOutcome = true;
    }

    /**
     * Ends the task with a failure, on this thread, unless its outcome is decided. If it has not started by now, it
     * never will.
     */
    final boolean stop(TaskOutcome outcome, Reason reason) {
        boolean stopped = decideToStop(outcome, reason);
        if (stopped) {
            end();
        } else if (hasOutcome && hasCallbacks()) {
            // Its outcome may be waiting for a callback thread, and must not lose to one that came later.
            ended(result, failure);
        }
        return stopped;
    }

    /** Like {@link #stop}, for a thread that must not run callbacks. */
    final void stopInBackground(TaskOutcome outcome, Reason reason) {
        if (decideToStop(outcome, reason) && !leaveToCallbackThread()) {
            end();
        }
    }

    private boolean decideToStop(TaskOutcome outcome, Reason reason) {
        if (!decide()) {
            return false;
        }
        Throwable why;
        try {
            why = reason.toFailure(begun);
        } catch (Throwable e) {
            why = e;
        }
        while (true) {
            try {
                if (begun) {
                    context.scheduler.execute(new Cancellation(this, context.scheduler));
                } else {
                    context.slots.withdraw(queued);
                }
                break;
            } catch (OutOfMemoryError e) {
                Scheduler.awaitMemory();
            } catch (Throwable e) {
                TaskContext.log(e);
                break;
            }
        }
        setOutcome(outcome, null, why);
        return true;
    }

    private boolean leaveToCallbackThread() {
        boolean leaves = hasCallbacks();
        if (leaves) {
            context.runCallbacks(this, depth());
        }
        return leaves;
    }

    private int depth() {
        return submittedFrom == null ? 0 : submittedFrom.depthBelow();
    }

    /** Tells the caller of the outcome. */
    final void end() {
        Completion completion = null;
        while (true) {
            try {
                completion = completion != null ? completion : context.ledger.beginCompletion(depth());
                ended(result, failure);
                break;
            } catch (OutOfMemoryError e) {
                Scheduler.awaitMemory();
            } catch (Throwable e) {
                TaskContext.log(e);
                break;
            }
        }
        if (completion != null) {
            completion.close();
        }
    }

    /** One round of a {@link Cancellation}. Returns false if the task has let go already. */
    final boolean cancelOnce(boolean interrupt) {
        synchronized (this) {
            if (runner == null) {
                return false;
            }
            if (interrupt) {
                interruptRunner(runner);
            }
            cancelling = true;
        }
        Lease held = Objects.requireNonNull(lease);
        try {
            held.session().cancel();
        } catch (Throwable e) {
            spoilIf(true);
            TaskContext.log(e);
        }
        boolean givesBack;
        synchronized (this) {
            cancelling = false;
            givesBack = claimGivingBack();
        }
        if (givesBack) {
            context.giveBack(held, spoilt);
        }
        return true;
    }

    /** Closes the connection under the task, unless it has let go. */
    final void abandon() {
        synchronized (this) {
            if (runner == null) {
                return;
            }
            interruptRunner(runner);
            givenBack = true;
        }
        context.ledger.gaveConnectionBack();
        Objects.requireNonNull(lease).abandon();
    }

    private static void interruptRunner(Thread thread) {
        try {
            thread.interrupt();
        } catch (Throwable e) {
            TaskContext.log(e); // It closes the channel that the thread is blocked on, which can fail.
        }
    }

    private void spoilIf(boolean doubtful) {
        if (doubtful) {
            synchronized (this) {
                spoilt = true;
            }
        }
    }

    private synchronized boolean markReclaimed() {
        reclaimed = true;
        return claimGivingBack();
    }

    /** True once, for whichever of the task and the cancelling ends last. The caller holds the monitor. */
    private boolean claimGivingBack() {
        boolean last = reclaimed && !cancelling && !givenBack;
        givenBack |= last;
        return last;
    }

    /** Why a task is stopped. */
    interface Reason {
        Throwable toFailure(boolean started);
    }
}
