package dev.exclusivepool.internal.jdbc.isolation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Sql;
import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.MySqlServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.SqlServer;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SharedObjectsTest {
    private static final String STORED_FUNCTION =
            "create function peek() returns int reads sql data return (select count(*) from note)";

    @Test
    void onPostgres() throws SQLException {
        try (PostgresServer server = PostgresServer.start()) {
            check(server, "public", "create function peek() returns int return (select count(*) from note)");
        }
    }

    @Test
    void onMariaDb() throws SQLException {
        try (MariaDbServer server = MariaDbServer.start()) {
            check(server, SqlServer.DATABASE, STORED_FUNCTION);
        }
    }

    @Test
    void onMySql() throws SQLException {
        try (MySqlServer server = MySqlServer.start()) {
            check(server, SqlServer.DATABASE, STORED_FUNCTION);
        }
    }

    @Test
    void onH2() throws SQLException {
        check("jdbc:h2:mem:shared-objects", "public", "create alias peek for 'java.lang.Thread.activeCount'");
    }

    @ParameterizedTest
    @ValueSource(strings = {"*", "a.b.c", "a b", "a*b", "public.", "\"open"})
    void anEntryThatIsNoNameIsRefused(String entry) {
        assertThatThrownBy(() -> open("jdbc:h2:mem:", entry))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContainingAll("shared-objects", entry);
    }

    private static ExclusiveDataSource open(String url, String... shared) {
        return ExclusiveDataSource.builder(url)
                .sharedLoginSetting(url.contains("postgres") ? "app.tenant" : "tenant")
                .sharedObjects(List.of(shared))
                .build(PoolSettings.builder()
                        .defaultUser(SqlServer.ADMIN, SqlServer.ADMIN_PASSWORD)
                        .count(1)
                        .build());
    }

    private static void check(SqlServer server, String schema, String function) throws SQLException {
        check(server.url(), schema, function);
    }

    private static void check(String url, String schema, String function) throws SQLException {
        try (ExclusiveDataSource pool = open(url, " BATCH_* ", "\"" + schema + "\".ShedLock", "elsewhere.*")) {
            Route.defaultUser()
                    .run(() -> Sql.run(
                            pool,
                            "create table note (id int)",
                            "create table batch_job (note int)",
                            "create table shedlock (name varchar(9), note int)",
                            function));

            Sql.run(pool, "insert into shedlock(name, note) values ('job', 1)", "update batch_job set note = 2");
            assertThat(Sql.ask(pool, "select max(lower(name)) from " + schema + ".shedlock where note = 1"))
                    .isEqualTo("job");

            assertRefused(pool, "select * from note", "uses note");
            assertRefused(pool, "delete from shedlock where note in (select id from note)", "uses note");
            assertRefused(pool, "select * from other.shedlock", "uses other.shedlock");
            assertRefused(pool, "select peek()", "uses peek");
            assertRefused(pool, "drop table shedlock", "'drop'");
            assertThat(Route.user("a").call(() -> Sql.ask(pool, "select count(*) from note, shedlock")))
                    .isEqualTo("0");
        }
    }

    private static void assertRefused(ExclusiveDataSource pool, String sql, String words) {
        assertThatThrownBy(() -> Sql.run(pool, sql))
                .isInstanceOf(SQLException.class)
                .hasMessageContainingAll(words, "shared-objects")
                .hasCauseInstanceOf(PoolException.class);
    }
}
