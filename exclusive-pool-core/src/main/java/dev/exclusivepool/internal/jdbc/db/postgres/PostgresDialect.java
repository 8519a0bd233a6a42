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
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.concurrent.ThreadLocalRandom;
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
              pg_catalog.pg_advisory_unlock_all(), pg_catalog.setseed(?)
            FROM pg_catalog.pg_prepared_statement() AS prepared;
            CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; UNLISTEN *; DISCARD TEMP""";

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

    /** The server then ends a query whose client has gone, even one that ignores a cancel. */
    private static final String WATCH_CLIENT = "SET client_connection_check_interval = 500";

    /** Null with another driver, or one that the pool's class loader cannot see. */
    private final @Nullable Pgjdbc driver;

    private final int majorVersion;
    private final String name;
    private final boolean behindPooler;
    private final String afterReset;
    private @Nullable String freshPath;
    private @Nullable String binding;
    private boolean temporaryTables;
    private boolean resetsInParts = true;

    PostgresDialect(Connection connection, Database database, @Nullable Pgjdbc driver) throws SQLException {
        super(connection, database);
        this.driver = driver;
        this.majorVersion = connection.getMetaData().getDatabaseMajorVersion();
        boolean watchable;
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery("SELECT pg_catalog.pg_backend_pid(), current_database(), "
                        + (majorVersion >= 14 ? "current_setting('client_connection_check_interval', true)" : "''"))) {
            row.next();
            // A pooler makes up the process id that it announces at login.
            this.behindPooler = driver != null && driver.processId() != row.getLong(1);
            this.name = row.getString(2);
            watchable = "0".equals(row.getString(3));
        }
        // Not every operating system has it.
        this.afterReset = watchable && !behindPooler && attempt(WATCH_CLIENT) ? "; " + WATCH_CLIENT : "";
    }

    @Override
    public void ready(boolean scripted) throws SQLException {
        freshPath = ask("SELECT pg_catalog.current_schemas(false)::text");
        temporaryTables = scripted && !behindPooler && !"0".equals(ask("SELECT pg_catalog.pg_my_temp_schema()"));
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
        return name;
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
        return switch (setting) {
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

    @Override
    public boolean canReset() {
        return true;
    }

    @Override
    public boolean reset(int effects, boolean unwrapped) throws SQLException {
        try {
            if (resetsInParts) {
                resetInParts(effects, unwrapped);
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

    private void resetInParts(int effects, boolean unwrapped) throws SQLException {
        StringJoiner rest = new StringJoiner("; ");
        // After unwrap, the driver may believe in a statement that is gone. It knows each by its text.
        try (PreparedStatement reset = prepare((unwrapped ? " " : "") + RESET + afterReset, unwrapped)) {
            reset.setDouble(1, ThreadLocalRandom.current().nextDouble(-1, 1));
            if (driver != null) {
                driver.executeKeepingStatements(reset);
            } else {
                reset.execute();
            }
            ResultSet found = reset.getResultSet();
            found.next();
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
