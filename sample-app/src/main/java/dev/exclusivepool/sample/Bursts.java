package dev.exclusivepool.sample;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import jakarta.annotation.PreDestroy;
import java.sql.Connection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/**
 * Queues many queries at once and follows them. A burst has no time limit: it runs to its end or is cancelled. Only a
 * query's slow first part is ever cancelled, so one that counts as cancelled has written nothing.
 */
@Service
class Bursts {
    static final int MAX_PENDING = 5000;

    // All guarded by this, as are the queries' fields.
    private final Set<Query> pending = new HashSet<>();
    private long began;
    private long latest;
    private int succeeded;
    private int failed;
    private int cancelled;
    private @Nullable String lastError;

    /** Queues each route's work that many times and returns at once; false if too many would be pending. */
    synchronized boolean start(List<Route> routes, Work work, int times) {
        if (pending.size() + routes.size() * times > MAX_PENDING) {
            return false;
        }
        if (pending.isEmpty()) {
            succeeded = failed = cancelled = 0;
            lastError = null;
            began = latest = System.nanoTime();
        }
        for (int i = 0; i < times; i++) {
            routes.forEach(route -> submit(route, work));
        }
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
        return new Progress(
                pending.size(), succeeded, failed, cancelled, NANOSECONDS.toMillis(latest - began), lastError);
    }

    /** Drivers add the statement and more on further lines. */
    static String firstLine(Throwable failure) {
        return String.valueOf(failure.getMessage()).lines().findFirst().orElse(failure.toString());
    }

    // The callback is the end of the chain.
    @SuppressWarnings("FutureReturnValueIgnored")
    private void submit(Route route, Work work) {
        Query query = new Query();
        CompletableFuture<?> future = work.runner().apply(route, connection -> {
            advance(query, Stage.SLOW_PART);
            work.slowPart().run(connection);
            advance(query, Stage.FINISHING);
            return work.rest().run(connection);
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
        latest = System.nanoTime();
        if (failure == null) {
            succeeded++;
        } else if (query.stage == Stage.CANCELLED) {
            cancelled++;
        } else {
            failed++;
            lastError = firstLine(failure);
        }
    }

    /** The runner gives a task its connection. */
    record Work(
            BiFunction<Route, Task<Connection, ?>, CompletableFuture<?>> runner,
            Task<Connection, ?> slowPart,
            Task<Connection, ?> rest) {}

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

    /** Of the latest burst, with the time until its latest query ended. Bursts that overlap count as one. */
    record Progress(
            int pending,
            int succeeded,
            int failed,
            int cancelled,
            long millis,
            @Nullable String lastError) {}
}
