package dev.exclusivepool.boot.route;

import dev.exclusivepool.Route;
import io.micrometer.context.ThreadLocalAccessor;
import org.jspecify.annotations.Nullable;

/**
 * Lets Micrometer's context propagation carry routes, into Reactor and into executors with a
 * ContextPropagatingTaskDecorator. It is public only for the service loader.
 */
public final class RouteAccessor implements ThreadLocalAccessor<Route> {
    @Override
    public Object key() {
        return Route.class.getName();
    }

    @Override
    public @Nullable Route getValue() {
        // The library binds this value again after its work, so a resolved user would stay on the thread for good.
        Route route = Route.bound();
        return route.equals(Route.open()) ? null : route;
    }

    /** The binding is not closed, because the library puts the previous value back through these same methods. */
    @Override
    public void setValue(Route route) {
        route.bind();
    }

    @Override
    public void setValue() {
        Route.open().bind();
    }
}
