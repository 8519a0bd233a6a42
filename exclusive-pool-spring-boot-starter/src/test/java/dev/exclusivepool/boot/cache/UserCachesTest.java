package dev.exclusivepool.boot.cache;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Route;
import dev.exclusivepool.RouteResolver;
import dev.exclusivepool.boot.ExclusivePoolAutoConfiguration;
import dev.exclusivepool.boot.JdbcPoolAutoConfiguration;
import dev.exclusivepool.boot.RealtimeLimiterAutoConfiguration;
import dev.exclusivepool.boot.tenant.TenantsAutoConfiguration;
import dev.exclusivepool.testing.RedisServer;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.Serializable;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.cache.autoconfigure.CacheAutoConfiguration;
import org.springframework.boot.cache.autoconfigure.metrics.CacheMetricsAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.cache.Cache;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.CachingConfigurer;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.cache.caffeine.CaffeineCacheManager;
import org.springframework.cache.concurrent.ConcurrentMapCacheManager;
import org.springframework.data.redis.cache.RedisCacheManager;
import org.springframework.data.redis.cache.RedisCacheWriter;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.core.context.SecurityContextHolder;

class UserCachesTest {
    private static final RedisServer REDIS = RedisServer.start();

    private final ApplicationContextRunner plain = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(
                    RealtimeLimiterAutoConfiguration.class,
                    ExclusivePoolAutoConfiguration.class,
                    JdbcPoolAutoConfiguration.class,
                    TenantsAutoConfiguration.class,
                    UserCachesAutoConfiguration.class,
                    CacheAutoConfiguration.class,
                    CacheMetricsAutoConfiguration.class))
            .withUserConfiguration(Prices.class)
            .withPropertyValues("exclusive.pool.url=jdbc:h2:mem:", "spring.cache.type=simple");
    private final ApplicationContextRunner tenants =
            plain.withPropertyValues("exclusive.pool.shared-login.setting=tenant");

    @AfterAll
    static void stop() {
        REDIS.close();
    }

    @AfterEach
    void signOut() {
        SecurityContextHolder.clearContext();
    }

    private static <T> T as(String user, Supplier<T> work) {
        return Route.user(user).call(work::get);
    }

    @ParameterizedTest
    @ValueSource(strings = {"simple", "caffeine", "redis"})
    void eachUserHasItsOwnEntriesAndWorkWithNoUserHasNone(String type) {
        var runner = tenants.withPropertyValues("spring.cache.type=" + type, "exclusive.pool.shared-caches=x, rates");
        var connections = new LettuceConnectionFactory(RedisServer.HOST, REDIS.port());
        if (type.equals("redis")) {
            runner = runner.withBean(LettuceConnectionFactory.class, () -> connections)
                    .withBean(
                            CacheManager.class,
                            () -> RedisCacheManager.builder(
                                            RedisCacheWriter.create(connections, writer -> writer.immediateWrites()))
                                    .build());
        }
        runner.run(app -> {
            Prices prices = app.getBean(Prices.class);
            for (Object key : List.of("anvil", 7L, new Part("anvil", 2), List.of(1, 2))) {
                int first = as("a", () -> prices.of(key));
                assertThat(as("b", () -> prices.of(key))).isEqualTo(first + 1);
                assertThat(List.of(prices.of(key), prices.once(key))).containsExactly(first + 2, first + 3);
                assertThat(as("a", () -> prices.once(key))).isEqualTo(first);

                Route.user("b").run(() -> prices.change(key));
                assertThat(as("a", () -> prices.of(key))).isEqualTo(first);
                assertThat(as("b", () -> prices.of(key))).isEqualTo(first + 4);

                prices.change(key);
                assertThat(as("a", () -> prices.of(key))).isEqualTo(first + 5);
                Route.defaultUser().run(() -> prices.change(key));
                assertThat(as("a", () -> prices.of(key))).isEqualTo(first + 6);
            }
            assertThat(as("a,b", () -> prices.of("c"))).isNotEqualTo(as("a", () -> prices.of("b,c")));
            assertThat(as("a", prices::rate)).isEqualTo(as("b", prices::rate)).isEqualTo(prices.rate());
        });
    }

    @Test
    void theUserMayComeFromSpringSecurityOrAResolver() {
        RouteResolver resolver = () -> Route.user(
                SecurityContextHolder.getContext().getAuthentication().getName());
        for (var runner : List.of(
                plain.withPropertyValues("exclusive.pool.user-from=principal"),
                plain.withBean(RouteResolver.class, () -> resolver))) {
            signIn("nobody");
            runner.run(app -> assertThat(List.of("a", "b", "a"))
                    .map(user -> {
                        signIn(user);
                        return app.getBean(Prices.class).of("anvil");
                    })
                    .containsExactly(1, 2, 1));
        }
    }

    private static void signIn(String user) {
        SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken(user, "", "USER"));
    }

    @Test
    void aFutureThatAnotherUserCompletesIsNeverStoredAsThatUsers() {
        tenants.run(app -> {
            Prices prices = app.getBean(Prices.class);
            CompletableFuture<String> slow = new CompletableFuture<>();
            as("a", () -> List.of(prices.later(slow), prices.laterElsewhere(slow)));
            as("b", () -> slow.complete("a's"));

            var own = CompletableFuture.completedFuture("own");
            assertThat(as("a", () -> prices.later(own))).isCompletedWithValue("a's");
            assertThat(as("b", () -> prices.later(own))).isCompletedWithValue("own");
            assertThat(as("b", () -> prices.laterElsewhere(own))).isCompletedWithValue("own");
        });
    }

    @Test
    void aLoaderThatTheCacheRunsElsewhereKeepsItsUser() {
        tenants.withPropertyValues("spring.cache.type=simple").run(app -> {
            Cache cache = app.getBean(CacheManager.class).getCache("prices");
            var loaded = as(
                    "a",
                    () -> cache.retrieve(
                            1,
                            () -> CompletableFuture.completedFuture(
                                    Route.current().userName())));
            assertThat(loaded.join()).isEqualTo("a");
        });
    }

    @Test
    void aCacheThatIsKeptInAFieldFollowsTheUserAndKeepsItsMeters() {
        tenants.withBean(SimpleMeterRegistry.class)
                .withPropertyValues(
                        "spring.cache.type=caffeine",
                        "spring.cache.cache-names=prices",
                        "spring.cache.caffeine.spec=recordStats")
                .run(app -> {
                    Cache kept = app.getBean(CaffeineCacheManager.class).getCache("prices");
                    Route.user("a").run(() -> kept.put("anvil", 5));

                    assertThat(as("a", () -> app.getBean(Prices.class).of("anvil")))
                            .isEqualTo(5);
                    assertThat(as("b", () -> kept.get("anvil"))).isNull();
                    assertThat(app.getBean(MeterRegistry.class)
                                    .get("cache.gets")
                                    .tags("name", "prices", "result", "hit")
                                    .functionCounter()
                                    .count())
                            .isEqualTo(1);
                });
    }

    @Test
    void aManagerThatIsNoBeanIsCoveredToo() {
        tenants.withBean(CachingConfigurer.class, () -> new CachingConfigurer() {
                    @Override
                    public CacheManager cacheManager() {
                        return new ConcurrentMapCacheManager();
                    }
                })
                .run(app -> assertThat(List.of("a", "b", "a"))
                        .map(user -> as(user, () -> app.getBean(Prices.class).of("anvil")))
                        .containsExactly(1, 2, 1));
    }

    @Test
    void anApplicationWithOneUserKeepsItsCachesAsTheyAre() {
        plain.run(app ->
                assertThat(app.getBean(CacheManager.class)).isExactlyInstanceOf(ConcurrentMapCacheManager.class));
    }

    record Part(String name, int size) implements Serializable {}

    /** Each answer is the number of the call that made it. */
    @EnableCaching
    static class Prices {
        private final AtomicInteger calls = new AtomicInteger();

        @Cacheable("prices")
        public int of(Object key) {
            return calls.incrementAndGet();
        }

        @Cacheable(cacheNames = "prices", sync = true)
        public int once(Object key) {
            return calls.incrementAndGet();
        }

        @CacheEvict("prices")
        public void change(Object key) {}

        @Cacheable("rates")
        public int rate() {
            return calls.incrementAndGet();
        }

        @Cacheable(cacheNames = "later", key = "1")
        public CompletableFuture<String> later(CompletableFuture<String> answer) {
            return answer;
        }

        @Cacheable(cacheNames = "later", key = "2", cacheManager = "cacheManager")
        public CompletableFuture<String> laterElsewhere(CompletableFuture<String> answer) {
            return answer;
        }
    }
}
