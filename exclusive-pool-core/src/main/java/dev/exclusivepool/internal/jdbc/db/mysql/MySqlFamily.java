package dev.exclusivepool.internal.jdbc.db.mysql;

import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import dev.exclusivepool.internal.jdbc.db.TenantSupport;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What MariaDB and MySQL share. Either driver reaches either server, and the subclasses are named for the driver. */
abstract class MySqlFamily implements Database, TenantSupport {
    private static final int UNKNOWN_THREAD = 1094;
    /** Shutdown in progress, connection killed, and idle timeout. */
    private static final Set<Integer> GONE = Set.of(1053, 1927, 4031);
    /** Galera not ready, shutdown, four network errors, killed, offline mode, and ProxySQL without a server. */
    private static final Set<Integer> DOWN = Set.of(1047, 1053, 1158, 1159, 1160, 1161, 1927, 3032, 9001);
    /** Too many connections, no memory, and no thread. */
    private static final Set<Integer> FULL = Set.of(1040, 1041, 1135);

    private static final Set<Integer> USER_FULL = Set.of(1203, 1226);

    private static final Set<String> SELF_CONTAINED = Set.of(
            "org.mariadb.jdbc.MariaDbBlob",
            "org.mariadb.jdbc.MariaDbClob",
            "org.mariadb.jdbc.plugin.array.FloatArray",
            "org.mariadb.jdbc.client.result.ResultSetMetaData",
            "com.mysql.cj.jdbc.Blob",
            "com.mysql.cj.jdbc.Clob",
            "com.mysql.cj.jdbc.NClob",
            "com.mysql.cj.jdbc.MysqlSQLXML",
            "com.mysql.cj.jdbc.result.ResultSetMetaData");

    @Override
    public Syntax syntax() {
        return MySqlSyntax.INSTANCE;
    }

    @Override
    public Dialect open(Connection connection) throws SQLException {
        return new MySqlDialect(connection, this, driverOf(connection));
    }

    private static @Nullable MySqlDriver driverOf(Connection connection) throws SQLException {
        MySqlDriver mariaDb = Dialect.ifPresent(() -> MariaDbDriver.of(connection));
        return mariaDb != null ? mariaDb : Dialect.ifPresent(() -> ConnectorJDriver.of(connection));
    }

    @Override
    public List<RoleQuery> roleQueries(Connection connection, boolean usersOwnUrl) throws SQLException {
        return MySqlFamilyRole.queries(connection.getMetaData());
    }

    @Override
    public TenantSupport tenants() {
        return this;
    }

    @Override
    public TenantSwitch open(TenantKeys keys, Dialect dialect, TenantSwitch.Definitions definitions)
            throws SQLException {
        MySqlDriver driver = dialect instanceof MySqlDialect own ? own.driver : null;
        return driver == null
                ? NONE.open(keys, dialect, definitions)
                : new MySqlSwitch(keys, dialect, driver, definitions);
    }

    @Override
    public @Nullable String problem(TenantKeys keys) {
        int schemas = keys.schemas().size();
        return schemas > 1 ? "schema is one database on MariaDB and MySQL, but lists " + schemas : null;
    }

    @Override
    public boolean knowsAllUrls() {
        return true;
    }

    @Override
    public @Nullable String defaultPort(String address) {
        return address.contains("+srv:") ? null : "3306";
    }

    @Override
    public boolean isGone(SQLException failure) {
        return GONE.contains(failure.getErrorCode());
    }

    @Override
    public boolean isReadOnlyError(int code) {
        return code == 1290 || code == 1836 || code == 1874;
    }

    @Override
    public @Nullable Refusal answerOf(SQLException failure, boolean unheard) {
        int code = failure.getErrorCode();
        // Codes from 2000 to 2999 are a client's.
        if (code < 1000 || code / 1000 == 2) {
            return null;
        }
        if (DOWN.contains(code)) {
            return Refusal.DOWN;
        }
        return FULL.contains(code) ? Refusal.FULL : USER_FULL.contains(code) ? Refusal.USER_FULL : Refusal.REJECTED;
    }

    @Override
    public @Nullable Long sessionId(Connection connection) throws SQLException {
        MySqlDriver driver = driverOf(connection);
        return driver == null ? null : (Long) driver.sessionId();
    }

    @Override
    public boolean endsSessions(int hosts) {
        return hosts == 1;
    }

    @Override
    public boolean endSession(Connection other, long id, Duration age, Duration margin) throws SQLException {
        try (Statement statement = other.createStatement()) {
            statement.execute("KILL CONNECTION " + id);
            return true;
        } catch (SQLException e) {
            if (e.getErrorCode() == UNKNOWN_THREAD) {
                return false;
            }
            throw e;
        }
    }

    @Override
    public Set<String> selfContained() {
        return SELF_CONTAINED;
    }
}
