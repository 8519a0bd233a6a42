package dev.exclusivepool.boot;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.RouteResolver;
import dev.exclusivepool.boot.settings.PoolKeys;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A pool that the starter is about to open: its properties, and the builders that they have been applied to. */
public final class PoolDraft {
    public final PoolKeys keys;
    private final PoolSettings.Builder settings;
    private final ExclusiveDataSource.@Nullable Builder dataSource;

    @Nullable
    public RouteResolver resolver;

    public PoolDraft(PoolKeys keys, PoolSettings.Builder settings, ExclusiveDataSource.@Nullable Builder dataSource) {
        this.keys = keys;
        this.settings = settings;
        this.dataSource = dataSource;
    }

    /** The full name of one of this pool's keys, such as {@code exclusive.pools.reports.url} for {@code url}. */
    public String key(String shortKey) {
        return keys.key(shortKey);
    }

    /** For a named pool, with what it inherits. */
    public ExclusivePoolProperties properties() {
        return keys.properties();
    }

    public PoolSettings.Builder settings() {
        return settings;
    }

    /** Null for a DolphinDB pool. */
    public ExclusiveDataSource.@Nullable Builder dataSource() {
        return dataSource;
    }

    /** Hands a key's value to a builder unless it is null, and names the key if the builder refuses it. */
    public <T> void set(String shortKey, @Nullable T value, Function<T, Object> setter) {
        keys.set(shortKey, value, setter);
    }

    /**
     * Adds a resolver for what the earlier ones leave open; the application's own bean comes first. Its answer on a
     * caller's thread is carried into {@code @Async} methods.
     */
    public void addResolver(RouteResolver next) {
        RouteResolver earlier = resolver;
        resolver = earlier == null ? next : () -> either(earlier.resolve(), next.resolve());
    }

    public static @Nullable Route either(@Nullable Route first, @Nullable Route second) {
        return first == null ? second : second == null ? first : first.orElse(second);
    }
}
