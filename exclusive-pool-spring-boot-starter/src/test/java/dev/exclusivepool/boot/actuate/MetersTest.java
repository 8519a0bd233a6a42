package dev.exclusivepool.boot.actuate;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolStatistics;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.MockClock;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.simple.SimpleConfig;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.jdbc.autoconfigure.metrics.DataSourcePoolMetricsAutoConfiguration;
import org.springframework.boot.micrometer.metrics.autoconfigure.CompositeMeterRegistryAutoConfiguration;
import org.springframework.boot.micrometer.metrics.autoconfigure.MetricsAutoConfiguration;
import org.springframework.boot.micrometer.metrics.autoconfigure.export.simple.SimpleMetricsExportAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

class MetersTest {
    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withPropertyValues("management.metrics.use-global-registry=false")
            .withConfiguration(AutoConfigurations.of(
                    MetricsAutoConfiguration.class,
                    CompositeMeterRegistryAutoConfiguration.class,
                    SimpleMetricsExportAutoConfiguration.class,
                    DataSourcePoolMetricsAutoConfiguration.class,
                    ExclusivePoolMetricsAutoConfiguration.class));

    @Test
    void tenThousandUsersShareAHundredTagsWhichGoWhenTheyDo() {
        ExclusivePool<String> pool = poolForAnyUser();
        runner.withBean(ExclusivePool.class, () -> pool).run(context -> {
            MeterRegistry registry = context.getBean(MeterRegistry.class);
            IntStream.range(0, 10_000).parallel().forEach(i -> pool.execute(Route.user("user" + i), c -> c));
            context.getBean(Meters.class).refresh();

            Map<String, Double> users = users(registry);
            assertThat(users).hasSize(101).containsKey("(other)");
            assertThat(users.values().stream().mapToDouble(open -> open).sum())
                    .isGreaterThanOrEqualTo(10_000)
                    .isEqualTo(registry.get("realtime.pool.connections").gauge().value());
            ExclusivePoolEndpoint endpoint =
                    new ExclusivePoolEndpoint(new PoolDirectory(context.getBeanFactory()), new AddableNodes(List.of()));
            assertThat(endpoint.read(null, null, "user77", null)
                            .pools()
                            .get("big")
                            .users())
                    .containsOnlyKeys("user77");

            pool.resize(1, 1, null);
            await().atMost(Duration.ofSeconds(30))
                    .untilAsserted(() -> assertThat(users(registry)).hasSize(1).doesNotContainKey("(other)"));
        });
    }

    @Test
    void aUserKeepsTheirTagAndCannotTakeTheNameOfTheRest() {
        ExclusivePool<String> pool = poolForAnyUser();
        runner.withBean(ExclusivePool.class, () -> pool)
                .withPropertyValues("management.metrics.exclusive-pool.max-user-tags=2")
                .run(context -> {
                    for (String user : new String[] {"default", "(other)", "张三", "bob"}) {
                        pool.execute(Route.user(user), c -> c);
                        context.getBean(Meters.class).refresh();
                    }
                    assertThat(users(context.getBean(MeterRegistry.class)))
                            .isEqualTo(Map.of("default", 1.0, "张三", 1.0, "(other)", 2.0));
                });
    }

    @Test
    void aClosedPoolTakesItsOwnMetersAwayAndLeavesBoots() {
        ExclusiveDataSource source = StubPools.inMemory("reports");
        runner.withBean("reportsDataSource", ExclusiveDataSource.class, () -> source)
                .run(context -> {
                    MeterRegistry registry = context.getBean(MeterRegistry.class);
                    assertThat(registry.get("jdbc.connections.max")
                                    .tag("name", "reports")
                                    .gauge()
                                    .value())
                            .isEqualTo(4);

                    source.close();

                    await().untilAsserted(() -> assertThat(registry.getMeters())
                            .extracting(meter -> meter.getId().getName())
                            .isNotEmpty()
                            .allMatch(name -> name.startsWith("jdbc.connections.")));
                });
    }

    @Test
    void aMillionNamesLeaveNoMeterBehind() {
        MockClock clock = new MockClock();
        MeterRegistry registry = new SimpleMeterRegistry(SimpleConfig.DEFAULT, clock);
        PoolTimers timers = new PoolTimers(registry, Tags.empty(), Tags.empty(), 100);
        int atRest = registry.getMeters().size();

        for (int i = 0; i < 1_000_000; i++) {
            timers.waited("user" + i, 1, null);
        }
        Collection<Timer> byUser = registry.get("exclusive.pool.user.waits").timers();
        assertThat(byUser).hasSize(101);
        assertThat(byUser.stream().mapToLong(Timer::count).sum()).isEqualTo(1_000_000);

        clock.add(Duration.ofMinutes(3));
        timers.waited("user7", 1, null);
        timers.refresh(Map.of());
        assertThat(registry.getMeters()).hasSize(atRest + 1);
    }

    @Test
    void connectionTimeIsCountedOnceAlsoWhenThePoolForgetsAUser() {
        MeterRegistry registry = new SimpleMeterRegistry();
        PoolTimers timers = new PoolTimers(registry, Tags.empty(), Tags.empty(), 1);

        timers.refresh(Map.of("alice", Duration.ofSeconds(5)));
        timers.refresh(Map.of("alice", Duration.ofSeconds(7), "bob", Duration.ofSeconds(2)));
        timers.refresh(Map.of("alice", Duration.ofSeconds(8), PoolStatistics.OTHER_USERS, Duration.ofSeconds(3)));

        assertThat(registry.get("exclusive.pool.user.connection.time").counters())
                .extracting(counter -> counter.getId().getTag("user") + " " + counter.count())
                .containsExactlyInAnyOrder("alice 8.0", "(other) 3.0");
    }

    @Test
    void tenantsWhoHaveGoneAreInNoMeterOrEndpoint() {
        ExclusivePool<String> pool = StubPools.open(
                StubPools.settings("tenants").defaultUser("app", "").sharedLogin(true));
        runner.withBean(ExclusivePool.class, () -> pool).run(context -> {
            IntStream.range(0, 50_000).forEach(i -> pool.execute(Route.user("tenant" + i), c -> c));
            context.getBean(Meters.class).refresh();

            PoolDirectory directory = context.getBean(PoolDirectory.class);
            assertThat(users(context.getBean(MeterRegistry.class))).hasSizeLessThanOrEqualTo(4);
            assertThat(new ExclusivePoolEndpoint(directory, new AddableNodes(List.of()))
                            .read(null, null, null, null)
                            .toString())
                    .hasSizeLessThan(2000);
            assertThat(new RealtimePoolEndpoint(directory)
                            .read(null, null, null, null)
                            .toString())
                    .hasSizeLessThan(2000);
        });
    }

    @Test
    void aPoolMadeAtRunTimeHasMetersUntilItCloses() {
        RealtimeLimiter limiter = Pools.limiter(Caps.of(4, 4));
        runner.withBean(RealtimeLimiter.class, () -> limiter).run(context -> {
            MeterRegistry registry = context.getBean(MeterRegistry.class);
            try (ExclusivePool<String> late =
                    StubPools.open(StubPools.settings("late").limiter(limiter))) {
                await().untilAsserted(() -> {
                    late.execute(c -> c);
                    assertThat(registry.find("hikaricp.connections.usage")
                                    .tag("pool", "late")
                                    .timers())
                            .anyMatch(usage -> usage.count() > 0);
                });
                assertThat(context.getBean(PoolDirectory.class).livePools()).containsOnlyKeys("late");
            }
            await().untilAsserted(() -> assertThat(registry.getMeters()).isEmpty());
        });
    }

    @Test
    void theLimitThatBindsAndRefusalsForOverloadAreCounted() {
        ExclusivePool<String> pool = StubPools.open(StubPools.settings("default")
                .limiter(Pools.limiter(Caps.of(4, 1)))
                .maxBlockedCallers(2)
                .credentialsProvider(user -> new Credentials(user, "")));
        runner.withBean(ExclusivePool.class, () -> pool).run(context -> {
            MeterRegistry registry = context.getBean(MeterRegistry.class);
            CountDownLatch release = new CountDownLatch(1);
            List<CompletableFuture<Boolean>> callers = new ArrayList<>();
            try {
                for (int i = 0; i < 6; i++) {
                    callers.add(CompletableFuture.supplyAsync(
                            () -> pool.execute(Route.user("alice"), c -> release.await(60, SECONDS)),
                            work -> new Thread(work).start()));
                }

                await().untilAsserted(() -> {
                    long refused = callers.stream()
                            .filter(CompletableFuture::isCompletedExceptionally)
                            .count();
                    assertThat(registry.get("exclusive.pool.overload.refusals")
                                    .functionCounter()
                                    .count())
                            .isPositive()
                            .isEqualTo((double) refused);
                    assertThat(registry.get("exclusive.pool.blocked")
                                    .tag("limit", "user_cap")
                                    .gauge()
                                    .value())
                            .isPositive()
                            .isEqualTo(5.0 - refused);
                });
            } finally {
                release.countDown();
            }
        });
    }

    @Test
    void aBadLimitStopsStartUp() {
        runner.withPropertyValues("management.metrics.exclusive-pool.max-user-tags=-1")
                .run(context -> assertThat(context).getFailure().rootCause().hasMessageContaining("max-user-tags"));
    }

    private static ExclusivePool<String> poolForAnyUser() {
        return StubPools.open(StubPools.settings("big")
                .maximumPoolSize(20_000)
                // Or a user whose login is slow would get a second connection.
                .limiter(Pools.limiter(Caps.of(20_000, 1)))
                .credentialsProvider(user -> new Credentials(user, "")));
    }

    private static Map<String, Double> users(MeterRegistry registry) {
        return registry.find("realtime.pool.user.connections").gauges().stream()
                .collect(Collectors.toMap(gauge -> gauge.getId().getTag("user"), Gauge::value));
    }
}
