package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import io.micrometer.core.instrument.binder.MeterBinder;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.jdbc.autoconfigure.metrics.DataSourcePoolMetricsAutoConfiguration;
import org.springframework.boot.jdbc.metadata.DataSourcePoolMetadataProvider;
import org.springframework.context.annotation.Bean;

/** The {@code exclusive.pool.*} and {@code realtime.pool.*} meters, and Boot's {@code jdbc.connections.*}. */
@AutoConfiguration(before = DataSourcePoolMetricsAutoConfiguration.class)
@ConditionalOnClass(MeterBinder.class)
@EnableConfigurationProperties(ExclusivePoolMetricsProperties.class)
public final class ExclusivePoolMetricsAutoConfiguration {
    ExclusivePoolMetricsAutoConfiguration() {}

    @Bean
    Meters exclusivePoolMeters(ConfigurableListableBeanFactory beans, ExclusivePoolMetricsProperties properties) {
        return new Meters(new PoolDirectory(beans), properties.maxUserTags());
    }

    @Bean
    DataSourcePoolMetadataProvider exclusivePoolMetadataProvider() {
        return source -> {
            ExclusivePool<?> pool = DataSources.poolOf(source);
            return pool == null ? null : new PoolMetadata(source, pool);
        };
    }
}
