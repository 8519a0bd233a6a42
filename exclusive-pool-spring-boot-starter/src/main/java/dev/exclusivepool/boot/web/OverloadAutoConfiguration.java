package dev.exclusivepool.boot.web;

import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.boot.ExclusivePoolAutoConfiguration;
import dev.exclusivepool.boot.PoolCustomizer;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.thread.Threading;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.ModelAndView;

/** Leaves a servlet application request threads for its other users while one of them floods a pool. */
@AutoConfiguration(after = ExclusivePoolAutoConfiguration.class)
@ConditionalOnBean(ExclusivePoolAutoConfiguration.class)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
public final class OverloadAutoConfiguration {
    private static final int DEFAULT_THREADS = 200;
    private static final int DEFAULT_CONNECTIONS = 8192;

    /** Each pool may block an equal part of the threads, and one such part stays free. */
    @Bean
    PoolCustomizer exclusivePoolBlockedCallers(ApplicationContext context) {
        Binder binder = Binder.get(context.getEnvironment());
        int named = binder.bind("exclusive.pools", Bindable.mapOf(String.class, Object.class))
                .orElse(Map.of())
                .size();
        int part = Math.max(1, requestsAtOnce(context, binder) / (named + 2));
        return pool -> {
            if (!binder.bind(pool.key("max-blocked-callers"), String.class).isBound()) {
                pool.settings().maxBlockedCallers(part);
            }
        };
    }

    private static int requestsAtOnce(ApplicationContext context, Binder binder) {
        Environment environment = context.getEnvironment();
        boolean tomcat = ClassUtils.isPresent("org.apache.catalina.startup.Tomcat", context.getClassLoader());
        String server = tomcat ? "server.tomcat." : "server.jetty.";
        // Tomcat has no end of virtual threads, but each waiting request still takes one of its connections.
        int limit = tomcat && Threading.VIRTUAL.isActive(environment)
                ? binder.bind(server + "max-connections", Integer.class).orElse(DEFAULT_CONNECTIONS)
                : binder.bind(server + "threads.max", Integer.class).orElse(DEFAULT_THREADS);
        return limit > 0 ? limit : Integer.MAX_VALUE;
    }

    @Bean
    PoolCustomizer exclusivePoolForbiddenUsers(RefusalFilter filter) {
        return pool -> {
            String source = pool.properties().userFrom();
            if (source != null && !source.isBlank() && !source.strip().equalsIgnoreCase("none")) {
                filter.noteUsersAreAuthenticated();
            }
        };
    }

    @Bean
    RefusalFilter exclusivePoolRefusalFilter(ObjectProvider<RealtimeLimiter> limiters) {
        return new RefusalFilter(() -> limiters.stream()
                .flatMap(limiter -> limiter.pools().stream())
                .anyMatch(pool -> pool.settings().users().areSeveral()));
    }

    /** Shows the filter each exception before a handler can swallow it, and resolves none. */
    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.web.servlet.HandlerExceptionResolver")
    static final class OfferedExceptions {
        @Bean
        HandlerExceptionResolver exclusivePoolOfferedExceptions() {
            return new Witness();
        }

        private static final class Witness implements HandlerExceptionResolver, Ordered {
            @Override
            public @Nullable ModelAndView resolveException(
                    HttpServletRequest request,
                    HttpServletResponse response,
                    @Nullable Object handler,
                    Exception failure) {
                request.setAttribute(RefusalFilter.OFFERED, failure);
                return null;
            }

            @Override
            public int getOrder() {
                return HIGHEST_PRECEDENCE;
            }
        }
    }
}
