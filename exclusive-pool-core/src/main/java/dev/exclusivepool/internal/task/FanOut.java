package dev.exclusivepool.internal.task;

import dev.exclusivepool.FanOutException;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.NodeStatus.State;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.Shard;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/**
 * One call of {@code fanOut}. Every shard waits in its own route's queue and holds nothing meanwhile, so a shard that is
 * put off delays no other, and fan-outs cannot deadlock each other.
 */
final class FanOut<C, T extends @Nullable Object> {
    private static final int LONGEST_CAUSE = 300;
    private static final Set<State> TROUBLE = Set.of(State.DOWN, State.SLOW, State.FULL, State.REJECTING);

    private final TaskContext<C> context;
    private final Thread caller = Thread.currentThread();
    private final List<ShardRun> runs;
    private final @Nullable Duration timeout;
    private final long deadline;
    private final long halfTime;

    // Guarded by this. The sets stop changing when the fan-out is over.
    private final List<@Nullable T> results;
    private final BitSet running;
    private final BitSet completed;
    private final BitSet startedEarly;
    private int unfinished;
    private boolean over;
    private int failedShard;
    private @Nullable Throwable failure;

    FanOut(TaskContext<C> context, List<Shard<C, T>> shards, @Nullable Duration timeout) {
        this.context = context;
        this.timeout = timeout;
        this.deadline = context.deadline(timeout);
        this.halfTime = timeout == null ? deadline : deadline - Scheduler.nanos(timeout) / 2;
        this.runs = new ArrayList<>(shards.size());
        for (Shard<C, T> shard : shards) {
            runs.add(new ShardRun(runs.size(), shard));
        }
        this.results = new ArrayList<>(Collections.nCopies(runs.size(), null));
        this.unfinished = runs.size();
        this.running = new BitSet(runs.size());
        this.completed = new BitSet(runs.size());
        this.startedEarly = new BitSet(runs.size());
    }

    List<T> run() {
        context.admit(runs);
        while (true) {
            synchronized (this) {
                if (unfinished == 0 && !over) {
                    return Collections.unmodifiableList(results);
                }
                over |= caller.isInterrupted() || isLate();
                if (over) {
                    break;
                }
            }
            context.scheduler.parkUntil(deadline);
        }
        while (true) {
            try {
                FanOutException error = describe();
                stopOthers(error);
                throw error;
            } catch (OutOfMemoryError e) {
                Scheduler.awaitMemory(); // No shard starts any more, so one that is not stopped would never end.
            }
        }
    }

    private void stopOthers(FanOutException error) {
        CancellationException cancelled = new CancellationException("The fan-out has ended");
        TaskOutcome outcome = error.reason() == Reason.TASK_TIMEOUT ? TaskOutcome.TIMED_OUT : TaskOutcome.CANCELLED;
        for (ShardRun run : runs) {
            // The shard that failed is ending by itself, as a failure.
            if (run.index != error.shard() || error.getCause() == null) {
                run.stop(outcome, started -> cancelled);
            }
        }
    }

    private boolean isLate() {
        return timeout != null && context.scheduler.now() >= deadline;
    }

    private FanOutException describe() {
        Throwable cause;
        synchronized (this) {
            cause = failure;
        }
        ShardRun run = runs.get(cause != null ? failedShard : culprit());
        String shard = "shard " + run.index + " (user '" + run.destination().user() + "' on " + run.node() + ")";
        String progress = " with " + completed.cardinality() + " of " + runs.size() + " shards done";
        Reason reason;
        String what;
        if (cause != null) {
            reason = cause instanceof PoolException known ? known.reason() : Reason.TASK_FAILED;
            what = "failed at " + shard + ": " + gist(cause);
        } else if (timeout != null && isLate()) {
            reason = Reason.TASK_TIMEOUT;
            String shortage = context.slots.explainTimeout(run);
            what = "timed out after " + timeout.toMillis() + " ms" + progress + ", while " + shard
                    + (running.get(run.index) ? " was still running" : " was waiting for a connection")
                    + (shortage == null ? "" : ": " + shortage);
        } else {
            reason = Reason.INTERRUPTED;
            what = "was interrupted" + progress;
        }
        return new FanOutException(
                reason,
                "A fan-out of pool '" + context.name() + "' " + what,
                cause,
                run.index,
                run.node(),
                completed.stream().boxed().toList(),
                running.stream().boxed().toList());
    }

    /**
     * The unfinished shard that best explains a timeout: one whose node is in trouble, or else one that ran for most of
     * the time, or else one that never got a connection.
     */
    private int culprit() {
        Map<String, NodeStatus> nodes = context.slots.nodes();
        ToIntFunction<ShardRun> rank = run -> {
            NodeStatus node = nodes.get(run.node());
            if (running.get(run.index)) {
                return startedEarly.get(run.index) ? 1 : 3;
            }
            return node != null && (node.drained() || TROUBLE.contains(node.state())) ? 0 : 2;
        };
        return runs.stream()
                .filter(run -> !completed.get(run.index))
                .min(Comparator.comparingInt(rank).thenComparingInt(run -> run.index))
                .orElse(runs.get(runs.size() - 1))
                .index;
    }

    /** The start of a failure's first line. The whole of it is the exception's cause. */
    private static String gist(Throwable cause) {
        String text = cause instanceof PoolException ? String.valueOf(cause.getMessage()) : cause.toString();
        String line = text.lines().findFirst().orElse("");
        return line.length() <= LONGEST_CAUSE ? line : line.substring(0, LONGEST_CAUSE) + "...";
    }

    private final class ShardRun extends Run<C, T> {
        private final int index;

        ShardRun(int index, Shard<C, T> shard) {
            super(FanOut.this.context, FanOut.this.context.slots.resolve(shard.route()), shard.task());
            this.index = index;
        }

        @Override
        boolean mayStart() {
            synchronized (FanOut.this) {
                if (over || isLate()) {
                    return false;
                }
                running.set(index);
                startedEarly.set(index, timeout == null || context.scheduler.now() < halfTime);
                return true;
            }
        }

        @Override
        void returned(@Nullable Throwable thrown) {
            synchronized (FanOut.this) {
                if (over) {
                    return;
                }
                running.clear(index);
                if (thrown == null) {
                    completed.set(index);
                    return;
                }
                over = true;
                failedShard = index;
                failure = thrown;
            }
            LockSupport.unpark(caller);
        }

        @Override
        void ended(@Nullable T result, @Nullable Throwable thrown) {
            if (thrown != null) {
                returned(thrown);
                return;
            }
            synchronized (FanOut.this) {
                results.set(index, result);
                if (--unfinished > 0) {
                    return;
                }
            }
            LockSupport.unpark(caller);
        }
    }
}
