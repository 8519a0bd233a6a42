package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.observation.ObservationRegistry;
import io.micrometer.tracing.TraceContext;
import io.micrometer.tracing.Tracer;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.jdbc.autoconfigure.metrics.DataSourcePoolMetricsAutoConfiguration;
import org.springframework.boot.jdbc.metadata.DataSourcePoolMetadataProvider;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;
import org.springframework.util.StringUtils;
import org.springframework.util.function.SingletonSupplier;

/**
 * The {@code exclusive.pool.*}, {@code realtime.pool.*} and {@code hikaricp.*} meters, Boot's {@code jdbc.connections.*},
 * and the waits in traces.
 */
@AutoConfiguration(before = DataSourcePoolMetricsAutoConfiguration.class)
@ConditionalOnClass(MeterBinder.class)
@EnableConfigurationProperties(ExclusivePoolMetricsProperties.class)
@Import(PoolDirectory.class)
public final class ExclusivePoolMetricsAutoConfiguration {
    private static final List<String> SERVLET_CLASSES = List.of(
            "jakarta.servlet.http.HttpServletRequest", "org.springframework.web.context.request.RequestContextHolder");

    ExclusivePoolMetricsAutoConfiguration() {}

    @Bean
    Meters exclusivePoolMeters(
            PoolDirectory directory,
            ExclusivePoolMetricsProperties properties,
            ObjectProvider<ObservationRegistry> observations,
            ObjectProvider<Traces.CurrentId> traceId,
            ApplicationContext context) {
        boolean servlets =
                SERVLET_CLASSES.stream().allMatch(name -> ClassUtils.isPresent(name, context.getClassLoader()));
        return new Meters(
                directory,
                properties.maxUserTags(),
                hikariPoolName(context.getEnvironment()),
                SingletonSupplier.of(() -> new Traces(
                        observations.getIfUnique(() -> ObservationRegistry.NOOP),
                        traceId.getIfUnique(() -> () -> null),
                        servlets ? CurrentRequest::describe : () -> null)));
    }

    /** Boot names HikariCP's pool by either key. */
    private static @Nullable String hikariPoolName(Environment environment) {
        return Stream.of("spring.datasource.hikari.pool-name", "spring.datasource.name")
                .map(key -> Binder.get(environment).bind(key, String.class).orElse(""))
                .filter(StringUtils::hasText)
                .findFirst()
                .orElse(null);
    }

    @Bean
    DataSourcePoolMetadataProvider exclusivePoolMetadataProvider() {
        return source -> {
            ExclusivePool<?> pool = DataSources.poolOf(source);
            return pool == null ? null : new PoolMetadata(source, pool);
        };
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(Tracer.class)
    static final class Tracing {
        @Bean
        Traces.CurrentId exclusivePoolTraceId(ObjectProvider<Tracer> tracers) {
            Tracer tracer = tracers.getIfUnique(() -> Tracer.NOOP);
            return () -> {
                TraceContext context = tracer.currentTraceContext().context();
                return context == null || context.traceId().isEmpty() ? null : context.traceId();
            };
        }
    }
}
