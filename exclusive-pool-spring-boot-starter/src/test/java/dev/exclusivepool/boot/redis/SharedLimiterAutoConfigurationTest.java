package dev.exclusivepool.boot.redis;

import static dev.exclusivepool.boot.redis.Fleet.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Caps;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.boot.ExclusivePoolAutoConfiguration;
import dev.exclusivepool.boot.JdbcPoolAutoConfiguration;
import dev.exclusivepool.boot.RealtimeLimiterAutoConfiguration;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.RedisServer;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.Server;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration;
import org.springframework.boot.test.context.ConfigDataApplicationContextInitializer;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.data.redis.core.StringRedisTemplate;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class SharedLimiterAutoConfigurationTest {
    @AutoClose
    private static RedisServer redis;

    private final String prefix = "test-" + UUID.randomUUID();
    private final String[] settings = {
        "spring.data.redis.host=" + Server.HOST,
        "spring.data.redis.port=" + redis.port(),
        "spring.data.redis.password=redis-secret",
        "exclusive.pool.url=jdbc:h2:mem:" + prefix,
        "exclusive.pool.minimum-pool-size=2",
        "realtime.pool.max-pool-size-per-worker=9",
        "realtime.pool.shared.enabled=on",
        "realtime.pool.shared.key-prefix=" + prefix
    };
    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(
                    DataRedisAutoConfiguration.class,
                    SharedLimiterAutoConfiguration.class,
                    RealtimeLimiterAutoConfiguration.class,
                    ExclusivePoolAutoConfiguration.class,
                    JdbcPoolAutoConfiguration.class))
            .withPropertyValues(settings);

    @EnableAutoConfiguration(
            excludeName = {
                "org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration",
                "org.springframework.boot.data.jpa.autoconfigure.DataJpaRepositoriesAutoConfiguration",
                "org.springframework.boot.flyway.autoconfigure.FlywayAutoConfiguration"
            })
    static class WebApp {}

    @BeforeAll
    static void startRedis() {
        redis = RedisServer.start("requirepass=redis-secret");
    }

    @Test
    void withoutTheSettingNothingTouchesRedis() {
        try (Relay relay = Relay.to(redis)) {
            runner.withPropertyValues("realtime.pool.shared.enabled=false", "spring.data.redis.port=" + relay.port())
                    .run(app -> assertThat(app.getBean(RealtimeLimiter.class)
                                    .snapshot()
                                    .shared())
                            .isNull());
            assertThat(relay.accepted()).isZero();
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            realtime.pool.shared.lease=1s           | realtime.pool.shared.lease: The lease must be from 2 seconds
            realtime.pool.shared.lease=2h           | realtime.pool.shared.lease: The lease must be from 2 seconds
            realtime.pool.shared.key-prefix=a{}b    | realtime.pool.shared.key-prefix: The key prefix needs
            spring.data.redis.password=wrong-secret | Redis cannot be used: WRONGPASS
            """)
    void aBadSettingStopsTheStart(String setting, String message) {
        runner.withPropertyValues(setting)
                .run(app -> assertThat(app)
                        .getFailure()
                        .hasStackTraceContaining(message)
                        .hasMessageNotContaining("secret"));
    }

    @Test
    void withoutARedisServerTheStartSaysSo() {
        try (Relay relay = Relay.to(redis)) {
            relay.refuse();
            runner.withPropertyValues("spring.data.redis.port=" + relay.port())
                    .run(app -> assertThat(app).getFailure().hasStackTraceContaining("correct spring.data.redis.*"));
        }
    }

    @Test
    void withoutTheLibraryTheStartNamesIt() {
        runner.withClassLoader(new FilteredClassLoader("org.springframework.data.redis"))
                .run(app -> assertThat(app).getFailure().hasStackTraceContaining("spring-boot-starter-data-redis"));
    }

    @Test
    void aLimiterOfTheApplicationsOwnDoesNotTurnSharingOff() {
        runner.withBean("own", RealtimeLimiter.class, () -> Pools.limiter(Caps.of(3, 3)))
                .run(app -> assertThat(app.getBean(ExclusivePool.class)
                                .limiter()
                                .snapshot()
                                .shared())
                        .isNotNull());
    }

    @Test
    void placesAreKeptThroughAShutdownThatOutlastsTheLeaseAndThenFreed() {
        runner.withPropertyValues("realtime.pool.shared.lease=15s")
                .run(staying -> runner.withPropertyValues("realtime.pool.shared.lease=2s")
                        .run(leaving -> {
                            RealtimeLimiter witness = staying.getBean(RealtimeLimiter.class);
                            ExclusivePool<?> pool = leaving.getBean(ExclusivePool.class);
                            CompletableFuture<Integer> instancesAtTheEnd = pool.submit(connection -> {
                                TimeUnit.SECONDS.sleep(3);
                                // A stall may cost it the lease until its next heartbeat.
                                eventually(() -> assertThat(instances(witness)).isEqualTo(2));
                                return instances(witness);
                            });

                            leaving.close();

                            assertThat(instancesAtTheEnd).isCompletedWithValue(2);
                            assertThat(staying.getBean(StringRedisTemplate.class)
                                            .<String, String>opsForHash()
                                            .keys(prefix + ":v1:{budget}:state"))
                                    .filteredOn(field -> field.startsWith("instance|"))
                                    .hasSize(1);
                        }));
    }

    @Test
    void endpointsAndHealthShowThisInstanceBesideTheTotalAndAChangeReachesAllAndAnOutageLeavesHealthUp() {
        runner.run(other -> {
            try (Relay relay = Relay.to(redis);
                    ConfigurableApplicationContext app = new SpringApplicationBuilder(WebApp.class)
                            .properties(settings)
                            .properties(
                                    "spring.data.redis.port=" + relay.port(),
                                    "server.address=" + Server.HOST,
                                    "server.port=0",
                                    "management.endpoints.web.exposure.include=*",
                                    "management.endpoint.health.show-details=always",
                                    "management.endpoint.realtimepool.access=unrestricted")
                            .run()) {
                String actuator = "http://" + Server.HOST + ":"
                        + app.getEnvironment().getProperty("local.server.port") + "/actuator/";

                eventually(() ->
                        assertTotals(send(request(actuator + "realtimepool")).at("/shared")));
                assertTotals(send(request(actuator + "exclusivepool")).at("/pools/default/shared"));
                assertTotals(send(request(actuator + "health")).at("/components/db/details/shared"));

                send(request(actuator + "realtimepool")
                        .header("Content-Type", "application/json")
                        .POST(HttpRequest.BodyPublishers.ofString("{\"maxPoolSizePerWorker\": 5}")));
                eventually(() -> assertThat(
                                other.getBean(RealtimeLimiter.class).caps().perNode())
                        .isEqualTo(5));

                relay.silence();
                eventually(() -> assertThat(send(request(actuator + "health"))
                                .at("/components/db/details/shared/reachable")
                                .booleanValue())
                        .isFalse());
                eventually(() -> {
                    JsonNode health = send(request(actuator + "health"));
                    assertThat(health.path("status").stringValue()).isEqualTo("UP");
                });
                relay.restore();
            }
        });
    }

    @ParameterizedTest
    @ValueSource(strings = {"management.health.redis.enabled=true", "realtime.pool.shared.enabled=false"})
    void bootsRedisHealthCheckStaysIfAskedForOrWithoutSharing(String setting) {
        new ApplicationContextRunner()
                .withInitializer(new ConfigDataApplicationContextInitializer())
                .withUserConfiguration(WebApp.class)
                .withPropertyValues(settings)
                .withPropertyValues(setting)
                .run(app -> assertThat(app).hasBean("redisHealthContributor"));
    }

    private static int instances(RealtimeLimiter limiter) {
        return limiter.snapshot().shared().instances();
    }

    private static void assertTotals(JsonNode shared) {
        assertThat(shared.path("reachable").booleanValue()).isTrue();
        assertThat(shared.path("instances").intValue()).isEqualTo(2);
        assertThat(shared.path("nodes").values()).singleElement().satisfies(node -> {
            assertThat(node.path("open").intValue()).isEqualTo(2);
            assertThat(node.path("places").intValue()).isEqualTo(2);
            assertThat(node.path("totalOpen").intValue()).isEqualTo(4);
        });
    }

    private static HttpRequest.Builder request(String url) {
        return HttpRequest.newBuilder(URI.create(url));
    }

    private static JsonNode send(HttpRequest.Builder request) throws Exception {
        return JsonMapper.shared()
                .readTree(HttpClient.newHttpClient()
                        .send(request.build(), HttpResponse.BodyHandlers.ofString())
                        .body());
    }
}
