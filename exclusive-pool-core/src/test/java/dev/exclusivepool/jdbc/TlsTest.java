package dev.exclusivepool.jdbc;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Programs;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.SqlServer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.SQLException;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The drivers lay TLS over the pool's own socket. */
class TlsTest {
    @TempDir
    private static Path folder;

    private static Path key;
    private static Path certificate;

    @BeforeAll
    static void makeCertificate() throws Exception {
        key = folder.resolve("key.pem");
        certificate = folder.resolve("certificate.pem");
        Process openssl = new ProcessBuilder(
                        Programs.require("openssl", "openssl").toString(),
                        "req",
                        "-x509",
                        "-nodes",
                        "-newkey",
                        "rsa:2048",
                        "-subj",
                        "/CN=test",
                        "-keyout",
                        key.toString(),
                        "-out",
                        certificate.toString())
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        assertThat(openssl.waitFor()).isZero();
        // The servers may run as another user.
        Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwxr-xr-x"));
        Files.setPosixFilePermissions(key, PosixFilePermissions.fromString("rw-r--r--"));
    }

    @Test
    void postgres() throws Exception {
        try (PostgresServer server = PostgresServer.start()) {
            // The server insists on a key that only it can read.
            server.execute(
                    "copy (select 1 where false) to program 'install -m 600 " + key + " server.key'",
                    "alter system set ssl_cert_file = '" + certificate + "'",
                    "alter system set ssl = on",
                    "select pg_reload_conf()");
            await().until(() -> server.query("show ssl").contains("on"));
            exercise(server, "sslmode", "require", "select pg_sleep(60)");
        }
    }

    @Test
    void mariaDb() throws Exception {
        try (MariaDbServer server = MariaDbServer.start("ssl_cert=" + certificate, "ssl_key=" + key)) {
            exercise(server, "sslMode", "trust", "select sum(sleep(1)) from seq_1_to_60");
        }
    }

    private static void exercise(SqlServer server, String option, String mode, String slowQuery) throws SQLException {
        server.createUser("app", "secret");
        PoolSettings settings =
                PoolSettings.builder().defaultUser("app", "secret").count(1).build();
        try (Relay relay = Relay.to(server);
                ExclusiveDataSource pool = ExclusiveDataSource.builder(server.url(relay.node()))
                        .property(option, mode)
                        .build(settings)) {
            run(pool, "set session transaction isolation level serializable");
            assertThat(ask(pool, "select repeat('a', 300000)")).hasSize(300_000);
            assertThat(relay.accepted()).isOne();

            server.killSessions();
            await().until(() -> relay.open() == 0 || relay.accepted() > 1);
            assertThat(ask(pool, "select 1")).isEqualTo("1");

            assertThatThrownBy(() -> pool.pool().execute(connection -> ask(connection, slowQuery), ofSeconds(1)))
                    .isInstanceOf(PoolException.class);
            await().until(() -> server.running(slowQuery) == 0);
        }
        await().until(() -> server.connections() == 0);
    }
}
