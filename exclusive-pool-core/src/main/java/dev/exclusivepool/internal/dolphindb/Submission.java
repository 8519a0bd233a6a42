package dev.exclusivepool.internal.dolphindb;

import com.xxdb.DBConnection;
import com.xxdb.DBTask;
import dev.exclusivepool.Task;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One execution of a {@link DBTask}. A task's state changes only inside its {@code call()}, so that is called exactly
 * once: by the pool with a connection, or by {@link #settle} with one that only reports why there was none.
 */
final class Submission implements Task<DBConnection, Boolean> {
    private static final Logger log = LoggerFactory.getLogger("dev.exclusivepool.dolphindb.ExclusiveDBConnectionPool");

    /**
     * Bounds the wait for a cancelled task that is busy in its own code. It is well above the second that freeing one
     * from its connection can take, since such a task must be finished when {@code execute} returns.
     */
    private static final long CANCELLED_TASK_MILLIS = 5000;

    private final DBTask task;
    private final int timeoutMillis;
    private final long submitted = System.nanoTime();
    private final AtomicBoolean claimed = new AtomicBoolean();
    private final CountDownLatch ended = new CountDownLatch(1);

    Submission(DBTask task, int timeoutMillis) {
        this.task = Objects.requireNonNull(task, "task");
        this.timeoutMillis = timeoutMillis;
    }

    @Override
    public Boolean run(DBConnection connection) {
        if (!claimed.compareAndSet(false, true)) {
            throw new Unsuccessful();
        }
        try {
            ((LentConnection) connection).explainCancellation(this::whyCancelled);
            task.setDBConnection(connection);
            task.call();
        } catch (Exception e) {
            // There is no other way to report it: execute returns normally, and DBTask has no setter.
            log.warn(
                    "A {} threw instead of recording its failure",
                    task.getClass().getName(),
                    e);
            throw new Unsuccessful();
        } finally {
            ended.countDown();
        }
        if (!task.isSuccessful()) {
            throw new Unsuccessful();
        }
        return true;
    }

    /** Brings the task to its end after the pool has reported that it did not succeed. */
    void settle(String reason) {
        if (claimed.compareAndSet(false, true)) {
            try {
                task.setDBConnection(DetachedConnection.failingWith(reason));
                task.call();
            } catch (Exception e) {
                log.warn("A {} was not run: {}", task.getClass().getName(), reason, e);
            }
            return;
        }
        boolean interrupted = Thread.interrupted();
        try {
            if (!ended.await(CANCELLED_TASK_MILLIS, TimeUnit.MILLISECONDS)) {
                log.warn(
                        "A {} is still busy after it was cancelled: {}",
                        task.getClass().getName(),
                        reason);
            }
        } catch (InterruptedException e) {
            interrupted = true;
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private String whyCancelled() {
        return timeoutMillis > 0 && TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - submitted) >= timeoutMillis
                ? "The task timed out after " + timeoutMillis + " ms and was cancelled"
                : "The task was cancelled by an interrupt or a shutdown";
    }

    /** Makes the pool count the task as failed. The task itself has the reason. */
    static final class Unsuccessful extends RuntimeException {
        private static final long serialVersionUID = 1;

        Unsuccessful() {
            super("The task was unsuccessful", null, false, false);
        }
    }
}
