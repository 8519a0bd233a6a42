package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import javax.sql.DataSource;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.SimpleAutowireCandidateResolver;
import org.springframework.boot.health.contributor.CompositeHealthContributor;
import org.springframework.boot.health.contributor.HealthContributor;
import org.springframework.boot.jdbc.autoconfigure.health.DataSourceHealthContributorAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.health.DataSourceHealthIndicatorProperties;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/**
 * Swaps the pool's check into Boot's {@code db} contributor, which borrows a connection and so reads a full pool as
 * down. Editing Boot's result keeps its names, its settings and its checks of other DataSources as they are.
 */
final class DbHealthReplacer implements BeanPostProcessor {
    private final ConfigurableListableBeanFactory beans;

    DbHealthReplacer(ConfigurableListableBeanFactory beans) {
        this.beans = beans;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (!(bean instanceof HealthContributor boots) || !isBoots(name)) {
            return bean;
        }
        // The same choice of DataSources as Boot made, which has no level for bean names when there is only one.
        Map<String, DataSource> sources = new HashMap<>(
                SimpleAutowireCandidateResolver.resolveAutowireCandidates(beans, DataSource.class, false, true));
        if (beans.getBean(DataSourceHealthIndicatorProperties.class).isIgnoreRoutingDataSources()) {
            sources.values().removeIf(source -> DataSources.routerOf(source) != null);
        }
        return sources.size() == 1 ? replace(boots, sources.values().iterator().next()) : replaceEach(boots, sources);
    }

    private boolean isBoots(String name) {
        return beans.containsBeanDefinition(name)
                && DataSourceHealthContributorAutoConfiguration.class
                        .getName()
                        .equals(beans.getBeanDefinition(name).getFactoryBeanName());
    }

    private HealthContributor replace(HealthContributor boots, DataSource source) {
        AbstractRoutingDataSource router = DataSources.routerOf(source);
        if (router != null) {
            Map<String, DataSource> targets = new HashMap<>();
            router.getResolvedDataSources().forEach((key, to) -> targets.put(Objects.toString(key, "unnamed"), to));
            return replaceEach(boots, targets);
        }
        ExclusivePool<?> pool = DataSources.poolOf(source);
        return pool == null ? boots : new PoolHealthIndicator(pool, beans.getBean(NodeChecks.class));
    }

    private HealthContributor replaceEach(HealthContributor boots, Map<String, DataSource> sources) {
        if (!(boots instanceof CompositeHealthContributor composite)) {
            return boots;
        }
        Map<String, HealthContributor> parts = new LinkedHashMap<>();
        composite.forEach(part -> {
            DataSource source = sources.get(part.name());
            parts.put(part.name(), source == null ? part.contributor() : replace(part.contributor(), source));
        });
        return CompositeHealthContributor.fromMap(parts);
    }
}
