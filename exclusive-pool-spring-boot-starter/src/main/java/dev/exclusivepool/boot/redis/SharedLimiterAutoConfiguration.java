package dev.exclusivepool.boot.redis;

import dev.exclusivepool.Caps;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.SharedLimiter;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.boot.RealtimeLimiterAutoConfiguration;
import dev.exclusivepool.boot.RealtimePoolProperties;
import dev.exclusivepool.boot.settings.Launch;
import dev.exclusivepool.task.Pools;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.aot.hint.TypeReference;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.ImportRuntimeHints;
import org.springframework.context.annotation.Primary;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** With {@code realtime.pool.shared.enabled}, gives the application's pools a limiter that counts in Redis. */
@AutoConfiguration(before = RealtimeLimiterAutoConfiguration.class)
@ConditionalOnClass(RedisConnectionFactory.class)
@Conditional(OnSharing.class)
@EnableConfigurationProperties(RealtimePoolProperties.class)
@ImportRuntimeHints(SharedLimiterAutoConfiguration.Hints.class)
public final class SharedLimiterAutoConfiguration {
    private static final String PREFIX = RealtimePoolProperties.PREFIX + ".shared.";

    SharedLimiterAutoConfiguration() {}

    @Bean
    RedisBudgetStore sharedLimiterStore(
            RealtimePoolProperties properties, @Nullable RedisConnectionFactory connections) {
        Caps caps = properties.caps();
        RealtimePoolProperties.Shared shared = properties.shared();
        InvalidSettingException.naming(PREFIX + "key-prefix", () -> RedisBudgetStore.checkedPrefix(shared.keyPrefix()));
        InvalidSettingException.naming(PREFIX + "lease", () -> RedisBudgetStore.checkedLease(shared.lease()));

        if (connections == null) {
            throw new InvalidSettingException(
                    PREFIX + "enabled is true, but there is no RedisConnectionFactory.",
                    "Add org.springframework.boot:spring-boot-starter-data-redis and keep its auto-configuration on.");
        }
        RedisBudgetStore store = new RedisBudgetStore(connections, shared.keyPrefix(), shared.lease(), caps);
        // A training run or a checkpoint ends the start before any lifecycle bean starts, and may have no Redis.
        if (Launch.isTraining() || Launch.isForCheckpoint()) {
            store.pause();
        }
        return store;
    }

    @Bean
    StoreLifecycle sharedLimiterLifecycle(RedisBudgetStore store, ConfigurableApplicationContext context) {
        return new StoreLifecycle(store, context);
    }

    /** Spring destroys dependents first, so this is closed after the pools. */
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

    static final class Hints implements RuntimeHintsRegistrar {
        @Override
        public void registerHints(RuntimeHints hints, @Nullable ClassLoader loader) {
            hints.resources().registerPattern("dev/exclusivepool/boot/redis/exchange.lua");
            hints.reflection()
                    .registerType(
                            TypeReference.of(
                                    "org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory"),
                            type -> type.withField(OwnClient.Lettuce.SERVERS_FIELD));
        }
    }
}
