package dev.exclusivepool.internal.jdbc.handle;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.task.Commits;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Hold;
import dev.exclusivepool.jdbc.Sql;
import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.SqlServer;
import java.io.ByteArrayInputStream;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** When a handle occupies a real connection, and which round trips it waits for. Each pool has one connection. */
class HandleTest {
    private static final String TENANT = "select current_setting('app.tenant')";

    @AutoClose
    private static PostgresServer postgres;

    @AutoClose
    private static MariaDbServer mariaDb;

    @AutoClose("shutdownNow")
    private final ExecutorService threads = Executors.newCachedThreadPool();

    @AutoClose
    private Relay relay;

    private ExclusiveDataSource pool;

    @BeforeAll
    static void start() {
        postgres = PostgresServer.start();
        mariaDb = MariaDbServer.start();
        for (SqlServer server : new SqlServer[] {postgres, mariaDb}) {
            server.createUser("app", "secret");
            server.execute("create table item (id int primary key, v int)", "insert into item values (1, 0)");
        }
    }

    @AfterEach
    void close() {
        pool.pool().shutdown(Duration.ofSeconds(1));
    }

    private void open(SqlServer server) {
        open(server, builder -> builder, PoolSettings.builder());
    }

    private void open(
            SqlServer server, UnaryOperator<ExclusiveDataSource.Builder> jdbc, PoolSettings.Builder settings) {
        open(server, jdbc, settings, 1);
    }

    private void open(
            SqlServer server,
            UnaryOperator<ExclusiveDataSource.Builder> jdbc,
            PoolSettings.Builder settings,
            int count) {
        relay = Relay.to(server);
        pool = jdbc.apply(ExclusiveDataSource.builder(server.url(relay.node())))
                .build(settings.defaultUser("app", "secret").count(count).build());
        // Until the catalog is read, all SQL keeps its connection.
        await().pollInSameThread()
                .until(() -> Route.defaultUser().call(() -> {
                    try (Connection connection = pool.getConnection()) {
                        ask(connection, "select v from item");
                        return !holds(connection);
                    }
                }));
    }

    private static boolean holds(Connection connection) {
        return ((Handle) connection).loan() != null;
    }

    /** As Spring runs one. */
    private void transaction(boolean readOnly, String... sql) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            connection.setReadOnly(readOnly);
            connection.setAutoCommit(false);
            run(connection, sql);
            connection.commit();
            connection.setAutoCommit(true);
            connection.setReadOnly(false);
        }
    }

    @Test
    void gettersSettersAndAnEmptyTransactionNeedNoConnection() throws SQLException {
        open(postgres);
        Route.Action<SQLException> harmless = () -> {
            try (Connection connection = pool.getConnection()) {
                assertThat(connection.getMetaData().getDatabaseProductName()).isEqualTo("PostgreSQL");
                assertThat(connection.getCatalog()).isEqualTo("test");
                assertThat(connection.isReadOnly()).isFalse();
                assertThat(connection.getTransactionIsolation()).isEqualTo(Connection.TRANSACTION_READ_COMMITTED);
                connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
                assertThat(connection.getTransactionIsolation()).isEqualTo(Connection.TRANSACTION_REPEATABLE_READ);
                assertThat((Object) connection.getWarnings()).isNull();
            }
            transaction(true);
        };
        harmless.run();
        try (Connection ignored = Sql.hold(pool)) {
            harmless.run();
        }
    }

    @Test
    void aTimeoutComesAtTheStatementAndItsRollbackDoesNotWaitAgain() throws Exception {
        open(postgres, builder -> builder, PoolSettings.builder().connectionTimeout(Duration.ofSeconds(2)));
        try (Connection ignored = threads.submit(() -> Sql.hold(pool)).get();
                Connection connection = pool.getConnection()) {
            connection.setAutoCommit(false);
            assertThatThrownBy(connection::createStatement).isInstanceOf(SQLTransientConnectionException.class);
            connection.rollback();
        }
    }

    @Test
    void theConnectionServesOthersOnlyOutsideTransactionsAndStatements() throws SQLException {
        open(postgres);
        try (Connection connection = pool.getConnection()) {
            ResultSetMetaData columns;
            try (Statement statement = connection.createStatement()) {
                columns = statement.executeQuery("select v from item").getMetaData();
                assertThat(statement.getConnection()).isSameAs(connection);
                assertThat(holds(connection)).isTrue();
            }
            assertThat(ask(pool, "select 1")).isEqualTo("1");
            assertThat(columns.getColumnLabel(1)).isEqualTo("v");
            assertThatThrownBy(() -> columns.isNullable(1)).hasMessageContaining("until-close");

            connection.setAutoCommit(false);
            run(connection, "update item set v = v + 1");
            assertThat(holds(connection)).isTrue();
            connection.commit();
            assertThat(ask(pool, "select 2")).isEqualTo("2");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "set app.v = 1, session-state",
        "select pg_backend_pid(), session-state",
        "select pg_advisory_lock(1), unknown-sql"
    })
    void whatTheHolderMayRelyOnKeepsTheConnectionAndIsCounted(String sql, String reason) throws SQLException {
        open(postgres);
        long before = pool.pins().getOrDefault(reason, 0L);
        try (Connection connection = pool.getConnection()) {
            run(connection, sql, "select 1");
            assertThat(pool.pool().snapshot().holders())
                    .singleElement()
                    .hasFieldOrPropertyWithValue("pinnedBy", reason);
        }
        assertThat(pool.pins()).containsEntry(reason, before + 1);
    }

    @Test
    void untilCloseOccupiesAConnectionFromTheStart() throws SQLException {
        pool = ExclusiveDataSource.builder(postgres.url())
                .hold(Hold.UNTIL_CLOSE)
                .build(PoolSettings.builder()
                        .defaultUser("app", "secret")
                        .count(1)
                        .build());
        try (Connection connection = pool.getConnection()) {
            assertThat(pool.pool().counts().active()).isOne();
            run(connection, "select 1");
            assertThat(pool.pool().counts().active()).isOne();
        }
    }

    @ParameterizedTest
    @CsvSource({"true, 2, select v from item", "false, 2, update item set v = v + 1"})
    void onMariaDbATransactionLikeTheLastSendsNoModes(boolean readOnly, int roundTrips, String sql) {
        open(mariaDb);
        await().pollInSameThread().untilAsserted(() -> {
            transaction(readOnly, sql);
            int before = relay.roundTrips();
            transaction(readOnly, sql);
            assertThat(relay.roundTrips() - before).isEqualTo(roundTrips);
        });
    }

    @Test
    void onMariaDbATransactionTakesTheFreeConnectionThatHasItsModes() {
        open(mariaDb, builder -> builder, PoolSettings.builder(), 2);
        await().pollInSameThread().untilAsserted(() -> {
            try (Connection writer = pool.getConnection()) {
                writer.setReadOnly(false);
                writer.setAutoCommit(false);
                run(writer, "select v from item");
                transaction(true, "select v from item");
                writer.commit();
            }
            int before = relay.roundTrips();
            for (boolean readOnly : new boolean[] {true, false, true, false}) {
                transaction(readOnly, "select v from item");
            }
            assertThat(relay.roundTrips() - before).isEqualTo(4 * 2);
        });
    }

    @Test
    void aModeThatChangedInsideATransactionDoesNotReachTheNextHolder() throws SQLException {
        open(mariaDb);
        try (Connection connection = pool.getConnection()) {
            connection.setReadOnly(true);
            connection.setAutoCommit(false);
            run(connection, "select v from item");
            connection.setReadOnly(false);
            connection.setAutoCommit(true);
        }
        run(pool, "update item set v = 41");
        assertThat(mariaDb.query("select v from item")).containsExactly("41");
    }

    /** Runs the SQL, lets the network hang, and commits on another thread. */
    private Future<?> commitIntoSilence(Connection connection, String sql) throws SQLException {
        // The first commit shows that the driver reads through the pool.
        transaction(true, "select 1");
        connection.setAutoCommit(false);
        run(connection, sql);
        relay.hangOpenConnections();
        return threads.submit(() -> {
            connection.commit();
            return null;
        });
    }

    @Test
    void theCommitOfAPlainReadIsNotWaitedFor() throws Exception {
        open(postgres);
        try (Connection connection = pool.getConnection()) {
            assertThat(commitIntoSilence(connection, "select v from item")).succeedsWithin(Duration.ofSeconds(20));
        }
        relay.cut();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "update item set v = 1",
                "select v from item for update",
                "select pg_notify('a', 'b')",
                "select pg_advisory_xact_lock(1)",
                "set transaction isolation level serializable",
                "serializable"
            })
    void anyOtherCommitIs(String sql) throws Exception {
        open(postgres);
        try (Connection connection = pool.getConnection()) {
            if (sql.equals("serializable")) {
                connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
            }
            Future<?> commit = commitIntoSilence(connection, sql.equals("serializable") ? "select v from item" : sql);
            JdbcSession session = ((Handle) connection).loan().session;
            await().until(session::isInUse);
            relay.cut();
            assertThatThrownBy(commit::get).hasCauseInstanceOf(SQLException.class);
        }
        postgres.killSessions();
    }

    @Test
    void anUnawaitedCommitReachesTheServerAtOnceAndItsAnswerCostsNoCheck() throws Exception {
        open(postgres);
        await().pollInSameThread().untilAsserted(() -> {
            transaction(true, "select v from item");
            transaction(true, "select v from item");
            await().until(() -> postgres.query("select state || query from pg_stat_activity where usename = 'app'")
                    .contains("idleCOMMIT"));
            int before = relay.roundTrips();
            assertThat(ask(pool, "select 7")).isEqualTo("7");
            assertThat(relay.roundTrips() - before).isOne();
        });
    }

    @Test
    void aFarewellBehindTheCommitsAnswerIsSeenBeforeTheNextLoan() throws Exception {
        open(postgres);
        transaction(true, "select v from item");
        transaction(true, "select v from item");
        postgres.killSessions();
        await().until(() -> relay.open() == 0 || postgres.connections("app") > 0);
        assertThat(ask(pool, "select 7")).isEqualTo("7");
    }

    @Test
    void aCommitThatRacesWithACloseNeverReachesTheNextHolder() throws Exception {
        open(postgres);
        Handle handle = (Handle) pool.getConnection();
        handle.setAutoCommit(false);
        run(handle, "select 1");
        CountDownLatch inside = new CountDownLatch(1);
        CompletableFuture<Void> goOn = new CompletableFuture<>();
        // Past every check, just before the driver.
        Future<?> late = threads.submit(() -> handle.use(Holding.step(loan -> {
            inside.countDown();
            goOn.join();
            loan.driverConnection.commit();
        })));
        inside.await();
        handle.close();
        try (Connection next = pool.getConnection()) {
            next.setAutoCommit(false);
            run(next, "insert into item values (2, 0)");
            goOn.complete(null);
            assertThatThrownBy(late::get).hasCauseInstanceOf(SQLException.class);
        }
        assertThat(postgres.query("select id from item")).containsExactly("1");
    }

    @Test
    void aNewTransactionFollowsItsRouteAndNothingElseDoes() throws SQLException {
        open(postgres, builder -> builder.sharedLoginSetting("app.tenant"), PoolSettings.builder());
        try (Connection connection = Route.user("a").call(pool::getConnection)) {
            assertThat(ask(connection, TENANT)).isEqualTo("a");
            assertThatThrownBy(() -> Route.user("b").call(() -> ask(connection, TENANT)))
                    .hasMessageContaining("issued under a route");
            Route.user("b").run(() -> {
                connection.setAutoCommit(false);
                assertThatThrownBy(() -> Route.user("c").call(() -> ask(connection, TENANT)))
                        .hasMessageContaining("issued under a route");
                assertThat(ask(connection, TENANT)).isEqualTo("b");
                connection.commit();
                connection.setAutoCommit(true);
            });
            assertThat(ask(connection, TENANT)).isEqualTo("a");
        }
    }

    @Test
    void aTransactionThatAStatementsSetterBeginsIsRolledBack() throws SQLException {
        open(postgres);
        try (Connection connection = pool.getConnection()) {
            connection.setAutoCommit(false);
            try (PreparedStatement statement = connection.prepareStatement("select ?")) {
                connection.commit();
                // The driver creates the large object here.
                statement.setBlob(1, new ByteArrayInputStream(new byte[1]));
            }
            connection.rollback();
        }
        assertThat(ask(pool, "select count(*) from pg_largeobject_metadata")).isEqualTo("0");
    }

    @Test
    void anAnswerIsRememberedForTheUserWhoGaveIt() throws SQLException {
        postgres.createUser("other", "secret");
        pool = ExclusiveDataSource.builder(postgres.url())
                .build(PoolSettings.builder()
                        .defaultUser("app", "secret")
                        .user("other", "secret")
                        .count(2)
                        .build());
        Route.user("other").run(() -> run(pool, "select 1"));
        try (Connection connection = Route.defaultUser().call(pool::getConnection)) {
            run(connection, "select 1");
            connection.setAutoCommit(false);
            connection.commit();
            assertThat(Route.user("other").call(connection.getMetaData()::getUserName))
                    .isEqualTo("other");
        }
        try (Connection connection = Route.defaultUser().call(pool::getConnection)) {
            assertThat(connection.getMetaData().getUserName()).isEqualTo("app");
        }
    }

    @Test
    void aRouteIsKeptOnlyWhileTheHolderHasItsData() throws SQLException {
        open(postgres, builder -> builder.sharedLoginSetting("app.tenant"), PoolSettings.builder());
        try (Handle handle = (Handle) Route.user("a").call(pool::getConnection)) {
            Route.user("b").run(() -> {
                handle.setAutoCommit(false);
                handle.keepRoute(true);
                handle.setAutoCommit(true);
            });
            assertThat(ask(handle, TENANT)).isEqualTo("b");
            handle.keepRoute(false);
            assertThat(ask(handle, TENANT)).isEqualTo("a");
        }
    }

    @Test
    void aHandleThatIsOpenGoesOnDuringAShutdown() throws Exception {
        open(postgres);
        try (Connection begun = pool.getConnection();
                Connection unused = pool.getConnection()) {
            run(begun, "select 1");
            Future<?> shutdown;
            List<Future<String>> answers;
            try (Connection last = pool.getConnection()) {
                last.setAutoCommit(false);
                run(last, "select 1");
                shutdown = threads.submit(pool::close);
                await().until(pool.pool()::isShutdown);
                assertThatThrownBy(threads.submit(() -> ask(pool, "select 1"))::get)
                        .hasMessageContaining("shut down");
                answers = List.of(
                        threads.submit(() -> ask(begun, "select 1")), threads.submit(() -> ask(unused, "select 2")));
                await().until(() -> pool.pool().counts().waiting() == 2);
            }
            assertThat(answers.get(0).get() + answers.get(1).get()).isEqualTo("12");
            assertThat(shutdown).succeedsWithin(Duration.ofSeconds(30));
        }
    }

    @Test
    void aUsersStatementTimeoutBoundsItsStatementsAlone() throws SQLException {
        open(
                postgres,
                builder -> builder.sharedLoginSetting("app.tenant"),
                PoolSettings.builder().user("slow", UserProfile.DEFAULTS.withStatementTimeout(Duration.ofMillis(500))));
        Route.user("slow").run(() -> {
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                statement.setQueryTimeout(600);
                assertThatThrownBy(() -> statement.execute("select pg_sleep(600)"))
                        .hasFieldOrPropertyWithValue("SQLState", "57014");
            }
            assertThatThrownBy(() -> pool.pool().execute(connection -> ask(connection, "select pg_sleep(600)")))
                    .cause()
                    .hasFieldOrPropertyWithValue("SQLState", "57014");
        });
        try (Connection connection = Route.user("other").call(pool::getConnection)) {
            assertThat(connection.createStatement().getQueryTimeout()).isZero();
        }
    }

    @Test
    void onlyAWriteThatMayHaveCommittedCounts() throws SQLException {
        open(postgres);
        long before = Commits.onThisThread();
        transaction(false, "select v from item");
        try (Connection connection = pool.getConnection()) {
            connection.setAutoCommit(false);
            run(connection, "update item set v = 5");
            connection.rollback();
            connection.setAutoCommit(true);
        }
        assertThat(Commits.onThisThread()).isEqualTo(before);
        transaction(false, "update item set v = 6");
        long committed = Commits.onThisThread();
        assertThat(committed).isGreaterThan(before);
        run(pool, "update item set v = 7");
        assertThat(Commits.onThisThread()).isGreaterThan(committed);
        committed = Commits.onThisThread();
        run(pool, "begin; update item set v = 8; commit");
        assertThat(Commits.onThisThread()).isGreaterThan(committed);
    }
}
