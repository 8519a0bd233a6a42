package dev.exclusivepool.internal.jdbc.db.mysql;

import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.sql.Definition;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import dev.exclusivepool.internal.jdbc.sql.SqlLexer;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * MariaDB and MySQL, through either driver. The protocol's reset sets every variable to its global value, also those
 * that the driver set at login, and leaves the database and the role alone. So all three are noted and put back.
 */
public final class MySqlDialect extends Dialect {
    private static final int SESSION_STATE_CHANGED = 1 << 14;

    /** The driver caches the transaction's characteristics, and hears of them again only when they are set. */
    private static final String MARIADB_VARIABLES = """
            SELECT LOWER(variable_name), IF(variable_name = 'CHARACTER_SET_RESULTS', @@character_set_results, session_value),
              variable_type, %s
            FROM information_schema.system_variables
            WHERE variable_scope = 'SESSION' AND read_only = 'NO' AND variable_name <> 'AUTOCOMMIT'
              AND (NOT session_value <=> global_value OR variable_name IN ('TX_ISOLATION', 'TX_READ_ONLY',
                'TRANSACTION_ISOLATION', 'TRANSACTION_READ_ONLY',
                'CHARACTER_SET_CLIENT', 'CHARACTER_SET_RESULTS', 'COLLATION_CONNECTION'))
              AND variable_name NOT IN ('CHARACTER_SET_DATABASE', 'COLLATION_DATABASE', 'MAX_USER_CONNECTIONS')
            ORDER BY variable_name <> 'SESSION_TRACK_SYSTEM_VARIABLES', variable_name""";

    /** Those that Connector/J and the pool set at login. */
    private static final String MYSQL_VARIABLES = """
            SELECT 'sql_mode', @@sql_mode, '', %1$s UNION ALL SELECT 'time_zone', @@time_zone, '', %1$s
            UNION ALL SELECT 'character_set_client', @@character_set_client, '', %1$s
            UNION ALL SELECT 'character_set_results', @@character_set_results, '', %1$s
            UNION ALL SELECT 'collation_connection', @@collation_connection, '', %1$s
            UNION ALL SELECT 'session_track_state_change', @@session_track_state_change, 'INT', %1$s""";

    /**
     * A source that the user may not see is null or empty. A package keeps variables of its own, so naming one counts as
     * dynamic SQL, and a write to a view counts as one to its tables.
     */
    private static final String DEFINITIONS = """
            SELECT name, IF(source <> '', 'code', 'unread') AS kind, source FROM (
              SELECT CONCAT(IF(routine_type LIKE 'PACKAGE%%', 'r', 'f'), routine_name) AS name,
                  IF(routine_type LIKE 'PACKAGE%%', 'EXECUTE', IF(%1$s, NULL, routine_definition)) AS source
                FROM information_schema.routines WHERE routine_schema NOT IN %2$s
              UNION ALL SELECT CONCAT('w', event_object_table), action_statement
                FROM information_schema.triggers WHERE event_object_schema NOT IN %2$s
              UNION ALL SELECT CONCAT(IF(writes, 'w', 'r'), table_name),
                  CONCAT(IF(writes, 'UPDATE ', ''), NULLIF(view_definition, ''))
                FROM information_schema.views STRAIGHT_JOIN (SELECT 0 AS writes UNION SELECT 1) ways
                WHERE table_schema NOT IN %2$s
              %3$s) definitions %4$s""";

    /** Where there are sequences, any column's default may draw from one. */
    private static final String SEQUENCES =
            "UNION ALL (SELECT 'w', 'sequences', '' FROM information_schema.tables WHERE table_type = 'SEQUENCE' LIMIT 1)";

    /**
     * MySQL does not even list a trigger without the TRIGGER privilege, so a table without it may have any. A login that
     * has it nowhere may also write, in a tenant's role, to tables that it cannot list.
     */
    private static final String HIDDEN_TRIGGERS = """
            UNION ALL SELECT CONCAT('w', t.name), NULL FROM (
                SELECT CAST(table_schema AS BINARY) AS db, table_name AS name FROM information_schema.tables
                  WHERE table_type = 'BASE TABLE' AND table_schema NOT IN %1$s
                UNION ALL SELECT NULL, '') t
              WHERE NOT EXISTS (SELECT 1 FROM (
                  SELECT grantee, privilege_type, '%%' AS db, NULL AS name FROM information_schema.user_privileges
                  UNION ALL SELECT grantee, privilege_type, table_schema, NULL FROM information_schema.schema_privileges
                  UNION ALL SELECT grantee, privilege_type, table_schema, table_name
                    FROM information_schema.table_privileges) granted
                WHERE privilege_type = 'TRIGGER'
                  AND CAST(REPLACE(grantee, CHAR(39 USING ascii), '') AS BINARY) = CAST(CURRENT_USER() AS BINARY)
                  AND (t.db IS NULL OR t.db LIKE CAST(granted.db AS BINARY)
                    AND CAST(COALESCE(granted.name, t.name) AS BINARY) = CAST(t.name AS BINARY)))""";

    private static final String SYSTEM_SCHEMAS = "('information_schema', 'performance_schema', 'mysql', 'sys')";

    /**
     * A digest of the user variables, whose assignment inside an expression the server does not report. It is null if
     * a value is so long that the server lists only its start.
     */
    private static final String DIGEST = """
            IF(MAX(CHAR_LENGTH(variable_value)) >= 2048, NULL, CONCAT_WS(' ', COUNT(*), NULLIF(BIT_XOR(CAST(CONV(LEFT(
              SHA2(CONCAT_WS('=', variable_name, variable_type, variable_value), 256), 16), 16, 10) AS UNSIGNED)), 0)))""";

    /** Both their digest and their count. */
    private static final String NO_VARIABLES = "0";

    /** Null with another driver, or one that the pool's class loader cannot see. */
    final @Nullable MySqlDriver driver;

    private final Diagnostics diagnostics;
    private final boolean mariaDb;
    private final boolean reportsChanges;
    private @Nullable String whyNoReset;
    private @Nullable Integer unreadIsolation;
    private boolean scripted;
    private String setVariables = "";
    private @Nullable String schema;
    private @Nullable String setRole;
    private long markedWrites;
    /** Whether a clean session may have user variables, as a tenant's or the initial script's. */
    private boolean keepsVariables = true;

    private @Nullable String cleanVariables;

    MySqlDialect(Connection connection, Database database, @Nullable MySqlDriver driver) throws SQLException {
        super(connection, database);
        this.driver = driver;
        this.diagnostics = new Diagnostics(this, driver);
        this.mariaDb = connection.getMetaData().getDatabaseProductVersion().contains("MariaDB");
        // The second assignment is a change, which shows whether the reports get through any proxy.
        boolean asks = driver != null && driver.understandsReports();
        boolean tracks = driver != null
                && attempt("SET SESSION session_track_state_change = " + (asks ? "ON" : "OFF")
                        + ", sql_mode = @@sql_mode");
        this.reportsChanges = asks && tracks && sawChange();
        this.whyNoReset = driver != null && tracks
                ? driver.whyNoReset()
                : "The pool cannot reset a session through this driver or server";
        if (whyNoReset == null) {
            noteLoginState();
        }
    }

    /** Each variable's row repeats what else must be known, which saves a round trip. */
    private void noteLoginState() throws SQLException {
        // MySQL has roles since version 8.
        boolean roles = mariaDb || connection.getMetaData().getDatabaseMajorVersion() >= 8;
        String others = "DATABASE(), @@init_connect, " + (roles ? "CURRENT_ROLE()" : "NULL");
        StringJoiner assignments = new StringJoiner(", ", "SET SESSION ", ", autocommit = 1");
        try (Statement statement = connection.createStatement();
                ResultSet rows =
                        statement.executeQuery((mariaDb ? MARIADB_VARIABLES : MYSQL_VARIABLES).formatted(others))) {
            while (rows.next()) {
                assignments.add(rows.getString(1) + " = " + literal(rows.getString(2), rows.getString(3)));
                schema = rows.getString(4);
                if (!Objects.requireNonNullElse(rows.getString(5), "").isBlank()) {
                    whyNoReset = "A reset would lose what the server's init_connect has set";
                }
                String role = rows.getString(6);
                setRole = roles ? "SET ROLE " + (role == null ? "NONE" : mariaDb ? quoted(role) : role) : null;
            }
        }
        setVariables = assignments.toString();
    }

    @Override
    public void ready(boolean configured, boolean scripted) {
        this.scripted = scripted;
        unreadIsolation = configured || driver == null ? null : driver.isolation();
    }

    @Override
    public @Nullable Object read(Setting setting) throws SQLException {
        Integer known = unreadIsolation;
        if (setting != Setting.ISOLATION || known == null) {
            return super.read(setting);
        }
        unreadIsolation = null;
        return known;
    }

    @Override
    public List<String> notices() {
        return whyNoReset == null
                ? List.of()
                : List.of(whyNoReset + ". So a connection whose session may have changed is replaced");
    }

    private static String literal(@Nullable String value, String type) {
        if (value == null) {
            return "NULL";
        }
        return type.contains("INT") || type.equals("DOUBLE")
                ? new BigDecimal(value).toPlainString()
                : "'" + value.replace("\\", "\\\\").replace("'", "''") + "'";
    }

    static String quoted(String name) {
        return "`" + name.replace("`", "``") + "`";
    }

    /** Both drivers take one statement at a time. */
    @Override
    public List<String> statementsOf(String script) {
        return SqlLexer.statements(script, syntax);
    }

    /** Releasing a holder's locks releases the script's too. */
    @Override
    public int spoilersOf(int script) {
        return super.spoilersOf(script) | ((script & Effects.UNDOABLE) == 0 ? 0 : Effects.UNDOABLE | Effects.UNREAD);
    }

    @Override
    public boolean catalogDependsOnRole() {
        return true;
    }

    /** A user sees only the definitions that it has a right to, in any database of the server. */
    @Override
    public String catalogName(String user) {
        return user;
    }

    @Override
    public Definition.Queries catalogQueries() {
        String definitions = DEFINITIONS.formatted(
                driver == null || driver.callsThroughVariables() ? "routine_type = 'PROCEDURE'" : "FALSE",
                SYSTEM_SCHEMAS,
                mariaDb ? "" : HIDDEN_TRIGGERS.formatted(SYSTEM_SCHEMAS),
                mariaDb ? SEQUENCES : "");
        return new Definition.Queries(
                "SELECT CONCAT(COUNT(*), ' ', COALESCE(SUM(CRC32(CONCAT(CRC32(name), ' ', COALESCE(CRC32(source), 0)))), 0))"
                        + " FROM (" + definitions + ") listed",
                definitions);
    }

    @Override
    public void checkQuestion(int effects, boolean mayHaveKey) throws SQLException {
        diagnostics.check(effects, mayHaveKey);
    }

    @Override
    public void executing() {
        diagnostics.executing();
    }

    @Override
    public @Nullable String pinnedBy() {
        return diagnostics.pinnedBy();
    }

    @Override
    public boolean endLoan() {
        return diagnostics.endLoan();
    }

    @Override
    public void forgetWarnings() throws SQLException {
        diagnostics.forgetWarnings();
    }

    @Override
    public int reportedEffects(int effects, Statement statement) throws SQLException {
        diagnostics.executed(effects, statement);
        boolean needed = (effects & Effects.NEEDS_REPORT) != 0;
        boolean changed = reportsChanges && sawChange();
        if (!changed && !needed) {
            return 0;
        }
        // The driver sends a limit as a setting of its own, and has not yet seen the end of rows that it streams.
        boolean telling = reportsChanges
                && statement.getQueryTimeout() == 0
                && statement.getMaxRows() == 0
                && statement.getFetchSize() == 0;
        if (changed && telling) {
            return Effects.CHANGES;
        }
        return needed && (!telling || (effects & Effects.BATCH) != 0) ? Effects.DOUBT : 0;
    }

    private boolean sawChange() {
        return driver != null && (driver.serverStatus() & SESSION_STATE_CHANGED) != 0;
    }

    /** A session with no variables afterwards is clean whatever came before, so most need no look beforehand. */
    @Override
    public void beforeUnreadCode(boolean mayAsk) throws SQLException {
        cleanVariables = keepsVariables && mayAsk ? userVariables(DIGEST) : NO_VARIABLES;
    }

    @Override
    public boolean settleUnreadCode() throws SQLException {
        // Counting takes the server half as long.
        String summary = NO_VARIABLES.equals(cleanVariables) ? "COUNT(*)" : DIGEST;
        String found = userVariables(summary + ", RELEASE_ALL_LOCKS(), LAST_INSERT_ID(0)");
        keepsVariables = found != null && !found.equals(NO_VARIABLES);
        return found != null && found.equals(cleanVariables);
    }

    private @Nullable String userVariables(String columns) throws SQLException {
        if (!mariaDb) {
            return null;
        }
        try {
            return ask("SELECT " + columns + " FROM information_schema.user_variables");
        } catch (SQLException e) {
            if (connection.isClosed()) {
                throw e;
            }
            return null;
        }
    }

    /** MariaDB's driver adds to the client info where it should replace it, and hands out the map that it uses. */
    @Override
    public void write(Setting setting, Object value) throws SQLException {
        if (setting == Setting.CLIENT_INFO) {
            connection.getClientInfo().clear();
        }
        super.write(setting, value);
    }

    @Override
    public boolean canReset() {
        return whyNoReset == null;
    }

    @Override
    public boolean reset(int effects, boolean unwrapped) throws SQLException {
        if (driver == null) {
            return false;
        }
        // A function, trigger or view cannot change the role or the database, but the initial script relies on both.
        boolean thorough = scripted || (effects & (Effects.CHANGES | Effects.DOUBT)) != 0;
        driver.reset(thorough);
        diagnostics.cleared();
        execute(setVariables);
        if (!thorough) {
            return true;
        }
        if (setRole != null) {
            execute(setRole);
        }
        if (schema == null) {
            return ask("SELECT DATABASE()") == null;
        }
        execute("USE " + quoted(schema));
        return true;
    }

    @Override
    public boolean undo() throws SQLException {
        return attempt("DO RELEASE_ALL_LOCKS()");
    }

    @Override
    public boolean survivesDoubt() {
        return false;
    }

    @Override
    public boolean tracksTransactions() {
        return driver != null && driver.tracksTransactions();
    }

    @Override
    public void rollBack() throws SQLException {
        if (tracksTransactions()) {
            // That driver goes by the server's status, whatever the mode.
            connection.rollback();
        } else {
            super.rollBack();
        }
    }

    @Override
    public boolean countsWrites() {
        return true;
    }

    @Override
    public void markWrites() throws SQLException {
        markedWrites = rowsWritten();
    }

    @Override
    public boolean hasUncommittedWrites(boolean wrote, boolean inTransaction) throws SQLException {
        boolean open = mariaDb ? "1".equals(ask("SELECT @@in_transaction")) : inTransaction;
        return open && (wrote || rowsWritten() != markedWrites);
    }

    /**
     * The session's own counters need no privilege, unlike the list of transactions. MySQL's of rows include those of a
     * query's internal tables, so there the statements are counted, also those inside routines.
     */
    private long rowsWritten() throws SQLException {
        String names = mariaDb
                ? "'Handler_write', 'Handler_update', 'Handler_delete'"
                : "'Com_insert', 'Com_insert_select', 'Com_replace', 'Com_replace_select', 'Com_update',"
                        + " 'Com_update_multi', 'Com_delete', 'Com_delete_multi', 'Com_load'";
        try (Statement statement = connection.createStatement();
                ResultSet counters =
                        statement.executeQuery("SHOW SESSION STATUS WHERE Variable_name IN (" + names + ")")) {
            long rows = 0;
            while (counters.next()) {
                rows += counters.getLong(2);
            }
            return rows;
        }
    }

    @Override
    public void forgetKeys() throws SQLException {
        execute("DO LAST_INSERT_ID(0)");
    }

    @Override
    public boolean resetForgetsKeys() {
        return true;
    }

    @Override
    public boolean cancelLogsIn() {
        return true;
    }

    @Override
    public void cancel(@Nullable Statement running) throws SQLException {
        if (driver == null) {
            super.cancel(running);
        } else {
            driver.cancel(running);
        }
    }
}
