package dev.exclusivepool.boot.route;

import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.RouteResolver;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.PoolDraft;
import dev.exclusivepool.boot.settings.PoolKeys;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanCreationException;
import org.springframework.beans.factory.BeanCurrentlyInCreationException;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/** Gives each pool the application's directory or provider, and its resolver. */
public final class ApplicationUsers implements SmartInitializingSingleton {
    private final ConfigurableListableBeanFactory beans;
    private final AsyncRoutes routes;
    private volatile @Nullable UserDirectory directory;
    private volatile boolean directoryIsDue;
    private volatile boolean defaultPoolIsMade;

    public ApplicationUsers(ConfigurableListableBeanFactory beans, AsyncRoutes routes) {
        this.beans = beans;
        this.routes = routes;
    }

    public void addBeansTo(PoolDraft draft, String defaultUser) {
        UserDirectory found = directory(defaultUser);
        if (found != null) {
            boolean asItIs = draft.keys.name() == null || found instanceof CredentialsProvider;
            draft.settings().userDirectory(asItIs ? found : forNamedPool(found, draft.properties()));
        }
        // Through the limiter, the default pool's user-from would reach every pool that has no resolver.
        if (PoolKeys.declinesUserFrom(draft.properties())) {
            draft.settings().routeResolver(RouteResolver.NONE);
        }
        beans.getBeanProvider(RouteResolver.class).ifAvailable(draft::addResolver);
    }

    /** Call it after the customizers, which may add resolvers. */
    public void settleResolver(PoolDraft draft, RealtimeLimiter limiter) {
        RouteResolver combined = draft.resolver;
        if (combined == null) {
            return;
        }
        RouteResolver carried = routes.carried(combined);
        draft.settings().routeResolver(carried);
        if (draft.keys.name() == null) {
            defaultPoolIsMade = true;
            tellOtherPools(limiter, carried);
        }
    }

    @Override
    public void afterSingletonsInstantiated() {
        if (directoryIsDue) {
            directory = beans.getBean(UserDirectory.class);
        }
        if (!defaultPoolIsMade) {
            beans.getBeanProvider(RouteResolver.class)
                    .ifUnique(resolver -> beans.getBeanProvider(RealtimeLimiter.class)
                            .ifUnique(limiter -> tellOtherPools(limiter, routes.carried(resolver))));
        }
    }

    /** A pool that the application builds on the same limiter would otherwise run every user's work on its default login. */
    private static void tellOtherPools(RealtimeLimiter limiter, RouteResolver resolver) {
        limiter.resolveUsersWith(() -> {
            Route route = resolver.resolve();
            String user = route == null ? null : route.userName();
            return user == null ? null : Route.user(user);
        });
    }

    private @Nullable UserDirectory directory(String defaultUser) {
        try {
            return beans.getBeanProvider(UserDirectory.class).getIfAvailable();
        } catch (BeanCreationException failure) {
            if (!failure.contains(BeanCurrentlyInCreationException.class)) {
                throw failure;
            }
        }
        // It reads through this pool, so it is made after it, and has no say in the login that it needs itself.
        directoryIsDue = true;
        UserDirectory later = name -> {
            UserDirectory made = directory;
            return made != null
                    ? made.find(name)
                    : name.equals(defaultUser)
                            ? null
                            : beans.getBean(UserDirectory.class).find(name);
        };
        if (beans.getBeanNamesForType(CredentialsProvider.class, true, false).length == 0) {
            return later;
        }
        return (CredentialsProvider) name -> {
            UserProfile profile = later.find(name);
            return profile == null ? null : profile.credentials();
        };
    }

    /** A profile's URL leads to the default pool's database, and its node means nothing to a pool that lists none. */
    private static UserDirectory forNamedPool(UserDirectory directory, ExclusivePoolProperties pool) {
        return name -> {
            UserProfile profile = directory.find(name);
            return profile == null
                    ? null
                    : profile.withUrl(null).withNode(pool.nodes().isEmpty() ? null : profile.node());
        };
    }
}
