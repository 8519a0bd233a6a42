package dev.exclusivepool.boot.hibernate;

import dev.exclusivepool.boot.lifecycle.DataSourceBeans;
import dev.exclusivepool.internal.jdbc.handle.Handle;
import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.hibernate.boot.Metadata;
import org.hibernate.boot.spi.BootstrapContext;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.event.service.spi.EventListenerRegistry;
import org.hibernate.event.spi.ClearEvent;
import org.hibernate.event.spi.ClearEventListener;
import org.hibernate.event.spi.DeleteContext;
import org.hibernate.event.spi.DeleteEvent;
import org.hibernate.event.spi.DeleteEventListener;
import org.hibernate.event.spi.EventSource;
import org.hibernate.event.spi.EventType;
import org.hibernate.event.spi.LoadEvent;
import org.hibernate.event.spi.LoadEventListener;
import org.hibernate.event.spi.LoadEventListener.LoadType;
import org.hibernate.event.spi.MergeContext;
import org.hibernate.event.spi.MergeEvent;
import org.hibernate.event.spi.MergeEventListener;
import org.hibernate.event.spi.PersistContext;
import org.hibernate.event.spi.PersistEvent;
import org.hibernate.event.spi.PersistEventListener;
import org.hibernate.event.spi.PostLoadEvent;
import org.hibernate.event.spi.PostLoadEventListener;
import org.hibernate.integrator.spi.Integrator;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionProxy;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/**
 * Refuses work on an entity under a route for another user or node than its transaction's. Hibernate sends no SQL until
 * it flushes, by when that route may have ended, so the pool alone would not see it. Public only for the service loader.
 */
public final class EntityRouteCheck implements Integrator {
    @Override
    public void integrate(Metadata metadata, BootstrapContext bootstrap, SessionFactoryImplementor factory) {
        boolean ours = bootstrap.getConfigurationService().getSettings().values().stream()
                .anyMatch(value -> value instanceof DataSource source
                        && (source instanceof AbstractRoutingDataSource || DataSourceBeans.unwrap(source) != null));
        if (ours) {
            Listener listener = new Listener();
            EventListenerRegistry listeners = factory.getEventListenerRegistry();
            listeners.prependListeners(EventType.PERSIST, listener);
            listeners.prependListeners(EventType.MERGE, listener);
            listeners.prependListeners(EventType.DELETE, listener);
            listeners.prependListeners(EventType.LOAD, listener);
            listeners.prependListeners(EventType.POST_LOAD, listener);
            listeners.appendListeners(EventType.CLEAR, listener);
        }
    }

    private static final class Listener
            implements PersistEventListener,
                    MergeEventListener,
                    DeleteEventListener,
                    LoadEventListener,
                    PostLoadEventListener,
                    ClearEventListener {
        @Override
        public void onPersist(PersistEvent event) {
            check(event.getSession());
        }

        @Override
        public void onPersist(PersistEvent event, PersistContext cascade) {}

        @Override
        public void onMerge(MergeEvent event) {
            check(event.getSession());
        }

        @Override
        public void onMerge(MergeEvent event, MergeContext cascade) {}

        @Override
        public void onDelete(DeleteEvent event) {
            check(event.getSession());
        }

        @Override
        public void onDelete(DeleteEvent event, DeleteContext cascade) {}

        /** An entity that the session has already is found without SQL. A read alone is not worth a handle, though. */
        @Override
        public void onLoad(LoadEvent event, LoadType type) {
            var logical = event.getSession().getJdbcCoordinator().getLogicalConnection();
            if (logical.isPhysicallyConnected() && !(logical.getPhysicalConnection() instanceof ConnectionProxy)) {
                check(event.getSession());
            }
        }

        /** A connection that is fetched lazily is borrowed here, which ties the transaction to this route. */
        private static void check(EventSource session) {
            if (!session.isTransactionInProgress()) {
                return;
            }
            try {
                Handle handle = handleOf(session);
                if (handle != null) {
                    handle.checkRoute();
                    handle.keepRoute(true);
                }
            } catch (SQLException refusal) {
                throw convert(session, refusal);
            }
        }

        @Override
        public void onPostLoad(PostLoadEvent event) {
            keepRoute(event.getSession(), true);
        }

        @Override
        public void onClear(ClearEvent event) {
            keepRoute(event.getSession(), false);
        }

        /** The session would answer another user's queries with these entities, and flush them as that user. */
        private static void keepRoute(@Nullable EventSource session, boolean hasEntities) {
            if (session == null
                    || !session.getJdbcCoordinator().getLogicalConnection().isPhysicallyConnected()) {
                return;
            }
            try {
                Handle handle = handleOf(session);
                if (handle != null) {
                    handle.keepRoute(hasEntities);
                }
            } catch (SQLException failure) {
                throw convert(session, failure);
            }
        }

        private static @Nullable Handle handleOf(EventSource session) throws SQLException {
            Connection connection =
                    session.getJdbcCoordinator().getLogicalConnection().getPhysicalConnection();
            return connection.isWrapperFor(Handle.class) ? connection.unwrap(Handle.class) : null;
        }

        private static RuntimeException convert(EventSource session, SQLException refusal) {
            return session.getJdbcServices()
                    .getSqlExceptionHelper()
                    .convert(refusal, "An entity was used outside its transaction's route");
        }
    }
}
