package dev.exclusivepool.boot.actuate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Caps;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Sql;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Relay;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import javax.sql.DataSource;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.actuate.endpoint.jmx.ExposableJmxEndpoint;
import org.springframework.boot.actuate.endpoint.jmx.JmxEndpointsSupplier;
import org.springframework.boot.actuate.endpoint.jmx.JmxOperation;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.web.servlet.function.RouterFunction;
import org.springframework.web.servlet.function.RouterFunctions;
import org.springframework.web.servlet.function.ServerResponse;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A running application on PostgreSQL, seen over HTTP. */
class EndpointsTest {
    private static final HttpClient HTTP = HttpClient.newHttpClient();
    private static final String ZHANG = "张三";

    @AutoClose
    private static PostgresServer server;

    private static ConfigurableApplicationContext app;
    private static ExclusivePool<?> pool;

    @EnableAutoConfiguration(
            excludeName = {
                "org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration",
                "org.springframework.boot.data.jpa.autoconfigure.DataJpaRepositoriesAutoConfiguration",
                "org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration",
                "org.springframework.boot.flyway.autoconfigure.FlywayAutoConfiguration"
            })
    static class App {
        @Bean(defaultCandidate = false)
        ExclusivePool<String> namesake() {
            return StubPools.open(StubPools.settings("default"));
        }

        @Bean
        RouterFunction<ServerResponse> routes(DataSource source) {
            return RouterFunctions.route()
                    .GET(
                            "/reset/{token}",
                            request -> Route.user(ZHANG).call(() -> {
                                try (Connection held = Sql.hold(source);
                                        Statement statement = held.createStatement()) {
                                    statement.execute("select 1");
                                    return ServerResponse.ok()
                                            .body(get("exclusivepool").at("/pools/default/holders/0"));
                                }
                            }))
                    .build();
        }
    }

    @BeforeAll
    static void startApp() {
        server = PostgresServer.start();
        server.createUser("app", "app-secret");
        server.createUser("alice", "alice-secret");
        app = start(
                "management.endpoint.exclusivepool.access=unrestricted",
                "management.endpoint.exclusivepool.addable-nodes=*.db.invalid, 127.0.0.1",
                "management.endpoint.realtimepool.access=unrestricted");
        pool = app.getBean("exclusivePool", ExclusivePool.class);
    }

    @AfterAll
    static void stopAppBeforeItsServer() {
        if (app != null) {
            app.close();
        }
    }

    @BeforeEach
    void reset() {
        pool.limiter().update(caps -> Caps.of(8, 3));
        pool.resize(1, 6, Duration.ofMinutes(10));
    }

    @Test
    void showsWhoHoldsTheConnections() throws Exception {
        try (Connection first = borrow(ZHANG);
                Connection second = borrow(ZHANG)) {
            JsonNode pools = get("exclusivepool").path("pools");
            assertThat(pools.propertyNames()).containsExactly("default", "namesake");
            JsonNode shown = pools.path("default");
            assertThat(shown.path("active").intValue()).isEqualTo(2);
            assertThat(shown.path("current").intValue())
                    .isEqualTo(2 + shown.path("idle").intValue());
            assertThat(shown.path("maximum").intValue()).isEqualTo(6);
            assertThat(shown.at("/users/" + ZHANG + "/active").intValue()).isEqualTo(2);
            assertThat(shown.at("/holders/0/thread").stringValue())
                    .isEqualTo(Thread.currentThread().getName());

            await().untilAsserted(() -> {
                JsonNode limiter = get("realtimepool");
                assertThat(limiter.path("maxPoolSizePerUserPerWorker").intValue())
                        .isEqualTo(3);
                assertThat(limiter.path("nodes")
                                .path(server.node())
                                .path("open")
                                .intValue())
                        .isEqualTo(server.connections());
            });
            assertThat(pools.toString() + get("realtimepool")).doesNotContain("secret");
        }
    }

    @Test
    void showsAHoldersStatementAndSessionAndEndsIt() throws Exception {
        try (Connection held = borrow(ZHANG);
                Statement statement = held.createStatement();
                ResultSet row = statement.executeQuery("select pg_backend_pid(), 'private'")) {
            row.next();
            String session = row.getString(1);
            JsonNode holder = get("exclusivepool").at("/pools/default/holders/0");
            assertThat(holder.path("statement").stringValue())
                    .startsWith("select pg_backend_pid()")
                    .doesNotContain("private");
            assertThat(holder.path("serverSession").stringValue()).isEqualTo(session);

            String end = "{'endHolder': " + holder.path("id").stringValue() + "}";
            change("exclusivepool", end);

            await().until(() -> !sessionExists(session));
            assertThatThrownBy(() -> statement.execute("select 1")).isInstanceOf(SQLException.class);
        }
        assertThat(post(app, "exclusivepool", "{'endHolder': -1}").body()).contains("no holder '-1'");
    }

    @Test
    void showsAHoldersRequestWithoutWhatItsCallerTyped() throws Exception {
        String port = app.getEnvironment().getProperty("local.server.port");
        String holder = send(HttpRequest.newBuilder(
                        URI.create("http://127.0.0.1:" + port + "/reset/secret;id=secret?key=secret")))
                .body();

        assertThat(holder).contains("\"request\":\"GET /reset/{token}\"").doesNotContain("secret");
    }

    @Test
    void aFullPoolSaysWhatEachHolderDoesAndWhoBlocksWhom() throws Exception {
        server.execute("create table contested (id int); grant all on contested to public");
        pool.resize(1, 3, null);
        try (Connection locker = borrow(ZHANG);
                Connection pinned = Route.user(ZHANG).call(app.getBean(DataSource.class)::getConnection)) {
            locker.setAutoCommit(false);
            Sql.run(locker, "lock table contested");
            Sql.run(pinned, "set work_mem = '9MB'");
            CompletableFuture<Boolean> blocked = app.getBean(ExclusiveDataSource.class)
                    .pool()
                    .submit(Route.user(ZHANG), c -> c.createStatement().execute("select * from contested"));

            await().untilAsserted(() -> {
                JsonNode shown = get("exclusivepool").at("/pools/default");
                Map<String, JsonNode> byState = shown.path("holders")
                        .valueStream()
                        .collect(toMap(holder -> holder.path("state").stringValue(), holder -> holder, (a, b) -> a));
                assertThat(byState).containsOnlyKeys("RUNNING", "IDLE", "IDLE_IN_TRANSACTION");
                assertThat(byState.get("RUNNING").path("blockedBy"))
                        .containsExactly(byState.get("IDLE_IN_TRANSACTION").path("serverSession"));
                assertThat(byState.get("IDLE").path("pinnedBy").stringValue()).isEqualTo("session-state");
                assertThat(shown.at("/pins/session-state").longValue()).isPositive();
                assertThat(shown.path("connectionMillis").path(ZHANG).longValue())
                        .isGreaterThan(1000);
                assertThat(get("metrics/exclusive.pool.holders?tag=state:idle_in_transaction")
                                .at("/measurements/0/value")
                                .doubleValue())
                        .isOne();
            });
            await().ignoreExceptions()
                    .untilAsserted(() -> assertThat(get("metrics/exclusive.pool.pins?tag=reason:session-state")
                                    .at("/measurements/0/value")
                                    .doubleValue())
                            .isPositive());

            pool.limiter().update(caps -> Caps.of(3, 3));
            await().until(() -> server.connections() == 3);
            JsonNode atTheCap = get("exclusivepool").at("/pools/default");
            assertThat(atTheCap.path("nodes")
                            .path(server.node())
                            .path("blockersUnknown")
                            .booleanValue())
                    .isTrue();
            assertThat(atTheCap.path("holders")).hasSize(3);
            assertThat(server.connections()).isEqualTo(3);

            // The cap is still full, but now an idle connection can make room for the question.
            pool.resize(3, 3, null);
            pinned.close();
            await().untilAsserted(() ->
                    assertThat(get("exclusivepool").findValues("blockedBy")).hasSize(1));

            locker.rollback();
            assertThat(blocked.join()).isTrue();
        }
    }

    private static boolean sessionExists(String id) throws SQLException {
        try (Connection admin = borrow("john.doe");
                Statement statement = admin.createStatement();
                ResultSet row = statement.executeQuery("select 1 from pg_stat_activity where pid = " + id)) {
            return row.next();
        }
    }

    @Test
    void countsEachWaiterOnceAndNamesItsLimit() throws Exception {
        pool.limiter().update(caps -> caps.withUserCap(ZHANG, 1));
        CompletableFuture<Integer> waiting;
        try (Connection held = borrow(ZHANG)) {
            waiting = pool.submit(Route.user(ZHANG), c -> 1);

            await().untilAsserted(() -> assertThat(
                            get("exclusivepool").at("/pools/default/queues").toString())
                    .isEqualTo("[{'user':'%s','node':'%s','waiting':1,'limit':'USER_CAP'}]"
                            .formatted(ZHANG, server.node())
                            .replace('\'', '"')));
            // Connections from before the cap was lowered may still be closing.
            await().untilAsserted(() -> assertThat(get("realtimepool")
                            .path("nodes")
                            .path(server.node())
                            .path("users")
                            .path(ZHANG)
                            .toString())
                    .isEqualTo("{'open':1,'opening':0,'waiting':1,'cap':1}".replace('\'', '"')));
        }
        waiting.join();
    }

    @Test
    void evictsAUser() throws Exception {
        borrow(ZHANG).close();
        borrow("john.doe").close();

        change("exclusivepool", "{'evict': ' " + ZHANG + "'}");

        await().untilAsserted(() ->
                assertThat(pool.snapshot().users()).containsKey("john.doe").doesNotContainKey(ZHANG));
    }

    @Test
    void aNodeThatTheSettingsDoNotAllowIsNotAdded() throws Exception {
        try (Relay stranger = Relay.to(server)) {
            HttpResponse<String> response =
                    post(app, "exclusivepool", "{'addNode': 'localhost:" + stranger.port() + "'}");

            assertThat(response.statusCode()).isEqualTo(400);
            assertThat(response.body()).contains(AddableNodes.KEY);
            assertThat(pool.nodes()).containsOnlyKeys(server.node());
            assertThat(stranger.accepted()).isZero();
        }
    }

    @Test
    void addableNodesAreThePoolsOwnAndThoseThatMatchWhole() {
        AddableNodes none = new AddableNodes(List.of());
        none.check(server.node(), pool);
        assertThatThrownBy(() -> none.check("db4", pool)).hasMessageContaining(AddableNodes.KEY);

        AddableNodes some = new AddableNodes(List.of("*.db.invalid", "db*:5432"));
        List.of("a.db.invalid", " A-1.DB.invalid:6432 ", "db4:5432").forEach(node -> some.check(node, pool));
        for (String node : List.of("a.db.invalid.test", "b.test,a.db.invalid", "db4.test:5432", "db4:5433", "db4")) {
            assertThatThrownBy(() -> some.check(node, pool)).as(node).isInstanceOf(IllegalArgumentException.class);
        }
    }

    @Test
    void addsDrainsResumesAndRemovesANode() throws Exception {
        try (Relay second = Relay.to(server)) {
            String node = second.node();
            change("exclusivepool", "{'addNode': '" + node + "'}");
            Route pinned = Route.user(ZHANG).on(node);
            pool.execute(pinned, c -> 1);
            assertThat(second.open()).isPositive();

            change("exclusivepool", "{'drainNode': '" + node + "'}");
            await().until(() -> second.open() == 0);
            assertThat(get("exclusivepool")
                            .at("/pools/default/nodes")
                            .path(node)
                            .path("drained")
                            .booleanValue())
                    .isTrue();
            CompletableFuture<Integer> waiting = pool.submit(pinned, c -> 1);

            change("exclusivepool", "{'resumeNode': '" + node + "'}");
            assertThat(waiting).succeedsWithin(Duration.ofSeconds(30));

            change("exclusivepool", "{'removeNode': '" + node + "'}");
            await().until(() -> second.open() == 0);
            await().untilAsserted(() -> assertThat(pool.nodes()).containsOnlyKeys(server.node()));
        }
    }

    @Test
    void narrowsToOnePoolNodeOrUser() throws Exception {
        try (Connection one = borrow(ZHANG);
                Connection other = borrow("john.doe")) {
            String user = "user=" + URLEncoder.encode(ZHANG, UTF_8);
            JsonNode pools = get("exclusivepool?pool=default&" + user).path("pools");
            assertThat(pools.propertyNames()).containsExactly("default");
            assertThat(pools.at("/default/users").propertyNames()).containsExactly(ZHANG);
            assertThat(pools.at("/default/holders").size()).isEqualTo(1);

            JsonNode nodes = get("realtimepool?node=127.0.0.1&" + user).path("nodes");
            assertThat(nodes.path(server.node()).path("users").propertyNames()).containsExactly(ZHANG);
            assertThat(get("realtimepool?node=db9:5432").path("nodes").size()).isZero();
        }
        HttpResponse<String> unknown = send(request(app, "exclusivepool?pool=nope"));
        assertThat(unknown.statusCode()).isEqualTo(404);
        assertThat(unknown.body()).contains("nope", "default");
    }

    @Test
    void changesSizesAndCaps() throws Exception {
        // The timeouts are too long to close a connection, which another test would find in the meters.
        change("exclusivepool", "{'minimum': 2, 'maximum': ' 7 ', 'idleTimeout': '45M'}");
        assertThat(pool.snapshot())
                .extracting("minimum", "maximum", "idleTimeout")
                .containsExactly(2, 7, Duration.ofMinutes(45));
        change("exclusivepool", "{'pool': 'default', 'idleTimeout': 1200000}");
        assertThat(get("exclusivepool").at("/pools/default/idleTimeout").stringValue())
                .isEqualTo("PT20M");

        change(
                "realtimepool",
                "{'enabled': false, 'maxPoolSizePerWorker': 2147483647, 'maxPoolSizePerUserPerWorker': 4}");
        assertThat(pool.limiter().caps())
                .isEqualTo(Caps.of(Integer.MAX_VALUE, 4).withEnabled(false));
    }

    @Test
    void givesOneNodeOrUserItsOwnCapAndTakesItAway() throws Exception {
        change("realtimepool", "{'node': '" + server.node() + "', 'maxPoolSizePerWorker': 5}");
        change("realtimepool", "{'user': 'john.doe', 'maxPoolSizePerUserPerWorker': 1}");
        assertThat(pool.limiter().caps())
                .isEqualTo(new Caps(true, 8, 3, Map.of(server.node(), 5), Map.of("john.doe", 1)));
        assertThat(get("realtimepool")
                        .path("nodes")
                        .path(server.node())
                        .path("cap")
                        .intValue())
                .isEqualTo(5);

        change("realtimepool", "{'node': '" + server.node() + "', 'maxPoolSizePerWorker': 'default'}");
        change("realtimepool", "{'user': 'john.doe', 'maxPoolSizePerUserPerWorker': 'Default'}");
        assertThat(pool.limiter().caps()).isEqualTo(Caps.of(8, 3));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            realtimepool  | {'enabled': false, 'maxPoolSizePerWorker': 0}        | maxPoolSizePerWorker must be from 1
            realtimepool  | {'maxPoolSizePerWorker': 2147483648}                 | 2147483648
            realtimepool  | {'maxPoolSizePerWorker': 2.5}                        | whole number
            realtimepool  | {'maxPoolSizePerWorker': '1 0'}                      | whole number
            realtimepool  | {'maxPoolSizePerWorker': ''}                         | whole number
            realtimepool  | {'maxPoolSizePerWorker': 5, 'enabled': 'maybe'}      | true or false
            realtimepool  | {'maxPoolSizePerWorker': 5, 'maxPoolSizePerUser': 1} | no field named 'maxPoolSizePerUser'
            realtimepool  | {'maxPoolSizePerWorker': 5, 'node': 'db9:5432'}      | no node named 'db9:5432'
            realtimepool  | {'maxPoolSizePerWorker': 5, 'user': 'bob'}           | cannot be set for one user
            realtimepool  | {'enabled': false, 'user': 'bob'}                    | needs maxPoolSizePerUserPerWorker
            realtimepool  | {'maxPoolSizePerUserPerWorker': 1, 'user': ' '}      | user name
            realtimepool  | {'maxPoolSizePerUserPerWorker': 1, 'user': null}     | user is null
            realtimepool  | {'maxPoolSizePerWorker': 1, 'node': null}            | node is null
            realtimepool  | {'maxPoolSizePerWorker': 1, 'limiter': null}         | limiter is null
            exclusivepool | {'maximum': 5, 'pool': null}                         | pool is null
            exclusivepool | {'maximum': 5, 'evict': 'bob'}                       | One change at a time
            exclusivepool | {'evict': null}                                      | Nothing to change
            exclusivepool | {'evict': ' '}                                       | user name
            exclusivepool | {'endHolder': 'first'}                               | the id of one of the holders
            exclusivepool | {'drainNode': 'db9:5432'}                            | no node named 'db9:5432'
            realtimepool  | {}                                                   | Nothing to change
            exclusivepool | {'minimum': 5, 'maximum': 2}                         | minimum
            exclusivepool | {'maximum': 5, 'idleTimeout': '1s'}                  | idle
            exclusivepool | {'maximum': 5, 'idleTimeout': 'soon'}                | a duration such as
            exclusivepool | {'maximum': 5, 'pool': 'nope'}                       | no pool named 'nope'
            """)
    void refusesABadChangeWhole(String endpoint, String json, String reason) throws Exception {
        HttpResponse<String> response = post(app, endpoint, json);

        assertThat(response.statusCode()).isEqualTo(400);
        assertThat(JsonMapper.shared().readTree(response.body()).path("error").stringValue())
                .contains(reason);
        assertThat(pool.limiter().caps()).isEqualTo(Caps.of(8, 3));
        assertThat(pool.snapshot())
                .extracting("minimum", "maximum", "idleTimeout")
                .containsExactly(1, 6, Duration.ofMinutes(10));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            realtimepool  | {'maxPoolSizePerWorker': 'LONG'}
            realtimepool  | {'enabled': 'LONG'}
            realtimepool  | {'LONG': 1}
            realtimepool  | {'maxPoolSizePerWorker': 1, 'limiter': 'LONG'}
            realtimepool  | {'maxPoolSizePerWorker': 1, 'node': 'LONG'}
            realtimepool  | {'maxPoolSizePerUserPerWorker': 1, 'user': 'LONG'}
            exclusivepool | {'idleTimeout': 'LONG'}
            exclusivepool | {'maximum': 5, 'pool': 'LONG'}
            exclusivepool | {'evict': 'LONG'}
            exclusivepool | {'endHolder': 'LONG'}
            exclusivepool | {'addNode': 'LONG'}
            exclusivepool | {'removeNode': 'LONG'}
            """)
    void anErrorQuotesOnlyTheStartOfALongValue(String endpoint, String json) throws Exception {
        HttpResponse<String> response = post(app, endpoint, json.replace("LONG", "x".repeat(20_000)));

        assertThat(response.statusCode()).isEqualTo(400);
        assertThat(response.body()).contains("error").hasSizeLessThan(300);
    }

    @Test
    void aNamedPoolIsCoveredAndWritesAreClosedUntilOpened() throws Exception {
        try (ConfigurableApplicationContext closed = start(
                "exclusive.pools.reports.url=jdbc:h2:mem:reports", "management.endpoint.health.show-details=always",
                "spring.jmx.enabled=true", "management.endpoints.jmx.exposure.include=*")) {
            assertThat(closed.getBean(JmxEndpointsSupplier.class).getEndpoints())
                    .filteredOn(endpoint -> endpoint.getEndpointId().toString().endsWith("pool"))
                    .flatExtracting(ExposableJmxEndpoint::getOperations)
                    .extracting(JmxOperation::getName)
                    .containsExactly("read", "read");
            assertThat(send(request(closed, "exclusivepool?pool=reports")).statusCode())
                    .isEqualTo(200);
            await().untilAsserted(() -> assertThat(
                            send(request(closed, "health/db/reportsDataSource")).body())
                    .contains("UP", "nodes"));
            assertThat(send(request(closed, "prometheus")).body())
                    .contains("hikaricp_connections_max{pool=\"reports\"}");

            assertThat(send(request(closed, "realtimepool")).statusCode()).isEqualTo(200);
            assertThat(post(closed, "realtimepool", "{'enabled': false}").statusCode())
                    .isEqualTo(405);
            for (String field : List.of("maximum", "evict", "endHolder", "drainNode", "addNode", "removeNode")) {
                assertThat(post(closed, "exclusivepool", "{'" + field + "': 9}").statusCode())
                        .isEqualTo(405);
            }
        }
    }

    @Test
    void prometheusScrapesEveryMeter() throws Exception {
        pool.limiter().update(caps -> caps.withUserCap(ZHANG, 1));
        pool.execute(Route.user(ZHANG), c -> 1);
        try (Connection held = borrow(ZHANG)) {
            assertThatThrownBy(() -> pool.execute(Route.user(ZHANG), c -> 1, Duration.ofMillis(50)))
                    .isInstanceOf(PoolException.class);

            long succeeded = pool.statistics().tasks().get(TaskOutcome.SUCCEEDED);
            String node = "node=\"" + server.node() + "\"";
            await().untilAsserted(() -> assertThat(
                            send(request(app, "prometheus")).body())
                    .contains(
                            "exclusive_pool_connections_active{pool=\"default\"} 1.0",
                            "exclusive_pool_connections_active{pool=\"namesake\"} 0.0",
                            "exclusive_pool_connections_idle{pool=\"namesake\"} 1.0",
                            "exclusive_pool_connections_current{pool=\"namesake\"} 1.0",
                            "exclusive_pool_connections_min{pool=\"default\"} 1.0",
                            "exclusive_pool_connections_max{pool=\"default\"} 6.0",
                            "exclusive_pool_waiting{pool=\"default\"} 0.0",
                            "exclusive_pool_waits_seconds_count{pool=\"default\"}",
                            "exclusive_pool_timeouts_total{limit=\"user_cap\",pool=\"default\"} 1.0",
                            "exclusive_pool_connections_opened_total{pool=\"namesake\"} 1.0",
                            "exclusive_pool_connections_failed_total{pool=\"default\"} 0.0",
                            "exclusive_pool_connections_closed_total{pool=\"default\",reason=\"idle\"} 0.0",
                            "exclusive_pool_tasks_total{outcome=\"succeeded\",pool=\"default\"} " + succeeded + ".0",
                            "exclusive_pool_tasks_total{outcome=\"timed_out\",pool=\"default\"} 1.0",
                            "exclusive_pool_leaks_total{pool=\"default\"} 0.0",
                            "realtime_pool_connections{" + node + "} " + server.connections() + ".0",
                            "realtime_pool_cap{" + node + "} 8.0",
                            "realtime_pool_waiting{" + node + "} 0.0",
                            "realtime_pool_user_connections{" + node + ",user=\"" + ZHANG + "\"} 1.0",
                            "jdbc_connections_active{name=\"dataSource\"} 1.0")
                    .doesNotContain("secret"));
        }
    }

    private static ConfigurableApplicationContext start(String... more) {
        return new SpringApplicationBuilder(App.class)
                .properties(
                        "server.address=127.0.0.1",
                        "server.port=0",
                        "spring.jackson.property-naming-strategy=SNAKE_CASE",
                        "management.endpoints.web.exposure.include=*",
                        "exclusive.pool.url=" + server.url("{node}"),
                        "exclusive.pool.nodes=" + server.node(),
                        "exclusive.pool.user-id=app",
                        "exclusive.pool.password=app-secret",
                        "exclusive.pool.minimum-pool-size=1",
                        "exclusive.pool.users[0].name=" + ZHANG,
                        "exclusive.pool.users[0].user-id=alice",
                        "exclusive.pool.users[0].password=alice-secret",
                        "exclusive.pool.users[1].name=john.doe",
                        "exclusive.pool.users[1].user-id=alice",
                        "exclusive.pool.users[1].password=alice-secret")
                .properties(more)
                .run();
    }

    private static Connection borrow(String user) throws SQLException {
        return Route.user(user).call(() -> Sql.hold(app.getBean(DataSource.class)));
    }

    private static JsonNode get(String path) throws Exception {
        HttpResponse<String> response = send(request(app, path));
        assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
        return JsonMapper.shared().readTree(response.body());
    }

    private static void change(String endpoint, String json) throws Exception {
        HttpResponse<String> response = post(app, endpoint, json);
        assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
    }

    private static HttpResponse<String> post(ConfigurableApplicationContext to, String endpoint, String json)
            throws Exception {
        return send(request(to, endpoint)
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(json.replace('\'', '"'))));
    }

    private static HttpRequest.Builder request(ConfigurableApplicationContext to, String path) {
        String port = to.getEnvironment().getProperty("local.server.port");
        return HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + "/actuator/" + path));
    }

    private static HttpResponse<String> send(HttpRequest.Builder request) throws Exception {
        return HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
    }
}
