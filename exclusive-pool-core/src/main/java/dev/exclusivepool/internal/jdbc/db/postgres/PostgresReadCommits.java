package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.db.ReadCommits;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.QueryExecutorBase;
import org.postgresql.core.TransactionState;

/** Writes the COMMIT past pgjdbc, through the {@link Prelude}, and tells the driver that the transaction has ended. */
final class PostgresReadCommits implements ReadCommits {
    private final QueryExecutorBase executor;
    private @Nullable Prelude prelude;
    private boolean tried;

    private PostgresReadCommits(QueryExecutorBase executor) {
        this.executor = executor;
    }

    /** A driver that wraps pgjdbc must see each commit. */
    static ReadCommits of(Connection connection) {
        return connection instanceof BaseConnection own && own.getQueryExecutor() instanceof QueryExecutorBase executor
                ? new PostgresReadCommits(executor)
                : NONE;
    }

    @Override
    public boolean send() throws SQLException {
        if (executor.getTransactionState() != TransactionState.OPEN) {
            return false;
        }
        if (!tried) {
            tried = true;
            prelude = DriverStreams.intercept(executor);
        }
        try {
            if (prelude == null || !prelude.commit()) {
                return false;
            }
        } catch (IOException e) {
            executor.abort();
            throw new SQLException("The commit could not be sent", "08006", e);
        }
        executor.setTransactionState(TransactionState.IDLE);
        return true;
    }

    @Override
    public boolean dropAnswer() {
        try {
            return prelude != null && prelude.dropAnswer();
        } catch (IOException e) {
            return false;
        }
    }
}
