package dev.exclusivepool.boot.redis;

import static dev.exclusivepool.boot.redis.Fleet.at;
import static dev.exclusivepool.boot.redis.Fleet.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.Caps;
import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.Route;
import dev.exclusivepool.SharedLimiter;
import dev.exclusivepool.boot.redis.Fleet.Instance;
import dev.exclusivepool.testing.RedisServer;
import dev.exclusivepool.testing.Relay;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;

/** What instances do when Redis, or the way to it, fails. {@link ThreeJvmsTest} has the instances' own failures. */
class RedisFaultsTest {
    private static final Caps SIX = Caps.of(6, 6);

    private final Fleet fleet = new Fleet();
    private RedisServer redis;
    private Relay relay;

    @BeforeEach
    void startRedis() {
        redis = RedisServer.start();
        relay = Relay.to(redis);
    }

    @AfterEach
    void stopAll() {
        relay.restore();
        try {
            fleet.close();
        } finally {
            relay.close();
            redis.close();
        }
    }

    @SideBySide
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void withoutRedisAnInstanceServesAndReopensButDoesNotGrow(boolean silently) {
        Instance only = fleet.start(at(relay.port()), Caps.of(9, 6), s -> s.minimumPoolSize(2));
        only.awaitConnections(2);
        if (silently) {
            relay.silence();
        } else {
            relay.refuse();
            relay.cut();
        }

        fleet.nodes.killSessions("a");
        only.pool.checkNodes(Duration.ofSeconds(1));
        eventually(() -> assertThat(fleet.nodes.logins("a")).isGreaterThan(2));
        only.load(8);
        eventually(() -> assertThat(only.totals().reachable()).isFalse());
        only.awaitCalls(100);

        assertThat(fleet.nodes.logins("a")).isEqualTo(4);
        assertThat(fleet.nodes.peak("a")).isEqualTo(2);
        relay.restore();
        only.awaitConnections(6);
        assertThat(only.totals().reachable()).isTrue();
    }

    @SideBySide
    @Test
    void withNoPlaceAndNoRedisATaskFailsAndSaysWhy() {
        fleet.start(redis.port(), Caps.of(1, 1)).awaitConnections(1);
        Instance late = fleet.start(at(relay.port()), Caps.of(1, 1), s -> s.connectionTimeout(Duration.ofMillis(300)));
        relay.silence();

        assertThatThrownBy(() -> late.pool.execute(connection -> 1)).hasMessageContaining("Redis is unreachable");
    }

    @SideBySide
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void afterAnEmptyRestartNobodyGrowsUntilEveryoneHasReported(boolean restartsAgain) {
        fleet.lease = Duration.ofMinutes(5);
        Instance slow = fleet.start(relay.port(), SIX).load(8);
        Instance quick = fleet.start(redis.port(), SIX).load(8);
        eventually(() -> assertThat(List.of(slow, quick)).allMatch(each -> each.connections() == 3));
        quick.shared.limiter().update(caps -> caps.withUserCap("batch", 1));

        relay.refuse();
        redis.restart();
        // A newcomer that reports first hears of nobody, and waits only for a second.
        StringRedisTemplate client = fleet.client(at(redis.port()));
        eventually(() -> assertThat(client.keys(fleet.prefix + "*")).isNotEmpty());
        Instance fresh = fleet.start(redis.port(), SIX).load(8);
        if (restartsAgain) {
            eventually(() -> assertThat(List.of(quick, fresh))
                    .allMatch(each -> each.totals().instances() == 2));
            redis.restart();
        }
        quick.awaitCalls(restartsAgain ? 1200 : 300);
        assertThat(fresh.connections()).isZero();
        relay.restore();

        eventually(() -> assertThat(List.of(slow, quick, fresh)).allMatch(each -> each.connections() == 2));
        assertThat(fleet.nodes.peak("a")).isEqualTo(6);
        assertThat(fresh.caps()).isEqualTo(SIX.withUserCap("batch", 1));
    }

    @SideBySide
    @Test
    void aNewcomerToAnEmptyRedisSharesWithThoseWhoWereThere() {
        Instance old = fleet.start(relay.port(), SIX).load(8);
        old.awaitConnections(6);
        relay.refuse();
        redis.restart();
        SharedLimiter newcomer = RedisBudgetStore.join(fleet.connect(at(redis.port())), fleet.prefix, fleet.lease, SIX);
        relay.restore();

        // Redis waits only for a second, which ExchangeScriptTest checks, and a stall may take longer.
        eventually(() -> assertThat(old.totals().instances()).isEqualTo(2));
        fleet.start(newcomer, s -> s).load(8).awaitConnections(3);
        assertThat(fleet.nodes.peak("a")).isEqualTo(6);
    }

    @SideBySide
    @Test
    void aRedisThatRestartsFromAnOldSnapshotIsNotBelieved() {
        fleet.lease = Duration.ofMinutes(5);
        Instance slow = fleet.start(relay.port(), SIX);
        Instance quick = fleet.start(redis.port(), SIX);
        fleet.client(at(redis.port())).execute((RedisCallback<Object>) connection -> connection.execute("SAVE"));
        slow.load(8).awaitConnections(6);
        eventually(() -> assertThat(quick.totals().nodes().get("a").open()).isEqualTo(6));

        relay.refuse();
        redis.restart();
        quick.load(8);
        slow.awaitCalls(2000);
        relay.restore();

        quick.awaitConnections(3);
        assertThat(fleet.nodes.peak("a")).isEqualTo(6);
    }

    @SideBySide
    @Test
    void anOutageLongerThanTheLeaseCostsNobodyTheirPlaces() {
        fleet.lease = Duration.ofSeconds(3);
        List<Instance> both = IntStream.range(0, 2)
                .mapToObj(i -> fleet.start(relay.port(), SIX).load(8))
                .toList();
        eventually(() -> assertThat(both).allMatch(each -> each.connections() == 3));

        relay.silence();
        eventually(() -> assertThat(both).noneMatch(each -> each.totals().reachable()));
        both.get(0).awaitCalls(300);
        relay.restore();

        eventually(() -> assertThat(both).allMatch(each -> each.totals().reachable()));
        both.get(0).awaitCalls(800);
        assertThat(fleet.nodes.peak("a")).isEqualTo(6);
    }

    @SideBySide
    @Test
    void anInstanceCutOffPastItsLeaseOvershootsByItsPlacesUntilItIsBack() {
        fleet.lease = Duration.ofSeconds(2);
        Instance cutOff = fleet.start(relay.port(), SIX).load(8);
        Instance other = fleet.start(redis.port(), SIX).load(8);
        eventually(() -> assertThat(List.of(cutOff, other)).allMatch(each -> each.connections() == 3));

        relay.silence();
        other.awaitConnections(6);
        cutOff.awaitCalls(20);
        relay.restore();

        eventually(() -> assertThat(List.of(cutOff, other)).allMatch(each -> each.connections() == 3));
        assertThat(fleet.nodes.peak("a")).isBetween(6 + 1, 6 + 3);
    }

    @SideBySide
    @Test
    void aConnectionThatGoesSilentForGoodIsReplacedWithinTheLease() {
        Instance cutOff = fleet.start(relay.port(), Caps.of(4, 4)).load(8);
        Instance other = fleet.start(redis.port(), Caps.of(4, 4)).load(8);
        eventually(() -> assertThat(List.of(cutOff, other)).allMatch(each -> each.connections() == 2));
        eventually(() -> assertThat(relay.open()).isEqualTo(2));

        relay.hangOpenConnections();
        other.rest();

        cutOff.awaitConnections(4);
        assertThat(fleet.nodes.peak("a")).isEqualTo(4);
        // The subscription was replaced with it.
        eventually(() -> assertThat(relay.accepted()).isGreaterThanOrEqualTo(4));
        relay.restore();
        eventually(() -> assertThat(relay.open()).isEqualTo(2));
    }

    @SideBySide
    @Test
    void aSubscriptionThatAloneGoesSilentIsReplacedToo() {
        fleet.lease = Duration.ofSeconds(2);
        fleet.start(relay.port(), SIX);
        eventually(() -> assertThat(relay.open()).isEqualTo(2));
        int before = relay.accepted();

        relay.hangNewestConnection();

        eventually(() -> assertThat(relay.accepted()).isGreaterThanOrEqualTo(before + 2));
    }

    @SideBySide
    @Test
    void aQuietSubscriptionThatHearsItsEchoIsKept() throws InterruptedException {
        RedisConnectionFactory connections = fleet.connect(at(redis.port()));
        RedisLink link = new RedisLink(connections);
        Semaphore heard = new Semaphore(0);
        try {
            link.subscribe(List.of("news"), (message, pattern) -> heard.release(), failure -> {});
            eventually(() -> assertThat(new StringRedisTemplate(connections).convertAndSend("news", "hello"))
                    .isOne());
            for (int i = 0; i < 3; i++) {
                heard.acquire();
                assertThat(link.isDeaf("news", "echo", Duration.ZERO)).isFalse();
            }
        } finally {
            link.close().join();
        }
    }

    @SideBySide
    @Test
    void aNewcomerNeedNotWaitForASilentInstancesLease() {
        fleet.lease = Duration.ofMinutes(5);
        fleet.start(at(relay.port()), SIX, s -> s.minimumPoolSize(3)).awaitConnections(3);
        fleet.start(redis.port(), SIX).load(3).awaitConnections(3);
        eventually(() -> assertThat(fleet.nodes.open("a")).isEqualTo(6));
        relay.silence();

        fleet.start(redis.port(), SIX).load(2).awaitCalls(10);

        assertThat(fleet.nodes.peak("a")).isEqualTo(6);
    }

    @SideBySide
    @Test
    void aSilentRedisDoesNotHoldUpAShutdown() {
        Instance only = fleet.start(relay.port(), SIX);
        relay.silence();

        assertThat(CompletableFuture.runAsync(only::stop)).succeedsWithin(Duration.ofSeconds(15));
    }

    @SideBySide
    @Test
    void aChangeMadeWithoutRedisReachesTheOthersLater() {
        Instance cutOff = fleet.start(relay.port(), SIX);
        Instance other = fleet.start(redis.port(), SIX);
        relay.silence();

        cutOff.shared.limiter().update(caps -> caps.withPerNode(2));
        assertThat(cutOff.caps().perNode()).isEqualTo(2);
        relay.restore();

        eventually(() -> assertThat(other.caps().perNode()).isEqualTo(2));
        assertThat(cutOff.caps().perNode()).isEqualTo(2);
    }

    @SideBySide
    @Test
    void lostMessagesUnderShiftingLoadNeitherPassACapNorStrandAPlace() {
        List<Instance> all = IntStream.range(0, 4)
                .mapToObj(i -> fleet.start(relay.port(), Caps.of(7, 5)))
                .toList();
        Random random = new Random(8);

        for (int i = 0; i < 20; i++) {
            Instance chosen = all.get(random.nextInt(all.size()));
            chosen.rest();
            chosen.load(1 + random.nextInt(6));
            relay.cut();
            chosen.awaitCalls(10);
            all.get(random.nextInt(all.size())).rest();
        }

        // No place was lost with a message: one instance can still have them all.
        all.forEach(Instance::rest);
        all.get(0).load(8).awaitConnections(5);
        assertThat(fleet.nodes.peak("app@a")).isEqualTo(5);
    }

    @SideBySide
    @Test
    void tenantsOnOneLoginNeedNoAnswerFromRedisAndKeepTheirCapHere() {
        Instance only = fleet.start(
                at(relay.port()), Caps.of(8, 3), s -> s.sharedLogin(true).connectionTimeout(Duration.ofSeconds(2)));
        only.load(4, Route.user("acme")).load(4, Route.user("globex")).awaitConnections(6);
        only.rest();
        relay.silence();

        for (int i = 0; i < 50; i++) {
            assertThat(only.pool.<String>execute(Route.user("t" + i), c -> c.node()))
                    .isEqualTo("a");
        }
        only.load(8, Route.user("initech"));
        eventually(() -> assertThat(only.pool.counts()).isEqualTo(new PoolSnapshot.Counts(3, 3, 5)));
        relay.restore();
    }
}
