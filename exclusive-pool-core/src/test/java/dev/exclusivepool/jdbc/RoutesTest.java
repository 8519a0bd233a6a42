package dev.exclusivepool.jdbc;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.UserProfile;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionService;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Test;

/** Whom and where a connection works for, on H2. */
class RoutesTest {
    private static PoolSettings.Builder settings() {
        return PoolSettings.builder().defaultUser("app", "secret").minimumPoolSize(1);
    }

    @Test
    void aDirectoryGivesAUrlWithALoginInIt() throws SQLException {
        Map<String, UserProfile> users = Map.of(
                "carol", UserProfile.DEFAULTS.withUrl("jdbc:h2:mem:carols;USER=owner;PASSWORD=own-s3cret"),
                "broken", UserProfile.DEFAULTS.withUrl("jdbc:unknown://h/d?password=own-s3cret"));
        try (Connection ignored = DriverManager.getConnection("jdbc:h2:mem:carols", "owner", "own-s3cret");
                ExclusiveDataSource pool = ExclusiveDataSource.builder("jdbc:h2:mem:directory")
                        .build(settings().userDirectory(users::get).build())) {
            try (Connection connection = Route.user("carol").call(pool::getConnection)) {
                assertThat(ask(connection, "select current_user || '@' || database()"))
                        .isEqualTo("OWNER@CAROLS");
                connection.createStatement();
                assertThat(connection).hasToString("Connection of user 'carol' on carols");
            }
            assertThatThrownBy(() -> Route.user("broken").call(pool::getConnection))
                    .hasMessageContaining("No JDBC driver")
                    .hasMessageNotContaining("s3cret");
            assertThatThrownBy(() -> pool.getConnection("carol", "")).isInstanceOf(SQLException.class);
            assertThat(Route.defaultUser().call(() -> ask(pool, "select database()")))
                    .isEqualTo("DIRECTORY");
        }
    }

    @Test
    void aUserWhoIsNotListedWorksOnTheServerOfItsUrl() throws SQLException {
        Credentials carol = new Credentials("carol", "secret");
        try (ExclusiveDataSource pool = ExclusiveDataSource.builder("jdbc:h2:mem:nobodys")
                .userUrl("app", "jdbc:h2:mem:apps")
                .userUrl("carol", "jdbc:h2:mem:provided")
                .userUrl("dave", "jdbc:h2:mem:daves")
                .build(settings()
                        .credentialsProvider(name -> name.equals("carol") ? carol : null)
                        .build())) {
            // The engine treats a provider and a directory differently.
            assertThat(pool.pool().settings().users().directory()).isInstanceOf(CredentialsProvider.class);
            assertThat(Route.defaultUser().call(() -> ask(pool, "select database()")))
                    .isEqualTo("APPS");
            assertThat(Route.user("carol").call(() -> ask(pool, "select database()")))
                    .isEqualTo("PROVIDED");
            try (Connection connection = pool.getConnection("dave", "secret")) {
                assertThat(ask(connection, "select database()")).isEqualTo("DAVES");
            }
            assertThatThrownBy(() -> Route.user("dave").call(pool::getConnection))
                    .cause()
                    .hasFieldOrPropertyWithValue("reason", PoolException.Reason.UNKNOWN_ROUTE);
        }
    }

    @Test
    void aCallerWhoIsRefusedForOverloadMayTryAgain() throws Exception {
        ExecutorService threads = Executors.newCachedThreadPool();
        try (ExclusiveDataSource pool = ExclusiveDataSource.builder("jdbc:h2:mem:flood")
                        .sharedLoginSetting("tenant")
                        .build(settings()
                                .maximumPoolSize(1)
                                .maxBlockedCallers(1)
                                .build());
                Connection ignored = Route.user("alice").call(() -> Sql.hold(pool))) {
            CompletionService<String> callers = new ExecutorCompletionService<>(threads);
            for (int i = 0; i < 3; i++) {
                callers.submit(() -> Route.user("bob").call(() -> ask(pool, "select 1")));
            }
            assertThatThrownBy(callers.take()::get)
                    .cause()
                    .isInstanceOf(SQLTransientConnectionException.class)
                    .cause()
                    .hasFieldOrPropertyWithValue("reason", PoolException.Reason.OVERLOADED);
        } finally {
            threads.shutdownNow();
        }
    }

    @Test
    void onASharedLoginTheGuardGoesByTheLoansTenant() throws SQLException {
        try (ExclusiveDataSource pool = ExclusiveDataSource.builder("jdbc:h2:mem:guard")
                .sharedLoginSetting("tenant")
                .build(settings().maximumPoolSize(1).build())) {
            List<Route> routes = List.of(Route.defaultUser(), Route.user("app"), Route.user("alice"));
            for (Route holder : routes) {
                try (Connection connection = holder.call(pool::getConnection);
                        PreparedStatement batch = connection.prepareStatement("call 1")) {
                    connection.setAutoCommit(false);
                    assertThat(holder.call(() -> ask(connection, "select @tenant")))
                            .isEqualTo(holder.userName());
                    for (Route other : routes.stream()
                            .filter(route -> !route.equals(holder))
                            .toList()) {
                        List<Route.Action<SQLException>> calls = List.of(
                                () -> run(connection, "select 1"),
                                batch::addBatch,
                                () -> connection.unwrap(Connection.class));
                        calls.forEach(call -> assertThatThrownBy(() -> other.run(call))
                                .hasFieldOrPropertyWithValue("SQLState", "25000")
                                .hasMessageContaining("began as "
                                        + (holder.userName() == null
                                                ? "the default user"
                                                : "user '" + holder.userName())));
                    }
                }
            }
        }
    }

    @Test
    void aBatchThatWasRefusedStillCountsAsAWriteWhenItRuns() throws SQLException {
        try (ExclusiveDataSource pool = ExclusiveDataSource.builder("jdbc:h2:mem:batch")
                .build(settings().user("alice", "secret").build())) {
            Route.defaultUser().run(() -> run(pool, "create table item (id int)"));
            assertThatThrownBy(() -> pool.pool().execute(Route.defaultUser(), connection -> {
                        connection.setAutoCommit(false);
                        Statement batch = connection.createStatement();
                        batch.addBatch("insert into item values (1)");
                        assertThatThrownBy(() -> Route.user("alice").run(batch::executeBatch))
                                .isInstanceOf(SQLException.class);
                        return batch.executeBatch();
                    }))
                    .hasMessageContaining("uncommitted writes");
        }
    }

    @Test
    void aUserWhoSharesConnectionsCannotHaveAScriptOfItsOwn() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> ExclusiveDataSource.builder("jdbc:h2:mem:script")
                        .sharedLoginSetting("tenant")
                        .userInitialScript("alice", "set @a = 1")
                        .build(settings().build()))
                .withMessageContaining("credentials of its own");
    }

    @Test
    void aTaskOnANodeBorrowsFromThatNode() {
        try (ExclusiveDataSource pool = ExclusiveDataSource.builder("jdbc:h2:mem:{node}")
                .build(settings().nodes("left", "right").build())) {
            for (String node : List.of("right", "left", "right")) {
                String borrowedOn = pool.pool().execute(Route.node(node), own -> ask(pool, "select database()"));
                assertThat(borrowedOn).isEqualToIgnoringCase(node);
            }
            assertThat(pool.pool().snapshot().maximum()).isEqualTo(20);
        }
    }
}
