package dev.exclusivepool.internal.dolphindb;

import com.xxdb.DBConnection;
import com.xxdb.DBTask;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.Route;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicInteger;

/** Runs {@link DBTask}s on a pool, and leaves each one finished whatever the pool made of it. */
public final class TaskRunner {
    private static final String INTERRUPTED = "The task was cancelled by an interrupt before it started";

    private final ExclusivePool<DBConnection> pool;

    /** The pool is done with a task that it turned down before the caller has told that task, so callers count too. */
    private final AtomicInteger callers = new AtomicInteger();

    public TaskRunner(ExclusivePool<DBConnection> pool) {
        this.pool = pool;
    }

    public void execute(DBTask task, int timeoutMillis) {
        Submission submission = new Submission(task, timeoutMillis);
        callers.incrementAndGet();
        try {
            if (timeoutMillis > 0) {
                pool.execute(submission, Duration.ofMillis(timeoutMillis));
            } else {
                pool.execute(submission);
            }
        } catch (RuntimeException e) {
            submission.settle(reason(e));
            if (isShutDown(e)) {
                throw e;
            }
        } finally {
            leave();
        }
    }

    public void execute(List<DBTask> tasks) {
        List<Throwable> failures = new ArrayList<>();
        callers.incrementAndGet();
        try {
            // A task has one connection and one result, so one that is listed again runs after itself.
            for (List<DBTask> remaining = List.copyOf(tasks); !remaining.isEmpty(); ) {
                Set<DBTask> seen = Collections.newSetFromMap(new IdentityHashMap<>(remaining.size()));
                List<Submission> batch = new ArrayList<>(remaining.size());
                List<DBTask> repeated = new ArrayList<>();
                for (DBTask task : remaining) {
                    if (seen.add(task)) {
                        batch.add(new Submission(task, -1));
                    } else {
                        repeated.add(task);
                    }
                }
                executeBatch(batch, failures);
                remaining = repeated;
            }
        } finally {
            leave();
        }
        // What a single task would have thrown, now that none is left pending.
        for (Throwable failure : failures) {
            if (failure instanceof Error error) {
                throw error;
            }
            if (isShutDown(failure)) {
                throw new PoolException(PoolException.Reason.SHUT_DOWN, reason(failure), failure);
            }
        }
    }

    private void executeBatch(List<Submission> batch, List<Throwable> failures) {
        if (Thread.currentThread().isInterrupted()) {
            batch.forEach(submission -> submission.settle(INTERRUPTED));
            return;
        }
        List<CompletableFuture<Boolean>> futures;
        try {
            futures = pool.submitAll(Route.open(), batch);
        } catch (RuntimeException e) {
            failures.add(e);
            batch.forEach(submission -> submission.settle(reason(e)));
            return;
        }
        // From the last: the caller then sleeps once, and a cancelled task's connection goes to no other of the batch.
        for (int i = batch.size() - 1; i >= 0; i--) {
            try {
                futures.get(i).get();
            } catch (ExecutionException e) {
                Throwable failure = e.getCause() == null ? e : e.getCause();
                failures.add(failure);
                batch.get(i).settle(reason(failure));
            } catch (CancellationException e) {
                batch.get(i).settle(INTERRUPTED);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                for (int j = i; j >= 0; j--) {
                    futures.get(j).cancel(true);
                }
                batch.get(i).settle(INTERRUPTED);
            }
        }
    }

    public void awaitCompletion() throws InterruptedException {
        // First, because it ends the wait of a task that is waiting for itself.
        pool.awaitCompletion();
        synchronized (this) {
            while (callers.get() > 0) {
                wait();
            }
        }
    }

    private void leave() {
        if (callers.decrementAndGet() == 0) {
            synchronized (this) {
                notifyAll();
            }
        }
    }

    private static boolean isShutDown(Throwable failure) {
        return failure instanceof PoolException e && e.reason() == PoolException.Reason.SHUT_DOWN;
    }

    private static String reason(Throwable failure) {
        return failure instanceof PoolException e && e.getMessage() != null ? e.getMessage() : failure.toString();
    }
}
