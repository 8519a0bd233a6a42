package dev.exclusivepool.internal.task;

import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.Task;
import dev.exclusivepool.internal.engine.model.Destination;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** A submitted task, with its future and its timeout. */
final class FutureRun<C, T extends @Nullable Object> extends Run<C, T> {
    final TaskFuture future = new TaskFuture();
    private final @Nullable Duration timeout;
    private final long deadline;
    private final @Nullable Runnable atDeadline;
    private volatile @Nullable Runnable callOffTimer;

    FutureRun(TaskContext<C> context, Destination destination, Task<C, T> task, @Nullable Duration timeout) {
        super(context, destination, task);
        this.timeout = timeout;
        this.deadline = context.deadline(timeout);
        this.atDeadline = timeout == null ? null : () -> context.expire(this);
    }

    /** Once the task has been admitted. */
    void startTimer() {
        if (atDeadline != null) {
            Runnable callOff = context.scheduler.schedule(deadline, atDeadline);
            callOffTimer = callOff;
            if (future.isDone()) {
                callOff.run();
            }
        }
    }

    @Override
    boolean mayStart() {
        boolean late = isLate();
        if (late) {
            context.expire(this); // The timer is behind.
        }
        return !late;
    }

    private boolean isLate() {
        return timeout != null && context.scheduler.now() >= deadline;
    }

    @Override
    boolean hasCallbacks() {
        return future.getNumberOfDependents() > future.waiters.get();
    }

    @Override
    void expired() {
        super.expired();
        if (isLate()) {
            timeOut();
        }
    }

    private void timeOut() {
        stopInBackground(TaskOutcome.TIMED_OUT, started -> {
            String shortage = started ? null : context.slots.explainTimeout(this);
            String stage = started
                    ? " while running on " + node() + ", and is being cancelled"
                    : " before it started" + (shortage == null ? "" : ": " + shortage);
            return new PoolException(
                    PoolException.Reason.TASK_TIMEOUT,
                    "A task of pool '" + context.name() + "' for " + destination() + " timed out after "
                            + (timeout == null ? 0 : timeout.toMillis()) + " ms" + stage);
        });
    }

    @Override
    void ended(@Nullable T result, @Nullable Throwable failure) {
        future.settle(result, failure);
        Runnable callOff = callOffTimer;
        if (callOff != null) {
            callOff.run();
        }
    }

    /** Stops a task whose future is given a value from outside. It is never thrown. */
    private static final class Superseded extends CancellationException {
        private final transient Runnable completion;

        Superseded(Runnable completion) {
            this.completion = completion;
        }
    }

    /** Whoever ends the future, as {@code cancel}, {@code orTimeout} and {@code completeOnTimeout} do, stops the task too. */
    final class TaskFuture extends CompletableFuture<T> {
        /** A thread that only waits counts as a dependent too, but waking it cannot block. */
        private final AtomicInteger waiters = new AtomicInteger();

        @Override
        public T get() throws InterruptedException, ExecutionException {
            waiters.incrementAndGet();
            try {
                return super.get();
            } finally {
                waiters.decrementAndGet();
            }
        }

        @Override
        public T get(long time, TimeUnit unit) throws InterruptedException, ExecutionException, TimeoutException {
            waiters.incrementAndGet();
            try {
                return super.get(time, unit);
            } finally {
                waiters.decrementAndGet();
            }
        }

        @Override
        public T join() {
            waiters.incrementAndGet();
            try {
                return super.join();
            } finally {
                waiters.decrementAndGet();
            }
        }

        @Override
        public boolean cancel(boolean mayInterruptIfRunning) {
            stop(TaskOutcome.CANCELLED, started -> new CancellationException("The task was cancelled"));
            return super.cancel(mayInterruptIfRunning);
        }

        @Override
        public boolean completeExceptionally(Throwable failure) {
            Objects.requireNonNull(failure);
            TaskOutcome outcome = failure instanceof TimeoutException ? TaskOutcome.TIMED_OUT : TaskOutcome.CANCELLED;
            return stop(outcome, started -> failure) || super.completeExceptionally(failure);
        }

        @Override
        public boolean complete(T value) {
            return stop(TaskOutcome.CANCELLED, started -> new Superseded(() -> super.complete(value)))
                    || super.complete(value);
        }

        private void settle(@Nullable T result, @Nullable Throwable failure) {
            if (failure == null) {
                super.complete(result);
            } else if (failure instanceof Superseded superseded) {
                superseded.completion.run();
            } else {
                super.completeExceptionally(failure);
            }
        }
    }
}
