package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Caps;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session.HolderState;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.runtime.Job;
import dev.exclusivepool.internal.task.TaskPool;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Loads that real services bring, in simulated time. */
class OrdinaryLoadsTest extends Simulation {
    private static UserProfile weight(int weight) {
        return UserProfile.DEFAULTS.withWeight(weight);
    }

    private TaskPool<Connection> tenantsAndReports() {
        return barePool(b -> b.defaultUser("app", "x")
                .sharedLogin(true)
                .nodes("a", "b", "c")
                .loadBalance(true)
                .maximumPoolSize(48)
                .user("alice", weight(4))
                .user("bob", weight(2))
                .user("carol", weight(1))
                .user("reports", "x"));
    }

    @Test
    void aSharedLoginWeighsAsMuchAsItsBusyTenants() {
        caps(8, 5);
        var pool = tenantsAndReports();
        loop(pool, Route.user("reports"), 40, 100, 0);
        pass(1000);
        Stream.of("alice", "bob", "carol").forEach(user -> loop(pool, Route.user(user), 40, 100, 0));
        pass(3000);
        assertThat(Stream.of("reports", "alice", "bob", "carol")
                        .map(user -> pool.snapshot().users().get(user).active()))
                .containsExactly(3, 12, 6, 3);
    }

    @ParameterizedTest
    @CsvSource({"alice", "bob", "carol", "reports", "dave"})
    void aFanOutGetsItsTurnDuringABurstOfSlowQueries(String user) {
        caps(2, 5);
        var pool = tenantsAndReports();
        for (int i = 0; i < 200; i++) {
            for (String each : List.of("alice", "bob", "carol", "reports")) {
                queries(pool, Route.user(each), 1, 5000);
            }
        }
        for (int round = 0; round < 4; round++) {
            pass(21_000);
            var shards = Stream.of("a", "b", "c")
                    .map(node -> query(pool, Route.user(user).on(node), 400))
                    .toList();
            pass(19_000);
            assertThat(shards)
                    .as("round %d", round)
                    .allSatisfy(shard -> assertThat(shard).isCompleted());
        }
    }

    @Test
    void aDirectoryThatReadsThroughThePoolKeepsUpWithBusyTenants() throws Exception {
        Limiter real = new Limiter(Caps.of(8, 3));
        FakeCluster servers = new FakeCluster(time -> Thread.sleep(time.toMillis()));
        AtomicInteger served = new AtomicInteger();
        AtomicBoolean stop = new AtomicBoolean();
        // Nothing is served while the test submits, however long that takes.
        CompletableFuture<Boolean> go = new CompletableFuture<>();
        CompletableFuture<TaskPool<Connection>> self = new CompletableFuture<>();
        try (var pool = TaskPool.open(
                servers,
                PoolSettings.builder()
                        .limiter(real)
                        .defaultUser("app", "x")
                        .sharedLogin(true)
                        .userDirectory(name -> self.join().execute(c -> UserProfile.DEFAULTS))
                        .build())) {
            self.complete(pool);
            List<CompletableFuture<Integer>> busy = new ArrayList<>();
            for (int i = 0; i < 80; i++) {
                pool.execute(Route.user("busy" + i), c -> 0);
            }
            for (int i = 0; i < 80 * 50; i++) {
                busy.add(pool.submit(Route.user("busy" + i % 80), c -> {
                    go.join();
                    c.query(Duration.ofMillis(stop.get() ? 0 : 20));
                    return served.incrementAndGet();
                }));
            }
            var quiet = IntStream.range(0, 20)
                    .mapToObj(i -> pool.submit(Route.user("quiet" + i), c -> served.get()))
                    .toList();
            go.complete(true);
            int last = quiet.stream().mapToInt(CompletableFuture::join).max().orElseThrow();
            stop.set(true);
            assertThat(last).as("queries of the 80 busy tenants meanwhile").isLessThan(3 * 80);
            busy.forEach(CompletableFuture::join);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
   RUNNING | 2 are running, 0 idle in a transaction and 0 idle. Look for slow statements
   IDLE_IN_TRANSACTION | 0 are running, 2 idle in a transaction and 0 idle. Move slow work
   IDLE | 0 are running, 0 idle in a transaction and 2 idle. Look for connections or results that are left open, for pins, and for hold: until-close
   """)
    void aTimeoutSaysWhatTheHoldersAreDoing(HolderState state, String expected) {
        var pool = pool(b -> b.count(2).connectionTimeout(Duration.ofSeconds(1)));
        queries(pool, Route.open(), 2, 5000);
        cluster.connections.forEach(connection -> connection.state = state);
        var caller = CompletableFuture.supplyAsync(() -> pool.slots().borrow(Route.open()));
        await().until(() -> pool.counts().waiting() == 1);
        pass(1100);
        await().until(caller::isDone);
        assertThat(failureOf(caller)).hasMessageContaining(expected);
        assertThat(pool.snapshot().holders()).hasSize(2).allMatch(holder -> holder.state() == state);
    }

    @Test
    void connectionTimeIsKeptForTheLatestUsersAndLosesNothing() {
        var pool = barePool(b -> b.defaultUser("app", "x").sharedLogin(true).count(101));
        queries(pool, Route.user("heavy"), 1, 1200);
        for (int i = 0; i < 1100; i++) {
            queries(pool, Route.user("u" + i), 1, 100);
        }
        pass(2000);
        Map<String, Duration> times = pool.statistics().connectionTime();
        assertThat(times).hasSize(1001);
        assertThat(times.get("heavy").toMillis()).isBetween(1099L, 1300L);
        assertThat(times.values().stream().reduce(Duration.ZERO, Duration::plus).toMillis())
                .isBetween(111_000L, 111_400L);
    }

    @Test
    void aBugThatARepairAbsorbsFailsTheTestThatClosesThePool() {
        Limiter own = new Limiter(Caps.off());
        var pool = TaskPool.open(cluster, PoolSettings.builder().limiter(own).build());
        IllegalStateException bug = new IllegalStateException("injected");
        new Job(own.registry.engine.lock, () -> () -> {
                    throw bug;
                })
                .run();
        assertThat(pool.<String>execute(Connection::node)).isEqualTo("a");
        assertThatThrownBy(pool::close).isInstanceOf(AssertionError.class).hasCause(bug);
    }

    @Test
    void slowLoginsDoNotTakeOutANodeThatAnswers() {
        var pool = pool(b -> b.minimumPoolSize(1).maximumPoolSize(8));
        pass(1000);
        cluster.loginTime = Duration.ofSeconds(8);
        cluster.fault = (step, connection) -> clock.sleep(Duration.ofSeconds(step == FakeCluster.Step.CHECK ? 2 : 0));
        Clients clients = loop(pool, Route.open(), 8, 2000, 0);
        for (int second = 0; second < 60; second++) {
            pass(1000);
            assertThat(pool.nodes().get("a").state()).isNotEqualTo(NodeStatus.State.DOWN);
        }
        assertThat(clients.failed()).isZero();
        assertThat(pool.counts().active()).isEqualTo(8);
        assertThat(clients.done()).isGreaterThan(100);
    }
}
