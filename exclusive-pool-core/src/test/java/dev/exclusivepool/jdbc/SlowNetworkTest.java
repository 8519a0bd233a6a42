package dev.exclusivepool.jdbc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.testing.PostgresServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Test;

class SlowNetworkTest {
    /** A login takes at least three, and so longer than the login timeout. */
    private static final Duration ROUND_TRIP = Duration.ofMillis(700);

    @Test
    void aLoginOutlastsItsTimeoutWhileTheServerKeepsAnswering() throws Exception {
        ExecutorService threads = Executors.newCachedThreadPool();
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (PostgresServer server = PostgresServer.start();
                ServerSocket slow = new ServerSocket(0, 8, loopback)) {
            server.createUser("app", "secret");
            var unused = threads.submit(() -> {
                while (true) {
                    Socket client = slow.accept();
                    Socket upstream = new Socket(loopback, server.port());
                    threads.execute(() -> forward(client, upstream, ROUND_TRIP));
                    threads.execute(() -> forward(upstream, client, Duration.ZERO));
                }
            });
            PoolSettings settings = PoolSettings.builder()
                    .defaultUser("app", "secret")
                    .count(1)
                    .loginTimeout(Duration.ofSeconds(2))
                    .build();
            try (ExclusiveDataSource pool = ExclusiveDataSource.builder(server.url("127.0.0.1:" + slow.getLocalPort()))
                    .build(settings)) {
                assertThat(Sql.ask(pool, "select 1")).isEqualTo("1");
                assertThat(pool.pool().statistics().failedOpens()).isZero();
                assertThat(pool.pool().nodes().values()).noneMatch(node -> node.state() == NodeStatus.State.DOWN);
            }
        } finally {
            threads.shutdownNow();
        }
    }

    private static void forward(Socket from, Socket to, Duration delay) {
        byte[] buffer = new byte[65_536];
        try (from;
                to) {
            for (int count; (count = from.getInputStream().read(buffer)) > 0; ) {
                Thread.sleep(delay.toMillis());
                to.getOutputStream().write(buffer, 0, count);
            }
        } catch (IOException | InterruptedException e) {
            // Either side has hung up.
        }
    }
}
