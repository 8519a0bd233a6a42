package dev.exclusivepool.cluster;

import static dev.exclusivepool.NodeStatus.State.DOWN;
import static dev.exclusivepool.NodeStatus.State.FULL;
import static dev.exclusivepool.NodeStatus.State.REJECTING;
import static dev.exclusivepool.NodeStatus.State.UP;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.PoolSnapshot.Counts;
import dev.exclusivepool.Route;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.Stopwatch;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A node that is full, slow or refuses a password is not down, so its work does not go to the standby. */
class NodeStatesTest extends ClusterFixture {
    /** Has room for three users' connections. */
    @AutoClose
    private static PostgresServer small;

    @AutoClose
    private Relay toSmall;

    @BeforeAll
    static void startSmallServer() {
        small = server("small", "max_connections=4", "superuser_reserved_connections=0");
    }

    @BeforeEach
    void mendSmallServer() {
        small.killSessions();
        // The administrator's sessions of an earlier test take room until they have ended.
        String sessions = "select pid from pg_stat_activity where backend_type = 'client backend'";
        eventually(() -> assertThat(small.query(sessions)).hasSize(1));
        release(small);
        toSmall = Relay.to(small);
        a.execute("alter role app password '" + PASSWORD + "'", "alter role alice connection limit -1");
    }

    private PoolSettings.Builder withStandby(Relay primary) {
        return settings(primary.node())
                .highAvailability(true)
                .highAvailabilitySites(List.of(toB.node()))
                .minimumPoolSize(1)
                .maximumPoolSize(20);
    }

    /** A site that took over would have kept the work. */
    private void assertNoFailover() {
        assertThat(source.pool().nodes().get(toB.node()).role()).isEqualTo(NodeStatus.Role.UNKNOWN);
    }

    @Test
    void callersOfAFullServerWaitForItsConnectionsWithoutAStormOfRetries() throws Throwable {
        open(withStandby(toSmall));

        try (Load load = load(Route.open(), 20)) {
            eventually(() -> assertThat(state(toSmall.node())).isEqualTo(FULL));
            assertThat(load.next(100)).containsOnly("small");
            assertFewAttempts(toSmall);

            assertThat(load.next(100)).containsOnly("small");
            assertThat(load.failures()).isEmpty();
        }
        assertNoFailover();
    }

    @Test
    void thePoolGrowsOnceAFullServerHasRoom() throws Exception {
        open(withStandby(toSmall));
        hold(small);
        List<Future<String>> calls;
        try (Connection stranger = small.admin()) {
            calls = start(Route.open(), 5, HELD);
            eventually(() -> assertThat(state(toSmall.node())).isEqualTo(FULL));
            // Of its three places, one is the stranger's and one watches its role.
            eventually(() -> assertThat(small.running(HELD)).isOne());
        }

        eventually(() -> assertThat(small.running(HELD)).isEqualTo(2));
        release(small);
        assertThat(results(calls)).containsOnly("small");
    }

    @ParameterizedTest
    @EnumSource
    void idleConnectionsThatFillAServerMakeWayForAnotherUser(Way way) throws Exception {
        open(withStandby(toSmall).minimumPoolSize(3).user("alice", PASSWORD).connectionTimeout(Duration.ofSeconds(10)));

        assertThat(ask(way, Route.user("alice"), NAME)).isEqualTo("small");
    }

    @Test
    void aWaitAtAFullServerEndsAndSaysWhy() throws Exception {
        open(settings(toA.node(), toSmall.node()).connectionTimeout(Duration.ofSeconds(3)));

        try (Connection first = small.admin();
                Connection second = small.admin();
                Connection third = small.admin()) {
            for (Future<String> call : start(Route.node(toSmall.node()), 2, NAME)) {
                assertThatThrownBy(call::get)
                        .hasMessageContainingAll(toSmall.node(), "app")
                        .hasStackTraceContaining("too many clients");
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void balancedWorkPassesAFullServerBy(Way way) throws Exception {
        open(settings(toSmall.node(), toA.node())
                .loadBalance(true)
                .minimumPoolSize(6)
                .maximumPoolSize(12));
        // A slow login loses its place to the other node, and a connection that is held is not moved back.
        eventually(() -> assertThat(source.pool().snapshot().nodes().values())
                .containsExactly(new Counts(0, 3, 0), new Counts(0, 3, 0)));
        hold(small, a);

        List<Future<String>> calls = start(way, Route.open(), 12, HELD);

        eventually(
                () -> assertThat(List.of(small.running(HELD), a.running(HELD))).containsExactly(3, 9));
        release(small, a);
        assertThat(results(calls)).containsOnly("small", "a");
    }

    @ParameterizedTest
    @EnumSource
    void oneUsersLimitOnTheServerHoldsUpNoOtherUser(Way way) throws Exception {
        a.execute("alter role alice connection limit 2");
        open(withStandby(toA).user("alice", PASSWORD));
        hold(a);
        List<Future<String>> alices = start(way, Route.user("alice"), 6, HELD);
        awaitHeld(2, 0, 0);
        eventually(() -> assertThat(source.pool().statistics().failedOpens()).isPositive());

        List<Future<String>> others = start(way, Route.defaultUser(), 5, HELD);

        awaitHeld(7, 0, 0);
        release(a);
        assertThat(results(alices)).containsOnly("a");
        assertThat(results(others)).containsOnly("a");
    }

    @ParameterizedTest
    @EnumSource
    void aWrongPasswordFailsItsUserAtOnceAndNobodyElse(Way way) throws Exception {
        open(withStandby(toA).user("alice", "not-the-password"));
        Stopwatch watch = Stopwatch.start();

        assertThatThrownBy(() -> ask(way, Route.user("alice"), NAME))
                .hasStackTraceContaining("password authentication failed")
                .hasMessageNotContaining("not-the-password");

        assertThat(watch.elapsed()).isLessThan(Duration.ofSeconds(5));
        assertThat(state(toA.node())).isEqualTo(UP);
        assertThat(results(start(way, Route.defaultUser(), 10, BRIEF))).containsOnly("a");
        assertNoFailover();
    }

    @ParameterizedTest
    @EnumSource
    void aPasswordChangedOnTheServerIsNoReasonToFailOver(Way way) throws Exception {
        open(withStandby(toA));
        a.execute("alter role app password 'another'");
        a.killSessions();

        eventually(() -> assertThatThrownBy(() -> ask(way)).hasStackTraceContaining("password authentication failed"));
        assertThat(state(toA.node())).isEqualTo(REJECTING);
        assertNoFailover();

        a.execute("alter role app password '" + PASSWORD + "'");
        eventually(() -> assertThat(inBackground(() -> ask(way)))
                .succeedsWithin(Duration.ofSeconds(10))
                .isEqualTo("a"));
    }

    @RepeatedTest(10)
    void theMinimumIsOpenAtStartBesideTheMonitors() {
        open(withStandby(toA).minimumPoolSize(2));

        assertThat(source.pool().snapshot().total().current()).isEqualTo(2);
    }

    @Test
    void aNodeWithSlowLoginsKeepsItsWorkWhileItsConnectionsAnswer() throws Throwable {
        open(withStandby(toA).minimumPoolSize(2).loginTimeout(Duration.ofSeconds(4)));
        toA.hangNextLogins(Integer.MAX_VALUE);

        try (Load load = load(Route.open(), 6)) {
            throughout(
                    Duration.ofMillis(7500), () -> assertThat(state(toA.node())).isNotEqualTo(DOWN));
            eventually(
                    () -> assertThat(source.pool().statistics().failedOpens()).isPositive());
            assertThat(load.next(50)).containsOnly("a");
            assertThat(load.failures()).isEmpty();
        }
        assertNoFailover();
    }

    @Test
    void aBurstOfSlowLoginsIsNotDoubledByAttemptsToReplaceThem() throws Throwable {
        open(settings(toA.node()).minimumPoolSize(1).maximumPoolSize(100));
        hold(a);
        toA.hangNextLogins(20);

        List<Future<String>> calls = start(Route.open(), 21, HELD);

        // A few more attempts are fair, since a hung login must not block its caller for good.
        throughout(Duration.ofSeconds(2), () -> assertThat(toA.peak()).isLessThanOrEqualTo(30));
        toA.restore();
        release(a);
        assertThat(results(calls)).containsOnly("a");
    }

    @Test
    void slowQueriesDoNotTakeANodeOut() throws Throwable {
        open(withStandby(toA).maximumPoolSize(2).validationTimeout(Duration.ofMillis(500)));
        hold(a);
        List<Future<String>> calls = start(Route.open(), 6, HELD);
        awaitHeld(2, 0, 0);

        throughout(Duration.ofSeconds(1), () -> assertThat(state(toA.node())).isEqualTo(UP));

        release(a);
        assertThat(results(calls)).containsOnly("a");
    }
}
