package dev.exclusivepool.internal.jdbc.handle;

import java.sql.Array;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Wrapper;
import org.jspecify.annotations.Nullable;

/** Stands in for an object of the driver's that can reach the connection, and works only while the loan runs. */
abstract class Guarded {
    final Loan loan;
    final Object driverObject;

    Guarded(Loan loan, Object driverObject) {
        this.loan = loan;
        this.driverObject = driverObject;
    }

    final void enter() throws SQLException {
        if (loan.hasEnded()) {
            throw loan.refusal();
        }
        // Any call may begin a transaction, as pgjdbc's setBlob does on a statement that has outlived a commit.
        loan.transaction.called = true;
    }

    final SQLException failed(SQLException failure) {
        return loan.failed(failure);
    }

    @Nullable
    ResultSet results(@Nullable ResultSet results) {
        return loan.results(results);
    }

    public final <T> T unwrap(Class<T> type) throws SQLException {
        return unwrap(loan, this, (Wrapper) driverObject, type);
    }

    public final boolean isWrapperFor(Class<?> type) throws SQLException {
        return isWrapperFor(loan, this, (Wrapper) driverObject, type);
    }

    /** The driver's text, since that is how some drivers read an array that is not their own. */
    @Override
    public final String toString() {
        return loan.hasEnded() && !(this instanceof Array) ? "(closed)" : driverObject.toString();
    }

    /** As on HikariCP, even a JDBC interface gives the driver's object, which callers then cast. */
    static <T> T unwrap(Loan loan, Object guard, Wrapper driverObject, Class<T> type) throws SQLException {
        loan.enter();
        if (type.isInstance(guard) && !type.isInstance(driverObject)) {
            return type.cast(guard);
        }
        T unwrapped = type.isInstance(driverObject) ? type.cast(driverObject) : driverObject.unwrap(type);
        loan.beforeUnwrap();
        return unwrapped;
    }

    static boolean isWrapperFor(Loan loan, Object guard, Wrapper driverObject, Class<?> type) throws SQLException {
        loan.enter();
        return type.isInstance(guard) || type.isInstance(driverObject) || driverObject.isWrapperFor(type);
    }
}
