package dev.exclusivepool.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.io.BufferedReader;
import java.io.IOException;
import java.net.BindException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.opentest4j.TestAbortedException;

/** Every other test believes the kit's counts and faults, so they are checked first. */
class TestKitTest {
    @ParameterizedTest
    @ValueSource(strings = {"PostgreSQL", "MariaDB", "MySQL"})
    void aSqlServerChecksPasswordsCountsSessionsAndKeepsItsData(String kind) throws Exception {
        try (SqlServer server = switch (kind) {
            case "MariaDB" -> MariaDbServer.start();
            case "MySQL" -> MySqlServer.start();
            default -> PostgresServer.start();
        }) {
            server.createUser("alice", "it's \\ secret");
            server.execute("create table t (n int)");
            assertThatThrownBy(() -> DriverManager.getConnection(server.url(), "alice", "wrong"))
                    .isInstanceOf(SQLException.class);

            try (Connection alice = DriverManager.getConnection(server.url(), "alice", "it's \\ secret")) {
                alice.createStatement().execute("insert into t values (7)");
                await().until(() -> server.connections() == 1);
                assertThat(server.connections("alice")).isOne();
                assertThat(server.connections("bob")).isZero();
                // MariaDB answers a statement before it takes it off its list.
                await().until(() -> server.running("insert") == 0);
                server.killSessions();
                assertThat(alice.isValid(5)).isFalse();
            }

            server.stop();
            assertThat(server.isRunning()).isFalse();
            server.restart();
            assertThat(server.query("select n from t")).containsExactly("7");
        }
    }

    @Test
    void theRelayCountsExactlyAndBreaksOnRequest() throws Exception {
        try (RedisServer redis = RedisServer.start();
                Relay relay = Relay.to(redis)) {
            for (int i = 0; i < 100; i++) {
                try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), relay.port())) {
                    assertThat(ping(socket)).isEqualTo("+PONG\r\n");
                }
            }
            assertThat(relay.peak()).isOne();
            assertThat(relay.accepted()).isEqualTo(100);
            assertThat(relay.roundTrips()).isEqualTo(100);
            assertThat(relay.open()).isZero();

            try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), relay.port())) {
                relay.silence();
                socket.setSoTimeout(100);
                assertThatThrownBy(() -> ping(socket)).isInstanceOf(SocketTimeoutException.class);
                relay.restore();
                socket.setSoTimeout(30_000);
                assertThat(socket.getInputStream().readNBytes(7)).asString().isEqualTo("+PONG\r\n");
                relay.cut();
                assertThatThrownBy(() -> ping(socket)).isInstanceOf(IOException.class);
            }

            relay.hangNextLogins(1);
            try (Socket hung = new Socket(InetAddress.getLoopbackAddress(), relay.port());
                    Socket next = new Socket(InetAddress.getLoopbackAddress(), relay.port())) {
                hung.setSoTimeout(100);
                assertThatThrownBy(() -> ping(hung)).isInstanceOf(SocketTimeoutException.class);
                assertThat(ping(next)).isEqualTo("+PONG\r\n");
                assertThat(relay.peak()).isEqualTo(2);
            }

            relay.refuse();
            assertThatThrownBy(() -> {
                        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), relay.port())) {
                            ping(socket);
                        }
                    })
                    .isInstanceOf(IOException.class);
        }
    }

    @Test
    void aKilledJvmLeavesNoServerAndNoFiles() throws Exception {
        Programs.require("redis-server", "redis-server");
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        Process jvm = new ProcessBuilder(java, "-cp", System.getProperty("java.class.path"), Careless.class.getName())
                .start();
        try (BufferedReader output = jvm.inputReader()) {
            Path folder = Path.of(output.readLine());
            var children = jvm.children().toList();
            assertThat(children).hasSize(2);

            jvm.toHandle().destroyForcibly();

            await().atMost(30, TimeUnit.SECONDS).until(() -> !Files.exists(folder));
            // A process that has ended has no command, even before it is reaped.
            await().until(() ->
                    children.stream().allMatch(child -> child.info().command().isEmpty()));
        } finally {
            jvm.destroyForcibly();
        }
    }

    @Test
    void aFreePortIsClaimedAgainstOtherJvms() throws IOException {
        int port = Server.freePort();
        new ServerSocket(port, 1, InetAddress.getLoopbackAddress()).close();
        assertThatThrownBy(() -> new DatagramSocket(port, InetAddress.getLoopbackAddress()).close())
                .isInstanceOf(BindException.class);
    }

    @Test
    void aMissingServerFailsInCi() {
        assertThat(Programs.missing("postgres", "postgresql", true))
                .isNotInstanceOf(TestAbortedException.class)
                .hasMessageContaining("Debian package postgresql");
    }

    private static String ping(Socket socket) throws IOException {
        socket.getOutputStream().write("PING\r\n".getBytes(StandardCharsets.US_ASCII));
        return new String(socket.getInputStream().readNBytes(7), StandardCharsets.US_ASCII);
    }

    /** Starts a server and never closes it. */
    public static final class Careless {
        public static void main(String[] args) throws IOException {
            System.out.println(RedisServer.start().folder);
            System.in.readAllBytes();
        }

        private Careless() {}
    }
}
