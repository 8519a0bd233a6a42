package dev.exclusivepool.boot.tenant;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Route;
import dev.exclusivepool.boot.TestApp;
import dev.exclusivepool.boot.actuate.ExclusivePoolHealthAutoConfiguration;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import jakarta.servlet.http.HttpServletResponse;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** On a real Tomcat. The test holds the one connection that a user may have, so that user's requests must wait. */
class FloodTest {
    private static final String TENANTS = "exclusive.pool.shared-login.setting=tenant";

    private static ConfigurableApplicationContext start(String... properties) {
        return Apps.web(Work.class, Handled.class, Background.class)
                .properties(
                        "exclusive.pool.url=jdbc:h2:mem:;INIT=create table if not exists notes (id int)",
                        "server.tomcat.threads.max=20",
                        "realtime.pool.max-pool-size-per-user-per-worker=1")
                .properties(properties)
                .run();
    }

    /** In a task, whose wait for the connection is not bound by the tests' short connection timeout. */
    private static AutoCloseable hold(Route route, ApplicationContext app) {
        CompletableFuture<Boolean> held = new CompletableFuture<>();
        CompletableFuture<Boolean> released = new CompletableFuture<>();
        CompletableFuture<Boolean> task = TestApp.pool(app).submit(route, c -> held.complete(true) && released.join());
        CompletableFuture.anyOf(held, task).join();
        return () -> released.complete(true);
    }

    private static CompletableFuture<HttpResponse<String>> get(ApplicationContext app, String path) {
        return Apps.HTTP.sendAsync(Apps.request(app, path).build(), BodyHandlers.ofString());
    }

    @Test
    void aFloodLeavesThreadsForOtherUsers() throws Exception {
        try (ConfigurableApplicationContext app = start(TENANTS, "exclusive.pool.connection-timeout=5m")) {
            List<CompletableFuture<HttpResponse<String>>> flood;
            try (AutoCloseable ignored = hold(Route.user("noisy"), app)) {
                flood = Stream.generate(() -> get(app, "/as/noisy")).limit(40).toList();
                await().atMost(Duration.ofMinutes(1))
                        .until(() ->
                                flood.stream().filter(CompletableFuture::isDone).count() == 30);

                assertThat(get(app, "/as/quiet").get().body()).isEqualTo("done");
            }

            List<HttpResponse<String>> answers =
                    flood.stream().map(CompletableFuture::join).toList();
            long served = answers.stream()
                    .filter(answer -> answer.statusCode() == 200)
                    .count();
            // If the quiet user had to wait for a moment, one more of the flood made room for it.
            assertThat(served).isBetween(9L, 10L);
            assertThat(answers).filteredOn(answer -> answer.statusCode() != 200).allSatisfy(FloodTest::isUnavailable);
            assertThat(app.getBean(ExclusiveDataSource.class)
                            .pool()
                            .statistics()
                            .overloadRefusals())
                    .isEqualTo(40 - served);
        }
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void aTimeoutIsA503UnlessTheApplicationHandlesItAndIsLoggedEitherWay(CapturedOutput output) throws Exception {
        try (ConfigurableApplicationContext app = start(
                        TENANTS, "exclusive.pool.connection-timeout=250ms", "exclusive.pool.users=noisy,quiet,other");
                AutoCloseable ignored = hold(Route.user("noisy"), app)) {
            assertThat(get(app, "/handled/noisy").get().statusCode()).isEqualTo(429);
            await().untilAsserted(() -> assertThat(output)
                    .containsOnlyOnce(
                            "Refused 1 request for CONNECTION_TIMEOUT. The latest got status 429: Pool 'default'"));
            isUnavailable(get(app, "/as/noisy").get());
            isUnavailable(refusedAfter(app, "read"));
            isUnavailable(refusedAfter(app, "rollback"));
            assertThat(List.of(
                            refusedAfter(app, "write"),
                            refusedAfter(app, "commit"),
                            refusedAfter(app, "task"),
                            refusedAfter(app, "async"),
                            get(app, "/each").get(),
                            get(app, "/later/noisy").get()))
                    .allSatisfy(answer -> {
                        assertThat(answer.statusCode()).isEqualTo(503);
                        assertThat(answer.headers().firstValue("Retry-After")).isEmpty();
                    });
        }
    }

    @Test
    void aTenantWhoseMigrationFailedGets503AndShowsInHealth(@TempDir Path scripts) throws Exception {
        Files.writeString(
                scripts.resolve("V1__fails_for_b.sql"), "select 1 / case current_schema when 's_b' then 0 else 1 end");
        try (ConfigurableApplicationContext app = Apps.web(Work.class, Background.class, WithHealth.class)
                .properties(
                        "exclusive.pool.url=jdbc:h2:mem:",
                        "exclusive.pool.shared-login.schema=s_{user}",
                        "exclusive.pool.users=a,b",
                        "exclusive.pool.tenants.migrations=filesystem:" + scripts)
                .run()) {
            assertThat(get(app, "/as/a").get().body()).isEqualTo("done");
            HttpResponse<String> refused = get(app, "/as/b").get();
            assertThat(refused.statusCode()).isEqualTo(503);
            assertThat(refused.headers().firstValue("Retry-After")).isEmpty();
            assertThat(app.getBean("tenantsHealthIndicator", HealthIndicator.class)
                            .health())
                    .isEqualTo(
                            Health.up().withDetail("unavailable", List.of("b")).build());
        }
    }

    @Test
    void anApplicationWithOneUserKeepsItsOwnErrors() throws Exception {
        try (ConfigurableApplicationContext app = start("exclusive.pool.connection-timeout=250ms");
                AutoCloseable ignored = hold(Route.open(), app)) {
            assertThat(get(app, "/as/default").get().statusCode()).isEqualTo(500);
        }
    }

    /** On a busy machine, the short timeout may refuse the step itself. */
    private static HttpResponse<String> refusedAfter(ApplicationContext app, String step) {
        return await().pollDelay(Duration.ZERO)
                .until(
                        () -> get(app, "/after/" + step + "/noisy").get(),
                        answer -> answer.headers().firstValue("Step").isPresent());
    }

    private static void isUnavailable(HttpResponse<String> answer) {
        assertThat(answer.statusCode()).isEqualTo(503);
        assertThat(answer.headers().firstValue("Retry-After")).hasValue("1");
    }

    @ImportAutoConfiguration(ExclusivePoolHealthAutoConfiguration.class)
    static class WithHealth {}

    @EnableAsync
    static class Background {
        @Async
        public void start() {}
    }

    @RestController
    record Work(JdbcClient jdbc, ExclusiveDataSource source, Background background, Tenants tenants) {
        @GetMapping("/as/{user}")
        String run(@PathVariable String user) {
            return Route.user(user)
                    .call(() -> jdbc.sql("select 'done'").query(String.class).single());
        }

        @GetMapping("/after/{step}/{user}")
        String after(@PathVariable String step, @PathVariable String user, HttpServletResponse response)
                throws SQLException {
            try (Connection connection = Route.user("quiet").call(source::getConnection);
                    Statement statement = connection.createStatement()) {
                boolean inTransaction = step.equals("commit") || step.equals("rollback");
                connection.setAutoCommit(!inTransaction);
                statement.execute(inTransaction || step.equals("write") ? "insert into notes values (1)" : "select 1");
                switch (step) {
                    case "commit" -> connection.commit();
                    case "rollback" -> connection.rollback();
                    case "task" ->
                        source.pool().submit(Route.user("other"), c -> true).join();
                    case "async" -> background.start();
                    default -> {}
                }
            }
            response.setHeader("Step", "done");
            return run(user);
        }

        @GetMapping("/each")
        void each() {
            tenants.forEach(name -> jdbc.sql("insert into notes values (1)").update());
        }

        @GetMapping("/later/{user}")
        CompletableFuture<String> later(@PathVariable String user) {
            return CompletableFuture.supplyAsync(() -> run(user));
        }
    }

    @RestController
    record Handled(Work work) {
        @GetMapping("/handled/{user}")
        String run(@PathVariable String user) {
            return work.run(user);
        }

        @ExceptionHandler(Exception.class)
        @ResponseStatus(HttpStatus.TOO_MANY_REQUESTS)
        String busy() {
            return "busy";
        }
    }
}
