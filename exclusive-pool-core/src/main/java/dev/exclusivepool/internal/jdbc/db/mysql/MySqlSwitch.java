package dev.exclusivepool.internal.jdbc.db.mysql;

import static dev.exclusivepool.internal.jdbc.db.TenantSwitch.refusal;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.jdbc.ConnectionImpl;
import com.mysql.cj.jdbc.JdbcConnection;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import dev.exclusivepool.internal.jdbc.net.Database;
import dev.exclusivepool.internal.jdbc.tenant.SharedLogin;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HexFormat;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.mariadb.jdbc.client.impl.StandardClient;

/** The switch on MariaDB and MySQL, through either driver. None of its parts is undone by a rollback. */
public final class MySqlSwitch implements TenantSwitch {
    private static final Pattern RESERVED_DATABASE =
            Pattern.compile("(?i)mysql|sys|information_schema|performance_schema");
    private static final Pattern RESERVED_ROLE = Pattern.compile("(?i)none|public");
    /** Any other name may be folded, cut short or unquoted on its way, so the server is asked what it took. */
    private static final Pattern TAKEN_AS_IT_IS = Pattern.compile("[a-z0-9_-]{1,32}");

    private final SharedLogin login;
    private final Dialect dialect;
    private final Connection driversOwn;
    private final boolean databaseIsSchema;
    private final @Nullable String plainValue;
    private final String plainRole;
    private final String plainDatabase;

    public MySqlSwitch(SharedLogin login, Dialect dialect, Database driver) throws SQLException {
        this.login = login;
        this.dialect = dialect;
        if (driver == Database.MYSQL ? ConnectorJ.roams(dialect.connection) : MariaDbDriver.roams(dialect.connection)) {
            throw new SQLException(
                    "With this url the driver moves between servers by itself, and would leave the tenant behind. Write"
                            + " {node} in place of the hosts, and list them in nodes",
                    "42000");
        }
        this.driversOwn =
                driver == Database.MYSQL ? ConnectorJ.own(dialect.connection) : MariaDbDriver.own(dialect.connection);
        this.databaseIsSchema = !dialect.connection.getMetaData().supportsCatalogsInDataManipulation()
                || "def".equals(dialect.connection.getCatalog());
        this.plainValue = login.setting() == null ? null : dialect.ask("SELECT @" + login.setting());
        String role = login.role() == null ? null : dialect.ask("SELECT CURRENT_ROLE()");
        // MySQL answers with a list that is quoted already.
        this.plainRole = role == null || role.equals("NONE") ? "NONE" : role.startsWith("`") ? role : quoted(role);
        // A session cannot go back to having no database, and this one holds nobody's tables.
        this.plainDatabase = Objects.requireNonNullElse(dialect.ask("SELECT DATABASE()"), "information_schema");
        if (driver == Database.MYSQL && !login.schemas().isEmpty()) {
            ConnectorJ.stopCachingColumns(dialect.connection);
        }
    }

    @Override
    public void take(@Nullable String tenant) throws SQLException {
        // The role comes first, since it may be what opens the database.
        if (login.role() != null) {
            takeRole(tenant);
        }
        if (!login.schemas().isEmpty()) {
            takeDatabase(tenant);
        }
        if (login.setting() != null) {
            dialect.execute("SET @" + login.setting() + " = " + literal(tenant == null ? plainValue : tenant));
        }
    }

    @Override
    public void checkSession() throws SQLException {
        TenantSwitch.checkWrapper(dialect.connection, driversOwn);
    }

    private void takeRole(@Nullable String tenant) throws SQLException {
        if (tenant == null) {
            dialect.execute("SET ROLE " + plainRole);
            return;
        }
        String role = Objects.requireNonNull(login.roleOf(tenant));
        if (RESERVED_ROLE.matcher(role).matches()) {
            throw refusal(tenant, "'" + role + "' is not a tenant's role");
        }
        dialect.execute("SET ROLE " + quoted(role));
        if (!TAKEN_AS_IT_IS.matcher(role).matches()) {
            String taken = String.valueOf(dialect.ask("SELECT CURRENT_ROLE()"));
            if (!taken.equals(role) && !taken.startsWith(quoted(role) + "@")) {
                throw refusal(tenant, "no role is named exactly '" + role + "'");
            }
        }
    }

    private void takeDatabase(@Nullable String tenant) throws SQLException {
        String database = tenant == null
                ? plainDatabase
                : login.schemasOf(tenant, RESERVED_DATABASE).get(0);
        Connection connection = dialect.connection;
        // Both drivers keep prepared statements under the database that their setter was given, and both may skip the
        // setter if they believe that the session has that database.
        if (database.equals(databaseIsSchema ? connection.getSchema() : connection.getCatalog())) {
            dialect.execute("USE " + quoted(database));
        } else if (databaseIsSchema) {
            connection.setSchema(database);
        } else {
            connection.setCatalog(database);
        }
        if (tenant != null
                && !TAKEN_AS_IT_IS.matcher(database).matches()
                && !database.equals(dialect.ask("SELECT DATABASE()"))) {
            throw refusal(tenant, "no database is named exactly '" + database + "'");
        }
    }

    /** In hex, which no sql_mode changes; and with a collation under which 'Acme' is not 'acme'. */
    private static String literal(@Nullable String text) {
        return text == null
                ? "NULL"
                : "_utf8mb4 X'" + HexFormat.of().formatHex(text.getBytes(UTF_8)) + "' COLLATE utf8mb4_bin";
    }

    private static String quoted(String name) {
        return "`" + name.replace("`", "``") + "`";
    }

    /** Each driver's part stands apart, so that the switch loads without the other. */
    private static final class MariaDbDriver {
        static Connection own(Connection connection) throws SQLException {
            return connection.unwrap(org.mariadb.jdbc.Connection.class);
        }

        static boolean roams(Connection connection) throws SQLException {
            return !(connection.unwrap(org.mariadb.jdbc.Connection.class).getClient() instanceof StandardClient);
        }
    }

    private static final class ConnectorJ {
        static Connection own(Connection connection) throws SQLException {
            return connection.unwrap(JdbcConnection.class);
        }

        static boolean roams(Connection connection) throws SQLException {
            return !(connection.unwrap(JdbcConnection.class) instanceof ConnectionImpl single)
                    || !single.equals(single.getMultiHostSafeProxy());
        }

        /** The driver keeps a query's columns under its text alone, whichever database they came from. */
        static void stopCachingColumns(Connection connection) throws SQLException {
            connection
                    .unwrap(JdbcConnection.class)
                    .getPropertySet()
                    .getBooleanProperty(PropertyKey.cacheResultSetMetadata)
                    .setValue(false);
        }
    }
}
