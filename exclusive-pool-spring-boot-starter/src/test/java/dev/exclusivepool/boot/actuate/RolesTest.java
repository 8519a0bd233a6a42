package dev.exclusivepool.boot.actuate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.NodeStatus.Role;
import dev.exclusivepool.PoolStatistics.ReadFallback;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Sql;
import dev.exclusivepool.testing.ReplicaSet;
import dev.exclusivepool.testing.SqlServer;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.micrometer.observation.ObservationRegistry;
import java.time.Duration;
import java.util.Map;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.health.contributor.Status;

/** A real primary and standby, as the endpoint, health and the meters show them. */
class RolesTest {
    @Test
    void rolesLagAndFallbacksAreShownAndOnlyALostPrimaryIsDown() {
        try (ReplicaSet servers = ReplicaSet.postgres(1)) {
            SqlServer primary = servers.primary();
            SqlServer standby = servers.standbys().get(0);
            primary.createUser("app", "secret");
            servers.awaitReplay();
            DefaultListableBeanFactory beans = new DefaultListableBeanFactory();
            PoolDirectory directory = new PoolDirectory(beans);
            try (ExclusiveDataSource source = ExclusiveDataSource.builder(servers.url())
                            .replicas(true)
                            .maxLag(Duration.ofSeconds(1))
                            .build(StubPools.settings("default")
                                    .nodes(standby.node(), primary.node())
                                    .defaultUser("app", "secret")
                                    .build());
                    Meters meters = new Meters(
                            directory,
                            100,
                            "default",
                            () -> new Traces(ObservationRegistry.NOOP, () -> null, () -> null))) {
                beans.registerSingleton("dataSource", source);
                MeterRegistry registry = new SimpleMeterRegistry();
                meters.bindTo(registry);
                HealthIndicator health = new PoolHealthIndicator(source::pool, new NodeChecks(directory));

                servers.pauseReplay(standby);
                source.pool().execute(c -> c.createStatement().execute("create table notes (id int)"));
                eventually(() -> {
                    Route.replica().call(() -> Sql.ask(source, "select 1"));
                    PoolReport report = PoolReport.of(source.pool(), Map.of(), Narrowing.NONE, false);
                    assertThat(report.nodes().get(primary.node()).role()).isEqualTo(Role.PRIMARY);
                    assertThat(report.nodes().get(standby.node()).role()).isEqualTo(Role.STANDBY);
                    assertThat(report.nodes().get(standby.node()).lagMillis())
                            .isNotNull()
                            .isGreaterThan(1000);
                    assertThat(report.readFallbacks().get(ReadFallback.NO_STANDBY))
                            .isPositive();

                    assertThat(registry.find("exclusive.pool.node.role")
                                    .tags("node", primary.node(), "role", "primary")
                                    .gauge())
                            .isNotNull();
                    assertThat(registry.find("exclusive.pool.node.lag")
                                    .tag("node", standby.node())
                                    .gauges())
                            .singleElement()
                            .satisfies(lag -> assertThat(lag.value()).isBetween(1.0, 100.0));
                    assertThat(registry.get("exclusive.pool.read.fallbacks")
                                    .tag("reason", "no_standby")
                                    .functionCounter()
                                    .count())
                            .isPositive();

                    Map<String, Object> details = health.health().getDetails();
                    assertThat(details.toString())
                            .contains("role=PRIMARY", "role=STANDBY", "lagMillis=", "NO_STANDBY=");
                });

                // A pool that has stopped asking, which also forgets the lag, still knows which node was the primary.
                source.pool().suspend(Duration.ZERO);
                eventually(() -> assertThat(
                                source.pool().nodes().get(standby.node()).lag())
                        .isNull());
                eventually(() -> assertThat(health.health().getStatus()).isEqualTo(Status.UP));
                source.pool().resume();

                standby.crash();
                eventually(() -> {
                    assertThat(health.health().getStatus()).isEqualTo(Status.UP);
                    assertThat(registry.get("exclusive.pool.node.up")
                                    .tag("node", standby.node())
                                    .gauge()
                                    .value())
                            .isZero();
                });

                standby.restart();
                primary.crash();
                eventually(() -> {
                    assertThat(health.health().getStatus()).isEqualTo(Status.DOWN);
                    assertThat(registry.get("exclusive.pool.node.up")
                                    .tag("node", standby.node())
                                    .gauge()
                                    .value())
                            .isOne();
                });

                servers.promote(standby);
                eventually(() -> assertThat(health.health().getStatus()).isEqualTo(Status.UP));
            }
        }
    }

    private static void eventually(ThrowingRunnable assertion) {
        await().atMost(Duration.ofSeconds(60)).untilAsserted(assertion);
    }
}
