package dev.exclusivepool.boot.cache;

import dev.exclusivepool.Route;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.cache.Cache;
import org.springframework.cache.support.NoOpCache;

/**
 * A cache whose keys begin with the user. Work with no user finds nothing and stores nothing. A cache cannot list its keys,
 * so an eviction that must reach every user empties it.
 */
final class UserCache implements Cache {
    /** Stands for the default user. No other user's name is empty. */
    static final String DEFAULT_USER = "";

    final Cache target;

    private final Supplier<@Nullable String> user;
    private final @Nullable String fetchedBy;

    /** @param user gives a name without commas, or null for no user */
    UserCache(Cache target, Supplier<@Nullable String> user) {
        this.target = target;
        this.user = user;
        this.fetchedBy = user.get();
    }

    /** Redis joins a list with commas, so the keys 1 and "1" stay one key there, and its converters still apply. */
    private static Object keyOf(String user, Object key) {
        return key instanceof String text ? user + "," + text : List.of(user, key);
    }

    @Override
    public @Nullable ValueWrapper get(Object key) {
        String name = user.get();
        return name == null ? null : target.get(keyOf(name, key));
    }

    @Override
    public <T> @Nullable T get(Object key, @Nullable Class<T> type) {
        String name = user.get();
        return name == null ? null : target.get(keyOf(name, key), type);
    }

    @Override
    public <T> @Nullable T get(Object key, Callable<T> loader) {
        String name = user.get();
        return name == null ? new NoOpCache(getName()).get(key, loader) : target.get(keyOf(name, key), loader);
    }

    @Override
    public @Nullable CompletableFuture<?> retrieve(Object key) {
        String name = user.get();
        return name == null ? null : target.retrieve(keyOf(name, key));
    }

    @Override
    public <T> CompletableFuture<T> retrieve(Object key, Supplier<CompletableFuture<T>> loader) {
        String name = user.get();
        // A cache may run the loader on a thread of its own.
        Route route = Route.current();
        return name == null ? loader.get() : target.retrieve(keyOf(name, key), () -> route.call(loader::get));
    }

    @Override
    public void put(Object key, @Nullable Object value) {
        String name = user.get();
        if (name == null) {
            return;
        }
        if (fetchedBy == null || fetchedBy.equals(DEFAULT_USER) || fetchedBy.equals(name)) {
            target.put(keyOf(name, key), value);
        } else {
            // One user's future may have been completed on another's thread, so the value could be either's.
            target.evict(keyOf(name, key));
            target.evict(keyOf(fetchedBy, key));
        }
    }

    @Override
    public @Nullable ValueWrapper putIfAbsent(Object key, @Nullable Object value) {
        String name = user.get();
        return name == null ? null : target.putIfAbsent(keyOf(name, key), value);
    }

    @Override
    public void evict(Object key) {
        String name = user.get();
        if (name == null || name.equals(DEFAULT_USER)) {
            target.clear();
        } else {
            target.evict(keyOf(name, key));
        }
    }

    @Override
    public boolean evictIfPresent(Object key) {
        String name = user.get();
        return (name == null || name.equals(DEFAULT_USER))
                ? target.invalidate()
                : target.evictIfPresent(keyOf(name, key));
    }

    @Override
    public void clear() {
        target.clear();
    }

    @Override
    public boolean invalidate() {
        return target.invalidate();
    }

    @Override
    public String getName() {
        return target.getName();
    }

    @Override
    public Object getNativeCache() {
        return target.getNativeCache();
    }
}
