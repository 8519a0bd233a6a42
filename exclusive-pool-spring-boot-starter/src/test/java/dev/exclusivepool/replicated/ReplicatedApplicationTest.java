package dev.exclusivepool.replicated;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.Route;
import dev.exclusivepool.boot.DolphinDbPoolAutoConfiguration;
import dev.exclusivepool.boot.TestApp;
import dev.exclusivepool.boot.redis.SharedLimiterAutoConfiguration;
import dev.exclusivepool.replicated.Shop.Item;
import dev.exclusivepool.replicated.Shop.Items;
import dev.exclusivepool.replicated.Shop.Service;
import dev.exclusivepool.testing.RedisServer;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.ReplicaSet;
import dev.exclusivepool.testing.Server;
import dev.exclusivepool.testing.SqlServer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration;
import org.springframework.boot.flyway.autoconfigure.FlywayAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionException;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.client.RestClient;

/** Spring applications on a real PostgreSQL primary with two streaming standbys. */
class ReplicatedApplicationTest {
    private static final AtomicLong IDS = new AtomicLong();
    private static final Route READER = Route.client("one who never writes");

    @AutoClose
    private static ReplicaSet set;

    @AutoClose
    private static ConfigurableApplicationContext shop;

    private final ExecutorService background = Executors.newCachedThreadPool();

    @ImportAutoConfiguration({DataRedisAutoConfiguration.class, SharedLimiterAutoConfiguration.class})
    static class Sharing {}

    @ImportAutoConfiguration(FlywayAutoConfiguration.class)
    static class Migrating {}

    @BeforeAll
    static void start() {
        set = ReplicaSet.postgres(2);
        set.primary().createUser("app", "s3cret");
        set.primary().execute("create table item (id bigint primary key)", "insert into item values (0)");
        set.awaitReplay();
        shop = withReplicas(TestApp.of(Shop.class).web(), set.nodes())
                .set("exclusive.pool.replicas.max-lag=5m", "spring.jpa.open-in-view=true")
                .start();
    }

    @AfterEach
    void mend() {
        background.shutdownNow();
        set.standbys().forEach(set::resumeReplay);
    }

    private static TestApp on(TestApp app) {
        return app.set(
                "exclusive.pool.url=" + set.url(), "exclusive.pool.user-id=app", "exclusive.pool.password=s3cret");
    }

    private static TestApp withReplicas(TestApp app, List<String> nodes) {
        return on(app).set("exclusive.pool.nodes=" + String.join(",", nodes), "exclusive.pool.replicas.enabled=true");
    }

    private static void eventually(ThrowingRunnable assertion) {
        Awaitility.await()
                .atMost(Duration.ofSeconds(30))
                .pollInterval(Duration.ofMillis(10))
                .untilAsserted(assertion);
    }

    private static List<Integer> standbyPorts() {
        return set.standbys().stream().map(Server::port).toList();
    }

    private static void awaitOnBothStandbys(IntSupplier read) {
        eventually(() ->
                assertThat(IntStream.generate(read).limit(40).boxed().toList()).hasSameElementsAs(standbyPorts()));
    }

    private static int port(ApplicationContext context, boolean readOnly) {
        TransactionTemplate transaction = new TransactionTemplate(context.getBean(PlatformTransactionManager.class));
        transaction.setReadOnly(readOnly);
        return transaction.execute(status -> context.getBean(JdbcClient.class)
                .sql(Shop.PORT)
                .query(Integer.class)
                .single());
    }

    @Test
    void readOnlyTransactionsUnderJpaGoToTheStandbysAndAllElseToThePrimary() {
        Service service = shop.getBean(Service.class);
        Items items = shop.getBean(Items.class);
        int primary = set.primary().port();

        awaitOnBothStandbys(() -> service.portOfRead(() -> {}));
        awaitOnBothStandbys(() -> items.findById(0L).orElseThrow().port);
        awaitOnBothStandbys(() -> port(shop, true));
        awaitOnBothStandbys(() -> Route.replica().call(service::port));

        assertThat(service.port()).isEqualTo(primary);
        assertThat(Route.primary().call(() -> items.findById(0L).orElseThrow().port))
                .isEqualTo(primary);
        assertThat(service.portOfRead(
                        () -> assertThat(service.add(IDS.incrementAndGet())).isEqualTo(primary)))
                .isIn(standbyPorts());

        set.standbys().forEach(set::pauseReplay);
        for (int i = 0; i < 20; i++) {
            assertThat(items.findById(items.save(new Item(IDS.incrementAndGet())).id))
                    .isPresent();
        }
    }

    @Test
    void withOpenInViewAWriteFollowsAReadInOneRequest() {
        RestClient web = RestClient.create(
                "http://" + Server.HOST + ":" + shop.getEnvironment().getProperty("local.server.port"));

        awaitOnBothStandbys(() -> port(shop, true));
        assertThat(web.get()
                        .uri("/replica-write/" + IDS.incrementAndGet())
                        .retrieve()
                        .body(String.class))
                .isIn(standbyPorts().stream()
                        .map(port -> port + " " + set.primary().port())
                        .toList());

        awaitOnBothStandbys(() -> port(shop, true));
        set.standbys().forEach(set::pauseReplay);
        assertThat(web.get()
                        .uri("/read-write-read/" + IDS.incrementAndGet())
                        .retrieve()
                        .body(String.class))
                .isIn(standbyPorts().stream().map(port -> port + " true").toList());
        eventually(() -> assertThat(TestApp.pool(shop).counts().active()).isZero());
    }

    @ParameterizedTest
    @ValueSource(strings = {"eager", "lazy"})
    void readOnlyTransactionsUnderJdbcGoToTheStandbys(String fetch) {
        try (var app = withReplicas(TestApp.plain(), set.nodes())
                .set("spring.datasource.connection-fetch=" + fetch)
                .start()) {
            awaitOnBothStandbys(() -> port(app, true));
            assertThat(port(app, false)).isEqualTo(set.primary().port());
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void toolsThatConnectByThemselvesGetThePrimary(int minimum) {
        List<String> standbyFirst =
                List.of(set.standbys().get(0).node(), set.primary().node());
        set.primary().execute("create schema of_" + minimum + " authorization app");
        try (var app = withReplicas(TestApp.plain().with(Migrating.class), standbyFirst)
                .set(
                        "exclusive.pool.minimum-pool-size=" + minimum,
                        "spring.flyway.locations=classpath:unchanged-app",
                        "spring.flyway.default-schema=of_" + minimum,
                        "spring.flyway.user=app",
                        "spring.flyway.password=s3cret")
                .start()) {
            assertThat(set.primary().query("select body from of_" + minimum + ".note"))
                    .containsExactly("migrated");
            assertThat(app.getBean(JdbcConnectionDetails.class).getJdbcUrl())
                    .isEqualTo(set.primary().url());
        }
    }

    @Test
    void theRedisBudgetHoldsOnEveryNode() throws Exception {
        List<Relay> relays = set.servers().stream().map(Relay::to).toList();
        try (RedisServer redis = RedisServer.start()) {
            TestApp instance = withReplicas(
                            TestApp.plain().with(Sharing.class),
                            relays.stream().map(Relay::node).toList())
                    .set(
                            "spring.data.redis.host=" + Server.HOST,
                            "spring.data.redis.port=" + redis.port(),
                            "realtime.pool.shared.enabled=true",
                            // Three for work, and one with which each instance watches the node.
                            "realtime.pool.max-pool-size-per-worker=5");
            try (var one = instance.start();
                    var two = instance.start()) {
                List<Callable<Set<Integer>>> callers = new ArrayList<>();
                for (int i = 0; i < 16; i++) {
                    ApplicationContext app = i % 2 == 0 ? one : two;
                    callers.add(() -> {
                        Set<Integer> ports = new HashSet<>();
                        for (int call = 0; call < 100 || (ports.size() < 3 && call < 20_000); call++) {
                            ports.add(port(app, call % 3 != 0));
                        }
                        return ports;
                    });
                }
                for (Future<Set<Integer>> ports : background.invokeAll(callers)) {
                    assertThat(ports.get()).hasSize(3);
                }
            }
            assertThat(relays).allSatisfy(relay -> assertThat(relay.peak()).isBetween(3, 5));
        } finally {
            relays.forEach(Relay::close);
        }
    }

    @Test
    void anotherDatabaseStopsTheStartWithTheReason() {
        assertThat(TestApp.onH2().set("exclusive.pool.replicas.enabled=true").failure())
                .contains("replicas.enabled needs PostgreSQL", "is H2");
        try (Relay node = Relay.to(set.primary())) {
            assertThat(TestApp.plain()
                            .with(WithDolphinDb.class)
                            .set(
                                    "exclusive.pool.type=dolphindb",
                                    "exclusive.pool.host-name=" + node.node(),
                                    "exclusive.pool.replicas.enabled=true")
                            .failure())
                    .contains("exclusive.pool.replicas is only for JDBC, and this pool is DolphinDB");
            assertThat(node.peak()).isZero();
        }
    }

    @ImportAutoConfiguration(DolphinDbPoolAutoConfiguration.class)
    static class WithDolphinDb {}

    /** One application has sites, and the other replicas. The former primary comes back unfenced. */
    @Test
    void applicationsKeepWritingThroughAPromotionAndLoseNoWrite() throws Exception {
        SqlServer former = set.primary();
        List<SqlServer> sites = set.standbys();
        TestApp withSites = on(TestApp.plain())
                .set(
                        "exclusive.pool.nodes=" + former.node(),
                        "exclusive.pool.enable-high-availability=true",
                        "exclusive.pool.high-availability-sites=" + sites.get(0).node() + ","
                                + sites.get(1).node());
        Set<String> acknowledged = ConcurrentHashMap.newKeySet();
        AtomicBoolean over = new AtomicBoolean();
        try (var app = withSites.start()) {
            List<Writer> writers = List.of(new Writer(app, acknowledged, over), new Writer(shop, acknowledged, over));
            List<Future<Boolean>> running =
                    writers.stream().map(background::submit).toList();
            writers.forEach(Writer::awaitWrites);

            // An orderly stop hands the standbys all that was written.
            former.stop();
            set.promote(sites.get(1));
            set.follow(sites.get(0));
            writers.forEach(Writer::awaitWrites);

            former.restart();
            List<String> rows = former.query("select count(*) from item");
            for (Writer writer : writers) {
                eventually(() -> assertThat(TestApp.pool(writer.app).nodes().get(former.node()))
                        .extracting(NodeStatus::state, NodeStatus::role)
                        .containsExactly(NodeStatus.State.UP, NodeStatus.Role.FORMER_PRIMARY));
                writer.awaitWrites();
            }
            try (var later = withSites.start()) {
                assertThat(port(later, false)).isEqualTo(sites.get(1).port());
            }
            over.set(true);
            for (Future<Boolean> writer : running) {
                writer.get();
            }

            assertThat(former.query("select count(*) from item")).isEqualTo(rows);
            assertThat(set.primary().query("select id from item")).containsAll(acknowledged);
            assertThat(writers).allSatisfy(writer -> assertThat(writer.failures).hasSizeLessThan(10));
        } finally {
            over.set(true);
            set.rejoin(former);
        }
        awaitOnBothStandbys(() -> READER.call(() -> port(shop, true)));
    }

    private static final class Writer implements Callable<Boolean> {
        final ApplicationContext app;
        final List<Exception> failures = new ArrayList<>();

        private final Set<String> acknowledged;
        private final AtomicBoolean over;
        private final AtomicLong done = new AtomicLong();

        Writer(ApplicationContext app, Set<String> acknowledged, AtomicBoolean over) {
            this.app = app;
            this.acknowledged = acknowledged;
            this.over = over;
        }

        @Override
        public Boolean call() throws InterruptedException {
            TransactionTemplate transaction = new TransactionTemplate(app.getBean(PlatformTransactionManager.class));
            while (!over.get()) {
                long id = IDS.incrementAndGet();
                try {
                    transaction.executeWithoutResult(status -> app.getBean(JdbcClient.class)
                            .sql("insert into item values (?)")
                            .param(id)
                            .update());
                    acknowledged.add("" + id);
                    done.incrementAndGet();
                } catch (DataAccessException | TransactionException inFlight) {
                    failures.add(inFlight);
                }
                Thread.sleep(2);
            }
            return true;
        }

        void awaitWrites() {
            long enough = done.get() + 20;
            eventually(() -> assertThat(done).hasValueGreaterThan(enough));
        }
    }
}
