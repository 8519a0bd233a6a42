package dev.exclusivepool.boot;

import dev.exclusivepool.PoolException;
import java.sql.SQLTransientConnectionException;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;
import org.springframework.dao.DataAccessException;
import org.springframework.dao.TransientDataAccessResourceException;
import org.springframework.dao.support.PersistenceExceptionTranslator;

/** Hibernate takes a statement that got no connection in time for a lost connection, which Spring calls not transient. */
final class TimeoutTranslator implements PersistenceExceptionTranslator, Ordered {
    @Override
    public @Nullable DataAccessException translateExceptionIfPossible(RuntimeException failure) {
        return failure.getCause() instanceof SQLTransientConnectionException timeout
                        && timeout.getCause() instanceof PoolException
                ? new TransientDataAccessResourceException(String.valueOf(timeout.getMessage()), failure)
                : null;
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }
}
