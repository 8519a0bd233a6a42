package dev.exclusivepool.internal.jdbc.db.sqlserver;

import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.net.Timeouts;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** SQL Server and Azure SQL. */
public final class SqlServer implements Database {
    /** Starting, stopping, paused or failing over. */
    private static final Set<Integer> DOWN = Set.of(976, 978, 983, 6005, 17142, 18401, 40143, 40197, 40613);
    /** Out of sessions, or throttled. */
    private static final Set<Integer> FULL = Set.of(10928, 10929, 17809, 40501, 49918);
    /** A wrong password or database. With {@code xopenStates}, their state is that of a server that was not reached. */
    private static final Set<Integer> REJECTED = Set.of(18456, 4060);

    @Override
    public String name() {
        return "Microsoft SQL Server";
    }

    @Override
    public String scheme() {
        return "sqlserver";
    }

    @Override
    public Syntax syntax() {
        return SqlServerSyntax.INSTANCE;
    }

    @Override
    public Dialect open(Connection connection) {
        return new SqlServerDialect(connection, this);
    }

    @Override
    public String defaultPort(String address) {
        return "1433";
    }

    @Override
    public boolean hasNamedInstances() {
        return true;
    }

    @Override
    public Map<String, String> driverProperties(JdbcUrl url, Duration timeout, Duration perHost) {
        return Map.of("loginTimeout", Timeouts.secondsText(perHost));
    }

    @Override
    public boolean isReadOnlyError(int code) {
        return code == 3906;
    }

    @Override
    public @Nullable Refusal answerOf(SQLException failure, boolean unheard) {
        int code = failure.getErrorCode();
        if (DOWN.contains(code) || FULL.contains(code)) {
            return DOWN.contains(code) ? Refusal.DOWN : Refusal.FULL;
        }
        return REJECTED.contains(code) ? Refusal.REJECTED : Database.super.answerOf(failure, unheard);
    }

    @Override
    public @Nullable Long sessionId(Connection connection) throws SQLException {
        return new Dialect(connection, this).askNumber("SELECT @@SPID");
    }
}
