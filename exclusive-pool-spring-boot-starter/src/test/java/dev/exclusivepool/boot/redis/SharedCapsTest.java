package dev.exclusivepool.boot.redis;

import static dev.exclusivepool.boot.redis.Fleet.at;
import static dev.exclusivepool.boot.redis.Fleet.eventually;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import dev.exclusivepool.boot.redis.Fleet.Instance;
import dev.exclusivepool.internal.engine.FakeCluster;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.PeakMonitor;
import dev.exclusivepool.testing.RedisServer;
import dev.exclusivepool.testing.Server;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.core.StringRedisTemplate;

/** How instances divide a budget while all is well. */
class SharedCapsTest {
    @AutoClose
    private static RedisServer redis;

    @AutoClose
    private final Fleet fleet = new Fleet();

    @BeforeAll
    static void startRedis() {
        redis = RedisServer.start();
    }

    private Instance start(Caps caps) {
        return fleet.start(redis.port(), caps);
    }

    private Instance startWithAnyUser(Caps caps) {
        return fleet.start(at(redis.port()), caps, s -> s.credentialsProvider(user -> new Credentials(user, "secret")));
    }

    @SideBySide
    @Test
    void busyInstancesEndUpWithEqualSharesAndThenStopMovingPlaces() {
        List<Instance> all = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            all.add(start(Caps.of(9, 9)).load(12));
            eventually(() -> assertThat(fleet.nodes.open("a")).isEqualTo(9));
        }
        eventually(() -> assertThat(all).allMatch(each -> each.connections() == 3));

        eventually(() -> {
            int logins = fleet.nodes.logins("a");
            all.forEach(each -> each.awaitCalls(250));
            assertThat(fleet.nodes.logins("a")).isEqualTo(logins);
        });

        assertThat(fleet.nodes.peak("a")).isEqualTo(9);
        eventually(() -> assertThat(all.get(0).totals().nodes().get("a").open()).isEqualTo(9));
        assertThat(all.get(0).totals().nodes().get("a").placesHere()).isEqualTo(3);
        assertThat(all.get(0).totals().instances()).isEqualTo(3);
    }

    @SideBySide
    @Test
    void aMinimumTakesNothingFromOthersButAWaiterTakesAllThatIsIdle() {
        Instance idle = fleet.start(at(redis.port()), Caps.of(6, 6), s -> s.minimumPoolSize(6));
        idle.awaitConnections(6);

        Instance late = fleet.start(at(redis.port()), Caps.of(6, 6), s -> s.minimumPoolSize(6));
        assertThat(late.connections()).isZero();
        assertThat(fleet.nodes.logins("a")).isEqualTo(6);

        late.load(8).awaitConnections(6);
        late.awaitCalls(500);
        assertThat(fleet.nodes.logins("a")).isEqualTo(12);
        assertThat(fleet.nodes.peak("a")).isEqualTo(6);
    }

    @SideBySide
    @Test
    void aNewInstanceIsServedWhileOthersHoldEverything() {
        fleet.lease = Duration.ofMinutes(5);
        start(Caps.of(4, 4)).load(8);
        start(Caps.of(4, 4)).load(8).awaitConnections(2);
        eventually(() -> assertThat(fleet.nodes.open("a")).isEqualTo(4));

        start(Caps.of(4, 4)).load(1).awaitCalls(1);
        assertThat(fleet.nodes.peak("a")).isEqualTo(4);
    }

    @SideBySide
    @Test
    void moreInstancesThanPlacesTakeTurns() {
        List<Instance> all = IntStream.range(0, 5)
                .mapToObj(i -> start(Caps.of(2, 2)).load(2))
                .toList();

        all.forEach(each -> each.awaitCalls(60));

        assertThat(fleet.nodes.peak("a")).isEqualTo(2);
    }

    @SideBySide
    @Test
    void turnsUnderAUsersCapAndTheNodesCapTogetherStarveNobody() {
        List<Instance> all = IntStream.range(0, 6)
                .mapToObj(i -> startWithAnyUser(Caps.of(2, 1)).load(2, Route.user("user" + i % 3)))
                .toList();

        all.forEach(each -> each.awaitCalls(40));

        assertThat(fleet.nodes.peak("a")).isEqualTo(2);
        IntStream.range(0, 3)
                .forEach(i -> assertThat(fleet.nodes.peak("user" + i + "@a")).isEqualTo(1));
    }

    @SideBySide
    @Test
    void aUserAtTheirCapLeavesTheRestOfTheNodeToOthers() {
        Caps caps = Caps.of(8, 8).withUserCap("alice", 2);
        Instance first = startWithAnyUser(caps).load(8, Route.user("alice"));
        Instance second = startWithAnyUser(caps).load(8, Route.user("alice"));
        startWithAnyUser(caps).load(8, Route.user("bob"));

        eventually(() -> assertThat(fleet.nodes.open("bob@a")).isEqualTo(6));
        eventually(() -> assertThat(fleet.nodes.open("alice@a")).isEqualTo(2));
        first.awaitCalls(20);
        second.awaitCalls(20);

        assertThat(fleet.nodes.peak("alice@a")).isEqualTo(2);
        assertThat(fleet.nodes.peak("a")).isEqualTo(8);
        eventually(() -> assertThat(first.totals().nodes().get("a").users()).containsEntry("alice", 2));
    }

    @SideBySide
    @Test
    void anInstanceInLongTransactionsDoesNotHoldUpANewcomer() throws Exception {
        Instance stuck = start(Caps.of(5, 5));
        CountDownLatch release = new CountDownLatch(1);
        List<CompletableFuture<Boolean>> held = IntStream.range(0, 3)
                .mapToObj(i -> stuck.pool.submit(connection -> release.await(60, SECONDS)))
                .toList();
        eventually(() -> assertThat(stuck.pool.counts().active()).isEqualTo(3));
        start(Caps.of(5, 5)).load(4).awaitConnections(2);

        assertThat(start(Caps.of(5, 5)).pool.submit(connection -> connection.node()))
                .succeedsWithin(10, SECONDS);

        release.countDown();
        assertThat(held).allMatch(CompletableFuture::join);
        assertThat(fleet.nodes.peak("a")).isEqualTo(5);
    }

    @SideBySide
    @Test
    void anInstanceThatEndsWithAConnectionOpenKeepsOnlyThatPlace() {
        fleet.lease = Duration.ofMinutes(5);
        Instance staying = start(Caps.of(6, 6));
        Instance leaving = start(Caps.of(6, 6));
        ExclusivePool<?> forgotten = Pools.open(
                fleet.nodes,
                PoolSettings.builder()
                        .limiter(leaving.shared.limiter())
                        .defaultUser("app", "secret")
                        .minimumPoolSize(1)
                        .build());
        CountDownLatch release = new CountDownLatch(1);
        try {
            CompletableFuture<Boolean> held = forgotten.submit(connection -> release.await(120, SECONDS));
            eventually(() -> assertThat(forgotten.counts().active()).isEqualTo(1));
            leaving.load(8).awaitConnections(5);

            leaving.stop();

            staying.load(8).awaitConnections(5);
            staying.awaitCalls(100);
            assertThat(held).isNotDone();
            assertThat(fleet.nodes.peak("a")).isEqualTo(6);
        } finally {
            release.countDown();
            forgotten.shutdown();
        }
    }

    @SideBySide
    @Test
    void aFullPoolClaimsNoMoreThanItCanUse() {
        fleet.start(at(redis.port()), Caps.of(10, 10), s -> s.maximumPoolSize(2))
                .load(8);

        start(Caps.of(10, 10)).load(12).awaitConnections(8);
    }

    @SideBySide
    @Test
    void aLiveChangeReachesAllAndOutlastsTheInstanceThatMadeIt() {
        Instance first = start(Caps.of(8, 8));
        Instance second = start(Caps.of(8, 8)).load(12);
        second.awaitConnections(8);

        first.shared.limiter().update(caps -> caps.withPerNode(3));
        first.stop();
        second.awaitConnections(3);
        Instance third = start(Caps.of(8, 8));
        assertThat(third.caps().perNode()).isEqualTo(3);

        third.shared.limiter().update(caps -> Caps.of(12, 12));
        second.awaitConnections(12);
        third.shared.limiter().update(caps -> caps.withPerUser(2));
        eventually(() -> assertThat(fleet.nodes.open("app@a")).isEqualTo(2));
    }

    @SideBySide
    @Test
    void loweringTheNodesCapBelowAUsersDoesNotLetThatUserPassTheirs() {
        List<Instance> both = List.of(start(Caps.of(8, 6)), start(Caps.of(8, 6)));
        both.forEach(each -> each.load(8));
        eventually(() -> assertThat(both).allMatch(each -> each.connections() == 3));
        // Each has a place on the node that only the user's cap keeps empty.
        eventually(() ->
                assertThat(both).allMatch(each -> each.totals().nodes().get("a").placesHere() == 4));

        both.get(0).shared.limiter().update(caps -> caps.withPerNode(4));
        eventually(() -> assertThat(both).allMatch(each -> each.connections() == 2));
        assertThat(fleet.nodes.peak("app@a")).isEqualTo(6);
    }

    @SideBySide
    @Test
    void capsCanBeTurnedOnAndOffForAll() {
        Instance first = start(Caps.off()).load(8);
        Instance second = start(Caps.off()).load(8);
        eventually(() -> assertThat(first.totals().nodes().get("a").open()).isEqualTo(10));

        first.shared.limiter().update(caps -> Caps.of(4, 4));
        eventually(() -> assertThat(List.of(first, second)).allMatch(each -> each.connections() == 2));

        second.shared.limiter().update(caps -> caps.withEnabled(false));
        eventually(() -> assertThat(fleet.nodes.open("a")).isEqualTo(10));
    }

    @SideBySide
    @Test
    void ofDifferentCapsTheLowestHoldsWhileItsInstanceRuns() {
        Instance old = start(Caps.of(3, 9).withUserCap("batch", 7));
        Instance fresh = start(Caps.of(6, 6)).load(8);
        Instance uncapped = start(Caps.off());
        Caps lowest = Caps.of(3, 6).withUserCap("batch", 6);
        eventually(() -> assertThat(List.of(old, fresh, uncapped))
                .allMatch(each -> each.caps().equals(lowest)));
        fresh.awaitConnections(3);
        assertThat(fleet.nodes.peak("a")).isEqualTo(3);

        old.stop();

        fresh.awaitConnections(6);
        assertThat(fresh.caps()).isEqualTo(Caps.of(6, 6));
    }

    @SideBySide
    @Test
    void aTimeoutSaysWhichLimitWasHitAndThatItIsShared() {
        Instance holder = fleet.start(
                at(redis.port()), Caps.of(2, 2), s -> s.maximumPoolSize(1).connectionTimeout(Duration.ofMillis(700)));
        Instance other = fleet.start(at(redis.port()), Caps.of(2, 2), s -> s.connectionTimeout(Duration.ofMillis(700)));
        holder.awaitConnections(1);
        other.awaitConnections(1);

        assertThatThrownBy(() -> holder.pool.execute(a -> holder.pool.execute(b -> 1)))
                .hasMessageContaining("maximum-pool-size");
        assertThatThrownBy(() -> holder.pool.execute(a -> other.pool.execute(b -> other.pool.execute(c -> 1))))
                .hasMessageContaining("max-pool-size-per-worker")
                .hasMessageContaining("shared by 2 instance(s), of which this one has 1 of 2 places");
        assertThat(other.pool.snapshot().maximum()).isEqualTo(2);
    }

    @SideBySide
    @Test
    void aWrongPasswordStillStopsTheStart() {
        // A start waits for a place only briefly, so the pool comes when Redis is granting them.
        Instance first = start(Caps.of(4, 4));
        first.awaitConnections(1);
        fleet.nodes.passwords.put("app", "another");
        PoolSettings settings = PoolSettings.builder()
                .limiter(first.shared.limiter())
                .defaultUser("app", "secret")
                .minimumPoolSize(1)
                .build();

        assertThatThrownBy(() -> Pools.open(fleet.nodes, settings)).isInstanceOf(PoolException.class);
    }

    @SideBySide
    @Test
    void aNodeThatWentDownIsFoundToBeBack() {
        Instance only = fleet.start(
                at(redis.port()),
                Caps.of(4, 2),
                s -> s.nodes("a", "b").loadBalance(true).highAvailability(true).minimumPoolSize(2));
        fleet.nodes.stop("b");
        eventually(() -> assertThat(
                        only.pool.checkNodes(Duration.ofSeconds(1)).get("b").state())
                .isEqualTo(NodeStatus.State.DOWN));
        eventually(() -> assertThat(fleet.nodes.open("a")).isEqualTo(2));

        fleet.nodes.down.clear();

        eventually(() -> assertThat(only.pool.nodes().get("b").state()).isEqualTo(NodeStatus.State.UP));
    }

    @SideBySide
    @Test
    void oddNamesHaveBudgetsOfTheirOwn() {
        String node = "{x}|a/b \"é\":1";
        List<String> users =
                List.of("a|b", "a/b", "a%002fb", "{tag}", "\"\\", "a b,c=d", "日本語", "\ud800", "\ud801", "$1", "*");
        Caps caps =
                Caps.of(40, 1).withUserCap("a b,c=d", 2).withUserCap("$1", 2).withNodeCap(node, 30);
        Instance first = fleet.start(
                at(redis.port()),
                caps,
                s -> s.defaultNode(node).credentialsProvider(user -> new Credentials(user, "secret")));
        Instance second = fleet.start(
                at(redis.port()),
                caps,
                s -> s.defaultNode(node).credentialsProvider(user -> new Credentials(user, "secret")));

        users.forEach(user -> List.of(first, second).forEach(each -> each.load(2, Route.user(user))));

        eventually(() -> assertThat(users).allMatch(user -> fleet.nodes.open(user + "@" + node) == caps.forUser(user)));
        first.awaitCalls(200);
        second.awaitCalls(200);
        assertThat(users).allMatch(user -> fleet.nodes.peak(user + "@" + node) == caps.forUser(user));
        assertThat(second.caps()).isEqualTo(caps);
    }

    @SideBySide
    @Test
    void whatRedisHoldsFollowsTheCapsHoweverManyUsersWait() {
        StringRedisTemplate client = fleet.client(at(redis.port()));
        Instance only = startWithAnyUser(Caps.of(4, 2));
        String base = fleet.prefix + ":v1:{budget}:";

        try (PeakMonitor records =
                PeakMonitor.of(() -> client.opsForHash().size(base + "state").intValue())) {
            IntStream.range(0, 1000)
                    .mapToObj(i -> only.pool.submit(Route.user("user" + i), c -> c.query(Duration.ofMillis(2))))
                    .toList()
                    .forEach(CompletableFuture::join);
            assertThat(records.peak()).isLessThan(300);
        }

        eventually(() -> assertThat(client.opsForHash().size(base + "state")).isLessThanOrEqualTo(14));
        assertThat(client.keys(fleet.prefix + "*")).containsExactlyInAnyOrder(base + "state", base + "ranks");
        assertThat(fleet.nodes.peak("a")).isEqualTo(4);
        only.stop();
        assertThat(client.keys(fleet.prefix + "*")).isEmpty();
    }

    @SideBySide
    @Test
    void anInstanceOfTheFirstReleaseSharesOneBudgetWithThisOne() {
        Caps caps = Caps.of(8, 6);
        ReleasedStore store = new ReleasedStore(fleet.client(at(redis.port())), fleet.prefix, "on,8,6");
        Instance old = fleet.start(Pools.sharedLimiter(caps, store), s -> s).load(8);
        old.awaitConnections(6);

        Instance fresh = start(caps).load(8);
        eventually(() -> assertThat(List.of(old, fresh)).allMatch(each -> each.connections() == 3));
        fresh.shared.limiter().update(c -> c.withPerNode(4));
        eventually(() -> assertThat(List.of(old, fresh)).allMatch(each -> each.connections() == 2));
        old.shared.limiter().update(c -> c.withPerNode(2));
        eventually(() -> assertThat(List.of(old, fresh)).allMatch(each -> each.connections() == 1));
        old.stop();

        fresh.awaitConnections(2);
        assertThat(fleet.nodes.peak("a")).isEqualTo(6);
    }

    @SideBySide
    @Test
    void theLargestCapsWork() {
        Instance only = start(Caps.of(Integer.MAX_VALUE, Integer.MAX_VALUE - 1)).load(8);
        // Counts the connections in use, since a slow login may leave a spare one.
        eventually(() -> assertThat(only.pool.counts().active()).isEqualTo(8));
    }

    @SideBySide
    @Test
    void worksOnARedisClusterOfTwoShards() {
        // By default a shard's bus is 10000 above its port, where any client's socket may be.
        String busOfTwo = "" + Server.freePort();
        try (RedisServer two = RedisServer.start("cluster-enabled=yes", "cluster-port=" + busOfTwo);
                RedisServer one = RedisServer.start("cluster-enabled=yes", "cluster-port=" + Server.freePort());
                Fleet sharded = new Fleet()) {
            Map<RedisServer, StringRedisTemplate> shards =
                    Map.of(one, sharded.client(at(one.port())), two, sharded.client(at(two.port())));
            command(shards.get(one), "CLUSTER", "ADDSLOTSRANGE", "0", "8191");
            command(shards.get(two), "CLUSTER", "ADDSLOTSRANGE", "8192", "16383");
            command(shards.get(one), "CLUSTER", "MEET", Server.HOST, "" + two.port(), busOfTwo);
            eventually(() -> assertThat(shards.values())
                    .allMatch(shard -> command(shard, "CLUSTER", "INFO").contains("cluster_state:ok")));

            List<Instance> both = shards.keySet().stream()
                    .map(seed -> new RedisClusterConfiguration(List.of(seed.node())))
                    .map(seed -> sharded.start(seed, Caps.of(8, 6), s -> s).load(8))
                    .toList();

            eventually(() -> assertThat(both).allMatch(each -> each.connections() == 3));
            assertThat(sharded.nodes.peak("app@a")).isEqualTo(6);
        }
    }

    @SideBySide
    @Test
    void worksForARedisUserWithoutChannels() {
        command(
                fleet.client(at(redis.port())),
                "ACL",
                "SETUSER",
                "quiet",
                "on",
                ">pw",
                "~test-*",
                "+@all",
                "resetchannels");
        RedisStandaloneConfiguration login = new RedisStandaloneConfiguration(Server.HOST, redis.port());
        login.setUsername("quiet");
        login.setPassword("pw");

        fleet.start(login, Caps.of(4, 4), s -> s).load(8).awaitConnections(4);
        fleet.start(login, Caps.of(4, 4), s -> s).load(8).awaitConnections(2);

        assertThat(fleet.nodes.peak("a")).isEqualTo(4);
    }

    private static String command(StringRedisTemplate client, String name, String... arguments) {
        byte[][] bytes = Arrays.stream(arguments)
                .map(client.getStringSerializer()::serialize)
                .toArray(byte[][]::new);
        Object reply = client.execute((RedisConnection connection) -> connection.execute(name, bytes));
        return reply instanceof byte[] text ? client.getStringSerializer().deserialize(text) : String.valueOf(reply);
    }

    @SideBySide
    @Test
    void nestedBorrowsWaitForAPlaceThatAnotherInstancesSlowQueryHolds() throws Exception {
        Instance slow = fleet.start(redis.port(), Caps.of(6, 6));
        Instance nesting = fleet.start(redis.port(), Caps.of(6, 6));
        CountDownLatch holding = new CountDownLatch(6);
        CountDownLatch finish = new CountDownLatch(1);
        var queries =
                slow.pool.submitAll(Route.open(), Collections.<Task<FakeCluster.Connection, Boolean>>nCopies(4, c -> {
                    holding.countDown();
                    return finish.await(1, TimeUnit.MINUTES);
                }));
        var requests =
                nesting.pool.submitAll(Route.open(), Collections.<Task<FakeCluster.Connection, String>>nCopies(2, c -> {
                    holding.countDown();
                    holding.await();
                    return nesting.pool.execute(FakeCluster.Connection::node);
                }));

        // Longer than a deadlock under a shared cap is left alone.
        Awaitility.await()
                .during(Duration.ofMillis(2500))
                .atMost(Duration.ofSeconds(20))
                .until(() -> nesting.pool.counts().waiting() == 2 && holding.getCount() == 0);
        finish.countDown();

        assertThat(requests).allMatch(request -> request.join().equals("a"));
        assertThat(queries).allMatch(query -> query.join());
    }
}
