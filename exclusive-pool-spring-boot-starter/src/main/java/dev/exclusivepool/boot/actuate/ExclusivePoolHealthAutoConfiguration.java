package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.CompositeHealthContributor;
import org.springframework.boot.health.contributor.HealthContributor;
import org.springframework.context.annotation.Bean;

/** Health: under {@code db} for pools behind a DataSource, and under {@code exclusivePool} for the others. */
@AutoConfiguration
@ConditionalOnClass(ConditionalOnEnabledHealthIndicator.class)
public final class ExclusivePoolHealthAutoConfiguration {
    ExclusivePoolHealthAutoConfiguration() {}

    @Bean
    NodeChecks exclusivePoolNodeChecks(ConfigurableListableBeanFactory beans) {
        return new NodeChecks(new PoolDirectory(beans));
    }

    @Bean
    static DbHealthReplacer exclusivePoolDbHealthReplacer(ConfigurableListableBeanFactory beans) {
        return new DbHealthReplacer(beans);
    }

    @Bean
    @ConditionalOnEnabledHealthIndicator("exclusivepool")
    @ConditionalOnMissingBean(name = {"exclusivePoolHealthIndicator", "exclusivePoolHealthContributor"})
    HealthContributor exclusivePoolHealthContributor(ConfigurableListableBeanFactory beans, NodeChecks checks) {
        PoolDirectory directory = new PoolDirectory(beans);
        List<ExclusivePool<?>> underDb = directory.dataSources().values().stream()
                .flatMap(source -> DataSources.poolsBehind(source).stream())
                .toList();
        Map<String, HealthContributor> indicators = new LinkedHashMap<>();
        directory.allPools().forEach((name, pool) -> {
            if (!underDb.contains(pool)) {
                // Boot allows no slash in a contributor's name.
                indicators.put(name.replace("/", "%2F"), new PoolHealthIndicator(pool, checks));
            }
        });
        return CompositeHealthContributor.fromMap(indicators);
    }
}
