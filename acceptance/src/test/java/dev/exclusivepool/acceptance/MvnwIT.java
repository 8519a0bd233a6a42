package dev.exclusivepool.acceptance;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import dev.exclusivepool.testing.Programs;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MvnwIT {
    private final AtomicInteger downloads = new AtomicInteger();
    private HttpServer mirror;

    @TempDir
    Path folder;

    @BeforeEach
    void startMirror() throws IOException {
        byte[] archive = Files.readAllBytes(Project.ROOT.resolve("acceptance/target/maven.tar.gz"));
        byte[] damaged = archive.clone();
        damaged[damaged.length / 2] ^= 1;
        mirror = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        Map.of("/good", archive, "/damaged", damaged)
                .forEach((path, body) -> mirror.createContext(path, exchange -> {
                    try (exchange) {
                        downloads.incrementAndGet();
                        exchange.sendResponseHeaders(200, body.length);
                        exchange.getResponseBody().write(body);
                    }
                }));
        mirror.start();
    }

    @AfterEach
    void stopMirror() {
        mirror.stop(0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"3.8.1", "3.9.9", "3.10.0", "4.0.0-rc-5"})
    void runsAnInstalledMavenThatIsRecentEnough(String version) throws Exception {
        install("echo 'Apache Maven " + version + "'; printf '<%s>' \"$@\"");

        assertThat(mvnw("/good", 0, "verify", "-Dname=two words")).endsWith("<verify><-Dname=two words>");
        assertThat(downloads).hasValue(0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"echo 'Apache Maven 3.6.3'", "exit 127"})
    void otherwiseFetchesThePinnedOneOnce(String installed) throws Exception {
        Programs.require("curl", "curl");
        install(installed);

        assertThat(mvnw("/good", 0, "--version")).contains("Apache Maven 3.9.16");
        assertThat(mvnw("/good", 0, "--version")).contains("Apache Maven 3.9.16");
        assertThat(downloads).hasValue(1);
        assertThat(cache().toFile().list()).containsExactly("apache-maven-3.9.16");
    }

    @Test
    void keepsNothingOfADamagedOrMissingArchive() throws Exception {
        Programs.require("curl", "curl");
        install("exit 127");

        assertThat(mvnw("/damaged", 1, "--version")).contains("wrong checksum");
        assertThat(mvnw("/missing", 1, "--version")).contains("404", "MVNW_URL");
        assertThat(cache()).isEmptyDirectory();
    }

    private Path cache() {
        return folder.resolve("my cache");
    }

    /** Stands first on the PATH, and so hides the machine's own Maven. */
    private void install(String script) throws IOException {
        Files.setPosixFilePermissions(
                Files.writeString(folder.resolve("mvn"), "#!/bin/sh\n" + script),
                PosixFilePermissions.fromString("rwx------"));
    }

    private String mvnw(String archive, int exitCode, String... args) throws Exception {
        ProcessBuilder builder =
                new ProcessBuilder(args).directory(folder.toFile()).redirectErrorStream(true);
        builder.command().add(0, Project.ROOT.resolve("mvnw").toString());
        builder.environment()
                .putAll(Map.of(
                        "PATH",
                        folder + ":" + System.getenv("PATH"),
                        "MVNW_HOME",
                        cache().toString(),
                        "MVNW_URL",
                        "http://127.0.0.1:" + mirror.getAddress().getPort() + archive,
                        "no_proxy",
                        "127.0.0.1"));
        Process process = builder.start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(output).isEqualTo(exitCode);
        return output;
    }
}
