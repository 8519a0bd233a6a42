package dev.exclusivepool.internal.jdbc.db.mysql;

import static dev.exclusivepool.internal.jdbc.db.TenantSwitch.refusal;
import static dev.exclusivepool.internal.jdbc.db.mysql.MySqlDialect.quoted;
import static dev.exclusivepool.internal.jdbc.sql.Effects.BATCH;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HexFormat;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The switch on MariaDB and MySQL, through either driver. None of its parts is undone by a rollback. */
final class MySqlSwitch implements TenantSwitch {
    private static final Pattern RESERVED_DATABASE =
            Pattern.compile("(?i)mysql|sys|information_schema|performance_schema");
    private static final Pattern RESERVED_ROLE = Pattern.compile("(?i)none|public");
    /** Any other name may be folded, cut short or unquoted on its way, so the server is asked what it took. */
    private static final Pattern TAKEN_AS_IT_IS = Pattern.compile("[a-z0-9_-]{1,32}");
    /** No collation takes two such names for the same. */
    private static final Pattern EQUALS_ONLY_ITSELF = Pattern.compile("[!-@\\[-~]+");
    /**
     * A view can read the variable only through a function, whose result loses the variable's exact collation to that of
     * the column it is compared with. The login may not be shown a function's body, or even that a view has one.
     */
    private static final String ASK_LOOSE_READER = """
            SELECT CONCAT('function ', routine_name) FROM information_schema.routines
            WHERE routine_type = 'FUNCTION' AND routine_schema <> 'sys' AND data_type REGEXP 'char|text|binary'
              AND (COALESCE(routine_definition, '') = '' OR LOCATE(LOWER('%s'), LOWER(routine_definition)))
            UNION ALL SELECT CONCAT('view ', table_name) FROM information_schema.views
            WHERE table_schema NOT IN ('sys', 'mysql') AND view_definition = '' AND table_schema NOT IN (
              SELECT routine_schema FROM information_schema.routines WHERE routine_type = 'FUNCTION')
            LIMIT 1""";
    /** How long that answer holds, unless DDL passes through the pool. */
    private static final long TRUST_NANOS = 10_000_000_000L;

    private final TenantKeys login;
    private final Definitions definitions;
    private final Dialect dialect;
    private final Connection driversOwn;
    private final boolean databaseIsSchema;
    private final @Nullable String plainValue;
    private final String plainRole;
    private final String plainDatabase;

    /** The login's rights with no role. */
    private @Nullable Grants own;

    private boolean roleSeparates;
    private @Nullable String looseReader;
    private long askedAt;
    private long askedAtDdl = -1;

    MySqlSwitch(TenantKeys login, Dialect dialect, MySqlDriver driver, Definitions definitions) throws SQLException {
        this.definitions = definitions;
        this.login = login;
        this.dialect = dialect;
        if (driver.roams()) {
            throw new SQLException(
                    "With this url the driver moves between servers by itself, and would leave the tenant behind. Write"
                            + " {node} in place of the hosts, and list them in nodes",
                    "42000");
        }
        this.driversOwn = driver.own();
        this.databaseIsSchema = !dialect.connection.getMetaData().supportsCatalogsInDataManipulation()
                || "def".equals(dialect.connection.getCatalog());
        this.plainValue = login.setting() == null ? null : dialect.ask("SELECT @" + login.setting());
        String role = login.role() == null ? null : dialect.ask("SELECT CURRENT_ROLE()");
        // MySQL answers with a list that is quoted already.
        this.plainRole = role == null || role.equals("NONE") ? "NONE" : role.startsWith("`") ? role : quoted(role);
        // A session cannot go back to having no database, and this one holds nobody's tables.
        this.plainDatabase = Objects.requireNonNullElse(dialect.ask("SELECT DATABASE()"), "information_schema");
        driver.serveTenants(!login.schemas().isEmpty());
    }

    @Override
    public void take(@Nullable String tenant) throws SQLException {
        set(tenant);
        if (tenant != null
                && login.setting() != null
                && !EQUALS_ONLY_ITSELF.matcher(tenant).matches()) {
            checkCollations(tenant);
        }
    }

    @Override
    public void retake(String tenant) throws SQLException {
        set(tenant);
    }

    private void set(@Nullable String tenant) throws SQLException {
        // The role comes first, since it may be what opens the database.
        if (login.role() != null) {
            takeRole(tenant);
        }
        if (!login.schemas().isEmpty()) {
            takeDatabase(tenant);
        }
        if (login.setting() != null) {
            setVariable(tenant == null ? plainValue : tenant);
        }
    }

    private void setVariable(@Nullable String value) throws SQLException {
        dialect.execute("SET @" + login.setting() + " = " + literal(value));
    }

    private void checkCollations(String tenant) throws SQLException {
        long ddl = definitions.ddlCount().getAsLong();
        if (looseReader != null || ddl != askedAtDdl || System.nanoTime() - askedAt >= TRUST_NANOS) {
            looseReader = dialect.ask(ASK_LOOSE_READER.formatted("@" + login.setting()));
            if (!dialect.connection.getAutoCommit()) {
                // The question may have begun a transaction, and with it taken the holder's snapshot.
                dialect.connection.rollback();
            }
            askedAt = System.nanoTime();
            askedAtDdl = ddl;
        }
        if (looseReader != null) {
            throw refusal(
                    tenant,
                    "the " + looseReader + " may compare @" + login.setting()
                            + " without regard to letter case and accents, and so take this name for another's. Use names in lower-case ASCII");
        }
    }

    @Override
    public @Nullable String changedPart(String tenant) throws SQLException {
        String variable = login.setting() == null ? "NULL" : "@" + login.setting();
        try (Statement statement = dialect.connection.createStatement();
                ResultSet row = statement.executeQuery("SELECT %s, DATABASE(), %s, COLLATION(%2$s) LIMIT 1"
                        .formatted(login.role() == null ? "NULL" : "CURRENT_ROLE()", variable))) {
            row.next();
            String role = login.roleOf(tenant);
            if (role != null && !isRole(row.getString(1), role)) {
                return "role";
            }
            if (!login.schemas().isEmpty() && !databaseOf(tenant).equals(row.getString(2))) {
                return "schema";
            }
            String value = row.getString(3);
            if (value != null && !value.equals(tenant)) {
                return "setting";
            }
            // Flyway clears all variables between its scripts, which chooses no other tenant.
            if (login.setting() != null && (value == null || !"utf8mb4_bin".equals(row.getString(4)))) {
                setVariable(tenant);
            }
            return null;
        }
    }

    /** After a lone SET or USE. Any other statement may still be sending rows, or be asked about by the next. */
    @Override
    public boolean canAskAfter(int effects) {
        return (effects & (CHANGES | DOUBT | TRANSACTION_SQL | BATCH | WRITES)) == (CHANGES | DOUBT);
    }

    /** MariaDB's state for a bad role; MySQL's codes for one that is unknown, not granted or too long. */
    @Override
    public boolean isRefusal(SQLException failure) {
        return "OP000".equals(failure.getSQLState())
                || Set.of(3523, 3530, 1470).contains(failure.getErrorCode())
                || TenantSwitch.super.isRefusal(failure);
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
        if (own == null) {
            dialect.execute("SET ROLE NONE");
            own = Grants.of(dialect.connection);
        }
        dialect.execute("SET ROLE " + quoted(role));
        if (!TAKEN_AS_IT_IS.matcher(role).matches() && !isRole(dialect.ask("SELECT CURRENT_ROLE()"), role)) {
            throw refusal(tenant, "no role is named exactly '" + role + "'");
        }
        if (role.equals(login.role()) || own.all().isEmpty()) {
            return;
        }
        // Tenants are made alike, so one role that opens something of its own speaks for all.
        roleSeparates = roleSeparates || !own.cover(Grants.of(dialect.connection));
        if (!roleSeparates || (!login.schemas().isEmpty() && own.cover(databaseOf(tenant), "*"))) {
            own = null;
            throw refusal(
                    tenant,
                    "a role only adds to the login's rights, and the login can reach the tables of the role '" + role
                            + "' without it, as can every other tenant. Revoke those rights from the login");
        }
    }

    /** MySQL answers with a list that is quoted. */
    private static boolean isRole(@Nullable String current, String role) {
        return role.equals(current) || (quoted(role) + "@`%`").equals(current);
    }

    private String databaseOf(String tenant) throws SQLException {
        return login.schemasOf(tenant, RESERVED_DATABASE).get(0);
    }

    private void takeDatabase(@Nullable String tenant) throws SQLException {
        String database = tenant == null ? plainDatabase : databaseOf(tenant);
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
}
