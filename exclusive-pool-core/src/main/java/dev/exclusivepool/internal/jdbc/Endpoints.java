package dev.exclusivepool.internal.jdbc;

import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.db.Nodes;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The endpoint of the pool's URL, and of each user's own. */
final class Endpoints {
    final Endpoint main;

    private final JdbcSettings settings;
    private final Set<String> noticed = ConcurrentHashMap.newKeySet();
    private final Map<String, Endpoint> ofListedUsers = new HashMap<>();

    /** By URL. Each key is held by its endpoint, and that by its connections, so an entry goes with the last of them. */
    final Map<String, WeakReference<Endpoint>> inUse = new WeakHashMap<>();

    Endpoints(JdbcSettings settings, Map<String, String> userUrls) {
        this.settings = settings;
        this.main = new Endpoint(settings.url(), settings.driverClassName(), settings.properties(), noticed);
        userUrls.forEach((name, url) -> {
            try {
                ofListedUsers.put(name, of(url));
            } catch (IllegalArgumentException e) {
                throw new IllegalArgumentException("User '" + name + "': " + e.getMessage(), e);
            }
        });
        // A URL that no driver takes would otherwise show only at a tenant's first request.
        try {
            Optional.ofNullable(settings.sharedLogin().urlOf("1")).ifPresent(this::create);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("shared-login.url: " + e.getMessage(), e);
        }
    }

    private Endpoint create(String url) {
        boolean sameDriver = new JdbcUrl(url).database == main.url.database;
        return new Endpoint(url, sameDriver ? settings.driverClassName() : null, settings.properties(), noticed);
    }

    Endpoint of(String url) {
        synchronized (inUse) {
            WeakReference<Endpoint> known = inUse.get(url);
            Endpoint endpoint = known == null ? null : known.get();
            if (endpoint == null) {
                endpoint = create(url);
                // A put would keep the former key.
                inUse.remove(url);
                inUse.put(endpoint.given, new WeakReference<>(endpoint));
            }
            return endpoint;
        }
    }

    Endpoint ofUser(String name) {
        return ofListedUsers.getOrDefault(name, main);
    }

    @Nullable
    String nodeOf(String url) {
        return new Nodes(new JdbcUrl(url, settings.properties())).fixed;
    }

    boolean isNodeOfListedUser(String node) {
        return ofListedUsers.values().stream().anyMatch(own -> node.equals(own.nodes.fixed));
    }
}
