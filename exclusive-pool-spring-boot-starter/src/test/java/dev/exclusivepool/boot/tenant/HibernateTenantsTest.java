package dev.exclusivepool.boot.tenant;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.Route;
import jakarta.persistence.ElementCollection;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;
import jakarta.persistence.IdClass;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.hibernate.SessionFactory;
import org.hibernate.annotations.Cache;
import org.hibernate.annotations.CacheConcurrencyStrategy;
import org.hibernate.annotations.TenantId;
import org.hibernate.boot.spi.SessionFactoryOptions;
import org.hibernate.cache.cfg.spi.DomainDataRegionBuildingContext;
import org.hibernate.cache.cfg.spi.DomainDataRegionConfig;
import org.hibernate.cache.spi.support.DomainDataStorageAccess;
import org.hibernate.cache.spi.support.RegionFactoryTemplate;
import org.hibernate.cache.spi.support.StorageAccess;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;

class HibernateTenantsTest {
    private static ApplicationContextRunner with(Class<?> entity, String... properties) {
        return new ApplicationContextRunner()
                .withUserConfiguration(Apps.Pools.class, Jpa.class)
                .withBean(PersistenceManagedTypes.class, () -> PersistenceManagedTypes.of(entity.getName()))
                .withPropertyValues("exclusive.pool.url=jdbc:h2:mem:")
                .withPropertyValues(properties);
    }

    private static <T> T as(Route route, EntityManagerFactory factory, Function<EntityManager, T> work) {
        return route.call(() -> {
            try (EntityManager manager = factory.createEntityManager()) {
                manager.getTransaction().begin();
                try {
                    return work.apply(manager);
                } finally {
                    manager.getTransaction().commit();
                }
            }
        });
    }

    @Test
    void theSecondLevelAndQueryCachesKeepTenantsApart() {
        with(
                        Item.class,
                        "exclusive.pool.shared-login.schema={user}",
                        "spring.jpa.hibernate.ddl-auto=none",
                        "spring.jpa.properties.hibernate.cache.region.factory_class=" + MapRegions.class.getName(),
                        "spring.jpa.properties.hibernate.cache.use_query_cache=true",
                        "spring.jpa.properties.hibernate.generate_statistics=true")
                .run(app -> {
                    EntityManagerFactory factory = app.getBean(EntityManagerFactory.class);
                    for (String tenant : List.of("ACME", "GLOBEX")) {
                        Route.defaultUser()
                                .run(() -> app.getBean(JdbcTemplate.class)
                                        .execute(
                                                "create schema %1$s; create table %1$s.item (id, name) as values (1, '%1$s')"
                                                        .formatted(tenant)));
                    }

                    for (String tenant : List.of("ACME", "GLOBEX", "ACME", "GLOBEX")) {
                        List<String> names = as(
                                Route.user(tenant),
                                factory,
                                manager -> List.of(
                                        manager.find(Item.class, 1).name,
                                        manager.createQuery("select name from Item", String.class)
                                                .setHint("org.hibernate.cacheable", true)
                                                .getSingleResult()));
                        assertThat(names).containsExactly(tenant, tenant);
                    }
                    var statistics = factory.unwrap(SessionFactory.class).getStatistics();
                    assertThat(statistics.getSecondLevelCacheHitCount()).isEqualTo(2);
                    assertThat(statistics.getQueryCacheHitCount()).isEqualTo(2);

                    Route.defaultUser()
                            .run(() -> app.getBean(JdbcTemplate.class)
                                    .execute("create table item (id, name) as values (1, 'plain')"));
                    String cached = as(Route.defaultUser(), factory, manager -> manager.find(Item.class, 1).name);
                    assertThat(cached).isEqualTo("plain");
                    try (EntityManager anonymous = factory.createEntityManager()) {
                        assertThatThrownBy(() -> anonymous.find(Item.class, 1)).hasMessageContaining("names none");
                    }

                    try (EntityManager openInView = Route.user("ACME").call(factory::createEntityManager)) {
                        assertThatThrownBy(() -> Route.user("GLOBEX").call(() -> openInView.find(Item.class, 1)))
                                .hasMessageContaining("opened for user 'ACME'");
                    }
                });
    }

    @Test
    void aChangeToASharedRowReachesEveryUsersCache() {
        with(
                        Plan.class,
                        "exclusive.pool.shared-login.setting=tenant",
                        "exclusive.pool.shared-objects=public.plan, plan_features",
                        "spring.jpa.hibernate.ddl-auto=create",
                        "spring.jpa.properties.hibernate.cache.region.factory_class=" + MapRegions.class.getName(),
                        "spring.jpa.properties.hibernate.generate_statistics=true")
                .run(app -> {
                    EntityManagerFactory factory = app.getBean(EntityManagerFactory.class);
                    Route reader = Route.user("reader");
                    Function<EntityManager, String> read = manager -> {
                        Plan plan = manager.find(Plan.class, 1);
                        return plan == null ? "gone" : plan.price + " " + List.copyOf(plan.features);
                    };
                    as(Route.defaultUser(), factory, manager -> manager.merge(new Plan()));
                    assertThat(List.of(as(reader, factory, read), as(reader, factory, read)))
                            .containsOnly("0 []");
                    assertThat(factory.unwrap(SessionFactory.class)
                                    .getStatistics()
                                    .getSecondLevelCacheHitCount())
                            .isEqualTo(2);

                    as(Route.user("writer"), factory, manager -> manager.find(Plan.class, 1).price = 5);
                    assertThat(as(reader, factory, read)).isEqualTo("5 []");

                    as(
                            Route.defaultUser(),
                            factory,
                            manager -> manager.find(Plan.class, 1).features.add("mail"));
                    assertThat(as(reader, factory, read)).isEqualTo("5 [mail]");

                    as(Route.defaultUser(), factory, manager -> {
                        manager.remove(manager.find(Plan.class, 1));
                        return true;
                    });
                    assertThat(as(reader, factory, read)).isEqualTo("gone");

                    as(Route.defaultUser(), factory, manager -> manager.merge(new Plan()));
                    try (EntityManager anonymous = factory.createEntityManager()) {
                        assertThat(read.apply(anonymous)).isEqualTo("0 []");
                    }
                });
    }

    @Test
    void aTenantIdHoldsTheRoutesUser() {
        with(Invoice.class, "exclusive.pool.shared-login.setting=tenant", "spring.jpa.hibernate.ddl-auto=create")
                .run(app -> {
                    EntityManagerFactory factory = app.getBean(EntityManagerFactory.class);
                    Function<EntityManager, List<Long>> tenants =
                            manager -> manager.createQuery("select tenant from Invoice", Long.class)
                                    .getResultList();
                    as(Route.user("7"), factory, manager -> manager.merge(new Invoice()));

                    assertThat(as(Route.user("7"), factory, tenants)).containsExactly(7L);
                    assertThat(as(Route.user("8"), factory, tenants)).isEmpty();
                    assertThat(as(Route.defaultUser(), factory, tenants)).isEmpty();
                    assertThatThrownBy(() -> as(Route.user("007"), factory, tenants))
                            .hasMessageContaining("exact spelling");
                });
    }

    /** Open-in-view opens the EntityManager before a controller can bind its route. */
    @Test
    void idsComeFromTheRoutesOwnSequenceWhoeverTheEntityManagerWasOpenedFor() {
        assertOwnIds(Ticket.class, (factory, tenant) -> {
            try (EntityManager openInView = factory.createEntityManager()) {
                return tenant.call(() -> save(begin(openInView), new Ticket()).id);
            }
        });
    }

    @Test
    void soDoThoseInACompositeKey() {
        assertOwnIds(NumberedTicket.class, (factory, tenant) -> {
            try (EntityManager openInView = factory.createEntityManager()) {
                return tenant.call(() -> save(begin(openInView), new NumberedTicket()).id);
            }
        });
    }

    @Test
    void soDoThoseOfATransactionThatOutlastsItsRoute() {
        assertOwnIds(Ticket.class, (factory, tenant) -> {
            try (EntityManager manager = tenant.call(() -> begin(factory.createEntityManager()))) {
                return save(manager, new Ticket()).id;
            }
        });
    }

    private static EntityManager begin(EntityManager manager) {
        manager.getTransaction().begin();
        return manager;
    }

    private static <T> T save(EntityManager manager, T entity) {
        manager.persist(entity);
        manager.getTransaction().commit();
        return entity;
    }

    private void assertOwnIds(Class<?> entity, BiFunction<EntityManagerFactory, Route, Integer> insert) {
        with(entity, "exclusive.pool.shared-login.schema={user}", "spring.jpa.hibernate.ddl-auto=none")
                .run(app -> {
                    Route.defaultUser()
                            .run(() -> app.getBean(JdbcTemplate.class).execute("""
                            create schema a; create table a.ticket (id int, seat int);
                            create sequence a.ticket_seq increment by 50;
                            create schema b; create table b.ticket (id int, seat int);
                            create sequence b.ticket_seq start with 1050 increment by 50"""));

                    assertThat(List.of("A", "B", "A", "B"))
                            .map(tenant -> insert.apply(app.getBean(EntityManagerFactory.class), Route.user(tenant)))
                            .containsExactly(1, 1001, 2, 1002);
                });
    }

    @Test
    void aMultiTenancyOfTheApplicationsOwnStopsTheStart() {
        with(
                        Item.class,
                        "exclusive.pool.shared-login.schema={user}",
                        "spring.jpa.properties.hibernate.multi_tenant_connection_provider=example.Provider")
                .run(app -> assertThat(app)
                        .getFailure()
                        .hasStackTraceContaining("multi_tenant_connection_provider could give Hibernate another"));
    }

    @ImportAutoConfiguration(HibernateJpaAutoConfiguration.class)
    static class Jpa {}

    @Entity(name = "Item")
    @Cache(usage = CacheConcurrencyStrategy.READ_ONLY)
    static class Item {
        @Id
        int id;

        String name = "";
    }

    @Entity(name = "Plan")
    @Cache(usage = CacheConcurrencyStrategy.NONSTRICT_READ_WRITE)
    static class Plan {
        @Id
        int id = 1;

        int price;

        @ElementCollection
        @Cache(usage = CacheConcurrencyStrategy.NONSTRICT_READ_WRITE)
        List<String> features = new ArrayList<>();
    }

    @Entity(name = "Invoice")
    static class Invoice {
        @Id
        int id = 1;

        @TenantId
        @Nullable
        Long tenant;
    }

    @Entity(name = "Ticket")
    static class Ticket {
        @Id
        @GeneratedValue
        int id;
    }

    @Entity(name = "Ticket")
    @IdClass(NumberedTicket.Key.class)
    static class NumberedTicket {
        static class Key {
            Integer id;
            Integer seat;
        }

        @Id
        @GeneratedValue
        Integer id;

        @Id
        Integer seat = 1;
    }

    /** The least that Hibernate takes for a cache. */
    public static final class MapRegions extends RegionFactoryTemplate {
        private static final long serialVersionUID = 1;

        @Override
        protected DomainDataStorageAccess createDomainDataStorageAccess(
                DomainDataRegionConfig config, DomainDataRegionBuildingContext context) {
            return new Storage(new ConcurrentHashMap<>());
        }

        @Override
        protected StorageAccess createQueryResultsRegionStorageAccess(String name, SessionFactoryImplementor factory) {
            return new Storage(new ConcurrentHashMap<>());
        }

        @Override
        protected StorageAccess createTimestampsRegionStorageAccess(String name, SessionFactoryImplementor factory) {
            return new Storage(new ConcurrentHashMap<>());
        }

        @Override
        protected void prepareForUse(SessionFactoryOptions options, Map<String, Object> settings) {}

        @Override
        protected void releaseFromUse() {}
    }

    private record Storage(Map<Object, Object> entries) implements DomainDataStorageAccess {
        @Override
        public @Nullable Object getFromCache(Object key, SharedSessionContractImplementor session) {
            return entries.get(key);
        }

        @Override
        public void putIntoCache(Object key, Object value, SharedSessionContractImplementor session) {
            entries.put(key, value);
        }

        @Override
        public boolean contains(Object key) {
            return entries.containsKey(key);
        }

        @Override
        public void evictData() {
            entries.clear();
        }

        @Override
        public void evictData(Object key) {
            entries.remove(key);
        }

        @Override
        public void release() {}
    }
}
