package dev.exclusivepool.boot.jdbc;

import dev.exclusivepool.PoolException;
import jakarta.persistence.EntityManager;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.Ordered;
import org.springframework.dao.DataAccessException;
import org.springframework.dao.TransientDataAccessResourceException;
import org.springframework.dao.support.PersistenceExceptionTranslator;
import org.springframework.jdbc.datasource.ConnectionHandle;
import org.springframework.orm.jpa.JpaDialect;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.util.ClassUtils;

/** Hibernate takes a statement that got no connection in time for a lost connection, which Spring calls not transient. */
public final class TimeoutTranslator implements PersistenceExceptionTranslator, BeanPostProcessor, Ordered {
    private static final @Nullable ClassLoader LOADER = TimeoutTranslator.class.getClassLoader();
    private static final boolean HAS_JPA = ClassUtils.isPresent("jakarta.persistence.EntityManager", LOADER)
            && ClassUtils.isPresent("org.springframework.orm.jpa.JpaTransactionManager", LOADER);

    @Override
    public @Nullable DataAccessException translateExceptionIfPossible(RuntimeException failure) {
        return failure.getCause() instanceof SQLTransientConnectionException timeout
                        && timeout.getCause() instanceof PoolException
                ? new TransientDataAccessResourceException(String.valueOf(timeout.getMessage()), failure)
                : null;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (HAS_JPA) {
            AtCommit.install(bean, this);
        }
        return bean;
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    /** A transaction manager asks only its dialect about a failure of the flush at the commit. */
    private record AtCommit(JpaDialect dialect, TimeoutTranslator timeouts) implements JpaDialect {
        static void install(Object bean, TimeoutTranslator timeouts) {
            if (bean instanceof JpaTransactionManager manager) {
                manager.setJpaDialect(new AtCommit(manager.getJpaDialect(), timeouts));
            }
        }

        @Override
        public @Nullable DataAccessException translateExceptionIfPossible(RuntimeException failure) {
            DataAccessException timeout = timeouts.translateExceptionIfPossible(failure);
            return timeout != null ? timeout : dialect.translateExceptionIfPossible(failure);
        }

        @Override
        public @Nullable Object beginTransaction(EntityManager manager, TransactionDefinition definition)
                throws SQLException {
            return dialect.beginTransaction(manager, definition);
        }

        @Override
        public @Nullable Object prepareTransaction(EntityManager manager, boolean readOnly, @Nullable String name) {
            return dialect.prepareTransaction(manager, readOnly, name);
        }

        @Override
        public void cleanupTransaction(@Nullable Object data) {
            dialect.cleanupTransaction(data);
        }

        @Override
        public @Nullable ConnectionHandle getJdbcConnection(EntityManager manager, boolean readOnly)
                throws SQLException {
            return dialect.getJdbcConnection(manager, readOnly);
        }

        @Override
        public void releaseJdbcConnection(ConnectionHandle handle, EntityManager manager) throws SQLException {
            dialect.releaseJdbcConnection(handle, manager);
        }
    }
}
