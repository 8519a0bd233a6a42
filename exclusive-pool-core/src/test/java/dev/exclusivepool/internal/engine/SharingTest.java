package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Connector;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.Route;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.FakeCluster.Step;
import dev.exclusivepool.internal.engine.match.Fairness;
import dev.exclusivepool.internal.engine.match.Fairness.Stake;
import java.time.Duration;
import java.util.ArrayList;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SharingTest extends Simulation {
    @Test
    void twoPoolsReachBothCapsAndNeverPassThem() {
        caps(8, 3);
        var pools = List.of(pool(b -> b.minimumPoolSize(1)), pool(b -> b.minimumPoolSize(1)));
        cluster.loginTime = Duration.ofMillis(10);
        List<Clients> clients = new ArrayList<>();
        for (int user = 0; user < 6; user++) {
            for (var pool : pools) {
                clients.add(loop(pool, Route.user("u" + user), 3, 20, 0));
            }
            pass(300);
        }
        pass(3000);
        assertThat(cluster.peak("a")).isEqualTo(8);
        assertThat(IntStream.range(0, 6).map(u -> cluster.peak("u" + u + "@a")).max())
                .hasValue(3);
        assertThat(clients).allMatch(c -> c.done() > 10 && c.failed() == 0);
        assertThat(limiter.snapshot().nodes().get("a").peak()).isEqualTo(8);
    }

    @ParameterizedTest
    @ValueSource(strings = {"node cap", "maximum", "pools"})
    void manyUsersTakeTurnsWithFewLogins(String binding) {
        caps(binding.equals("maximum") ? 100 : 8, 2);
        var pools = Stream.generate(() -> pool(b -> b.minimumPoolSize(1).maximumPoolSize(8)))
                .limit(binding.equals("pools") ? 3 : 1)
                .toList();
        cluster.loginTime = Duration.ofMillis(10);
        List<Clients> users = IntStream.range(0, 24)
                .mapToObj(u -> loop(pools.get(u % pools.size()), Route.user("u" + u), 2, 10, 0))
                .toList();
        pass(8000);
        IntSummaryStatistics done = users.stream().mapToInt(Clients::done).summaryStatistics();
        assertThat(cluster.peak("a")).isEqualTo(8);
        assertThat(done.getSum()).isGreaterThan(8 * 800 * 9 / 10);
        assertThat((double) done.getMin()).isGreaterThan(0.85 * done.getAverage());
        assertThat(users).allMatch(user -> user.longestMillis() < 800);
    }

    @Test
    void aQuietUserKeepsAConnectionBesideANoisyOne() {
        caps(8, 8);
        var pool = pool(b -> b.minimumPoolSize(1));
        cluster.loginTime = Duration.ofMillis(10);
        loop(pool, Route.user("noisy"), 64, 5, 0);
        pass(300);
        Clients quiet = loop(pool, Route.user("quiet"), 1, 5, 45);
        pass(100);
        assertThat(quiet.longestMillis()).isBetween(15L, 20L);
        quiet.reset();
        pass(1000);
        assertThat(quiet.longestMillis()).isEqualTo(5);
        quiet.stop();
        pass(400);
        assertThat(cluster.open("noisy@a")).isEqualTo(8);
    }

    @Test
    void anIdleConnectionOfAnotherPoolMakesRoomButRefillingClosesNothing() {
        caps(3, 3);
        var first = pool(b -> b.count(3));
        var second = pool(b -> b.count(2));
        pass(5000);
        assertThat(first.counts().current()).isEqualTo(3);
        assertThat(query(second, Route.open(), 0)).isCompleted();
        pass(5000);
        assertThat(first.counts().current()).isEqualTo(2);
        assertThat(second.counts().current()).isEqualTo(1);
        assertThat(cluster.logins("a")).isEqualTo(4);
        assertThat(cluster.peak("a")).isEqualTo(3);
    }

    @Test
    void aPlaceIsNotReusedUntilItsConnectionHasClosed() {
        caps(1, 1);
        var pool = pool(b -> b);
        pass(300);
        cluster.fault = (step, c) -> clock.sleep(Duration.ofMillis(step == Step.CLOSE ? 2500 : 0));
        var waiting = query(pool, Route.user("bob"), 0);
        pass(2400);
        assertThat(waiting).isNotDone();
        pass(200);
        assertThat(waiting).isCompleted();
        assertThat(cluster.peak("a")).isEqualTo(1);
    }

    @Test
    void aRouteBehindTwoBusyLimitsIsServed() {
        caps(2, 2);
        var first = pool(b -> b.nodes("a", "b").minimumPoolSize(1).maximumPoolSize(2));
        var second = pool(b -> b.nodes("b").minimumPoolSize(1));
        loop(first, Route.node("a"), 6, 70, 0);
        loop(second, Route.user("other"), 6, 110, 0);
        pass(1000);
        var squeezed = query(first, Route.user("late").on("b"), 0);
        pass(500);
        assertThat(squeezed).isCompletedWithValue("b");
        assertThat(cluster.peak("b")).isEqualTo(2);
    }

    @Test
    void blockedWorkHoldsUpNoOtherAndClosesNothingInVain() {
        caps(2, 1);
        var pool = pool(b -> b.nodes("a", "b").minimumPoolSize(1).maximumPoolSize(3));
        queries(pool, Route.user("x").on("a"), 100, 20_000);
        queries(pool, Route.user("y").on("a"), 100, 20_000);
        pass(300);
        var third = query(pool, Route.user("z").on("a"), 0);
        Clients elsewhere = loop(pool, Route.user("x").on("b"), 1, 5, 400);
        pass(5000);
        assertThat(third).isNotDone();
        assertThat(elsewhere.longestMillis()).isEqualTo(5);
        assertThat(cluster.logins("b")).isEqualTo(1);
    }

    @Test
    void capsChangeLive() {
        caps(2, 10);
        var pool = pool(b -> b.minimumPoolSize(1));
        queries(pool, Route.user("x"), 10, 1000);
        pass(300);
        caps(6, 10);
        assertThat(pool.counts().active()).isEqualTo(6);
        limiter.update(caps -> caps.withUserCap("x", 2));
        assertThat(pool.counts().active()).isEqualTo(6);
        int logins = cluster.logins("a");
        pass(1001);
        assertThat(cluster.open("x@a")).isEqualTo(2);
        assertThat(cluster.logins("a")).isEqualTo(logins);
        pass(5000);
        limiter.update(caps -> caps.withNodeCap(" A ", 1));
        clock.settle();
        assertThat(cluster.open("a")).isEqualTo(1);
    }

    @Test
    void aSparePlaceCountsAndIsRefusedAtACap() {
        caps(2, 2);
        var pool = pool(b -> b.minimumPoolSize(1));
        Connector.SparePlaces spares =
                cluster.connections.iterator().next().login.sparePlaces();
        List<CompletableFuture<String>> tasks;
        try (Connector.Place place = spares.tryReserve()) {
            assertThat(place).isNotNull();
            assertThat(spares.tryReserve()).isNull();
            tasks = queries(pool, Route.open(), 2, 100);
            assertThat(cluster.open("a")).isEqualTo(1);
        }
        pass(101);
        assertThat(tasks).allMatch(CompletableFuture::isDone);
    }

    @Test
    void usersAreForgottenWithTheirLastConnection() {
        caps(2, 2);
        var pool = pool(b -> b.minimumPoolSize(1));
        for (int user = 0; user < 200; user++) {
            var unused = query(pool, Route.user("u" + user), 0);
            pass(1);
        }
        pass(1000);
        assertThat(pool.statistics().tasks()).containsEntry(TaskOutcome.SUCCEEDED, 200L);
        assertThat(limiter.snapshot().nodes().get("a").users()).hasSize(2);
        assertThat(pool.snapshot().users()).hasSize(2);
    }

    @ParameterizedTest
    @CsvSource({
        // owner, claimant, moves at (ms); the owner has had it since 1000, idle since 1100, and a login takes 20
        "3, 1, 0",
        "2, 0, 0",
        "2, 1, 1350",
        "1, 1, 1350",
        "1, 4, 1350",
        "1, 0, 1120"
    })
    void theRuleForWhoGoesNext(int owner, int claimant, long millis) {
        long ms = 1_000_000;
        assertThat(Fairness.movesAt(new Stake(owner, 1), new Stake(claimant, 1), 1000 * ms, 1100 * ms, 20 * ms))
                .isEqualTo(millis * ms);
        assertThat(Fairness.movesAt(new Stake(1, 1), new Stake(0, 1), 1000 * ms, 1245 * ms, 20 * ms))
                .isEqualTo(1250 * ms);
    }

    @Test
    void pinnedWorkDoesNotStarveTheSameUsersUnpinnedWork() {
        var pool = pool(b -> b.nodes("a", "b", "c")
                .highAvailability(true)
                .highAvailabilitySites(List.of("c"))
                .count(4));
        cluster.loginTime = Duration.ofMillis(10);
        loop(pool, Route.user("alice").on("b"), 2, 20, 0);
        loop(pool, Route.user("bob"), 4, 20, 0);
        pass(2_000);
        var unpinned = loop(pool, Route.user("alice"), 1, 20, 0);
        pass(20_000);
        assertThat(unpinned.done()).as(() -> Books.describe(limiter)).isPositive();
    }

    @Test
    void unpinnedWorkDoesNotStarveTheSameUsersPinnedWork() {
        var pool = pool(b -> b.nodes("a", "b", "c").loadBalance(true).count(2));
        cluster.loginTime = Duration.ofMillis(10);
        loop(pool, Route.open(), 6, 20, 0);
        pass(1_000);
        var pinned = loop(pool, Route.node("c"), 1, 20, 0);
        pass(20_000);
        assertThat(pinned.done()).as(() -> Books.describe(limiter)).isPositive();
    }

    @Test
    void waitersUnderANodeCapDoNotStarveThoseUnderThePoolsMaximum() {
        caps(1, 1);
        var pool = pool(b -> b.nodes("a", "b").count(1));
        cluster.loginTime = Duration.ofMillis(10);
        for (int i = 0; i < 3; i++) {
            loop(pool, Route.user("user" + i), 1, 20, 15);
        }
        pass(1_000);
        var elsewhere = loop(pool, Route.user("bob").on("b"), 1, 20, 0);
        pass(20_000);
        assertThat(elsewhere.done()).as(() -> Books.describe(limiter)).isPositive();
    }

    @Test
    void heavyUsersDoNotPassAPlaceBetweenThemWhileALightOneWaitsInAnotherLine() {
        caps(1, 1);
        var pool = barePool(b -> b.defaultUser("app", "secret")
                .maximumPoolSize(4)
                .userDirectory(
                        name -> UserProfile.of(new Credentials(name, "pw")).withWeight(name.equals("light") ? 1 : 3)));
        loop(pool, Route.user("alice"), 2, 20, 0);
        loop(pool, Route.user("bob"), 2, 20, 0);
        pass(100);
        var light = query(pool, Route.user("light").on("a"), 0);
        pass(1500);
        assertThat(light).isCompleted();
    }

    @Test
    void aQueueThatOverdrawsTheMaximumUndoesNoLoginOfAnothers() {
        caps(1, 1);
        var pool = pool(b -> b.nodes("a,b,c").minimumPoolSize(0).maximumPoolSize(1));
        var other = pool(b -> b.nodes("b").minimumPoolSize(0));
        queries(other, Route.open(), 1, 350);
        queries(pool, Route.user("alice").on("a"), 1, 300);
        cluster.loginTime = Duration.ofMillis(100);
        var bob = query(pool, Route.user("bob").on("c"), 10);
        var carol = query(pool, Route.user("carol").on("b"), 10);
        pass(410);
        assertThat(bob).isCompleted();
        pass(110);
        assertThat(carol).isCompleted();
        assertThat(cluster.logins("bob@c")).isOne();
    }

    @Test
    void queuesThatOverdrawTheMaximumInTurnDoNotStarveOneThatWaitsBehindIt() {
        caps(4, 1);
        var pool = pool(b -> b.nodes("a,b,c").minimumPoolSize(0).maximumPoolSize(1));
        var other = pool(b -> b.nodes("b,c").minimumPoolSize(0));
        for (String node : List.of("b", "c")) {
            loop(pool, Route.user("alice").on(node), 2, 20, 0);
            loop(other, Route.user("alice").on(node), 1, 1, 50);
        }
        cluster.loginTime = Duration.ofMillis(10);
        pass(1000);
        var bob = query(pool, Route.user("bob").on("a"), 0);
        pass(1500);
        assertThat(bob).isCompleted();
    }

    @Test
    void poolsTakeTurnsUnderOneUsersCap() {
        caps(4, 1);
        List<Clients> all = Stream.generate(() -> pool(b -> b.minimumPoolSize(0)))
                .limit(3)
                .map(pool -> loop(pool, Route.user("alice"), 2, 20, 0))
                .toList();
        pass(3000);
        assertThat(all).allSatisfy(clients -> assertThat(clients.done()).isBetween(40, 60));
    }
}
