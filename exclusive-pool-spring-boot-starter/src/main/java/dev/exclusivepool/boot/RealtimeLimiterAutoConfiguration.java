package dev.exclusivepool.boot;

import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.boot.lifecycle.AheadOfTime;
import dev.exclusivepool.boot.settings.SettingKeys;
import dev.exclusivepool.boot.settings.SettingValues;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import org.springframework.aot.AotDetector;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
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
    RealtimeLimiter realtimeLimiter(RealtimePoolProperties properties, Environment environment) {
        // The shared limiter is configured first. Falling back on this one would multiply the caps by the instances.
        // A test slice loads no Redis, and has the caps to itself.
        boolean slice =
                !environment.getProperty(EnableAutoConfiguration.ENABLED_OVERRIDE_PROPERTY, Boolean.class, true);
        if (properties.shared().enabled() && !slice) {
            if (AotDetector.useGeneratedArtifacts()) {
                throw AheadOfTime.changedSinceBuild("realtime.pool.shared.enabled");
            }
            throw new InvalidSettingException(
                    "realtime.pool.shared.enabled is true, but Spring Data Redis is not available.",
                    "Add the dependency org.springframework.boot:spring-boot-starter-data-redis.");
        }
        return Pools.limiter(properties.caps());
    }

    /** Boot's DataSourceBuilder copies only the URL and the login, which would leave a derived pool outside the caps. */
    @Bean
    static BeanPostProcessor realtimeLimiterForDerivedPools(ObjectProvider<RealtimeLimiter> limiters) {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessBeforeInitialization(Object bean, String name) {
                if (bean instanceof ExclusiveDataSource dataSource) {
                    dataSource.findLimiterWith(limiters::getIfUnique);
                }
                return bean;
            }
        };
    }

    @Bean
    static BeanFactoryPostProcessor realtimePoolKeyCheck(Environment environment) {
        return beans ->
                new SettingKeys(RealtimePoolProperties.PREFIX, RealtimePoolProperties.class).refuseUnknown(environment);
    }

    @Bean
    static ConfigurationPropertiesBindHandlerAdvisor exclusivePoolSettingValues() {
        return parent -> new SettingValues(
                new SettingValues(parent, false, ExclusivePoolProperties.PREFIX), true, RealtimePoolProperties.PREFIX);
    }
}
