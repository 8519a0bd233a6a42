package dev.exclusivepool.benchmarks;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.Caps;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Semaphore;
import java.util.function.UnaryOperator;

/** One way to share a server between users: each user's call, and what to close afterwards. */
record Sharer(List<Callable<?>> calls, List<? extends AutoCloseable> resources) implements AutoCloseable {
    static final int BUDGET = 8;
    static final String PASSWORD = "bench-secret";

    static Sharer nodeCap(String url, List<String> users, int userCap) {
        return exclusive(url, users, 1, Caps.of(BUDGET, userCap), settings -> settings);
    }

    static Sharer poolMaximum(String url, List<String> users, int userCap) {
        return exclusive(url, users, 1, Caps.of(100, userCap), settings -> settings.maximumPoolSize(BUDGET));
    }

    /** The users alternate between the pools. */
    static Sharer twoPools(String url, List<String> users, int userCap) {
        return exclusive(url, users, 2, Caps.of(BUDGET, userCap), settings -> settings);
    }

    private static Sharer exclusive(
            String url, List<String> users, int count, Caps caps, UnaryOperator<PoolSettings.Builder> change) {
        RealtimeLimiter limiter = Pools.limiter(caps);
        List<ExclusiveDataSource> pools = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            PoolSettings.Builder settings = PoolSettings.builder()
                    .name("pool" + i)
                    .defaultUser("app", PASSWORD)
                    .limiter(limiter);
            users.forEach(user -> settings.user(user, PASSWORD));
            pools.add(ExclusiveDataSource.builder(url)
                    .build(change.apply(settings).build()));
        }
        List<Callable<?>> calls = new ArrayList<>();
        for (String user : users) {
            ExclusiveDataSource pool = pools.get(calls.size() % count);
            Route route = Route.user(user);
            calls.add(() -> queryAndClose(route.call(pool::getConnection)));
        }
        return new Sharer(calls, pools);
    }

    static Sharer hikariPerUser(String url, List<String> users, int userCap) {
        List<HikariDataSource> pools = new ArrayList<>();
        List<Callable<?>> calls = new ArrayList<>();
        for (String user : users) {
            HikariConfig config = new HikariConfig();
            config.setJdbcUrl(url);
            config.setUsername(user);
            config.setPassword(PASSWORD);
            config.setMaximumPoolSize(userCap);
            HikariDataSource pool = new HikariDataSource(config);
            pools.add(pool);
            calls.add(() -> queryAndClose(pool.getConnection()));
        }
        return new Sharer(calls, pools);
    }

    static Sharer semaphore(String url, List<String> users) {
        Semaphore places = new Semaphore(BUDGET, true);
        List<Callable<?>> calls = new ArrayList<>();
        for (String user : users) {
            calls.add(() -> {
                places.acquire();
                try {
                    return queryAndClose(DriverManager.getConnection(url, user, PASSWORD));
                } finally {
                    places.release();
                }
            });
        }
        return new Sharer(calls, List.of());
    }

    /** The most that the budget can give: a call for each of its connections, with no pool in between. */
    static Sharer warmConnections(String url) throws SQLException {
        List<Connection> connections = new ArrayList<>();
        List<Callable<?>> calls = new ArrayList<>();
        for (int i = 0; i < BUDGET; i++) {
            Connection connection = DriverManager.getConnection(url, "app", PASSWORD);
            connections.add(connection);
            calls.add(() -> query(connection));
        }
        return new Sharer(calls, connections);
    }

    private static boolean queryAndClose(Connection connection) throws SQLException {
        try (connection) {
            return query(connection);
        }
    }

    private static boolean query(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            return statement.execute("select pg_sleep(0.005)");
        }
    }

    @Override
    public void close() throws Exception {
        for (AutoCloseable resource : resources) {
            resource.close();
        }
    }
}
