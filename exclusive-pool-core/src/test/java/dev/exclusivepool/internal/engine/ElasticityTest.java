package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.exclusivepool.PoolSnapshot.Counts;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.Task;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.model.Lease;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ElasticityTest extends Simulation {
    private static final Duration IDLE = Duration.ofSeconds(10);

    @Test
    void connectionsThatAreTakenOnlyForTheirModesTimeOut() {
        var pool = pool(b -> b.minimumPoolSize(1).maximumPoolSize(8).idleTimeout(IDLE));
        queries(pool, Route.open(), 8, 50);
        pass(60);
        for (int round = 0; round < 1200; round++) {
            // First a connection for each of eight borrowers, and then four at a time, with two kinds of modes in turn.
            List<Lease> held = new ArrayList<>();
            for (int i = 0; i < (round == 0 ? 8 : 4); i++) {
                int modes = (round == 0 ? i : round) % 2;
                held.add(pool.slots().borrow(Route.open(), null, modes, 0));
                held.get(i).noteModes(modes);
            }
            held.forEach(lease -> lease.release(Session.Condition.REUSABLE));
            pass(50);
        }

        assertThat(cluster.open("*")).isEqualTo(4);
    }

    @Test
    void growsWithDemandAndShrinksAfterTheIdleTimeout() {
        var pool = pool(b -> b.minimumPoolSize(1).maximumPoolSize(3).idleTimeout(IDLE));
        assertThat(pool.counts()).isEqualTo(new Counts(0, 1, 0));
        var tasks = queries(pool, Route.open(), 4, 1000);
        assertThat(pool.counts()).isEqualTo(new Counts(3, 0, 1));
        pass(10_990);
        assertThat(tasks).allMatch(CompletableFuture::isDone);
        assertThat(cluster.open("*")).isEqualTo(3);
        pass(300);
        assertThat(cluster.open("*")).isEqualTo(1);
        pass(60_000);
        assertThat(pool.counts()).isEqualTo(new Counts(0, 1, 0));
        assertThat(cluster.logins("*")).isEqualTo(3);
        assertThat(pool.statistics().closed()).containsEntry(CloseReason.IDLE, 2L);
    }

    @ParameterizedTest
    @CsvSource({"false, 20", "false, 900", "true, 20", "true, 900"})
    void shrinksUnderATrickle(boolean balanced, int pause) {
        var pool = pool(b -> b.nodes("a,b,c")
                .loadBalance(balanced)
                .minimumPoolSize(1)
                .maximumPoolSize(6)
                .idleTimeout(IDLE));
        queries(pool, Route.open(), 6, 50);
        pass(60);
        Clients trickle = loop(pool, Route.open(), 1, 2, pause);
        pass(12_000);
        assertThat(cluster.peak("*")).isEqualTo(6);
        assertThat(cluster.open("*")).isEqualTo(1);
        assertThat(trickle.failed()).isZero();
    }

    @Test
    void aFixedPoolNeitherGrowsNorShrinksAndReplacesWhatBreaks() {
        var pool = pool(b -> b.count(2).idleTimeout(IDLE));
        queries(pool, Route.open(), 5, 100);
        pass(30_000);
        assertThat(cluster.logins("*")).isEqualTo(2);
        cluster.killSessions("a");
        assertThat(query(pool, Route.open(), 0)).isCompletedWithValue("a");
        pass(200);
        assertThat(pool.counts().current()).isEqualTo(2);
        assertThat(cluster.peak("*")).isEqualTo(2);
    }

    @Test
    void defaultSizesFollowTheNodesAndTheCaps() {
        var pool = pool(b -> b.nodes("a", "b"));
        assertThat(pool.snapshot().minimum()).isEqualTo(5);
        assertThat(pool.snapshot().maximum()).isEqualTo(10);
        caps(2, 2);
        assertThat(pool.snapshot().minimum()).isEqualTo(4);
        assertThat(pool.snapshot().maximum()).isEqualTo(4);
        caps(Integer.MAX_VALUE, 1);
        assertThat(pool.snapshot().maximum()).isEqualTo(Integer.MAX_VALUE);
    }

    @Test
    void onlyAConnectionThatHasLainIdleIsChecked() {
        var pool = pool(b -> b.count(1));
        Clients busy = loop(pool, Route.open(), 1, 1, 250);
        pass(5000);
        busy.stop();
        assertThat(cluster.checks).hasValue(0);
        pass(30);
        assertThat(query(pool, Route.open(), 0)).isCompleted();
        pass(501);
        assertThat(query(pool, Route.open(), 0)).isCompleted();
        assertThat(cluster.checks).hasValue(1);
    }

    @Test
    void oneBrokenConnectionHasTheOthersChecked() {
        var pool = pool(b -> b.count(4));
        cluster.killSessions("a");
        assertThat(queries(pool, Route.open(), 20, 0))
                .filteredOn(CompletableFuture::isCompletedExceptionally)
                .hasSize(1);
    }

    @Test
    void aConnectionWithAnUnreadFarewellIsNotLent() {
        var pool = pool(b -> b.count(4));
        cluster.killSessions("a");
        cluster.connections.forEach(c -> c.quiet = false);
        pass(2);
        var batch = pool.submitAll(
                Route.open(), Collections.<Task<Connection, String>>nCopies(20, c -> c.query(Duration.ZERO)));
        clock.settle();
        assertThat(batch).allSatisfy(f -> assertThat(f).isCompletedWithValue("a"));
        cluster.killSessions("a");
        cluster.connections.forEach(c -> c.quiet = false);
        assertThat(queries(pool, Route.open(), 20, 0))
                .allSatisfy(f -> assertThat(f).isCompletedWithValue("a"));
    }

    @Test
    void keepAliveFindsDeadConnectionsWithoutKeepingThePoolLarge() {
        var pool = pool(
                b -> b.minimumPoolSize(1).maximumPoolSize(3).idleTimeout(IDLE).keepAlive(Duration.ofSeconds(2)));
        queries(pool, Route.open(), 3, 10);
        pass(10_500);
        assertThat(cluster.open("*")).isEqualTo(1);
        cluster.killSessions("a");
        pass(2500);
        assertThat(cluster.connections).singleElement().matches(c -> !c.killed);
    }

    @Test
    void lifetimesAreStaggeredAndNeverCutALoanShort() {
        var pool = pool(b -> b.count(30).maxLifetime(Duration.ofSeconds(100)));
        var longQuery = query(pool, Route.open(), 150_000);
        pass(89_900);
        assertThat(cluster.logins("*")).isEqualTo(30);
        pass(5100);
        assertThat(cluster.logins("*")).isBetween(31, 58);
        pass(5200);
        assertThat(cluster.logins("*")).isEqualTo(59);
        pass(50_000);
        assertThat(longQuery).isCompletedWithValue("a");
        assertThat(cluster.logins("*")).isEqualTo(60);
        assertThat(cluster.peak("*")).isEqualTo(30);
    }

    @Test
    void resizingActsAtOnceAndABadValueChangesNothing() {
        var pool = pool(b -> b.minimumPoolSize(1).maximumPoolSize(2));
        queries(pool, Route.open(), 6, 1000);
        pool.resize(null, 4, null);
        clock.settle();
        assertThat(pool.counts()).isEqualTo(new Counts(4, 0, 2));
        pool.resize(null, 1, null);
        pass(1001);
        assertThat(pool.counts()).isEqualTo(new Counts(1, 0, 1));
        assertThatIllegalArgumentException().isThrownBy(() -> pool.resize(3, 2, IDLE));
        assertThatIllegalArgumentException().isThrownBy(() -> pool.resize(2, 2, Duration.ofSeconds(9)));
        assertThatIllegalArgumentException().isThrownBy(() -> pool.resize(-1, null, null));
        assertThat(pool.snapshot().maximum()).isEqualTo(1);
        assertThat(pool.snapshot().idleTimeout()).isEqualTo(Duration.ofMinutes(10));
    }

    @Test
    void aLongLoanIsReportedOnceWithTheBorrowersStack() {
        var pool = pool(b -> b.count(1).leakThreshold(Duration.ofSeconds(2)));
        try (LogCapture log = new LogCapture()) {
            Lease lease = pool.slots().borrow(Route.open());
            pass(1900);
            assertThat(log.text()).isEmpty();
            pass(9000);
            lease.release(Session.Condition.REUSABLE);
            assertThat(log.text()).containsOnlyOnce("possible leak").contains("aLongLoanIsReportedOnce");
        }
        assertThat(pool.statistics().suspectedLeaks()).isEqualTo(1);
    }
}
