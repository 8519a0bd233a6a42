package dev.exclusivepool.acceptance;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.testing.Server;
import example.shop.Shop;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.springframework.boot.SpringApplication;

/** An instance of the shop in a JVM of its own, which logs to a file under target. */
final class ShopProcess implements AutoCloseable {
    final int port = Server.freePort();

    private final ShopSite site;
    private final Path log;
    private final ProcessBuilder builder;
    private Process process;

    ShopProcess(ShopSite site, String name, String profile, String... settings) throws IOException {
        this.site = site;
        log = Path.of("target", name + ".log");
        Files.deleteIfExists(log);
        List<String> command = new ArrayList<>(List.of(
                OutsideBuild.JAVA,
                "-Xmx300m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                getClass().getName()));
        command.addAll(List.of(site.arguments(profile, port, settings)));
        builder = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(Redirect.appendTo(log.toFile()));
        builder.environment().put("CLASSPATH", System.getProperty("java.class.path"));
        process = builder.start();
    }

    /** Ends with its input, and so with the test's JVM. */
    public static void main(String[] arguments) throws IOException {
        SpringApplication.run(Shop.class, arguments);
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }

    void awaitServing() {
        await().atMost(3, MINUTES).until(() -> {
            assertThat(process.isAlive()).as("the instance runs; see %s", log).isTrue();
            return site.get(port, ShopSite.ADMIN, "/actuator/realtimepool").ok();
        });
    }

    void kill() throws InterruptedException {
        process.destroyForcibly().waitFor();
    }

    void startAgain() throws IOException {
        process = builder.start();
        awaitServing();
    }

    void pause(long millis) throws IOException, InterruptedException {
        signal("STOP");
        try {
            Thread.sleep(millis);
        } finally {
            signal("CONT");
        }
    }

    private void signal(String name) throws IOException, InterruptedException {
        assertThat(new ProcessBuilder("sh", "-c", "kill -s " + name + " " + process.pid())
                        .start()
                        .waitFor())
                .isZero();
    }

    @Override
    public void close() {
        process.destroyForcibly();
    }
}
