package dev.exclusivepool.boot.actuate;

import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;

/** The {@code exclusivepool} and {@code realtimepool} endpoints. */
@AutoConfiguration
@ConditionalOnClass(ConditionalOnAvailableEndpoint.class)
public final class ExclusivePoolEndpointAutoConfiguration {
    ExclusivePoolEndpointAutoConfiguration() {}

    @Bean
    @ConditionalOnAvailableEndpoint
    ExclusivePoolEndpoint exclusivePoolEndpoint(ConfigurableListableBeanFactory beans) {
        return new ExclusivePoolEndpoint(new PoolDirectory(beans));
    }

    @Bean
    @ConditionalOnAvailableEndpoint
    RealtimePoolEndpoint realtimePoolEndpoint(ConfigurableListableBeanFactory beans) {
        return new RealtimePoolEndpoint(new PoolDirectory(beans));
    }

    @Bean
    RefusalAdvisor exclusivePoolRefusalAdvisor() {
        return new RefusalAdvisor();
    }
}
