package dev.exclusivepool.boot.tenant;

import dev.exclusivepool.Route;
import dev.exclusivepool.boot.lifecycle.DataSourceBeans;
import jakarta.persistence.PersistenceException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiPredicate;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.hibernate.SessionFactory;
import org.hibernate.boot.model.relational.Namespace;
import org.hibernate.boot.model.relational.Sequence;
import org.hibernate.cfg.SchemaToolingSettings;
import org.hibernate.mapping.Table;
import org.hibernate.relational.SchemaManager;
import org.hibernate.tool.schema.internal.DefaultSchemaFilterProvider;
import org.hibernate.tool.schema.spi.SchemaFilter;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.orm.jpa.AbstractEntityManagerFactoryBean;

/**
 * Puts off {@code ddl-auto=validate} until the tenants are migrated, where they have a schema or database each. A table
 * is then looked for in a tenant's schema, and if that has none of the name, in the plain login's.
 */
final class TenantValidation implements BeanPostProcessor, SmartInitializingSingleton {
    private final Supplier<@Nullable Tenants> tenants;
    private final List<AbstractEntityManagerFactoryBean> units = new ArrayList<>();
    private final TableFilter filter = new TableFilter();

    /** @param tenants gives null unless they have a schema or database each */
    TenantValidation(Supplier<@Nullable Tenants> tenants) {
        this.tenants = tenants;
    }

    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean instanceof AbstractEntityManagerFactoryBean unit
                && String.valueOf(unit.getJpaPropertyMap().get(SchemaToolingSettings.HBM2DDL_AUTO))
                        .strip()
                        .equalsIgnoreCase("validate")
                && isOnTenantSchemas(unit)) {
            unit.getJpaPropertyMap().put(SchemaToolingSettings.HBM2DDL_AUTO, "none");
            unit.getJpaPropertyMap()
                    .putIfAbsent(SchemaToolingSettings.HBM2DDL_FILTER_PROVIDER, new DefaultSchemaFilterProvider() {
                        @Override
                        public SchemaFilter getValidateFilter() {
                            return filter;
                        }
                    });
            units.add(unit);
        }
        return bean;
    }

    private boolean isOnTenantSchemas(AbstractEntityManagerFactoryBean unit) {
        Tenants all = tenants.get();
        DataSource source = unit.getDataSource();
        return all != null && source != null && all.dataSource.equals(DataSourceBeans.unwrap(source));
    }

    @Override
    public void afterSingletonsInstantiated() {
        Tenants all = units.isEmpty() ? null : tenants.get();
        if (all == null) {
            return;
        }
        all.migrateAtStart();
        for (String name : all.names()) {
            if (!all.unavailable().contains(name)) {
                try {
                    validate(name);
                    return;
                } catch (SQLException | PersistenceException failure) {
                    throw new IllegalStateException(
                            "The entities could not be validated against tenant '" + name + "'", failure);
                }
            }
        }
    }

    private void validate(String name) throws SQLException {
        for (AbstractEntityManagerFactoryBean unit : units) {
            SchemaManager plain = unit.getNativeEntityManagerFactory()
                    .unwrap(SessionFactory.class)
                    .getSchemaManager();
            Set<String> tenantsTables = new TreeSet<>(String.CASE_INSENSITIVE_ORDER);
            try (Route.Binding ignored = Route.user(name).bind()) {
                SchemaManager own;
                try (Connection connection =
                        Objects.requireNonNull(unit.getDataSource()).getConnection()) {
                    String schema = connection.getSchema();
                    String catalog = connection.getCatalog();
                    own = schema != null ? plain.forSchema(quoted(schema)) : plain.forCatalog(quoted(catalog));
                    try (ResultSet tables = connection.getMetaData().getTables(catalog, schema, "%", null)) {
                        while (tables.next()) {
                            // The schema was taken as a pattern, in which _ is any character.
                            if (Objects.equals(schema, tables.getString("TABLE_SCHEM"))) {
                                tenantsTables.add(tables.getString("TABLE_NAME"));
                            }
                        }
                    }
                }
                filter.wanted = (schema, table) -> schema == null && tenantsTables.contains(table);
                own.validateMappedObjects();
            }
            if (unit.getJpaPropertyMap().get(SchemaToolingSettings.HBM2DDL_FILTER_PROVIDER)
                    instanceof DefaultSchemaFilterProvider) {
                filter.wanted = filter.wanted.negate();
                Route.defaultUser().run(plain::validateMappedObjects);
            }
        }
        filter.wanted = (schema, table) -> true;
    }

    private static String quoted(String name) {
        return '`' + name + '`';
    }

    private static final class TableFilter implements SchemaFilter {
        BiPredicate<@Nullable Object, String> wanted = (schema, table) -> true;

        @Override
        public boolean includeNamespace(Namespace namespace) {
            return true;
        }

        @Override
        public boolean includeTable(Table table) {
            return wanted.test(table.getSchema() != null ? table.getSchema() : table.getCatalog(), table.getName());
        }

        @Override
        public boolean includeSequence(Sequence sequence) {
            return wanted.test(
                    sequence.getName().getSchemaName(),
                    sequence.getName().getSequenceName().getText());
        }
    }
}
