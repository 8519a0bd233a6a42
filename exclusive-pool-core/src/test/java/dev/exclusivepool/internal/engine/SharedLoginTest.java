package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.task.TaskPool;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SharedLoginTest extends Simulation {
    private TaskPool<Connection> shared(UnaryOperator<PoolSettings.Builder> settings) {
        return barePool(b -> settings.apply(b.defaultUser("app", "secret").sharedLogin(true)));
    }

    @Test
    void connectionsPassBetweenTenantsWithNoLoginAndNothingOfThemStays() {
        var pool = shared(b -> b.count(4));
        var tasks = IntStream.range(0, 3000)
                .mapToObj(i -> pool.submit(
                        Route.user("t" + i), c -> Route.current().userName().equals("t" + i)))
                .toList();
        clock.settle();
        assertThat(tasks).allMatch(CompletableFuture::join);
        assertThat(cluster.logins("*")).isEqualTo(4);
        assertThat(Books.usersRemembered(limiter)).isLessThanOrEqualTo(5);
        assertThat(limiter.snapshot().nodes().get("a").users()).hasSizeLessThanOrEqualTo(4);
    }

    @Test
    void aTenantGetsTheConnectionThatItHadLast() {
        var pool = shared(b -> b.count(4));
        Lease first = pool.slots().borrow(Route.user("x"));
        Lease second = pool.slots().borrow(Route.user("y"));
        first.release(Session.Condition.REUSABLE);
        second.release(Session.Condition.REUSABLE);
        assertThat(pool.<Object>execute(Route.user("y"), c -> c)).isSameAs(second.session());
    }

    @Test
    void theUserCapCountsWhatATenantHolds() {
        caps(8, 3);
        var pool = shared(b -> b.user("small", UserProfile.DEFAULTS.withCap(1)));
        queries(pool, Route.user("x"), 9, 1000);
        queries(pool, Route.user("y"), 9, 1000);
        queries(pool, Route.user("small"), 9, 1000);
        pass(1500);
        assertThat(Stream.of("x", "y", "small")
                        .map(user -> pool.snapshot().users().get(user).active()))
                .containsExactly(3, 3, 1);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3, 8, 10})
    void weightsDivideAFullLimitAndAnIdleUserReservesNothing(int connections) {
        var pool = shared(b -> b.count(connections)
                .user("heavy", UserProfile.DEFAULTS.withWeight(3))
                .user("idle", UserProfile.DEFAULTS.withWeight(9)));
        Clients light = loop(pool, Route.user("light"), 20, 11, 0);
        pass(200);
        assertThat(pool.snapshot().users().get("light").active()).isEqualTo(connections);
        Clients heavy = loop(pool, Route.user("heavy"), 20, 11, 0);
        pass(500);
        light.reset();
        heavy.reset();
        pass(2500);
        assertThat((double) heavy.done() / light.done()).isBetween(2.7, 3.3);
    }

    @Test
    void weightsAlsoDivideBetweenUsersWithALoginEach() {
        var pool = pool(b -> b.count(8).user("heavy", UserProfile.DEFAULTS.withWeight(3)));
        loop(pool, Route.user("light"), 20, 11, 0);
        pass(300);
        loop(pool, Route.user("heavy"), 20, 11, 0);
        pass(1000);
        assertThat(List.of(cluster.open("heavy@a"), cluster.open("light@a"))).containsExactly(6, 2);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 8})
    void aQuietTenantWaitsForAtMostTwoOfAFloodsQueries(int connections) {
        var pool = shared(b -> b.count(connections));
        loop(pool, Route.user("flood"), 100, 20, 0);
        pass(500);
        Clients quiet = loop(pool, Route.user("quiet"), 1, 1, 33);
        pass(2000);
        assertThat(quiet.done()).isGreaterThan(25);
        assertThat(quiet.longestMillis()).isLessThanOrEqualTo(41);
    }

    @Test
    void aQuietTenantWaitsOneRoundHoweverManyHavePassedOnAnotherNode() {
        caps(1, 1);
        var pool = shared(b -> b.nodes("a", "b").count(2));
        for (int i = 0; i < 10; i++) {
            loop(pool, Route.user("busy" + i).on("a"), 3, 10, 0);
        }
        List<Clients> passing = IntStream.range(0, 2)
                .mapToObj(i -> loop(pool, Route.user("passing" + i).on("b"), 1, 2, 0))
                .toList();
        pass(500);
        passing.forEach(Clients::stop);
        pass(200);

        Clients quiet = loop(pool, Route.user("quiet").on("a"), 1, 1, 5000);
        pass(1500);

        assertThat(quiet.done()).isOne();
        assertThat(quiet.longestMillis()).isLessThanOrEqualTo(2 * 10 * 10);
    }

    /** The fast work runs on the other node alone, or on both. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void weightsHoldBesideAFasterNode(boolean onBoth) {
        caps(1, 1);
        var pool = shared(
                b -> b.nodes("a", "b").loadBalance(onBoth).count(2).user("heavy", UserProfile.DEFAULTS.withWeight(3)));
        loop(pool, onBoth ? Route.user("fast") : Route.user("fast").on("b"), 3, 2, 0);
        Clients light = loop(pool, Route.user("light").on("a"), 3, 20, 0);
        Clients heavy = loop(pool, Route.user("heavy").on("a"), 3, 20, 0);
        pass(3000);
        assertThat((double) heavy.done() / light.done()).isBetween(2.7, 3.3);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3, 8, 10})
    void weightsHoldBetweenATenantThatNamesTheNodeAndOneThatDoesNot(int connections) {
        var pool = shared(b -> b.count(connections).user("heavy", UserProfile.DEFAULTS.withWeight(3)));
        Clients light = loop(pool, Route.user("light"), 20, 11, 0);
        Clients heavy = loop(pool, Route.user("heavy").on("a"), 20, 11, 0);
        pass(2500);
        assertThat((double) heavy.done() / light.done()).isBetween(2.7, 3.3);
    }

    @Test
    void aTenantThatMayUseAnyNodeGetsItsTurnWhileTheFasterOneIsOccupied() {
        caps(1, 1);
        var pool = shared(b -> b.nodes("a", "b").loadBalance(true).count(2));
        for (int i = 0; i < 5; i++) {
            loop(pool, Route.user("busy" + i).on("a"), 3, 10, 0);
        }
        Clients fast = loop(pool, Route.user("fast").on("b"), 3, 2, 0);
        pass(500);
        fast.stop();
        var report = query(pool, Route.user("report").on("b"), 5000);
        pass(100);

        Clients quiet = loop(pool, Route.user("quiet"), 1, 1, 5000);
        pass(3000);

        assertThat(report).isNotDone();
        assertThat(quiet.done()).isOne();
        assertThat(quiet.longestMillis()).isLessThanOrEqualTo(3 * 5 * 10);
    }

    @Test
    void tenantsThatBeginToNameTheNodeAreNotOwedTheRoundsBeforeThat() {
        var pool = shared(b -> b.count(1));
        Clients steady = loop(pool, Route.user("steady"), 1, 10, 0);
        loop(pool, Route.user("other"), 3, 10, 0);
        pass(500);

        for (int i = 0; i < 10; i++) {
            loop(pool, Route.user("busy" + i).on("a"), 3, 10, 0);
        }
        pass(1500);

        assertThat(steady.longestMillis()).isLessThanOrEqualTo(3 * 12 * 10);
    }

    @Test
    void aBackloggedTenantIsNotStarvedByAStreamOfOthers() {
        var pool = shared(b -> b.count(2));
        List<Clients> others = IntStream.range(0, 30)
                .mapToObj(i -> loop(pool, Route.user("t" + i), 1, 10, 0))
                .toList();
        Clients backlogged = loop(pool, Route.user("big"), 10, 10, 0);
        pass(3000);
        assertThat(backlogged.done()).isBetween(15, 40);
        assertThat(others).allMatch(each -> each.done() >= 15);
    }

    @Test
    void usersWithTheirOwnLoginOrUrlNeverGetAnothersConnection() {
        var pool = shared(b -> b.count(2).user("own", "pw").user("far", UserProfile.DEFAULTS.withUrl("elsewhere")));
        cluster.loginTime = Duration.ofMillis(5);
        loop(pool, Route.user("x"), 4, 10, 0);
        var own = pool.submit(Route.user("own"), c -> c.login);
        var far = pool.submit(Route.user("far"), c -> c.login);
        pass(600);
        assertThat(own.join())
                .matches(
                        login -> !login.shared() && login.credentials().userId().equals("own"));
        assertThat(far.join())
                .matches(login -> login.shared()
                        && login.url().equals("elsewhere")
                        && login.credentials().userId().equals("app"));
        assertThat(query(pool, Route.user("x"), 0)).isNotCompletedExceptionally();
    }

    @Test
    void aWrongSharedPasswordFailsEveryTenantWithoutALoginEach() {
        var pool = shared(b -> b.minimumPoolSize(0));
        cluster.passwords.put("app", "changed");
        cluster.loginTime = Duration.ofMillis(5);
        var tasks = IntStream.range(0, 50)
                .mapToObj(i -> query(pool, Route.user("t" + i), 0))
                .toList();
        pass(20);
        assertThat(tasks).allMatch(task -> failureOf(task).reason() == Reason.LOGIN_REJECTED);
        assertThat(cluster.logins("*")).isOne();
    }
}
