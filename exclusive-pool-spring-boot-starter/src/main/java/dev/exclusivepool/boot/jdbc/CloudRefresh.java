package dev.exclusivepool.boot.jdbc;

import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.Environment;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.type.AnnotationMetadata;

/** Where Spring Cloud is told to refresh HikariCP's DataSource by its class, it refreshes ours in its place. */
public final class CloudRefresh implements ImportBeanDefinitionRegistrar {
    private static final String EXTRA = "spring.cloud.refresh.extra-refreshable";
    private static final String HIKARI = "com.zaxxer.hikari.HikariDataSource";

    private final Environment environment;

    CloudRefresh(Environment environment) {
        this.environment = environment;
    }

    @Override
    public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
        List<String> extra = new ArrayList<>(listed(EXTRA));
        if (environment instanceof ConfigurableEnvironment configurable
                && (extra.contains(HIKARI)
                        || listed("spring.cloud.refresh.refreshable").contains(HIKARI))) {
            extra.add(ExclusiveDataSource.class.getName());
            configurable
                    .getPropertySources()
                    .addFirst(new MapPropertySource("exclusivePoolRefresh", Map.of(EXTRA, String.join(",", extra))));
        }
    }

    private List<String> listed(String key) {
        return Binder.get(environment).bind(key, Bindable.listOf(String.class)).orElseGet(List::of);
    }
}
