package dev.exclusivepool.sample;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.testing.Programs;
import dev.exclusivepool.testing.PrometheusServer;
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The files in {@code monitoring/}, against a Prometheus that scrapes the sample while alice is held at her cap. */
class DashboardTest {
    private static final Path FOLDER = Path.of("..", "monitoring");
    private static final JsonNode DASHBOARD = JsonMapper.shared().readTree(FOLDER.resolve("dashboard.json"));
    private static final Pattern METRIC = Pattern.compile("(exclusive|realtime)_pool_\\w+");
    private static final HttpClient HTTP = HttpClient.newHttpClient();

    @AutoClose
    private static RunningSample sample;

    @AutoClose
    private static PrometheusServer prometheus;

    @BeforeAll
    static void startAll() throws Exception {
        Programs.require("prometheus", "prometheus");
        sample = new RunningSample(
                "--spring.profiles.active=postgres",
                "--realtime.pool.max-pool-size-per-user-per-worker=2",
                // Logins go on, so that their timer has a rate.
                "--exclusive.pool.max-lifetime=3s");
        prometheus = PrometheusServer.scraping(sample.port(), FOLDER.resolve("alerts.yml"));
        assertThat(sample.post("burst?user=alice&queries=1000&millis=1000").status())
                .isLessThan(300);
    }

    @AfterAll
    static void endTheBurst() throws Exception {
        if (sample != null) {
            sample.post("burst/cancel");
        }
    }

    @Test
    void everyQueryOfTheDashboardHasAnAnswer() throws Exception {
        List<String> queries = DASHBOARD.findValuesAsString("expr");
        assertThat(queries).hasSizeGreaterThan(15);
        for (String query : queries) {
            eventually(() -> assertThat(ask(query)).as(query).isNotEmpty());
        }
        for (JsonNode variable : DASHBOARD.at("/templating/list")) {
            if (variable.path("type").stringValue().equals("query")) {
                String[] selectorAndLabel = variable.path("query").stringValue().split("label_values\\(|, |\\)", -1);
                // As Grafana asks. An instant query finds nothing from a scrape that was too slow until the next.
                assertThat(get("label/" + selectorAndLabel[2] + "/values?match%5B%5D=" + filledIn(selectorAndLabel[1])))
                        .isNotEmpty();
            }
        }
    }

    @Test
    void itSaysWhoUsesTheBudgetAndWhichLimitBinds() {
        eventually(() -> {
            assertThat(highest("Connections by user", "user")).isEqualTo("alice");
            assertThat(highest("Connection time by user", "user")).isEqualTo("alice");
            assertThat(highest("What holders do", "state")).isEqualTo("running");
            assertThat(highest("Waiting by user", "user")).isEqualTo("alice");
            assertThat(highest("Waiting by limit", "limit")).isEqualTo("user_cap");
        });
    }

    @Test
    void everyAlertRuleRunsOverMetersThatExist() {
        eventually(() -> {
            JsonNode rules = get("rules").at("/groups/0/rules");
            assertThat(rules).hasSize(7);
            for (JsonNode rule : rules) {
                assertThat(rule.path("health").stringValue())
                        .as(rule.toString())
                        .isEqualTo("ok");
                List<String> metrics = METRIC.matcher(rule.path("query").stringValue())
                        .results()
                        .map(MatchResult::group)
                        // The sample has no Redis; the starter's tests scrape this one.
                        .filter(name -> !name.equals("realtime_pool_shared_reachable"))
                        .toList();
                for (String metric : metrics) {
                    assertThat(ask(metric)).as(metric).isNotEmpty();
                }
            }
            assertThat(ask("ALERTS{alertname='ExclusivePoolLimitBinds', limit='user_cap'}"))
                    .hasSize(1);
            assertThat(ask("ALERTS{severity='critical'}")).isEmpty();
        });
    }

    @Test
    void eachAlertFiresOnItsFaultAndNotBefore() throws Exception {
        Process promtool = new ProcessBuilder(
                        Programs.require("promtool", "prometheus").toString(), "test", "rules", "alerts-test.yml")
                .directory(FOLDER.toFile())
                .redirectErrorStream(true)
                .start();
        String output = new String(promtool.getInputStream().readAllBytes(), UTF_8);

        assertThat(promtool.waitFor()).as(output).isZero();
    }

    private static String highest(String panel, String label) throws Exception {
        String query = DASHBOARD
                .path("panels")
                .valueStream()
                .filter(each -> each.path("title").stringValue().equals(panel))
                .findFirst()
                .orElseThrow()
                .at("/targets/0/expr")
                .stringValue();
        return ask("topk(1, (" + query + ") > 0)").at("/0/metric/" + label).asString("");
    }

    private static JsonNode ask(String query) throws IOException, InterruptedException {
        return get("query?query=" + filledIn(query)).path("result");
    }

    /** With Grafana's variables filled in, and encoded for a URL. */
    private static String filledIn(String query) {
        String plain = query.replace("$job", "app").replace("$pool", "default").replace("$__rate_interval", "1m");
        return URLEncoder.encode(plain, UTF_8);
    }

    private static JsonNode get(String path) throws IOException, InterruptedException {
        HttpResponse<String> response = HTTP.send(
                HttpRequest.newBuilder(URI.create("http://" + prometheus.node() + "/api/v1/" + path))
                        .build(),
                HttpResponse.BodyHandlers.ofString());
        assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
        return JsonMapper.shared().readTree(response.body()).path("data");
    }

    private static void eventually(ThrowingRunnable assertion) {
        await().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(200))
                .atMost(Duration.ofSeconds(60))
                .untilAsserted(assertion);
    }
}
