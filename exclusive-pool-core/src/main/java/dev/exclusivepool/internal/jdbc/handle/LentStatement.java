package dev.exclusivepool.internal.jdbc.handle;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BATCH;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DEFINES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNDOABLE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNREAD;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import java.io.InputStream;
import java.io.Reader;
import java.sql.BatchUpdateException;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLNonTransientException;
import java.sql.SQLTransientException;
import java.sql.Statement;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Knows the {@link Effects} of what a statement runs, and takes the steps that they call for before and after it. */
class LentStatement extends StatementDelegate {
    private static final int MAY_BE_WRITE = WRITES | DOUBT | MAY_WRITE;

    /** Those of the prepared SQL. */
    private final int effects;

    /** Null unless the statement is prepared. */
    private final @Nullable String sql;

    private int batch;
    private @Nullable String lastAdded;
    private boolean readsHoldersObject;
    private @Nullable LentResultSet lastResults;

    LentStatement(Loan loan, Statement statement, @Nullable String sql) {
        super(loan, statement);
        this.sql = sql;
        this.effects = classify(sql);
    }

    /** Notes a parameter, such as a stream, whose code the driver may run halfway through a message to the server. */
    final <T extends @Nullable Object> T bound(T value) {
        readsHoldersObject |= value instanceof InputStream
                || value instanceof Reader
                || (value != null && value.getClass().getClassLoader() != null);
        return value;
    }

    @Override
    public final void addBatch(String sql) throws SQLException {
        loan.handle.lock.lock();
        try {
            loan.enter();
            checkReach(sql);
        } finally {
            loan.handle.lock.unlock();
        }
        super.addBatch(sql);
        lastAdded = sql;
        int added = classify(sql);
        batch = Effects.then(batch, added);
        // Not every driver empties a batch that failed, so its SQL may run later than expected.
        loan.effects |= added & (DOUBT | CHANGES | TRANSACTION_SQL);
    }

    @Override
    public final void clearBatch() throws SQLException {
        super.clearBatch();
        batch = 0;
    }

    @Override
    final <T extends @Nullable Object> T run(@Nullable String text, Route.Call<T, SQLException> execution)
            throws SQLException {
        return run(text, false, execution);
    }

    @Override
    final <T> T runBatch(Route.Call<T, SQLException> execution) throws SQLException {
        return run(null, true, execution);
    }

    /** {@code text}: null for the prepared SQL or the batch. */
    private <T extends @Nullable Object> T run(
            @Nullable String text, boolean isBatch, Route.Call<T, SQLException> execution) throws SQLException {
        loan.handle.lock.lock();
        try {
            int does = isBatch ? batch | effects | BATCH : text != null ? classify(text) : effects;
            beforeExecution(does, text != null ? text : isBatch && lastAdded != null ? lastAdded : sql);
            // A batch that the pool refuses stays in the driver, so it is forgotten only once it may run.
            batch = isBatch ? 0 : batch;
            return execute(does, execution);
        } finally {
            loan.handle.lock.unlock();
        }
    }

    private <T extends @Nullable Object> T execute(int does, Route.Call<T, SQLException> execution)
            throws SQLException {
        boolean succeeded = false;
        try {
            T result = execution.call();
            loan.transaction.executed(does);
            succeeded = true;
            return result;
        } catch (SQLException e) {
            if (e instanceof BatchUpdateException partial
                    && partial.getUpdateCounts() != null
                    && Arrays.stream(partial.getUpdateCounts()).anyMatch(count -> count != EXECUTE_FAILED)) {
                loan.transaction.executed(does & ~ENDS);
            }
            throw failed(e);
        } catch (Throwable e) {
            loan.broke(e, readsHoldersObject || (e instanceof Error && !(e instanceof AbstractMethodError)));
            throw e;
        } finally {
            afterExecution(does, succeeded);
        }
    }

    private int classify(@Nullable String sql) {
        // The session's state may be the next holder's by now.
        return sql == null || loan.hasEnded() ? 0 : loan.session.state.effectsOf(sql);
    }

    private void beforeExecution(int does, @Nullable String sql) throws SQLException {
        loan.enter();
        loan.checkRoute();
        if ((does & LOOKS_BACK) != 0 && !loan.hasRun && loan.handle.hasRunElsewhere) {
            throw new SQLNonTransientException(
                    "This SQL asks about the statement before it, whose connection has gone on to serve others. Run"
                            + " both in one transaction, or set hold to until-close",
                    "55000");
        }
        if ((does & LOOKS_BACK) == 0 && !loan.isFresh()) {
            throw new SQLTransientException(
                    "This statement was prepared on " + loan.session.login.node()
                            + ", a standby that has fallen behind. Prepare it again",
                    "40001");
        }
        checkReach(sql);
        try {
            loan.session.state.beforeExecution(does, loan.effects | loan.transaction.effects());
            if ((does & (DOUBT | MAY_WRITE)) != 0 && (does & LOOKS_BACK) == 0) {
                loan.beforeUnseenWrite();
            }
        } catch (SQLException e) {
            throw loan.failed(e);
        }
        loan.mayWrite(does);
        loan.beforeTenantSql(does);
        if (loan.hasEnded()) {
            // Another thread has closed the handle meanwhile.
            throw loan.refusal();
        }
        // Even SQL that fails may have done a part of its work.
        loan.effects |= does & (Loan.UNSEEN | DRAWS_KEY | UNDOABLE | UNREAD);
        // SQL that ends a transaction does not show what it wrote before that.
        loan.transaction.mayCommitWrites |= (does & (MAY_BE_WRITE | DEFINES | ENDS)) != 0;
        loan.hasRun = true;
        loan.session.activity.executing(sql);
        loan.session.running = driverStatement;
    }

    /** Throws if the SQL could reach rows that are not its user's. */
    private void checkReach(@Nullable String sql) throws SQLException {
        String tenant = loan.route.userName();
        try {
            if (sql != null && loan.isUnrouted) {
                loan.session.isolation.unrouted(sql);
            } else if (sql != null && tenant != null) {
                loan.session.isolation.asTenant(sql, tenant, loan.session.state.hasDefined());
            }
        } catch (SQLException e) {
            throw loan.failed(e);
        }
    }

    private void afterExecution(int does, boolean succeeded) throws SQLException {
        Statement statement = loan.session.running;
        loan.session.running = null;
        loan.session.activity.inTransaction = loan.transaction.isExplicit();
        loan.mayBeStale = true;
        try {
            if (succeeded && statement != null && serverReportsChange(statement)) {
                loan.effects |= DOUBT;
                loan.session.tenancy.forget();
            }
            loan.afterTenantSql(succeeded);
        } finally {
            if (!loan.transaction.isExplicit() || (does & (ENDS | TRANSACTION_SQL | DEFINES)) != 0) {
                loan.transaction.noteCommit();
            }
            loan.mayHaveCommitted();
        }
    }

    /** The statement has succeeded, so a failure to read the report must not fail it. */
    private boolean serverReportsChange(Statement statement) {
        try {
            return loan.session.state.executed(statement);
        } catch (SQLException e) {
            loan.session.noteSpent();
            return true;
        }
    }

    /** Gives a new statement its user's timeout. */
    final LentStatement limited() throws SQLException {
        if (loan.session.statementTimeout > 0) {
            setQueryTimeout(0);
        }
        return this;
    }

    @Override
    public final void setQueryTimeout(int seconds) throws SQLException {
        int limit = loan.session.statementTimeout;
        super.setQueryTimeout(limit > 0 && (seconds == 0 || seconds > limit) ? limit : seconds);
        if (loan.session.defaults.has(Setting.QUERY_TIMEOUT)) {
            loan.changedSettings |= Setting.QUERY_TIMEOUT.bit;
        }
    }

    @Override
    public final void cancel() throws SQLException {
        loan.session.canceller.cancelForHolder(loan, driverStatement);
    }

    /** These close with the statement, so the loan need not track them. */
    @Override
    @SuppressWarnings("ReferenceEquality")
    final @Nullable ResultSet results(@Nullable ResultSet results) {
        if (results == null) {
            return null;
        }
        if (lastResults == null || lastResults.driverResultSet != results) {
            lastResults = new LentResultSet(loan, results, this);
        }
        // A driver may reopen the same object for the next execution.
        lastResults.closed = false;
        return lastResults;
    }

    @Override
    final void closeInDriver() throws SQLException {
        driverStatement.close();
    }

    @Override
    final boolean isClosedInDriver() throws SQLException {
        return driverStatement.isClosed();
    }
}
