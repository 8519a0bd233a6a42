package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.boot.tenant.Tenants;
import dev.exclusivepool.boot.tenant.TenantsAutoConfiguration;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import javax.sql.DataSource;
import org.springframework.aot.hint.annotation.RegisterReflectionForBinding;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionEvaluationReport;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthContributor;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.health.DataSourceHealthContributorAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.health.DataSourceHealthIndicatorProperties;
import org.springframework.boot.jdbc.metadata.CompositeDataSourcePoolMetadataProvider;
import org.springframework.boot.jdbc.metadata.DataSourcePoolMetadataProvider;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Import;
import org.springframework.core.type.AnnotatedTypeMetadata;

/** Health: under {@code db} for pools behind a DataSource bean, and under {@code exclusivePool} for the others. */
@AutoConfiguration(
        after = {DataSourceAutoConfiguration.class, TenantsAutoConfiguration.class},
        before = DataSourceHealthContributorAutoConfiguration.class)
@ConditionalOnClass(ConditionalOnEnabledHealthIndicator.class)
@EnableConfigurationProperties(DataSourceHealthIndicatorProperties.class)
@Import({PoolDirectory.class, NodeChecks.class})
@RegisterReflectionForBinding(SharedReport.class)
public final class ExclusivePoolHealthAutoConfiguration {
    ExclusivePoolHealthAutoConfiguration() {}

    /** Boot's own backs off for a bean of this name. */
    @Bean
    @ConditionalOnBean(DataSource.class)
    @ConditionalOnEnabledHealthIndicator("db")
    @ConditionalOnMissingBean(name = {"dbHealthIndicator", "dbHealthContributor"})
    @Conditional(DbHealthIsNotExcluded.class)
    HealthContributor dbHealthContributor(
            PoolDirectory directory,
            NodeChecks checks,
            DataSourceHealthIndicatorProperties properties,
            ObjectProvider<DataSourcePoolMetadataProvider> metadata) {
        Map<String, DataSource> sources = new LinkedHashMap<>(directory.dataSources());
        if (properties.isIgnoreRoutingDataSources()) {
            sources.values().removeIf(source -> DataSources.routerOf(source) != null);
        }
        return new DbHealth(
                        checks,
                        new CompositeDataSourcePoolMetadataProvider(
                                metadata.orderedStream().toList()))
                .of(sources);
    }

    @Bean
    @ConditionalOnEnabledHealthIndicator("exclusivepool")
    @ConditionalOnMissingBean(name = {"exclusivePoolHealthIndicator", "exclusivePoolHealthContributor"})
    HealthContributor exclusivePoolHealthContributor(PoolDirectory directory, NodeChecks checks) {
        Collection<DataSource> sources = directory.dataSources().values();
        return new HealthParts(() -> {
            Set<ExclusivePool<?>> underDb = sources.stream()
                    .flatMap(source -> DataSources.poolsBehind(source).stream())
                    .collect(Collectors.toSet());
            Map<String, HealthContributor> indicators = new LinkedHashMap<>();
            directory.allPools().forEach((name, pool) -> {
                if (!underDb.contains(pool) && (!pool.isShutdown() || directory.isBean(pool))) {
                    indicators.put(name, new PoolHealthIndicator(() -> pool, checks));
                }
            });
            return indicators;
        });
    }

    /** It stays up, since the other tenants are served, and every instance would have the same fault. */
    @Bean
    @ConditionalOnBean(Tenants.class)
    @ConditionalOnEnabledHealthIndicator("tenants")
    @ConditionalOnMissingBean(name = {"tenantsHealthIndicator", "tenantsHealthContributor"})
    HealthIndicator tenantsHealthIndicator(ObjectProvider<Tenants> tenants) {
        return () -> Health.up()
                .withDetail(
                        "unavailable",
                        tenants.stream()
                                .flatMap(each -> each.unavailable().stream())
                                .sorted()
                                .toList())
                .build();
    }

    /** An application that excludes Boot's check wants no {@code db} contributor. */
    static final class DbHealthIsNotExcluded implements Condition {
        @Override
        public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
            return context.getBeanFactory() == null
                    || !ConditionEvaluationReport.get(context.getBeanFactory())
                            .getExclusions()
                            .contains(DataSourceHealthContributorAutoConfiguration.class.getName());
        }
    }
}
