package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.task.TaskPool;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicIntegerArray;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Real threads borrow as tenants while an operator steps in. {@code -Dborrows} sets how often each does. */
class TenantStressTest {
    private static final int TENANTS = 6;
    private static final int USER_CAP = 2;
    private static final int NODE_CAP = 5;

    private final FakeCluster cluster = new FakeCluster(duration -> {});
    private final Limiter limiter = new Limiter(Caps.of(NODE_CAP, USER_CAP));
    private final AtomicIntegerArray holding = new AtomicIntegerArray(2 * TENANTS);

    @ParameterizedTest
    @CsvSource({"3, false", "10, false", "10, true"})
    void noLoanIsAnothersOrAboveACapAndNoWakeUpIsLost(int threads, boolean balanced) throws Exception {
        ExecutorService executor = Executors.newFixedThreadPool(threads);
        try (TaskPool<Connection> pool = TaskPool.open(
                cluster,
                PoolSettings.builder()
                        .defaultUser("app", "secret")
                        .sharedLogin(true)
                        .userDirectory(name ->
                                name.equals("t0") ? UserProfile.of(new Credentials("t0", "pw")) : UserProfile.DEFAULTS)
                        .nodes("a", "b")
                        .loadBalance(balanced)
                        .limiter(limiter)
                        .maximumPoolSize(6)
                        .build())) {
            List<Future<?>> clients = new ArrayList<>();
            for (int i = 0; i < threads; i++) {
                Random random = new Random(i);
                clients.add(executor.submit(() -> borrowRepeatedly(pool, random)));
            }
            Random random = new Random(threads);
            while (!clients.stream().allMatch(Future::isDone)) {
                operate(pool, random);
                Thread.sleep(1);
            }
            for (Future<?> client : clients) {
                client.get();
            }
            await().untilAsserted(() -> assertThat(Books.audit(limiter)).isEmpty());
        } finally {
            executor.shutdownNow();
        }
        assertThat(cluster.violations).isEmpty();
        assertThat(Math.max(cluster.peak("a"), cluster.peak("b"))).isLessThanOrEqualTo(NODE_CAP);
        assertThat(cluster.open("*")).isZero();
        assertThat(Books.wereDamaged(limiter)).isFalse();
    }

    @SuppressWarnings("ThreadPriorityCheck") // only to vary the interleavings
    private Void borrowRepeatedly(TaskPool<Connection> pool, Random random) throws Exception {
        for (int i = Integer.getInteger("borrows", 5000); i > 0; i--) {
            int tenant = random.nextInt(TENANTS);
            Lease lease = pool.slots().borrow(Route.user("t" + tenant));
            int counter = tenant + (lease.node().equals("a") ? 0 : TENANTS);
            int held = holding.incrementAndGet(counter);
            Connection connection = (Connection) lease.session().lend();
            if (random.nextInt(8) == 0) {
                Thread.yield();
            }
            String user = lease.user();
            connection.reclaim();
            holding.decrementAndGet(counter);
            lease.release(random.nextInt(500) == 0 ? Session.Condition.SPENT : Session.Condition.REUSABLE);

            assertThat(user).isEqualTo("t" + tenant);
            assertThat(connection.login.credentials().userId()).isEqualTo(tenant == 0 ? "t0" : "app");
            assertThat(held).isLessThanOrEqualTo(USER_CAP);
        }
        return null;
    }

    private static void operate(TaskPool<Connection> pool, Random random) {
        switch (random.nextInt(5)) {
            case 0 -> pool.evict("t" + random.nextInt(TENANTS));
            case 1 -> pool.resize(1, 3 + random.nextInt(4), null);
            case 2 -> {
                pool.suspend(Duration.ZERO);
                pool.resume();
            }
            case 3 -> {
                pool.drainNode("a", true);
                pool.drainNode("a", false);
            }
            default -> pool.checkNodes(Duration.ZERO);
        }
    }
}
