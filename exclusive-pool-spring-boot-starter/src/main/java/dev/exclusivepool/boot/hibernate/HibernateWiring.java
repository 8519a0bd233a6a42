package dev.exclusivepool.boot.hibernate;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.boot.lifecycle.DataSourceBeans;
import dev.exclusivepool.internal.jdbc.sql.SharedObjects;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import jakarta.persistence.EntityManager;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import javax.sql.DataSource;
import org.hibernate.cfg.MappingSettings;
import org.hibernate.cfg.MultiTenancySettings;
import org.hibernate.context.spi.CurrentTenantIdentifierResolver;
import org.hibernate.engine.jdbc.connections.spi.MultiTenantConnectionProvider;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.orm.jpa.AbstractEntityManagerFactoryBean;
import org.springframework.orm.jpa.JpaVendorAdapter;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;

/** Makes the route's user Hibernate's tenant, in each persistence unit whose pool has several users. */
public final class HibernateWiring implements BeanPostProcessor {
    private static final String KEYS_FACTORY = "hibernate.cache.keys_factory";

    private final ListableBeanFactory beans;

    public HibernateWiring(ListableBeanFactory beans) {
        this.beans = beans;
    }

    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean instanceof AbstractEntityManagerFactoryBean unit && isHibernate(unit)) {
            DataSource given = unit.getDataSource();
            ExclusiveDataSource pool = given == null ? null : DataSourceBeans.unwrap(given);
            if (pool != null && pool.pool().settings().users().areSeveral()) {
                wire(unit, pool);
            }
        }
        return bean;
    }

    private static boolean isHibernate(AbstractEntityManagerFactoryBean unit) {
        JpaVendorAdapter adapter = unit.getJpaVendorAdapter();
        return adapter == null || adapter instanceof HibernateJpaVendorAdapter;
    }

    private void wire(AbstractEntityManagerFactoryBean unit, ExclusiveDataSource dataSource) {
        Map<String, Object> properties = unit.getJpaPropertyMap();
        PoolSettings settings = dataSource.pool().settings();
        String own = ownMultiTenancy(properties);
        if (own != null && !settings.users().sharedLogin()) {
            // Tenants are Hibernate's business there, and the pool's users are something else.
            return;
        }
        if (own != null) {
            throw new InvalidSettingException(
                    "Pool '" + settings.name() + "' has a shared login, and " + own
                            + " could give Hibernate another tenant than the pool's.",
                    "Remove it: the route's user is Hibernate's tenant, and shared-login sets the schema or role.");
        }
        if (String.valueOf(properties.get(KEYS_FACTORY)).matches("(?i)simple|.*SimpleCacheKeys.*")) {
            throw new InvalidSettingException(
                    "Pool '" + settings.name() + "' has several users, and " + KEYS_FACTORY
                            + " leaves the user out of the second-level cache's keys.",
                    "Remove it.");
        }
        if (dataSource.hasSchemaPerTenant()) {
            refuseFixedSchema(properties, dataSource);
        }
        HibernateTenant tenant = new HibernateTenant(dataSource, unit::getNativeEntityManagerFactory);
        properties.put(MultiTenancySettings.MULTI_TENANT_IDENTIFIER_RESOLVER, tenant);
        Consumer<EntityManager> earlier = initializerOf(unit);
        unit.setEntityManagerInitializer(earlier == null ? tenant::guard : earlier.andThen(tenant::guard));
    }

    /** Hibernate writes it before each table's name, so the tenant's own schema would never be used. */
    private static void refuseFixedSchema(Map<String, Object> properties, ExclusiveDataSource dataSource) {
        SharedObjects shared = new SharedObjects(dataSource.sharedObjects());
        for (String key : List.of(MappingSettings.DEFAULT_SCHEMA, MappingSettings.DEFAULT_CATALOG)) {
            String schema = Objects.toString(properties.get(key), "").strip().replaceAll("[\"`]", "");
            // Only an entry for the whole schema covers the empty name.
            if (!schema.isEmpty() && !shared.contains(schema, "")) {
                throw new InvalidSettingException(
                        "Pool '" + dataSource.pool().name() + "' has a schema for each tenant, and " + key
                                + " can put all tenants' rows in '" + schema + "'.",
                        "Remove it. If all of these entities are meant to be shared, add '" + schema
                                + ".*' to shared-objects.");
            }
        }
    }

    /** Hibernate takes these from its properties, and the two types also from the application's beans. */
    private @Nullable String ownMultiTenancy(Map<String, Object> properties) {
        for (String key : properties.keySet()) {
            if (key.startsWith("hibernate.") && key.contains("tenant")) {
                return key;
            }
        }
        for (Class<?> type :
                new Class<?>[] {CurrentTenantIdentifierResolver.class, MultiTenantConnectionProvider.class}) {
            String[] names = beans.getBeanNamesForType(type, true, false);
            if (names.length > 0) {
                return "the bean '" + names[0] + "'";
            }
        }
        return null;
    }

    /** Spring has a setter for it and no getter. */
    @SuppressWarnings("unchecked")
    private static @Nullable Consumer<EntityManager> initializerOf(AbstractEntityManagerFactoryBean unit) {
        return (Consumer<EntityManager>) new DirectFieldAccessor(unit).getPropertyValue("entityManagerInitializer");
    }
}
