package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.exclusivepool.Caps;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.node.Duties;
import dev.exclusivepool.internal.node.NodeAccess;
import dev.exclusivepool.internal.node.NodeLayout;
import dev.exclusivepool.internal.node.NodePolicy;
import dev.exclusivepool.internal.node.ReadTarget;
import dev.exclusivepool.internal.task.TaskPool;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the engine owes a policy. */
class NodePolicyTest extends Simulation {
    private volatile Duties duties =
            new Duties(List.of("a"), List.of("b"), Set.of(), Set.of("a", "b", "c"), "there is no primary");
    private volatile ReadTarget target = ReadTarget.ANY_STANDBY;
    private volatile NodeAccess access;

    private TaskPool<Connection> open(int size) {
        return open(b -> b.count(size));
    }

    private TaskPool<Connection> open(UnaryOperator<PoolSettings.Builder> sizes) {
        return barePool(b -> sizes.apply(b.defaultUser("app", "x").nodes("a,b,c")), new NodePolicy() {
            @Override
            public Duties decide(NodeLayout layout, Predicate<String> isOut) {
                return duties;
            }

            @Override
            public void start(NodeAccess pool) {
                access = pool;
            }

            @Override
            public ReadTarget readTarget(Route route, String user) {
                return target;
            }
        });
    }

    private void decide(List<String> writers, List<String> readers, Set<String> fenced) {
        duties = new Duties(writers, readers, fenced, duties.watched(), duties.whyNone());
        access.reconsider();
        clock.settle();
    }

    @Test
    void questionsHaveAConnectionOutsideTheMaximumAndTheUsersCaps() {
        caps(2, 1);
        var pool = open(1);
        Clients load = loop(pool, Route.open(), 50, 10, 0);
        for (int round = 0; round < 20; round++) {
            var answers = Stream.of("a", "b", "c")
                    .map(node -> access.ask(node, session -> ((Connection) session).node()))
                    .toList();
            pass(10);
            assertThat(answers.stream().map(answer -> answer.getNow(null))).containsExactly("a", "b", "c");
            pass(90);
        }
        assertThat(load.done()).isEqualTo(200);
        assertThat(cluster.logins("*")).isEqualTo(4);
        assertThat(pool.counts().current()).isOne();
        var read = query(pool, Route.replica(), 0);
        pass(300);
        assertThat(read).isCompletedWithValue("b");
        assertThat(cluster.peak("b")).isEqualTo(2);
    }

    @Test
    void aFullNodeIsAskedAtOnceEvenAfterItsMonitorHasBeenReplaced() {
        caps(4, 4);
        var pool = open(b -> b.count(8).maxLifetime(Duration.ofSeconds(30)));
        var first = access.ask("a", session -> 1);
        var jobs = queries(pool, Route.open(), 8, 200_000);
        pass(100);
        assertThat(first).as("while idle connections fill the cap").isCompleted();

        pass(100_000);
        var later = access.ask("a", session -> 2);
        pass(1);

        assertThat(later).isCompletedWithValue(2);
        assertThat(jobs).noneMatch(job -> job.isDone());
        assertThat(pool.counts().active()).isEqualTo(3);
        assertThat(cluster.peak("a")).isEqualTo(4);
    }

    @Test
    void workComesFirstWhereTheMonitorsOfSeveralPoolsWouldFillTheCap() {
        caps(2, 2);
        open(b -> b.minimumPoolSize(1).maximumPoolSize(1));
        var first = access.ask("b", session -> 1);
        var pool = open(1);
        var second = access.ask("b", session -> 1);
        pass(2000);
        assertThat(List.of(first, second)).allMatch(answer -> answer.getNow(0) == 1);

        var read = query(pool, Route.replica(), 0);
        pass(500);

        assertThat(read).isCompletedWithValue("b");
        assertThat(cluster.peak("b")).isEqualTo(2);
    }

    @Test
    void aNodeCapOfOneIsRefused() {
        caps(1, 1);

        assertThatIllegalArgumentException().isThrownBy(() -> open(1)).withMessageContaining("must be at least 2");
        assertThat(cluster.open("*")).isZero();

        caps(2, 1);
        open(1);
        assertThatIllegalArgumentException().isThrownBy(() -> caps(1, 1)).withMessageContaining("must be at least 2");
        assertThat(limiter.caps().perNode()).isEqualTo(2);
    }

    @Test
    void aNodeWithACapOfOneIsNotAdded() {
        limiter.update(old -> Caps.of(2, 1).withNodeCap("d", 1));
        var pool = open(1);

        assertThatIllegalArgumentException()
                .isThrownBy(() -> pool.addNode("d"))
                .withMessageContaining("must be at least 2");
        assertThat(pool.nodes()).doesNotContainKey("d");

        pool.addNode("e");
        assertThat(pool.nodes()).containsKey("e");
    }

    @Test
    void aQuestionFailsIfItsNodeIsDown() {
        open(1);
        cluster.stop("c");
        var answer = access.ask("c", session -> 1);
        pass(100);
        assertThat(failureOf(answer)).hasMessageContaining("c is down");
    }

    @Test
    void waitersFollowTheDutiesAndAFencedNodesHoldersAreEnded() {
        var pool = open(1);
        var inFlight = query(pool, Route.open(), 60_000);
        var waiting = query(pool, Route.open(), 0);
        decide(List.of(), List.of(), Set.of("a"));
        assertThat(failureOf(inFlight)).hasMessageContaining("has been replaced as the primary");
        var late = pool.submit(c -> 1, Duration.ofMillis(50));
        pass(60);
        assertThat(failureOf(late)).hasMessageContaining("there is no primary");
        decide(List.of("b"), List.of(), Set.of("a"));
        assertThat(waiting).isCompletedWithValue("b");
        assertThat(query(pool, Route.replica(), 0)).isCompletedWithValue("b");
        assertThat(query(pool, Route.node("a"), 0)).isNotDone();
    }

    @Test
    void aMonitorKeepsNoReaderFromItsStandby() {
        caps(2, 1);
        var pool = open(1);
        decide(List.of("a"), List.of("b", "c"), Set.of());
        Clients reader = loop(pool, Route.replica(), 1, 1, 1);
        for (int round = 0; round < 20; round++) {
            var unused = List.of(access.ask("b", session -> 1), access.ask("c", session -> 1));
            pass(100);
        }
        assertThat(reader.doneOn("c")).isBetween(reader.done() * 2 / 5, reader.done() * 3 / 5);
    }

    @Test
    void aLoneReaderKeepsAConnectionOnEachStandbyAndNeverWaitsForTheSecond() {
        var pool = open(b -> b.minimumPoolSize(1).maximumPoolSize(6));
        decide(List.of("a"), List.of("b", "c"), Set.of());
        Clients reader = loop(pool, Route.replica(), 1, 1, 0);
        pass(10);
        cluster.loginTime = Duration.ofMillis(100);

        pass(990);

        assertThat(reader.longestMillis()).isOne();
        assertThat(List.of(reader.doneOn("b"), reader.doneOn("c"))).containsExactly(500, 500);
        assertThat(List.of(cluster.logins("b"), cluster.logins("c"))).containsExactly(1, 1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"a", "b"})
    void whetherAWatchedNodeCanBeRemovedDoesNotDependOnItsPlaceInTheList(String primary) {
        var pool = open(1);
        decide(List.of(primary), List.of(), Set.of());
        pool.removeNode(primary);
        var waiting = query(pool, Route.open(), 0);
        pool.removeNode(primary.equals("a") ? "b" : "a");
        assertThatIllegalArgumentException().isThrownBy(() -> pool.removeNode("c"));
        decide(List.of("c"), List.of(), Set.of());
        assertThat(waiting).isCompletedWithValue("c");
    }

    @Test
    void aRemovedStandbyLeavesItsReadsToThePrimaryAndNothingBehind() {
        var pool = open(1);
        pool.removeNode("b");
        int groups = Books.groupsOn(limiter, "a");
        for (int i = 0; i < 20; i++) {
            String standby = "s" + i;
            pool.addNode(standby);
            decide(List.of("a"), List.of(standby), Set.of());
            target = new ReadTarget(true, standby);
            var reads = queries(pool, Route.replica(), 2, 10);
            pool.removeNode(standby);
            pass(300);
            assertThat(reads.stream().map(read -> read.getNow(null))).containsExactly(standby, "a");
        }
        assertThat(Books.groupsOn(limiter, "a")).isEqualTo(groups);
    }
}
