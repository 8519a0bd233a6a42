package dev.exclusivepool.internal.jdbc.db.mysql;

import java.lang.module.ModuleDescriptor.Version;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;
import org.mariadb.jdbc.Configuration;
import org.mariadb.jdbc.client.ServerVersion;
import org.mariadb.jdbc.client.impl.StandardClient;

/** MariaDB's own driver. Loaded only for its connections. */
public final class MariaDbDriver implements MySqlDriver {
    /** Earlier ones skip the report in the wrong buffer, and take what follows for the name of the database. */
    private static final Version UNDERSTANDS_REPORTS = Version.parse("3.5.10");

    private final org.mariadb.jdbc.Connection connection;

    private MariaDbDriver(org.mariadb.jdbc.Connection connection) {
        this.connection = connection;
    }

    public static @Nullable MySqlDriver of(Connection connection) throws SQLException {
        return connection.isWrapperFor(org.mariadb.jdbc.Connection.class)
                ? new MariaDbDriver(connection.unwrap(org.mariadb.jdbc.Connection.class))
                : null;
    }

    @Override
    public Connection own() {
        return connection;
    }

    @Override
    public boolean roams() {
        return !(connection.getClient() instanceof StandardClient);
    }

    @Override
    public long sessionId() {
        return connection.getThreadId();
    }

    @Override
    public int serverStatus() {
        return connection.getContext().getServerStatus();
    }

    @Override
    public int warnings() {
        return connection.getContext().getWarning();
    }

    @Override
    public @Nullable String whyNoReset() {
        Configuration options = connection.getContext().getConf();
        ServerVersion server = connection.getContext().getVersion();
        if (!server.isMariaDBServer() || !server.versionGreaterOrEqual(10, 4, 0) || !options.useResetConnection()) {
            // The driver's reset() then silently does less.
            return "MariaDB's driver resets only MariaDB 10.4 or later, and only with useResetConnection";
        }
        boolean scripted = options.initSql() != null
                || String.valueOf(options.sessionVariables()).contains("@");
        return scripted ? "A reset would lose what initSql or sessionVariables has set" : null;
    }

    @Override
    public void reset(boolean thorough) throws SQLException {
        connection.setReadOnly(false);
        connection.reset();
    }

    @Override
    public boolean understandsReports() throws SQLException {
        return Version.parse(connection.getMetaData().getDriverVersion()).compareTo(UNDERSTANDS_REPORTS) >= 0;
    }

    @Override
    public boolean tracksTransactions() {
        return true;
    }

    /** Unlike Statement.cancel(), this still works after the connection has closed. */
    @Override
    public void cancel(@Nullable Statement running) throws SQLException {
        connection.cancelCurrentQuery();
    }
}
