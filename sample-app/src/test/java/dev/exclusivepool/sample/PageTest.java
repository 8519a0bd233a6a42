package dev.exclusivepool.sample;

import static dev.exclusivepool.sample.Browser.ENTER;
import static dev.exclusivepool.sample.Browser.TAB;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpServer;
import dev.exclusivepool.testing.Programs;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.Server;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionTimeoutException;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.JsonNode;

/** The page in Chromium. The tests share the browser, and one application where they can. */
class PageTest {
    private static final String MARKUP = "<b>x</b>";

    @AutoClose
    private static Browser browser;

    @AutoClose
    private static RunningSample sample;

    @BeforeAll
    static void start(@TempDir Path folder) throws IOException {
        browser = new Browser(folder);
        sample = new RunningSample();
    }

    @AfterEach
    void restore() throws Exception {
        browser.open("about:blank");
        sample.post("burst/cancel");
        sample.post("actuator/realtimepool?enabled=true&maxPoolSizePerWorker=8&maxPoolSizePerUserPerWorker=5");
        sample.post("actuator/exclusivepool?minimum=3&maximum=48");
        for (String node : sample.nodes()) {
            sample.post("nodes/start?node=" + node);
        }
    }

    @Test
    void namesTheLimitThatBinds() throws Exception {
        open(sample.port());
        burst("alice", "reads", 1000, 1000);
        expect(".limit", "the user's cap of 5");
        eventually(() -> assertThat(browser.texts(".holds")).containsExactly("15", "0", "0", "0"));

        browser.type("[name=perNode]", "3");
        browser.click("#apply");
        expect(".counts", "3 held · cap 3", "3 held · cap 3", "3 held · cap 3");
        expect(".limit", "the node's cap of 3");

        browser.type("[name=maximum]", "4");
        browser.click("#apply");
        expect(".limit", "the pool's maximum of 4");
        expect("#active", "4");

        assertThat(sample.get("status").at("/queries/failed").intValue()).isZero();
        assertThat(browser.errors()).isEmpty();
    }

    @Test
    void aBurstIsSharedByWeightLetsAFanOutThroughAndCanBeCancelled() throws Exception {
        open(sample.port());
        burst("", "reads", 1000, 1000);
        // 4 : 2 : 1 : 1, but for one place that may stay with the other login.
        eventually(() -> assertThat(String.join(" ", browser.texts(".holds"))).matches("1[1-3] [5-7] [2-4] [2-4]"));
        expect(".seen", "300 orders of alice", "200 orders of bob", "100 orders of carol", "600 orders of 3 tenants");

        browser.click("#fan-out");
        String result = "Fan-out: 300 orders of alice";
        expect(".result", result, result, result);
        eventually(() -> assertThat(text("#done")).matches("[1-9][\\d,]* of 4,000 done"));
        browser.screenshot(Path.of("target", "page.png"));

        browser.click("#cancel");
        eventually(() -> assertThat(text("#done")).matches("[\\d,]+ of 4,000 done, [\\d,]+ cancelled"));
        expect("#cancel[aria-disabled=true]", "Cancel");
        expect("#waiting", "0");
        expect("#active", "0");
        // The page learns of a new burst only with its next reading, and Cancel must work before that.
        assertThat(requestsOfPresses("#cancel[aria-disabled=true]", 1)).containsExactly("burst/cancel");
    }

    @Test
    void requestsThatWaitElsewhereFillTheCapsOnlyIfTheyHoldUntilClose() throws Exception {
        open(sample.port());
        burst("", "until-close", 1000, 1000);
        eventually(() -> assertThat(browser.texts(".places .resting")).hasSize(24));
        eventually(() -> assertThat(number(text("#waiting"))).isPositive());
        assertThat(browser.accessibilityFaults()).isEmpty();
        browser.screenshot(Path.of("target", "until-close.png"));
        browser.click("#cancel");
        eventually(() -> assertThat(
                        sample.get("actuator/exclusivepool").path("pools").propertyNames())
                .containsExactly("default"));

        // All 64 have made their read and are still away, which 24 connections allow only if none is kept.
        long before = reads();
        burst("", "while-used", 16, 5000);
        eventually(() -> {
            assertThat(reads() - before).isEqualTo(64);
            assertThat(sample.get("actuator/exclusivepool")
                            .at("/pools/default/active")
                            .intValue())
                    .isZero();
            assertThat(sample.get("status").at("/queries/pending").intValue()).isEqualTo(64);
        });
    }

    private static long reads() throws Exception {
        return sample.get("status").findValues("reads").stream()
                .mapToLong(JsonNode::longValue)
                .sum();
    }

    @Test
    void aNodeStopsDuringABurstAndComesBack() throws Exception {
        open(sample.port());
        String node = sample.nodes().get(0);
        burst("", "reads", 1000, 1000);
        expect("#active", "24");

        browser.doubleClick(".node button", () -> expect(".node button[value=start]:not([aria-disabled])", "Start"));
        expect(".node .badge", "DOWN", "UP", "UP");
        eventually(() -> assertThat(browser.texts(".error")).hasSize(1));
        // A listener that never answers keeps the pool's next login under way for long enough to be seen.
        int port = Integer.parseInt(node.substring(node.indexOf(':') + 1));
        try (ServerSocket ignored = new ServerSocket(port, 50, InetAddress.getLoopbackAddress())) {
            // Both in one look, once the queries that the stop cut off have ended.
            eventually(() -> assertThat(browser.texts(".node:first-child .places:not(:has(.held)) .opening"))
                    .isNotEmpty());
        }
        eventually(() -> {
            int pending = sample.get("status").at("/queries/pending").intValue();
            assertThat(number(text("#waiting"))).isBetween(pending - 100, pending + 100);
        });
        expect("#health", "UP");

        // Sent together, these would take every connection that the browser allows the page.
        assertThat(requestsOfPresses("#fan-out", 8)).containsExactly("fan-out");
        expect(".result", "Fan-out: failed", "Fan-out: 300 orders of alice", "Fan-out: 300 orders of alice");
        assertThat(text("#fan-out-errors"))
                .contains(node + " is down")
                .doesNotContain(sample.nodes().subList(1, 3))
                .doesNotContain(". ");
        browser.screenshot(Path.of("target", "node-down.png"));

        browser.click(".node button[value=start]");
        expect(".node .badge", "UP", "UP", "UP");
        expect("#active", "24");
    }

    @Test
    void formsKeepWhatWasTypedAndSayWhatIsWrong() throws Exception {
        open(sample.port());
        burst("", "reads", 1001, 400);
        expect("#work-problem", "Queries for each user: enter a whole number from 1 to 1000.");
        assertThat(browser.value(":focus[aria-invalid=true]")).isEqualTo("1001");
        browser.click("#fan-out");
        String result = "Fan-out: 300 orders of alice";
        expect(".result", result, result, result);
        expect("#work-problem");

        burst("reports", "writes", 7, 400);
        expect("#work-problem", "Only tenants may write. Choose reads, or another user.");
        assertThat(browser.value("[name=queries]")).isEqualTo("7");

        // A change from elsewhere shows in the other fields only.
        browser.type("[name=perNode]", "2.5");
        sample.post("actuator/realtimepool?maxPoolSizePerWorker=7&maxPoolSizePerUserPerWorker=2");
        eventually(() -> assertThat(browser.value("[name=perUser]")).isEqualTo("2"));
        browser.click("#apply");
        expect("#limits-problem", "Cap for a node: enter a whole number from 1 to 40.");
        assertThat(browser.value("[name=perNode]")).isEqualTo("2.5");
    }

    @Test
    void worksOnAPhoneAndByKeyboard() throws Exception {
        open(sample.port());
        browser.resize(320, 700);
        // Past three links and two lists, to the number of queries.
        browser.press(TAB.repeat(6) + "900" + ENTER);
        eventually(() -> assertThat(text("#done")).contains("of 3,600 done"));
        eventually(() -> assertThat(browser.texts(".limit")).hasSize(4));
        assertThat(browser.cutOff()).isEmpty();

        // Past the milliseconds and three buttons, to the first node's. It keeps the focus while the page changes.
        browser.press(TAB.repeat(5) + ENTER);
        expect(".node .badge", "DOWN", "UP", "UP");
        expect(":focus", "Start");
        assertThat(browser.cutOff()).isEmpty();
        assertThat(browser.accessibilityFaults()).isEmpty();
        browser.resize(360, 2200);
        browser.screenshot(Path.of("target", "phone.png"));
    }

    @Test
    void saysWhenTheApplicationFallsSilent() throws Exception {
        try (Relay network = Relay.to(sample.port())) {
            open(network.port());
            network.silence();
            expect("#health", "No contact");
            assertThat(text("#lost")).matches("No contact with the application since \\d\\d:\\d\\d:\\d\\d\\..*");

            network.restore();
            expect("#lost");
            expect("#health", "UP");
        }
    }

    @Test
    void afterARestartItShowsOnlyWhatExistsAndNamesStayText() throws Exception {
        int port = Server.freePort();
        try (RunningSample ignored = new RunningSample(port)) {
            open(port);
        }
        expect("#health", "No contact");
        String since = text("#lost");
        browser.click("#burst");
        expect("#work-problem", "The application did not answer.");
        assertThat(browser.accessibilityFaults()).isEmpty();
        assertThat(text("#lost")).isEqualTo(since);
        browser.screenshot(Path.of("target", "no-contact.png"));

        try (RunningSample again = new RunningSample(
                port,
                "--exclusive.pool.users[0].name=" + MARKUP,
                "--exclusive.pool.users[0].user-id=reports",
                "--exclusive.pool.users[0].password=reports-secret")) {
            expect(".node .name", again.nodes().toArray(String[]::new));
            expect("#users .name", MARKUP);
            expect("#lost");
            expect("#work-problem");

            burst(MARKUP, "reads", 1000, 5000);
            expect(".limit", "the user's cap of 5");
            eventually(
                    () -> assertThat(browser.texts("#events li")).anyMatch(event -> event.contains("for " + MARKUP)));
            assertThat(browser.run("return document.querySelectorAll('b').length")
                            .intValue())
                    .isZero();
        }
    }

    @Test
    void thePostgresProfileShowsRolesLagAndAPromotion() throws Exception {
        Programs.require("psql", "postgresql");
        List<String> nodes;
        Path folder;
        // How soon a busy machine replays or promotes must not decide where reads go, or whether writes are kept.
        try (RunningSample cluster = new RunningSample(
                "--spring.profiles.active=postgres",
                "--exclusive.pool.replicas.max-lag=1m",
                "--exclusive.pool.connection-timeout=1m")) {
            nodes = cluster.nodes();
            folder = serversFolder();
            open(cluster.port());
            expect(".role", "Primary", "Standby, 0.0 s behind", "Standby, 0.0 s behind");
            expect(".node:nth-child(2) .counts", "0 held · 1 for checks · cap 8");
            // Until a standby has once been seen level with the primary, reads fall back to the primary.
            eventually(() -> {
                cluster.post("burst?user=alice&queries=1&millis=0");
                assertThat(browser.texts(".traffic").subList(1, 3))
                        .allMatch(t -> t.matches("Served [1-9].*, 0 writes"));
            });
            eventually(() -> assertThat(
                            cluster.get("status").at("/queries/pending").intValue())
                    .isZero());
            JsonNode onPrimary = cluster.get("status").path("traffic").path(nodes.get(0));

            burst("", "reads", 20, 50);
            expect("#done", "80 of 80 done");
            expect(
                    ".seen",
                    "300 orders of alice",
                    "200 orders of bob",
                    "100 orders of carol",
                    "600 orders of 3 tenants");
            assertThat(cluster.get("status").path("traffic").path(nodes.get(0))).isEqualTo(onPrimary);

            burst("alice", "invoices", 1, 0);
            expect("#done", "0 of 1 done, 1 failed");
            assertThat(text("#events .problem")).contains("invoices", "policy");
            browser.screenshot(Path.of("target", "refused.png"));

            browser.click(".node:nth-child(3) button[value=pause]");
            eventually(() -> assertThat(browser.texts("button[value=resume]")).hasSize(1));
            burst("bob", "writes", 10, 0);
            expect("#done", "10 of 10 done");
            eventually(() -> assertThat(text(".node:first-child .traffic")).endsWith(", 10 writes"));
            eventually(() -> assertThat(text(".node:nth-child(3) .role")).matches("Standby, [1-9].* s behind"));
            // A read that names its node does not wait for the replay there.
            eventually(() -> assertThat(cluster.post("fan-out?user=bob&millis=0")
                            .body()
                            .path("nodes")
                            .path(nodes.get(1))
                            .path("orders")
                            .asInt(0))
                    .isEqualTo(210));
            browser.click("#fan-out");
            String fresh = "Fan-out: 210 orders of bob";
            expect(".result", fresh, fresh, "Fan-out: 200 orders of bob");

            browser.click("button[value=pause]");
            expect("button[value=resume]", "Resume replay", "Resume replay");
            burst("carol", "writes", 1, 0);
            expect("#done", "1 of 1 done");
            burst("carol", "reads", 2, 0);
            expect("#users tr:nth-child(3) .seen", "101 orders of carol");
            eventually(() -> assertThat(text("#fallbacks")).contains("Reads that went to the primary"));
            browser.click(".node:nth-child(2) button[value=resume]");
            browser.click(".node:nth-child(3) button[value=resume]");

            burst("", "reads", 1000, 1000);
            burst("", "writes", 300, 1000);
            expect("#active", "21");
            assertThat(nodes).allMatch(node -> sessions(node) <= 8);
            browser.screenshot(Path.of("target", "postgres.png"));

            browser.click("button[value=fail-over]");
            eventually(() -> assertThat(text(".node:nth-child(2) .traffic")).matches(".*, [1-9]\\d+ writes"));
            browser.click("#cancel");
            expect(".role", "Gets no work", "Primary", "Standby, 0.0 s behind");
            browser.click("button[value=start]");
            expect(".role", "Standby, 0.0 s behind", "Primary", "Standby, 0.0 s behind");

            // A write that was cut off may have been committed too, so there can be more.
            int acknowledged = cluster.get("status").findValues("writes").stream()
                    .mapToInt(JsonNode::intValue)
                    .sum();
            eventually(() -> assertThat(
                            cluster.post("fan-out?user=reports&millis=0").body().findValues("orders"))
                    .hasSize(3)
                    .allMatch(orders -> orders.intValue() >= 600 + acknowledged));

            browser.click(".node:nth-child(3) button[value=pause]");
            expect("button[value=resume]", "Resume replay");
            for (String primary : List.of(nodes.get(1), nodes.get(0))) {
                expect(".hint");
                eventually(() -> assertThat(
                                cluster.post("nodes/fail-over?node=" + primary).status())
                        .isEqualTo(200));
                cluster.post("nodes/start?node=" + primary);
            }
            eventually(() -> assertThat(text(".node:nth-child(3) .hint")).contains("Stop it and start it"));
            browser.resize(320, 700);
            eventually(() -> assertThat(browser.cutOff()).isEmpty());
            cluster.post("nodes/stop?node=" + nodes.get(2));
            expect(".hint");
        }
        assertThat(folder).doesNotExist();
        for (String node : nodes) {
            assertThatThrownBy(() -> sessions(node)).hasRootCauseInstanceOf(ConnectException.class);
        }
    }

    @Test
    void anotherSiteCannotWorkTheControls() throws Exception {
        HttpServer other = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        other.createContext("/", exchange -> {
            try (exchange) {
                exchange.sendResponseHeaders(200, 0);
                exchange.getResponseBody().write("<!doctype html><title>Other</title>".getBytes(UTF_8));
            }
        });
        other.start();
        try {
            String node = sample.nodes().get(0);
            JsonNode before = sample.get("status");
            String[] controls = {
                "burst",
                "nodes/stop?node=" + node,
                "actuator/realtimepool?enabled=false",
                "actuator/exclusivepool?minimum=5"
            };
            String postAll = """
                    const [site, paths, mode] = arguments;
                    const options = {method: "POST", mode, headers: {"Content-Type": "application/json"}};
                    return Promise.all(paths.map(path => fetch(site + path, options).then(a => a.status, () => -1)));
                    """;

            // Another port is another origin as well, though cookies and Sec-Fetch-Site count it as the same site.
            for (String host : new String[] {Browser.OTHER_SITE, "127.0.0.1"}) {
                browser.open("http://" + host + ":" + other.getAddress().getPort());
                // Sent with a hidden answer, and then refused when the browser asks first.
                assertThat(statuses(browser.run(postAll, sample.url("127.0.0.1"), controls, "no-cors")))
                        .containsOnly(0);
                assertThat(statuses(browser.run(postAll, sample.url("127.0.0.1"), controls, "cors")))
                        .containsOnly(-1);
            }
            browser.run(
                    "return new Promise(done => document.body.append(Object.assign("
                            + "document.createElement('iframe'), {src: arguments[0], onload: () => done()})))",
                    sample.url("127.0.0.1"));
            eventually(() -> assertThat(browser.errors()).anyMatch(error -> error.contains("frame-ancestors")));

            // After DNS rebinding the other site's name leads to the sample, as its own origin.
            browser.open(sample.url(Browser.OTHER_SITE));
            assertThat(statuses(browser.run(postAll, "/", controls, "cors"))).containsOnly(403);

            assertThat(sample.get("status").path("queries")).isEqualTo(before.path("queries"));
            assertThat(sample.get("status").path("actions")).isEqualTo(before.path("actions"));
            assertThat(sample.get("actuator/realtimepool").path("enabled").booleanValue())
                    .isTrue();
            assertThat(sample.get("actuator/exclusivepool")
                            .at("/pools/default/minimum")
                            .intValue())
                    .isEqualTo(3);

            // The same requests do work from the sample's own page.
            open(sample.port());
            assertThat(statuses(browser.run(postAll, "/", controls, "cors"))).containsExactly(202, 200, 200, 200);
        } finally {
            other.stop(0);
        }
    }

    /** The paths that the page asks for when a button is pressed that often, with no reading in between. */
    private static List<String> requestsOfPresses(String selector, int times) {
        JsonNode paths = browser.run("""
                const [selector, times] = arguments, real = fetch, paths = [];
                window.fetch = (path, options) => (paths.push(path), real(path, options));
                for (let i = 0; i < times; i++) document.querySelector(selector).click();
                window.fetch = real;
                return paths;
                """, selector, times);
        return paths.valueStream().map(JsonNode::stringValue).toList();
    }

    private static List<Integer> statuses(JsonNode array) {
        return array.valueStream().map(JsonNode::intValue).toList();
    }

    /** The pool's sessions as the server counts them. */
    private static int sessions(String node) {
        try (Connection connection =
                        DriverManager.getConnection("jdbc:postgresql://" + node + "/postgres", "app", "app-secret");
                Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery("SELECT count(*) FROM pg_stat_activity"
                        + " WHERE usename IN ('app', 'reports') AND pid <> pg_backend_pid()")) {
            row.next();
            return row.getInt(1);
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    /** As this JVM has given it to the process that clears up. */
    private static Path serversFolder() {
        return ProcessHandle.current()
                .children()
                .flatMap(child -> child.info().arguments().stream().flatMap(Stream::of))
                .filter(argument -> argument.contains("exclusive-pool-sample-"))
                .map(Path::of)
                .findFirst()
                .orElseThrow();
    }

    private static void open(int port) {
        browser.resize(1280, 860);
        browser.errors();
        browser.open("http://127.0.0.1:" + port);
        expect(".node .badge", "UP", "UP", "UP");
    }

    private static void burst(String user, String kind, int queries, int millis) {
        browser.click("[name=user] [value='" + user + "']");
        browser.click("[name=kind] [value=" + kind + "]");
        browser.type("[name=queries]", String.valueOf(queries));
        browser.type("[name=millis]", String.valueOf(millis));
        browser.click("#burst");
    }

    private static String text(String selector) {
        return String.join("", browser.texts(selector));
    }

    private static int number(String text) {
        return Integer.parseInt(text.replace(",", ""));
    }

    /** Waits until these are the selector's texts, leaving out empty ones. */
    private static void expect(String selector, String... texts) {
        try {
            eventually(() -> assertThat(browser.texts(selector))
                    .filteredOn(text -> !text.isEmpty())
                    .containsExactly(texts));
        } catch (ConditionTimeoutException e) {
            String page = browser.run("return document.body.innerText.replace(/\\s+/g, ' ')")
                    .stringValue();
            throw new AssertionError(selector + " is not " + List.of(texts) + " on the page: " + page, e);
        }
    }

    private static void eventually(ThrowingRunnable assertion) {
        Awaitility.await()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(150))
                .atMost(Duration.ofSeconds(30))
                .untilAsserted(assertion);
    }
}
