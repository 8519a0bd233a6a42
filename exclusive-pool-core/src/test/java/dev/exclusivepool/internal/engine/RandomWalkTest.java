package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.FakeCluster.Step;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.task.TaskPool;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Seeded walks through work, faults and live changes, with an audit after each step. {@code -Dwalks} sets how many. */
class RandomWalkTest extends Simulation {
    private static final List<String> NODES = List.of("a", "b", "c");
    private static final List<String> USERS = List.of("app", "alice", "bob", "carol");

    private final List<Throwable> uncaught = new CopyOnWriteArrayList<>();
    private final List<TaskPool<Connection>> pools = new ArrayList<>();
    private final List<CompletableFuture<?>> tasks = new ArrayList<>();
    private final Thread.UncaughtExceptionHandler former = Thread.getDefaultUncaughtExceptionHandler();
    private final Random random = new Random();

    static IntStream seeds() {
        // The last ones starve a tenant, or strand a place, where rules of the order are missing.
        return IntStream.concat(
                IntStream.range(0, Integer.getInteger("walks", 10)), IntStream.of(76, 381, 1393, 299, 336, 380));
    }

    @BeforeEach
    void catchBackgroundFailures() {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> uncaught.add(failure));
    }

    @AfterEach
    void noBackgroundJobFailed() {
        Thread.setDefaultUncaughtExceptionHandler(former);
        assertThat(uncaught).isEmpty();
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void theBooksBalanceAndEveryTaskEnds(int seed) {
        open(seed);
        walk(seed, 400, this::step);
        cluster.down.clear();
        cluster.silent.clear();
        cluster.room.clear();
        cluster.passwords.clear();
        cluster.loginTime = Duration.ofMillis(5);
        for (int i = 0; i < 600 && !tasks.stream().allMatch(CompletableFuture::isDone); i++) {
            pass(200);
            assertThat(Books.audit(limiter)).as("seed %d, healed", seed).isEmpty();
        }
        assertThat(tasks).as("seed %d", seed).allMatch(CompletableFuture::isDone);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void noRouteStarvesUnderSteadyLoad(int seed) {
        open(seed);
        // Often enough to have a place kept back, which must starve nobody either.
        for (int i = 0; i < seed % 2 * 40; i++) {
            tasks.add(borrowers(any(pools).slots()));
        }
        pass(seed % 2 * 16_000L);
        List<Clients> all = new ArrayList<>();
        for (int i = 2 + random.nextInt(5); i > 0; i--) {
            all.add(loop(any(pools), route(), 1 + random.nextInt(3), 20 + random.nextInt(60), random.nextInt(3) * 20L));
        }
        pass(6_000);
        all.forEach(Clients::reset);
        pass(6_000);
        assertThat(all.stream().map(Clients::done))
                .as(() -> "seed " + seed + Books.describe(limiter))
                .doesNotContain(0);
        assertThat(all.stream().map(Clients::failed)).as("seed %d", seed).containsOnly(0);
        for (String node : NODES) {
            assertThat(cluster.peak(node)).isLessThanOrEqualTo(limiter.caps().perNode());
        }
    }

    private void open(int seed) {
        random.setSeed(seed * 7919L);
        caps(1 + random.nextInt(5), 1 + random.nextInt(3));
        for (int i = 1 + random.nextInt(3); i > 0; i--) {
            boolean shared = random.nextBoolean();
            // On a shared login, carol alone has a login of her own.
            CredentialsProvider logins =
                    user -> shared && !user.equals("carol") ? null : new Credentials(user, user + "-secret");
            pools.add(pool(b -> b.nodes(NODES)
                    .sharedLogin(shared)
                    .credentialsProvider(logins)
                    .loadBalance(random.nextBoolean())
                    .highAvailability(random.nextBoolean())
                    .highAvailabilitySites(List.of("b", "c"))
                    .minimumPoolSize(1)
                    .maximumPoolSize(1 + random.nextInt(6))
                    .idleTimeout(Duration.ofSeconds(10))
                    .maxLifetime(Duration.ofSeconds(20))
                    .keepAlive(Duration.ofSeconds(4))
                    .loginTimeout(Duration.ofSeconds(4))
                    .connectionTimeout(Duration.ofSeconds(5))));
        }
        cluster.loginTime = Duration.ofMillis(5 + random.nextInt(30));
        Duration closing = Duration.ofMillis(any(List.of(0, 3, 3, 40)));
        cluster.fault = (step, connection) -> clock.sleep(step == Step.CLOSE ? closing : Duration.ZERO);
    }

    private void step() {
        String node = any(NODES);
        switch (random.nextInt(40)) {
            case 0 -> cluster.stop(node);
            case 1 -> cluster.silent.add(node);
            case 2, 3, 4, 5 -> {
                cluster.down.remove(node);
                cluster.silent.remove(node);
                cluster.room.remove(node);
                cluster.passwords.remove(any(USERS));
            }
            case 6 -> cluster.killSessions(node);
            case 7 -> cluster.room.put(node, random.nextInt(3));
            case 8 -> cluster.passwords.put(any(USERS), "changed");
            case 9 -> caps(1 + random.nextInt(5), 1 + random.nextInt(3));
            case 10 -> any(pools).resize(1 + random.nextInt(2), 2 + random.nextInt(5), null);
            case 11 -> cluster.loginTime = Duration.ofMillis(any(List.of(1, 10, 30, 700)));
            case 12 -> any(pools).checkNodes(Duration.ZERO);
            case 13 -> {
                if (!tasks.isEmpty()) {
                    tasks.get(tasks.size() - 1).cancel(true);
                }
            }
            case 14 -> any(pools).evict(any(USERS));
            case 15 -> {
                var pool = any(pools);
                pool.drainNode(node, true);
                pass(any(List.of(0, 60)));
                pool.drainNode(node, false);
            }
            case 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26 ->
                tasks.addAll(queries(any(pools), route(), 1 + random.nextInt(3), any(List.of(0, 5, 50, 600))));
            case 27, 28, 29, 30 -> tasks.add(borrowers(any(pools).slots()));
            default -> pass(any(List.of(1, 10, 60, 300, 900)));
        }
    }

    /** A caller who blocks. It borrows, perhaps a second connection meanwhile, and perhaps again afterwards. */
    private CompletableFuture<Void> borrowers(SlotPool slots) {
        Route route = route();
        Route inner = any(List.of(route, route()));
        boolean nests = random.nextInt(3) == 0;
        boolean returns = random.nextBoolean();
        Duration length = Duration.ofMillis(any(List.of(0, 5, 50, 600)));
        return clock.borrower(() -> {
                    String node = hold(route, () -> slots.borrow(route, null, null, 0), length, () -> {
                        if (nests) {
                            hold(inner, () -> slots.borrow(inner, null, null, 0), length, () -> {});
                        }
                    });
                    if (returns) {
                        assertThat(hold(route, () -> slots.borrowAgain(route, null, node, null, 0), length, () -> {}))
                                .isEqualTo(node);
                    }
                })
                .exceptionally(failure -> {
                    if (!(failure.getCause() instanceof PoolException)) {
                        uncaught.add(failure);
                    }
                    return null;
                });
    }

    private String hold(Route route, Supplier<Lease> borrow, Duration length, Runnable meanwhile) {
        long began = clock.now();
        Lease lease;
        try {
            lease = borrow.get();
        } finally {
            assertThat(clock.now() - began)
                    .isLessThanOrEqualTo(Duration.ofSeconds(5).toNanos());
        }
        Connection connection = ((Connection) lease.session()).lend();
        connection.state = Session.HolderState.IDLE_IN_TRANSACTION;
        try {
            assertThat(lease.user()).isEqualTo(route.userName());
            assertThat(connection.login.shared() || connection.user().equals(route.userName()))
                    .isTrue();
            clock.sleep(length);
            meanwhile.run();
            return lease.node();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        } finally {
            assertThatCode(connection::reclaim).doesNotThrowAnyException();
            lease.release(connection.condition());
        }
    }

    private Route route() {
        Route route = Route.user(any(USERS));
        return random.nextBoolean() ? route : route.on(any(NODES));
    }

    private <T> T any(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}
