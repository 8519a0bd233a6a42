package dev.exclusivepool.boot.actuate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Caps;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Sql;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.Stopwatch;
import java.nio.file.Path;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import javax.sql.DataSource;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.condition.ConditionEvaluationReport;
import org.springframework.boot.health.actuate.endpoint.CompositeHealthDescriptor;
import org.springframework.boot.health.actuate.endpoint.HealthEndpoint;
import org.springframework.boot.health.actuate.endpoint.IndicatedHealthDescriptor;
import org.springframework.boot.health.autoconfigure.actuate.endpoint.HealthEndpointAutoConfiguration;
import org.springframework.boot.health.autoconfigure.registry.HealthContributorRegistryAutoConfiguration;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.health.contributor.Status;
import org.springframework.boot.health.registry.HealthContributorRegistry;
import org.springframework.boot.jdbc.autoconfigure.health.DataSourceHealthContributorAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;

class HealthTest {
    @AutoClose
    private static PostgresServer server;

    @AutoClose
    private final Relay relay = Relay.to(server);

    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(
                    HealthContributorRegistryAutoConfiguration.class,
                    HealthEndpointAutoConfiguration.class,
                    DataSourceHealthContributorAutoConfiguration.class,
                    ExclusivePoolHealthAutoConfiguration.class));

    @BeforeAll
    static void startServer() {
        server = PostgresServer.start();
        server.createUser("app", "app-secret");
    }

    @Test
    void aFullPoolIsUpAndItsCapIsKept() {
        ExclusiveDataSource source = open(StubPools.settings("default").limiter(Pools.limiter(Caps.of(1, 1))));
        runner.withBean(DataSource.class, () -> source).run(context -> {
            try (Connection held = Sql.hold(source)) {
                // The borrow itself counts as a wait if its connection was due for a check.
                long waits = source.pool().statistics().waits();
                assertThat(health(context, "db").getStatus()).isEqualTo(Status.UP);
                assertThat(health(context, "db").getDetails()).containsEntry("active", 1);
                assertThat(relay.peak()).isEqualTo(1);
                assertThat(source.pool().statistics().waits()).isEqualTo(waits);
                assertThat(held.isValid(5)).isTrue();
            }
        });
    }

    @Test
    void noticesADatabaseThatDiedWhileIdleAndItsReturn() {
        runner.withBean(DataSource.class, () -> open(StubPools.settings("default")))
                .run(context -> {
                    await().until(() -> health(context, "db").getStatus().equals(Status.UP));
                    relay.refuse();
                    relay.cut();

                    assertThat(health(context, "db").getStatus()).isEqualTo(Status.DOWN);
                    await().untilAsserted(() -> assertThat(health(context, "db")
                                    .getDetails()
                                    .get("nodes")
                                    .toString())
                            .contains(relay.node(), "DOWN", "lastError")
                            .doesNotContain("app-secret"));

                    relay.restore();
                    await().until(() -> health(context, "db").getStatus().equals(Status.UP));
                });
    }

    @Test
    void aSilentDatabaseIsDownAtTheFirstRequest() {
        runner.withBean(DataSource.class, () -> open(StubPools.settings("default")))
                .run(context -> {
                    await().until(() -> health(context, "db").getStatus().equals(Status.UP));
                    relay.silence();

                    assertThat(health(context, "db").getStatus()).isEqualTo(Status.DOWN);
                    assertThat(health(context, "db").getStatus()).isEqualTo(Status.DOWN);

                    relay.restore();
                    await().atMost(Duration.ofSeconds(30))
                            .until(() -> health(context, "db").getStatus().equals(Status.UP));
                });
    }

    @Test
    void aDatabaseThatIsSlowUnderThePoolsWorkIsNotDown() {
        ExclusiveDataSource source =
                open(StubPools.settings("default").minimumPoolSize(2).validationTimeout(Duration.ofSeconds(10)));
        runner.withBean(DataSource.class, () -> source).run(context -> {
            Connection held = Sql.hold(source);
            await().until(() -> health(context, "db").getStatus().equals(Status.UP));
            relay.silence();
            Status status = health(context, "db").getStatus();
            relay.refuse();
            relay.cut();
            held.abort(Runnable::run);
            assertThat(status).isEqualTo(Status.UNKNOWN);
        });
    }

    @Test
    void theSwitchIsKnownToIdesAndWorks() {
        String key = "management.health.exclusivepool.enabled";
        assertThat(Path.of("target/classes/META-INF/spring-configuration-metadata.json"))
                .content()
                .contains(key);
        runner.withPropertyValues(key + "=false")
                .withBean(ExclusivePool.class, () -> StubPools.open(StubPools.settings("tasks")))
                .run(context -> assertThat(
                                context.getBean(HealthContributorRegistry.class).getContributor("exclusivePool"))
                        .isNull());
    }

    @Test
    void isDownWithoutWaitingForAHungLoginOnceItsConnectionsHaveBroken() {
        runner.withBean(
                        DataSource.class,
                        () -> open(StubPools.settings("default").loginTimeout(Duration.ofSeconds(60))))
                .run(context -> {
                    relay.hangNextLogins(100);
                    relay.cut();

                    await().until(() -> health(context, "db").getStatus().equals(Status.DOWN));
                    relay.refuse();
                    relay.cut();
                });
    }

    @Test
    void oneDeadShardShowsInTheDetailsOnly() {
        try (Relay shard = Relay.to(server)) {
            shard.refuse();
            runner.withBean(
                            DataSource.class,
                            () -> open(StubPools.settings("default").nodes(relay.node(), shard.node())))
                    .run(context -> await().untilAsserted(() -> {
                        IndicatedHealthDescriptor health = health(context, "db");
                        assertThat(health.getStatus()).isEqualTo(Status.UP);
                        assertThat(health.getDetails().get("nodes").toString()).contains(shard.node() + "={state=DOWN");
                    }));
        }
    }

    @Test
    void silentPoolsAreAskedTogether() {
        ApplicationContextRunner many = runner;
        for (int i = 0; i < 12; i++) {
            many = many.withBean("source" + i, DataSource.class, () -> open(StubPools.settings("default")));
        }
        many.run(context -> {
            HealthEndpoint endpoint = context.getBean(HealthEndpoint.class);
            await().until(() -> endpoint.health().getStatus().equals(Status.UP));
            relay.silence();

            Stopwatch stopwatch = Stopwatch.start();
            CompositeHealthDescriptor db = (CompositeHealthDescriptor) endpoint.healthForPath("db");

            // One after another they would take 8.4 s. The margin is for a loaded machine.
            assertThat(stopwatch.elapsed()).isLessThan(Duration.ofSeconds(7));
            assertThat(db.getComponents()).hasSize(12);
            assertThat(db.getStatus()).isEqualTo(Status.DOWN);
            relay.restore();
        });
    }

    @Test
    void otherDataSourcesKeepBootsCheck() {
        try (ExclusiveDataSource ours = StubPools.inMemory("ours")) {
            DataSource plain = new DriverManagerDataSource("jdbc:h2:mem:plain");
            runner.withBean("lazy", DataSource.class, () -> new LazyConnectionDataSourceProxy(ours))
                    .withBean("plain", DataSource.class, () -> plain)
                    .withBean("router", DataSource.class, () -> PoolDirectoryTest.router(Map.of("a", ours, "b", plain)))
                    .withBean(ExclusivePool.class, () -> StubPools.open(StubPools.settings("tasks")))
                    .run(context -> {
                        assertThat(health(context, "db", "lazy").getDetails()).containsKey("nodes");
                        assertThat(health(context, "db", "router", "a").getDetails())
                                .containsKey("nodes");
                        assertThat(health(context, "db", "plain").getDetails()).containsEntry("database", "H2");
                        assertThat(health(context, "db", "router", "b").getDetails())
                                .containsEntry("database", "H2");
                        await().until(() -> health(context, "exclusivePool", "tasks")
                                .getStatus()
                                .equals(Status.UP));
                        assertThat(health(context, "exclusivePool", "ours")).isNull();

                        ours.close();
                        assertThat(health(context, "db", "lazy").getStatus()).isEqualTo(Status.OUT_OF_SERVICE);
                    });
        }
    }

    @Test
    void aPoolThatHasShrunkToNothingOrIsSuspendedIsNotWoken() {
        ExclusiveDataSource source = open(StubPools.settings("default").minimumPoolSize(0));
        runner.withBean(DataSource.class, () -> source).run(context -> {
            assertThat(health(context, "db").getStatus()).isNotEqualTo(Status.DOWN);
            assertThat(relay.accepted()).isZero();

            source.pool().resize(1, null, null);
            await().until(() -> source.pool().counts().idle() == 1);
            assertThat(source.pool().suspend(Duration.ofSeconds(30))).isTrue();
            int logins = relay.accepted();

            assertThat(health(context, "db").getStatus()).isEqualTo(Status.UP);
            assertThat(relay.accepted()).isEqualTo(logins);
        });
    }

    @Test
    void aPoolMadeAtRunTimeIsCheckedUntilItCloses() {
        RealtimeLimiter limiter = Pools.limiter(Caps.of(4, 4));
        runner.withBean(RealtimeLimiter.class, () -> limiter).run(context -> {
            try (ExclusiveDataSource late = open(StubPools.settings("late").limiter(limiter))) {
                await().until(() ->
                        health(context, "exclusivePool", "late").getStatus().equals(Status.UP));
            }
            assertThat(health(context, "exclusivePool", "late")).isNull();
        });
    }

    @Test
    void backsOffWhereBootsCheckIsExcluded() {
        runner.withBean(DataSource.class, () -> StubPools.inMemory("default"))
                .withInitializer(context -> ConditionEvaluationReport.get(context.getBeanFactory())
                        .recordExclusions(List.of(DataSourceHealthContributorAutoConfiguration.class.getName())))
                .run(context -> assertThat(context.getBeanFactory()
                                .getBeanDefinition("dbHealthContributor")
                                .getFactoryBeanName())
                        .doesNotContain("exclusivepool"));
    }

    @Test
    void theApplicationsOwnCheckStays() {
        HealthIndicator own = () -> Health.up().withDetail("own", true).build();
        runner.withBean(DataSource.class, () -> StubPools.inMemory("default"))
                .withBean("dbHealthContributor", HealthIndicator.class, () -> own)
                .run(context -> assertThat(health(context, "db").getDetails()).containsOnlyKeys("own"));
    }

    private ExclusiveDataSource open(PoolSettings.Builder settings) {
        return ExclusiveDataSource.builder(server.url("{node}"))
                .build(settings.defaultNode(relay.node())
                        .defaultUser("app", "app-secret")
                        .build());
    }

    private static IndicatedHealthDescriptor health(ApplicationContext context, String... path) {
        return (IndicatedHealthDescriptor) context.getBean(HealthEndpoint.class).healthForPath(path);
    }
}
