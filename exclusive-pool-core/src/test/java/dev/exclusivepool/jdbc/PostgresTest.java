package dev.exclusivepool.jdbc;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Caps;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.SqlServer;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.sql.Array;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyManager;

class PostgresTest extends ServerContract {
    @AutoClose
    private static PostgresServer server;

    @BeforeAll
    static void start() {
        server = PostgresServer.start();
        server.createUser("app", PASSWORD);
        server.createUser("bob", BOB_PASSWORD);
        server.execute(
                "create role other",
                "grant other to app",
                "create schema s authorization app",
                "create sequence keys",
                "create table item (id int primary key)",
                "create function set_tenant(text) returns text as $$ select set_config('app.tenant', $1, false) $$ language sql",
                "create function add_item() returns int as 'insert into item values (99) returning id' language sql",
                "create function answer() returns int as 'select 42' language sql",
                "create function rows() returns refcursor as 'declare c refcursor; begin open c for select 1; return c; end' language plpgsql");
    }

    @Override
    SqlServer server() {
        return server;
    }

    @Override
    String setTenant(String tenant) {
        return "set app.tenant = '" + tenant + "'";
    }

    @Override
    String getTenant() {
        return "select current_setting('app.tenant', true)";
    }

    @Override
    String sessionId() {
        return "select pg_backend_pid()";
    }

    @Override
    String slowQuery() {
        return "select pg_sleep(60)";
    }

    @Override
    String changePassword(String user, String password) {
        return "alter role " + user + " password '" + password + "'";
    }

    @Override
    String limitConnections(String user, int limit) {
        return "alter role " + user + " connection limit " + limit;
    }

    @Test
    void everySettingRoleAndLockIsFreshForTheNextBorrower() throws SQLException {
        ExclusiveDataSource pool = open(builder -> builder.property("ApplicationName", "shop"));
        String state = """
                select (select string_agg(name || '=' || setting, ',' order by name) from pg_settings
                    where name not like 'plpgsql.%')
                  || current_user || coalesce(current_setting('app.tenant', true), '')
                  || (select count(*) from pg_locks where locktype = 'advisory')
                  || (select count(*) from pg_cursors where is_holdable)""";
        String fresh = ask(pool, state);
        for (String change : List.of(
                "SET statement_timeout = 12345",
                "select 1; set role other",
                "select set_config('app.tenant', 'a', false)",
                "update pg_settings set setting = '12345' where name = 'statement_timeout'",
                "select pg_advisory_lock(1)",
                "set application_name = 'x'; set time zone 'Asia/Tokyo'",
                "set session characteristics as transaction read only",
                "declare kept cursor with hold for select 1",
                "do $$ begin perform set_tenant('a'); end $$")) {
            try (Connection first = pool.getConnection()) {
                run(first, change);
                assertThat(ask(first, state)).as(change).isNotEqualTo(fresh);
            }
            assertThat(ask(pool, state)).as(change).isEqualTo(fresh);
        }
        assertThat(relay.accepted()).isOne();
    }

    @Test
    void aQueryWhoseConnectionWasCutIsCancelledOnTheServer() throws Exception {
        ExclusiveDataSource pool = open();
        Future<String> task = pool.pool().submit(connection -> ask(connection, slowQuery()));
        await().until(() -> server.running(slowQuery()) == 1);
        relay.cut();
        await().until(() -> task.isDone() && server.running(slowQuery()) == 0);
    }

    @Test
    void setSchemaGivesWayToTheWholeOriginalSearchPath() throws SQLException {
        ExclusiveDataSource pool = open(builder -> builder.autoCommit(false));
        try (Connection first = pool.getConnection()) {
            first.setSchema("s");
            first.setClientInfo("ApplicationName", "first");
            first.commit();
        }
        run(pool, "select 1");
        assertThat(ask(pool, "show search_path")).isEqualTo("\"$user\", public");
        assertThat(ask(pool, "show application_name")).isNotEqualTo("first");
        assertThat(relay.accepted()).isOne();
    }

    @Test
    void theLastGeneratedKeyIsOnlyItsOwnBorrowers() throws SQLException {
        ExclusiveDataSource pool = open();
        try (Connection first = pool.getConnection()) {
            assertThat(ask(first, "select nextval('keys')")).isEqualTo(ask(first, "select lastval()"));
        }
        assertThatThrownBy(() -> ask(pool, "select lastval()")).hasMessageContaining("not yet defined");
    }

    @Test
    void whatWasDoneThroughTheDriversOwnConnectionIsUndone() throws SQLException {
        ExclusiveDataSource pool = open();
        try (Connection first = pool.getConnection()) {
            Connection drivers = (Connection) first.unwrap(PGConnection.class);
            run(drivers, setTenant("a"), "listen news", "notify news");
            drivers.setAutoCommit(false);
            run(drivers, "insert into item values (1)");
        }
        try (Connection next = pool.getConnection()) {
            assertThat(next.getAutoCommit()).isTrue();
            assertThat(ask(next, getTenant())).isEmpty();
            assertThat(next.unwrap(PGConnection.class).getNotifications(1)).isNullOrEmpty();
        }
        assertThat(items()).isEqualTo("0");
        assertThat(relay.accepted()).isOne();
    }

    @Test
    void cursorsArraysAndLargeObjectsReachTheConnectionOnlyDuringTheLoan() throws Exception {
        ResultSet cursor;
        Array array;
        InputStream stream;
        try (Connection connection = open().getConnection();
                PreparedStatement query =
                        connection.prepareStatement("select public.rows(), ?, lo_from_bytea(0, 'ab')")) {
            connection.setAutoCommit(false);
            query.setArray(1, connection.createArrayOf("int", new Integer[] {1, 2}));
            ResultSet row = query.executeQuery();
            row.next();
            cursor = (ResultSet) row.getObject(1);
            array = (Array) row.getObject(2);
            stream = row.getBlob(3).getBinaryStream();
            assertThat(cursor.getStatement().getConnection()).isSameAs(connection);
            assertThat((Object[]) array.getArray()).containsExactly(1, 2);
            assertThat(stream.read()).isEqualTo('a');
        }
        assertThatThrownBy(cursor::next).isInstanceOf(SQLException.class);
        assertThat(array.getResultSet().getStatement()).isNull();
        assertThatIOException().isThrownBy(stream::read);
    }

    @Test
    void aCopyThatWasLeftOpenDoesNotHoldUpTheReturn() throws SQLException {
        ExclusiveDataSource pool = open();
        Connection first = pool.getConnection();
        byte[] row = "1\n".getBytes(StandardCharsets.UTF_8);
        first.unwrap(PGConnection.class)
                .getCopyAPI()
                .copyIn("copy item from stdin")
                .writeToCopy(row, 0, row.length);
        assertThat(CompletableFuture.runAsync(() -> Sql.close(first))).succeedsWithin(Duration.ofSeconds(10));
        assertThat(ask(pool, "select count(*) from item")).isEqualTo("0");
        assertThatThrownBy(() -> pool.pool()
                        .execute(c -> c.unwrap(PGConnection.class).getCopyAPI().copyIn("copy item from stdin")))
                .hasStackTraceContaining("uncommitted writes");
    }

    @Test
    void aTaskFailsIfItsLastCopyIsUncommitted() throws SQLException {
        assertThatThrownBy(() -> open().pool().execute(connection -> {
                    CopyManager copy = connection.unwrap(PGConnection.class).getCopyAPI();
                    connection.setAutoCommit(false);
                    copy.copyIn("copy item from stdin", new StringReader("1"));
                    connection.commit();
                    return copy.copyIn("copy item from stdin", new StringReader("2"));
                }))
                .hasStackTraceContaining("uncommitted writes");
        assertThat(items()).isEqualTo("1");
    }

    @Test
    void aQueryTimeoutTakesASparePlaceIfThereIsOne() throws SQLException {
        for (int cap : List.of(2, 1)) {
            RealtimeLimiter limiter = Pools.limiter(Caps.of(cap, cap));
            ExclusiveDataSource pool =
                    open(ExclusiveDataSource.builder(url()), settings().count(1).limiter(limiter));
            try (Connection connection = pool.getConnection();
                    Statement statement = connection.createStatement()) {
                statement.setQueryTimeout(1);
                assertThatThrownBy(() -> statement.execute(slowQuery()))
                        .hasFieldOrPropertyWithValue("SQLState", "57014");
                assertThat(ask(connection, "select 1")).isEqualTo("1");
            }
            assertThat(limiter.snapshot().nodes().get(relay.node()).peak()).isEqualTo(cap);
            assertThat(limiter.snapshot().nodes().get(relay.node()).open()).isOne();
        }
    }

    @Test
    void aTasksOwnNodeOutranksTheResolversAlsoInATransaction() throws SQLException {
        ExclusiveDataSource pool = open(
                ExclusiveDataSource.builder(server.url("{node}")),
                settings()
                        .minimumPoolSize(1)
                        .nodes(server.node(), relay.node())
                        .routeResolver(() -> Route.defaultUser().on(server.node())));
        pool.pool().execute(Route.node(relay.node()), c -> run(c, "BEGIN", "insert into item values (1)", "COMMIT"));
        assertThat(items()).isEqualTo("1");
        assertThatThrownBy(() -> pool.pool().execute(Route.node(relay.node()), connection -> {
                    connection.setAutoCommit(false);
                    return Route.node(server.node()).call(() -> ask(connection, "select 1"));
                }))
                .hasStackTraceContaining("began as user");
    }
}
