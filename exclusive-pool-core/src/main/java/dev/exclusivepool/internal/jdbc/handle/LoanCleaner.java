package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Route;
import dev.exclusivepool.Session.Condition;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.session.SessionState;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;

/** Ends a loan on its connection, with no more round trips than the loan's marks call for. */
final class LoanCleaner implements SessionState.Resident {
    /** Reading a large catalog takes longer than a check may. */
    private static final int UPKEEP_TIMEOUTS = 3;

    private final JdbcSession session;
    private final Connection connection;
    private final Dialect dialect;
    private final SessionState state;
    private final Duration timeout;

    LoanCleaner(JdbcSession session, Duration timeout) {
        this.session = session;
        this.connection = session.connection;
        this.dialect = session.dialect;
        this.state = session.state;
        this.timeout = timeout;
    }

    /** Makes the connection fit for the next holder, or marks it unfit. Says whether a task's writes were lost. */
    boolean clean(Loan loan) {
        boolean leftSomething = state.endLoan(loan.effects | loan.transaction.effects(), loan.unwrapped);
        if (session.isInUse() || session.isBeingCancelledByHolder()) {
            // A cancel that is still on its way could hit the next holder.
            session.noteSpent();
        }
        if (session.condition() != Condition.REUSABLE) {
            return loan.isTask() && mayHaveWritten(loan) && loan.transaction.isExplicit();
        }
        boolean plain = !needsRollback(loan)
                && loan.changedSettings == 0
                && !loan.resources.areOpen()
                && !leftSomething
                && session.modes.mayStay(Setting.READ_ONLY)
                && session.modes.mayStay(Setting.ISOLATION)
                && !(dialect.isBehindPooler() && session.modes.isChanged(Setting.ISOLATION));
        if (!plain) {
            return cleanThoroughly(loan);
        }
        try {
            if (dialect.isBehindPooler()) {
                // With some options the driver sets it in a session that other clients get.
                session.modes.reconcile(Setting.READ_ONLY, null);
            }
            connection.clearWarnings();
        } catch (SQLException | RuntimeException e) {
            noteUnclean(e);
        }
        return false;
    }

    private static boolean needsRollback(Loan loan) {
        return loan.hasUnseenWork()
                || loan.transaction.mayBeOpen()
                || (loan.lentValues && loan.transaction.isExplicit());
    }

    private static boolean mayHaveWritten(Loan loan) {
        return loan.transaction.wrote || loan.transaction.mayHaveWritten;
    }

    private boolean cleanThoroughly(Loan loan) {
        // A driver's object can write after the last commit. Counters cannot tell that from a write before it.
        boolean mayLose = mayHaveWritten(loan) || (loan.unwrapped && !dialect.countsWrites());
        boolean asks = loan.isTask() && mayLose && needsRollback(loan);
        // What stands if the server cannot be asked.
        boolean lostWrites = asks && loan.transaction.isExplicit();
        boolean clean = false;
        // An interrupt that was meant for the holder's work would break the driver's I/O.
        boolean interrupted = Thread.interrupted();
        try {
            Dialect.Transfer transfer = loan.unwrapped ? dialect.openTransfer() : null;
            if (transfer != null) {
                return asks
                        && (transfer == Dialect.Transfer.TO_SERVER
                                || (loan.transaction.wrote && loan.transaction.isExplicit()));
            }
            int changed = loan.changedSettings | session.modes.handOver() | session.limit(timeout);
            loan.resources.closeAll();
            if (session.running != null) {
                // Another of the holder's threads got in before its statement closed, and could run after the rollback.
                return lostWrites;
            }
            if (asks) {
                lostWrites = dialect.hasUncommittedWrites(loan.transaction.wrote, loan.transaction.isExplicit());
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

    /** Before a loan, undoes what only now turns out to need it. False if the connection is spent instead. */
    boolean catchUp(Route route) {
        if (!state.beginLoan(route.userName())) {
            return true;
        }
        boolean clean = false;
        boolean interrupted = Thread.interrupted();
        try {
            clean = state.restoreNow(session.modes.handOver() | session.limit(timeout), this);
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
        return clean;
    }

    /** Throws if the connection must not be lent again. */
    void upkeep() throws SQLException {
        if (!state.upkeep(session.modes.handOver() | session.limit(timeout.multipliedBy(UPKEEP_TIMEOUTS)), this)) {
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
