package dev.exclusivepool.boot.cache;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.internal.task.TaskPool;
import java.lang.reflect.Modifier;
import java.net.URLEncoder;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.cache.Cache;
import org.springframework.cache.CacheManager;
import org.springframework.cache.interceptor.CacheAspectSupport;
import org.springframework.cache.interceptor.CacheResolver;
import org.springframework.util.function.SingletonSupplier;

/** Puts a {@link UserCache} around each cache that a manager or a resolver hands out, except the shared ones. */
final class UserCaches implements BeanPostProcessor, SmartInitializingSingleton {
    private final ListableBeanFactory beans;
    private final Supplier<List<String>> shared;
    private final Supplier<List<RealtimeLimiter>> limiters;

    UserCaches(ListableBeanFactory beans) {
        this.beans = beans;
        this.shared = SingletonSupplier.of(() -> beans.getBean(ExclusivePoolProperties.class).sharedCaches().stream()
                .map(String::strip)
                .toList());
        this.limiters = SingletonSupplier.of(
                () -> beans.getBeanProvider(RealtimeLimiter.class).stream().toList());
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (!(bean instanceof CacheManager || bean instanceof CacheResolver)) {
            return bean;
        }
        ProxyFactory proxy = new ProxyFactory(bean);
        // The application may inject it by its class.
        proxy.setProxyTargetClass(!Modifier.isFinal(bean.getClass().getModifiers()));
        proxy.addAdvice((MethodInterceptor) this::wrapResult);
        return proxy.getProxy(bean.getClass().getClassLoader());
    }

    private @Nullable Object wrapResult(MethodInvocation call) throws Throwable {
        Object result = call.proceed();
        if (result instanceof Collection<?> caches && call.getMethod().getName().equals("resolveCaches")) {
            return forThisCall(caches);
        }
        // The application may keep this cache in a field, so each use asks for the user.
        return result instanceof Cache cache ? wrap(cache, this::user) : result;
    }

    /** The annotations' own resolver is no bean, and nor need the manager of a CachingConfigurer be. */
    @Override
    public void afterSingletonsInstantiated() {
        for (CacheAspectSupport aspect :
                beans.getBeansOfType(CacheAspectSupport.class, false, false).values()) {
            aspect.afterSingletonsInstantiated();
            CacheResolver resolver = Objects.requireNonNull(aspect.getCacheResolver());
            aspect.setCacheResolver(call -> forThisCall(resolver.resolveCaches(call)));
        }
    }

    /** Fixes the user now, since a method's future may complete on any thread. */
    private List<Cache> forThisCall(Collection<?> caches) {
        String user = user();
        return caches.stream().map(cache -> wrap((Cache) cache, () -> user)).toList();
    }

    private Cache wrap(Cache cache, Supplier<@Nullable String> user) {
        return shared.get().contains(cache.getName())
                ? cache
                : new UserCache(cache instanceof UserCache wrapped ? wrapped.target : cache, user);
    }

    /** Asks this application's pools only. Where they resolve different users, a value may depend on each of them. */
    private @Nullable String user() {
        Route bound = Route.bound();
        if (bound.hasUser()) {
            return nameOf(bound);
        }
        return limiters.get().stream()
                .flatMap(limiter -> limiter.pools().stream())
                .map(pool -> ((TaskPool<?>) pool).slots().ambientRoute())
                .filter(Route::hasUser)
                .map(UserCaches::nameOf)
                .distinct()
                .sorted()
                .reduce((first, second) -> first + "&" + second)
                .orElse(null);
    }

    private static String nameOf(Route route) {
        String name = route.userName();
        return name == null ? UserCache.DEFAULT_USER : URLEncoder.encode(name, UTF_8);
    }
}
