package dev.exclusivepool.internal.jdbc.tenant;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assumptions.assumeThatCode;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.TenantRefusedException;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import dev.exclusivepool.internal.jdbc.db.postgres.Postgres;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.SessionReset;
import dev.exclusivepool.testing.PgBouncerServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Relay;
import java.lang.reflect.Proxy;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.sql.Statement;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.postgresql.PGConnection;
import org.postgresql.jdbc.AutoSave;
import org.postgresql.util.PGobject;

class PostgresTenantsTest {
    private static final String LONGEST = "x".repeat(63);
    private static final String LAST_SQL =
            "select query from pg_stat_activity where usename = 'app' order by query_start desc limit 1";

    private static PostgresServer server;

    @BeforeAll
    static void start() {
        server = PostgresServer.start("shared_preload_libraries=pg_stat_statements");
        server.createUser("app", "app-secret");
        server.execute(
                "create extension pg_stat_statements",
                "create role acme role app",
                "create role globex role app",
                "create role stranger",
                "create role " + LONGEST + " role app",
                "create schema " + LONGEST + " authorization app",
                "create schema closed",
                "create function become(text) returns text return set_config('app.tenant', $1, true)",
                "alter default privileges grant all on tables to public",
                "create table note (owner text, body text)",
                "insert into note values ('acme', 'a'), ('globex', 'g')",
                "alter table note enable row level security",
                "create policy own on note using (owner = current_setting('app.tenant', true))");
    }

    @AfterAll
    static void stop() {
        server.close();
    }

    @Nested
    class Direct extends OnPostgres {
        @Override
        String url() {
            return server.url();
        }

        private Relay relay;

        private ExclusiveDataSource.Builder throughRelay() {
            relay = Relay.to(server);
            return ExclusiveDataSource.builder(server.url(relay.node())).sharedLoginSetting(setting());
        }

        @AfterEach
        void closeRelay() {
            if (relay != null) {
                relay.close();
            }
        }

        @Test
        void aCancelThatRacesWithASwitchLeavesTheConnectionOpen() throws Exception {
            ExclusiveDataSource pool = open(bySetting());
            settle(pool);
            long opened = pool.pool().statistics().opened();
            ExecutorService canceller = Executors.newSingleThreadExecutor();
            try {
                for (int i = 0; i < 200; i++) {
                    String tenant = i % 2 == 0 ? "globex" : "acme";
                    try (Connection connection = borrow(tenant, pool);
                            Statement statement = connection.createStatement()) {
                        Future<?> cancel = canceller.submit(() -> {
                            statement.cancel();
                            return null;
                        });
                        Throwable failure = catchThrowable(() -> statement.execute("select pg_sleep(0.002)"));
                        cancel.get();
                        assertThat(failure == null ? "57014" : ((SQLException) failure).getSQLState())
                                .isEqualTo("57014");
                        assertThat(tenantOf(connection)).isEqualTo(tenant);
                    }
                }
            } finally {
                canceller.shutdownNow();
            }
            assertThat(pool.pool().statistics().opened()).isEqualTo(opened);
        }

        @ParameterizedTest
        @EnumSource(SessionReset.class)
        void aSwitchOutlivesTheDroppingOfPreparedStatements(SessionReset reset) throws SQLException {
            ExclusiveDataSource pool = open(bySetting().sessionReset(reset));
            await().until(() -> askAs("initech", pool, "select 1") != null
                    && !askAs(
                                    "globex",
                                    pool,
                                    "select count(*) from pg_prepared_statements where name like 'exclusive%'")
                            .equals("0"));

            for (String sql : List.of("deallocate all", "do $$ begin execute 'deallocate all'; end $$", "select 1")) {
                Route.user("acme").run(() -> run(pool, sql));
                assertThat(askAs("globex", pool, "select body from note")).isEqualTo("g");
            }
            assertThat(pool.pool().statistics().opened()).isEqualTo(1);
        }

        @Test
        void aSwitchThatGetsNoAnswerIsNamedATimeout() throws SQLException {
            throughRelay();
            try (Connection connection = DriverManager.getConnection(server.url(relay.node()), "app", "app-secret")) {
                Tenancy tenancy = tenancyOn(connection);
                connection.setNetworkTimeout(Runnable::run, 100);
                relay.hangOpenConnections();

                assertThatThrownBy(() -> tenancy.enter("acme"))
                        .isInstanceOf(SQLTransientException.class)
                        .hasMessageStartingWith("The switch to user 'acme' timed out");
            }
        }

        @Test
        void aStatementThatLayUnusedForARoundOfTheDriversEpochIsPreparedAnew() throws SQLException {
            try (Connection connection =
                    DriverManager.getConnection(url() + "?prepareThreshold=1", "app", "app-secret")) {
                Tenancy tenancy = tenancyOn(connection, SharedLogin.OFF.withSchema("{user}"));
                for (String tenant : List.of("acme", "globex", "acme")) {
                    tenancy.enter(tenant);
                }
                try (PreparedStatement statement = connection.prepareStatement("table feeling")) {
                    statement.execute();
                }
                for (int i = 0; i < 1 << Short.SIZE; i++) {
                    tenancy.forget();
                    tenancy.enter("globex");
                }

                // Outside a transaction, the driver would try again.
                connection.setAutoCommit(false);
                try (PreparedStatement statement = connection.prepareStatement("table feeling")) {
                    assertThat(statement.execute()).isTrue();
                }
            }
        }

        private Tenancy tenancyOn(Connection connection) throws SQLException {
            return tenancyOn(connection, SharedLogin.OFF.withSetting("app.tenant"));
        }

        private Tenancy tenancyOn(Connection connection, SharedLogin login) throws SQLException {
            return login.open(
                    new Dialect(connection, new Postgres()),
                    new TenantSwitch.Definitions(() -> 0, () -> false, new HashSet<>()));
        }

        @Test
        void aStatementThatTheInitialScriptPreparedOutlivesASwitch() throws SQLException {
            ExclusiveDataSource pool = open(bySchema().initialScript("prepare one as select 1 -- kept"));

            assertThat(askAs("acme", pool, "execute one")).isEqualTo("1");
        }

        @Test
        void nothingIsSentForATenantThatTheConnectionHas() throws SQLException {
            ExclusiveDataSource pool = open(bySetting().sharedLoginSchema("{user}"));
            settle(pool);
            askAs("acme", pool, "select 'marker'");

            borrow("acme", pool).close();
            assertNothingFollowedTheMarker();
        }

        /** The check of a connection that has lain idle is an empty query, and a switch would come after it. */
        private void assertNothingFollowedTheMarker() {
            assertThat(server.query(LAST_SQL)).singleElement().isIn("select 'marker'", "");
        }

        /** Until the pool has read the catalog, it resets the session at each return. */
        private void settle(ExclusiveDataSource pool) {
            await().atMost(Duration.ofMinutes(1)).until(() -> {
                askAs("acme", pool, "select 'settled'");
                borrow("acme", pool).close();
                return server.query(LAST_SQL).contains("select 'settled'");
            });
        }

        /** Afterwards the tenant's schema has been found, so its next switch is not waited for. */
        private void settleSchema(ExclusiveDataSource pool, String tenant) throws SQLException {
            settle(pool);
            for (String each : List.of(tenant, "acme", tenant, "acme")) {
                assertThat(askAs(each, pool, "select current_schema")).isEqualTo(each);
            }
        }

        @Test
        void aSettingTravelsWithTheFirstStatement() throws SQLException {
            ExclusiveDataSource pool = open(throughRelay());
            settle(pool);
            askAs("initech", pool, "select 'the connection tries it out'");
            int before = relay.roundTrips();

            assertThat(askAs("globex", pool, "select body || current_setting('application_name') from note"))
                    .isEqualTo("gglobex");
            assertThat(relay.roundTrips()).isEqualTo(before + 1);
        }

        @Test
        void soDoesASchemaThatHasBeenFoundBefore() throws SQLException {
            ExclusiveDataSource pool =
                    open(throughRelay().sharedLoginSetting("").sharedLoginSchema("{user}, public"));
            settle(pool);
            List<String> tenants = List.of("acme", "globex");

            await().untilAsserted(() -> {
                int before = relay.roundTrips();
                for (String tenant : tenants) {
                    assertThat(askAs(tenant, pool, "select current_schema")).isEqualTo(tenant);
                }
                assertThat(relay.roundTrips()).isEqualTo(before + tenants.size());
            });
        }

        @Test
        void aSchemaThatWasDroppedUnseenRunsNothingAndCostsOneConnection() throws SQLException {
            admin("create schema fleeting authorization app", "create table public.trace (n int)");
            ExclusiveDataSource pool = open(bySchema().sharedLoginSchema("{user}, public"));
            try {
                settleSchema(pool, "fleeting");
                admin("drop schema fleeting");

                for (int i = 0; i < 3; i++) {
                    assertThatThrownBy(() -> askAs("fleeting", pool, "insert into trace values (1) returning n"))
                            .isInstanceOf(TenantRefusedException.class)
                            .hasMessageContaining("'fleeting'");
                    assertThat(askAs("acme", pool, "select count(*) from trace"))
                            .isEqualTo("0");
                }
                assertThat(pool.pool().statistics().opened()).isLessThanOrEqualTo(2);
            } finally {
                admin("drop table public.trace");
            }
        }

        @Test
        void anErrorThatOnlyQuotesThePoolsOwnIsLeftAsItIs() {
            ExclusiveDataSource pool = open(bySchema());

            assertThatThrownBy(() -> askAs("acme", pool, "select 'exclusive_pool: the schema is missing'::int"))
                    .isInstanceOfSatisfying(
                            SQLException.class, e -> assertThat(e.getSQLState()).isEqualTo("22P02"));
        }

        @Test
        void theRollbackAfterASwitchToADroppedSchemaNamesItToo() throws SQLException {
            admin("create schema short authorization app");
            ExclusiveDataSource pool = open(bySchema());
            settleSchema(pool, "short");
            admin("drop schema short");

            try (Connection connection = borrow("short", pool)) {
                connection.setAutoCommit(false);
                Statement batch = connection.createStatement();
                batch.addBatch("delete from note");
                assertThatThrownBy(batch::executeBatch).isInstanceOf(TenantRefusedException.class);
                assertThatThrownBy(connection::rollback).hasMessageContainingAll("'short'", "schema");
            }
        }

        @Test
        void aDroppedSchemaIsNamedByTheFirstSwitchThatTravels() throws SQLException {
            admin("create schema early authorization app");
            ExclusiveDataSource pool = open(bySchema());
            settle(pool);
            askAs("early", pool, "select 1");
            askAs("globex", pool, "select 1");
            admin("drop schema early");

            assertThatThrownBy(() -> askAs("early", pool, "select 1"))
                    .isInstanceOf(TenantRefusedException.class)
                    .hasMessageContainingAll("'early'", "exist")
                    .hasMessageNotContaining("integer");
        }

        @Test
        void aDroppedSchemaIsNamedWhateverCallCarriesTheSwitch() throws SQLException {
            admin("create schema brief authorization app");
            ExclusiveDataSource pool = open(bySchema());
            settleSchema(pool, "brief");
            admin("drop schema brief");

            assertThatThrownBy(() -> {
                        try (Connection connection = borrow("brief", pool)) {
                            connection.getMetaData().getTables(null, null, "note", null);
                        }
                    })
                    .isInstanceOf(TenantRefusedException.class)
                    .hasMessageContaining("'brief'");
        }

        @ParameterizedTest
        @ValueSource(booleans = {true, false})
        void aSwitchThatWasNeverSentFailsNoLaterHolder(boolean plainLogin) throws SQLException {
            admin("create schema idle authorization app");
            ExclusiveDataSource pool = open(bySchema());
            settleSchema(pool, "idle");
            try (Connection unused = borrow("idle", pool)) {
                unused.createStatement().close();
            }
            admin("drop schema idle");

            Route next = plainLogin ? Route.defaultUser() : Route.user("globex");
            assertThat(next.call(() -> ask(pool, "select current_schema"))).isEqualTo(plainLogin ? "public" : "globex");
            assertThat(pool.pool().statistics().opened()).isEqualTo(1);
        }

        @Test
        void aChangeThroughTheDriversOwnConnectionEndsWithTheLoan() throws SQLException {
            ExclusiveDataSource pool = open(bySetting().sessionReset(SessionReset.NEVER));
            try (Connection connection = borrow("acme", pool)) {
                Connection driver = (Connection) connection.unwrap(PGConnection.class);
                assertThat(tenantOf(connection)).isEqualTo("acme");
                run(driver, setSetting("globex"));
            }

            assertThat(askAs("acme", pool, "select body from note")).isEqualTo("a");
        }

        @ParameterizedTest
        @ValueSource(strings = {"commit; begin/rollback", "savepoint here/rollback to here"})
        void noStatementRunsWithAChangeThatARollbackBroughtBack(String keepAndUndo) throws SQLException {
            String[] sql = keepAndUndo.split("/", 2);
            try (Connection connection = borrow("acme", open(bySetting()))) {
                assertIsRefused(() -> run(connection, "begin; set app.tenant = 'globex'; " + sql[0]), "setting");
                assertThat(tenantOf(connection)).isEqualTo("acme");
                run(connection, sql[1]);
                assertIsRefused(() -> tenantOf(connection), "setting");
            }
        }

        @Test
        void aWrappingDriverThatMovesToAnotherSessionRunsNothing() throws SQLException {
            try (Connection first = DriverManager.getConnection(url(), "app", "app-secret");
                    Connection second = DriverManager.getConnection(url(), "app", "app-secret")) {
                AtomicReference<Connection> current = new AtomicReference<>(first);
                Connection wrapper = (Connection) Proxy.newProxyInstance(
                        getClass().getClassLoader(),
                        new Class<?>[] {Connection.class},
                        (proxy, method, arguments) -> method.invoke(current.get(), arguments));
                Tenancy tenancy = tenancyOn(wrapper);
                tenancy.enter("acme");
                tenancy.beforeStatement(0);
                assertThat(tenantOf(wrapper)).isEqualTo("acme");

                current.set(second);
                assertThatThrownBy(() -> tenancy.beforeStatement(0)).hasMessageContaining("another session");
            }
        }

        @ParameterizedTest
        @ValueSource(strings = {"current_setting('app.tenant')", "inner_tenant()"})
        void aPlanKeepsNoTenantThroughAFunctionThatIsWronglyImmutable(String body) throws SQLException {
            ExclusiveDataSource pool = open(bySetting().sessionReset(SessionReset.NEVER));
            settle(pool);
            Route.defaultUser()
                    .run(() -> run(
                            pool,
                            "create function inner_tenant() returns text stable return current_setting('app.tenant')",
                            "create function tenant() returns text immutable language plpgsql as $$ begin return "
                                    + body + "; end $$"));
            try {
                for (int i = 0; i < 48; i++) {
                    if (i == 16) {
                        settle(pool);
                    }
                    String tenant = i / 8 % 2 == 0 ? "acme" : "globex";
                    try (Connection connection = borrow(tenant, pool);
                            ResultSet row = connection
                                    .prepareStatement("select tenant()")
                                    .executeQuery()) {
                        row.next();
                        assertThat(row.getString(1)).isEqualTo(tenant);
                    }
                }
            } finally {
                admin("drop function tenant, inner_tenant");
            }
        }

        private static final String NAME_OF_ITEM = "begin select * into r from item; return r.name; end $$";

        @ParameterizedTest
        @ValueSource(strings = {"r item%rowtype;", "n int; -- it's a row\n R \"item\";", "n item.id%type; r record;"})
        void aSharedFunctionGivesNoTenantAnothersRowLayout(String variables) throws SQLException {
            admin(
                    "set check_function_bodies = off",
                    "create function item_name() returns text language plpgsql as $$ declare " + variables
                            + NAME_OF_ITEM,
                    "create view named as select item_name()");
            try {
                ExclusiveDataSource pool = open(bySchema().sharedLoginSchema("{user}, public"));
                for (String sql : List.of("select item_name()", "select * from named")) {
                    assertThat(askAs("acme", pool, sql)).isEqualTo("anvil");
                    assertThat(askAs("globex", pool, sql)).isEqualTo("globe");
                    settle(pool);
                    assertThat(keepsSession(pool, sql)).isFalse();
                }
            } finally {
                admin("drop function item_name cascade");
            }
        }

        @Test
        void otherRoutinesAndOrdinarySqlKeepTheirConnection() throws SQLException {
            String returns = "() returns text language plpgsql ";
            String body = "as $$ declare r item%rowtype; " + NAME_OF_ITEM;
            admin(
                    "set check_function_bodies = off",
                    "create function shared" + returns + body,
                    "create function acme.own" + returns + body,
                    "create function globex.own" + returns + body,
                    "create function pinned" + returns + "set search_path = acme " + body,
                    "create function qualified" + returns + body.replace("r item", "r acme.item"),
                    "create function untyped" + returns + body.replace("item%rowtype", "record"));
            try {
                ExclusiveDataSource pool = open(bySchema().sharedLoginSchema("{user}, public"));
                settle(pool);
                for (String what : List.of("own()", "pinned()", "qualified()", "untyped()", "count(*) from item")) {
                    assertThat(keepsSession(pool, "select " + what)).as(what).isTrue();
                }
            } finally {
                admin("drop function shared, acme.own, globex.own, pinned, qualified, untyped");
            }
        }

        @Test
        void unknownCodeKeepsItsConnectionOnceNoRoutineBindsTypes() throws SQLException {
            admin(
                    "set check_function_bodies = off",
                    "create function former() returns text language plpgsql as $$ declare r item%rowtype; "
                            + NAME_OF_ITEM);
            ExclusiveDataSource pool = open(bySchema().sharedLoginSchema("{user}, public"));
            try {
                settle(pool);
            } finally {
                admin("drop function former");
            }
            await().atMost(Duration.ofSeconds(30))
                    .until(() -> keepsSession(pool, "select query_to_xml('select 1', true, true, '')"));
        }

        @Test
        void noTaskFailsOnAnIdleConnectionThatANewRoutineHasSpoiled() throws Exception {
            PoolSettings two = PoolSettings.builder()
                    .defaultUser("app", "app-secret")
                    .count(2)
                    .build();
            try (ExclusiveDataSource pool =
                    bySchema().sharedLoginSchema("{user}, public").build(two)) {
                settle(pool);
                try (Connection first = borrow("acme", pool);
                        Connection second = borrow("acme", pool)) {
                    ask(first, "select pg_backend_pid()");
                    ask(second, "select pg_backend_pid()");
                }
                admin(
                        "set check_function_bodies = off",
                        "create function later() returns text language plpgsql as $$ declare r item%rowtype; "
                                + NAME_OF_ITEM);
                // One connection reads the catalog, while the other lies idle.
                pool.checkIsolation();

                for (int i = 0; i < 2; i++) {
                    assertThat(pool.pool()
                                    .submit(Route.user("acme"), task -> ask(task, "select 1"))
                                    .get())
                            .isEqualTo("1");
                }
            } finally {
                admin("drop function if exists later");
            }
        }

        @Test
        void aReturnAfterUnknownCodeDoesNotWaitForTheCatalog() throws SQLException {
            ExclusiveDataSource pool = open(bySchema());
            settle(pool);
            String session;
            try (Connection locker = server.admin()) {
                try (Connection connection = borrow("acme", pool)) {
                    session = ask(connection, "select pg_backend_pid()");
                    run(connection, "do $$ begin /* It may create anything. */ end $$");
                    locker.setAutoCommit(false);
                    // Waiting for it would end in a timeout, which closes the connection.
                    run(locker, "lock pg_language");
                }
                locker.rollback();
            }
            assertThat(askAs("globex", pool, "select pg_backend_pid()")).isEqualTo(session);
        }

        private boolean keepsSession(ExclusiveDataSource pool, String sql) throws SQLException {
            String before = askAs("acme", pool, "select pg_backend_pid()");
            askAs("acme", pool, sql);
            return before.equals(askAs("globex", pool, "select pg_backend_pid()"));
        }

        @Test
        void aUrlGivesEachTenantItsOwnDatabase() throws SQLException {
            String odd = "a b/c?user=x&y";
            admin("create database " + quoted("db_" + odd));
            ExclusiveDataSource pool =
                    open(ExclusiveDataSource.builder(url()).sharedLoginUrl(url().replace("/test", "/db_{user}")));

            assertThat(askAs(odd, pool, "select current_database()")).isEqualTo("db_" + odd);
            assertThatThrownBy(() -> borrow("nobody", pool)).hasMessageContaining("db_nobody");
            assertThatThrownBy(() -> borrow(LONGEST, pool)).hasMessageContaining("longer name");
            assertThat(Route.defaultUser().call(() -> ask(pool, "select current_database()")))
                    .isEqualTo("test");
        }
    }

    /** All clients share one session of the server, so whatever one left there would show. */
    @Nested
    class BehindPgBouncer extends OnPostgres {
        private PgBouncerServer pooler;

        @BeforeAll
        void startPooler() {
            pooler = PgBouncerServer.before(server, "default_pool_size=1");
        }

        @AfterAll
        void stopPooler() {
            pooler.close();
        }

        @Override
        String url() {
            return pooler.url();
        }

        @Test
        void tenantsWhoTakeTurnsOnOneServerSessionSeeTheirOwnRowsAndLeaveNothing() throws SQLException {
            try (Connection acme = borrow("acme", open(bySetting()));
                    Connection globex = borrow("globex", open(bySetting().autoCommit(false)));
                    Connection other = DriverManager.getConnection(url(), "app", "app-secret")) {
                for (int turn = 0; turn < 3; turn++) {
                    assertThat(ask(acme, "select body from note")).isEqualTo("a");
                    // The driver begins this transaction, with no statement of the holder's.
                    globex.getMetaData().getTables(null, null, "note", null).close();
                    assertThat(ask(globex, "select body from note")).isEqualTo("g");
                    run(globex, setSetting("globex"));
                    globex.commit();
                    assertThat(tenantOf(other)).isEmpty();
                    assertIsRefused(() -> run(acme, setSetting("globex")), "setting");
                    run(acme, setSetting("acme"));
                    assertThat(tenantOf(other)).isEmpty();
                }
            }
        }

        @Test
        void noSqlRunsAfterTheEndOfItsTransaction() throws SQLException {
            try (Connection connection = borrow("acme", open(bySetting()));
                    Statement batch = connection.createStatement()) {
                for (String sql :
                        List.of("commit; select 1", "begin; rollback; select 1", "commit and chain; select 1")) {
                    assertThatThrownBy(() -> run(connection, sql), sql).hasMessageContaining("by itself");
                }
                batch.addBatch("commit");
                batch.addBatch("delete from note");
                assertThatThrownBy(batch::executeBatch).hasMessageContaining("by itself");

                run(connection, "begin; select 1", "commit;");
                assertThat(tenantOf(connection)).isEqualTo("acme");
            }
        }

        @Test
        void aBatchThatFailsInSimpleQueryModeClaimsNoRowThatWasRolledBack() throws SQLException {
            try (Connection connection = borrow("hooli", open(bySetting().property("preferQueryMode", "simple")));
                    Statement batch = connection.createStatement()) {
                batch.addBatch("insert into note values ('hooli', 'first')");
                batch.addBatch("insert into note values ('acme', 'forged')");

                assertThatThrownBy(batch::executeBatch)
                        .hasMessageContaining("all of it was rolled back")
                        .isInstanceOfSatisfying(
                                BatchUpdateException.class,
                                failure ->
                                        assertThat(failure.getUpdateCounts()).containsOnly(Statement.EXECUTE_FAILED));
                assertThat(ask(connection, "select count(*) from note")).isEqualTo("0");
            }
        }

        @Test
        void theDriversOwnQueriesRunAsTheTenant() throws SQLException {
            admin("create table ledger ()", "revoke all on ledger from public", "grant select on ledger to app");
            try (Connection connection = borrow(
                            "acme",
                            open(bySchema().sharedLoginRole("{user}").property("hideUnprivilegedObjects", "true")));
                    PreparedStatement select = connection.prepareStatement(
                            "select * from item", ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE)) {
                assertThat(connection
                                .getMetaData()
                                .getTables(null, null, "ledger", null)
                                .next())
                        .isFalse();
                assertThat(select.getMetaData().getColumnCount()).isEqualTo(2);

                ResultSet row = select.executeQuery();
                row.next();
                row.updateString("name", "anvil");
                row.updateRow();
                assertThat(row.getString("name")).isEqualTo("anvil");
            }
        }

        @Test
        void aParametersTypeIsTheTenantsOwnInATransaction() throws SQLException {
            try (Connection connection = borrow("acme", open(bySchema().autoCommit(false)));
                    PreparedStatement insert = connection.prepareStatement("insert into day values (array[?])")) {
                PGobject mood = new PGobject();
                mood.setType("mood");
                mood.setValue("calm");
                insert.setObject(1, mood);

                assertThat(insert.executeUpdate()).isEqualTo(1);
            }
        }

        @Test
        void aStatementInAutoCommitModeStillCommitsOrFailsByItself() throws SQLException {
            try (Connection connection = borrow("initech", open(bySetting()))) {
                run(connection, "insert into note values ('initech', 'kept')");
                assertThatThrownBy(() -> run(connection, "insert into note values ('acme', 'forged')"))
                        .hasMessageContaining("row-level security");
                run(connection, "begin", "insert into note values ('initech', 'undone')", "rollback");

                assertThat(server.query("select body from note where owner = 'initech'"))
                        .containsExactly("kept");
                assertThatThrownBy(() -> connection.unwrap(PGConnection.class))
                        .hasMessageContaining("need a transaction");
            }
        }
    }

    abstract static class OnPostgres extends SwitchContract {
        @BeforeAll
        void prepare() {
            createTenants();
            admin(
                    "create type acme.mood as enum ('calm')",
                    "create type globex.mood as enum ('busy')",
                    "create table acme.feeling as select 'calm'::acme.mood as mood",
                    "create table globex.feeling as select 'busy'::globex.mood as mood",
                    "create table acme.day (moods acme.mood[])",
                    "create table globex.day (moods globex.mood[])");
        }

        @Override
        void admin(String... statements) {
            server.execute(statements);
        }

        @Override
        String quoted(String name) {
            return '"' + name.replace("\"", "\"\"") + '"';
        }

        @Override
        void createSchema(String name) {
            admin(
                    "drop schema if exists " + quoted(name) + " cascade",
                    "create schema " + quoted(name),
                    "grant usage on schema " + quoted(name) + " to public");
        }

        @Override
        String setting() {
            return "app.tenant";
        }

        @Override
        String settingExpression() {
            return "current_setting('app.tenant', true)";
        }

        @Override
        String setSetting(String value) {
            return "select set_config('app.tenant', '" + value + "', false)";
        }

        @Override
        String setSchema(String name) {
            return "set search_path = " + name;
        }

        @Override
        List<String> reservedSchemas() {
            return List.of("public", "$user", "pg_catalog", "pg_temp", "information_schema", "closed", LONGEST + "y");
        }

        private ExclusiveDataSource.Builder byRole() {
            return ExclusiveDataSource.builder(url()).sharedLoginRole("{user}");
        }

        @Test
        void tenantsShareTheEntriesOfTheServersStatistics() throws SQLException {
            ExclusiveDataSource pool = open(bySetting().sharedLoginSchema("{user}"));
            admin("select pg_stat_statements_reset()");
            for (String tenant : List.of("acme", "globex", "acme", "globex")) {
                assertThat(askAs(tenant, pool, "select current_schema")).isEqualTo(tenant);
            }

            assertThat(server.query("select query from pg_stat_statements"))
                    .anyMatch(query -> query.contains("set_config"))
                    .filteredOn(query -> query.contains("globex"))
                    .isEmpty();
        }

        @Test
        void anUnknownRoleNeverFallsBackOnTheLogin() throws SQLException {
            ExclusiveDataSource pool = open(byRole());

            for (String name : List.of("nobody", "stranger", "ACME", "none", "app", "pg_monitor", LONGEST + "y")) {
                assertThat(askAs("acme", pool, "select current_user")).isEqualTo("acme");
                assertThatThrownBy(() -> borrow(name, pool), name)
                        .isInstanceOf(TenantRefusedException.class)
                        .hasMessageContaining("User '" + name + "' cannot");
            }
            assertThat(askAs(LONGEST, pool, "select current_user")).isEqualTo(LONGEST);
            assertThat(Route.defaultUser().call(() -> ask(pool, "select current_user")))
                    .isEqualTo("app");
        }

        @Test
        void aHolderMayNotResetTheRole() throws SQLException {
            try (Connection connection = borrow("acme", open(byRole()))) {
                run(connection, "set role acme");
                assertIsRefused(() -> run(connection, "reset role"), "role");
                assertThat(ask(connection, "select current_user")).isEqualTo("acme");
            }
        }

        @ParameterizedTest
        @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
                set local app.tenant = 'globex'                 | setting
                select set_config('app.tenant', 'globex', true) | setting
                select become('globex')                         | setting
                reset all                                       | setting
                set local role globex                           | role
                """)
        void aSwitchForOneTransactionStoresNoRow(String sql, String part) throws SQLException {
            try (Connection connection =
                    borrow("acme", open(bySetting().sharedLoginRole("{user}").autoCommit(false)))) {
                assertIsRefused(
                        () -> run(connection, sql, "insert into note values (current_setting('app.tenant'), 'stray')"),
                        part);
                connection.rollback();
                assertThat(ask(connection, "select current_user || ' ' || body from note"))
                        .isEqualTo("acme a");
            }
        }

        @Test
        void aPathMayBeNarrowedToTheTenantsOwnSchemaButNotWidened() throws SQLException {
            try (Connection connection = borrow("acme", open(bySchema().sharedLoginSchema("{user}, public")))) {
                run(connection, "set search_path = \"acme\", ACME, public, pg_catalog", "set search_path = acme");
                for (String path : List.of("public", "public, acme", "acme, globex", "''")) {
                    assertIsRefused(() -> run(connection, "set search_path = " + path), "schema");
                }
            }
        }

        @ParameterizedTest
        @ValueSource(booleans = {true, false})
        void thePlainLoginsWriteFailsWhereAPolicyWouldHideRows(boolean autoCommit) throws SQLException {
            ExclusiveDataSource pool = open(bySetting().autoCommit(autoCommit));

            for (int round = 0; round < 3; round++) {
                assertThatThrownBy(() -> Route.defaultUser().run(() -> run(pool, "update note set body = body")))
                        .hasMessageContainingAll(
                                "under each tenant's route", "row-level security policy for table \"note\"");
                borrow("globex", pool).close();
                assertThat(askAs("acme", pool, "select body from note")).isEqualTo("a");
            }
        }

        @Test
        void anApplicationMayKeepRowSecurityForThePlainLogin() throws SQLException {
            admin("create user keeper password 'keeper-secret'", "alter user keeper set row_security = on");
            try (ExclusiveDataSource pool = bySetting()
                    .build(PoolSettings.builder()
                            .defaultUser("keeper", "keeper-secret")
                            .count(1)
                            .build())) {
                assertThat(Route.defaultUser().call(() -> ask(pool, "update note set body = body returning 1")))
                        .isNull();
            } finally {
                admin("drop user keeper");
            }
        }

        @Test
        void theServerShowsTheTenantUnlessTheApplicationHasAName() throws SQLException {
            ExclusiveDataSource pool = open(bySetting());
            String sql = "select application_name from pg_stat_activity where pid = pg_backend_pid()";

            assertThat(askAs("acme", pool, sql)).isEqualTo("acme");
            assertThat(askAs("é" + LONGEST, pool, sql)).isEqualTo("?" + LONGEST.substring(1));
            assertThat(Route.defaultUser().call(() -> ask(pool, sql))).isEqualTo("PostgreSQL JDBC Driver");
            assertThat(askAs("acme", open(bySetting().property("ApplicationName", "shop")), sql))
                    .isEqualTo("shop");
        }

        @ParameterizedTest
        @ValueSource(booleans = {true, false})
        void schemasThatAreAlikeEachHaveTheirOwnEnum(boolean byRole) throws SQLException {
            ExclusiveDataSource pool = open((byRole ? byRole() : bySchema()).autoCommit(false));

            for (int i = 0; i < 24; i++) {
                boolean acme = i / 8 != 1;
                try (Connection connection = borrow(acme ? "acme" : "globex", pool);
                        ResultSet row = connection
                                .prepareStatement("select mood from feeling")
                                .executeQuery()) {
                    row.next();
                    assertThat(row.getString(1)).isEqualTo(acme ? "calm" : "busy");
                }
            }
        }

        @Test
        void aRoleThatIsDroppedAndMadeAgainWorks() throws SQLException {
            admin("create role phoenix role app", "create table nest as select 1", "revoke all on nest from public");
            ExclusiveDataSource pool = open(byRole());
            try {
                assertThat(askAs("phoenix", pool, "select current_user")).isEqualTo("phoenix");
                admin("drop role phoenix", "create role phoenix role app", "grant select on nest to phoenix");

                await().ignoreExceptions()
                        .until(() -> askAs("phoenix", pool, "table nest").equals("1"));
            } finally {
                admin("drop table nest", "drop role phoenix");
            }
        }

        @Test
        void aRoleThatMovesTheSearchPathGetsItsOwnStatements() throws SQLException {
            alternate(open(byRole().autoCommit(false)));
        }

        @Test
        void aMissingSchemaDoesNotFallThroughToPublic() {
            ExclusiveDataSource pool = open(bySchema().sharedLoginSchema("{user}, public"));

            assertThatThrownBy(() -> borrow("nobody", pool)).hasMessageContaining("'nobody' does not exist");
        }

        @ParameterizedTest
        @ValueSource(booleans = {true, false})
        void aDroppedSchemaDoesNotFallThroughToPublic(boolean throughPool) throws SQLException {
            admin("create schema brief authorization app");
            ExclusiveDataSource pool = bySchema()
                    .sharedLoginSchema("{user}, public")
                    .build(PoolSettings.builder()
                            .defaultUser("app", "app-secret")
                            .count(2)
                            .build());
            try (pool;
                    Connection held = borrow("brief", pool)) {
                assertThat(ask(held, "select current_schema")).isEqualTo("brief");
                Runnable isRefused = () -> assertThatThrownBy(() -> ask(held, "select current_schema"))
                        .isInstanceOf(TenantRefusedException.class)
                        .hasMessageContaining("'brief' does not exist");
                if (throughPool) {
                    try (Connection plain = Route.defaultUser().call(pool::getConnection)) {
                        run(plain, "drop schema brief");
                    }
                } else {
                    admin("drop schema brief");
                    await().untilAsserted(isRefused::run);
                }
                isRefused.run();
            }
        }

        @Test
        void aTypeNameMeansEachTenantsOwnType() throws SQLException {
            ExclusiveDataSource pool = open(bySchema());

            for (String tenant : List.of("acme", "globex", "acme")) {
                try (Connection connection = borrow(tenant, pool);
                        PreparedStatement insert = connection.prepareStatement("insert into day values (?)")) {
                    insert.setArray(
                            1,
                            connection.createArrayOf("mood", new String[] {tenant.equals("acme") ? "calm" : "busy"}));
                    assertThat(insert.executeUpdate()).isEqualTo(1);
                }
            }
        }

        @ParameterizedTest
        @ValueSource(strings = {"never", "always"})
        void aTransactionCanStillChooseItsIsolationInSql(String autosave) throws SQLException {
            try (Connection own = DriverManager.getConnection(server.url(), "app", "app-secret")) {
                own.unwrap(PGConnection.class).setAutosave(AutoSave.of(autosave));
                own.setAutoCommit(false);
                assumeThatCode(() -> run(own, "set transaction isolation level serializable"))
                        .as("Older drivers put a savepoint before it")
                        .doesNotThrowAnyException();
            }
            try (Connection connection =
                    borrow("acme", open(bySchema().autoCommit(false).property("autosave", autosave)))) {
                if (autosave.equals("never")) {
                    run(connection, "set local statement_timeout = '1min'");
                }
                run(connection, "set transaction isolation level serializable");

                assertThat(ask(connection, "show transaction_isolation")).isEqualTo("serializable");
            }
        }

        @Test
        void sqlInAutoCommitModeCanStillChooseItsIsolation() throws SQLException {
            try (Connection connection = borrow("acme", open(bySchema()))) {
                run(connection, "set transaction isolation level serializable; select 1");
                run(connection, "begin isolation level serializable", "commit");
            }
        }
    }
}
