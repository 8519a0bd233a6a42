package dev.exclusivepool.jdbc;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.PeakMonitor;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.SqlServer;
import dev.exclusivepool.testing.Stopwatch;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What must hold on a real server, behind a relay that breaks the network. */
abstract class ServerContract extends HygieneContract {
    private final ExecutorService threads = Executors.newCachedThreadPool();
    Relay relay;

    abstract SqlServer server();

    /** Runs for a minute, and does not look whether its client is still there. */
    abstract String slowQuery();

    abstract String changePassword(String user, String password);

    abstract String limitConnections(String user, int limit);

    Class<?> ownSocketFactory() {
        return PlainSocketFactory.class;
    }

    @BeforeEach
    final void startRelay() {
        relay = Relay.to(server());
    }

    @AfterEach
    final void stopRelay() {
        threads.shutdownNow();
        relay.close();
        server().killSessions();
    }

    @Override
    final String url() {
        return server().url(relay.node());
    }

    @Override
    final String urlWithCredentials() {
        return url() + (url().contains("?") ? "&" : "?") + "user=app&password=" + PASSWORD;
    }

    @Override
    final String observe(String sql) {
        if (sql.startsWith("select")) {
            return server().query(sql).get(0);
        }
        server().execute(sql);
        return "";
    }

    private ExclusiveDataSource open(PoolSettings.Builder settings) {
        return open(ExclusiveDataSource.builder(url()), settings);
    }

    @Test
    void plainWorkCostsNoMoreRoundTripsThanWithoutAPool() throws Exception {
        int direct;
        try (Connection connection = DriverManager.getConnection(url(), "app", PASSWORD)) {
            int before = relay.roundTrips();
            plainWork(connection);
            direct = relay.roundTrips() - before;
        }
        ExclusiveDataSource pool = open();
        // A loaded machine can let the connection lie idle long enough to be checked.
        await().untilAsserted(() -> {
            run(pool, "select 1");
            int before = relay.roundTrips();
            try (Connection connection = pool.getConnection()) {
                plainWork(connection);
            }
            pool.pool().execute(ServerContract::plainWork);
            // A handle saves up to two changes of mode that no statement follows.
            assertThat(relay.roundTrips() - before).isBetween(2 * direct - 2, 2 * direct);
        });
    }

    private static Void plainWork(Connection connection) throws SQLException {
        run(connection, "select count(*), lower('A') from item", "insert into item (id) values (1)");
        connection.setReadOnly(true);
        connection.setReadOnly(false);
        connection.setAutoCommit(false);
        run(connection, "delete from item where id in (1, 2)");
        connection.commit();
        connection.setAutoCommit(true);
        return null;
    }

    @Test
    void aResetKeepsTheConnection() throws SQLException {
        ExclusiveDataSource pool = open(builder -> builder.networkTimeout(ofSeconds(50)));
        run(pool, setTenant("a"));
        run(pool, "select set_tenant('a')");
        try (Connection next = pool.getConnection()) {
            assertThat(next.getNetworkTimeout()).isEqualTo(50_000);
        }
        assertThat(relay.accepted()).isOne();
    }

    @Test
    void aReadOnlyPoolStaysReadOnlyAfterAReset() throws SQLException {
        ExclusiveDataSource pool = open(builder -> builder.readOnly(true).property("readOnlyMode", "always"));
        for (int round = 0; round < 2; round++) {
            assertThatThrownBy(() -> run(pool, "insert into item values (1)")).hasMessageMatching("(?is).*read.only.*");
            run(pool, setTenant("a"));
        }
    }

    @Test
    void largeValuesAndAnInterruptedThreadPassThroughTheSocket() throws SQLException {
        String large = "0123456789".repeat(800_000);
        try (Connection connection = open().getConnection();
                PreparedStatement echo = connection.prepareStatement("select concat(?, '')")) {
            echo.setString(1, large);
            Thread.currentThread().interrupt();
            try (ResultSet results = echo.executeQuery()) {
                results.next();
                assertThat(results.getString(1).equals(large)).isTrue();
            } finally {
                assertThat(Thread.interrupted()).isTrue();
            }
        }
    }

    @Test
    void afterAllSessionsAreKilledAtMostOneOfTwentyCallsFails() throws Exception {
        ExclusiveDataSource pool = open(settings().count(4));
        for (Runnable kill : List.<Runnable>of(server()::killSessions, relay::cut)) {
            CyclicBarrier start = new CyclicBarrier(21);
            List<Future<String>> calls = IntStream.range(0, 20)
                    .mapToObj(i -> threads.submit(() -> {
                        start.await();
                        return ask(pool, "select 1");
                    }))
                    .toList();
            List<Connection> all = new ArrayList<>();
            for (int i = 0; i < 4; i++) {
                all.add(pool.getConnection());
            }
            for (Connection connection : all) {
                connection.close();
            }
            int logins = relay.accepted();
            kill.run();
            // Quickly, so that the connections are not yet due for the check after lying idle.
            await().pollDelay(Duration.ZERO)
                    .pollInterval(ofMillis(2))
                    .until(() -> (relay.open() == 0 && server().connections() == 0) || relay.accepted() > logins);
            start.await();
            assertThat(calls).filteredOn(ServerContract::failed).hasSizeLessThanOrEqualTo(1);
        }
    }

    @Test
    void afterAllSessionsAreKilledAtMostOneTaskOfABatchFails() {
        ExclusiveDataSource pool = open(settings().count(4));
        List<Task<Connection, String>> batch = Collections.nCopies(20, connection -> ask(connection, "select 1"));
        assertThat(pool.pool().submitAll(Route.open(), batch)).noneMatch(ServerContract::failed);
        server().killSessions();
        await().pollDelay(Duration.ZERO)
                .pollInterval(ofMillis(2))
                .until(() -> relay.open() == 0 || relay.accepted() > 4);
        assertThat(pool.pool().submitAll(Route.open(), batch))
                .filteredOn(ServerContract::failed)
                .hasSizeLessThanOrEqualTo(1);
    }

    @Test
    void waitersAreServedSoonAfterTheServerReturns() throws Exception {
        ExclusiveDataSource pool = open(settings().count(2));
        relay.refuse();
        relay.cut();
        await().until(() -> server().connections() == 0);
        Stopwatch watch = Stopwatch.start();
        Future<Duration> served = threads.submit(() -> {
            ask(pool, "select 1");
            return watch.elapsed();
        });
        // Enough refusals for the back-off to have reached its longest.
        await().atMost(ofSeconds(30)).until(() -> relay.accepted() >= 10);
        Duration back = watch.elapsed();
        relay.restore();
        Duration delay = served.get().minus(back);
        System.out.println("First success after " + delay.toMillis() + " ms");
        assertThat(delay).isLessThan(ofSeconds(2));
    }

    @Test
    void onASilentNetworkEveryBorrowAndReturnEndsAndThePoolRecovers() throws Exception {
        ExclusiveDataSource pool = open(settings()
                .count(1)
                .connectionTimeout(ofSeconds(1))
                .validationTimeout(ofMillis(400))
                .loginTimeout(ofSeconds(4)));
        Connection dirty = pool.getConnection();
        run(dirty, setTenant("a"), "BEGIN", "insert into item values (1)");
        relay.silence();
        assertThat(timed(() -> {
                    dirty.close();
                    return null;
                }))
                .isLessThan(ofSeconds(3));
        assertThat(timed(() ->
                        assertThatThrownBy(pool::getConnection).isInstanceOf(SQLTransientConnectionException.class)))
                .isLessThan(ofSeconds(3));
        relay.restore();
        await().atMost(ofSeconds(20))
                .ignoreExceptions()
                .until(() -> "0".equals(ask(pool, "select count(*) from item")));
    }

    @Test
    void withTheApplicationsOwnSocketsTheDriversTimeoutsDoTheWork() throws Exception {
        ExclusiveDataSource pool = open(
                ExclusiveDataSource.builder(url())
                        .property("socketFactory", ownSocketFactory().getName()),
                settings().count(1).validationTimeout(ofSeconds(1)).loginTimeout(ofSeconds(4)));
        assertThatThrownBy(() -> pool.pool().execute(connection -> ask(connection, slowQuery()), ofSeconds(1)))
                .isInstanceOf(PoolException.class);
        awaitSlowQueries(0);
        run(pool, setTenant("a"));
        Connection dirty = pool.getConnection();
        assertThat(dirty.getNetworkTimeout()).isZero();
        run(dirty, setTenant("a"));
        relay.silence();
        assertThat(timed(() -> {
                    dirty.close();
                    return null;
                }))
                .isLessThan(ofSeconds(5));
        int logins = relay.accepted();
        Future<String> waiter = threads.submit(() -> ask(pool, getTenant()));
        await().atMost(ofSeconds(25)).until(() -> relay.accepted() >= logins + 2);
        relay.restore();
        assertThat(waiter.get()).isNullOrEmpty();
    }

    @Test
    void aLoginThatNeverAnswersGivesItsPlaceBack() throws Exception {
        ExclusiveDataSource pool =
                open(settings().minimumPoolSize(1).maximumPoolSize(2).loginTimeout(ofSeconds(4)));
        try (Connection first = pool.getConnection()) {
            relay.hangNextLogins(1);
            try (Connection second = pool.getConnection()) {
                assertThat(ask(second, sessionId())).isNotEqualTo(ask(first, sessionId()));
            }
        }
        assertThat(relay.accepted()).isEqualTo(3);
        assertThat(relay.peak()).isEqualTo(2);
    }

    @Test
    void holdersWhoAllWantASecondConnectionAreNamed() throws Exception {
        ExclusiveDataSource pool = open(settings().count(1).connectionTimeout(ofMillis(500)));
        try (Connection ignored = Sql.hold(pool)) {
            assertThatThrownBy(() -> Sql.hold(pool))
                    .isInstanceOf(SQLTransientConnectionException.class)
                    .hasMessageContainingAll(
                            "app", relay.node(), Thread.currentThread().getName());
        }
    }

    @Test
    void aQueryThatPassesTheNetworkTimeoutIsCancelledOnTheServer() throws SQLException {
        ExclusiveDataSource pool = open(builder -> builder.networkTimeout(ofSeconds(3)));
        assertThatThrownBy(() -> ask(pool, slowQuery())).isInstanceOf(SQLException.class);
        awaitSlowQueries(0);
        assertThat(ask(pool, "select 1")).isEqualTo("1");
    }

    @Test
    void aTaskThatTimesOutIsCancelledOnTheServerAlsoAtTheCap() throws SQLException {
        ExclusiveDataSource pool = open(settings().count(1).limiter(Pools.limiter(Caps.of(1, 1))));
        assertThatThrownBy(() -> pool.pool()
                        .execute(c -> run(c, "BEGIN", "insert into item values (1)", slowQuery()), ofSeconds(1)))
                .isInstanceOf(PoolException.class);
        awaitSlowQueries(0);
        assertThat(ask(pool, "select count(*) from item")).isEqualTo("0");
        assertThat(relay.peak()).isOne();
    }

    @Test
    void aTaskThatTimesOutOnASilentNetworkIsLetGo() {
        ExclusiveDataSource pool = open();
        CompletableFuture<Void> letGo = new CompletableFuture<>();
        Future<String> task = pool.pool().submit(connection -> {
            try {
                return ask(connection, slowQuery());
            } finally {
                letGo.complete(null);
            }
        });
        awaitSlowQueries(1);
        relay.silence();
        task.cancel(true);
        assertThat(letGo).succeedsWithin(ofSeconds(8));
        relay.restore();
    }

    @Test
    void aHoldersOwnCancelKeepsTheConnection() throws Exception {
        try (Connection connection = open().getConnection();
                Statement statement = connection.createStatement()) {
            Future<Boolean> query = threads.submit(() -> statement.execute(slowQuery()));
            awaitSlowQueries(1);
            statement.cancel();
            await().until(query::isDone);
            assertThat(ask(connection, "select 1")).isEqualTo("1");
        }
    }

    @Test
    void closingOrAbortingABusyConnectionCancelsItsQuery() throws Exception {
        ExclusiveDataSource pool = open();
        for (boolean abort : List.of(false, true)) {
            Connection connection = pool.getConnection();
            Future<String> query = threads.submit(() -> ask(connection, slowQuery()));
            awaitSlowQueries(1);
            if (abort) {
                connection.abort(Runnable::run);
            } else {
                connection.close();
            }
            awaitSlowQueries(0);
            await().until(query::isDone);
        }
        assertThat(ask(pool, "select 1")).isEqualTo("1");
    }

    @Test
    void aBoundedShutdownCancelsWhatRemains() throws Exception {
        ExclusiveDataSource pool = open(settings().count(2));
        Future<String> borrower = threads.submit(() -> ask(pool, slowQuery()));
        Future<String> task = pool.pool().submit(connection -> ask(connection, slowQuery()));
        awaitSlowQueries(2);
        pool.pool().shutdown(ofMillis(200));
        await().until(() -> server().connections() == 0 && borrower.isDone() && task.isDone());
        assertThatThrownBy(pool::getConnection).isInstanceOf(SQLException.class);
    }

    @Test
    void passwordsRotateUnderLoadAndOldConnectionsRetire() throws Exception {
        server().createUser("rotating", "first");
        AtomicReference<String> password = new AtomicReference<>("first");
        ExclusiveDataSource pool = open(settings()
                .minimumPoolSize(1)
                .credentialsRefresh(ofMillis(100))
                .credentialsProvider(user -> {
                    synchronized (password) {
                        return user.equals("rotating") ? new Credentials(user, password.get()) : null;
                    }
                }));
        Callable<String> session = () -> Route.user("rotating").call(() -> ask(pool, sessionId()));
        String old = session.call();
        AtomicReference<String> latest = new AtomicReference<>(old);
        AtomicBoolean stop = new AtomicBoolean();
        Future<?> load = threads.submit(() -> {
            while (!stop.get()) {
                latest.set(session.call());
            }
            return null;
        });
        synchronized (password) {
            server().execute(changePassword("rotating", "second"));
            password.set("second");
        }
        await().until(() -> load.isDone() || !latest.get().equals(old));
        stop.set(true);
        load.get();
        assertThatThrownBy(() -> pool.getConnection("rotating", "first")).isInstanceOf(SQLException.class);
    }

    @Test
    void aUserLimitOnTheServerMakesCallersWait() throws Exception {
        server().createUser("limited", "secret");
        server().execute(limitConnections("limited", 1));
        ExclusiveDataSource pool =
                open(settings().defaultUser("limited", "secret").minimumPoolSize(1));
        Future<String> waiter;
        try (Connection ignored = Sql.hold(pool)) {
            waiter = threads.submit(() -> ask(pool, "select 1"));
            await().until(() -> relay.accepted() > 1 && relay.open() == 1);
        }
        assertThat(waiter.get()).isEqualTo("1");
    }

    @Test
    void theServerNeverCountsMoreThanTheCapWhilePlacesChangeHands() throws Exception {
        ExclusiveDataSource pool =
                open(settings().minimumPoolSize(1).user("bob", BOB_PASSWORD).limiter(Pools.limiter(Caps.of(1, 1))));
        try (PeakMonitor monitor = PeakMonitor.of(server()::connections)) {
            for (int i = 0; i < 10; i++) {
                Route route = i % 2 == 0 ? Route.user("bob") : Route.defaultUser();
                route.run(() -> run(pool, "select 1"));
            }
            assertThat(monitor.peak()).isOne();
        }
        assertThat(relay.peak()).isOne();
    }

    @Test
    void aWrongPasswordOrDatabaseStopsTheStartAtOnceWithoutTheSecret() {
        List<Callable<?>> starts = List.of(
                () -> open(settings().defaultUser("app", "wrong-s3cret")),
                () -> open(ExclusiveDataSource.builder(urlWithCredentials().replace("/test", "/missing")), settings()));
        for (Callable<?> start : starts) {
            assertThatThrownBy(start::call)
                    .isInstanceOf(PoolException.class)
                    .hasMessageMatching("(?is).*(password|missing).*")
                    .satisfies(failure -> assertThat(printed(failure)).doesNotContain("s3cret"));
        }
        await().until(() -> relay.open() == 0);
    }

    private void awaitSlowQueries(int count) {
        await().until(() -> server().running(slowQuery()) == count);
    }

    private static String printed(Throwable failure) {
        StringWriter text = new StringWriter();
        failure.printStackTrace(new PrintWriter(text));
        return text.toString();
    }

    private static boolean failed(Future<?> call) {
        try {
            call.get();
            return false;
        } catch (Exception e) {
            return true;
        }
    }

    private static Duration timed(Callable<?> work) throws Exception {
        Stopwatch watch = Stopwatch.start();
        work.call();
        return watch.elapsed();
    }
}
