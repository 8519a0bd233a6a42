package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.db.Refusals;
import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.jdbc.db.TenantSupport;
import dev.exclusivepool.internal.jdbc.net.Timeouts;
import dev.exclusivepool.internal.jdbc.net.WireSocketFactory;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** PostgreSQL, and PgBouncer in front of it. */
public final class Postgres implements Database {
    /** Shutdown, crash, not ready, database dropped, and the two idle timeouts. */
    private static final Set<String> GONE = Set.of("57P01", "57P02", "57P03", "57P04", "57P05", "25P03");

    /** PgBouncer gives all its errors one state, also those that it passes on from its server. */
    private static final Pattern POOLER_LOST_SERVER = Pattern.compile("server down|cannot connect|connect failed"
            + "|conn crashed|connect timeout|DNS lookup failed|shutting down|the database system is");

    private static final Pattern POOLER_FULL = Pattern.compile("max_client_conn|too many clients|connection slots");
    /** Newer versions say why their own logins have been failing. Without that, the cause may be one that passes. */
    private static final Pattern POOLER_WAITS_FOR_USER =
            Pattern.compile("has been failing(?!, cached error)|too many connections|exceeded|_timeout");

    /** The name of a user or a database must not pass for the server's words. */
    private static final Pattern NAME = Pattern.compile("(?s)\".*\"|no such (?:user|database).*");

    /** The age tells the session from one with the same number on another server behind the same address. */
    private static final String TERMINATE = """
            SELECT pg_catalog.pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
            WHERE pid = ? AND abs(extract(epoch FROM clock_timestamp() - backend_start) - ?) < ?""";

    private static final Set<String> SELF_CONTAINED = Set.of("org.postgresql.jdbc.PgSQLXML");

    @Override
    public String name() {
        return "PostgreSQL";
    }

    @Override
    public String scheme() {
        return "postgresql(_\\w+)?";
    }

    @Override
    public TenantSupport tenants() {
        return new PostgresTenants();
    }

    @Override
    public Syntax syntax() {
        return PostgresSyntax.INSTANCE;
    }

    @Override
    public Dialect open(Connection connection) throws SQLException {
        return new PostgresDialect(connection, this, Dialect.ifPresent(() -> Pgjdbc.of(connection)));
    }

    @Override
    public List<RoleQuery> roleQueries(Connection connection, boolean usersOwnUrl) throws SQLException {
        return PostgresRole.queries(usersOwnUrl);
    }

    @Override
    public boolean knowsAllUrls() {
        return true;
    }

    @Override
    public boolean logsBadUrls() {
        return true;
    }

    @Override
    public String decodeOption(String value) {
        if (value.matches("(?s).*%(?!\\p{XDigit}{2}).*")) {
            throw new IllegalArgumentException("url has a % that is not followed by two hex digits: write it as %25");
        }
        return JdbcUrl.decode(value);
    }

    @Override
    public List<String> hostOptions() {
        return List.of("PGHOST", "host");
    }

    @Override
    public String defaultPort(String address) {
        return "5432";
    }

    @Override
    public Map<String, String> driverProperties(JdbcUrl url, Duration timeout, Duration perHost) {
        return Map.of(
                // The driver then sends its settings with the login, where a reset keeps them.
                "assumeMinServerVersion", "9.0",
                // Recent versions spend this one on all hosts together.
                "connectTimeout", Timeouts.secondsText(timeout),
                "socketTimeout", Timeouts.secondsText(perHost),
                "cancelSignalTimeout", Timeouts.secondsText(Timeouts.CANCEL));
    }

    /** pgjdbc would meet it by leaving the attempt running on a thread of its own. */
    @Override
    public String loginTimeoutOption() {
        return "loginTimeout";
    }

    @Override
    public @Nullable String socketFactory(JdbcUrl url, int hosts, Driver driver) {
        return url.address.matches("jdbc:" + scheme() + ":.*") ? WireSocketFactory.class.getName() : null;
    }

    @Override
    public boolean isGone(SQLException failure) {
        return GONE.contains(Refusals.state(failure));
    }

    @Override
    public @Nullable Refusal answerOf(SQLException failure, boolean unheard) {
        if (unheard) {
            return null;
        }
        String state = Refusals.state(failure);
        String message = NAME.matcher(String.valueOf(failure.getMessage())).replaceAll("");
        if (state.equals("08P01")) {
            return POOLER_LOST_SERVER.matcher(message).find()
                    ? Refusal.DOWN
                    : POOLER_FULL.matcher(message).find()
                            ? Refusal.FULL
                            : POOLER_WAITS_FOR_USER.matcher(message).find() ? Refusal.USER_FULL : Refusal.REJECTED;
        }
        if (state.startsWith("53")) {
            // Only the message tells the limit of a role or a database from the server's.
            return message.contains("for role") || message.contains("for database") ? Refusal.USER_FULL : Refusal.FULL;
        }
        if (state.matches("57P0[123]")) {
            return Refusal.DOWN;
        }
        // With 08004, the driver could not meet the server's demands for a password or for encryption.
        return state.startsWith("08") && !state.equals("08004") ? null : Refusal.REJECTED;
    }

    @Override
    public @Nullable Long sessionId(Connection connection) throws SQLException {
        Pgjdbc driver = Dialect.ifPresent(() -> Pgjdbc.of(connection));
        return driver == null ? null : (Long) (long) driver.processId();
    }

    @Override
    public boolean endsSessions(int hosts) {
        return true;
    }

    @Override
    public boolean endSession(Connection other, long id, Duration age, Duration margin) throws SQLException {
        try (PreparedStatement terminate = other.prepareStatement(TERMINATE)) {
            terminate.setLong(1, id);
            terminate.setLong(2, age.toSeconds());
            terminate.setLong(3, margin.toSeconds());
            try (ResultSet row = terminate.executeQuery()) {
                return row.next();
            }
        }
    }

    @Override
    public Set<String> selfContained() {
        return SELF_CONTAINED;
    }

    @Override
    public @Nullable Object inClassOfDriver(Object guard, Object drivers, AsTenant asTenant) throws SQLException {
        return drivers.getClass().getName().startsWith("org.postgresql.")
                ? PostgresValues.inClassOfDriver(guard, drivers, asTenant)
                : null;
    }
}
