package dev.exclusivepool.jdbc;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import org.h2.api.Trigger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Public, because H2 calls its functions. */
public class H2Test extends HygieneContract {
    private static final String URL = "jdbc:h2:mem:hygiene";

    @AutoClose
    private static Connection observer;

    @BeforeAll
    static void start() throws SQLException {
        observer = DriverManager.getConnection(URL, "app", PASSWORD);
        run(
                observer,
                "create user bob password '" + BOB_PASSWORD + "'",
                "create schema s",
                "create table item (id int primary key)",
                "create alias set_tenant for '" + H2Test.class.getName() + ".tenantFunction'",
                "create alias add_item for '" + H2Test.class.getName() + ".addItemFunction'",
                "create alias answer for 'java.lang.Math.random'");
    }

    public static String tenantFunction(Connection connection, String tenant) throws SQLException {
        return ask(connection, "select @tenant := '" + tenant + "'");
    }

    public static int addItemFunction(Connection connection) throws SQLException {
        run(connection, "insert into item values (99)");
        return 99;
    }

    public static class TenantTrigger implements Trigger {
        @Override
        public void fire(Connection connection, Object[] before, Object[] after) throws SQLException {
            tenantFunction(connection, "trigger");
        }
    }

    @Override
    String url() {
        return URL;
    }

    @Override
    String urlWithCredentials() {
        return URL + ";USER=app;PASSWORD=" + PASSWORD;
    }

    @Override
    String observe(String sql) throws SQLException {
        if (sql.startsWith("select")) {
            return ask(observer, sql);
        }
        run(observer, sql);
        return "";
    }

    @Override
    String setTenant(String tenant) {
        return "set @tenant = '" + tenant + "'";
    }

    @Override
    String getTenant() {
        return "select @tenant";
    }

    @Override
    String sessionId() {
        return "select session_id()";
    }

    @Test
    void whatJdbcOrAHarmlessFunctionDidCostsNoLogin() throws SQLException {
        ExclusiveDataSource pool = open();
        String session = ask(pool, sessionId());
        try (Connection first = pool.getConnection();
                Statement statement = first.createStatement()) {
            statement.setQueryTimeout(7);
            statement.execute("select answer()");
            first.setSchema("S");
        }
        try (Connection next = pool.getConnection();
                Statement statement = next.createStatement()) {
            assertThat(statement.getQueryTimeout()).isZero();
            assertThat(next.getSchema()).isEqualTo("PUBLIC");
            assertThat(ask(next, sessionId())).isEqualTo(session);
        }
    }

    @Test
    void aTriggerIsFoundBehindACascadeAndOnAQuery() throws SQLException {
        String url = "jdbc:h2:mem:triggers";
        String call = " call '" + TenantTrigger.class.getName() + "'";
        try (Connection owner = DriverManager.getConnection(url, "app", PASSWORD)) {
            run(
                    owner,
                    "create table parent (id int primary key) as values 1",
                    "create table child (id int references parent on delete cascade) as values 1",
                    "create trigger t before delete on child for each row" + call,
                    "create table watched (id int)",
                    "create trigger w before select on watched" + call);
            try (ExclusiveDataSource pool = ExclusiveDataSource.builder(url)
                    .build(PoolSettings.builder()
                            .defaultUser("app", PASSWORD)
                            .count(1)
                            .build())) {
                run(pool, "delete from parent");
                assertThat(ask(pool, getTenant())).isNull();
                run(pool, "select * from watched");
                assertThat(ask(pool, getTenant())).isNull();
            }
        }
    }

    @Test
    void aViewThatSetsAVariableIsFoundAndBuiltInFunctionsAskNothing() throws SQLException {
        ExclusiveDataSource pool = open();
        run(pool, "create or replace view hiding as select set_tenant('a') as tenant");
        run(observer, "set query_statistics true");
        String looks = "select coalesce(sum(execution_count), 0) from information_schema.query_statistics"
                + " where sql_statement like '%SESSION_STATE'";
        try {
            await().untilAsserted(() -> {
                String before = observe(looks);
                run(pool, "select count(*), lower('A') from item", "delete from item where id in (1)");
                assertThat(observe(looks)).isEqualTo(before);
            });
            String before = observe(looks);
            run(pool, "select * from hiding");
            assertThat(observe(looks)).isNotEqualTo(before);
            assertThat(ask(pool, getTenant())).isNull();
        } finally {
            run(observer, "set query_statistics false");
        }
    }

    @Test
    void anInMemoryDatabaseOutlivesItsConnectionsButNotItsPools() throws SQLException {
        ExclusiveDataSource first = openAlone("jdbc:h2:mem:alone");
        ExclusiveDataSource second = openAlone("jdbc:h2:mem:alone");
        run(first, "create table kept (a int)");
        first.close();
        run(second, setTenant("a"));
        assertThat(ask(second, "select count(*) from kept")).isEqualTo("0");
        second.close();
        assertThatThrownBy(() -> ask(openAlone("jdbc:h2:mem:alone"), "select count(*) from kept"))
                .hasMessageContaining("not found");

        ExclusiveDataSource unnamed = openAlone("jdbc:h2:mem:");
        run(unnamed, "create table kept (a int)", setTenant("a"));
        assertThat(ask(unnamed, "select count(*) from kept")).isEqualTo("0");
    }

    private ExclusiveDataSource openAlone(String url) {
        return open(ExclusiveDataSource.builder(url), PoolSettings.builder().count(1));
    }

    @Test
    void shardsKeepTheirDataWhenTheyTakeTurnsAndATransactionStaysOnItsOwn() throws SQLException {
        ExclusiveDataSource pool = open(
                ExclusiveDataSource.builder("jdbc:h2:mem:{node}"),
                settings().count(1).nodes("shard1", "shard2"));
        Route.node("shard1").run(() -> run(pool, "create table one (a int)"));
        Route.node("shard2").run(() -> run(pool, "create table two (a int)"));
        try (Connection connection = Route.node("shard1").call(pool::getConnection)) {
            connection.setAutoCommit(false);
            assertThat(ask(connection, "select count(*) from one")).isEqualTo("0");
            assertThatThrownBy(() -> Route.node("shard2").run(() -> run(connection, "select 1")))
                    .hasMessageContainingAll("shard1", "shard2");
        }
    }

    @Test
    void aUsersOwnUrlIsCountedWhereItLeadsAndTheirScriptRunsLast() throws SQLException {
        ExclusiveDataSource pool = open(
                ExclusiveDataSource.builder(URL)
                        .initialScript("set @tenant = 'pool'")
                        .userUrl("carol", "jdbc:h2:mem:elsewhere")
                        .userInitialScript("carol", "set @tenant = @tenant || ', carol'"),
                settings().minimumPoolSize(1).user("carol", "secret"));
        try (Connection connection = Route.user("carol").call(pool::getConnection)) {
            assertThat(ask(connection, "select database() || ': ' || @tenant")).isEqualTo("ELSEWHERE: pool, carol");
            connection.createStatement();
            assertThat(connection.toString()).contains("on elsewhere");
        }
    }
}
