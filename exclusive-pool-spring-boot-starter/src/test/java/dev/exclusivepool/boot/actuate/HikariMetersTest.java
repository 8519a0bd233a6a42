package dev.exclusivepool.boot.actuate;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Sql;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.jdbc.autoconfigure.metrics.DataSourcePoolMetricsAutoConfiguration;
import org.springframework.boot.micrometer.metrics.autoconfigure.CompositeMeterRegistryAutoConfiguration;
import org.springframework.boot.micrometer.metrics.autoconfigure.MetricsAutoConfiguration;
import org.springframework.boot.micrometer.metrics.autoconfigure.export.prometheus.PrometheusMetricsExportAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

/** The same work on HikariCP and on the pool, side by side in one registry, gives the same {@code hikaricp} meters. */
class HikariMetersTest {
    private static final Duration TIMEOUT = Duration.ofMillis(1500);

    @Test
    void theMetersMeanTheSame() {
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(
                        MetricsAutoConfiguration.class,
                        CompositeMeterRegistryAutoConfiguration.class,
                        PrometheusMetricsExportAutoConfiguration.class,
                        DataSourcePoolMetricsAutoConfiguration.class,
                        ExclusivePoolMetricsAutoConfiguration.class))
                .withPropertyValues(
                        "management.metrics.use-global-registry=false",
                        "management.metrics.distribution.slo.hikaricp.connections.acquire=1s",
                        "spring.datasource.hikari.poolName=orders")
                .withBean("theirs", DataSource.class, HikariMetersTest::hikari)
                .withBean(
                        "ours",
                        DataSource.class,
                        () -> ExclusiveDataSource.builder("jdbc:h2:mem:" + UUID.randomUUID())
                                .build(StubPools.settings("default")
                                        .minimumPoolSize(1)
                                        .maximumPoolSize(2)
                                        .connectionTimeout(TIMEOUT)
                                        .build()))
                .run(context -> {
                    PrometheusMeterRegistry registry = context.getBean(PrometheusMeterRegistry.class);
                    List<DataSource> both = List.of(
                            context.getBean("theirs", DataSource.class), context.getBean("ours", DataSource.class));
                    List<Connection> held = List.of(
                            Sql.hold(both.get(0)), Sql.hold(both.get(1)), Sql.hold(both.get(0)), Sql.hold(both.get(1)));

                    List<CompletableFuture<Void>> refused = both.stream()
                            .map(source -> CompletableFuture.runAsync(
                                    () -> assertThatThrownBy(() -> Sql.hold(source))
                                            .isInstanceOf(SQLException.class),
                                    work -> new Thread(work).start()))
                            .toList();

                    refused.forEach(CompletableFuture::join);
                    assertSame(registry, Map.of(".active GAUGE", 2.0, ".timeout COUNTER", 1.0, ".acquire TIMER", 3.0));

                    for (Connection connection : held) {
                        connection.close();
                    }
                    assertSame(registry, Map.of(".idle GAUGE", 2.0, " GAUGE", 2.0, ".usage TIMER", 2.0));

                    for (String pool : List.of("hikari", "orders")) {
                        assertThat(timer(registry, "acquire", pool).max(MILLISECONDS))
                                .isGreaterThan(1400);
                        assertThat(timer(registry, "usage", pool).mean(MILLISECONDS))
                                .isGreaterThan(1400);
                        assertThat(timer(registry, "creation", pool).count()).isPositive();
                        assertThat(registry.scrape())
                                .contains("hikaricp_connections_acquire_seconds_bucket{pool=\"" + pool
                                        + "\",le=\"1.0\"}");
                    }
                    assertThat(timer(registry, "creation", "orders").count()).isEqualTo(2);

                    // Tasks, which wait until the gauge has been read, however long that takes.
                    ExclusivePool<Connection> pool =
                            context.getBean("ours", ExclusiveDataSource.class).pool();
                    CompletableFuture<Boolean> read = new CompletableFuture<>();
                    try {
                        for (int i = 0; i < 3; i++) {
                            var unused = pool.submit(connection -> read.join());
                        }
                        await().untilAsserted(() -> assertThat(readings(registry, "orders"))
                                .containsEntry(".active GAUGE", 2.0)
                                .containsEntry(".pending GAUGE", 1.0));
                    } finally {
                        read.complete(true);
                    }
                });
    }

    private static void assertSame(MeterRegistry registry, Map<String, Double> expected) {
        // HikariCP's gauges are cached for a second.
        await().untilAsserted(() -> assertThat(readings(registry, "orders"))
                .containsAllEntriesOf(expected)
                .isEqualTo(readings(registry, "hikari")));
    }

    /** Each meter's first value, which for a timer is its count. HikariCP does not time the login that starts it. */
    private static Map<String, Double> readings(MeterRegistry registry, String pool) {
        Map<String, Double> readings = new TreeMap<>();
        for (Meter meter : registry.getMeters()) {
            Meter.Id id = meter.getId();
            if (id.getName().startsWith("hikaricp.") && id.getTags().size() == 1 && pool.equals(id.getTag("pool"))) {
                double value = id.getName().endsWith("creation")
                        ? 0
                        : meter.measure().iterator().next().getValue();
                readings.put(id.getName().replace("hikaricp.connections", "") + " " + id.getType(), value);
            }
        }
        return readings;
    }

    private static Timer timer(MeterRegistry registry, String name, String pool) {
        return registry.get("hikaricp.connections." + name).tag("pool", pool).timer();
    }

    private static DataSource hikari() {
        HikariDataSource source = new HikariDataSource();
        source.setJdbcUrl("jdbc:h2:mem:" + UUID.randomUUID());
        source.setPoolName("hikari");
        source.setMinimumIdle(1);
        source.setMaximumPoolSize(2);
        source.setConnectionTimeout(TIMEOUT.toMillis());
        return source;
    }
}
