package dev.exclusivepool.sample;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import jakarta.annotation.PreDestroy;
import java.sql.Connection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/**
 * Queues many queries at once and follows them. A burst has no time limit: it runs to its end or is cancelled. Only a
 * query's slow first part is ever cancelled, so one that counts as cancelled has written nothing.
 */
@Service
class Bursts {
    static final int MAX_PENDING = 5000;

    private final ExclusivePool<Connection> pool;

    // All guarded by this, as are the queries' fields.
    private final Set<Query> pending = new HashSet<>();
    private int succeeded;
    private int failed;
    private int cancelled;
    private @Nullable String lastError;

    Bursts(ExclusivePool<Connection> pool) {
        this.pool = pool;
    }

    /** Queues each route's work that many times and returns at once; false if too many would be pending. */
    synchronized boolean start(Map<Route, Task<Connection, ?>> work, Task<Connection, ?> slowPart, int times) {
        if (pending.size() + work.size() * times > MAX_PENDING) {
            return false;
        }
        if (pending.isEmpty()) {
            succeeded = failed = cancelled = 0;
            lastError = null;
        }
        work.forEach((route, rest) -> {
            for (int i = 0; i < times; i++) {
                submit(route, slowPart, rest);
            }
        });
        return true;
    }

    /** Also when the application stops, since the pool would finish every queued task before it closed. */
    @PreDestroy
    synchronized void cancel() {
        // In this order, so that a connection that comes free starts no other query.
        for (Stage stage : List.of(Stage.WAITING, Stage.SLOW_PART)) {
            for (Query query : List.copyOf(pending)) {
                if (query.stage == stage && query.future != null) {
                    query.stage = Stage.CANCELLED;
                    query.future.cancel(true);
                }
            }
        }
    }

    synchronized Progress progress() {
        return new Progress(pending.size(), succeeded, failed, cancelled, lastError);
    }

    /** Drivers add the statement and more on further lines. */
    static String firstLine(Throwable failure) {
        return String.valueOf(failure.getMessage()).lines().findFirst().orElse(failure.toString());
    }

    // The callback is the end of the chain.
    @SuppressWarnings("FutureReturnValueIgnored")
    private <T> void submit(Route route, Task<Connection, ?> slowPart, Task<Connection, T> rest) {
        Query query = new Query();
        CompletableFuture<T> future = pool.submit(route, connection -> {
            advance(query, Stage.SLOW_PART);
            slowPart.run(connection);
            advance(query, Stage.FINISHING);
            return rest.run(connection);
        });
        query.future = future;
        pending.add(query);
        future.whenComplete((result, failure) -> ended(query, failure));
    }

    private synchronized void advance(Query query, Stage next) {
        if (query.stage == Stage.CANCELLED) {
            throw new CancellationException();
        }
        query.stage = next;
    }

    private synchronized void ended(Query query, @Nullable Throwable failure) {
        pending.remove(query);
        if (failure == null) {
            succeeded++;
        } else if (query.stage == Stage.CANCELLED) {
            cancelled++;
        } else {
            failed++;
            lastError = firstLine(failure);
        }
    }

    private enum Stage {
        WAITING,
        SLOW_PART,
        FINISHING,
        CANCELLED
    }

    private static final class Query {
        Stage stage = Stage.WAITING;

        @Nullable
        Future<?> future;
    }

    /** Of the latest burst. Bursts that overlap count as one. */
    record Progress(
            int pending,
            int succeeded,
            int failed,
            int cancelled,
            @Nullable String lastError) {}
}
