package dev.exclusivepool.internal.jdbc.tenant;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Shard;
import dev.exclusivepool.internal.jdbc.db.TenantRefusedException;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.SessionReset;
import dev.exclusivepool.jdbc.Sql;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What holds on every database. Each pool has one connection, so every tenant follows another on it. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class SwitchContract {
    static final List<String> ODD_NAMES = List.of(
            "o'brien", "a\"b", "a`b", "back\\slash", "x'; select 1; --", "a,b", "{user}", "{fn x}", "?", "$1", "Ünï 名");

    private final List<ExclusiveDataSource> opened = new ArrayList<>();

    abstract String url();

    /** Runs SQL as an administrator. */
    abstract void admin(String... statements);

    abstract String quoted(String name);

    /** Makes a schema that the login can use. */
    abstract void createSchema(String name);

    String setting() {
        return "tenant";
    }

    String settingExpression() {
        return "@tenant";
    }

    String setSetting(String value) {
        return "set @tenant = '" + value + "'";
    }

    abstract String setSchema(String name);

    /** The names of schemas that exist and belong to no tenant. */
    abstract List<String> reservedSchemas();

    /** Two tables of one name with other columns, in another order and of other types. */
    final void createTenants() {
        Stream.of("acme", "globex").forEach(this::createSchema);
        admin(
                "create table " + quoted("acme") + ".item (id int primary key, name varchar(20))",
                "insert into " + quoted("acme") + ".item values (1, 'anvil')",
                "create table " + quoted("globex") + ".item (name varchar(40), price decimal(5, 2), id bigint)",
                "insert into " + quoted("globex") + ".item values ('globe', 9.50, 1)");
    }

    final ExclusiveDataSource open(ExclusiveDataSource.Builder builder) {
        ExclusiveDataSource dataSource = builder.build(PoolSettings.builder()
                .defaultUser("app", "app-secret")
                .count(1)
                .validationTimeout(Duration.ofSeconds(20))
                .build());
        opened.add(dataSource);
        return dataSource;
    }

    final ExclusiveDataSource.Builder bySetting() {
        return ExclusiveDataSource.builder(url()).sharedLoginSetting(setting());
    }

    final ExclusiveDataSource.Builder bySchema() {
        return ExclusiveDataSource.builder(url()).sharedLoginSchema("{user}");
    }

    @AfterEach
    final void closePools() {
        opened.forEach(ExclusiveDataSource::close);
        opened.clear();
    }

    static String askAs(String tenant, ExclusiveDataSource dataSource, String sql) throws SQLException {
        return Route.user(tenant).call(() -> ask(dataSource, sql));
    }

    static Connection borrow(String tenant, ExclusiveDataSource dataSource) throws SQLException {
        return Route.user(tenant).call(() -> Sql.hold(dataSource));
    }

    final String tenantOf(Connection connection) throws SQLException {
        return Objects.requireNonNullElse(ask(connection, "select " + settingExpression()), "");
    }

    @Test
    void oneLoginServesBorrowsTasksAndShardsAsTheirOwnTenants() throws Exception {
        ExclusiveDataSource pool = open(bySetting());

        for (String tenant : List.of("acme", "globex", "Acme", "app", "acme")) {
            assertThat(askAs(tenant, pool, "select " + settingExpression())).isEqualTo(tenant);
        }
        assertThat(pool.pool().execute(Route.defaultUser(), this::tenantOf)).isEmpty();
        assertThat(pool.pool().execute(Route.user("app"), this::tenantOf)).isEqualTo("app");
        assertThat(pool.pool().submit(Route.user("globex"), this::tenantOf).get())
                .isEqualTo("globex");
        List<Shard<Connection, String>> shards = Stream.of("a", "b", "c")
                .map(tenant -> Shard.<Connection, String>of(Route.user(tenant), this::tenantOf))
                .toList();
        assertThat(pool.pool().fanOut(shards)).containsExactly("a", "b", "c");
        assertThat(pool.pool().statistics().opened()).isEqualTo(1);
    }

    @Test
    void aNameIsTextInASetting() throws SQLException {
        ExclusiveDataSource pool = open(bySetting());

        for (String tenant : Stream.concat(ODD_NAMES.stream(), Stream.of("none", "DEFAULT", "x".repeat(256)))
                .toList()) {
            assertThat(askAs(tenant, pool, "select " + settingExpression())).isEqualTo(tenant);
        }
        assertThatThrownBy(() -> askAs("a\uD800", pool, "select 1")).hasMessageContaining("not valid Unicode");
    }

    @Test
    void aNameIsTextInASchema() throws SQLException {
        ExclusiveDataSource pool = open(bySchema());

        for (int i = 0; i < ODD_NAMES.size(); i++) {
            String tenant = ODD_NAMES.get(i);
            createSchema(tenant);
            admin("create view " + quoted(tenant) + ".whose as select " + i + " as n");
            assertThat(askAs(tenant, pool, "select n from whose")).as(tenant).isEqualTo("" + i);
        }
    }

    @Test
    void anUnknownOrReservedSchemaFailsThatCallerAlone() throws SQLException {
        ExclusiveDataSource pool = open(bySchema());

        for (String name : Stream.concat(Stream.of("nobody", "ACME", "`acme`", "\"acme\""), reservedSchemas().stream())
                .toList()) {
            assertThat(askAs("acme", pool, "select name from item")).isEqualTo("anvil");
            assertThatThrownBy(() -> borrow(name, pool), name)
                    .isInstanceOf(TenantRefusedException.class)
                    .hasMessageContaining("User '" + name + "' cannot work on the shared login");
            assertThatThrownBy(() -> pool.pool().execute(Route.user(name), connection -> "ran"), name)
                    .hasStackTraceContaining("User '" + name + "' cannot work on the shared login");
        }
        assertThat(pool.pool().statistics().opened()).isEqualTo(1);
    }

    @Test
    void thePlainLoginDoesNotKeepTheLastTenantsSchema() throws SQLException {
        ExclusiveDataSource pool = open(bySchema());
        assertThat(askAs("acme", pool, "select name from item")).isEqualTo("anvil");

        assertThatThrownBy(() -> Route.defaultUser().call(() -> ask(pool, "select name from item")))
                .hasMessageMatching("(?is).*item.*(not exist|not found|doesn't exist).*");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void oneStatementServesSchemasThatDiffer(boolean autoCommit) throws SQLException {
        alternate(open(bySchema().autoCommit(autoCommit)));
    }

    /** Often enough for each driver to prepare the statement on the server. */
    static void alternate(ExclusiveDataSource pool) throws SQLException {
        for (int round = 0; round < 3; round++) {
            for (int i = 0; i < 7; i++) {
                assertThat(item("acme", pool)).containsExactly("1", "anvil");
            }
            for (int i = 0; i < 7; i++) {
                assertThat(item("globex", pool)).containsExactly("globe", "9.50", "1");
            }
        }
    }

    private static List<String> item(String tenant, ExclusiveDataSource pool) throws SQLException {
        try (Connection connection = borrow(tenant, pool);
                PreparedStatement select = connection.prepareStatement("select * from item where id = ?")) {
            select.setInt(1, 1);
            ResultSet row = select.executeQuery();
            row.next();
            List<String> values = new ArrayList<>();
            for (int i = 1; i <= row.getMetaData().getColumnCount(); i++) {
                values.add(row.getString(i));
            }
            return values;
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aRollbackOrAFailureDoesNotBringBackTheFormerTenant(boolean autoCommit) throws SQLException {
        ExclusiveDataSource pool = open(bySetting().autoCommit(autoCommit));

        for (String tenant : List.of("acme", "globex", "globex")) {
            try (Connection connection = borrow(tenant, pool)) {
                connection.setAutoCommit(false);
                connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
                assertThat(tenantOf(connection)).isEqualTo(tenant);
                connection.rollback();
                assertThatThrownBy(() -> run(connection, "select * from missing"))
                        .isInstanceOf(SQLException.class);
                connection.rollback();
                assertThat(tenantOf(connection)).isEqualTo(tenant);
            }
        }
    }

    @ParameterizedTest
    @EnumSource(SessionReset.class)
    void aHoldersOwnSwitchIsAnErrorAndHasNoEffect(SessionReset reset) throws SQLException {
        ExclusiveDataSource pool = open(bySetting().sharedLoginSchema("{user}").sessionReset(reset));

        for (boolean autoCommit : List.of(true, false)) {
            try (Connection connection = borrow("acme", pool)) {
                connection.setAutoCommit(autoCommit);
                assertIsRefused(() -> run(connection, setSetting("globex")), "setting");
                assertIsAcme(connection);
                assertIsRefused(() -> run(connection, setSchema("globex")), "schema");
                assertIsAcme(connection);
            }
            try (Connection connection = borrow("acme", pool)) {
                assertIsRefused(
                        () -> {
                            chooseSchema(connection, "globex");
                            run(connection, "select name from item");
                        },
                        "schema");
            }
        }
        assertThat(askAs("acme", pool, "select name from item")).isEqualTo("anvil");
    }

    @Test
    void aHolderMaySetWhatItHasAlready() throws SQLException {
        try (Connection connection = borrow("acme", open(bySetting().sharedLoginSchema("{user}")))) {
            run(connection, setSetting("acme"), setSchema("acme"));
            chooseSchema(connection, "acme");
            assertIsAcme(connection);
        }
    }

    void chooseSchema(Connection connection, String name) throws SQLException {
        connection.setSchema(name);
    }

    static void assertIsRefused(ThrowingCallable work, String part) {
        assertThatThrownBy(work).hasMessageContaining("the route of user 'acme' changed the " + part);
    }

    @Test
    void aResetDoesNotLoseTheTenant() throws SQLException {
        ExclusiveDataSource pool = open(bySetting().sharedLoginSchema("{user}").sessionReset(SessionReset.ALWAYS));

        for (int loan = 0; loan < 3; loan++) {
            try (Connection connection = borrow("acme", pool)) {
                assertIsAcme(connection);
            }
        }
    }

    private void assertIsAcme(Connection connection) throws SQLException {
        assertThat(ask(connection, "select concat(name, ' ', " + settingExpression() + ") from item"))
                .isEqualTo("anvil acme");
    }

    @Test
    void aRowThatIsChangedThroughItsResultSetIsTheTenantsOwn() throws SQLException {
        try (Connection connection = borrow("acme", open(bySchema().autoCommit(false)));
                Statement statement =
                        connection.createStatement(ResultSet.TYPE_SCROLL_INSENSITIVE, ResultSet.CONCUR_UPDATABLE)) {
            ResultSet row = statement.executeQuery("select id, name from item");
            row.next();
            row.updateString(2, "anvil");
            assertIsRefused(() -> run(connection, setSchema("globex")), "schema");
            row.updateRow();
            assertThat(ask(connection, "select name from " + quoted("globex") + ".item"))
                    .isEqualTo("globe");
        }
    }

    @Test
    void sqlUnderAnotherTenantsRouteIsRefused() throws SQLException {
        ExclusiveDataSource pool = open(bySetting());

        try (Connection connection = borrow("app", pool)) {
            for (Route other : List.of(Route.user("globex"), Route.defaultUser())) {
                assertThatThrownBy(() -> other.call(() -> tenantOf(connection)))
                        .hasMessageContaining("issued under a route");
            }
        }
    }
}
