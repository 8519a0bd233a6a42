package dev.exclusivepool.internal.jdbc.handle;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.PostgresServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.postgresql.PGConnection;

/** What the pool can tell about a holder, without I/O. */
class HolderTest {
    @AutoClose
    private static PostgresServer server;

    @AutoClose
    private static ExclusiveDataSource pool;

    @AutoClose("shutdownNow")
    private final ExecutorService threads = Executors.newCachedThreadPool();

    @BeforeAll
    static void start() {
        server = PostgresServer.start();
        server.createUser("app", "secret");
        pool = ExclusiveDataSource.builder(server.url())
                .build(PoolSettings.builder()
                        .defaultUser("app", "secret")
                        .count(3)
                        .build());
    }

    private static JdbcSession sessionOf(Connection connection) {
        return ((Handle) connection).loan().session;
    }

    @Test
    void theLastStatementIsTheHoldersOwnAndHasNoLiterals() throws SQLException {
        JdbcSession session;
        try (Connection connection = pool.getConnection()) {
            connection.createStatement();
            session = sessionOf(connection);
            assertThat(session.lastStatement()).isNull();
            assertThat(session.serverSession()).isEqualTo(ask(connection, "select pg_backend_pid()"));
            connection.prepareStatement("select 'private', 42").execute();
            assertThat(session.lastStatement()).isEqualTo("select ?, ?");
        }
        assertThat(session.lastStatement()).isNull();
    }

    @Test
    void aListenerIsNotWorkingButATransactionAndAnUnseenStatementAre() throws Exception {
        try (Connection listener = pool.getConnection();
                Connection inTransaction = pool.getConnection();
                Connection unwrapped = pool.getConnection()) {
            inTransaction.setAutoCommit(false);
            run(inTransaction, "select pg_advisory_xact_lock(1)");
            Connection drivers = unwrapped.unwrap(Connection.class);
            Future<?> blocked = threads.submit(() -> run(drivers, "select pg_advisory_xact_lock(1)"));
            await().until(() -> server.running("advisory") == 1);
            assertThat(sessionOf(inTransaction).isWorking()).isTrue();
            assertThat(sessionOf(unwrapped).isWorking()).isTrue();

            listener.setAutoCommit(false);
            run(listener, "listen news");
            listener.commit();
            PGConnection notifications = listener.unwrap(PGConnection.class);
            Future<?> waiting = threads.submit(() -> notifications.getNotifications(0));
            assertThat(sessionOf(listener).isWorking()).isTrue();
            await().until(() -> !sessionOf(listener).isWorking());
            assertThat(sessionOf(inTransaction).isWorking()).isTrue();
            assertThat(sessionOf(unwrapped).isWorking()).isTrue();

            inTransaction.commit();
            server.execute("notify news");
            blocked.get();
            waiting.get();
        }
    }

    @Test
    void eachStatementCountsForASecond() {
        long second = Duration.ofSeconds(1).toNanos();
        Activity activity = new Activity();
        assertThat(activity.isRecent(0, 0)).isTrue();
        assertThat(activity.isRecent(0, second)).isFalse();
        activity.executing("select 1");
        assertThat(activity.isRecent(0, 2 * second)).isTrue();
        assertThat(activity.isRecent(0, 3 * second - 1)).isTrue();
        assertThat(activity.isRecent(0, 3 * second)).isFalse();
    }
}
