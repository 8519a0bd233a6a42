package dev.exclusivepool.internal.jdbc.handle;

import java.sql.Connection;
import java.sql.SQLException;

/** The base of a handle's {@code DatabaseMetaData}, which like the handle takes a connection only when a call needs one. */
abstract class HandleMetaData {
    final Handle handle;

    HandleMetaData(Handle handle) {
        this.handle = handle;
    }

    public final Connection getConnection() throws SQLException {
        handle.requireOpen();
        return handle;
    }

    /** For the driver's version, whose getters declare no exception. */
    final int unchecked(String name, Holding.Call<Integer> question) {
        try {
            return handle.constant(name, question);
        } catch (SQLException e) {
            throw new IllegalStateException(e.getMessage(), e);
        }
    }

    public final <T> T unwrap(Class<T> type) throws SQLException {
        return handle.use(loan -> Guarded.unwrap(loan, this, loan.driverConnection.getMetaData(), type));
    }

    public final boolean isWrapperFor(Class<?> type) throws SQLException {
        return handle.ask(loan -> Guarded.isWrapperFor(loan, this, loan.driverConnection.getMetaData(), type));
    }
}
