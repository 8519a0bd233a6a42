package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.ReadCommits;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.sql.CatalogSource;
import dev.exclusivepool.internal.jdbc.sql.Definition;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import dev.exclusivepool.internal.jdbc.sql.TenantScheme;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** PostgreSQL. */
public final class PostgresDialect extends Dialect {
    /**
     * What DISCARD ALL does, short of dropping the driver's statements, plans and cached sequence values. The first query
     * finds what needs a second round trip.
     */
    private static final String RESET = """
            SELECT pg_catalog.current_schemas(false)::text,
              pg_catalog.pg_my_temp_schema() <> 0 AND EXISTS (SELECT FROM pg_catalog.pg_depend
                WHERE refclassid = 'pg_catalog.pg_namespace'::regclass AND refobjid = pg_catalog.pg_my_temp_schema()),
              pg_catalog.string_agg('DEALLOCATE ' || pg_catalog.quote_ident(name), '; ') FILTER (WHERE from_sql),
              pg_catalog.count(*),
              EXISTS (SELECT FROM pg_catalog.pg_proc WHERE proname = 'dblink_get_connections'),
              %s, pg_catalog.setseed(?)
            FROM pg_catalog.pg_prepared_statement() AS prepared;
            CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL; UNLISTEN *; DISCARD TEMP""";

    private static final String CLOSE_LINKS = """
            DO $$ DECLARE s text; BEGIN
              FOR s IN SELECT pronamespace::regnamespace FROM pg_catalog.pg_proc JOIN pg_catalog.pg_language l
                  ON l.oid = prolang WHERE proname = 'dblink_get_connections' AND lanname = 'c' LOOP
                BEGIN
                  EXECUTE pg_catalog.format(
                    'SELECT %1$s.dblink_disconnect(n) FROM pg_catalog.unnest(%1$s.dblink_get_connections()) n', s);
                  EXECUTE pg_catalog.format('SELECT %s.dblink_disconnect()', s);
                EXCEPTION WHEN connection_does_not_exist OR insufficient_privilege THEN NULL;
                END;
              END LOOP;
            END $$""";

    private static final String LOCK_WAITS = """
            SELECT DISTINCT w.pid, b.pid FROM (SELECT DISTINCT pid FROM pg_catalog.pg_locks WHERE NOT granted) w,
              pg_catalog.unnest(pg_catalog.pg_blocking_pids(w.pid)) b (pid) ORDER BY 1, 2""";

    private static final String UNLOCK = "pg_catalog.pg_advisory_unlock_all()";
    private static final String HAS_LOCKS =
            "EXISTS (SELECT FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = pg_catalog.pg_backend_pid())";

    /** All that the pool asks of a new session, in one round trip. The last columns depend on the server's version. */
    private static final String FACTS = """
            SELECT pg_catalog.pg_backend_pid(), current_database(), pg_catalog.current_schemas(false)::text,
              current_setting('search_path'), current_setting('transaction_isolation'), %s, %s""";

    private static final String HAS_LOGIN_TRIGGER =
            "EXISTS (SELECT FROM pg_catalog.pg_event_trigger WHERE evtevent = 'login' AND evtenabled <> 'D')";
    /** The server then ends a query whose client has gone, even one that ignores a cancel. */
    private static final String WATCH_CLIENT =
            "pg_catalog.set_config('client_connection_check_interval', '500', false)";

    private static final Map<String, Integer> ISOLATIONS = Map.of(
            "read uncommitted", Connection.TRANSACTION_READ_UNCOMMITTED,
            "read committed", Connection.TRANSACTION_READ_COMMITTED,
            "repeatable read", Connection.TRANSACTION_REPEATABLE_READ,
            "serializable", Connection.TRANSACTION_SERIALIZABLE);
    private static final Pattern SET = Pattern.compile("(?i)\\s*SET\\s+(?:SESSION\\s+)?(TIME\\s+ZONE|[\\w.]+)");

    /** Null with another driver, or one that the pool's class loader cannot see. */
    private final @Nullable Pgjdbc driver;

    private final int majorVersion;
    private final Facts atLogin;
    private final boolean behindPooler;
    /** Null unless a pooler tells it, as recent versions of PgBouncer do. */
    private final @Nullable String poolMode;

    private final String resetSql;
    /** The answers that are at hand for the first {@link #read} of each setting. */
    private final Map<Setting, @Nullable Object> unread = new HashMap<>();

    private @Nullable String freshPath;
    private @Nullable String binding;
    private boolean temporaryTables;
    private boolean resetsInParts = true;

    /** {@code flag}: the answer to the question that {@link #askFacts} was given. */
    private record Facts(
            long pid, String name, String path, String pathSetting, String isolation, boolean flag, boolean watched) {}

    PostgresDialect(Connection connection, Database database, @Nullable Pgjdbc driver) throws SQLException {
        super(connection, database);
        this.driver = driver;
        this.majorVersion = connection.getMetaData().getDatabaseMajorVersion();
        this.atLogin = askAtLogin(driver == null ? "TRUE" : "pg_catalog.pg_backend_pid() = " + driver.processId());
        // A pooler makes up the process id that it announces at login.
        this.behindPooler = driver != null && driver.processId() != atLogin.pid;
        this.poolMode = driver == null ? null : driver.reported("pgbouncer.pool_mode");
        this.resetSql = RESET.formatted(maySeeOthersSessions() ? HAS_LOCKS : UNLOCK)
                + (atLogin.watched ? "; SELECT " + WATCH_CLIENT : "");
    }

    private Facts askAtLogin(String direct) throws SQLException {
        String trigger = majorVersion >= 17 ? HAS_LOGIN_TRIGGER : "FALSE";
        if (majorVersion >= 14) {
            try {
                return askFacts(
                        trigger,
                        "CASE WHEN " + direct
                                + " AND current_setting('client_connection_check_interval', true) = '0' THEN "
                                + WATCH_CLIENT + " END");
            } catch (SQLException e) {
                // Not every operating system has it.
                if (connection.isClosed()) {
                    throw e;
                }
            }
        }
        return askFacts(trigger, "NULL");
    }

    private Facts askFacts(String flag, String watch) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery(FACTS.formatted(flag, watch))) {
            row.next();
            return new Facts(
                    row.getLong(1),
                    row.getString(2),
                    row.getString(3),
                    row.getString(4),
                    row.getString(5),
                    row.getBoolean(6),
                    row.getString(7) != null);
        }
    }

    /** Whether a command of the pool's may run in a server session that another client has used, and will again. */
    private boolean maySeeOthersSessions() {
        return behindPooler && !"session".equals(poolMode);
    }

    @Override
    public List<String> notices() {
        List<String> notices = new ArrayList<>();
        if (behindPooler) {
            notices.add("A pooler such as PgBouncer stands between the pool and PostgreSQL, in "
                    + Objects.requireNonNullElse(poolMode, "an unknown") + " mode. Except in session mode, what a"
                    + " borrower or the initial script leaves in a session can reach other clients");
        }
        if (!canReset()) {
            notices.add("The database has a login event trigger, whose work a reset would undo. So a connection whose"
                    + " session may have changed is replaced");
        }
        if (driver != null && !driver.seesTransfers()) {
            notices.add("This version of pgjdbc hides whether a COPY is under way. Returning a connection in the middle"
                    + " of one may block");
        }
        return notices;
    }

    /** A pooler carries the settings that it reports from one server session to the next. */
    @Override
    public void checkLasting(String statement) throws SQLException {
        Matcher set = SET.matcher(statement);
        if (driver != null
                && poolMode != null
                && maySeeOthersSessions()
                && !(set.lookingAt() && driver.reported(set.group(1).replaceAll("\\s", "")) != null)) {
            throw new SQLException(
                    "The initial script changes the session, but behind a pooler in " + poolMode
                            + " mode that would reach other clients, and not always this one. Use ALTER ROLE ... SET instead",
                    "42000");
        }
    }

    @Override
    public void ready(boolean configured, boolean scripted) throws SQLException {
        boolean asksForTables = scripted && !behindPooler;
        Facts fresh = configured
                ? askFacts(asksForTables ? "pg_catalog.pg_my_temp_schema() <> 0" : "FALSE", "NULL")
                : atLogin;
        freshPath = fresh.path;
        temporaryTables = asksForTables && fresh.flag;
        unread.put(Setting.SCHEMA, fresh.pathSetting);
        unread.put(Setting.ISOLATION, ISOLATIONS.get(fresh.isolation));
        if (driver != null) {
            driver.noteOptions();
        }
    }

    @Override
    public int spoilersOf(int script) {
        return super.spoilersOf(script | (temporaryTables ? Effects.TEMPORARY : 0));
    }

    @Override
    public boolean isBehindPooler() {
        return behindPooler;
    }

    @Override
    public String catalogName(String user) {
        return atLogin.name;
    }

    @Override
    public Definition.Queries catalogQueries() {
        return PostgresCatalog.queries(majorVersion, binding);
    }

    @Override
    public @Nullable CatalogSource tenantsCatalog(TenantScheme scheme) throws SQLException {
        return PostgresCatalog.forTenants(connection, majorVersion, binding, scheme);
    }

    @Override
    public boolean serveTenants(List<String> path) {
        // Behind a pooler, closing the connection would not end the server's session.
        binding = path.isEmpty() || behindPooler ? null : PostgresCatalog.binding(path);
        return binding != null;
    }

    @Override
    public boolean hasBindingRoutines() throws SQLException {
        return binding != null && ask("SELECT pg_catalog.min(key) FROM (" + binding + ") found (key)") != null;
    }

    /** The schema is only the head of the search path, and setSchema replaces all of it. */
    @Override
    @Nullable
    public Object read(Setting setting) throws SQLException {
        Object known = unread.remove(setting);
        return known != null
                ? known
                : switch (setting) {
                    case SCHEMA -> ask("SHOW search_path");
                    // A session cannot change its database, and asking for it can cost a round trip.
                    case CATALOG -> null;
                    default -> super.read(setting);
                };
    }

    @Override
    public void write(Setting setting, Object value) throws SQLException {
        if (setting != Setting.SCHEMA) {
            super.write(setting, value);
            return;
        }
        try (PreparedStatement set = prepare("SELECT pg_catalog.set_config('search_path', ?, false)", true)) {
            set.setString(1, (String) value);
            set.execute();
        }
        execute("DEALLOCATE ALL");
    }

    private PreparedStatement prepare(String sql, boolean unnamed) throws SQLException {
        PreparedStatement statement = connection.prepareStatement(sql);
        if (driver != null && (unnamed || behindPooler)) {
            driver.leaveUnnamed(statement);
        }
        return statement;
    }

    @Override
    public void restoreDriver() throws SQLException {
        if (driver != null) {
            driver.restoreOptions();
        }
    }

    /** A login trigger may have set anything, such as a role with fewer rights. */
    @Override
    public boolean canReset() {
        return !atLogin.flag;
    }

    @Override
    public boolean survivesDoubt() {
        return false;
    }

    @Override
    public boolean reset(int effects, boolean unwrapped) throws SQLException {
        connection.setReadOnly(false);
        try {
            if (resetsInParts && !resetInParts(effects, unwrapped)) {
                return false;
            }
        } catch (SQLException e) {
            // Some servers only speak PostgreSQL's protocol, and some have closed their catalog.
            if (!isRefusal(e)) {
                throw e;
            }
            resetsInParts = false;
        }
        if (!resetsInParts) {
            execute("DISCARD ALL");
        }
        if (driver != null) {
            driver.dropNotifications();
        }
        return true;
    }

    private boolean resetInParts(int effects, boolean unwrapped) throws SQLException {
        StringJoiner rest = new StringJoiner("; ");
        // After unwrap, the driver may believe in a statement that is gone. It knows each by its text.
        try (PreparedStatement reset = prepare((unwrapped ? " " : "") + resetSql, unwrapped)) {
            reset.setDouble(1, ThreadLocalRandom.current().nextDouble(-1, 1));
            if (driver != null) {
                driver.executeKeepingStatements(reset);
            } else {
                reset.execute();
            }
            ResultSet found = reset.getResultSet();
            found.next();
            // The lock may be another client's. If the pooler is in session mode, closing releases it.
            if (behindPooler && poolMode == null && found.getBoolean(6)) {
                return false;
            }
            // A statement that was prepared for other tables of the same names fails if their columns differ.
            boolean otherTables = !Objects.equals(found.getString(1), freshPath)
                    || found.getBoolean(2)
                    || (effects & Effects.TEMPORARY) != 0;
            // The holder may have kept the driver from noticing that its statements were dropped.
            boolean unnoticed = unwrapped && (found.getLong(4) == 0 || (effects & Effects.CHANGES) != 0);
            if (otherTables || unnoticed) {
                rest.add("DEALLOCATE ALL");
            } else if (found.getString(3) != null) {
                rest.add(found.getString(3));
            }
            if (found.getBoolean(5)) {
                rest.add(CLOSE_LINKS);
            }
        }
        if (rest.length() > 0) {
            execute(rest.toString());
        }
        return true;
    }

    private static boolean isRefusal(SQLException failure) {
        return String.valueOf(failure.getSQLState()).matches("(42|0A).*");
    }

    /** A pooler could give the server's session to another client between the commit and the next statement. */
    @Override
    public ReadCommits readCommits() {
        return driver == null || isBehindPooler() ? ReadCommits.NONE : PostgresReadCommits.of(connection);
    }

    @Override
    public boolean tracksTransactions() {
        return true;
    }

    @Override
    public boolean hasUncommittedWrites(boolean wrote, boolean inTransaction) throws SQLException {
        if (driver != null && driver.isIdle()) {
            return false;
        }
        if ((driver != null && driver.hasFailed()) || (wrote && inTransaction)) {
            return true;
        }
        // A transaction gets its id at its first write.
        return ask("SELECT pg_catalog.txid_current_if_assigned()") != null;
    }

    @Override
    public @Nullable Transfer openTransfer() {
        return driver == null ? null : driver.openTransfer();
    }

    @Override
    public void forgetKeys() throws SQLException {
        execute("DISCARD SEQUENCES");
    }

    @Override
    public @Nullable String lockWaitsQuery() {
        return behindPooler ? null : LOCK_WAITS;
    }

    @Override
    public void cancel(@Nullable Statement running) throws SQLException {
        if (driver == null) {
            super.cancel(running);
        } else {
            driver.cancel();
        }
    }
}
