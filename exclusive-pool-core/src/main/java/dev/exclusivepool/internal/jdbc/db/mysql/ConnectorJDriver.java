package dev.exclusivepool.internal.jdbc.db.mysql;

import com.mysql.cj.NativeSession;
import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.jdbc.JdbcConnection;
import java.sql.Connection;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** MySQL's Connector/J. Loaded only for its connections. */
public final class ConnectorJDriver implements MySqlDriver {
    private final JdbcConnection connection;
    private final int isolation;
    private final String database;

    private ConnectorJDriver(JdbcConnection connection) throws SQLException {
        this.connection = connection;
        this.isolation = connection.getTransactionIsolation();
        this.database = connection.getDatabase();
    }

    public static @Nullable MySqlDriver of(Connection connection) throws SQLException {
        return connection.isWrapperFor(JdbcConnection.class)
                ? new ConnectorJDriver(connection.unwrap(JdbcConnection.class))
                : null;
    }

    @Override
    public long sessionId() {
        return connection.getId();
    }

    @Override
    public int serverStatus() {
        return connection.getSession().getServerSession().getStatusFlags();
    }

    @Override
    public int warnings() {
        return ((NativeSession) connection.getSession()).getProtocol().getWarningCount();
    }

    /** A paranoid driver sends no reset, and none empties its cache of the statements that a reset drops. */
    @Override
    public boolean canReset() {
        return !isOn(PropertyKey.paranoid)
                && !(isOn(PropertyKey.cachePrepStmts) && isOn(PropertyKey.useServerPrepStmts));
    }

    private boolean isOn(PropertyKey option) {
        return connection.getPropertySet().getBooleanProperty(option).getValue();
    }

    @Override
    public void reset() throws SQLException {
        // The driver remembers these three across a reset, and may skip a command that it believes is not needed.
        connection.setSessionMaxRows(-1);
        if (!database.isEmpty() && !database.equals(connection.getDatabase())) {
            connection.setDatabase(database);
        }
        connection.setTransactionIsolation(isolation);
        connection.resetServerState();
    }

    @Override
    public boolean callsThroughVariables() {
        return true;
    }
}
