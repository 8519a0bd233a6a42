package dev.exclusivepool.boot.actuate;

import static dev.exclusivepool.boot.lifecycle.DataSourceBeans.unwrap;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.util.List;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/** Finds pools behind the proxies, wrappers and routers that applications put around a DataSource. */
final class DataSources {
    private DataSources() {}

    /** Null for another kind of DataSource, and for a router, whose pool differs from call to call. */
    static @Nullable ExclusivePool<?> poolOf(DataSource source) {
        ExclusiveDataSource ours = routerOf(source) == null ? unwrap(source) : null;
        return ours == null ? null : ours.pool();
    }

    /** A refresh of the settings puts another pool behind the same DataSource. */
    static ExclusivePool<?> currentPool(DataSource source, ExclusivePool<?> first) {
        ExclusivePool<?> pool = poolOf(source);
        return pool == null ? first : pool;
    }

    static @Nullable AbstractRoutingDataSource routerOf(DataSource source) {
        return unwrap(source, AbstractRoutingDataSource.class);
    }

    static List<ExclusivePool<?>> poolsBehind(DataSource source) {
        return oursBehind(source)
                .<ExclusivePool<?>>map(ExclusiveDataSource::pool)
                .toList();
    }

    static Stream<ExclusiveDataSource> oursBehind(DataSource source) {
        AbstractRoutingDataSource router = routerOf(source);
        if (router == null) {
            return Stream.ofNullable(unwrap(source));
        }
        return Stream.concat(
                        router.getResolvedDataSources().values().stream(),
                        Stream.ofNullable(router.getResolvedDefaultDataSource()))
                .flatMap(DataSources::oursBehind);
    }
}
