package dev.exclusivepool.sample;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import tools.jackson.databind.JsonNode;

class SampleTest {
    private static final Duration PATIENCE = Duration.ofSeconds(40);

    @Test
    void aBurstGrowsThePoolToItsCapsAndItShrinksAgain() throws Exception {
        try (RunningSample sample = new RunningSample()) {
            burstUntil(sample, () -> Collections.min(peaks(sample)) >= 8);
            assertThat(peaks(sample)).containsExactly(8, 8, 8);
            // Connections pass between tenants without a new login.
            assertThat(sample.get("actuator/metrics/exclusive.pool.connections.closed?tag=reason:unclean")
                            .at("/measurements/0/value")
                            .doubleValue())
                    .isZero();

            JsonNode read = sample.post("fan-out?user=bob&millis=0").body();
            assertThat(read.path("nodes").propertyNames()).containsExactlyElementsOf(sample.nodes());
            assertThat(read.findValuesAsString("orders")).containsExactly("200", "200", "200");

            assertRefused(sample.post("burst?queries=1001"), "from 1 to 1000");
            assertRefused(sample.post("burst?millis=long"), "whole number");
            assertRefused(sample.post("fan-out?user=mallory"), "no user named");
            assertRefused(sample.post("nodes/stop?node=db9"), "no node named");
            assertRefused(sample.post("nodes/stop"), "'node'");
            assertRefused(sample.post("nodes/fail-over?node=" + sample.nodes().get(0)), "It can: [stop]");
            assertRefused(sample.post("burst?kind=deletes"), "reads, writes");
            assertRefused(sample.post("burst?kind=invoices"), "postgres profile");

            assertRefused(sample.post("limits?perNode=0&perUser=2&maximum=9&enabled=true"), "max-pool-size-per-worker");
            assertRefused(sample.post("limits?perNode=2&perUser=2&maximum=1&enabled=true"), "maximum");
            assertThat(sample.get("actuator/exclusivepool")
                            .at("/pools/default/maximum")
                            .intValue())
                    .isEqualTo(48);
            assertThat(sample.get("actuator/realtimepool")
                            .path("maxPoolSizePerWorker")
                            .intValue())
                    .isEqualTo(8);

            cancelStopsQueriesOnTheServerAndCountsEveryCommit(sample);

            await().atMost(PATIENCE)
                    .until(() -> sample.get("actuator/exclusivepool")
                                    .at("/pools/default/current")
                                    .intValue()
                            == 3);

            assertThat(sample.post("burst?queries=1000&millis=1000").status()).isEqualTo(202);
            assertThat(sample.post("burst?queries=1000").status()).isEqualTo(429);
        }
    }

    private static void cancelStopsQueriesOnTheServerAndCountsEveryCommit(RunningSample sample) throws Exception {
        sample.post("burst?user=bob&kind=writes&queries=1000&millis=20");
        await().atMost(PATIENCE)
                .until(() -> sample.get("status").at("/queries/succeeded").intValue() > 20);
        sample.post("burst/cancel");
        JsonNode progress = await().atMost(PATIENCE)
                .until(
                        () -> sample.get("status").path("queries"),
                        now -> now.path("pending").intValue() == 0);
        assertThat(sample.post("fan-out?user=bob&millis=0").body().findValues("orders").stream()
                        .mapToInt(JsonNode::intValue)
                        .sum())
                .isEqualTo(600 + progress.path("succeeded").intValue());
    }

    @Test
    void aCancelEndsTheShardsSleep() throws Exception {
        H2Shards shards = new H2Shards();
        String url = "jdbc:h2:tcp://" + shards.actions().keySet().iterator().next() + "/sample";
        try (Connection connection = DriverManager.getConnection(url, "app", "app-secret");
                Statement statement = connection.createStatement()) {
            FutureTask<Boolean> sleep = new FutureTask<>(() -> statement.execute("SELECT pg_sleep(60)"));
            new Thread(sleep).start();
            await().atMost(PATIENCE).until(() -> {
                statement.cancel();
                return sleep.isDone();
            });
            assertThatThrownBy(sleep::get).hasMessageContaining("canceled");
        } finally {
            shards.destroy();
        }
    }

    @Test
    void aCancelTakesWaitingQueriesFirstAndSparesThoseThatMayHaveWritten() throws Exception {
        List<Task<Connection, ?>> tasks = new ArrayList<>();
        List<Integer> cancelled = new ArrayList<>();
        // It starts nothing by itself, and notes the order in which its tasks are cancelled.
        @SuppressWarnings("FutureReturnValueIgnored")
        BiFunction<Route, Task<Connection, ?>, CompletableFuture<?>> runner = (route, task) -> {
            int index = tasks.size();
            tasks.add(task);
            CompletableFuture<?> future = new CompletableFuture<>();
            future.whenComplete((result, failure) -> cancelled.add(index));
            return future;
        };
        Bursts bursts = new Bursts();
        AtomicInteger written = new AtomicInteger();
        Task<Connection, Integer> write = connection -> written.incrementAndGet();
        AtomicBoolean cancelNow = new AtomicBoolean();
        Task<Connection, Boolean> slowPart = connection -> {
            if (cancelNow.get()) {
                bursts.cancel();
            }
            return true;
        };
        bursts.start(List.of(Route.user("alice"), Route.user("bob")), new Bursts.Work(runner, slowPart, write), 50);

        // One query is past its slow part, and the cancel comes during another's.
        tasks.get(0).run(null);
        cancelNow.set(true);
        assertThatThrownBy(() -> tasks.get(50).run(null)).isInstanceOf(CancellationException.class);

        assertThat(cancelled).hasSize(99).endsWith(50).doesNotContain(0);
        assertThat(written).hasValue(1);
        assertThat(bursts.progress())
                .extracting(Bursts.Progress::pending, Bursts.Progress::cancelled)
                .containsExactly(1, 99);
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void withoutPostgresTheProfileSaysWhatToInstall(@TempDir Path empty, CapturedOutput output) {
        assertThatThrownBy(
                        () -> new RunningSample("--spring.profiles.active=postgres", "--sample.postgres-bin=" + empty))
                .hasMessageContaining("did not find them in " + empty);
        assertThat(output).contains("APPLICATION FAILED TO START", "apt install postgresql");
    }

    /** With slow logins one burst may end before the pool has grown. */
    private static void burstUntil(RunningSample sample, Callable<Boolean> grown) throws Exception {
        for (int bursts = 0; bursts < 10 && !grown.call(); bursts++) {
            assertThat(sample.post("burst?millis=200&queries=30").status()).isEqualTo(202);
            JsonNode progress = await().atMost(PATIENCE)
                    .until(
                            () -> sample.get("status").path("queries"),
                            now -> now.path("pending").intValue() == 0);
            assertThat(progress.path("succeeded").intValue())
                    .as(progress.toString())
                    .isEqualTo(4 * 30);
        }
    }

    private static List<Integer> peaks(RunningSample sample) throws Exception {
        JsonNode nodes = sample.get("actuator/realtimepool").path("nodes");
        return nodes.findValues("peak").stream().map(JsonNode::intValue).toList();
    }

    private static void assertRefused(RunningSample.Answer answer, String reason) {
        assertThat(answer.status()).isEqualTo(400);
        assertThat(answer.body().path("error").stringValue()).contains(reason);
    }
}
