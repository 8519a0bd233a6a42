package dev.exclusivepool.benchmarks;

import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.PostgresServer;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.atomic.LongAdder;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** One tenant with a cap of 4 keeps 400 requests of 100 ms going against Tomcat's 200 threads. Another sends a few. */
public final class FloodBenchmark {
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private FloodBenchmark() {}

    public static void main(String[] args) throws Exception {
        Options options = new Options(args, "--seconds=10", "--flood=400", "--network=false", Network.OPTION);
        Table table = new Table(
                "`max-blocked-callers`",
                "The other tenant's p95, ms",
                "Liveness p95, ms",
                "Flood's requests served a second",
                "Refused");
        try (PostgresServer server = PostgresServer.start();
                Network network = new Network(options)) {
            server.createUser("app", "app-secret");
            String url = options.flag("network") ? server.url(network.node(server)) : server.url();
            measure(table, "no limit", url, options, "exclusive.pool.max-blocked-callers=1000000");
            measure(table, "default", url, options);
        }
        System.out.println(table);
    }

    private static void measure(Table table, String name, String url, Options options, String... settings)
            throws Exception {
        try (ConfigurableApplicationContext app = Applications.of(Application.class, true)
                .properties(
                        Applications.WITHOUT_JPA,
                        "exclusive.pool.url=" + url,
                        "exclusive.pool.user-id=app",
                        "exclusive.pool.password=app-secret",
                        "exclusive.pool.shared-login.setting=app.tenant",
                        "realtime.pool.max-pool-size-per-user-per-worker=4")
                .properties(settings)
                .run()) {
            String base = "http://127.0.0.1:" + app.getEnvironment().getProperty("local.server.port");
            // Counted over the whole run, since the flood's calls last longer than the measured period.
            LongAdder served = new LongAdder();
            long start = System.nanoTime();
            Clients.Result result = new Clients()
                    .looping("noisy", options.number("flood"), () -> {
                        int status = untilServed(base + "/work/noisy");
                        served.increment();
                        return status;
                    })
                    .every(Duration.ofMillis(150), "quiet", () -> untilServed(base + "/work/quiet"))
                    .every(Duration.ofMillis(150), "live", () -> untilServed(base + "/actuator/health/liveness"))
                    .run(4, options.number("seconds"));
            table.row(
                    name,
                    group(result, "quiet").percentileMillis(95),
                    group(result, "live").percentileMillis(95),
                    Math.round(served.sum() * 1e9 / (System.nanoTime() - start)),
                    app.getBean(ExclusiveDataSource.class).pool().statistics().overloadRefusals());
        }
    }

    private static Clients.Calls group(Clients.Result result, String name) {
        return Objects.requireNonNull(result.groups().get(name));
    }

    /** Tries again as a 503's Retry-After says, so a refusal shows as a second of latency. */
    private static int untilServed(String url) throws IOException, InterruptedException {
        HttpRequest request = HttpRequest.newBuilder(URI.create(url)).build();
        int status;
        while ((status = HTTP.send(request, BodyHandlers.discarding()).statusCode()) == 503) {
            Thread.sleep(1000);
        }
        if (status != 200) {
            throw new IOException(url + " answered " + status);
        }
        return status;
    }

    @EnableAutoConfiguration
    @RestController
    static class Application {
        private final JdbcTemplate jdbc;

        Application(JdbcTemplate jdbc) {
            this.jdbc = jdbc;
        }

        @GetMapping("/work/{tenant}")
        void work(@PathVariable("tenant") String tenant) {
            Route.user(tenant).run(() -> jdbc.execute("select pg_sleep(0.1)"));
        }
    }
}
