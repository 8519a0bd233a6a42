package dev.exclusivepool.jdbc;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLInvalidAuthorizationSpecException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * What must hold on every database, with a pool of one. A subclass provides the users app and bob, the table item, and
 * the functions set_tenant(text), add_item() and answer().
 */
abstract class HygieneContract {
    static final String PASSWORD = "app-s3cret";
    static final String BOB_PASSWORD = "bob-s3cret";

    private final List<ExclusiveDataSource> opened = new ArrayList<>();

    abstract String url();

    abstract String urlWithCredentials();

    /** Runs outside the pool. */
    abstract String observe(String sql) throws SQLException;

    abstract String setTenant(String tenant);

    abstract String getTenant();

    abstract String sessionId();

    final ExclusiveDataSource open() {
        return open(builder -> builder);
    }

    final ExclusiveDataSource open(UnaryOperator<ExclusiveDataSource.Builder> options) {
        return open(
                options.apply(ExclusiveDataSource.builder(url())), settings().count(1));
    }

    final ExclusiveDataSource open(ExclusiveDataSource.Builder builder, PoolSettings.Builder settings) {
        ExclusiveDataSource dataSource = builder.build(settings.build());
        opened.add(dataSource);
        return dataSource;
    }

    static PoolSettings.Builder settings() {
        return PoolSettings.builder().defaultUser("app", PASSWORD).validationTimeout(Duration.ofSeconds(20));
    }

    @BeforeEach
    final void emptyTable() throws SQLException {
        observe("delete from item");
    }

    @AfterEach
    final void closePools() {
        for (ExclusiveDataSource dataSource : opened) {
            dataSource.pool().shutdown(Duration.ofSeconds(1));
            dataSource.close();
        }
    }

    final String items() throws SQLException {
        return observe("select count(*) from item");
    }

    @Test
    void aTransactionBegunAsSqlIsRolledBackAndTheNextInsertCommits() throws SQLException {
        ExclusiveDataSource pool = open();
        String session = ask(pool, sessionId());
        run(pool, "BEGIN", "insert into item values (1)");
        try (Connection next = pool.getConnection()) {
            run(next, "insert into item values (2)");
            assertThat(observe("select sum(id) from item")).isEqualTo("2");
            assertThat(ask(next, sessionId())).isEqualTo(session);
        }
    }

    @Test
    void unfinishedWorkIsNeverCommittedByPuttingSettingsBack() throws SQLException {
        ExclusiveDataSource pool = open();
        int isolation;
        try (Connection first = pool.getConnection()) {
            isolation = first.getTransactionIsolation();
            first.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
            first.setNetworkTimeout(Runnable::run, 12345);
            first.setAutoCommit(false);
            run(first, "insert into item values (1)");
        }
        try (Connection next = pool.getConnection()) {
            assertThat(next.getAutoCommit()).isTrue();
            assertThat(next.getTransactionIsolation()).isEqualTo(isolation);
            assertThat(next.getNetworkTimeout()).isZero();
            next.setReadOnly(true);
        }
        assertThat(items()).isEqualTo("0");
        run(pool, "insert into item values (1)");
        assertThat(items()).isEqualTo("1");
    }

    @Test
    void theSessionIsResetAndTheInitialScriptAppliesAgain() throws SQLException {
        ExclusiveDataSource pool = open(builder -> builder.initialScript(setTenant("x") + "; " + setTenant("fresh;")));
        for (String change : List.of(setTenant("a"), "select set_tenant('a')")) {
            try (Connection first = pool.getConnection()) {
                run(first, change);
                assertThat(ask(first, getTenant())).isEqualTo("a");
            }
            assertThat(ask(pool, getTenant())).as(change).isEqualTo("fresh;");
        }
    }

    @Test
    void aChangeInABatchOrInAFailedTransactionIsUndone() throws SQLException {
        ExclusiveDataSource pool = open();
        try (Connection first = pool.getConnection();
                Statement batch = first.createStatement()) {
            batch.addBatch("insert into item values (1)");
            batch.addBatch(setTenant("a"));
            batch.executeBatch();
            first.setAutoCommit(false);
            assertThatThrownBy(() -> run(first, "insert into item values (1)")).isInstanceOf(SQLException.class);
        }
        assertThat(ask(pool, getTenant())).isNullOrEmpty();
    }

    @Test
    void aTemporaryTableIsGoneAndTheDataStays() throws SQLException {
        ExclusiveDataSource pool = open();
        String temporary = url().startsWith("jdbc:h2:") ? "local temporary" : "temporary";
        run(pool, "insert into item values (1)", "create " + temporary + " table scratch (a int)");
        assertThatThrownBy(() -> ask(pool, "select * from scratch")).hasMessageMatching("(?is).*scratch.*");
        assertThat(ask(pool, "select count(*) from item")).isEqualTo("1");
    }

    @Test
    void configuredDefaultsSurviveAReset() throws SQLException {
        ExclusiveDataSource pool = open(builder -> builder.autoCommit(false)
                .isolation(Connection.TRANSACTION_SERIALIZABLE)
                .initialScript(setTenant("fresh")));
        try (Connection first = pool.getConnection()) {
            first.setAutoCommit(true);
            first.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
            run(first, setTenant("a"));
        }
        try (Connection next = pool.getConnection()) {
            assertThat(next.getAutoCommit()).isFalse();
            assertThat(next.getTransactionIsolation()).isEqualTo(Connection.TRANSACTION_SERIALIZABLE);
            run(next, "insert into item values (1)");
        }
        assertThat(ask(pool, getTenant())).isEqualTo("fresh");
        assertThat(items()).isEqualTo("0");
    }

    @Test
    void preparedStatementsKeepWorkingAcrossResets() throws SQLException {
        ExclusiveDataSource pool = open(builder -> builder.property("useServerPrepStmts", "true"));
        for (int round = 0; round < 3; round++) {
            try (Connection connection = pool.getConnection()) {
                connection.setAutoCommit(false);
                for (int i = 0; i < 8; i++) {
                    try (PreparedStatement insert = connection.prepareStatement("insert into item values (?)")) {
                        insert.setInt(1, round * 8 + i);
                        insert.executeUpdate();
                    }
                }
                connection.commit();
                run(connection, setTenant("a"));
            }
        }
        assertThat(items()).isEqualTo("24");
    }

    @Test
    void neverLeavesTheSessionButStillRollsBack() throws SQLException {
        ExclusiveDataSource pool = open(builder -> builder.sessionReset(SessionReset.NEVER));
        run(pool, setTenant("a"), "BEGIN", "insert into item values (1)");
        assertThat(ask(pool, getTenant())).isEqualTo("a");
        assertThat(ask(pool, "select count(*) from item")).isEqualTo("0");
    }

    @Test
    void alwaysUndoesWhatAViewHides() throws SQLException {
        observe("create or replace view sneaky as select set_tenant('a') as tenant");
        ExclusiveDataSource pool = open(builder -> builder.sessionReset(SessionReset.ALWAYS));
        try (Connection first = pool.getConnection()) {
            ask(first, "select * from sneaky");
            assertThat(ask(first, getTenant())).isEqualTo("a");
        }
        assertThat(ask(pool, getTenant())).isNullOrEmpty();
    }

    @Test
    void keptObjectsAreOutOfReach() throws SQLException {
        ExclusiveDataSource pool = open();
        DatabaseMetaData metaData;
        ResultSet tables;
        Statement statement;
        try (Connection first = pool.getConnection()) {
            metaData = first.getMetaData();
            tables = metaData.getTables(null, null, "%", null);
            statement = first.createStatement();
        }
        assertThatThrownBy(metaData::getSchemas).isInstanceOf(SQLException.class);
        assertThatThrownBy(tables::next).isInstanceOf(SQLException.class);
        assertThatThrownBy(() -> statement.execute("insert into item values (1)"))
                .isInstanceOf(SQLException.class);
        Connection ofTask = pool.pool().execute(connection -> connection);
        assertThatThrownBy(ofTask::createStatement).isInstanceOf(SQLException.class);
    }

    @Test
    void aStatementThatACloseOvertakesIsNotSent() throws SQLException {
        AtomicReference<Connection> toClose = new AtomicReference<>();
        // The resolver is asked after the statement has found its loan running.
        ExclusiveDataSource pool =
                open(ExclusiveDataSource.builder(url()), settings().count(1).routeResolver(() -> {
                    Connection connection = toClose.getAndSet(null);
                    if (connection != null) {
                        CompletableFuture.runAsync(() -> Sql.close(connection)).join();
                    }
                    return Route.defaultUser();
                }));
        String sql = "insert into item values (1)";
        for (boolean prepared : List.of(false, true)) {
            Connection connection = pool.getConnection();
            connection.setAutoCommit(false);
            PreparedStatement insert = connection.prepareStatement(sql);
            insert.addBatch();
            Statement plain = connection.createStatement();
            toClose.set(connection);
            assertThatThrownBy(prepared ? insert::executeBatch : () -> plain.execute(sql))
                    .isInstanceOf(SQLException.class);
            assertThat(ask(pool, "select count(*) from item")).isEqualTo("0");
        }
    }

    @Test
    void aTaskThatLeavesWritesUncommittedFails() throws SQLException {
        ExclusiveDataSource pool = open();
        List<Task<Connection, Void>> tasks = List.of(
                manual("insert into item values (1)"),
                manual("select add_item()"),
                manual("insert into item values (1)", "savepoint a", "rollback to savepoint a"),
                connection -> run(connection, "BEGIN", "insert into item values (1)"));
        for (Task<Connection, Void> task : tasks) {
            assertThatThrownBy(() -> pool.pool().execute(task)).hasStackTraceContaining("uncommitted writes");
            assertThat(items()).isEqualTo("0");
        }
    }

    @Test
    void aTaskThatOnlyReadOrCommittedSucceeds() throws SQLException {
        ExclusiveDataSource pool = open();
        pool.pool().execute(manual("select * from item for update"));
        pool.pool().execute(manual("insert into item values (1)", "commit", "select answer() from item"));
        pool.pool().execute(c -> run(c, "insert into item values (2)", "BEGIN", "select * from item"));
        pool.pool().execute(c -> run(c, "BEGIN", "insert into item values (3)", "COMMIT"));
        pool.pool().execute(c -> run(c, "select add_item()"));
        pool.pool().execute(connection -> {
            try (connection) {
                manual("insert into item values (4)").run(connection);
                connection.commit();
                return ask(connection, "select 1");
            }
        });
        assertThat(items()).isEqualTo("5");
    }

    private static Task<Connection, Void> manual(String... statements) {
        return connection -> {
            connection.setAutoCommit(false);
            return run(connection, statements);
        };
    }

    @Test
    void credentialsInTheUrlOrPropertiesServeOnlyTheDefaultUser() throws SQLException {
        ExclusiveDataSource inUrl = open(
                ExclusiveDataSource.builder(urlWithCredentials()),
                PoolSettings.builder().minimumPoolSize(1).user("bob", BOB_PASSWORD));
        ExclusiveDataSource inProperties = open(
                ExclusiveDataSource.builder(url()).property("user", "app").property("password", PASSWORD),
                PoolSettings.builder().minimumPoolSize(1).user("bob", BOB_PASSWORD));
        for (ExclusiveDataSource pool : List.of(inUrl, inProperties)) {
            assertThat(Route.defaultUser().call(() -> ask(pool, "select current_user")))
                    .startsWithIgnoringCase("app");
            assertThat(Route.user("bob").call(() -> ask(pool, "select current_user")))
                    .startsWithIgnoringCase("bob");
            try (Connection bobs = pool.getConnection("bob", BOB_PASSWORD)) {
                assertThat(ask(bobs, "select current_user")).startsWithIgnoringCase("bob");
            }
            assertThat(pool + pool.getUrl()).doesNotContain(PASSWORD);
        }
        assertThatThrownBy(() -> inUrl.getConnection("bob", "wrong"))
                .isInstanceOf(SQLInvalidAuthorizationSpecException.class);
        assertThatThrownBy(() -> inUrl.getConnection("app", "")).isInstanceOf(SQLException.class);
        assertThatThrownBy(() -> inUrl.getConnection("", "")).isInstanceOf(SQLException.class);
    }

    @Test
    void aUserWithoutALoginOfItsOwnTakesTheOneInItsUrl() throws SQLException {
        ExclusiveDataSource pool = open(
                ExclusiveDataSource.builder(url()).userUrl("reports", urlWithCredentials()),
                PoolSettings.builder()
                        .minimumPoolSize(1)
                        .defaultUser("bob", BOB_PASSWORD)
                        .user("reports", ""));
        assertThat(Route.user("reports").call(() -> ask(pool, "select current_user")))
                .startsWithIgnoringCase("app");
        assertThatThrownBy(() -> pool.getConnection("reports", "")).isInstanceOf(SQLException.class);
    }

    @Test
    void sqlUnderAnotherUsersRouteIsRefusedInsideATransaction() throws SQLException {
        ExclusiveDataSource pool = open(
                ExclusiveDataSource.builder(url()),
                settings().minimumPoolSize(1).user("bob", BOB_PASSWORD));
        try (Connection connection = Route.defaultUser().call(pool::getConnection);
                PreparedStatement insert = connection.prepareStatement("insert into item values (1)")) {
            connection.setAutoCommit(false);
            assertThatThrownBy(() -> Route.user("bob").run(insert::executeUpdate))
                    .isInstanceOf(SQLException.class)
                    .hasMessageContainingAll("'bob'", "'app'");
            Route.user("app").run(insert::executeUpdate);
            connection.commit();
        }
        assertThat(items()).isEqualTo("1");
        Route.defaultUser().run(() -> {
            try (Connection onPurpose = pool.getConnection("bob", BOB_PASSWORD)) {
                onPurpose.setAutoCommit(false);
                assertThat(ask(onPurpose, "select 1")).isEqualTo("1");
            }
        });
    }

    @Test
    void aFailingInitialScriptStopsTheStart() {
        assertThatThrownBy(() -> open(builder -> builder.initialScript("select * from missing")))
                .hasMessageContaining("initial script failed");
    }
}
