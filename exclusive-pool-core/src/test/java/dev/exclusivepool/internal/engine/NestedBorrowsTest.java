package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.node.Duties;
import dev.exclusivepool.internal.node.NodeAccess;
import dev.exclusivepool.internal.node.NodeLayout;
import dev.exclusivepool.internal.node.NodePolicy;
import dev.exclusivepool.internal.task.TaskPool;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Callers who want a second connection while they hold one, on real threads and in real time. */
class NestedBorrowsTest {
    private final FakeCluster cluster = new FakeCluster(time -> Thread.sleep(time.toMillis()));
    private final Limiter limiter = new Limiter(Caps.off());
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<String> failures = new CopyOnWriteArrayList<>();
    private TaskPool<Connection> pool;

    private void open(int perNode, int perUser, int maximum, boolean sharedLogin) {
        limiter.update(old -> perNode == 0 ? old : Caps.of(perNode, perUser));
        var settings = PoolSettings.builder()
                .limiter(limiter)
                .defaultUser("app", "x")
                .sharedLogin(sharedLogin)
                .maximumPoolSize(maximum)
                .connectionTimeout(Duration.ofMinutes(1));
        pool = TaskPool.open(
                cluster,
                (sharedLogin ? settings : settings.credentialsProvider(user -> new Credentials(user, "x"))).build());
    }

    @AfterEach
    void theBooksAreRight() {
        threads.shutdownNow();
        await().untilAsserted(() -> assertThat(Books.audit(limiter)).isEmpty());
        pool.shutdown(Duration.ZERO);
        assertThat(cluster.violations).isEmpty();
    }

    private void inParallel(int count, java.util.function.IntFunction<Callable<Object>> work) throws Exception {
        for (Future<Object> each :
                threads.invokeAll(IntStream.range(0, count).mapToObj(work).toList(), 50, TimeUnit.SECONDS)) {
            each.get();
        }
    }

    private Object request(String outer, String inner, CountDownLatch holding) {
        try {
            return pool.execute(Route.user(outer), first -> {
                holding.countDown();
                holding.await();
                return pool.execute(Route.user(inner), second -> second.query(Duration.ofMillis(1)));
            });
        } catch (PoolException e) {
            return failures.add(e.getMessage());
        }
    }

    @ParameterizedTest
    @CsvSource({
        "0, 0, 10, 1, 10, false",
        "8, 3, 20, 1, 3, true",
        "8, 3, 20, 1, 3, false",
        "8, 8, 20, 6, 8, true",
        "8, 8, 20, 6, 8, false",
        "2, 2, 2, 1, 2, true"
    })
    void aDeadlockCostsOneRequestAndNeverComesBack(
            int perNode, int perUser, int maximum, int users, int limit, boolean sharedLogin) throws Exception {
        open(perNode, perUser, maximum, sharedLogin);
        CountDownLatch holding = new CountDownLatch(limit);
        inParallel(12, thread -> () -> {
            for (int i = 0; i < 10; i++) {
                request("u" + thread % users, "u" + thread % users, holding);
            }
            return null;
        });
        assertThat(failures).singleElement().asString().contains("to end a deadlock", "Held by thread");
        assertThat(cluster.peak("*")).isLessThanOrEqualTo(perNode == 0 ? maximum : perNode);
    }

    @ParameterizedTest
    @CsvSource({"true", "false"})
    void onceAPlaceIsKeptNoMixOfUsersFails(boolean sharedLogin) throws Exception {
        open(8, 3, 8, sharedLogin);
        CountDownLatch holding = new CountDownLatch(3);
        inParallel(3, thread -> () -> request("u0", "u0", holding));
        assertThat(failures).hasSize(1);
        inParallel(24, thread -> () -> {
            Random random = new Random(thread);
            for (int i = 0; i < 10; i++) {
                request("u" + random.nextInt(5), "u" + random.nextInt(5), holding);
            }
            return null;
        });
        assertThat(failures).hasSize(1);
        assertThat(cluster.peak("a")).isLessThanOrEqualTo(8);
        for (int user = 0; user < 5 && !sharedLogin; user++) {
            assertThat(cluster.peak("u" + user + "@a")).isLessThanOrEqualTo(3);
        }
    }

    private PoolSettings.Builder settings() {
        return PoolSettings.builder()
                .limiter(limiter)
                .defaultUser("app", "x")
                .allowUnrouted(true)
                .credentialsProvider(user -> new Credentials(user, "x"))
                .minimumPoolSize(1)
                .maximumPoolSize(20)
                .connectionTimeout(Duration.ofSeconds(5));
    }

    private NodeAccess openWatched(int cap, PoolSettings.Builder settings) throws Exception {
        limiter.update(old -> Caps.of(cap, cap));
        AtomicReference<NodeAccess> access = new AtomicReference<>();
        pool = TaskPool.open(cluster, settings.nodes("a").build(), new NodePolicy() {
            @Override
            public Duties decide(NodeLayout layout, Predicate<String> isOut) {
                return new Duties(List.of("a"), List.of(), Set.of(), Set.of("a"), "");
            }

            @Override
            public void start(NodeAccess started) {
                access.set(started);
            }
        });
        access.get().ask("a", session -> 1).get();
        return access.get();
    }

    @Test
    void aNodesMonitorHidesNoDeadlock() throws Exception {
        openWatched(4, settings());
        CountDownLatch holding = new CountDownLatch(3);

        inParallel(3, thread -> () -> request("u" + thread, "u" + thread, holding));

        assertThat(failures).singleElement().asString().contains("to end a deadlock");
        assertThat(cluster.peak("a")).isEqualTo(4);
    }

    @Test
    void noPlaceIsKeptThatTheMonitorWouldHaveToGiveUp() throws Exception {
        NodeAccess access = openWatched(2, settings().connectionTimeout(Duration.ofMillis(500)));
        Object monitor = access.ask("a", session -> session).get();
        request("u0", "u0", new CountDownLatch(0));

        pool.execute(Route.user("u0"), c -> c.query(Duration.ofMillis(300)));

        assertThat((Object) access.ask("a", session -> session).get()).isSameAs(monitor);
        assertThat(failures).singleElement().asString().contains("already holds a connection");
    }

    @Test
    void thePlaceThatOnePoolKeepsServesAnothersSecondBorrowsToo() throws Exception {
        open(8, 2, 8, false);
        CountDownLatch holding = new CountDownLatch(2);
        inParallel(2, thread -> () -> request("u0", "u0", holding));
        assertThat(failures).hasSize(1);

        try (var other = TaskPool.open(cluster, settings().build())) {
            Route user = Route.user("u1");
            String node = other.execute(user, first -> other.execute(user, Connection::node));
            assertThat(node).isEqualTo("a");
        }
    }

    @Test
    void waitingForCredentialsToFillTheKeptPlaceIsNoDeadlock() throws Exception {
        limiter.update(old -> Caps.of(8, 3));
        AtomicBoolean slow = new AtomicBoolean();
        CredentialsProvider vault = user -> {
            LockSupport.parkNanos(slow.get() ? TimeUnit.MILLISECONDS.toNanos(500) : 0);
            return new Credentials(user, "x");
        };
        pool = TaskPool.open(cluster, settings().credentialsProvider(vault).build());
        CountDownLatch holding = new CountDownLatch(3);
        inParallel(3, thread -> () -> request("u0", "u0", holding));
        assertThat(failures).hasSize(1);

        CyclicBarrier both = new CyclicBarrier(2, () -> slow.set(true));
        Route user = Route.user("u1");
        inParallel(
                2,
                thread -> () -> pool.execute(user, first -> {
                    // Long enough for the pool to ask for the credentials again.
                    first.query(Duration.ofMillis(1200));
                    both.await();
                    return pool.execute(user, Connection::node);
                }));

        assertThat(cluster.peak("u1@a")).isEqualTo(3);
    }

    @Test
    void nestingThatNeverFindsALimitFullCostsNoCapacity() throws Exception {
        open(8, 3, 8, true);
        request("u0", "u0", new CountDownLatch(0));
        CyclicBarrier all = new CyclicBarrier(3);
        inParallel(3, thread -> () -> pool.execute(Route.user("u0"), c -> all.await()));
        assertThat(failures).isEmpty();
    }
}
