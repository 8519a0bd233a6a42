package dev.exclusivepool.sample;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Hold;
import jakarta.annotation.PreDestroy;
import java.sql.Connection;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;
import org.springframework.core.env.Environment;
import org.springframework.stereotype.Service;

/**
 * Runs work as a web server does under open-in-view: each request borrows from a DataSource at its start and closes at
 * its end. Since {@code hold} is a setting of a pool, {@code until-close} gets a twin pool for as long as it is needed.
 */
@Service
class Requests {
    private static final int THREADS = 64;

    private final ExecutorService threads = Executors.newFixedThreadPool(THREADS);
    private final ExclusiveDataSource usual;
    private final Environment environment;

    // Guarded by this.
    private @Nullable ExclusiveDataSource twin;
    private int onTwin;

    Requests(ExclusiveDataSource usual, Environment environment) {
        this.usual = usual;
        this.environment = environment;
    }

    /** Cancelling the future interrupts the request. */
    // The callback is the end of the chain.
    @SuppressWarnings("FutureReturnValueIgnored")
    CompletableFuture<?> submit(Hold hold, Route route, Task<Connection, ?> work) {
        CompletableFuture<Boolean> result = new CompletableFuture<>();
        Future<?> request = threads.submit(() -> {
            try {
                result.complete(route.call(() -> hold == Hold.UNTIL_CLOSE ? runOnTwin(work) : run(usual, work)));
            } catch (Exception e) {
                result.completeExceptionally(e);
            }
        });
        result.whenComplete((value, failure) -> request.cancel(result.isCancelled()));
        return result;
    }

    @PreDestroy
    void stop() {
        threads.shutdownNow();
    }

    private static boolean run(ExclusiveDataSource source, Task<Connection, ?> work) throws Exception {
        try (Connection connection = source.getConnection()) {
            work.run(connection);
            return true;
        }
    }

    private boolean runOnTwin(Task<Connection, ?> work) throws Exception {
        ExclusiveDataSource source = enterTwin();
        try {
            return run(source, work);
        } finally {
            leaveTwin(source);
        }
    }

    private synchronized ExclusiveDataSource enterTwin() {
        if (twin == null) {
            twin = openTwin();
        }
        onTwin++;
        return twin;
    }

    private synchronized void leaveTwin(ExclusiveDataSource source) {
        if (--onTwin == 0) {
            twin = null;
            source.close();
        }
    }

    private ExclusiveDataSource openTwin() {
        PoolSettings same = usual.pool().settings();
        PoolSettings.Sizes sizes = new PoolSettings.Sizes(
                0,
                usual.pool().snapshot().maximum(),
                same.sizes().maxWaiting(),
                same.sizes().maxBlockedCallers());
        return ExclusiveDataSource.builder(environment.getRequiredProperty("exclusive.pool.url"))
                .hold(Hold.UNTIL_CLOSE)
                .replicas(environment.getProperty("exclusive.pool.replicas.enabled", Boolean.class, false))
                .sharedLoginSetting(environment.getProperty("exclusive.pool.shared-login.setting", ""))
                .sharedLoginSchema(environment.getProperty("exclusive.pool.shared-login.schema", ""))
                .build(new PoolSettings(
                        "until-close",
                        same.nodes(),
                        same.users(),
                        sizes,
                        same.timeouts(),
                        same.start(),
                        same.limiter()));
    }
}
