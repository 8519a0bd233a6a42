package dev.exclusivepool.jdbc;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.SqlServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class MariaDbTest extends MySqlFamilyContract {
    @AutoClose
    private static MariaDbServer server;

    @BeforeAll
    static void start() {
        server = MariaDbServer.start();
        server.createUser("app", PASSWORD);
        server.createUser("bob", BOB_PASSWORD);
        server.execute(
                "create role other",
                "grant other to app",
                "create table item (id int primary key)",
                "create table numbered (id int auto_increment primary key)",
                "create function set_tenant(t text) returns text begin set @tenant = t; return t; end",
                "create function add_item() returns int begin insert into item values (99); return 99; end",
                "create function answer() returns int return 42",
                "create procedure begin_and_add() begin start transaction; insert into item values (1); end");
    }

    @Override
    SqlServer server() {
        return server;
    }

    /** One long SLEEP would look for its client every five seconds, and end by itself. */
    @Override
    String slowQuery() {
        return "select sum(sleep(1)) from seq_1_to_60";
    }

    @Test
    void everyVariableRoleDatabaseAndLockIsFreshForTheNextBorrower() throws SQLException {
        ExclusiveDataSource pool =
                open(builder -> builder.property("sessionVariables", "wait_timeout=777,sql_mode='ANSI_QUOTES'")
                        .property("allowMultiQueries", "true"));
        String state = """
                select concat_ws(',', database(), current_role(), @tenant, is_used_lock('a'), (
                  select group_concat(variable_name, '=', session_value order by variable_name)
                  from information_schema.system_variables
                  where variable_scope = 'SESSION' and not session_value <=> global_value))""";
        String fresh;
        try (Connection connection = pool.getConnection()) {
            fresh = ask(connection, state);
        }
        assertThat(fresh).contains("777");
        for (String change : List.of(
                "SET max_statement_time = 12345",
                "select 1; set role other",
                "select @tenant := 'a'",
                "select 'a' into @tenant",
                "select get_lock('a', 0)",
                "/*!40101 set sql_mode = '' */",
                "set autocommit = 0",
                "set session transaction isolation level serializable, read only",
                "use information_schema")) {
            try (Connection first = pool.getConnection()) {
                run(first, change);
                assertThat(ask(first, state)).as(change).isNotEqualTo(fresh);
            }
            try (Connection next = pool.getConnection()) {
                assertThat(ask(next, state)).as(change).isEqualTo(fresh);
                assertThat(next.getTransactionIsolation()).isEqualTo(Connection.TRANSACTION_REPEATABLE_READ);
                assertThat(next.getCatalog()).isEqualTo("test");
                assertThat(next.getAutoCommit()).isTrue();
                assertThat(next.isReadOnly()).isFalse();
            }
        }
        assertThat(relay.accepted()).isOne();
    }

    @Test
    void thePoolsOwnQuestionsDoNotDisturbTheRowCounts() {
        open().pool().execute(connection -> {
            run(connection, "select sql_calc_found_rows * from seq_1_to_7 limit 1", "set @found = found_rows()");
            assertThat(ask(connection, "select @found")).isEqualTo("7");
            run(connection, "insert into item values (1), (2)");
            return assertThat(ask(connection, "select row_count()")).isEqualTo("2");
        });
        open().pool().execute(connection -> {
            run(connection, "delete from item");
            return assertThat(ask(connection, "select row_count(), last_insert_id(1)"))
                    .isEqualTo("2");
        });
    }

    @Test
    void setCatalogIsPutBack() throws SQLException {
        ExclusiveDataSource pool = open();
        try (Connection first = pool.getConnection()) {
            first.setCatalog("information_schema");
        }
        assertThat(ask(pool, "select database()")).isEqualTo("test");
    }

    @Test
    void aConnectionIsReplacedWhereAResetWouldLoseTheDriversOwnScript() throws SQLException {
        ExclusiveDataSource pool = open(builder -> builder.property("initSql", setTenant("fresh")));
        run(pool, "select set_tenant('a')");
        assertThat(ask(pool, getTenant())).isEqualTo("fresh");
    }

    @Test
    void theLastGeneratedKeyIsOnlyItsOwnBorrowers() throws SQLException {
        ExclusiveDataSource pool = open();
        try (Connection first = pool.getConnection()) {
            run(first, "insert into numbered values ()");
            assertThat(ask(first, "select last_insert_id()")).isEqualTo(observe("select max(id) from numbered"));
        }
        run(pool, "insert into item values (1)");
        try (Connection next = pool.getConnection()) {
            run(next, "update item set id = last_insert_id(id + 6)");
            assertThat(ask(next, "select last_insert_id()")).isEqualTo("7");
        }
    }

    @Test
    void aTransactionThatTheDriverDidNotBeginStillFailsItsTask() throws SQLException {
        ExclusiveDataSource pool = open();
        assertThatThrownBy(() -> pool.pool().execute(c -> run(c, "call begin_and_add()")))
                .hasStackTraceContaining("uncommitted writes");
        assertThatThrownBy(() -> pool.pool().execute(c -> run(c, "set autocommit = 0", "insert into item values (1)")))
                .hasStackTraceContaining("uncommitted writes");
        assertThat(items()).isEqualTo("0");
    }

    @Test
    void aResetAlsoClearsWhatOnlyASessionHas() throws SQLException {
        server.execute("create or replace sequence counter");
        ExclusiveDataSource pool = open(builder -> builder.sessionReset(SessionReset.ALWAYS));
        run(pool, "insert into numbered values (null)", "select nextval(counter)", "set timestamp = 5, insert_id = 77");
        try (Connection next = pool.getConnection()) {
            run(next, "insert into item values (1)");
            assertThat(
                            ask(
                                    next,
                                    "select concat_ws(',', last_insert_id(), lastval(counter), @@insert_id, year(now()) > 1970)"))
                    .isEqualTo("0,0,1");
        }
    }

    @Test
    void anUnfinishedXaTransactionAndTableLocksEndWithTheLoan() throws SQLException {
        ExclusiveDataSource pool = open();
        run(pool, "xa start 'a'", "insert into item values (1)");
        run(pool, "set autocommit = 0", "lock tables item write", "insert into item values (2)");
        run(pool, "insert into item values (3)", "select * from numbered");
        assertThat(observe("select sum(id) from item")).isEqualTo("3");
    }
}
