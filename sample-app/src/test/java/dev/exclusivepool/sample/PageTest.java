package dev.exclusivepool.sample;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.JsonNode;

class PageTest {
    private static final String MARKUP = "<b>x</b>";

    @AutoClose
    private static Browser browser;

    @BeforeAll
    static void startBrowser(@TempDir Path folder) throws IOException {
        browser = new Browser(folder);
    }

    @Test
    void theControlsWorkThePool() throws Exception {
        try (RunningSample sample = new RunningSample()) {
            open(sample);
            browser.type("[name=queries]", "1000");
            browser.click("#burst");
            eventually(() -> assertThat(browser.texts(".counts")).hasSize(3).allMatch(t -> t.startsWith("8 open")));
            browser.screenshot(Path.of("target", "page.png"));

            browser.type("[name=maxPoolSizePerWorker]", "5");
            browser.click("#apply");
            eventually(() -> assertThat(browser.texts(".cap")).containsOnly("cap 5"));
            eventually(() -> assertThat(browser.texts(".counts")).allMatch(t -> t.startsWith("5 open")));

            assertThat(browser.texts("#chart .u-label")).containsExactly("active", "idle", "waiting");
            assertThat(browser.errors()).isEmpty();
        }
    }

    @Test
    void aNodeStopsAndComesBack() throws Exception {
        try (RunningSample sample = new RunningSample()) {
            open(sample);
            String node = browser.texts(".name").get(0);

            browser.click(".node button[value=stop]");
            eventually(() -> assertThat(browser.texts(".node .badge")).containsExactly("DOWN", "UP", "UP"));
            assertThat(browser.texts(".error")).hasSize(1);
            eventually(() -> assertThat(browser.texts("#health")).containsExactly("UP"));
            browser.click("#fan-out");
            eventually(() -> assertThat(browser.texts("#events .bad")).anyMatch(t -> t.contains(node)));

            browser.click(".node button[value=start]");
            eventually(() -> assertThat(browser.texts(".node .badge")).containsOnly("UP"));
            browser.click("#fan-out");
            eventually(() -> assertThat(browser.texts("#events li").get(0)).contains("3000 orders on 3 nodes"));
        }
    }

    @Test
    void aUsersNameStaysText() throws Exception {
        try (RunningSample sample = new RunningSample(
                "--exclusive.pool.users[0].name=" + MARKUP,
                "--exclusive.pool.users[0].user-id=alice",
                "--exclusive.pool.users[0].password=alice-secret")) {
            open(sample);
            browser.click("option:last-child");
            browser.click("#burst");

            eventually(() -> assertThat(browser.texts(".share")).contains(MARKUP + " 4 of 4"));
            assertThat(browser.texts("#legend li")).contains(MARKUP);
            eventually(() -> assertThat(browser.texts("#events li")).isNotEmpty());
            assertThat(browser.texts("#events li").get(0)).contains("for " + MARKUP);
            assertThat(browser.texts("b")).isEmpty();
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
        try (RunningSample sample = new RunningSample()) {
            String node = sample.get("status")
                    .path("running")
                    .propertyNames()
                    .iterator()
                    .next();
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

            JsonNode status = sample.get("status");
            assertThat(status.at("/queries/pending").intValue()
                            + status.at("/queries/succeeded").intValue())
                    .isZero();
            assertThat(status.path("running").path(node).booleanValue()).isTrue();
            assertThat(sample.get("actuator/realtimepool").path("enabled").booleanValue())
                    .isTrue();
            assertThat(sample.get("actuator/exclusivepool")
                            .at("/pools/default/minimum")
                            .intValue())
                    .isEqualTo(3);

            // The same requests do work from the sample's own page.
            open(sample);
            assertThat(statuses(browser.run(postAll, "/", controls, "cors"))).containsExactly(202, 200, 200, 200);
        } finally {
            other.stop(0);
        }
    }

    private static List<Integer> statuses(JsonNode array) {
        return array.valueStream().map(JsonNode::intValue).toList();
    }

    private static void open(RunningSample sample) {
        browser.open("about:blank");
        browser.errors();
        browser.open(sample.url("127.0.0.1"));
        eventually(() -> assertThat(browser.texts(".node .badge")).containsExactly("UP", "UP", "UP"));
    }

    private static void eventually(ThrowingRunnable assertion) {
        Awaitility.await().atMost(Duration.ofSeconds(30)).untilAsserted(assertion);
    }
}
