package dev.exclusivepool.internal.jdbc.handle;

import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** A statement or result set, which the pool closes if the holder has not. */
abstract class Resource extends Guarded {
    /** The next in the loan's list. */
    @Nullable
    Resource older;

    boolean closed;

    Resource(Loan loan, Object driverObject) {
        super(loan, driverObject);
    }

    abstract void closeInDriver() throws SQLException;

    abstract boolean isClosedInDriver() throws SQLException;

    public final void close() throws SQLException {
        if (closed || loan.hasEnded() || loan.session.isHalted()) {
            return;
        }
        try {
            closeInDriver();
        } catch (SQLException e) {
            throw failed(e);
        } catch (Throwable e) {
            loan.broke(e, false);
            throw e;
        }
        closed = true;
        // Another of the holder's threads may be in a statement, which then keeps the loan anyway.
        if (loan.handle.lock.tryLock()) {
            // A procedure may have written after the rows that it streamed.
            if (!loan.hasEnded()) {
                loan.mayHaveCommitted();
            }

            loan.handle.settleAndUnlock();
        }
    }

    public final boolean isClosed() throws SQLException {
        return closed || loan.hasEnded() || isClosedInDriver();
    }

    final boolean isOpen() {
        try {
            return !isClosed();
        } catch (SQLException e) {
            return true;
        }
    }
}
