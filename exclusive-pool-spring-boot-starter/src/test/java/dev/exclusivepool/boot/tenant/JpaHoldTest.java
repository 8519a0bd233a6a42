package dev.exclusivepool.boot.tenant;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.springframework.orm.jpa.SharedEntityManagerCreator.createSharedEntityManager;

import dev.exclusivepool.PoolException;
import dev.exclusivepool.Route;
import dev.exclusivepool.boot.tenant.HibernateTenantsTest.Item;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Sql;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import java.sql.Connection;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.dao.TransientDataAccessException;
import org.springframework.dao.support.PersistenceExceptionTranslationInterceptor;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** An EntityManager that stays open, as under open-in-view, over a connection that serves others meanwhile. */
class JpaHoldTest {
    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withUserConfiguration(Apps.Pools.class, HibernateTenantsTest.Jpa.class)
            .withBean(PersistenceManagedTypes.class, () -> PersistenceManagedTypes.of(Item.class.getName()))
            .withPropertyValues(
                    "exclusive.pool.url=jdbc:h2:mem:", "exclusive.pool.count=1", "spring.jpa.hibernate.ddl-auto=none");

    @Test
    void aTransactionUnderAnotherRouteWorksUnlessTheFormersEntitiesAreThere() {
        runner.withPropertyValues("exclusive.pool.shared-login.schema={user}").run(app -> {
            for (String tenant : new String[] {"A", "B"}) {
                Route.defaultUser()
                        .run(() -> app.getBean(JdbcTemplate.class)
                                .execute("create schema %1$s; create table %1$s.item (id, name) as values (1, '%1$s')"
                                        .formatted(tenant)));
            }
            EntityManagerFactory factory = app.getBean(EntityManagerFactory.class);
            TransactionTemplate transaction = new TransactionTemplate(new JpaTransactionManager(factory));
            try (EntityManager manager = factory.createEntityManager()) {
                TransactionSynchronizationManager.bindResource(factory, new EntityManagerHolder(manager));
                Route.Call<String, RuntimeException> name =
                        () -> transaction.execute(status -> manager.createQuery("select name from Item", String.class)
                                .getSingleResult());
                Route.Call<String, RuntimeException> entity = () -> transaction.execute(
                        status -> manager.createQuery("from Item", Item.class).getSingleResult().name);

                assertThat(Route.user("A").call(name)).isEqualTo("A");

                assertThat(Route.user("B").call(entity)).isEqualTo("B");
                assertThatThrownBy(() -> Route.user("A").call(entity)).hasStackTraceContaining("issued under a route");
                manager.clear();
                assertThat(Route.user("A").call(entity)).isEqualTo("A");
            } finally {
                TransactionSynchronizationManager.unbindResource(factory);
            }
        });
    }

    @Test
    void aTimeoutAtAStatementIsTransientThroughJdbcAndJpa() {
        runner.withPropertyValues("exclusive.pool.connection-timeout=1s").run(app -> {
            try (Connection ignored = Sql.hold(app.getBean(ExclusiveDataSource.class));
                    EntityManager manager =
                            app.getBean(EntityManagerFactory.class).createEntityManager()) {
                assertThatThrownBy(() -> app.getBean(JdbcTemplate.class).execute("select 1"))
                        .isInstanceOf(TransientDataAccessException.class);
                // As Spring Data advises a repository.
                ProxyFactory repository = new ProxyFactory((Runnable) () -> manager.find(Item.class, 1));
                repository.addAdvice(new PersistenceExceptionTranslationInterceptor(app));
                assertThatThrownBy(((Runnable) repository.getProxy())::run)
                        .isInstanceOf(TransientDataAccessException.class);
                // A service's own transaction. An entity with an assigned id needs no SQL before the commit.
                EntityManager shared = createSharedEntityManager(app.getBean(EntityManagerFactory.class));
                assertThatThrownBy(() -> new TransactionTemplate(app.getBean(JpaTransactionManager.class))
                                .executeWithoutResult(status -> shared.persist(new Item())))
                        .isInstanceOf(TransientDataAccessException.class)
                        .hasRootCauseInstanceOf(PoolException.class);
            }
        });
    }
}
