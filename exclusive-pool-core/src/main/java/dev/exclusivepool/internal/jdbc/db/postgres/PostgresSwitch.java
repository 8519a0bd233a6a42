package dev.exclusivepool.internal.jdbc.db.postgres;

import static dev.exclusivepool.internal.jdbc.db.TenantSwitch.refusal;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import dev.exclusivepool.internal.jdbc.tenant.SharedLogin;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.LongSupplier;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.BaseStatement;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.TransactionState;

/**
 * The switch on PostgreSQL, in one round trip, or for a setting alone in that of the next statement. It uses SET rather
 * than set_config: SET takes no snapshot, so the holder can still choose its transaction's isolation, and pgjdbc
 * prepares its statements anew when it sees the search path set. A statement that was prepared for one schema's tables
 * fails on those of another that differ.
 */
public final class PostgresSwitch implements TenantSwitch {
    private static final Pattern RESERVED_SCHEMA = Pattern.compile("public|information_schema|pg_.*|\\$user");
    private static final Pattern RESERVED_ROLE = Pattern.compile("none|pg_.*");
    /** The server skips a schema in the path that is missing or closed to the role, and says nothing. */
    private static final String ASK_PATH = "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))";
    /** The planner puts such a function's result, which is one tenant's, into a plan that it keeps. */
    private static final String ASK_FOLDED = """
            SELECT p.proname FROM pg_catalog.pg_proc p
            WHERE p.oid >= 16384 AND p.provolatile = 'i' AND p.prokind = 'f'
              AND CASE p.prosrc WHEN '' THEN pg_catalog.pg_get_functiondef(p.oid) ELSE p.prosrc END
                  ~* 'current_(setting|user|role|schema)'
            LIMIT 1""";

    /** How long a schema is taken to exist, unless DDL passes through the pool. */
    private static final long SCHEMA_TRUST_NANOS = 1_000_000_000;

    public final boolean movesPath;

    private final SharedLogin login;
    private final Connection connection;
    private final BaseConnection driver;
    private final @Nullable TypeCache types;
    private final @Nullable String setting;
    private final String loginRole;
    /** The SQL that puts back what the login had. */
    private final String plain;

    private final LongSupplier ddlCount;
    private final boolean pooled;

    private long checkedAt;
    private long checkedDdl;
    private List<String> path;
    private @Nullable Boolean plansHoldTenant;
    private int flushes;
    private @Nullable Prelude prelude;
    private boolean triedPrelude;

    public PostgresSwitch(SharedLogin login, Connection connection, boolean pooled, LongSupplier ddlCount)
            throws SQLException {
        this.pooled = pooled;
        this.ddlCount = ddlCount;
        this.login = login;
        this.connection = connection;
        this.driver = connection.unwrap(BaseConnection.class);
        this.setting = login.setting() == null ? null : '"' + login.setting().replace(".", "\".\"") + '"';
        // A role moves it too, through "$user" and the schemas that it may use.
        this.movesPath = login.role() != null || !login.schemas().isEmpty();
        this.types = movesPath ? new TypeCache(driver.getTypeInfo()) : null;
        this.loginRole = run("SELECT session_user").get(0);
        this.path = run(ASK_PATH);
        StringBuilder restore = new StringBuilder("SELECT 1");
        for (String name : new String[] {
            login.role() == null ? null : "role",
            login.setting(),
            login.schemas().isEmpty() ? null : "search_path"
        }) {
            if (name != null) {
                // A setting cannot be made unknown again, so it is empty for the plain login from the start.
                String value = run("SELECT COALESCE(pg_catalog.current_setting(" + literal(name) + ", true), '')")
                        .get(0);
                restore.append(", pg_catalog.set_config(" + literal(name) + ", " + literal(value) + ", false)");
            }
        }
        this.plain = restore.toString();
    }

    @Override
    public void take(@Nullable String tenant) throws SQLException {
        String sql = tenant == null ? plain + dropPlans() : commands("SET ", tenant);
        if (movesPath) {
            arriveAt(tenant, sql + "; " + ASK_PATH);
        } else if (prelude != null && tenant != null && isAscii(sql)) {
            prelude.queue(sql);
        } else {
            run(sql);
            // Now that the server has taken the setting once, no name in ASCII should fail, so none need be waited for.
            if (tenant != null && !triedPrelude && isAscii(sql) && dropPlans().isEmpty()) {
                triedPrelude = true;
                prelude = provenPrelude(sql);
            }
        }
    }

    /** Null unless this version of the driver is seen to send it: one that did not would keep the former tenant. */
    private @Nullable Prelude provenPrelude(String sql) throws SQLException {
        Prelude tried = DriverStreams.intercept(driver.getQueryExecutor());
        if (tried == null) {
            return null;
        }
        tried.queue(sql);
        run("SELECT 1");
        return tried.isAnswered() ? tried : null;
    }

    @Override
    public boolean retake(String tenant) throws SQLException {
        if (state() == TransactionState.FAILED) {
            return false;
        }
        run(commands("SET ", tenant));
        return true;
    }

    @Override
    public boolean canRollBackTenant() {
        return state() != TransactionState.IDLE;
    }

    @Override
    public void checkSession() throws SQLException {
        TenantSwitch.checkWrapper(connection, driver);
    }

    /** Not in a transaction, where the question could take the snapshot before the holder means to. */
    @Override
    public void checkSchema(String tenant) throws SQLException {
        if (login.schemas().isEmpty()
                || state() != TransactionState.IDLE
                || (checkedDdl == ddlCount.getAsLong() && System.nanoTime() - checkedAt < SCHEMA_TRUST_NANOS)) {
            return;
        }
        try {
            if (pooled) {
                tryOut(tenant);
            } else {
                arriveAt(tenant, ASK_PATH);
            }
        } catch (SQLException e) {
            throw TenantSwitch.named(tenant, e);
        }
    }

    /** As {@link #take}, but leaves nothing in the server's session. */
    public void tryOut(@Nullable String tenant) throws SQLException {
        if (!movesPath) {
            return;
        }
        try {
            arriveAt(
                    tenant,
                    tenant == null
                            ? ASK_PATH
                            : "BEGIN; " + commands("SET LOCAL ", tenant) + "; " + ASK_PATH + "; ROLLBACK");
        } finally {
            endTransaction(false);
        }
    }

    /**
     * Sets the tenant until the transaction ends.
     *
     * @param begin whether to begin the transaction, which the driver does unless it is in auto-commit mode
     * @param undo whether to undo first what the holder may have set for longer than the transaction
     */
    public void takeForTransaction(String tenant, boolean begin, boolean undo) throws SQLException {
        StringBuilder sql = new StringBuilder(begin ? "BEGIN; " : "");
        if (undo) {
            sql.append(setting == null ? "" : "RESET " + setting + "; ");
            sql.append(movesPath ? "RESET ROLE; RESET search_path; " : "");
        }
        try {
            run(sql + commands("SET LOCAL ", tenant), 0);
        } catch (SQLException e) {
            if (begin) {
                endTransaction(false);
            }
            throw TenantSwitch.named(tenant, e);
        }
    }

    public void endTransaction(boolean commit) throws SQLException {
        if (state() != TransactionState.IDLE && !driver.isClosed()) {
            run(commit ? "COMMIT" : "ROLLBACK");
        }
    }

    public TransactionState state() {
        return driver.getTransactionState();
    }

    public boolean isAutoCommit() throws SQLException {
        return driver.getAutoCommit();
    }

    private String commands(String set, String tenant) throws SQLException {
        StringBuilder sql = new StringBuilder();
        String role = login.roleOf(tenant);
        if (role != null) {
            boolean named = !role.equals(login.role());
            if (named && (RESERVED_ROLE.matcher(role).matches() || role.equals(loginRole))) {
                throw refusal(tenant, "'" + role + "' is not a tenant's role");
            }
            sql.append("; ").append(set).append("ROLE ").append(name(tenant, role));
        }
        if (setting != null) {
            sql.append("; ").append(set).append(setting).append(" = ").append(literal(tenant));
        }
        String separator = "; " + set + "search_path = ";
        for (String schema : login.schemasOf(tenant, RESERVED_SCHEMA)) {
            sql.append(separator).append(name(tenant, schema));
            separator = ", ";
        }
        if (plansHoldTenant == null && state() == TransactionState.IDLE) {
            // Asked at the first tenant rather than at the login, which comes before the application's migrations.
            plansHoldTenant = !run(ASK_FOLDED).isEmpty();
        }
        return sql.substring(2) + dropPlans();
    }

    private String dropPlans() {
        return Objects.requireNonNullElse(plansHoldTenant, false) ? "; DISCARD PLANS" : "";
    }

    private void arriveAt(@Nullable String tenant, String askPath) throws SQLException {
        long ddl = ddlCount.getAsLong();
        long now = System.nanoTime();
        List<String> found = run(askPath);
        if (!found.equals(path)) {
            Objects.requireNonNull(types).forget();
            if (tenant == null || login.schemas().isEmpty()) {
                // The driver has seen no SET of the path, and would ignore one that reads like the last.
                run("BEGIN; SET LOCAL search_path FROM CURRENT /* " + flushes++ + " */; COMMIT");
            }
            path = found;
        }
        for (String template : tenant == null ? List.<String>of() : login.schemas()) {
            String schema = template.replace(SharedLogin.USER, tenant);
            if (template.contains(SharedLogin.USER) && !found.contains(schema)) {
                throw new SQLException("the schema '" + schema + "' does not exist, or may not be used", "3F000");
            }
        }
        checkedDdl = ddl;
        checkedAt = now;
    }

    private static boolean isAscii(String sql) {
        return sql.chars().allMatch(c -> c < 0x80);
    }

    private static String name(String tenant, String name) throws SQLException {
        if (name.getBytes(UTF_8).length > SharedLogin.POSTGRESQL_NAME_BYTES) {
            throw refusal(tenant, "'" + name + "' is longer than a name can be on PostgreSQL");
        }
        return literal(name);
    }

    /** This form means the same whatever standard_conforming_strings is. */
    private static String literal(String text) {
        return "E'" + text.replace("\\", "\\134").replace("'", "\\047") + "'";
    }

    private List<String> run(String sql) throws SQLException {
        return run(sql, QueryExecutor.QUERY_SUPPRESS_BEGIN);
    }

    /** Returns the first column of the last result that has rows. */
    private List<String> run(String sql, int flags) throws SQLException {
        List<String> values = new ArrayList<>();
        try (BaseStatement statement = (BaseStatement) driver.createStatement()) {
            statement.setEscapeProcessing(false);
            statement.setFetchSize(0);
            boolean rows = statement.executeWithFlags(sql, flags);
            for (; rows || statement.getUpdateCount() != -1; rows = statement.getMoreResults()) {
                if (rows) {
                    values.clear();
                    for (ResultSet results = statement.getResultSet(); results.next(); ) {
                        values.add(results.getString(1));
                    }
                }
            }
        }
        return values;
    }
}
