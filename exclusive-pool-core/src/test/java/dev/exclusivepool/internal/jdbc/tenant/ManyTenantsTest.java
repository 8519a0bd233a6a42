package dev.exclusivepool.internal.jdbc.tenant;

import static dev.exclusivepool.internal.jdbc.tenant.SwitchContract.askAs;
import static dev.exclusivepool.internal.jdbc.tenant.SwitchContract.borrow;
import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.Simulation;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.PostgresServer;
import java.lang.management.ManagementFactory;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;

/** Tenants who compete for a few connections of one PostgreSQL login, and who come and go. */
class ManyTenantsTest {
    private static final String TENANT = "select current_setting('app.tenant', true)";
    private static final Duration PATIENCE = Duration.ofMinutes(1);

    private static PostgresServer server;

    private ExclusiveDataSource pool;

    @BeforeAll
    static void start() {
        server = PostgresServer.start();
        server.createUser("app", "app-secret");
        server.createUser("own", "own-secret");
        server.execute(
                "create table tenant (name text, cap int, login text)",
                "create table row_each as select 't' || i as owner from generate_series(0, 499) i",
                "alter table row_each enable row level security",
                "create policy own on row_each using (owner = current_setting('app.tenant'))");
    }

    @AfterAll
    static void stop() {
        server.close();
    }

    @AfterEach
    void closePool() {
        if (pool != null) {
            pool.pool().shutdown(Duration.ZERO);
        }
    }

    private void open(int connections, int perUser, PoolSettings.Builder settings) {
        pool = ExclusiveDataSource.builder(server.url())
                .sharedLoginSetting("app.tenant")
                .build(settings.defaultUser("app", "app-secret")
                        .limiter(Pools.limiter(Caps.of(connections, perUser)))
                        .count(connections)
                        .validationTimeout(Duration.ofSeconds(20))
                        .build());
    }

    @Test
    void fiveHundredTenantsSeeTheirOwnRowsOverFourSessions() throws Exception {
        open(4, 2, PoolSettings.builder());
        Set<String> sessions = ConcurrentHashMap.newKeySet();
        List<Callable<Void>> callers = IntStream.range(0, 8)
                .<Callable<Void>>mapToObj(seed -> () -> {
                    Random random = new Random(seed);
                    for (int i = 0; i < 300; i++) {
                        String tenant = "t" + random.nextInt(500);
                        try (Connection connection = borrow(tenant, pool)) {
                            connection.setAutoCommit(random.nextBoolean());
                            assertThat(ask(connection, "select string_agg(owner, ',') from row_each"))
                                    .isEqualTo(tenant);
                            sessions.add(ask(connection, "select pg_backend_pid()"));
                            if (random.nextInt(10) == 0) {
                                assertThatThrownBy(() -> run(connection, "set app.tenant = 'other'"))
                                        .hasMessageContaining("changed the setting");
                            }
                        }
                    }
                    return null;
                })
                .toList();

        ExecutorService threads = Executors.newFixedThreadPool(callers.size());
        try {
            for (Future<Void> caller : threads.invokeAll(callers)) {
                caller.get();
            }
        } finally {
            threads.shutdownNow();
        }
        assertThat(sessions).hasSizeLessThanOrEqualTo(4);
    }

    /** Where no connection is ever away for upkeep or due for a check, when any other would be taken. */
    @Nested
    class WhileTimeStandsStill extends Simulation {
        @Test
        void aTenantGetsTheConnectionThatItHadLast() {
            var idle = barePool(b -> b.sharedLogin(true).count(4));
            List<Object> held = idle.execute(
                    Route.user("acme"), first -> List.of(first, idle.execute(Route.user("globex"), second -> second)));

            for (int i = 0; i < 3; i++) {
                assertThat(idle.<Object>execute(Route.user("globex"), connection -> connection))
                        .isSameAs(held.get(1));
                assertThat(idle.<Object>execute(Route.user("acme"), connection -> connection))
                        .isSameAs(held.get(0));
            }
        }
    }

    @Test
    void theUserCapCountsWhatATenantHolds() throws Exception {
        open(4, 1, PoolSettings.builder());
        CompletableFuture<String> second;

        try (Connection ignored = borrow("acme", pool)) {
            second = pool.pool().submit(Route.user("acme"), connection -> ask(connection, TENANT));
            assertThat(askAs("globex", pool, TENANT)).isEqualTo("globex");
            assertThat(pool.pool().counts().waiting()).isEqualTo(1);
        }
        assertThat(second.get()).isEqualTo("acme");
    }

    @Test
    void weightsOfThreeAndOneDivideAFullPoolThreeToOne() throws Exception {
        open(
                8,
                8,
                PoolSettings.builder()
                        .user("heavy", UserProfile.DEFAULTS.withWeight(3))
                        .user("idle", UserProfile.DEFAULTS.withWeight(100)));
        record Running(String tenant, CountDownLatch end) {}
        BlockingQueue<Running> running = new LinkedBlockingQueue<>();
        for (String tenant : List.of("light", "heavy")) {
            for (int i = 0; i < 400; i++) {
                var unused = pool.pool().submit(Route.user(tenant), connection -> {
                    Running task = new Running(ask(connection, TENANT), new CountDownLatch(1));
                    running.add(task);
                    return task.end.await(5, TimeUnit.MINUTES);
                });
            }
            // A connection that is still being checked would go to the second tenant.
            await().atMost(PATIENCE).until(() -> running.size() == 8);
        }

        // Tasks end in the order in which they began, as tasks of equal length do.
        List<String> served = new ArrayList<>();
        while (served.size() < 416) {
            await().pollDelay(Duration.ZERO)
                    .pollInterval(Duration.ofMillis(1))
                    .pollInSameThread()
                    .atMost(PATIENCE)
                    .until(() -> running.size() == 8);
            Running oldest = running.take();
            served.add(oldest.tenant);
            oldest.end.countDown();
        }
        assertThat(served.subList(0, 8)).containsOnly("light");
        List<String> contested = served.subList(16, 416);
        assertThat((double) Collections.frequency(contested, "heavy") / Collections.frequency(contested, "light"))
                .isBetween(2.7, 3.3);
    }

    private @Nullable UserProfile find(String name) throws SQLException {
        try (Connection connection = pool.getConnection();
                PreparedStatement select =
                        connection.prepareStatement("select cap, login from tenant where name = ?")) {
            select.setString(1, name);
            ResultSet row = select.executeQuery();
            if (!row.next()) {
                return null;
            }
            String login = row.getString(2);
            return UserProfile.DEFAULTS
                    .withCap(row.getInt(1))
                    .withCredentials(login == null ? null : new Credentials(login, login + "-secret"));
        }
    }

    @Test
    void aDirectoryReadsThroughThePoolsOnlyConnection() throws Exception {
        server.execute(
                "insert into tenant select 'new' || i, 1 from generate_series(0, 11) i",
                "insert into tenant values ('apart', 1, 'own')");
        open(1, 1, PoolSettings.builder().userDirectory(this::find));

        List<CompletableFuture<String>> answers = IntStream.range(0, 12)
                .mapToObj(i -> pool.pool().submit(Route.user("new" + i), connection -> ask(connection, TENANT)))
                .toList();

        for (int i = 0; i < 12; i++) {
            assertThat(answers.get(i).get()).isEqualTo("new" + i);
        }
        assertThat(askAs("apart", pool, "select session_user")).isEqualTo("own");
        assertThatThrownBy(() -> borrow("stranger", pool)).hasMessageContaining("stranger");
    }

    @Test
    void aChangeInTheDirectoryTakesEffectWhileThePoolRuns() throws Exception {
        server.execute("insert into tenant values ('growing', 1)");
        open(4, 4, PoolSettings.builder().userDirectory(this::find).credentialsRefresh(Duration.ofMillis(100)));

        try (Connection ignored = borrow("growing", pool)) {
            CompletableFuture<String> second =
                    pool.pool().submit(Route.user("growing"), connection -> ask(connection, TENANT));
            // The directory may be waiting too, as the default user.
            assertThat(pool.pool().snapshot().queues())
                    .extracting(PoolSnapshot.Queue::user)
                    .containsOnlyOnce("growing");
            server.execute("update tenant set cap = 2 where name = 'growing'");
            assertThat(second.get()).isEqualTo("growing");
        }
        server.execute("delete from tenant where name = 'growing'");
        await().atMost(PATIENCE)
                .untilAsserted(() ->
                        assertThatThrownBy(() -> askAs("growing", pool, TENANT)).hasMessageContaining("growing"));
    }

    @Test
    void anEvictedTenantIsOutAtOnceAndItsConnectionClosesOnItsReturn() throws Exception {
        server.execute("insert into tenant values ('leaving', 2), ('staying', 2)");
        open(4, 4, PoolSettings.builder().userDirectory(this::find));
        String session;

        try (Connection held = borrow("leaving", pool)) {
            server.execute("delete from tenant where name = 'leaving'");
            pool.pool().evict("leaving");
            assertThatThrownBy(() -> borrow("leaving", pool)).hasMessageContaining("leaving");
            session = ask(held, "select pg_backend_pid()");
        }

        await().atMost(PATIENCE)
                .until(() -> server.query("select pid from pg_stat_activity where pid = " + session)
                        .isEmpty());
        assertThat(askAs("staying", pool, TENANT)).isEqualTo("staying");
    }

    /** Over connections that do nothing, since the server's million round trips would add only time. */
    @Test
    void aMillionNamesLeaveNothingBehind() {
        try (ExclusivePool<Object> names = idlePool()) {
            long before = usedHeap();
            for (int i = 0; i < 1_000_000; i++) {
                names.execute(Route.user("tenant-" + i), connection -> connection);
            }

            assertThat(usedHeap() - before).as("bytes kept for a million names").isLessThan(8_000_000);
            assertThat(names.snapshot().users()).hasSizeLessThanOrEqualTo(4);
            assertThat(names.limiter().snapshot().nodes().values())
                    .allSatisfy(node -> assertThat(node.users()).hasSizeLessThanOrEqualTo(4));
        }
    }

    private static ExclusivePool<Object> idlePool() {
        return Pools.open(
                login -> new Session<>() {
                    @Override
                    public Object lend() {
                        return this;
                    }

                    @Override
                    public void check(Duration timeout) {}

                    @Override
                    public void close() {}
                },
                PoolSettings.builder().sharedLogin(true).count(4).build());
    }

    private static long usedHeap() {
        ManagementFactory.getMemoryMXBean().gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
}
