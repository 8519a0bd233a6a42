package dev.exclusivepool;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * An elastic pool that runs each task with a connection to itself.
 *
 * <p>A timeout covers waiting and running, and must be positive. A task that times out or is cancelled never starts if
 * it was waiting; if it was running, its statement is cancelled on the server. An unknown route, too many waiters and a
 * pool that is shut down are thrown at once as {@link PoolException}, also by the methods that return futures.
 *
 * <p>A future's callbacks run after its connection has gone back, on about as many threads as the pool has connections.
 * They may use the pool and wait for other tasks.
 *
 * @param <C> the connection's type
 */
public interface ExclusivePool<C> extends AutoCloseable {
    String name();

    default <T extends @Nullable Object> T execute(Task<C, T> task) {
        return execute(Route.open(), task);
    }

    /**
     * Runs the task on this thread. Its unchecked exceptions pass through; a checked one becomes the cause of a {@link
     * PoolException}.
     */
    <T extends @Nullable Object> T execute(Route route, Task<C, T> task);

    default <T extends @Nullable Object> T execute(Task<C, T> task, Duration timeout) {
        return execute(Route.open(), task, timeout);
    }

    /** Runs the task on a pool thread and waits for it. Interrupting the caller cancels it. */
    <T extends @Nullable Object> T execute(Route route, Task<C, T> task, Duration timeout);

    default <T extends @Nullable Object> CompletableFuture<T> submit(Task<C, T> task) {
        return submit(Route.open(), task);
    }

    /** The future fails with the task's own exception or a {@link PoolException}. Cancelling it cancels the task. */
    <T extends @Nullable Object> CompletableFuture<T> submit(Route route, Task<C, T> task);

    default <T extends @Nullable Object> CompletableFuture<T> submit(Task<C, T> task, Duration timeout) {
        return submit(Route.open(), task, timeout);
    }

    <T extends @Nullable Object> CompletableFuture<T> submit(Route route, Task<C, T> task, Duration timeout);

    /** Submits a batch, whole or not at all. Each task succeeds or fails by itself. */
    <T extends @Nullable Object> List<CompletableFuture<T>> submitAll(Route route, List<? extends Task<C, T>> tasks);

    <T extends @Nullable Object> List<CompletableFuture<T>> submitAll(
            Route route, List<? extends Task<C, T>> tasks, Duration timeout);

    /**
     * Runs the shards in parallel as far as the limits allow, and returns their results in the same order.
     *
     * @throws FanOutException at the first failure or an interrupt; the other shards are cancelled
     */
    <T extends @Nullable Object> List<T> fanOut(List<Shard<C, T>> shards);

    <T extends @Nullable Object> List<T> fanOut(List<Shard<C, T>> shards, Duration timeout);

    /**
     * A fan-out in which each shard succeeds or fails by itself: submits the shards, all or none, and returns their
     * futures in the same order.
     */
    <T extends @Nullable Object> List<CompletableFuture<T>> submitShards(List<Shard<C, T>> shards);

    <T extends @Nullable Object> List<CompletableFuture<T>> submitShards(List<Shard<C, T>> shards, Duration timeout);

    /** Waits until no task is waiting or running. */
    void awaitCompletion() throws InterruptedException;

    /** The totals alone, which are cheaper than a {@link #snapshot}. */
    PoolSnapshot.Counts counts();

    PoolSnapshot snapshot();

    PoolStatistics statistics();

    /** What is known about each node, without asking it. */
    Map<String, NodeStatus> nodes();

    /**
     * Asks each node, over an idle connection or a short-lived new one, and returns what is known by the timeout. It
     * never queues behind work, passes a cap or counts as use of a connection.
     */
    Map<String, NodeStatus> checkNodes(Duration timeout);

    /**
     * Asks a node, for each of its sessions that waits for a lock, which sessions are in the way. The answer is empty
     * unless it is PostgreSQL. The question needs no room in the pool, but fails if the node's cap leaves it none.
     */
    CompletableFuture<Map<String, List<String>>> blockers(String node);

    /**
     * Changes the sizes while the pool runs; null leaves a value as it is.
     *
     * @throws IllegalArgumentException if a value is out of range, in which case nothing changes
     */
    void resize(@Nullable Integer minimum, @Nullable Integer maximum, @Nullable Duration idleTimeout);

    /**
     * Puts a user out: closes their idle connections now and held ones on their return, and forgets what the directory
     * said of them. Their next work, and work that is waiting, runs only if the directory still knows them.
     */
    void evict(String user);

    /**
     * Cancels what one of a snapshot's holders is running, and closes the connection under it.
     *
     * @return false if that loan has ended already
     */
    boolean endHolder(long id);

    /**
     * Takes a node out for maintenance, or puts it back. A drained node gets no work, and its connections close as they
     * fall idle. Work that is pinned to it waits.
     *
     * @throws IllegalArgumentException if the pool has no such node
     */
    void drainNode(String node, boolean drained);

    /**
     * Adds a node as if it had been listed in the settings. A site that was removed comes back as the last site.
     *
     * @throws IllegalArgumentException if the name cannot be one of this pool's nodes
     */
    void addNode(String node);

    /**
     * Drains a node and forgets it. Work that is pinned to it fails.
     *
     * @throws IllegalArgumentException if the pool has no such node, or no other for work without a node
     */
    void removeNode(String node);

    /**
     * Closes every idle connection, and keeps none until {@link #resume}: work is still served, over connections that
     * close on their return. Waits up to {@code grace} for all to have closed.
     *
     * @return whether the pool has no connection now
     */
    boolean suspend(Duration grace);

    /** Ends a suspension, and refills the minimum in the background. */
    void resume();

    /** Replaces the pool's observer; null for none. */
    void observe(@Nullable PoolObserver observer);

    PoolSettings settings();

    RealtimeLimiter limiter();

    /** True from the moment that a shutdown begins. */
    boolean isShutdown();

    /**
     * Refuses new work, waits for submitted tasks and borrowed connections, and closes every connection. Queued tasks
     * fail once no task has had a connection for the connection timeout. An interrupt ends the wait as the grace period
     * of {@link #shutdown(Duration)} does.
     */
    void shutdown();

    /** Like {@link #shutdown()}, but what remains after {@code grace} is cancelled, on the server too. */
    void shutdown(Duration grace);

    @Override
    default void close() {
        shutdown();
    }
}
