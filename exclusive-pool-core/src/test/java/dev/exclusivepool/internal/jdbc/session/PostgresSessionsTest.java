package dev.exclusivepool.internal.jdbc.session;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.postgres.Postgres;
import dev.exclusivepool.internal.jdbc.db.postgres.PostgresSyntax;
import dev.exclusivepool.internal.jdbc.sql.Catalog;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.SessionReset;
import dev.exclusivepool.testing.PgBouncerServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Programs;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.ReplicaSet;
import dev.exclusivepool.testing.SqlServer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.postgresql.core.BaseConnection;
import org.postgresql.jdbc.AutoSave;

class PostgresSessionsTest {
    private static final String STATE = "select coalesce(current_setting('app.x', true), '')"
            + " || (select count(*) from pg_locks where locktype = 'advisory')";

    @AutoClose
    private static PostgresServer server;

    @BeforeAll
    static void start() {
        server = PostgresServer.start();
        server.createUser(WatchedPool.USER, WatchedPool.PASSWORD);
        server.execute("""
                create extension dblink;
                create schema s authorization app;
                create table plain (id serial, name text);
                create table unkeyed (a int);
                create table s.unkeyed (a text, b text);
                grant all on s.unkeyed to app;
                create sequence cached cache 100;
                create sequence other;
                create function label(text) returns text immutable language sql as 'select upper($1)';
                create function bump(n int) returns int language plpgsql as $$ begin
                  update unkeyed set a = a + n; perform set_config('app.x', 'local', true); return n; end $$;
                create function next_id() returns bigint language sql as $$ select nextval('cached') $$;
                create function last_id() returns bigint language sql as 'select lastval()';
                create function mark() returns int language plpgsql as $$ begin set app.x = 'set'; return 1; end $$;
                create function "Far Off"() returns int immutable language sql as 'select public.mark()';
                create function atomic() returns int language sql return mark();
                create function dynamic() returns int language plpgsql as $$ begin
                  execute 'select ma' || 'rk()'; return 1; end $$;
                create function by_default(a int default mark()) returns int language sql as 'select a';
                create function s.initcap(int) returns int language sql as 'select public.mark()';
                create function step(int, int) returns int language sql as 'select mark()';
                create aggregate total(int) (sfunc = step, stype = int);
                create procedure proc() language sql as 'select mark()';
                create function on_row() returns trigger language plpgsql as $$ begin
                  perform pg_advisory_lock(1); return coalesce(new, old); end $$;
                create table triggered (a int);
                create trigger t before insert on triggered for each row execute function on_row();
                create function add_row() returns void language sql as 'insert into triggered values (1)';
                create view over_triggered as select * from triggered;
                create view direct as select set_config('app.x', 'view', false);
                create view outer_view as select * from direct;
                create table defaulted (a int default mark());
                create table checked (a int check (mark() = 1));
                create table guarded (a int);
                insert into guarded values (1);
                alter table guarded enable row level security;
                create policy p on guarded using (mark() = 1);
                create table parent (id int primary key);
                create table child (id int references parent on delete cascade);
                create trigger t before delete on child for each row execute function on_row();
                create table parts (a int) partition by list (a);
                create table part partition of parts default;
                create trigger t before insert on part for each row execute function on_row();
                create table emptied (id int primary key);
                create table dependent (id int references emptied);
                create trigger t after truncate or delete on dependent execute function on_row();
                grant truncate on emptied, dependent to app;
                create table ruled (a int);
                create rule r as on insert to ruled do also insert into triggered values (1)""");
    }

    private static WatchedPool open() {
        return open(builder -> builder);
    }

    private static WatchedPool open(UnaryOperator<ExclusiveDataSource.Builder> options) {
        return WatchedPool.open(server, "postgresql", options);
    }

    @Test
    void harmlessFunctionsAndTablesCostNoRoundTrip() {
        try (WatchedPool pool = open()) {
            pool.assertFree("select label(name), hashtext(name), random(), gen_random_uuid() from plain");
            pool.assertFree("select bump(1), pg_try_advisory_xact_lock(1), nextval('other')");
            pool.assertFree("insert into plain (name) values ('a') on conflict do nothing");
            pool.assertFree("select * from triggered, defaulted, over_triggered, pg_settings limit 1");
            pool.assertFree("with r (n) as (values (1)) select n::numeric(3), coalesce(n, 1) in (1) from r");
        }
    }

    @Test
    void whatPlainSqlSetsOffIsUndone() throws SQLException {
        try (WatchedPool pool = open()) {
            for (String change : List.of(
                    "select \"Far Off\"()",
                    "select atomic()",
                    "select dynamic()",
                    "select by_default()",
                    "select s.initcap(1)",
                    "select total(a) from (values (1), (2)) v (a)",
                    "call proc()",
                    "insert into triggered values (1)",
                    "with w as (insert into triggered values (1)) select 1",
                    "select add_row()",
                    "insert into over_triggered values (1)",
                    "select * from outer_view",
                    "insert into defaulted default values",
                    "insert into checked values (1)",
                    "select * from guarded",
                    "insert into parent values (1); insert into child values (1); delete from parent",
                    "with recursive r (n) as (select 1 union select n from r) cycle n set seen using path"
                            + " delete from dependent",
                    "truncate emptied cascade",
                    "select table_to_xml('direct', true, true, '')",
                    "insert into parts values (1)",
                    "insert into ruled values (1)",
                    "select query_to_xml('select mark()', true, true, '')")) {
                pool.assertUndone(STATE, change);
            }
            pool.assertUndone("show work_mem", "update pg_settings set setting = '12345' where name = 'work_mem'");
            pool.assertUndone("select count(*) from pg_prepared_statements where from_sql", "prepare p as select 1");
            assertThat(pool.relay().accepted()).isOne();
        }
    }

    @Test
    void aSeedAndLinksToOtherServersEndWithTheLoan() throws SQLException {
        try (WatchedPool pool = open()) {
            run(pool.dataSource(), "select setseed(0.5)");
            String first = ask(pool.dataSource(), "select random()");
            run(pool.dataSource(), "select setseed(0.5)");
            assertThat(ask(pool.dataSource(), "select random()")).isNotEqualTo(first);

            String link =
                    "'host=%s port=%d dbname=test user=app password=secret'".formatted(SqlServer.HOST, server.port());
            run(pool.dataSource(), "select dblink_connect('named', " + link + "), dblink_connect(" + link + ")");
            assertThat(ask(pool.dataSource(), "select dblink_get_connections()"))
                    .isNull();
            assertThatThrownBy(() -> run(pool.dataSource(), "select dblink_exec('select 1')"))
                    .hasMessageContaining("connection not available");
        }
    }

    @Test
    void theInitialScriptsTemporaryTableIsEmptyForEachBorrower() throws SQLException {
        try (WatchedPool pool = open(builder -> builder.initialScript("create temp table scratch (a int)"))) {
            pool.assertUndone("select count(*) from scratch", "insert into scratch values (1)");
            pool.assertUndone("select count(*) from scratch", "begin; insert into scratch values (1); commit");
        }
        try (WatchedPool pool = open(builder -> builder.initialScript("create temp sequence counter"))) {
            pool.assertUndone("select is_called from counter", "select nextval('counter')");
        }
    }

    @Test
    void aResetKeepsPreparedStatementsAndCachedSequenceValues() throws SQLException {
        try (WatchedPool pool = open(builder -> builder.property("prepareThreshold", "1"))) {
            String prepared =
                    "select min(prepare_time) from pg_prepared_statements where statement = 'select next_id()'";
            long first = Long.parseLong(askPrepared(pool, "select next_id()"));
            String since = ask(pool.dataSource(), prepared);
            for (int i = 1; i < 4; i++) {
                run(pool.dataSource(), "set app.x = 'a'");
                assertThat(askPrepared(pool, "select next_id()")).isEqualTo(Long.toString(first + i));
            }
            assertThat(ask(pool.dataSource(), prepared)).isNotNull().isEqualTo(since);
        }
    }

    @Test
    void aStatementPreparedForOtherTablesOfTheSameNameIsNotKept() throws SQLException {
        try (WatchedPool pool =
                open(builder -> builder.property("prepareThreshold", "1").autoCommit(false))) {
            for (String change :
                    List.of("select set_config('search_path', 's', false)", "create temp table unkeyed (x date)")) {
                String sql = "select * from unkeyed /* " + change.length() + " */";
                try (Connection first = pool.dataSource().getConnection();
                        PreparedStatement query = first.prepareStatement(sql)) {
                    run(first, change);
                    query.execute();
                    first.commit();
                }
                try (Connection next = pool.dataSource().getConnection();
                        PreparedStatement query = next.prepareStatement(sql)) {
                    assertThat(query.executeQuery().getMetaData().getColumnTypeName(1))
                            .isEqualTo("int4");
                }
            }
        }
    }

    @Test
    void noWayOfAskingGivesAnEarlierBorrowersKey() throws SQLException {
        try (WatchedPool pool = open()) {
            ExclusiveDataSource source = pool.dataSource();
            for (String[] asking : new String[][] {
                {"select lastval()"},
                {"select currval('other')"},
                {"select last_id()"},
                {"do $$ begin perform lastval(); end $$"},
                {"insert into unkeyed values (1)", "select label('a')", "select lastval()"}
            }) {
                run(source, "select nextval('other')");
                assertThatThrownBy(() -> run(source, asking)).hasMessageContaining("not yet defined");
            }
            try (Connection own = source.getConnection()) {
                assertThat(ask(own, "insert into plain (name) values ('a') returning id"))
                        .isEqualTo(ask(own, "select last_id()"));
            }
        }
    }

    @Test
    void noKeyPassesFromOneTenantToAnother() throws Exception {
        try (WatchedPool pool = open(builder -> builder.sharedLoginSetting("app.tenant"))) {
            for (String[] asking : new String[][] {
                {"insert into plain values (-1)", "select lastval()"},
                {"select nextval('plain_id_seq')", "select currval('other')"},
                {"insert into plain (name) values ('a')", "do $$ begin perform currval('other'); end $$"}
            }) {
                pool.runAs("a", "select nextval('other')");
                assertThatThrownBy(() -> pool.runAs("b", asking)).hasMessageContaining("not yet defined");
            }
        }
    }

    @Test
    void noKeyPassesFromAPartitionThatIsNewerThanTheCatalog() throws SQLException {
        server.execute("create table numbered (id serial, a int) partition by list (a)");
        try (WatchedPool pool = open(builder -> builder.sharedLoginSetting("app.tenant"))) {
            // This clears whatever the start has left.
            assertThatThrownBy(() -> pool.runAs("b", "select lastval()")).hasMessageContaining("not yet defined");
            server.execute("create table numbered_1 partition of numbered for values in (1)");
            pool.runAs("a", "insert into numbered_1 (a) values (1)");
            assertThatThrownBy(() -> pool.runAs("b", "select lastval()")).hasMessageContaining("not yet defined");
        }
    }

    @Test
    void oneUsersInsertsKeepCachedSequenceValuesAndCostNothing() throws SQLException {
        try (WatchedPool pool = open()) {
            long first = Long.parseLong(ask(pool.dataSource(), "select nextval('cached')"));
            run(pool.dataSource(), "insert into plain (name) values ('a')", "select lastval()");
            assertThat(ask(pool.dataSource(), "select next_id()")).isEqualTo(Long.toString(first + 1));
            pool.assertCosts(0, "insert into plain (name) values ('b')");
        }
    }

    @Test
    void anInsertDoesNotWaitForAMigrationOfAnotherTable() throws SQLException {
        try (WatchedPool pool = open();
                Connection migration = server.admin()) {
            run(pool.dataSource(), "select nextval('other')");
            migration.setAutoCommit(false);
            run(migration, "drop sequence cached cascade");
            run(pool.dataSource(), "insert into plain (id, name) values (default, 'new')");
            migration.rollback();
        }
    }

    @Test
    void aTableThatIsNewerThanTheCatalogGivesItsKey() throws SQLException {
        try (WatchedPool pool = open()) {
            run(pool.dataSource(), "select nextval('other')");
            try (Connection next = pool.dataSource().getConnection()) {
                run(next, "create table newest (id serial)", "insert into newest default values");
                assertThat(ask(next, "select lastval()")).isEqualTo("1");
            }
        }
    }

    @Test
    void whatANewTriggerLeftBeforeThePoolKnewItIsReset() throws SQLException {
        server.execute("create table unsuspected (a int)");
        try (WatchedPool pool = open()) {
            pool.assertFree("insert into unsuspected values (1)");
            server.execute("create trigger t before insert on unsuspected for each row execute function on_row()");
            run(pool.dataSource(), "insert into unsuspected values (1)");
            await().atMost(Duration.ofSeconds(30))
                    .until(() -> "0"
                            .equals(ask(
                                    pool.dataSource(), "select count(*) from pg_locks where locktype = 'advisory'")));
        }
    }

    @Test
    void resettingAlwaysHidesEarlierKeysFromTheFirstQuestionOn() throws SQLException {
        try (ExclusiveDataSource pool = ExclusiveDataSource.builder(server.url())
                .sessionReset(SessionReset.ALWAYS)
                .build(WatchedPool.settings())) {
            run(pool, "select nextval('other')");
            assertThatThrownBy(() -> run(pool, "insert into plain values (-1)", "select lastval()"))
                    .hasMessageContaining("not yet defined");
        }
    }

    @Test
    void aStandbysCatalogIsReadAndItsSessionsAreReset() throws SQLException {
        try (ReplicaSet set = ReplicaSet.postgres(1)) {
            set.primary().createUser(WatchedPool.USER, WatchedPool.PASSWORD);
            set.primary().execute("""
                    create function label(text) returns text immutable language sql as 'select upper($1)';
                    create view locking as select pg_try_advisory_lock(1), set_config('app.x', 'view', false)""");
            set.awaitReplay();
            try (WatchedPool pool = WatchedPool.open(set.standbys().get(0), "postgresql", builder -> builder)) {
                pool.assertFree("select label('a')");
                pool.assertUndone(STATE, "select * from locking");
                assertThatThrownBy(() -> run(pool.dataSource(), "select lastval()"))
                        .hasMessageContaining("not yet defined");
                assertThat(pool.relay().accepted()).isOne();
            }
        }
    }

    @Test
    void theDriversOwnOptionsArePutBack() throws SQLException {
        try (WatchedPool pool =
                open(builder -> builder.property("prepareThreshold", "1").autoCommit(false))) {
            for (String sql : List.of("select 1", "discard all", "deallocate all")) {
                try (Connection first = pool.dataSource().getConnection()) {
                    first.setAutoCommit(true);
                    BaseConnection driver = first.unwrap(BaseConnection.class);
                    driver.setFlushCacheOnDeallocate(false);
                    driver.setDefaultFetchSize(7);
                    driver.setAutosave(AutoSave.ALWAYS);
                    run(driver, sql);
                }
                try (Connection next = pool.dataSource().getConnection();
                        PreparedStatement query = next.prepareStatement("select 2")) {
                    query.execute();
                    next.commit();
                    assertThat(query.getFetchSize()).isZero();
                    assertThat(next.unwrap(BaseConnection.class).getAutosave()).isEqualTo(AutoSave.NEVER);
                }
            }
            assertThat(pool.relay().accepted()).isOne();
        }
    }

    @Test
    void ddlThroughThePoolAndANewFunctionFromElsewhereCountAtOnce() throws SQLException {
        try (WatchedPool pool = open()) {
            run(pool.dataSource(), "create table late (a int)");
            pool.assertFree("insert into late values (1)");
            run(pool.dataSource(), "create trigger t before insert on late for each row execute function on_row()");
            run(pool.dataSource(), "insert into late values (1)");
            assertThat(ask(pool.dataSource(), STATE)).isEqualTo("0");
            pool.assertUndone(STATE, "insert into late values (1)");

            server.execute("create function newcomer() returns int language sql as 'select mark()'");
            run(pool.dataSource(), "select newcomer()");
            assertThat(ask(pool.dataSource(), STATE)).isEqualTo("0");
        }
    }

    @Test
    void aCatalogIsConfirmedHalfwayThroughItsTimeAndNotTrustedBeyondIt() throws SQLException {
        AtomicLong now = new AtomicLong();
        AtomicInteger requests = new AtomicInteger();
        CatalogWatch watch = new CatalogWatch(PostgresSyntax.INSTANCE, now::get, null);
        server.execute("create function fickle() returns int language sql as 'select 1'");
        try (Connection connection =
                DriverManager.getConnection(server.url(), WatchedPool.USER, WatchedPool.PASSWORD)) {
            Dialect dialect = new Postgres().open(connection);
            assertThat(watch.vouchesFor(watch.catalog(), requests::incrementAndGet))
                    .isFalse();
            watch.refresh(dialect);
            Catalog first = watch.catalog();
            assertThat(first.judge("select fickle()").effects() & ~Effects.CALLS)
                    .isZero();

            now.addAndGet(CatalogWatch.TRUST_NANOS / 2);
            assertThat(watch.vouchesFor(first, requests::incrementAndGet)).isTrue();
            assertThat(requests).hasValue(2);
            watch.refresh(dialect);
            assertThat(watch.catalog()).isSameAs(first);

            server.execute("create or replace function fickle() returns int language sql as 'select mark()'");
            now.addAndGet(CatalogWatch.TRUST_NANOS);
            assertThat(watch.vouchesFor(first, requests::incrementAndGet)).isFalse();
            watch.refresh(dialect);
            assertThat(watch.vouchesFor(first, requests::incrementAndGet)).isFalse();
            assertThat(watch.catalog().judge("select fickle()").effects() & ~Effects.CALLS)
                    .isEqualTo(Effects.CHANGES);
        }
    }

    @Test
    void readingTheCatalogLeavesTheSessionsOwnSettings() throws SQLException {
        try (WatchedPool pool = open(builder -> builder.initialScript("set statement_timeout = '77s'; set jit = on"))) {
            assertThat(ask(pool.dataSource(), "select current_setting('statement_timeout') || current_setting('jit')"))
                    .isEqualTo("77son");
        }
    }

    @Test
    void aHarmfulOperatorPutsEveryStatementInDoubt() throws SQLException {
        server.execute("create operator s.### (leftarg = int, rightarg = int, function = step)");
        try (Connection connection = server.admin()) {
            CatalogWatch watch = new CatalogWatch(PostgresSyntax.INSTANCE, () -> 0, null);
            watch.refresh(new Postgres().open(connection));
            assertThat(watch.catalog().judge("select 1 ### 1").effects() & ~Effects.CALLS)
                    .isEqualTo(Effects.CHANGES);
        } finally {
            server.execute("drop operator if exists s.### (int, int)");
        }
    }

    @Test
    void aDomainsDefaultIsUndoneAlsoWhenARoutineWritesTheRow() throws SQLException {
        server.execute("""
                create domain marking as int default mark();
                create table marked (a marking);
                create function add_marked() returns void language sql as 'insert into marked default values'""");
        try (WatchedPool pool = open()) {
            pool.assertUndone(STATE, "insert into marked default values");
            pool.assertUndone(STATE, "select add_marked()");
        } finally {
            // It puts every write in doubt.
            server.execute("drop domain marking cascade");
        }
    }

    @Test
    void aReturnDoesNotWaitForAPoolerWithNoSessionFree() throws SQLException {
        try (PgBouncerServer pooler = PgBouncerServer.before(server, "default_pool_size=1");
                ExclusiveDataSource pool =
                        ExclusiveDataSource.builder(pooler.url()).build(WatchedPool.settings());
                Connection rival = DriverManager.getConnection(pooler.url(), WatchedPool.USER, WatchedPool.PASSWORD)) {
            Connection first = pool.getConnection();
            first.setSchema("s");
            run(first, "set app.x = 'a'");
            rival.setAutoCommit(false);
            run(rival, "select 1");
            // Waiting here would end in a timeout, which closes the connection without a reset.
            first.close();
            rival.commit();
            assertThat(ask(pool, STATE + " || current_schema")).isEqualTo("0public");
        }
    }

    @Test
    void behindAPoolerInSessionModeEveryBorrowerGetsACleanSession() throws SQLException {
        try (PgBouncerServer pooler = PgBouncerServer.before(server, "pool_mode=session");
                ExclusiveDataSource pool =
                        ExclusiveDataSource.builder(pooler.url()).build(WatchedPool.settings())) {
            for (int i = 0; i < 20; i++) {
                run(pool, "insert into triggered values (1)", "select mark()");
                assertThat(ask(pool, STATE)).isEqualTo("0");
            }
        }
    }

    @Test
    void aResetBehindAPoolerLeavesAnotherClientsLock() throws SQLException {
        try (PgBouncerServer pooler = PgBouncerServer.before(server, "default_pool_size=1");
                ExclusiveDataSource pool =
                        ExclusiveDataSource.builder(pooler.url()).build(WatchedPool.settings());
                Connection rival = DriverManager.getConnection(pooler.url(), WatchedPool.USER, WatchedPool.PASSWORD)) {
            run(rival, "select pg_advisory_lock(7)");
            run(pool, "set app.x = 'a'");
            assertThat(ask(pool, STATE)).isEqualTo("1");
            assertThat(ask(rival, "select pg_advisory_unlock(7)")).isEqualTo("t");
        }
    }

    @Test
    void aPoolerIsLoggedOnceAndAScriptThatWouldReachItsOtherClientsIsRefused() throws SQLException {
        try (PgBouncerServer pooler = PgBouncerServer.before(server)) {
            PoolSettings three = PoolSettings.builder()
                    .defaultUser(WatchedPool.USER, WatchedPool.PASSWORD)
                    .count(3)
                    .build();
            assertThat(WatchedPool.notices(() -> ExclusiveDataSource.builder(pooler.url())
                            .initialScript("set time zone 'UTC'")
                            .build(three)))
                    .singleElement()
                    .asString()
                    .contains("PgBouncer", Programs.newerPostgres() ? "in transaction mode" : "in an unknown mode");
            assumeTrue(Programs.newerPostgres(), "An older PgBouncer does not tell its mode");
            assertThatThrownBy(() -> ExclusiveDataSource.builder(pooler.url())
                            .initialScript("select 1; set app.x = 'a'")
                            .build(three))
                    .hasMessageContaining("ALTER ROLE");
        }
    }

    @Test
    void theDriverShowsWhatThePoolReadsFromItsFields() {
        assertThat(WatchedPool.notices(
                        () -> ExclusiveDataSource.builder(server.url()).build(WatchedPool.settings())))
                .isEmpty();
    }

    @Test
    void theRoleThatALoginBeginsWithIsNeverLost() throws SQLException {
        server.execute("create role modest", "grant modest to app", "alter role app set role = modest");
        try {
            assertKeepsRole();
        } finally {
            server.execute("alter role app reset role");
        }
        assumeTrue(Programs.newerPostgres(), "Login triggers came with PostgreSQL 17");
        server.execute("""
                create function lower_rights() returns event_trigger language plpgsql as $$ begin
                  if session_user = 'app' then set role modest; end if; end $$;
                create event trigger lower_rights on login execute function lower_rights()""");
        try {
            assertKeepsRole();
        } finally {
            server.execute("drop event trigger lower_rights");
        }
    }

    private static void assertKeepsRole() throws SQLException {
        try (WatchedPool pool = open()) {
            pool.assertUndone("select current_user", "set role none");
            pool.assertUndone("select current_user || (" + STATE + ")", "select dynamic()");
            assertThat(ask(pool.dataSource(), "select current_user")).isEqualTo("modest");
        }
    }

    @Test
    void aNewConnectionCostsOneRoundTripMoreThanTheDriversLogin() throws SQLException {
        try (Relay relay = Relay.to(server)) {
            DriverManager.getConnection(
                            server.url(relay.node()) + "?assumeMinServerVersion=9.0",
                            WatchedPool.USER,
                            WatchedPool.PASSWORD)
                    .close();
            // The farewell counts too, and nobody waits for it.
            await().until(() -> relay.open() == 0);
            int bare = relay.roundTrips();
            ExclusiveDataSource.builder(server.url(relay.node()))
                    .build(WatchedPool.settings())
                    .close();
            await().until(() -> relay.open() == 0);
            assertThat(relay.roundTrips() - bare).isEqualTo(bare + 1);
        }
    }

    @Test
    void aLoginThatTimesOutSaysSo() {
        try (Relay relay = Relay.to(server)) {
            relay.silence();
            assertThatThrownBy(() -> ExclusiveDataSource.builder(server.url(relay.node()))
                            .build(PoolSettings.builder()
                                    .defaultUser(WatchedPool.USER, WatchedPool.PASSWORD)
                                    .loginTimeout(Duration.ofMillis(200))
                                    .connectionTimeout(Duration.ofSeconds(2))
                                    .count(1)
                                    .build()))
                    .hasMessageContaining("timed out, with a login-timeout of 200 ms");
        }
    }

    @Test
    void aDriverThatHidesTheDatabaseInItsUrlStillGetsCleanSessions() throws SQLException {
        try (WatchedPool pool =
                WatchedPool.open(server, "disguised", builder -> builder.driverClassName(Disguised.class.getName()))) {
            pool.assertUndone(STATE, "select mark()");
            assertThat(pool.relay().accepted()).isOne();
        }
    }

    public static final class Disguised extends org.postgresql.Driver {
        @Override
        public boolean acceptsURL(String url) {
            return url.startsWith("jdbc:disguised:");
        }

        @Override
        public Connection connect(String url, Properties properties) throws SQLException {
            return super.connect(url.replace(":disguised:", ":postgresql:"), properties);
        }
    }

    private static String askPrepared(WatchedPool pool, String sql) throws SQLException {
        try (Connection connection = pool.dataSource().getConnection();
                PreparedStatement query = connection.prepareStatement(sql);
                ResultSet row = query.executeQuery()) {
            row.next();
            return row.getString(1);
        }
    }
}
