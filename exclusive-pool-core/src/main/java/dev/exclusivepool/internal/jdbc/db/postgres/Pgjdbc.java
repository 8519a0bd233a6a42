package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.PrivateFields;
import java.lang.reflect.Field;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGStatement;
import org.postgresql.copy.CopyOut;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.TransactionState;

/** What the pool needs of pgjdbc beyond JDBC. Loaded only for a connection to PostgreSQL. */
public final class Pgjdbc {
    private interface Setter<T> {
        void set(T value) throws SQLException;
    }

    private interface Restorer {
        void restore() throws SQLException;
    }

    private final BaseConnection connection;
    /** It can still cancel after the connection has closed. */
    private final QueryExecutor executor;

    /** The driver has no method that tells whether a COPY holds its connection: each waits for the COPY to end. */
    private final @Nullable Field copying;

    private final List<Restorer> options = new ArrayList<>();

    private Pgjdbc(BaseConnection connection) {
        this.connection = connection;
        this.executor = connection.getQueryExecutor();
        this.copying = PrivateFields.find(executor.getClass(), "lockedFor");
    }

    public static @Nullable Pgjdbc of(Connection connection) throws SQLException {
        return connection.isWrapperFor(BaseConnection.class)
                ? new Pgjdbc(connection.unwrap(BaseConnection.class))
                : null;
    }

    int processId() {
        return executor.getBackendPID();
    }

    /** A setting that the server or a pooler has told the driver of, by its name in any case. */
    @Nullable
    String reported(String name) {
        return executor.getParameterStatus(name);
    }

    /** Notes what a holder can change on the driver's own connection. */
    void noteOptions() throws SQLException {
        note(true, connection::setFlushCacheOnDeallocate);
        note(connection.getPrepareThreshold(), connection::setPrepareThreshold);
        note(connection.getDefaultFetchSize(), connection::setDefaultFetchSize);
        note(connection.getAutosave(), connection::setAutosave);
        try {
            // In the order in which the driver gained them.
            note(connection.getAdaptiveFetch(), connection::setAdaptiveFetch);
            note(executor.getPreferQueryMode(), executor::setPreferQueryMode);
            note(connection.getQueryTimeout(), connection::setQueryTimeout);
            note(executor.isFlushCacheOnDdl(), executor::setFlushCacheOnDdl);
        } catch (LinkageError older) {
            // What this version lacks, no holder can change.
        }
    }

    private <T> void note(T value, Setter<T> setter) {
        options.add(() -> setter.set(value));
    }

    void restoreOptions() throws SQLException {
        for (Restorer option : options) {
            option.restore();
        }
    }

    /** The driver would take a RESET for a change of the search path, and prepare everything anew. */
    void executeKeepingStatements(PreparedStatement reset) throws SQLException {
        connection.setFlushCacheOnDeallocate(false);
        try {
            reset.execute();
        } finally {
            connection.setFlushCacheOnDeallocate(true);
        }
    }

    void leaveUnnamed(PreparedStatement statement) throws SQLException {
        statement.unwrap(PGStatement.class).setPrepareThreshold(0);
    }

    void dropNotifications() throws SQLException {
        executor.getNotifications();
    }

    boolean isIdle() {
        return executor.getTransactionState() == TransactionState.IDLE;
    }

    boolean hasFailed() {
        return executor.getTransactionState() == TransactionState.FAILED;
    }

    boolean seesTransfers() {
        return copying != null;
    }

    Dialect.@Nullable Transfer openTransfer() {
        Object copy = copying == null ? null : PrivateFields.read(copying, executor);
        if (copy == null) {
            return null;
        }
        return copy instanceof CopyOut ? Dialect.Transfer.FROM_SERVER : Dialect.Transfer.TO_SERVER;
    }

    void cancel() throws SQLException {
        executor.sendQueryCancel();
    }
}
