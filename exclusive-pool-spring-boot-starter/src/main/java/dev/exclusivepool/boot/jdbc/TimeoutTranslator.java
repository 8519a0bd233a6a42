package dev.exclusivepool.boot.jdbc;

import dev.exclusivepool.PoolException;
import java.sql.SQLTransientConnectionException;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;
import org.springframework.dao.DataAccessException;
import org.springframework.dao.DataAccessResourceFailureException;
import org.springframework.dao.TransientDataAccessResourceException;
import org.springframework.dao.support.PersistenceExceptionTranslator;

/** Hibernate takes a statement that got no connection in time for a lost connection, which Spring calls not transient. */
public final class TimeoutTranslator implements PersistenceExceptionTranslator, Ordered {
    @Override
    public @Nullable DataAccessException translateExceptionIfPossible(RuntimeException failure) {
        // The transaction manager has already translated a failure of the flush at the commit.
        Throwable raw = failure instanceof DataAccessResourceFailureException
                        && failure.getCause() instanceof RuntimeException hibernates
                ? hibernates
                : failure;
        return raw.getCause() instanceof SQLTransientConnectionException timeout
                        && timeout.getCause() instanceof PoolException
                ? new TransientDataAccessResourceException(String.valueOf(timeout.getMessage()), failure)
                : null;
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }
}
