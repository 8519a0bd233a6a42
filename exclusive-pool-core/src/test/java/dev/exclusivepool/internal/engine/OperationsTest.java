package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolObserver;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.FakeCluster.Step;
import dev.exclusivepool.internal.engine.model.Lease;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class OperationsTest extends Simulation {
    @Test
    void aMinimumOfZeroOpensNothingUntilAskedAndShrinksToNothing() {
        var pool = pool(
                b -> b.minimumPoolSize(0).idleTimeout(Duration.ofSeconds(10)).keepAlive(Duration.ofSeconds(3)));
        pool.checkNodes(Duration.ZERO);
        pass(1000);
        assertThat(cluster.logins("*")).isZero();
        assertThat(query(pool, Route.open(), 0)).isCompleted();
        pass(10_300);
        pool.checkNodes(Duration.ZERO);
        pass(30_000);
        assertThat(List.of(cluster.logins("*"), cluster.open("*"))).containsExactly(1, 0);
    }

    @Test
    void aSuspendedPoolKeepsNoConnectionAndRefillsAfterwards() {
        var pool = pool(b -> b.count(3).start(PoolSettings.Start.SUSPENDED));
        pass(1000);
        assertThat(cluster.logins("*")).isZero();
        assertThat(query(pool, Route.open(), 0)).isCompleted();
        assertThat(cluster.open("*")).isZero();
        pool.resume();
        clock.settle();
        assertThat(cluster.open("*")).isEqualTo(3);
        var running = query(pool, Route.open(), 100);
        assertThat(pool.suspend(Duration.ZERO)).isFalse();
        pass(101);
        assertThat(running).isCompletedWithValue("a");
        assertThat(cluster.open("*")).isZero();
    }

    @Test
    void aServerThatIsDownNeedNotStopTheStartButARefusedPasswordDoes() {
        cluster.stop("a");
        pool(b -> b.count(2).start(PoolSettings.Start.UNLESS_REFUSED));
        cluster.down.clear();
        pass(2500);
        assertThat(cluster.open("*")).isEqualTo(2);
        cluster.passwords.put("app", "other");
        assertThatThrownBy(() -> pool(b -> b.start(PoolSettings.Start.UNLESS_REFUSED)))
                .hasMessageContaining("is wrong");
    }

    @Test
    void switchingTheCapsOffNeverLowersTheMaximum() {
        caps(40, 40);
        var pool = pool(b -> b);
        limiter.update(caps -> caps.withEnabled(false));
        assertThat(pool.snapshot().maximum()).isEqualTo(40);
        assertThat(pool(b -> b).snapshot().maximum()).isEqualTo(40);
    }

    @Test
    void nodesAreDrainedAddedAndRemovedUnderLoad() {
        var pool = pool(b -> b.nodes("a", "b").loadBalance(true).count(4));
        Clients load = loop(pool, Route.open(), 6, 20, 0);
        pass(100);
        pool.drainNode(" A", true);
        var pinned = query(pool, Route.node("a"), 0);
        pass(100);
        assertThat(List.of(cluster.open("a"), cluster.open("b"))).containsExactly(0, 4);
        assertThat(pool.nodes().get("a").drained()).isTrue();
        assertThat(pinned).isNotDone();
        pool.drainNode("a", false);
        pass(500);
        assertThat(pinned).isCompletedWithValue("a");
        pool.addNode("c");
        pool.removeNode("b");
        pass(1000);
        assertThat(Stream.of("a", "b", "c").map(cluster::open)).containsExactly(2, 0, 2);
        assertThat(limiter.snapshot().nodes()).containsOnlyKeys("a", "c");
        assertThat(load.failed()).isZero();
        pool.removeNode("c");
        assertThatIllegalArgumentException().isThrownBy(() -> pool.removeNode("a"));
        assertThatIllegalArgumentException().isThrownBy(() -> pool.drainNode("b", true));
    }

    @Test
    void aNodeThatIsPutBackIsOneToFailOverToAgain() {
        var pool = pool(b -> b.nodes("a").highAvailability(true).highAvailabilitySites(List.of("b")));
        pool.removeNode("b");
        pool.addNode("b");
        cluster.stop("a");
        pass(1000);
        var first = query(pool, Route.open(), 0);
        pass(1000);
        assertThat(first).isCompletedWithValue("b");

        cluster.down.clear();
        pool.removeNode("a");
        pool.addNode("a");
        cluster.stop("b");
        pass(1000);
        var second = query(pool, Route.open(), 0);
        pass(1000);
        assertThat(second).isCompletedWithValue("a");
    }

    @Test
    void aSiteThatIsPutBackGetsNoShareOfBalancedWork() {
        var pool = pool(
                b -> b.nodes("a", "b").loadBalance(true).highAvailability(true).highAvailabilitySites(List.of("c")));
        pool.removeNode("c");
        pool.addNode("c");
        Clients load = loop(pool, Route.open(), 6, 20, 0);
        pass(1000);
        assertThat(load.doneOn("c")).isZero();
    }

    @Test
    void aPoolThatHasStoppedProbingDoesNotCallANodeDownForEver() {
        var pool = pool(
                b -> b.minimumPoolSize(0).idleTimeout(Duration.ofSeconds(10)).connectionTimeout(Duration.ofSeconds(1)));
        cluster.stop("a");
        var unused = query(pool, Route.open(), 0);
        pass(2000);
        assertThat(pool.nodes().get("a").state()).isEqualTo(NodeStatus.State.DOWN);
        pass(20_000);
        cluster.down.clear();
        pass(5000);
        assertThat(pool.checkNodes(Duration.ZERO).get("a").state()).isEqualTo(NodeStatus.State.UNKNOWN);
    }

    @Test
    void anOperatorEndsOneHolderAndNeverTheNext() {
        var pool = pool(b -> b.count(1));
        Lease lease = pool.slots().borrow(Route.open());
        long former = pool.snapshot().holders().get(0).id();
        lease.release(Session.Condition.REUSABLE);
        var task = query(pool, Route.open(), 60_000);
        assertThat(pool.endHolder(former)).isFalse();
        assertThat(pool.endHolder(pool.snapshot().holders().get(0).id())).isTrue();
        pass(200);
        assertThat(failureOf(task)).hasMessageContaining("An operator");
        assertThat(query(pool, Route.open(), 0)).isCompleted();
    }

    @Test
    void anInterruptedThreadGetsAnIdleConnectionAndKeepsItsFlag() {
        var pool = pool(b -> b.count(1));
        pass(700);
        Thread.currentThread().interrupt();
        Lease lease = pool.slots().borrow(Route.open());
        assertThat(Thread.interrupted()).isTrue();
        assertThat(cluster.checks).hasValue(1);
        lease.release(Session.Condition.REUSABLE);
    }

    @Test
    void aShutdownWaitsOnlyForWorkInProgressAndSaysForWhom() throws Exception {
        var pool = pool(b -> b.count(1));
        Thread listener = new Thread(() -> pool.slots().borrow(Route.open()), "listener");
        listener.start();
        listener.join();
        try (LogCapture log = new LogCapture()) {
            var closed = CompletableFuture.runAsync(pool::shutdown, job -> new Thread(job).start());
            await().until(() -> {
                pass(100);
                return log.text().contains("waits for [thread listener (user 'app' on a)]");
            });
            assertThat(closed).isNotDone();
            cluster.connections.forEach(connection -> connection.working = false);
            await().until(() -> {
                pass(10);
                return closed.isDone();
            });
        }
        assertThat(clock.now()).isLessThan(Duration.ofSeconds(29).toNanos());
    }

    @Test
    void runningOutOfDescriptorsIsNamedAndNotHeldAgainstTheNode() {
        var pool = pool(b -> b.minimumPoolSize(0).connectionTimeout(Duration.ofSeconds(2)));
        cluster.fault = (step, connection) -> {
            if (step == Step.OPEN) {
                throw new FakeCluster.Refused(Refusal.NO_RESOURCES, "Too many open files");
            }
        };
        var task = query(pool, Route.open(), 0);
        pass(2300);
        assertThat(failureOf(task)).hasMessageContaining("Too many open files").hasMessageNotContaining("down");
        assertThat(pool.nodes().get("a").state()).isNotEqualTo(NodeStatus.State.DOWN);
        assertThat(cluster.logins("*")).isLessThan(5);
    }

    @Test
    void anObserverHearsOfLoginsWaitsAndLoans() {
        var pool = pool(b -> b.count(1));
        List<String> heard = new CopyOnWriteArrayList<>();
        pool.observe(new PoolObserver() {
            @Override
            public Wait waiting(String user) {
                return refusal -> heard.add("waited " + refusal);
            }

            @Override
            public Loan lent(String user, boolean waited, int recentLoans) {
                return () -> heard.add("held by " + user + " " + waited);
            }

            @Override
            public void loggedIn(String node, Duration took) {
                heard.add("login " + node);
            }
        });
        queries(pool, Route.open(), 3, 10).get(2).cancel(true);
        pass(30);
        assertThat(heard)
                .containsExactly(
                        "login a", "waited INTERRUPTED", "held by app false", "waited null", "held by app true");
    }
}
