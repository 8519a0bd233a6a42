package dev.exclusivepool.boot.actuate;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolSnapshot.Counts;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.springframework.core.task.SimpleAsyncTaskExecutor;

/**
 * Checks all pools' nodes at once. Boot asks its indicators one after another, so each silent database would otherwise
 * add its own timeout: the first indicator starts every pool's check, and the others collect theirs. A finished check
 * is collected once only, so the next request asks the servers again.
 */
final class NodeChecks {
    private static final Duration TIMEOUT = Duration.ofMillis(700);
    private static final long KEEP_NANOS = MILLISECONDS.toNanos(1000);

    private final PoolDirectory directory;
    private final SimpleAsyncTaskExecutor threads = new SimpleAsyncTaskExecutor("exclusive-pool-health-");
    /** Guarded by this. */
    private final Map<ExclusivePool<?>, Check> latest = new HashMap<>();

    NodeChecks(PoolDirectory directory) {
        this.directory = directory;
        threads.setDaemon(true);
    }

    Result of(ExclusivePool<?> pool) {
        return collect(pool, directory.livePools().values()).join();
    }

    private synchronized CompletableFuture<Result> collect(ExclusivePool<?> pool, Iterable<ExclusivePool<?>> all) {
        Check check = latest.get(pool);
        if (check == null || check.isSpent()) {
            latest.values().removeIf(each -> each.result.isDone());
            all.forEach(each -> latest.computeIfAbsent(each, Check::new));
            check = latest.computeIfAbsent(pool, Check::new);
        }
        check.collected = true;
        return check.result;
    }

    /** Each node's connections just before it was asked, and its state afterwards. */
    record Result(Map<String, Counts> before, Map<String, NodeStatus> nodes) {}

    private final class Check {
        final long started = System.nanoTime();
        final CompletableFuture<Result> result;
        boolean collected;

        Check(ExclusivePool<?> pool) {
            result = CompletableFuture.supplyAsync(
                    () -> new Result(pool.snapshot().nodes(), pool.checkNodes(TIMEOUT)), threads);
        }

        boolean isSpent() {
            return result.isDone() && (collected || System.nanoTime() - started > KEEP_NANOS);
        }
    }
}
