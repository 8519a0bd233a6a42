package dev.exclusivepool.internal.task;

import dev.exclusivepool.Connector;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolObserver;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.PoolStatistics;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.Shard;
import dev.exclusivepool.Task;
import dev.exclusivepool.internal.engine.SlotPool;
import dev.exclusivepool.internal.engine.model.Destination;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.node.EqualSites;
import dev.exclusivepool.internal.node.NodePolicy;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The {@link ExclusivePool}. Public for the JDBC and DolphinDB layers; applications use {@code Pools}. */
public final class TaskPool<C> implements ExclusivePool<C> {
    /** A future is completed just after its connection has gone back, or has been taken away. */
    private static final Duration LAST_COMPLETIONS = Duration.ofSeconds(1);

    private final SlotPool slots;
    private final TaskContext<C> context;
    private final Scheduler scheduler;
    private final TaskLedger ledger;
    private final long connectionTimeout;

    /** A shutdown has ended. A task that it gave up on is not waited for again. */
    private volatile boolean closed;

    private TaskPool(SlotPool slots) {
        this.slots = slots;
        this.context = new TaskContext<>(slots);
        this.scheduler = context.scheduler;
        this.ledger = context.ledger;
        this.connectionTimeout = Scheduler.nanos(slots.settings().timeouts().connection());
    }

    public static <C> TaskPool<C> open(Connector<C> connector, PoolSettings settings) {
        return open(connector, settings, new EqualSites());
    }

    public static <C> TaskPool<C> open(Connector<C> connector, PoolSettings settings, NodePolicy policy) {
        TaskPool<C> pool = new TaskPool<>(SlotPool.open(connector, settings, policy));
        pool.slots.publish(pool);
        return pool;
    }

    public SlotPool slots() {
        return slots;
    }

    @Override
    public <T extends @Nullable Object> T execute(Route route, Task<C, T> task) {
        return context.runHere(route, task);
    }

    @Override
    public <T extends @Nullable Object> T execute(Route route, Task<C, T> task, Duration timeout) {
        FutureRun<C, T> run = start(route, task, Objects.requireNonNull(timeout, "timeout"));
        try {
            run.future.get();
        } catch (InterruptedException e) {
            run.stop(
                    TaskOutcome.CANCELLED,
                    started -> new PoolException(
                            Reason.INTERRUPTED,
                            "Interrupted while a task for " + run.destination()
                                    + (started
                                            ? " was running; it is being cancelled"
                                            : " was waiting; it will not run"),
                            e));
            Thread.currentThread().interrupt();
        } catch (ExecutionException | CancellationException e) {
            // thrown below, as the task threw it
        }
        Throwable failure = run.future.handle((result, thrown) -> thrown).join();
        if (failure != null) {
            throw TaskContext.unchecked(failure, run.destination().user(), run.node());
        }
        return run.future.join();
    }

    @Override
    public <T extends @Nullable Object> CompletableFuture<T> submit(Route route, Task<C, T> task) {
        return start(route, task, null).future;
    }

    @Override
    public <T extends @Nullable Object> CompletableFuture<T> submit(Route route, Task<C, T> task, Duration timeout) {
        return start(route, task, Objects.requireNonNull(timeout, "timeout")).future;
    }

    private <T extends @Nullable Object> FutureRun<C, T> start(
            Route route, Task<C, T> task, @Nullable Duration timeout) {
        FutureRun<C, T> run = new FutureRun<>(context, slots.resolve(route), task, timeout);
        context.admit(List.of(run));
        run.startTimer();
        return run;
    }

    @Override
    public <T extends @Nullable Object> List<CompletableFuture<T>> submitAll(
            Route route, List<? extends Task<C, T>> tasks) {
        return startAll(route, tasks, null);
    }

    @Override
    public <T extends @Nullable Object> List<CompletableFuture<T>> submitAll(
            Route route, List<? extends Task<C, T>> tasks, Duration timeout) {
        return startAll(route, tasks, Objects.requireNonNull(timeout, "timeout"));
    }

    private <T extends @Nullable Object> List<CompletableFuture<T>> startAll(
            Route route, List<? extends Task<C, T>> tasks, @Nullable Duration timeout) {
        Destination destination = slots.resolve(route);
        return startEach(tasks, task -> new FutureRun<>(context, destination, task, timeout));
    }

    @Override
    public <T extends @Nullable Object> List<CompletableFuture<T>> submitShards(List<Shard<C, T>> shards) {
        return startShards(shards, null);
    }

    @Override
    public <T extends @Nullable Object> List<CompletableFuture<T>> submitShards(
            List<Shard<C, T>> shards, Duration timeout) {
        return startShards(shards, Objects.requireNonNull(timeout, "timeout"));
    }

    private <T extends @Nullable Object> List<CompletableFuture<T>> startShards(
            List<Shard<C, T>> shards, @Nullable Duration timeout) {
        return startEach(
                shards, shard -> new FutureRun<>(context, slots.resolve(shard.route()), shard.task(), timeout));
    }

    private <W, T extends @Nullable Object> List<CompletableFuture<T>> startEach(
            List<W> work, Function<W, FutureRun<C, T>> toRun) {
        List<FutureRun<C, T>> runs = work.stream().map(toRun).toList();
        List<CompletableFuture<T>> futures =
                runs.stream().<CompletableFuture<T>>map(run -> run.future).toList();
        context.admit(runs);
        for (int i = 0; i < runs.size(); i++) {
            runs.get(i).startTimer();
        }
        return futures;
    }

    @Override
    public <T extends @Nullable Object> List<T> fanOut(List<Shard<C, T>> shards) {
        return new FanOut<>(context, shards, null).run();
    }

    @Override
    public <T extends @Nullable Object> List<T> fanOut(List<Shard<C, T>> shards, Duration timeout) {
        return new FanOut<>(context, shards, Objects.requireNonNull(timeout, "timeout")).run();
    }

    @Override
    public void awaitCompletion() throws InterruptedException {
        // A holder may be one of the tasks, or have what they need: its wait is bounded like any other of a holder.
        if (slots.isHeldByCaller()) {
            ledger.await(scheduler.now() + connectionTimeout);
            if (!ledger.isEmpty()) {
                throw new PoolException(
                        Reason.CONNECTION_TIMEOUT,
                        "A caller who holds a connection of pool '" + name() + "' waited for all its tasks in vain");
            }
        } else {
            ledger.await(Scheduler.NEVER);
        }
    }

    @Override
    public void shutdown() {
        slots.drain();
        boolean stuck = !closed && !slots.isHeldByCaller() && awaitTasksUntilStuck();
        // Tasks end by themselves, but a borrowed connection may have leaked.
        close(scheduler.now() + (stuck ? 0 : connectionTimeout));
    }

    /** True if tasks are waiting, and none has had a connection for the connection timeout. */
    private boolean awaitTasksUntilStuck() {
        long since = scheduler.now();
        while (true) {
            awaitTasks(since + connectionTimeout);
            if (ledger.isEmpty() || Thread.currentThread().isInterrupted()) {
                return false;
            }
            long heldAt = ledger.lastHeldAt();
            if (heldAt <= since && slots.counts().waiting() > 0) {
                return true;
            }
            since = heldAt > since ? heldAt : scheduler.now();
        }
    }

    @Override
    public void shutdown(Duration grace) {
        close(scheduler.now() + Math.max(0, Scheduler.nanos(grace)));
    }

    private void close(long deadline) {
        boolean holder = slots.isHeldByCaller();
        slots.close(deadline);
        closed = true;
        context.watchAgain();
        if (!holder) {
            awaitTasks(context.deadline(LAST_COMPLETIONS));
        }
    }

    private void awaitTasks(long deadline) {
        try {
            ledger.await(deadline);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    @Override
    public boolean isShutdown() {
        return slots.isShutdown();
    }

    @Override
    public String name() {
        return slots.settings().name();
    }

    @Override
    public PoolSnapshot.Counts counts() {
        return slots.counts();
    }

    @Override
    public PoolSnapshot snapshot() {
        return slots.snapshot();
    }

    @Override
    public PoolStatistics statistics() {
        return slots.statistics(ledger.outcomes());
    }

    @Override
    public Map<String, NodeStatus> nodes() {
        return slots.nodes();
    }

    @Override
    public Map<String, NodeStatus> checkNodes(Duration timeout) {
        return slots.checkNodes(timeout);
    }

    @Override
    public CompletableFuture<Map<String, List<String>>> blockers(String node) {
        return slots.blockers(node, settings().timeouts().validation());
    }

    @Override
    public void resize(@Nullable Integer minimum, @Nullable Integer maximum, @Nullable Duration idleTimeout) {
        slots.resize(minimum, maximum, idleTimeout);
    }

    @Override
    public void evict(String user) {
        slots.evict(user);
    }

    @Override
    public boolean endHolder(long id) {
        return slots.endHolder(id);
    }

    @Override
    public void drainNode(String node, boolean drained) {
        slots.drainNode(node, drained);
    }

    @Override
    public void addNode(String node) {
        slots.addNode(node);
    }

    @Override
    public void removeNode(String node) {
        slots.removeNode(node);
    }

    @Override
    public boolean suspend(Duration grace) {
        return slots.suspend(grace);
    }

    @Override
    public void resume() {
        slots.resume();
    }

    @Override
    public void observe(@Nullable PoolObserver observer) {
        slots.observe(observer);
    }

    @Override
    public PoolSettings settings() {
        return slots.settings();
    }

    @Override
    public RealtimeLimiter limiter() {
        return slots.limiter();
    }

    @Override
    public String toString() {
        return "ExclusivePool[" + name() + "]";
    }
}
