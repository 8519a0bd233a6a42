package dev.exclusivepool.boot.cache;

import dev.exclusivepool.RouteResolver;
import dev.exclusivepool.boot.ExclusivePoolAutoConfiguration;
import dev.exclusivepool.boot.ExclusivePoolProperties.SharedLogin;
import io.micrometer.core.instrument.Tag;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.Map;
import java.util.Objects;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.cache.metrics.CacheMeterBinderProvider;
import org.springframework.boot.cache.metrics.CacheMetricsRegistrar;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.ConfigurationCondition;
import org.springframework.core.type.AnnotatedTypeMetadata;

/** Keeps users apart in Spring's caches, in an application whose work is done for one user or another. */
@AutoConfiguration(after = ExclusivePoolAutoConfiguration.class)
@ConditionalOnBean(ExclusivePoolAutoConfiguration.class)
@Conditional(UserCachesAutoConfiguration.OnUsers.class)
public final class UserCachesAutoConfiguration {
    @Bean
    static UserCaches exclusivePoolUserCaches(ListableBeanFactory beans) {
        return new UserCaches(beans);
    }

    /** Boot finds a cache's meters by its class, which the wrapper hides. */
    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(CacheMeterBinderProvider.class)
    static class Meters {
        @Bean
        CacheMeterBinderProvider<UserCache> exclusivePoolCacheMeters(ObjectProvider<CacheMeterBinderProvider<?>> all) {
            return new CacheMeterBinderProvider<UserCache>() {
                @Override
                public MeterBinder getMeterBinder(UserCache cache, Iterable<Tag> tags) {
                    Tag[] own = Tags.of(tags).stream().toArray(Tag[]::new);
                    return registry -> new CacheMetricsRegistrar(
                                    registry, all.stream().toList())
                            .bindCacheToRegistry(cache.target, own);
                }
            };
        }
    }

    static final class OnUsers implements ConfigurationCondition {
        @Override
        public ConfigurationPhase getConfigurationPhase() {
            return ConfigurationPhase.REGISTER_BEAN;
        }

        @Override
        public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
            Binder binder = Binder.get(context.getEnvironment());
            Keys main = binder.bindOrCreate("exclusive.pool", Keys.class);
            Map<String, Keys> named = binder.bind("exclusive.pools", Bindable.mapOf(String.class, Keys.class))
                    .orElse(Map.of());
            ListableBeanFactory beans = Objects.requireNonNull(context.getBeanFactory());
            // With allow-unrouted, a resolver may be there only for nodes or clients.
            boolean resolves =
                    !main.allowUnrouted() && beans.getBeanNamesForType(RouteResolver.class, true, false).length > 0;
            return resolves || main.nameUsers() || named.values().stream().anyMatch(Keys::nameUsers);
        }
    }

    record Keys(
            @DefaultValue SharedLogin sharedLogin,
            @DefaultValue("none") String userFrom,
            boolean allowUnrouted) {
        boolean nameUsers() {
            return sharedLogin.isOn()
                    || !(userFrom.isBlank() || userFrom.strip().equalsIgnoreCase("none"));
        }
    }
}
