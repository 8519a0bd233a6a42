package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import java.io.InputStream;
import java.io.Reader;
import java.sql.BatchUpdateException;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Knows the {@link Effects} of what a statement is about to run. */
class LentStatement extends StatementDelegate {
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
        this.effects = loan.classify(sql);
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
            loan.checkReach(sql);
        } finally {
            loan.handle.lock.unlock();
        }
        super.addBatch(sql);
        lastAdded = sql;
        int added = loan.classify(sql);
        batch = Effects.then(batch, added);
        // Not every driver empties a batch that failed, so its SQL may run later than expected.
        loan.effects |= added & (Effects.DOUBT | Effects.CHANGES | Effects.TRANSACTION_SQL);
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
            int does = isBatch ? batch | effects | Effects.BATCH : text != null ? loan.classify(text) : effects;
            loan.beforeExecution(
                    does, driverStatement, text != null ? text : isBatch && lastAdded != null ? lastAdded : sql);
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
                loan.transaction.executed(does & ~Effects.ENDS);
            }
            throw failed(e);
        } catch (Throwable e) {
            loan.broke(e, readsHoldersObject || (e instanceof Error && !(e instanceof AbstractMethodError)));
            throw e;
        } finally {
            loan.afterExecution(does, succeeded);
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
