package dev.exclusivepool.internal.jdbc.db.mysql;

import com.mysql.cj.NativeSession;
import com.mysql.cj.conf.HostInfo;
import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.exceptions.CJException;
import com.mysql.cj.jdbc.ConnectionImpl;
import com.mysql.cj.jdbc.JdbcConnection;
import com.mysql.cj.jdbc.ServerPreparedStatement;
import com.mysql.cj.jdbc.exceptions.SQLExceptionsMapping;
import dev.exclusivepool.internal.jdbc.db.PrivateFields;
import java.lang.reflect.Field;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** MySQL's Connector/J. Loaded only for its connections. */
public final class ConnectorJDriver implements MySqlDriver {
    /** The driver has no method that empties it. */
    private static final @Nullable Field STATEMENTS =
            PrivateFields.find(ConnectionImpl.class, "serverSideStatementCache");

    private final JdbcConnection connection;
    private final HostInfo host;
    private final long id;
    private final int isolation;
    private final String database;

    private ConnectorJDriver(JdbcConnection connection) throws SQLException {
        this.connection = connection;
        this.host = connection.getSession().getHostInfo();
        this.id = connection.getId();
        this.isolation = connection.getTransactionIsolation();
        this.database = connection.getDatabase();
    }

    public static @Nullable MySqlDriver of(Connection connection) throws SQLException {
        return connection.isWrapperFor(JdbcConnection.class)
                ? new ConnectorJDriver(connection.unwrap(JdbcConnection.class))
                : null;
    }

    @Override
    public Connection own() {
        return connection;
    }

    @Override
    public boolean roams() {
        return !(connection instanceof ConnectionImpl single) || !single.equals(single.getMultiHostSafeProxy());
    }

    @Override
    public void serveTenants(boolean byDatabase) {
        // A session that the driver opened by itself would have no tenant. The pool replaces a lost one.
        turnOff(PropertyKey.autoReconnect);
        turnOff(PropertyKey.autoReconnectForPools);
        if (byDatabase) {
            // The driver keeps a query's columns under its text alone, whichever database they came from.
            turnOff(PropertyKey.cacheResultSetMetadata);
        }
    }

    private void turnOff(PropertyKey option) {
        connection.getPropertySet().getBooleanProperty(option).setValue(false);
    }

    @Override
    public long sessionId() {
        return id;
    }

    @Override
    public int serverStatus() {
        return connection.getSession().getServerSession().getStatusFlags();
    }

    @Override
    public int warnings() {
        return session().getProtocol().getWarningCount();
    }

    @Override
    public Integer isolation() {
        return isolation;
    }

    @Override
    public @Nullable String whyNoReset() {
        if (cachesStatements() && STATEMENTS == null) {
            return "This version of Connector/J hides its cache of the prepared statements that a reset drops";
        }
        return isOn(PropertyKey.paranoid) ? "With paranoid, Connector/J sends no reset" : null;
    }

    private boolean cachesStatements() {
        return isOn(PropertyKey.cachePrepStmts) && isOn(PropertyKey.useServerPrepStmts);
    }

    private boolean isOn(PropertyKey option) {
        return connection.getPropertySet().getBooleanProperty(option).getValue();
    }

    /** The driver's own resetServerState() follows the reset with four commands, which the pool's one SET covers. */
    @Override
    public void reset(boolean thorough) throws SQLException {
        // The driver remembers these across a reset, and may skip a command that it believes is not needed.
        if (connection.isReadOnly(false)) {
            connection.setReadOnly(false);
        }
        connection.setSessionMaxRows(-1);
        if (thorough) {
            if (!database.isEmpty() && !database.equals(connection.getDatabase())) {
                connection.setDatabase(database);
            }
            connection.setTransactionIsolation(isolation);
        }
        if (cachesStatements()
                && STATEMENTS != null
                && PrivateFields.read(STATEMENTS, connection.getActiveMySQLConnection()) instanceof Map<?, ?> cache) {
            cache.values().forEach(cached -> connection.unregisterStatement((ServerPreparedStatement) cached));
            cache.clear();
        }
        try {
            session().resetSessionState();
            session().setSessionVariables();
        } catch (CJException e) {
            throw SQLExceptionsMapping.translateException(e);
        }
    }

    /** The driver cancels nothing once it has lost its connection, while the server may run on. */
    @Override
    public void cancel(@Nullable Statement running) throws SQLException {
        try {
            MySqlDriver.super.cancel(running);
        } catch (SQLException e) {
            if (!connection.isClosed()) {
                throw e;
            }
        }
        boolean neverMoved = connection instanceof ConnectionImpl && !isOn(PropertyKey.autoReconnect);
        if (neverMoved && (running == null || connection.isClosed())) {
            try (Connection other = ConnectionImpl.getInstance(host);
                    Statement kill = other.createStatement()) {
                kill.execute("KILL QUERY " + id);
            }
        }
    }

    private NativeSession session() {
        return (NativeSession) connection.getSession();
    }

    @Override
    public boolean callsThroughVariables() {
        return true;
    }
}
