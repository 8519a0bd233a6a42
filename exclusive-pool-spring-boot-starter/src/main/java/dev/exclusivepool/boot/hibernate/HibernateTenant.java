package dev.exclusivepool.boot.hibernate;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.SlotPool;
import dev.exclusivepool.internal.task.TaskPool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import jakarta.persistence.CacheRetrieveMode;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Supplier;
import org.hibernate.Session;
import org.hibernate.SessionEventListener;
import org.hibernate.binder.internal.TenantIdBinder;
import org.hibernate.boot.spi.SessionFactoryOptions;
import org.hibernate.cfg.CacheSettings;
import org.hibernate.context.spi.CurrentTenantIdentifierResolver;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.type.descriptor.java.JavaType;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/** The route's user as Hibernate's tenant, which is part of each cache key and fills {@code @TenantId} columns. */
final class HibernateTenant implements CurrentTenantIdentifierResolver<Object> {
    /** Hibernate wants a tenant for every session. No user has this name. */
    private static final String NOBODY = "";

    private final SlotPool slots;
    private final Supplier<SharedRows> sharedRows;
    private final Supplier<EntityManagerFactory> unit;
    /** That of the {@code @TenantId} columns, known once the factory has opened its first session. */
    private volatile @Nullable JavaType<Object> type;

    HibernateTenant(ExclusiveDataSource dataSource, Supplier<EntityManagerFactory> unit) {
        this.slots = ((TaskPool<?>) dataSource.pool()).slots();
        this.unit = unit;
        this.sharedRows = SingletonSupplier.of(
                () -> new SharedRows(unit.get().unwrap(SessionFactoryImplementor.class), dataSource.sharedObjects()));
    }

    @Override
    public Object resolveCurrentTenantIdentifier() {
        String user = user();
        JavaType<Object> ids = type;
        if (ids == null) {
            try {
                ids = adopt(unit.get().unwrap(SessionFactoryImplementor.class));
            } catch (IllegalStateException stillStarting) {
                // An extension of Hibernate's may open a session before the factory is ready.
                return user;
            }
            type = ids;
        }
        if (ids.getJavaTypeClass().isInstance(user)) {
            return user;
        }
        Object nobody = UUID.class.equals(ids.getJavaTypeClass()) ? new UUID(0, 0) : ids.fromString("-1");
        Object id = user.equals(NOBODY) ? nobody : ids.fromString(user);
        // "007" would otherwise be tenant 7.
        if (!user.equals(NOBODY) && (id.equals(nobody) || !ids.toString(id).equals(user))) {
            throw new IllegalStateException("User '" + user + "' is not the exact spelling of a @TenantId of type "
                    + ids.getJavaTypeClass().getSimpleName());
        }
        return id;
    }

    private synchronized JavaType<Object> adopt(SessionFactoryImplementor factory) {
        RoutedIds.install(factory, this::user);
        return factory.getTenantIdentifierJavaType();
    }

    @Override
    public boolean validateExistingCurrentSessions() {
        return true;
    }

    private String user() {
        return Objects.requireNonNullElse(slots.ambientRoute().userName(), NOBODY);
    }

    private boolean isUnrouted() {
        return !slots.ambientRoute().hasUser()
                && !slots.settings().users().allowUnrouted().getAsBoolean();
    }

    /** Work without a user has the plain login's cache keys, and a hit would never reach the pool that may refuse it. */
    private void requireUser() {
        if (isUnrouted()) {
            slots.resolve(Route.bound());
        }
    }

    /** A session keeps the tenant that it was opened for, so it must not work under another route. */
    void guard(EntityManager manager) {
        if (manager instanceof Session session
                && usesTenant(session.getSessionFactory().unwrap(SessionFactoryImplementor.class))) {
            session.addEventListeners(new Guard(this::user, this::requireUser, user()));
            if (session.getSessionFactory()
                    .unwrap(SessionFactoryImplementor.class)
                    .getSessionFactoryOptions()
                    .isSecondLevelCacheEnabled()) {
                session.addEventListeners(sharedRows.get().forSession());
            }
            if (isUnrouted()) {
                // Its reads go to the pool, which lets it reach shared-objects only.
                session.setProperty(CacheSettings.JAKARTA_SHARED_CACHE_RETRIEVE_MODE, CacheRetrieveMode.BYPASS);
            }
        }
    }

    private static boolean usesTenant(SessionFactoryImplementor factory) {
        SessionFactoryOptions options = factory.getSessionFactoryOptions();
        return options.isSecondLevelCacheEnabled()
                || options.isQueryCacheEnabled()
                || factory.getDefinedFilterNames().contains(TenantIdBinder.FILTER_NAME);
    }

    private record Guard(Supplier<String> user, Runnable requireUser, String openedFor)
            implements SessionEventListener {
        @Override
        public void cacheGetStart() {
            requireUser.run();
            check();
        }

        @Override
        public void jdbcPrepareStatementStart() {
            check();
        }

        private void check() {
            String now = user.get();
            if (!now.equals(openedFor)) {
                throw new IllegalStateException("This EntityManager was opened for " + describe(openedFor)
                        + ", and Hibernate's cache or @TenantId would mix that with " + describe(now)
                        + ". Bind the route before it opens, or set spring.jpa.open-in-view=false");
            }
        }

        private static String describe(String name) {
            return name.equals(NOBODY) ? "no user" : "user '" + name + "'";
        }
    }
}
