package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.PoolSnapshot.Counts;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.Shard;
import dev.exclusivepool.Task;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.FakeCluster.Step;
import dev.exclusivepool.internal.task.TaskPool;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Real threads and real time, over a connector that fails and hangs at every step, with callers being interrupted. */
class StressTest {
    private static final List<String> NODES = List.of("a", "b", "c");
    private static final List<String> USERS = List.of("u0", "u1", "u2", "u3", "u4");
    private static final int NODE_CAP = 4;
    private static final int USER_CAP = 2;
    private static final int CALLERS = 12;
    private static final int CALLS = Integer.getInteger("stress.calls", 120);

    private final FakeCluster cluster = new FakeCluster(d -> TimeUnit.NANOSECONDS.sleep(d.toNanos()));
    private final Limiter limiter = new Limiter(Caps.of(NODE_CAP, USER_CAP));
    private final Queue<Object> problems = new ConcurrentLinkedQueue<>();
    private final Queue<Future<?>> futures = new ConcurrentLinkedQueue<>();

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3})
    void keepsItsPromisesAndEndsWithTheWholeCapacity(long seed) throws Exception {
        var pools = List.of(pool(false, 5), pool(true, 7), pool(true, 12));
        Random faults = new Random(seed);
        cluster.fault = (step, connection) -> misbehave(faults, step);
        List<Thread> callers = IntStream.range(0, CALLERS)
                .mapToObj(i -> new Thread(() -> call(pools, new Random(seed * 100 + i))))
                .toList();
        try (LogCapture log = new LogCapture()) {
            callers.forEach(Thread::start);
            Random chaos = new Random(-seed);
            while (callers.stream().anyMatch(Thread::isAlive)) {
                disturb(pools, callers, chaos);
                LockSupport.parkNanos(10_000_000);
            }
            for (var pool : pools) {
                pool.awaitCompletion();
            }
            assertThat(log.text()).doesNotContain("background job", "-secret");
        }
        assertThat(futures).allMatch(Future::isDone);

        cluster.fault = (step, connection) -> {};
        limiter.update(old -> Caps.of(NODE_CAP, USER_CAP));
        await().atMost(Duration.ofSeconds(30)).ignoreExceptions().until(() -> canUseEveryPlace(pools.get(2)));
        pools.forEach(TaskPool::shutdown);

        assertThat(problems).isEmpty();
        assertThat(cluster.violations).isEmpty();
        for (String node : NODES) {
            assertThat(cluster.peak(node)).isEqualTo(NODE_CAP);
            assertThat(USERS).allMatch(user -> cluster.peak(user + "@" + node) <= USER_CAP);
        }
        assertThat(cluster.open("*")).isZero();
        assertThat(limiter.snapshot().nodes()).isEmpty();
        assertThat(Books.audit(limiter)).isEmpty();
        assertThat(Books.wereDamaged(limiter)).isFalse();
    }

    private TaskPool<Connection> pool(boolean balanced, int maximum) {
        return TaskPool.open(
                cluster,
                PoolSettings.builder()
                        .nodes(NODES)
                        .loadBalance(balanced)
                        .highAvailability(balanced)
                        .defaultUser("u0", "u0-secret")
                        .credentialsProvider(user -> new Credentials(user, user + "-secret"))
                        .minimumPoolSize(2)
                        .maximumPoolSize(maximum)
                        .connectionTimeout(Duration.ofMillis(300))
                        .loginTimeout(Duration.ofMillis(200))
                        .keepAlive(Duration.ofMillis(200))
                        .maxLifetime(Duration.ofSeconds(2))
                        .limiter(limiter)
                        .build());
    }

    private static void misbehave(Random random, Step step) throws Exception {
        boolean frequent = step == Step.LEND || step == Step.RECLAIM;
        int dice = random.nextInt(frequent ? 400 : 80);
        if (dice < 4) {
            throw new FakeCluster.Refused(pick(List.of(Refusal.values()), random), "injected at " + step);
        } else if (dice == 4) {
            throw new InterruptedException("injected at " + step);
        } else if (dice == 5 && !frequent) {
            throw new NoClassDefFoundError("injected at " + step);
        } else if (dice == 6) {
            Thread.sleep(random.nextInt(900));
        } else if (dice < 20) {
            Thread.sleep(random.nextInt(3));
        }
    }

    private void disturb(List<TaskPool<Connection>> pools, List<Thread> callers, Random random) {
        var pool = pick(pools, random);
        switch (random.nextInt(30)) {
            case 0 -> cluster.killSessions(pick(NODES, random));
            case 1 -> limiter.update(old -> Caps.of(NODE_CAP - random.nextInt(2), USER_CAP - random.nextInt(4) / 3));
            case 2 -> pool.checkNodes(Duration.ofMillis(5));
            case 3 -> pools.get(0).resize(null, 3 + random.nextInt(3), null);
            case 4, 5, 6, 7, 8 -> pick(callers, random).interrupt();
            default -> {
                PoolSnapshot snapshot = pool.snapshot();
                Counts sum = snapshot.users().values().stream().reduce(Counts.NONE, Counts::plus);
                if (!sum.equals(snapshot.total()) || sum.current() > (pool == pools.get(0) ? 5 : snapshot.maximum())) {
                    problems.add(snapshot);
                }
            }
        }
    }

    private void call(List<TaskPool<Connection>> pools, Random random) {
        for (int i = 0; i < CALLS; i++) {
            var pool = pick(pools, random);
            Route user = Route.user(pick(USERS, random));
            Route route = random.nextBoolean() ? user : user.on(pick(NODES, random));
            Duration brief = Duration.ofMillis(1 + random.nextInt(20));
            try {
                switch (random.nextInt(8)) {
                    case 0 -> pool.execute(route, task(route, random));
                    case 1 -> pool.execute(route, task(route, random), brief);
                    case 2 -> futures.add(pool.submit(route, task(route, random)));
                    case 3 -> futures.add(pool.submit(route, task(route, random), brief));
                    case 4 -> {
                        var future = pool.submit(route, task(route, random));
                        LockSupport.parkNanos(random.nextInt(2_000_000));
                        future.cancel(true);
                    }
                    case 5 ->
                        pool.fanOut(
                                NODES.stream()
                                        .map(node -> Shard.of(user.on(node), task(user.on(node), random)))
                                        .toList(),
                                brief.multipliedBy(5));
                    case 6 -> {
                        var inner = task(route, random);
                        pool.execute(user, c -> pool.execute(route, inner));
                    }
                    default -> pool.slots().borrow(route).release(pick(List.of(Session.Condition.values()), random));
                }
            } catch (PoolException | IllegalStateException expected) {
                // injected, timed out or interrupted
            } catch (RuntimeException | Error e) {
                problems.add(e);
            }
            Thread.interrupted();
        }
    }

    private Task<Connection, String> task(Route route, Random random) {
        AtomicBoolean ran = new AtomicBoolean();
        Duration length = Duration.ofMillis(random.nextInt(4));
        return c -> {
            if (ran.getAndSet(true)
                    || !c.user().equals(route.userName())
                    || (route.nodeName() != null && !c.node().equals(route.nodeName()))) {
                problems.add("ran twice or in the wrong place: " + route);
            }
            return c.query(length);
        };
    }

    /** The last place on each node is taken by a nested borrow, since the callers have had it kept for one. */
    private static boolean canUseEveryPlace(TaskPool<Connection> pool) {
        CyclicBarrier together = new CyclicBarrier(NODES.size() * (NODE_CAP - 1));
        List<Shard<Connection, Integer>> shards = new ArrayList<>();
        for (String node : NODES) {
            for (int i = 0; i < NODE_CAP - 1; i++) {
                Task<Connection, Integer> meet = c -> together.await();
                shards.add(Shard.of(Route.user(USERS.get(i)).on(node), i == 0 ? c -> pool.execute(meet) : meet));
            }
        }
        return pool.fanOut(shards, Duration.ofSeconds(5)).size() == shards.size();
    }

    private static <T> T pick(List<T> choices, Random random) {
        return choices.get(random.nextInt(choices.size()));
    }
}
