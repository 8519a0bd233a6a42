package dev.exclusivepool.internal.jdbc.tenant;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.db.TenantRefusedException;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.MySqlServer;
import dev.exclusivepool.testing.SqlServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MariaDbTenantsTest {
    private static SqlServer mariaDb;

    @BeforeAll
    static void start() {
        mariaDb = prepared(MariaDbServer.start());
    }

    private static SqlServer prepared(SqlServer server) {
        server.createUser("app", "app-secret");
        server.execute(
                "create table trap (n int)",
                "create trigger spring after insert on trap for each row set @tenant = 'globex'",
                "create role red",
                "create role blue",
                "grant red to app",
                "grant blue to app",
                "create database of_red",
                "create database of_blue",
                "create table of_red.paint as select 'crimson' as name",
                "create table of_blue.paint as select 'navy' as name",
                "grant select on of_red.* to red",
                "grant select on of_blue.* to blue",
                "create table note as select 'acme' as owner union all select 'Acme'");
        return server;
    }

    @AfterAll
    static void stop() {
        mariaDb.close();
    }

    @Nested
    class OnMySql extends MySqlDriver {
        @Override
        SqlServer startServer() {
            return prepared(MySqlServer.start());
        }

        @AfterAll
        void stopServer() {
            if (server != null) {
                server.close();
            }
        }
    }

    @Nested
    class OwnDriver extends OnMariaDb {
        @Override
        String url() {
            return server.url() + "?useServerPrepStmts=true";
        }

        @Override
        String databaseAsSchema() {
            return "&useCatalogTerm=SCHEMA";
        }
    }

    @Nested
    class MySqlDriver extends OnMariaDb {
        @Override
        String url() {
            return server.url().replace("mariadb", "mysql")
                    + "?useServerPrepStmts=true&cachePrepStmts=true&cacheResultSetMetadata=true"
                    + "&useLocalSessionState=true&sslMode=DISABLED&allowPublicKeyRetrieval=true";
        }

        @Override
        String databaseAsSchema() {
            return "&databaseTerm=SCHEMA";
        }

        @Test
        void theDriverDoesNotReconnectWithoutTheTenant() throws SQLException {
            ExclusiveDataSource pool = open(
                    ExclusiveDataSource.builder(url() + "&autoReconnect=true").sharedLoginSetting("tenant"));
            try (Connection connection = borrow("acme", pool);
                    Statement statement = connection.createStatement()) {
                statement.execute("set @pinned = 1");
                server.killSessions();

                for (int attempt = 0; attempt < 3; attempt++) {
                    assertThatThrownBy(() -> statement.executeQuery("select @tenant"))
                            .isInstanceOf(SQLException.class);
                }
            }
        }
    }

    abstract static class OnMariaDb extends SwitchContract {
        /** The option with which the driver calls a database a schema. */
        abstract String databaseAsSchema();

        SqlServer server;

        SqlServer startServer() {
            return mariaDb;
        }

        @Override
        void chooseSchema(Connection connection, String name) throws SQLException {
            connection.setCatalog(name);
        }

        @BeforeAll
        void prepare() {
            server = startServer();
            createTenants();
        }

        @Override
        void admin(String... statements) {
            try (Connection admin = server.admin();
                    Statement statement = admin.createStatement()) {
                // MySQL's driver would take {fn x} in a name for an escape.
                statement.setEscapeProcessing(false);
                for (String sql : statements) {
                    statement.execute(sql);
                }
            } catch (SQLException e) {
                throw new IllegalStateException(e);
            }
        }

        @Override
        String quoted(String name) {
            return "`" + name.replace("`", "``") + "`";
        }

        @Override
        void createSchema(String name) {
            admin(
                    "drop database if exists " + quoted(name),
                    "create database " + quoted(name),
                    "grant all on " + quoted(name.replace("\\", "\\\\")) + ".* to app");
        }

        @Override
        String setSchema(String name) {
            return "use " + name;
        }

        @Override
        List<String> reservedSchemas() {
            return List.of("information_schema", "mysql");
        }

        @Test
        void theDriverMayCallADatabaseASchema() throws SQLException {
            alternate(
                    open(ExclusiveDataSource.builder(url() + databaseAsSchema()).sharedLoginSchema("{user}")));
        }

        @Test
        void aDriverThatMovesBetweenServersByItselfIsRefused() {
            String twoHosts = url().replace(server.node(), server.node() + "," + server.node());

            for (String url :
                    List.of(twoHosts.replace("://", ":replication://"), twoHosts.replace("://", ":loadbalance://"))) {
                assertThatThrownBy(() -> open(ExclusiveDataSource.builder(url).sharedLoginSetting("tenant")), url)
                        .hasMessageContaining("would leave the tenant behind");
            }
        }

        @Test
        void noStatementFollowsATriggerThatChangesTheVariable() throws SQLException {
            ExclusiveDataSource pool = open(bySetting());

            for (int loan = 0; loan < 3; loan++) {
                try (Connection connection = borrow("acme", pool)) {
                    connection.setAutoCommit(false);
                    assertThat(tenantOf(connection)).isEqualTo("acme");
                    run(connection, "insert into trap values (1)");
                    assertIsRefused(() -> tenantOf(connection), "setting");
                    assertIsRefused(() -> tenantOf(connection), "setting");
                }
            }
        }

        @Test
        void aRoleOpensOnlyItsOwnDatabase() throws SQLException {
            ExclusiveDataSource pool =
                    open(bySchema().sharedLoginSchema("of_{user}").sharedLoginRole("{user}"));

            assertThat(askAs("red", pool, "select name from paint")).isEqualTo("crimson");
            assertThat(askAs("blue", pool, "select name from paint")).isEqualTo("navy");
            assertThatThrownBy(() -> askAs("blue", pool, "select name from of_red.paint"))
                    .hasMessageContaining("denied");
            for (String name : List.of("green", "RED", "none", "NONE", "public")) {
                assertThatThrownBy(() -> borrow(name, pool), name)
                        .isInstanceOf(TenantRefusedException.class)
                        .hasMessageContaining("User '" + name + "' cannot");
            }
            assertThat(Route.defaultUser().call(() -> ask(pool, "select current_role()")))
                    .isIn(null, "NONE");
        }

        @ParameterizedTest
        @ValueSource(strings = {"*.*", "`of\\_%`.*", "of_red.*"})
        void aRoleIsRefusedIfTheLoginReachesItsTablesWithoutIt(String objects) throws SQLException {
            admin("grant select on " + objects + " to app");
            try {
                for (String schema : List.of("", "of_{user}")) {
                    ExclusiveDataSource pool =
                            open(bySchema().sharedLoginSchema(schema).sharedLoginRole("{user}"));
                    assertThatThrownBy(() -> askAs("red", pool, "select 1"))
                            .hasMessageContaining("Revoke those rights from the login");
                }
            } finally {
                admin("revoke select on " + objects + " from app");
            }
        }

        @ParameterizedTest
        @ValueSource(booleans = {true, false})
        void aFunctionsCollationGivesNoTenantAnothersRows(boolean exact) throws SQLException {
            admin(
                    "create function tenant() returns varchar(64) character set utf8mb4"
                            + (exact ? " collate utf8mb4_bin" : "") + " no sql return @tenant",
                    "create view own_note as select owner from note where owner = tenant()");
            try {
                ExclusiveDataSource pool = open(bySetting());
                String sql = "select group_concat(owner) from own_note";
                for (String name : List.of("Acme", "acmé")) {
                    assertThatThrownBy(() -> askAs(name, pool, sql)).hasMessageContaining("lower-case ASCII");
                }
                assertThat(askAs("globex", pool, sql)).isNull();
            } finally {
                admin("drop view own_note", "drop function tenant");
            }
        }

        @Test
        void letterCaseTellsTenantsApartInAColumnThatIgnoresIt() throws SQLException {
            assertThat(askAs("Acme", open(bySetting()), "select group_concat(owner) from note where owner = @tenant"))
                    .isEqualTo("Acme");
        }

        @Test
        void nothingIsSentForATenantThatTheConnectionHas() throws SQLException {
            ExclusiveDataSource pool = open(bySetting());
            String count =
                    "select variable_value from " + (server instanceof MySqlServer ? "performance" : "information")
                            + "_schema.session_status where variable_name = 'QUESTIONS'";
            askAs("acme", pool, count);
            int first = Integer.parseInt(askAs("acme", pool, count));

            assertThat(Integer.parseInt(askAs("acme", pool, count))).isEqualTo(first + 1);
            assertThat(Integer.parseInt(askAs("globex", pool, count))).isEqualTo(first + 3);
        }
    }
}
