package dev.exclusivepool.boot.lifecycle;

import dev.exclusivepool.RouteResolver;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.settings.NamedPools;
import dev.exclusivepool.boot.settings.PoolKeys;
import dev.exclusivepool.boot.settings.SettingValues;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.boot.LazyInitializationExcludeFilter;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/**
 * Exempts the beans that set up a database from {@code spring.main.lazy-initialization} where there are several users.
 * They would otherwise run at the first request, and migrate the schema as whichever user sent it. With {@code user-from} it
 * exempts the pools too, since only an open pool has that user carried into async methods and other pools;
 * and with a shared login, so that the isolation check can stop the start.
 */
public final class EagerStartup implements LazyInitializationExcludeFilter {
    private final List<Class<?>> eager = new ArrayList<>();

    public EagerStartup(ListableBeanFactory beans, Environment environment) {
        // It is asked before properties beans can be bound.
        List<ExclusivePoolProperties> pools = Stream.concat(
                        Stream.of(ExclusivePoolProperties.PREFIX),
                        NamedPools.enabled(environment).stream().map(NamedPools::prefixOf))
                .map(prefix -> SettingValues.bind(environment, prefix, ExclusivePoolProperties.class))
                .toList();
        boolean userFrom = pools.stream().anyMatch(pool -> pool.userFrom() != null && !PoolKeys.declinesUserFrom(pool));
        if (userFrom || pools.stream().anyMatch(pool -> pool.sharedLogin().isOn())) {
            eager.add(ExclusiveDataSource.class);
        }
        boolean routed = beans.getBeanNamesForType(UserDirectory.class, true, false).length > 0
                || beans.getBeanNamesForType(RouteResolver.class, true, false).length > 0
                || pools.stream().anyMatch(pool -> !pool.users().isEmpty())
                || !eager.isEmpty();
        Stream.of(
                        "org.springframework.boot.sql.init.AbstractScriptDatabaseInitializer",
                        "org.springframework.boot.flyway.autoconfigure.FlywayMigrationInitializer",
                        "liquibase.integration.spring.SpringLiquibase",
                        "org.springframework.orm.jpa.AbstractEntityManagerFactoryBean",
                        "jakarta.persistence.EntityManagerFactory")
                .filter(type -> routed && ClassUtils.isPresent(type, null))
                .forEach(type -> eager.add(ClassUtils.resolveClassName(type, null)));
    }

    @Override
    public boolean isExcluded(String name, BeanDefinition definition, Class<?> type) {
        return eager.stream().anyMatch(kind -> kind.isAssignableFrom(type));
    }
}
