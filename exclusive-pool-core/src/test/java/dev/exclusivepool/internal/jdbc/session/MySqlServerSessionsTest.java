package dev.exclusivepool.internal.jdbc.session;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.testing.MySqlServer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** What differs on MySQL itself, for a login that may only read and write, and that owns one database besides. */
class MySqlServerSessionsTest {
    private static final String STATE = "select concat_ws(',', @x, is_used_lock('a') > 0, @@group_concat_max_len)";

    @AutoClose
    private static MySqlServer server;

    @BeforeAll
    static void start() {
        server = MySqlServer.start();
        server.execute(
                "create user app identified by 'secret'",
                "grant select, insert, update, delete, execute on test.* to app",
                "create database own",
                "grant all on own.* to app",
                "create table own.plain (a int)",
                "create view own.seen as select * from own.plain",
                "create table setting (a int)",
                "create trigger t1 before insert on setting for each row set @x = 1",
                "create table selecting (a int)",
                "create trigger t2 before insert on selecting for each row select 1 into @x",
                "create table locking (a int)",
                "create trigger t3 before insert on locking for each row set new.a = get_lock('a', 0)",
                "create table counted (a int)",
                "insert into counted values (1), (2)",
                "create view grouped as select a, count(*) as n from counted group by a",
                "create function add_row() returns int begin insert into counted values (3); return 1; end");
    }

    private static WatchedPool open() {
        return WatchedPool.open(server, "mysql", builder -> builder);
    }

    @Test
    void whatAHiddenTriggerLeavesIsUndoneWithoutALogin() throws SQLException {
        try (WatchedPool pool = open()) {
            for (String table : List.of("setting", "selecting", "locking")) {
                pool.assertUndone(STATE, "insert into " + table + " values (1)");
            }
            assertThat(pool.relay().accepted()).isOne();
        }
    }

    @Test
    void whatTheLoginMaySeeCostsNothingAndAHiddenViewTwoRoundTrips() throws SQLException {
        try (WatchedPool pool = open();
                Connection direct = DriverManager.getConnection(server.url(), WatchedPool.USER, WatchedPool.PASSWORD)) {
            pool.assertFree("insert into own.plain values (1)");
            pool.assertCosts(0, "select * from own.seen, locking");
            pool.assertCosts(2, "select * from grouped");
            String login = "select concat_ws(',', database(), @@sql_mode, @@time_zone, @@transaction_isolation,"
                    + " @@character_set_client, @@character_set_results, @@collation_connection, @@autocommit, 'é€')";
            assertThat(ask(pool.dataSource(), login)).isEqualTo(ask(direct, login));
        }
    }

    @Test
    void aDriverThatCachesWhatAResetDropsKeepsItsConnection() throws SQLException {
        try (WatchedPool pool = WatchedPool.open(
                server,
                "mysql",
                builder -> builder.property("cachePrepStmts", "true").property("useServerPrepStmts", "true"))) {
            for (int round = 0; round < 3; round++) {
                try (Connection connection = pool.dataSource().getConnection();
                        PreparedStatement query = connection.prepareStatement("select @x from grouped")) {
                    ResultSet row = query.executeQuery();
                    row.next();
                    assertThat(row.getString(1)).isNull();
                    run(connection, "insert into selecting values (1)");
                }
            }
            assertThat(pool.relay().accepted()).isOne();
        }
    }

    @Test
    void aTaskThatOnlyGroupsRowsHasNoUncommittedWrites() {
        try (WatchedPool pool = WatchedPool.open(server, "mysql", builder -> builder.autoCommit(false))) {
            String groups =
                    pool.dataSource().pool().execute(connection -> ask(connection, "select count(*) from grouped"));
            assertThat(groups).isEqualTo("2");
            assertThatThrownBy(
                            () -> pool.dataSource().pool().execute(connection -> ask(connection, "select add_row()")))
                    .hasStackTraceContaining("uncommitted writes");
        }
    }
}
