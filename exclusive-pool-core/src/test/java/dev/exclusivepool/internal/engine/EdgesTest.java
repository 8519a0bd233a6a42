package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.FakeCluster.Step;
import dev.exclusivepool.internal.engine.limit.CapSource;
import dev.exclusivepool.internal.task.TaskPool;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Where two features meet: a directory that is slow or changes, a shared login under other limits, and interrupts. */
class EdgesTest extends Simulation {
    private final Map<String, UserProfile> known = new ConcurrentHashMap<>();
    private volatile Duration lookUpTime = Duration.ZERO;

    private TaskPool<Connection> withDirectory(UnaryOperator<PoolSettings.Builder> settings) {
        return barePool(b -> settings.apply(b.defaultUser("app", "secret")
                .minimumPoolSize(0)
                .connectionTimeout(Duration.ofSeconds(3))
                .loginTimeout(Duration.ofSeconds(30))
                .userDirectory(name -> {
                    try {
                        clock.sleep(lookUpTime);
                    } catch (InterruptedException e) {
                        throw new IllegalStateException(e);
                    }
                    return known.get(name);
                })));
    }

    private static UserProfile login(String name) {
        return UserProfile.of(new Credentials(name, "pw"));
    }

    @Test
    void aThreadThatSubmitsKeepsItsInterrupt() {
        var pool = pool(b -> b.count(2));
        pass(10);
        Task<Connection, String> task = Connection::node;
        Thread.currentThread().interrupt();
        var tasks = pool.submitAll(Route.defaultUser(), List.of(task, task));
        assertThat(Thread.interrupted()).isTrue();
        clock.settle();
        assertThat(tasks).allMatch(each -> each.join().equals("a"));
    }

    @Test
    void namesThatNobodyWaitsForAnyMoreAreNeitherKeptNorLookedUp() {
        known.put("x", login("x"));
        var pool = withDirectory(b -> b);
        lookUpTime = Duration.ofSeconds(20);
        IntStream.range(0, 200).forEach(i -> queries(pool, Route.user("u" + i), 1, 0));
        pass(4000);
        assertThat(pool.counts().waiting()).isZero();
        assertThat(Books.usersRemembered(limiter)).isLessThanOrEqualTo(33);
        lookUpTime = Duration.ZERO;
    }

    @Test
    void aKnownUserLogsInWhileTheDirectoryHangsOnOthers() {
        known.put("x", login("x"));
        var pool = withDirectory(b -> b.maximumPoolSize(2));
        queries(pool, Route.user("x"), 1, 10_000);
        lookUpTime = Duration.ofSeconds(20);
        IntStream.range(0, 40).forEach(i -> queries(pool, Route.user("u" + i), 1, 0));
        pass(1500);
        var second = query(pool, Route.user("x"), 0);
        pass(1300);
        assertThat(second).isCompletedWithValue("a");
        lookUpTime = Duration.ZERO;
        pass(10_000);
    }

    @Test
    void aCapThatChangesWhileTheUsersLastConnectionClosesTakesEffect() {
        known.put("x", login("x").withCap(4));
        var pool = withDirectory(b -> b.maximumPoolSize(8));
        cluster.fault = (step, connection) -> clock.sleep(Duration.ofMillis(step == Step.CLOSE ? 20 : 0));
        queries(pool, Route.user("x"), 1, 0);
        known.put("x", login("x").withCap(2));
        pool.evict("x");
        queries(pool, Route.user("x"), 8, 100);
        pass(1000);
        assertThat(cluster.peak("x@a")).isEqualTo(2);
    }

    @Test
    void aUsersOwnNodeStaysDrainedWhileTheUserIsAway() {
        known.put("x", login("x").withNode("far"));
        var pool = withDirectory(b -> b);
        queries(pool, Route.user("x"), 1, 0);
        pool.drainNode("far", true);
        pass(31_000);
        var task = query(pool, Route.user("x"), 0);
        pass(3200);
        assertThat(failureOf(task)).hasMessageContaining("far is drained");
    }

    @Test
    void aTaskOnItsOwnLoginEndsWhenTheStoreCannotGrantItAPlace() {
        limiter.takePlacesFrom(new CapSource() {
            @Override
            public int places(String node, String user, int cap, int open) {
                return "new".equals(user) ? 0 : cap;
            }

            @Override
            public boolean isCutOff(String node, String user) {
                return "new".equals(user);
            }
        });
        caps(4, 2);
        var pool = barePool(b -> b.defaultUser("app", "secret")
                .sharedLogin(true)
                .user("new", "secret")
                .count(2)
                .connectionTimeout(Duration.ofSeconds(3)));
        var task = query(pool, Route.user("new"), 0);
        pass(3300);
        assertThat(failureOf(task).reason()).isEqualTo(Reason.CONNECTION_TIMEOUT);
    }

    @Test
    void aSharedLoginThatIsAtTheServersLimitIsNotTriedByEveryTenant() {
        var pool = barePool(b -> b.defaultUser("app", "secret")
                .sharedLogin(true)
                .minimumPoolSize(2)
                .maximumPoolSize(4));
        cluster.fault = (step, connection) -> {
            if (step == Step.OPEN) {
                clock.sleep(Duration.ofMillis(5));
                throw new FakeCluster.Refused(Refusal.USER_FULL, "too many connections for role");
            }
        };
        var tasks = IntStream.range(0, 200)
                .mapToObj(i -> query(pool, Route.user("t" + i), 20))
                .toList();
        pass(2500);
        assertThat(tasks).allMatch(task -> "a".equals(task.getNow(null)));
        assertThat(cluster.logins("*")).isLessThanOrEqualTo(10);
    }

    /** Returns as the upkeep of one of the pool's connections begins. */
    private void startUpkeep(TaskPool<Connection> pool, Duration time) {
        cluster.fault = (step, connection) -> clock.sleep(step == FakeCluster.Step.UPKEEP ? time : Duration.ZERO);
        var asked = pool.submit(connection -> {
            connection.login.requestUpkeep().run();
            return true;
        });
        clock.settle();
        assertThat(asked).isCompleted();
    }

    @Test
    void aConnectionThatWasAwayForUpkeepWhenAnotherBrokeIsChecked() {
        var pool = pool(b -> b.count(2));
        startUpkeep(pool, Duration.ofMillis(50));
        cluster.killSessions("a");
        assertThat(query(pool, Route.open(), 0)).isCompletedExceptionally();

        var next = queries(pool, Route.open(), 2, 100);
        pass(200);

        assertThat(next).allMatch(each -> each.join().equals("a"));
    }

    @Test
    void aLongUpkeepDoesNotStandInForACheck() {
        var pool = pool(b -> b.count(1));
        startUpkeep(pool, Duration.ofSeconds(1));
        cluster.killSessions("a");

        var next = query(pool, Route.open(), 0);
        pass(1100);

        assertThat(next).isCompletedWithValue("a");
    }

    @Test
    void oneUserWhoKeepsBreakingConnectionsDoesNotUndoAnothersCheck() {
        var pool = pool(b -> b.maximumPoolSize(20));
        assertThat(query(pool, Route.user("ann"), 0)).isCompleted();
        cluster.fault = (step, connection) -> {
            connection.killed |= step == Step.LEND && connection.user().equals("bob");
            clock.sleep(Duration.ofMillis(step == Step.OPEN ? 100 : step == Step.CHECK ? 30 : 0));
        };
        for (int i = 0; i < 5; i++) {
            loop(pool, Route.user("bob"), 1, 0, 0);
            pass(20);
        }
        pass(1000);

        var task = query(pool, Route.user("ann"), 0);
        pass(100);

        assertThat(task).isCompletedWithValue("a");
    }
}
