package dev.exclusivepool.internal.jdbc.handle;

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
    final int effects;

    /** Null unless the statement is prepared. */
    final @Nullable String sql;

    private int batch;
    private @Nullable String lastAdded;
    private boolean readsHoldersObject;
    private @Nullable LentResultSet lastResults;

    LentStatement(LentConnection loan, Statement statement, @Nullable String sql) {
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
    final void brokeInExecution(Throwable failure) {
        loan.broke(
                failure, readsHoldersObject || (failure instanceof Error && !(failure instanceof AbstractMethodError)));
    }

    @Override
    final @Nullable String batchSql() {
        return lastAdded != null ? lastAdded : sql;
    }

    @Override
    public final void addBatch(String sql) throws SQLException {
        super.addBatch(sql);
        lastAdded = sql;
        int added = loan.classify(sql);
        batch = Effects.then(batch, added);
        // Not every driver empties a batch that failed, so its SQL may run later than expected.
        loan.marks |= added & (Effects.DOUBT | Effects.CHANGES | Effects.TRANSACTION_SQL);
    }

    @Override
    public final void clearBatch() throws SQLException {
        super.clearBatch();
        batch = 0;
    }

    @Override
    final int batchEffects() {
        return batch | effects | Effects.BATCH;
    }

    @Override
    final void batchStarts() {
        batch = 0;
    }

    @Override
    final SQLException failed(SQLException failure, int attempted) {
        if (failure instanceof BatchUpdateException partial
                && partial.getUpdateCounts() != null
                && Arrays.stream(partial.getUpdateCounts()).anyMatch(count -> count != EXECUTE_FAILED)) {
            loan.executed(attempted & ~Effects.ENDS);
        }
        return failed(failure);
    }

    @Override
    public final void setQueryTimeout(int seconds) throws SQLException {
        super.setQueryTimeout(seconds);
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
