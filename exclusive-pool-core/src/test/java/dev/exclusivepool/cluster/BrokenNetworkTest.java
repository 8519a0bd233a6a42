package dev.exclusivepool.cluster;

import static dev.exclusivepool.NodeStatus.State.DOWN;
import static dev.exclusivepool.NodeStatus.State.UP;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.Route;
import dev.exclusivepool.testing.Stopwatch;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Servers that run on behind a network that cuts, refuses or swallows what is sent. */
class BrokenNetworkTest extends ClusterFixture {
    private static final Duration PAST_THE_IDLE_LIMIT = Duration.ofMillis(600);
    /** Well below the time that a login or a check is given by default. */
    private static final Duration NO_DELAY = Duration.ofSeconds(2);

    @ParameterizedTest
    @EnumSource
    void aConnectionIsCheckedAfterHalfASecondOfIdlenessAndNotBefore(Way way) throws Exception {
        open(settings(toA.node()).count(1));
        int warm = Integer.MAX_VALUE;
        for (int i = 0; i < 5; i++) {
            warm = Math.min(warm, roundTripsOfACall(way));
        }
        assertThat(warm).isOne();

        passTheIdleLimit();
        assertThat(roundTripsOfACall(way)).isEqualTo(2);

        toA.cut();
        passTheIdleLimit();
        assertThat(ask(way)).isEqualTo("a");
    }

    private void passTheIdleLimit() throws InterruptedException {
        Thread.sleep(PAST_THE_IDLE_LIMIT.toMillis());
        // Reading the counts sets the pool's coarse clock, whose own tick may be late.
        assertThat(source.pool().counts().active()).isZero();
    }

    private int roundTripsOfACall(Way way) throws Exception {
        int before = toA.roundTrips();
        ask(way);
        return toA.roundTrips() - before;
    }

    @ParameterizedTest
    @EnumSource
    void whenOneConnectionBreaksTheNodesIdleOnesAreChecked(Way way) throws Exception {
        open(settings(toA.node()).count(4));
        hold(a);
        List<Future<String>> calls = start(way, Route.open(), 4, HELD);
        awaitHeld(4, 0, 0);
        release(a);
        results(calls);

        assertThatThrownBy(() -> way.run(source, Route.open(), connection -> {
                    var statement = connection.createStatement();
                    toA.cut();
                    return statement.execute(NAME);
                }))
                .isInstanceOf(SQLException.class);

        assertThat(results(start(way, Route.open(), 8, BRIEF))).containsOnly("a");
    }

    @Test
    void aNodeThatIsDownIsProbedSparinglyHoweverManyWait() throws Throwable {
        open(relayed());
        toB.refuse();
        List<Future<String>> waiting = start(Route.node(toB.node()), 30, NAME);
        eventually(() -> assertThat(state(toB.node())).isEqualTo(DOWN));

        int before = toB.accepted();
        assertFewAttempts(toB);
        eventually(() -> assertThat(toB.accepted()).isGreaterThan(before));

        toB.restore();
        assertThat(results(waiting)).containsOnly("b");
    }

    @Test
    void aSilentNodeGetsOneProbeAtATime() throws Exception {
        open(relayed().loginTimeout(Duration.ofSeconds(3)));
        toB.silence();
        List<Future<String>> waiting = start(Route.node(toB.node()), 30, NAME);

        eventually(() -> assertThat(state(toB.node())).isEqualTo(DOWN));
        assertThat(toB.peak()).as("the first login, and one probe").isLessThanOrEqualTo(2);

        toB.resetPeak();
        int before = toB.accepted();
        eventually(() -> assertThat(toB.accepted()).isGreaterThanOrEqualTo(before + 2));
        assertThat(state(toB.node())).isEqualTo(DOWN);
        assertThat(toB.peak()).isOne();

        toB.restore();
        assertThat(results(waiting)).containsOnly("b");
    }

    @Test
    void aSilentNodeDelaysNoWorkPinnedToTheOthers() throws Exception {
        open(relayed().loadBalance(true).minimumPoolSize(6).maximumPoolSize(6));
        toB.silence();
        passTheIdleLimit();
        List<Future<String>> waiting = start(Route.node(toB.node()), 30, NAME);

        try (Load onA = load(Route.node(toA.node()), 3);
                Load onC = load(Route.node(toC.node()), 3)) {
            eventually(() ->
                    assertThat(toB.accepted()).as("the checks have given up").isGreaterThan(2));
            for (Load load : List.of(onA, onC)) {
                load.next(50);
                assertThat(load.slowest()).isLessThan(NO_DELAY);
                assertThat(load.failures()).isEmpty();
            }
        }
        toB.restore();
        assertThat(results(waiting)).containsOnly("b");
    }

    @Test
    void norUnpinnedWorkThatTheOthersCouldDo() throws Exception {
        open(relayed()
                .loadBalance(true)
                .highAvailability(true)
                .minimumPoolSize(3)
                .maximumPoolSize(9));
        toB.silence();
        passTheIdleLimit();

        Load load = load(Route.open(), 9);
        try (load) {
            assertThat(load.next(300, "a", "c")).containsOnly("a", "c");
        }
        assertThat(load.slowest()).isLessThan(NO_DELAY);
        assertThat(load.failures()).isEmpty();
    }

    @ParameterizedTest
    @EnumSource
    void workLeavesASilentNodeForItsSiteAndStaysThere(Way way) throws Exception {
        open(settings(toA.node())
                .highAvailability(true)
                .highAvailabilitySites(List.of(toB.node()))
                .validationTimeout(Duration.ofSeconds(1))
                .loginTimeout(Duration.ofSeconds(1)));
        toA.silence();
        passTheIdleLimit();

        Stopwatch watch = Stopwatch.start();
        assertThat(ask(way)).isEqualTo("b");
        assertThat(watch.elapsed())
                .as("five dead connections are not tried in turn")
                .isLessThan(Duration.ofSeconds(5));

        try (Load load = load(way, Route.open(), 4)) {
            toA.restore();
            eventually(() -> assertThat(state(toA.node())).isEqualTo(UP));
            assertThat(load.next(50)).containsOnly("b");
            assertThat(load.failures()).isEmpty();
        }
    }

    @Test
    void aSilentNodeDoesNotHoldUpTheStart() throws SQLException {
        toA.silence();
        Stopwatch watch = Stopwatch.start();

        open(relayed().loadBalance(true).highAvailability(true));

        try (Connection connection = source.getConnection()) {
            assertThat(query(connection, NAME)).isIn("b", "c");
        }
        assertThat(watch.elapsed()).isLessThan(Duration.ofSeconds(5));
    }

    @ParameterizedTest
    @EnumSource
    void aHungLoginDoesNotHoldACallerPastTheDeadline(Way way) {
        open(relayed().connectionTimeout(Duration.ofMillis(500)));
        toB.silence();
        long begun = System.nanoTime();
        Stopwatch watch = Stopwatch.start();

        assertThatThrownBy(() -> ask(way, Route.node(toB.node()), NAME)).hasMessageContainingAll(toB.node(), "app");
        assertThat(since(begun)).isGreaterThanOrEqualTo(Duration.ofMillis(500));
        assertThat(watch.elapsed()).isLessThanOrEqualTo(Duration.ofSeconds(3));
    }
}
