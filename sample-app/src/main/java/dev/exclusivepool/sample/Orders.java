package dev.exclusivepool.sample;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.Route;
import dev.exclusivepool.Shard;
import dev.exclusivepool.Task;
import jakarta.annotation.PreDestroy;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Service;

/** The sample's database work: one slow query, run in bursts and as a fan-out. */
@Service
class Orders {
    static final int MAX_PENDING = 5000;

    private final ExclusivePool<Connection> pool;
    private final Set<CompletableFuture<Total>> pending = ConcurrentHashMap.newKeySet();
    private final AtomicLong succeeded = new AtomicLong();
    private final AtomicLong failed = new AtomicLong();
    private volatile @Nullable String lastError;

    Orders(ExclusivePool<Connection> pool) {
        this.pool = pool;
    }

    /** Queues the queries for each user and returns at once; false if that would leave too many pending. */
    synchronized boolean burst(List<String> users, int queries, Duration pause) {
        if (pending.size() + users.size() * queries > MAX_PENDING) {
            return false;
        }
        for (String user : users) {
            pool.submitAll(Route.user(user), Collections.nCopies(queries, total(pause)), Duration.ofMinutes(2))
                    .forEach(this::track);
        }
        return true;
    }

    /** Sums the orders on each node, in the order of the nodes. */
    List<Total> fanOut(String user, List<String> nodes, Duration pause) {
        List<Shard<Connection, Total>> shards = nodes.stream()
                .map(node -> Shard.of(Route.user(user).on(node), total(pause)))
                .toList();
        return pool.fanOut(shards, pause.plusSeconds(5));
    }

    Progress progress() {
        return new Progress(pending.size(), succeeded.get(), failed.get(), lastError);
    }

    /** The pool would finish every queued task before it closed. */
    @PreDestroy
    void cancelPending() {
        pending.forEach(query -> query.cancel(true));
    }

    // The callback is the end of the chain, and futures are told apart by identity.
    @SuppressWarnings({"FutureReturnValueIgnored", "CollectionUndefinedEquality"})
    private void track(CompletableFuture<Total> query) {
        pending.add(query);
        query.whenComplete((total, failure) -> {
            if (failure != null) {
                lastError = failure.getMessage();
            }
            (failure == null ? succeeded : failed).incrementAndGet();
            pending.remove(query);
        });
    }

    private static Task<Connection, Total> total(Duration pause) {
        return connection -> {
            try (PreparedStatement query =
                    connection.prepareStatement("SELECT count(*), sum(amount), pg_sleep(?) FROM orders")) {
                query.setDouble(1, pause.toMillis() / 1000.0);
                try (ResultSet row = query.executeQuery()) {
                    row.next();
                    return new Total(row.getLong(1), row.getLong(2));
                }
            }
        };
    }

    record Total(long orders, long amount) {}

    record Progress(
            int pending,
            long succeeded,
            long failed,
            @Nullable String lastError) {}
}
