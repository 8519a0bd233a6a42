package dev.exclusivepool.boot.redis;

import dev.exclusivepool.Caps;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.SharedLimiter;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.boot.RealtimeLimiterAutoConfiguration;
import dev.exclusivepool.boot.RealtimePoolProperties;
import dev.exclusivepool.task.Pools;
import io.lettuce.core.resource.Delay;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.data.redis.autoconfigure.ClientResourcesBuilderCustomizer;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Primary;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.annotation.Order;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** With {@code realtime.pool.shared.enabled}, gives the application's pools a limiter that counts in Redis. */
@AutoConfiguration(before = RealtimeLimiterAutoConfiguration.class)
@ConditionalOnClass(RedisConnectionFactory.class)
@Conditional(OnSharing.class)
@EnableConfigurationProperties(RealtimePoolProperties.class)
public final class SharedLimiterAutoConfiguration {
    private static final String PREFIX = RealtimePoolProperties.PREFIX + ".shared.";

    SharedLimiterAutoConfiguration() {}

    @Bean
    RedisBudgetStore sharedLimiterStore(
            RealtimePoolProperties properties, @Nullable RedisConnectionFactory connections) {
        Caps caps = properties.caps();
        RealtimePoolProperties.Shared shared = properties.shared();
        check("key-prefix", () -> RedisBudgetStore.checkedPrefix(shared.keyPrefix()));
        check("lease", () -> RedisBudgetStore.checkedLease(shared.lease()));

        if (connections == null) {
            throw new InvalidSettingException(
                    PREFIX + "enabled is true, but there is no RedisConnectionFactory.",
                    "Add org.springframework.boot:spring-boot-starter-data-redis and keep its auto-configuration on.");
        }
        return new RedisBudgetStore(connections, shared.keyPrefix(), shared.lease(), caps);
    }

    @Bean
    NewsListener sharedLimiterNews(RedisBudgetStore store) {
        return store.listener();
    }

    /** Spring destroys dependents first, so this is closed after the pools and before the connection factory. */
    @Bean
    SharedLimiter sharedLimiter(RealtimePoolProperties properties, RedisBudgetStore store) {
        try {
            return Pools.sharedLimiter(properties.caps(), store);
        } catch (DataAccessException e) {
            throw new InvalidSettingException(
                    PREFIX + "enabled is true, but Redis cannot be used: "
                            + NestedExceptionUtils.getMostSpecificCause(e).getMessage() + ".",
                    "Start Redis or correct spring.data.redis.*. Its user must be allowed to run scripts.");
        }
    }

    /** Primary, or a limiter of the application's own would quietly turn the sharing off. */
    @Bean
    @Primary
    RealtimeLimiter sharedRealtimeLimiter(SharedLimiter shared) {
        return shared.limiter();
    }

    private static void check(String key, Runnable check) {
        try {
            check.run();
        } catch (IllegalArgumentException e) {
            throw new InvalidSettingException(
                    PREFIX + key + ": " + e.getMessage() + ".", "Correct " + PREFIX + key + ".");
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass({Delay.class, ClientResourcesBuilderCustomizer.class})
    static final class Lettuce {
        /** Lettuce backs off for up to 30 s, and an instance that reports late to a restarted Redis loses its places. */
        @Bean
        @Order(0)
        ClientResourcesBuilderCustomizer sharedLimiterReconnectDelay() {
            return resources -> resources.reconnectDelay(Delay.constant(Duration.ofMillis(200)));
        }
    }
}
