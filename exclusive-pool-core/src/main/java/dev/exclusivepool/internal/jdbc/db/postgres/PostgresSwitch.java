package dev.exclusivepool.internal.jdbc.db.postgres;

import static dev.exclusivepool.internal.jdbc.db.TenantSwitch.refusal;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGProperty;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.BaseStatement;
import org.postgresql.core.QueryExecutor;
import org.postgresql.jdbc.AutoSave;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/** What a tenant is on PostgreSQL: a few settings. The subclasses give them to a session, or to each transaction. */
abstract class PostgresSwitch implements TenantSwitch {
    static final String ROLE = "role";
    static final String PATH = "search_path";
    static final String NAME = "application_name";
    static final String ROW_SECURITY = "row_security";
    /** The server skips a schema in the path that is missing or closed to the role, and says nothing. */
    static final String ASK_PATH = "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))";

    /** In the error of a switch that was not waited for. */
    static final String NO_SCHEMA = "exclusive_pool: the schema is missing";

    private static final Pattern RESERVED_SCHEMA = Pattern.compile("public|information_schema|pg_.*|\\$user");
    private static final Pattern RESERVED_ROLE = Pattern.compile("none|pg_.*");
    private static final Pattern PATH_ENTRY = Pattern.compile("\"((?:[^\"]|\"\")*)\"|[^,\\s]+");
    /** How long a role and a schema are taken to exist, unless DDL passes through the pool. */
    private static final long TRUST_NANOS = 1_000_000_000;

    final TenantKeys login;
    final Definitions definitions;
    final BaseConnection driver;
    /** The settings that a switch changes, as the login and the initial script left them. */
    final Map<String, String> atLogin = new LinkedHashMap<>();
    /** Whether the plain login's SQL is to fail where a policy would hide rows. Not if the application has chosen. */
    final boolean guardsPlainLogin;
    /** The commands with which the initial script prepared statements. */
    final String preparedAtLogin;

    private final Connection connection;
    private final @Nullable TypeCache types;
    private final String loginRole;
    /** Whether the path has one beside the tenant's own. */
    private final boolean hasCommonSchema;

    private long checkedAt;
    private long checkedDdl;
    private List<String> path;
    /** That ends the connection, so it is also why the holder's rollback fails, whose error Spring would show instead. */
    private boolean lostSchema;

    PostgresSwitch(TenantKeys login, Connection connection, Definitions definitions) throws SQLException {
        this.login = login;
        this.definitions = definitions;
        this.connection = connection;
        this.driver = connection.unwrap(BaseConnection.class);
        this.types = movesPath() ? new TypeCache(driver.getTypeInfo()) : null;
        // A setting cannot be made unknown again, so it is empty for the plain login from the start.
        List<String> found = run("""
                SELECT session_user; SHOW role; SHOW search_path; SHOW application_name;
                SELECT COALESCE(pg_catalog.current_setting(%s, true), '');
                SELECT source FROM pg_catalog.pg_settings WHERE name = 'row_security';
                SELECT COALESCE(pg_catalog.string_agg(statement || E'\\n; ', ''), '')
                  FROM pg_catalog.pg_prepared_statements WHERE from_sql;
                """.formatted(literal(Objects.requireNonNullElse(login.setting(), ROLE))) + ASK_PATH);
        this.loginRole = found.get(0);
        long own = login.schemas().stream()
                .filter(schema -> schema.contains(TenantKeys.USER))
                .count();
        this.hasCommonSchema = own > 0 && own < login.schemas().size();
        if (login.role() != null) {
            atLogin.put(ROLE, found.get(1));
        }
        if (!login.schemas().isEmpty()) {
            atLogin.put(PATH, found.get(2));
        }
        if (found.get(3).isEmpty() || found.get(3).equals(PGProperty.APPLICATION_NAME.getDefaultValue())) {
            atLogin.put(NAME, found.get(3));
        }
        if (login.setting() != null) {
            atLogin.put(login.setting(), found.get(4));
        }
        this.guardsPlainLogin = found.get(5).equals("default");
        this.preparedAtLogin = found.get(6);
        this.path = found.subList(7, found.size());
    }

    /** A role moves it too, through "$user" and the schemas that it may use. */
    public final boolean movesPath() {
        return login.role() != null || !login.schemas().isEmpty();
    }

    /** The tenant's value of each setting in {@link #atLogin}. Only the path has several. */
    final Map<String, List<String>> settingsOf(String tenant) throws SQLException {
        Map<String, List<String>> settings = new LinkedHashMap<>();
        String role = login.roleOf(tenant);
        if (role != null) {
            boolean named = !role.equals(login.role());
            if (named && (RESERVED_ROLE.matcher(role).matches() || role.equals(loginRole))) {
                throw refusal(tenant, "'" + role + "' is not a tenant's role");
            }
            settings.put(ROLE, checkedNames(tenant, List.of(role)));
        }
        if (!login.schemas().isEmpty()) {
            settings.put(PATH, checkedNames(tenant, login.schemasOf(tenant, RESERVED_SCHEMA)));
        }
        if (login.setting() != null) {
            settings.put(login.setting(), List.of(tenant));
        }
        if (atLogin.containsKey(NAME)) {
            settings.put(NAME, List.of(shown(tenant)));
        }
        return settings;
    }

    /** As an application's name. The server would cut a longer one short with a notice, which the holder would get. */
    static String shown(String tenant) {
        String ascii = isAscii(tenant) ? tenant : tenant.replaceAll("[^ -~]", "?");
        return ascii.substring(0, Math.min(ascii.length(), PostgresTenants.NAME_BYTES));
    }

    private static List<String> checkedNames(String tenant, List<String> names) throws SQLException {
        for (String name : names) {
            if (name.getBytes(UTF_8).length > PostgresTenants.NAME_BYTES) {
                throw refusal(tenant, "'" + name + "' is longer than a name can be on PostgreSQL");
            }
        }
        return names;
    }

    /** SHOW takes no snapshot, so the holder can still choose its transaction's isolation. */
    @Override
    public final @Nullable String changedPart(String tenant) throws SQLException {
        Map<String, List<String>> wanted = settingsOf(tenant);
        wanted.remove(NAME);
        List<String> names = List.copyOf(wanted.keySet());
        List<String> found =
                run(names.stream().map(name -> "SHOW " + quotedSetting(name)).collect(joining("; ")));
        for (int i = 0; i < names.size(); i++) {
            String name = names.get(i);
            List<String> values = Objects.requireNonNull(wanted.get(name));
            if (name.equals(PATH) ? !staysWithin(found.get(i), values) : !values.contains(found.get(i))) {
                return name.equals(PATH) ? "schema" : name.equals(ROLE) ? ROLE : "setting";
            }
        }
        return null;
    }

    /** Migration tools and setSchema put the tenant's own schema first, or leave only that. */
    private boolean staysWithin(String searchPath, List<String> tenants) {
        List<String> entries = PATH_ENTRY
                .matcher(searchPath)
                .results()
                .map(entry -> entry.group(1) == null
                        ? entry.group().toLowerCase(Locale.ROOT)
                        : entry.group(1).replace("\"\"", "\""))
                .filter(entry -> tenants.contains(entry) || !entry.matches("pg_catalog|pg_temp"))
                .toList();
        return !entries.isEmpty()
                && tenants.containsAll(entries)
                && (entries.equals(tenants) || !login.schemas().contains(entries.get(0)));
    }

    /** Not in a transaction, where the question could take the snapshot before the holder means to. */
    final boolean isCheckDue() {
        return movesPath() && transaction() == Transaction.NONE && isCheckOld();
    }

    private boolean isCheckOld() {
        return checkedDdl != definitions.ddlCount().getAsLong() || System.nanoTime() - checkedAt >= TRUST_NANOS;
    }

    /** A path that has lost the tenant's schema leads on to a common one. */
    @Override
    public final void beforeWrite(String tenant) throws SQLException {
        if (transaction() == Transaction.OPEN && hasCommonSchema && isCheckOld()) {
            long ddl = definitions.ddlCount().getAsLong();
            long now = System.nanoTime();
            // In a transaction, a session hears of others' DDL only when it takes a lock.
            List<String> found = run("SELECT WHERE pg_catalog.pg_relation_size('pg_catalog.pg_am') < 0; " + ASK_PATH);
            if (found.equals(path)) {
                arrived(path, ddl, now);
            } else if (login.schemas().containsAll(found)) {
                // Only common ones are left. Any other move is followed between transactions.
                throw schemaLost(tenant);
            }
        }
    }

    /** Runs SQL that holds {@link #ASK_PATH}, and says whether names now resolve in other schemas than before. */
    final boolean arriveAt(@Nullable String tenant, String askPath) throws SQLException {
        long ddl = definitions.ddlCount().getAsLong();
        long now = System.nanoTime();
        List<String> found = run(askPath);
        for (String template : tenant == null ? List.<String>of() : login.schemas()) {
            String schema = template.replace(TenantKeys.USER, tenant);
            if (template.contains(TenantKeys.USER) && !found.contains(schema)) {
                definitions.settled().remove(tenant);
                throw new SQLException("the schema '" + schema + "' does not exist, or may not be used", "3F000");
            }
        }
        return arrived(found, ddl, now);
    }

    /** Takes the path that a check of that time has found, or will find. Says whether it is another. */
    @CanIgnoreReturnValue
    final boolean arrived(List<String> found, long ddl, long now) {
        checkedDdl = ddl;
        checkedAt = now;
        boolean moved = !found.equals(path);
        if (moved) {
            Objects.requireNonNull(types).forget();
            path = found;
        }
        return moved;
    }

    @Override
    public final Transaction transaction() {
        return switch (driver.getTransactionState()) {
            case IDLE -> Transaction.NONE;
            case OPEN -> Transaction.OPEN;
            case FAILED -> Transaction.FAILED;
        };
    }

    @Override
    public void checkSession() throws SQLException {
        TenantSwitch.checkWrapper(connection, driver);
    }

    @Override
    public final SQLException explain(@Nullable String tenant, SQLException failure) {
        lostSchema |= isFailedSwitch(failure);
        if (tenant != null && lostSchema) {
            return schemaLost(tenant);
        }
        ServerErrorMessage error = serverError(failure);
        if (tenant != null || error == null || !"check_enable_rls".equals(error.getRoutine())) {
            return failure;
        }
        return new SQLException(
                "The plain login has no tenant, so a row policy would hide rows from this statement. In a migration, put it"
                        + " between ALTER TABLE ... NO FORCE ROW LEVEL SECURITY and ALTER TABLE ... FORCE ROW LEVEL SECURITY."
                        + " Run a job under each tenant's route, as Tenants.forEach does, or as a user with BYPASSRLS. "
                        + failure.getMessage(),
                failure.getSQLState(),
                failure);
    }

    /** A holder's own error may quote the same words, but leaves the connection open. */
    private boolean isFailedSwitch(SQLException failure) {
        ServerErrorMessage error =
                serverError(failure instanceof BatchUpdateException ? failure.getNextException() : failure);
        return error != null
                && String.valueOf(error.getMessage()).contains(NO_SCHEMA)
                && driver.getQueryExecutor().isClosed();
    }

    private static @Nullable ServerErrorMessage serverError(@Nullable SQLException failure) {
        return failure instanceof PSQLException own ? own.getServerErrorMessage() : null;
    }

    private SQLException schemaLost(String tenant) {
        return named(tenant, new SQLException("its schema no longer exists, or may not be used", "3F000"));
    }

    /** The tenant's settings as set_config takes them. */
    static Map<String, String> textsOf(Map<String, List<String>> settings) {
        Map<String, String> texts = new LinkedHashMap<>();
        settings.forEach((name, values) -> texts.put(
                name,
                name.equals(PATH)
                        ? values.stream()
                                .map(schema -> '"' + schema.replace("\"", "\"\"") + '"')
                                .collect(joining(", "))
                        : values.get(0)));
        return texts;
    }

    /** One statement that returns no row, as a prelude must. {@code value} turns a text into SQL. */
    static String setConfig(Map<String, String> settings, UnaryOperator<String> value, boolean local) {
        StringJoiner sql = new StringJoiner(" OR ", "SELECT WHERE ", "");
        settings.forEach((name, text) -> sql.add(
                "pg_catalog.set_config(" + literal(name) + ", " + value.apply(text) + ", " + local + ") IS NULL"));
        return sql.toString();
    }

    static boolean isAscii(String text) {
        for (int i = 0; i < text.length(); i++) {
            if (text.charAt(i) > '~') {
                return false;
            }
        }
        return true;
    }

    static String quotedSetting(String name) {
        return '"' + name.replace(".", "\".\"") + '"';
    }

    /** This form means the same whatever standard_conforming_strings is. */
    static String literal(String text) {
        return "E'" + text.replace("\\", "\\134").replace("'", "\\047") + "'";
    }

    final List<String> run(String sql) throws SQLException {
        return run(sql, QueryExecutor.QUERY_SUPPRESS_BEGIN);
    }

    /** Returns the first column of every row of every result. */
    final List<String> run(String sql, int flags) throws SQLException {
        List<String> values = new ArrayList<>();
        // Under the driver's automatic savepoint, the holder could no longer set its transaction's isolation.
        AutoSave autosave = driver.getAutosave();
        driver.setAutosave(AutoSave.NEVER);
        try (BaseStatement statement = (BaseStatement) driver.createStatement()) {
            statement.setEscapeProcessing(false);
            statement.setFetchSize(0);
            boolean rows = statement.executeWithFlags(sql, flags);
            for (; rows || statement.getUpdateCount() != -1; rows = statement.getMoreResults()) {
                for (ResultSet results = statement.getResultSet(); rows && results.next(); ) {
                    values.add(results.getString(1));
                }
            }
        } finally {
            driver.setAutosave(autosave);
        }
        return values;
    }
}
