package dev.exclusivepool.internal.jdbc.session;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Sql;
import dev.exclusivepool.testing.MariaDbServer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** MariaDB through its own driver and through MySQL's. */
class MySqlSessionsTest {
    private static final String STATE =
            "select concat_ws(',', @x, is_used_lock('a') > 0, @@foreign_key_checks, @@group_concat_max_len,"
                    + " @@tx_isolation)";

    @AutoClose
    private static MariaDbServer server;

    @BeforeAll
    static void start() throws SQLException {
        server = MariaDbServer.start("sql-mode=");
        server.createUser(WatchedPool.USER, WatchedPool.PASSWORD);
        server.execute(
                "grant reload on *.* to app",
                "create table plain (id int auto_increment primary key, a int)",
                "create table triggered (a int)",
                "create trigger t before insert on triggered for each row if new.a = 1 then set @x = 1; end if",
                "create table selecting (a int)",
                "create trigger s before insert on selecting for each row select 1 into @x",
                "create table failing (a int check (a > 0))",
                "create trigger f before insert on failing for each row set @x = 1",
                "create table stamped (a int)",
                "create trigger m before insert on stamped for each row set new.a = coalesce(@x, 1)",
                // The user cannot read the administrator's routines.
                "create function hidden_bump(n int) returns int begin update plain set a = n where id = 0; return n; end",
                "create function hidden_set(n int) returns int begin if n = 1 then set @x = 1; end if; return 1; end",
                "create function hidden_lock() returns int return get_lock('a', 0)",
                "create function hidden_assign() returns int return @x := 1",
                "create function hidden_sometimes(n int) returns int"
                        + " return case n when 1 then get_lock('a', 0) when 2 then @x := 1 else 0 end",
                "create function hidden_key() returns int return last_insert_id()",
                "create sequence theirs",
                "create function hidden_next() returns int return nextval(theirs)",
                "create table drawing (id int auto_increment primary key, a int default nextval(theirs))",
                "create view over_hidden as select hidden_lock()",
                "create procedure unchecked() begin set foreign_key_checks = 0; select 1; select 2; end");
        try (Connection own = DriverManager.getConnection(server.url(), WatchedPool.USER, WatchedPool.PASSWORD)) {
            run(
                    own,
                    "create function own_label(t text) returns text begin declare u text; set u = upper(t); return u; end",
                    "create function own_bump(n int) returns int"
                            + " begin set n = n + 1; update plain set a = n where id = 0; return n; end",
                    "create function own_lock() returns int return get_lock('a', 0)",
                    "create table own_locking (a int)",
                    "create trigger l before insert on own_locking for each row set new.a = get_lock('a', 0)",
                    "create view own_view as select * from own_locking",
                    "create view own_outer as select * from own_view",
                    "create procedure own_unchecked() begin set foreign_key_checks = 0; select 1; select 2; end",
                    "create procedure own_dirty()"
                            + " begin set session transaction isolation level read uncommitted; select 1; end",
                    "create procedure own_listed() begin declare i int;"
                            + " set i = case when 1 then 2 else 3 end, foreign_key_checks = 0; select i; end",
                    "create procedure own_once() set transaction read only",
                    "create procedure own_handler() begin declare continue handler for sqlexception"
                            + " set foreign_key_checks = 0; select * from missing; select 1; end",
                    "create procedure own_plain() begin declare done int; declare u text character set utf8mb4;"
                            + " declare c cursor for select a from plain;"
                            + " declare continue handler for not found set done = 1;"
                            + " set u = cast(1 as char character set utf8mb4); select u; end",
                    "set sql_mode = oracle",
                    "create procedure own_oracle as begin foreign_key_checks := 0; select 1; end",
                    "create package own_sum as function plus(n int) return int; end",
                    "create package body own_sum as total int := 0;"
                            + " function plus(n int) return int as begin total := total + n; return total; end; end");
        }
    }

    private static WatchedPool open(String driver) {
        return WatchedPool.open(server, driver, builder -> builder);
    }

    @ParameterizedTest
    @ValueSource(strings = {"mariadb", "mysql"})
    void harmlessFunctionsAndTriggersCostNoRoundTrip(String driver) {
        try (WatchedPool pool = open(driver)) {
            pool.assertFree("select /*! STRAIGHT_JOIN */ /*+ BKA(plain) */ own_label('a'), crc32(a) from plain");
            pool.assertFree("select own_bump(1)");
            pool.assertFree("insert into stamped values (1)");
            pool.assertFree("select * from triggered, own_outer");
            if (driver.equals("mariadb")) {
                pool.assertFree("call own_plain()");
            }
            pool.assertCosts(0, "insert into plain (a) values (1)");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"mariadb", "mysql"})
    void whatSqlSetsOffIsUndoneWithoutALogin(String driver) throws SQLException {
        try (WatchedPool pool = open(driver)) {
            for (String change : List.of(
                    "insert into triggered values (1)",
                    "insert into selecting values (1)",
                    "select hidden_set(1)",
                    "select hidden_lock()",
                    "select hidden_assign()",
                    "select own_lock()",
                    "select * from over_hidden",
                    "call unchecked()",
                    "call own_unchecked()",
                    "call own_dirty()",
                    "call own_handler()",
                    "call own_listed()",
                    "call own_oracle()",
                    "insert into own_outer values (1)",
                    "select get_lock('a', 0)",
                    "set session group_concat_max_len = 12345")) {
                pool.assertUndone(STATE, change);
            }
            assertThatThrownBy(() -> run(pool.dataSource(), "insert into failing values (0)"))
                    .isInstanceOf(SQLException.class);
            assertThat(ask(pool.dataSource(), "select @x")).isNull();

            run(pool.dataSource(), "call own_once()");
            run(pool.dataSource(), "insert into plain (a) values (1)");

            run(pool.dataSource(), "flush tables with read lock");
            server.execute("set statement lock_wait_timeout = 5 for insert into plain (a) values (1)");

            try (Connection first = pool.dataSource().getConnection()) {
                first.setClientInfo("ApplicationName", "first");
            }
            try (Connection next = pool.dataSource().getConnection()) {
                assertThat(next.getClientInfo("ApplicationName")).isNull();
            }
            assertThat(pool.relay().accepted()).isOne();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"mariadb", "mysql"})
    void whatAHiddenFunctionDoesOnlySometimesIsUndoneEveryTime(String driver) throws SQLException {
        try (WatchedPool pool = open(driver)) {
            for (String function : List.of("hidden_sometimes(a)", "hidden_sometimes(2 * a)", "hidden_set(a)")) {
                String sql = "select " + function + " from plain where id = -1";
                server.execute("replace into plain values (-1, 0)");
                for (int i = 0; i < 30; i++) {
                    run(pool.dataSource(), sql);
                }
                server.execute("replace into plain values (-1, 1)");
                pool.assertUndone(STATE, sql);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"mariadb", "mysql"})
    void aHarmlessHiddenFunctionCostsOneRoundTripAndTwoBesideTheScriptsVariable(String driver) throws SQLException {
        try (WatchedPool pool = open(driver)) {
            pool.assertCosts(1, "select hidden_bump(1)");
        }
        try (WatchedPool pool = WatchedPool.open(server, driver, builder -> builder.initialScript("set @x = 7"))) {
            pool.assertCosts(2, "select hidden_bump(1)");
            pool.assertUndone(STATE, "select hidden_assign()");
        }
    }

    @Test
    void aPackagesVariablesAndTheScriptsTemporaryTableAreFreshForEachBorrower() throws SQLException {
        try (WatchedPool pool = WatchedPool.open(
                server,
                "mariadb",
                builder -> builder.initialScript("set sql_mode = oracle; create temporary table scratch select 1"))) {
            pool.assertUndone("select own_sum.plus(0)", "select own_sum.plus(1)");
            pool.assertUndone("select count(*) from scratch", "truncate scratch");
        }
    }

    @Test
    void theTriggerOfATableThatTheUserMayOnlyWriteToIsUndone() throws SQLException {
        server.execute(
                "create database apart",
                "create table apart.locking (a int)",
                "create trigger apart.l before insert on apart.locking for each row set new.a = get_lock('a', 0)",
                "grant insert on apart.locking to app");
        try (WatchedPool pool = open("mariadb")) {
            pool.assertUndone(STATE, "insert into apart.locking values (1)");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"mariadb", "mysql"})
    void noKeyPassesFromOneTenantToAnotherNorToARoutineOfALoanThatHasNone(String driver) throws Exception {
        try (WatchedPool pool = WatchedPool.open(server, driver, builder -> builder.sharedLoginSetting("tenant"))) {
            ExclusiveDataSource source = pool.dataSource();
            for (String asking :
                    List.of("select last_insert_id()", "select hidden_key()", "select coalesce(lastval(theirs), 0)")) {
                pool.runAs("a", "insert into drawing values ()");
                try (Connection next = Route.user("b").call(source::getConnection)) {
                    run(next, "insert into stamped values (1)");
                    assertThat(ask(next, asking)).as(asking).isEqualTo("0");
                }
            }
            pool.runAs("a", "insert into plain (a) values (1)");
            assertThat(Route.user("a").call(() -> ask(source, "select hidden_key()")))
                    .isEqualTo("0");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"hidden_next()", "next value for theirs", "theirs.nextval"})
    void noSequencesValuePassesFromOneTenantToAnother(String drawing) throws SQLException {
        try (WatchedPool pool = WatchedPool.open(
                server,
                "mariadb",
                builder -> builder.sharedLoginSetting("tenant").initialScript("set sql_mode = oracle"))) {
            pool.runAs("a", "select " + drawing);
            try (Connection next = Route.user("b").call(pool.dataSource()::getConnection)) {
                run(next, "insert into stamped values (1)");
                assertThat(ask(next, "select coalesce(lastval(theirs), 0)")).isEqualTo("0");
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"mariadb", "mysql"})
    void aLoanMayAskForTheSequencesValueThatItDrew(String driver) throws SQLException {
        try (WatchedPool pool =
                WatchedPool.open(server, driver, builder -> builder.initialScript("set sql_mode = oracle"))) {
            for (String drawing : List.of("next value for theirs", "theirs.nextval")) {
                try (Connection own = pool.dataSource().getConnection()) {
                    assertThat(ask(own, "select " + drawing)).isEqualTo(ask(own, "select previous value for theirs"));
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"mariadb", "mysql"})
    void warningsAndCountsOfRowsAreOnlyTheirOwnBorrowers(String driver) throws SQLException {
        server.execute("replace into plain values (-7, 0)");
        try (WatchedPool pool = open(driver)) {
            ExclusiveDataSource source = pool.dataSource();
            for (String[] before : new String[][] {{}, {"select 1"}}) {
                assertThatThrownBy(() -> run(source, "insert into plain values (-7, 0)"))
                        .hasMessageContaining("-7");
                try (Connection next = Sql.hold(source)) {
                    run(next, before);
                    assertThat(ask(next, "select @@warning_count")).isEqualTo("0");
                    run(next, "insert ignore into plain values (-7, 0)");
                    assertThat(ask(next, "select @@warning_count")).isEqualTo("1");
                }
                try (Connection next = Sql.hold(source)) {
                    run(next, before);
                    assertThat(ask(next, "select @@warning_count")).isEqualTo("0");
                }
            }
            String count = "select sql_calc_found_rows * from seq_1_to_7 limit 1";
            try (Connection own = source.getConnection()) {
                run(own, count);
                assertThat(ask(own, "select found_rows()")).isEqualTo("7");
            }
            run(source, count);
            assertThatThrownBy(() -> run(source, "delete from plain where id = 0", "select found_rows()"))
                    .hasMessageContaining("no query has run since");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"mariadb", "mysql"})
    void aResetLeavesTheDriverAndTheServerAsTheLoginDid(String driver) throws SQLException {
        try (WatchedPool pool =
                        WatchedPool.open(server, driver, builder -> builder.property("useLocalSessionState", "true"));
                Connection direct = DriverManager.getConnection(
                        server.url().replace("mariadb", driver), WatchedPool.USER, WatchedPool.PASSWORD)) {
            String state = "select concat_ws(',', database(), @@sql_mode, @@time_zone, @@tx_isolation, @@tx_read_only,"
                    + " @@character_set_results, @@collation_connection, @@sql_select_limit)";
            try (Connection first = pool.dataSource().getConnection();
                    Statement limited = first.createStatement()) {
                first.setCatalog("information_schema");
                first.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                limited.setMaxRows(1);
                run(first, "set names utf8mb4 collate utf8mb4_bin");
                limited.execute("select 1");
                first.setReadOnly(true);
            }
            try (Connection next = pool.dataSource().getConnection();
                    Statement limited = next.createStatement()) {
                limited.setMaxRows(1);
                ResultSet rows = limited.executeQuery("select * from seq_1_to_3");
                assertThat(List.of(rows.next(), rows.next())).containsExactly(true, false);
                assertThat(ask(next, state)).isEqualTo(ask(direct, state));
                assertThat(next.getCatalog()).isEqualTo("test");
                assertThat(next.getTransactionIsolation()).isEqualTo(direct.getTransactionIsolation());
            }
            assertThat(pool.relay().accepted()).isOne();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"mariadb", "mysql"})
    void askingForTheLastKeyInAnotherBorrowIsAnErrorThatSaysWhy(String driver) throws SQLException {
        try (WatchedPool pool = open(driver)) {
            for (String asking : List.of(
                    "select last_insert_id()",
                    "select @@identity",
                    "select @@session.LAST_INSERT_ID",
                    "insert into plain (a) values (last_insert_id())")) {
                run(pool.dataSource(), "insert into plain (a) values (1)");
                assertThatThrownBy(() -> run(pool.dataSource(), "update plain set a = 2 where id = 0", asking))
                        .hasMessageContainingAll("since this connection was borrowed", "getGeneratedKeys");
            }
            try (Connection connection = pool.dataSource().getConnection();
                    Statement batch = connection.createStatement()) {
                batch.addBatch("insert into plain (a) values (1)");
                batch.addBatch("insert into plain (a) values (last_insert_id())");
                batch.executeBatch();
                assertThat(ask(connection, "select id - a from plain where id = last_insert_id()"))
                        .isEqualTo("1");
            }
        }
    }
}
