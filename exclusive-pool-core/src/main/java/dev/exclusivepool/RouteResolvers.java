package dev.exclusivepool;

import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** How pools ask resolvers, and which ones {@link Route#current()} follows. Applications need nothing here. */
public final class RouteResolvers {
    private static final ThreadLocal<@Nullable Boolean> ASKING = new ThreadLocal<>();
    private static final List<RouteResolver> FOLLOWED = new CopyOnWriteArrayList<>();

    private RouteResolvers() {}

    /**
     * The resolver's answer, or null if a resolver is running on this thread already. One that loads a session from the
     * database would otherwise be asked whose work that is, without end.
     */
    public static @Nullable Route ask(RouteResolver resolver) {
        if (ASKING.get() != null) {
            return null;
        }
        ASKING.set(true);
        try {
            return resolver.resolve();
        } finally {
            ASKING.set(null);
        }
    }

    /** Lets {@link Route#current()} give this resolver's user, until the result is run. */
    public static Runnable follow(RouteResolver resolver) {
        FOLLOWED.add(resolver);
        return () -> FOLLOWED.remove(resolver);
    }

    /** Only the user, since a node's name means something to one pool alone. */
    static Route user() {
        Route agreed = Route.open();
        for (RouteResolver resolver : FOLLOWED) {
            Route answer = ask(resolver);
            if (answer == null || !answer.hasUser()) {
                continue;
            }
            String name = answer.userName();
            Route user = name == null ? Route.defaultUser() : Route.user(name);
            if (agreed.hasUser() && !Objects.equals(agreed.userName(), name)) {
                throw new IllegalStateException("Route.current() has no single user, because the resolvers of two open"
                        + " pools give " + agreed + " and " + user + ". Bind one with Route.user(name)");
            }
            agreed = user;
        }
        return agreed;
    }
}
