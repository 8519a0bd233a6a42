package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Session;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import java.time.Duration;
import java.util.UUID;

/** Real pools over connections that cost nothing. */
final class StubPools {
    private StubPools() {}

    static PoolSettings.Builder settings(String name) {
        return PoolSettings.builder().name(name).minimumPoolSize(1).maximumPoolSize(4);
    }

    static ExclusivePool<String> open(PoolSettings.Builder settings) {
        return Pools.open(login -> new StubSession(), settings.build());
    }

    static ExclusiveDataSource inMemory(String name) {
        return ExclusiveDataSource.builder("jdbc:h2:mem:" + UUID.randomUUID())
                .build(settings(name).build());
    }

    private static final class StubSession implements Session<String> {
        @Override
        public String lend() {
            return "connection";
        }

        @Override
        public void check(Duration timeout) {}

        @Override
        public void close() {}
    }
}
