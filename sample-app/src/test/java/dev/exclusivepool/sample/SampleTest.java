package dev.exclusivepool.sample;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.testing.PeakMonitor;
import dev.exclusivepool.testing.PostgresServer;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.springframework.core.io.ClassPathResource;
import tools.jackson.databind.JsonNode;

class SampleTest {
    private static final Duration PATIENCE = Duration.ofSeconds(40);

    @Test
    void aBurstGrowsThePoolToItsCapsAndItShrinksAgain() throws Exception {
        try (RunningSample sample = new RunningSample()) {
            int queries = burstUntil(sample, 60, () -> Collections.min(peaks(sample)) >= 8);
            awaitSuccess(sample, queries);
            assertThat(peaks(sample)).containsExactly(8, 8, 8);

            JsonNode sums = sample.post("fan-out?user=bob&millis=0").body();
            assertThat(sums.path("orders").intValue()).isEqualTo(3000);
            assertThat(sums.path("amount").intValue()).isEqualTo(3 * 49_500);

            assertRefused(sample.post("burst?queries=1001"), "from 1 to 1000");
            assertRefused(sample.post("burst?millis=long"), "whole number");
            assertRefused(sample.post("fan-out?user=mallory"), "no user named");
            assertRefused(sample.post("nodes/stop?node=db9"), "not an embedded node");

            await().atMost(PATIENCE)
                    .until(() -> sample.get("actuator/exclusivepool")
                                    .at("/pools/default/current")
                                    .intValue()
                            == 3);

            assertThat(sample.post("burst?queries=1000&millis=1000").status()).isEqualTo(202);
            assertThat(sample.post("burst?queries=1000").status()).isEqualTo(429);
        }
    }

    @Test
    void thePostgresProfileKeepsTheCapOnARealServer() throws Exception {
        try (PostgresServer server = PostgresServer.start()) {
            server.execute(new ClassPathResource("shard.sql").getContentAsString(UTF_8));
            try (PeakMonitor sessions = PeakMonitor.of(server::connections);
                    RunningSample sample = new RunningSample(
                            "--spring.profiles.active=postgres",
                            "--SAMPLE_NODES=" + server.node(),
                            "--SAMPLE_DATABASE=" + PostgresServer.DATABASE)) {
                int queries = burstUntil(sample, 30, () -> sessions.peak() >= 8);
                awaitSuccess(sample, queries);

                assertThat(sessions.peak()).isEqualTo(8);
                assertThat(sample.post("fan-out?millis=0").body().path("orders").intValue())
                        .isEqualTo(1000);
                assertThat(sample.post("nodes/stop?node=" + server.node()).status())
                        .isEqualTo(400);
            }
        }
    }

    /** With slow logins one burst may end before the pool has grown. Returns the queries of all three users. */
    private static int burstUntil(RunningSample sample, int queriesEach, Callable<Boolean> grown) {
        String burst = "burst?millis=200&queries=" + queriesEach;
        AtomicInteger queries = new AtomicInteger();
        await().atMost(PATIENCE).until(() -> {
            if (sample.get("status").at("/queries/pending").intValue() == 0) {
                assertThat(sample.post(burst).status()).isEqualTo(202);
                queries.addAndGet(3 * queriesEach);
            }
            return grown.call();
        });
        return queries.get();
    }

    private static List<Integer> peaks(RunningSample sample) throws Exception {
        JsonNode nodes = sample.get("actuator/realtimepool").path("nodes");
        return nodes.findValues("peak").stream().map(JsonNode::intValue).toList();
    }

    private static void assertRefused(RunningSample.Answer answer, String reason) {
        assertThat(answer.status()).isEqualTo(400);
        assertThat(answer.body().path("error").stringValue()).contains(reason);
    }

    private static void awaitSuccess(RunningSample sample, int queries) throws Exception {
        await().atMost(PATIENCE)
                .until(() -> sample.get("status").at("/queries/pending").intValue() == 0);
        JsonNode progress = sample.get("status").path("queries");
        assertThat(progress.path("succeeded").intValue())
                .as(progress.toString())
                .isEqualTo(queries);
    }
}
