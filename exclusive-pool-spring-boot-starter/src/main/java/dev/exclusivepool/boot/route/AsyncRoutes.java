package dev.exclusivepool.boot.route;

import dev.exclusivepool.Route;
import dev.exclusivepool.RouteResolver;
import dev.exclusivepool.RouteResolvers;
import dev.exclusivepool.boot.PoolDraft;
import dev.exclusivepool.internal.task.Commits;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.scheduling.annotation.AsyncAnnotationAdvisor;

/**
 * Carries the caller's route into {@code @Async} methods, with one interceptor on each side of Spring's hand-over.
 * Unlike a TaskDecorator, that works with every executor and leaves the application's own decorator alone.
 *
 * <p>It has no order on purpose: that puts it after the post-processor that adds Spring's interceptor.
 */
public final class AsyncRoutes implements BeanPostProcessor {
    private static final String ATTRIBUTE = AsyncRoutes.class.getName();
    /** Apart from the bound route, so that it does not outrank what the resolver says on the method's own thread. */
    private static final ThreadLocal<@Nullable Map<RouteResolver, Route>> RESOLVED_FOR_CALLER = new ThreadLocal<>();

    private final Map<RouteResolver, RouteResolver> resolvers = new ConcurrentHashMap<>();

    /** The same resolver, falling back on what it answered to the caller of an async method. */
    RouteResolver carried(RouteResolver resolver) {
        return resolvers.computeIfAbsent(resolver, own -> () -> {
            Map<RouteResolver, Route> caller = RESOLVED_FOR_CALLER.get();
            return PoolDraft.either(own.resolve(), caller == null ? null : caller.get(own));
        });
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof Advised proxy) {
            for (Advisor advisor : proxy.getAdvisors()) {
                if (advisor instanceof AsyncAnnotationAdvisor async) {
                    MethodInterceptor capture = this::capture;
                    MethodInterceptor restore = AsyncRoutes::restore;
                    int position = proxy.indexOf(async);
                    proxy.addAdvisor(position + 1, new DefaultPointcutAdvisor(async.getPointcut(), restore));
                    proxy.addAdvisor(position, new DefaultPointcutAdvisor(async.getPointcut(), capture));
                }
            }
        }
        return bean;
    }

    private @Nullable Object capture(MethodInvocation call) throws Throwable {
        // The method may commit, so its caller's request is no longer safe to repeat.
        Commits.note();
        ((ProxyMethodInvocation) call).setUserAttribute(ATTRIBUTE, new Carried(Route.bound(), resolved()));
        return call.proceed();
    }

    private Map<RouteResolver, Route> resolved() {
        Map<RouteResolver, Route> answers = new HashMap<>();
        resolvers.forEach((own, carried) -> answers.compute(own, (key, none) -> answerOf(carried)));
        return answers;
    }

    private static @Nullable Route answerOf(RouteResolver resolver) {
        try {
            return RouteResolvers.ask(resolver);
        } catch (RuntimeException failure) {
            // The method may need no database. If it does, the resolver is asked again and fails there.
            return null;
        }
    }

    private static @Nullable Object restore(MethodInvocation call) throws Throwable {
        Carried carried = (Carried) Objects.requireNonNull(((ProxyMethodInvocation) call).getUserAttribute(ATTRIBUTE));
        Map<RouteResolver, Route> previous = RESOLVED_FOR_CALLER.get();
        RESOLVED_FOR_CALLER.set(carried.resolved());
        try (Route.Binding ignored = carried.bound().bind()) {
            return call.proceed();
        } finally {
            RESOLVED_FOR_CALLER.set(previous);
        }
    }

    private record Carried(Route bound, Map<RouteResolver, Route> resolved) {}
}
