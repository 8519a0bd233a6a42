package dev.exclusivepool.internal.jdbc.handle;

import static dev.exclusivepool.internal.jdbc.handle.Loan.AUTO_COMMIT_FLIPPED;
import static dev.exclusivepool.internal.jdbc.handle.Loan.MAY_HAVE_WRITTEN;
import static dev.exclusivepool.internal.jdbc.handle.Loan.UNFINISHED;
import static dev.exclusivepool.internal.jdbc.handle.Loan.UNWRAPPED;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;

import dev.exclusivepool.Session.Condition;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.net.Database;
import dev.exclusivepool.internal.jdbc.session.SessionState;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;

/** Ends a loan on its connection, with no more round trips than the loan's marks call for. */
final class LoanCleaner implements SessionState.Resident {
    /** The marks after which the session or its transaction may not be as the driver's setters left it. */
    private static final int UNSEEN = CHANGES | DOUBT | TRANSACTION_SQL | UNWRAPPED;
    /** Reading a large catalog takes longer than a check may. */
    private static final int UPKEEP_TIMEOUTS = 3;

    private final JdbcSession session;
    private final Connection connection;
    private final Dialect dialect;
    private final SessionState state;
    private final Database database;
    private final Duration timeout;

    LoanCleaner(JdbcSession session, Database database, Duration timeout) {
        this.session = session;
        this.connection = session.connection;
        this.dialect = session.dialect;
        this.state = session.state;
        this.database = database;
        this.timeout = timeout;
    }

    /** Makes the connection fit for the next holder, or marks it unfit. Says whether a task's writes were lost. */
    boolean clean(Loan loan) {
        boolean leftSomething = state.endLoan(loan.marks, loan.has(UNWRAPPED));
        if (session.isInUse() || session.isBeingCancelledByHolder()) {
            // A cancel that is still on its way could hit the next holder.
            session.noteSpent();
        }
        if (session.condition() != Condition.REUSABLE) {
            return loan.isTask() && loan.has(WRITES | MAY_HAVE_WRITTEN) && loan.inTransaction();
        }
        boolean plain = !loan.has(UNSEEN | AUTO_COMMIT_FLIPPED)
                && loan.changedSettings == 0
                && !loan.hasResources()
                && (session.autoCommit || !needsRollback(loan))
                && !leftSomething;
        if (!plain) {
            return cleanThoroughly(loan);
        }
        try {
            connection.clearWarnings();
        } catch (SQLException | RuntimeException e) {
            noteUnclean(e);
        }
        return false;
    }

    private boolean needsRollback(Loan loan) {
        return loan.has(UNSEEN) || (!loan.isAutoCommit() && (loan.has(UNFINISHED) || dialect.tracksTransactions()));
    }

    private boolean cleanThoroughly(Loan loan) {
        // A driver's object can write after the last commit. MySQL's counters cannot tell that from a write before it.
        int mayLose = WRITES | MAY_HAVE_WRITTEN | (database.speaksMySql() ? 0 : UNWRAPPED);
        boolean asks = loan.isTask() && loan.has(mayLose) && needsRollback(loan);
        // What stands if the server cannot be asked.
        boolean lostWrites = asks && loan.inTransaction();
        boolean clean = false;
        // An interrupt that was meant for the holder's work would break the driver's I/O.
        boolean interrupted = Thread.interrupted();
        try {
            Dialect.Transfer transfer = loan.has(UNWRAPPED) ? dialect.openTransfer() : null;
            if (transfer != null) {
                return asks && (transfer == Dialect.Transfer.TO_SERVER || (loan.has(WRITES) && loan.inTransaction()));
            }
            int changed = loan.changedSettings | session.limit(timeout);
            loan.closeResources();
            if (session.running != null) {
                // Another of the holder's threads got in before its statement closed, and could run after the rollback.
                return lostWrites;
            }
            if (asks) {
                lostWrites = dialect.hasUncommittedWrites(loan.has(WRITES), loan.inTransaction());
            }
            if (needsRollback(loan)) {
                dialect.rollBack();
            }
            clean = state.restore(changed, this);
            session.removeLimit();
        } catch (SQLException | RuntimeException e) {
            noteUnclean(e);
        } finally {
            if (!clean) {
                session.noteSpent();
            }
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
        return lostWrites;
    }

    /** Throws if the connection must not be lent again. */
    void upkeep() throws SQLException {
        if (!state.upkeep(session.limit(timeout.multipliedBy(UPKEEP_TIMEOUTS)), this)) {
            throw new SQLException("The session could not be restored");
        }
        session.removeLimit();
    }

    @Override
    public void leave() throws SQLException {
        session.tenancy.enter(null);
    }

    @Override
    public void forget() {
        session.tenancy.forget();
    }

    private void noteUnclean(Exception failure) {
        session.noteSpent();
        if (failure instanceof SQLException sql) {
            session.noteFailure(sql);
        }
        session.log("could not be cleaned, and is closed", failure);
    }
}
