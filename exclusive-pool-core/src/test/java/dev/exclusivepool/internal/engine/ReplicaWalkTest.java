package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.Route;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.FakeCluster.Step;
import dev.exclusivepool.internal.node.Position;
import dev.exclusivepool.internal.node.Reading;
import dev.exclusivepool.internal.node.RolePolicy;
import dev.exclusivepool.internal.task.TaskPool;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Seeded walks of the engine under the real {@link RolePolicy}. {@code -Dwalks} sets how many. */
class ReplicaWalkTest extends Simulation {
    private static final List<String> NODES = List.of("a", "b", "c");
    private static final List<String> USERS = List.of("app", "alice", "bob", "carol");

    /** @param written the place in the log of each user's last write */
    private record Client(TaskPool<Connection> pool, RolePolicy policy, Map<String, Long> written) {}

    private final Servers servers = new Servers();
    private final Map<String, UserProfile> known = new ConcurrentHashMap<>();
    private final List<Client> clients = new ArrayList<>();
    private final List<CompletableFuture<?>> tasks = new ArrayList<>();
    private final Random random = new Random();

    static IntStream seeds() {
        return IntStream.range(0, Integer.getInteger("walks", 4));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void noReadMissesItsUsersWriteAndEveryoneIsServedAfterwards(int seed) {
        for (Clients reader : readersAfterWalk(seed)) {
            assertThat(reader.doneOn(servers.primary))
                    .as("seed %d%s", seed, Books.describe(limiter))
                    .isZero();
        }
    }

    /** This walk stops the primary while two pools' monitors fill its cap of 2. */
    @Test
    void deadMonitorsLeaveTheirPlacesToAProbe() {
        assertThat(readersAfterWalk(83)).hasSize(2);
    }

    /** Each of them is being served. */
    private List<Clients> readersAfterWalk(int seed) {
        open(seed);
        walk(seed, 200, this::step);
        NODES.forEach(servers::mend);
        for (Client client : clients) {
            client.pool.resume();
            NODES.forEach(client.pool::addNode);
            NODES.forEach(node -> client.pool.drainNode(node, false));
        }
        for (int i = 0; i < 300 && !tasks.stream().allMatch(CompletableFuture::isDone); i++) {
            pass(200);
        }
        assertThat(tasks).as("seed %d%s", seed, Books.describe(limiter)).allMatch(CompletableFuture::isDone);
        List<Clients> readers = new ArrayList<>();
        clients.forEach(
                client -> readers.add(loop(client.pool, Route.user(any(USERS)).onReplica(), 1, 50, 50)));
        pass(7000);
        readers.forEach(Clients::reset);
        pass(2000);
        for (Clients reader : readers) {
            assertThat(reader.done())
                    .as("seed %d%s", seed, Books.describe(limiter))
                    .isPositive();
        }
        return readers;
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void noRouteStarvesAndWritesFollowAPromotionUnderSteadyLoad(int seed) {
        open(seed);
        List<Clients> all = new ArrayList<>();
        for (int i = 2 + random.nextInt(5); i > 0; i--) {
            Route user = Route.user(any(USERS));
            Route route = any(List.of(user, user, user.onReplica(), user.onReplica(), user.on(any(NODES))));
            all.add(loop(
                    any(clients).pool, route, 1 + random.nextInt(3), 20 + random.nextInt(60), random.nextInt(3) * 20L));
        }
        assertAllAreServed(all, seed);
        servers.promote(NODES.get((NODES.indexOf(servers.primary) + 1) % NODES.size()));
        NODES.forEach(servers::mend);
        pass(1000);
        var write = query(any(clients).pool, Route.user(any(USERS)), 0);
        assertAllAreServed(all, seed);
        assertThat(write).as("seed %d", seed).isCompletedWithValue(servers.primary);
        for (String node : NODES) {
            assertThat(cluster.peak(node)).isLessThanOrEqualTo(limiter.caps().perNode());
        }
    }

    private void assertAllAreServed(List<Clients> all, int seed) {
        pass(3000);
        all.forEach(Clients::reset);
        pass(5000);
        assertThat(all.stream().map(Clients::done))
                .as(() -> "seed " + seed + Books.describe(limiter))
                .doesNotContain(0);
        assertThat(all.stream().map(Clients::failed)).as("seed %d", seed).containsOnly(0);
    }

    private void open(int seed) {
        random.setSeed(seed * 15_485_863L);
        caps(2 + random.nextInt(5), 1 + random.nextInt(3));
        USERS.forEach(user -> known.put(user, profile()));
        servers.primary = any(NODES);
        Duration login = Duration.ofMillis(5 + random.nextInt(30));
        Duration closing = Duration.ofMillis(any(List.of(0, 3, 40)));
        Map<String, RolePolicy> byPassword = new ConcurrentHashMap<>();
        cluster.fault = (step, connection) -> {
            clock.sleep(step == Step.CLOSE ? closing : step == Step.OPEN ? login : Duration.ZERO);
            if (step == Step.OPEN && !cluster.down.contains(connection.node())) {
                long from = clock.now();
                byPassword
                        .get(connection.login.credentials().password())
                        .loggedIn(connection.node(), read(connection), from);
            }
        };
        for (int i = 1 + random.nextInt(2); i > 0; i--) {
            String password = "secret" + i;
            boolean shared = random.nextBoolean();
            var policy = new RolePolicy(
                    session -> () -> read((Connection) session), Duration.ofSeconds(5), Duration.ZERO, false);
            byPassword.put(password, policy);
            var pool = barePool(
                    b -> b.defaultUser("app", password)
                            .nodes(NODES)
                            .sharedLogin(shared)
                            .userDirectory(name -> shared && !name.equals("carol")
                                    ? known.get(name)
                                    : known.get(name).withCredentials(new Credentials(name, password)))
                            .credentialsRefresh(Duration.ofSeconds(2))
                            .minimumPoolSize(0)
                            .maximumPoolSize(1 + random.nextInt(6))
                            .idleTimeout(Duration.ofSeconds(10))
                            .loginTimeout(Duration.ofSeconds(4))
                            .connectionTimeout(Duration.ofSeconds(5)),
                    policy);
            pool.resize(random.nextInt(2), null, null);
            clients.add(new Client(pool, policy, new ConcurrentHashMap<>()));
        }
    }

    private UserProfile profile() {
        UserProfile profile = UserProfile.DEFAULTS.withWeight(1 + random.nextInt(3));
        return random.nextInt(3) == 0 ? profile.withCap(1 + random.nextInt(3)) : profile;
    }

    private Reading read(Connection connection) throws Exception {
        connection.query(Duration.ofMillis(1));
        return servers.readingOf(connection.node());
    }

    private void step() {
        String node = any(NODES);
        String user = any(USERS);
        Client client = any(clients);
        TaskPool<Connection> pool = client.pool;
        switch (random.nextInt(50)) {
            case 0 -> cluster.stop(node);
            case 1 -> servers.promote(node);
            case 2, 3 -> servers.pause(node);
            case 4, 5, 6, 7, 8 -> {
                servers.mend(node);
                pool.addNode(node);
                pool.drainNode(node, false);
                pool.resume();
            }
            case 9 -> known.put(user, profile());
            case 10 -> pool.evict(user);
            case 11 -> pool.suspend(Duration.ZERO);
            case 12 -> {
                if (pool.nodes().containsKey(node) && pool.nodes().size() > 1) {
                    pool.removeNode(node);
                }
            }
            case 13 -> {
                if (pool.nodes().containsKey(node)) {
                    pool.drainNode(node, true);
                }
            }
            case 14 -> caps(2 + random.nextInt(5), 1 + random.nextInt(3));
            case 15, 16, 17, 18, 19, 20, 21 -> write(client, user);
            case 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33 -> readBack(client, user);
            default -> pass(any(List.of(1, 10, 60, 300, 900)));
        }
    }

    private void write(Client client, String user) {
        Duration time = Duration.ofMillis(any(List.of(1, 5, 50)));
        tasks.add(client.pool.submit(Route.user(user), c -> {
            c.query(time);
            c.query(Duration.ZERO); // fails if the server has stopped meanwhile
            if (c.closed) {
                throw new IllegalStateException("The pool has closed the connection under the task");
            }
            long place = servers.write(c.node());
            client.policy.wrote(user, List.of());
            return client.written.merge(user, place, Math::max);
        }));
    }

    private void readBack(Client client, String user) {
        long written = client.written.getOrDefault(user, 0L);
        Duration time = Duration.ofMillis(any(List.of(1, 50, 600)));
        for (int i = random.nextInt(3); i >= 0; i--) {
            tasks.add(client.pool.submit(Route.user(user).onReplica(), c -> {
                c.query(Duration.ZERO);
                if (servers.reached(c.node()) < written) {
                    cluster.violations.add(user + " missed a write on " + c.node() + " at " + clock.now());
                }
                return c.query(time);
            }));
        }
    }

    private <T> T any(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    /** A primary and its standbys, which replay at once unless they are paused. A promotion loses nothing. */
    private final class Servers {
        volatile String primary = "a";
        private final Map<String, Long> pausedAt = new HashMap<>();
        private final Map<String, Long> timelines = new HashMap<>(Map.of("a", 1L, "b", 1L, "c", 1L));
        private final Map<String, Integer> runs = new HashMap<>();
        private long end = 1;

        synchronized long write(String node) {
            if (!node.equals(primary)) {
                cluster.violations.add("a write reached the standby " + node);
            }
            return ++end;
        }

        synchronized long reached(String node) {
            return pausedAt.getOrDefault(node, end);
        }

        synchronized void pause(String node) {
            if (!node.equals(primary)) {
                pausedAt.putIfAbsent(node, end);
            }
        }

        synchronized void promote(String node) {
            if (!node.equals(primary) && !cluster.down.contains(node)) {
                cluster.stop(primary);
                pausedAt.remove(node);
                timelines.put(node, timelines.get(primary) + 1);
                primary = node;
                NODES.forEach(this::pause);
            }
        }

        synchronized void mend(String node) {
            if (cluster.down.remove(node)) {
                runs.merge(node, 1, Integer::sum);
            }
            pausedAt.remove(node);
            timelines.put(node, timelines.get(primary));
        }

        synchronized Reading readingOf(String node) {
            long timeline = timelines.get(node);
            boolean writable = node.equals(primary);
            return new Reading(
                    writable ? Reading.Access.PRIMARY : Reading.Access.READ_ONLY,
                    new Reading.Lineage("7", timeline, "" + timeline, writable ? Set.of() : Set.of("" + timeline)),
                    Reading.Log.at(Position.of(reached(node))),
                    "run " + runs.get(node));
        }
    }
}
