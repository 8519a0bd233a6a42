package dev.exclusivepool.boot;

import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.task.Pools;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.ConfigurationPropertiesBindHandlerAdvisor;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;

/** The limiter that the application's pools share. It is there without an auto-configured pool too. */
@AutoConfiguration
@EnableConfigurationProperties(RealtimePoolProperties.class)
public final class RealtimeLimiterAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean
    RealtimeLimiter realtimeLimiter(RealtimePoolProperties properties) {
        // The shared limiter is configured first. Falling back on this one would multiply the caps by the instances.
        if (properties.shared().enabled()) {
            throw new InvalidSettingException(
                    "realtime.pool.shared.enabled is true, but Spring Data Redis is not available.",
                    "Add the dependency org.springframework.boot:spring-boot-starter-data-redis.");
        }
        return Pools.limiter(properties.caps());
    }

    @Bean
    static BeanFactoryPostProcessor realtimePoolKeyCheck(Environment environment) {
        return beans ->
                new SettingKeys(RealtimePoolProperties.PREFIX, RealtimePoolProperties.class).refuseUnknown(environment);
    }

    @Bean
    static ConfigurationPropertiesBindHandlerAdvisor exclusivePoolSettingValues() {
        return parent -> new SettingValues(parent, ExclusivePoolProperties.PREFIX, RealtimePoolProperties.PREFIX);
    }
}
