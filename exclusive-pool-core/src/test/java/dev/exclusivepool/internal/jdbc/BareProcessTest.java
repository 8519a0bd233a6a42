package dev.exclusivepool.internal.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Server;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.slf4j.Logger;

/** The pool in a process that lacks something: the other drivers, or file descriptors. */
class BareProcessTest {
    private static List<URL> classPathWith(Class<?> driver) {
        return Stream.of(BareProcessTest.class, JdbcPool.class, Logger.class, driver)
                .map(type -> type.getProtectionDomain().getCodeSource().getLocation())
                .toList();
    }

    @Test
    void eachDriverWorksWithoutTheOthers() throws Exception {
        try (PostgresServer postgres = PostgresServer.start();
                MariaDbServer mariaDb = MariaDbServer.start()) {
            postgres.createUser("app", "secret");
            mariaDb.createUser("app", "secret");
            useAlone(org.h2.Driver.class, "jdbc:h2:mem:alone");
            useAlone(org.postgresql.Driver.class, postgres.url());
            useAlone(org.mariadb.jdbc.Driver.class, mariaDb.url());
            useAlone(org.mariadb.jdbc.Driver.class, mariaDb.url().replace("mariadb", "mysql") + "?permitMysqlScheme");
            useAlone(com.mysql.cj.jdbc.Driver.class, mariaDb.url().replace("mariadb", "mysql"));
        }
    }

    @SuppressWarnings("unchecked")
    private static void useAlone(Class<?> driver, String url) throws Exception {
        Thread thread = Thread.currentThread();
        ClassLoader before = thread.getContextClassLoader();
        try (URLClassLoader loader =
                new URLClassLoader(classPathWith(driver).toArray(URL[]::new), ClassLoader.getPlatformClassLoader())) {
            thread.setContextClassLoader(loader);
            Object user =
                    loader.loadClass(User.class.getName()).getConstructor().newInstance();
            assertThat(((BiFunction<String, String, String>) user).apply(driver.getName(), url))
                    .as(url)
                    .isEqualTo("one");
        } finally {
            thread.setContextClassLoader(before);
        }
    }

    public static final class User implements BiFunction<String, String, String> {
        @Override
        public String apply(String driver, String url) {
            try (ExclusiveDataSource pool = ExclusiveDataSource.builder(url)
                            .driverClassName(driver)
                            .build(PoolSettings.builder()
                                    .defaultUser("app", "secret")
                                    .count(1)
                                    .build());
                    Connection connection = pool.getConnection()) {
                // So that the return resets the session.
                connection.unwrap(Connection.class);
                ResultSet row = connection.createStatement().executeQuery("select 1 as \"one\"");
                return row.getMetaData().getColumnLabel(1);
            } catch (SQLException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    @Test
    void withoutFileDescriptorsTheCauseIsNamedAndTheNodeIsNotBlamed() throws Exception {
        String classPath = classPathWith(org.postgresql.Driver.class).stream()
                .map(url -> Path.of(java.net.URI.create(url.toString())).toString())
                .collect(Collectors.joining(File.pathSeparator));
        Process child = new ProcessBuilder(
                        "sh",
                        "-c",
                        "ulimit -n 100 && exec \"$@\"",
                        "sh",
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        classPath,
                        Starved.class.getName(),
                        Server.HOST + ":" + Server.freePort())
                .redirectErrorStream(true)
                .start();
        try {
            assertThat(new String(child.getInputStream().readAllBytes(), UTF_8))
                    .containsSubsequence("DOWN", "NO_RESOURCES", "Too many open files");
        } finally {
            child.destroyForcibly();
        }
    }

    /** Logs in to a closed port, first as usual and then with every descriptor taken. */
    static final class Starved {
        private Starved() {}

        public static void main(String[] arguments) {
            Endpoint endpoint =
                    new Endpoint("jdbc:postgresql://" + arguments[0] + "/app", null, Map.of(), new HashSet<>());
            Credentials credentials = new Credentials("app", "secret");
            Login login = new Login(
                    arguments[0], "app", credentials, null, false, Duration.ofSeconds(30), () -> null, () -> {});
            List<SocketChannel> taken = new ArrayList<>();
            for (int round = 0; round < 2; round++) {
                try (Connection ignored = endpoint.connect(login.node(), credentials, false, login.timeout())) {
                    System.out.println("connected");
                } catch (SQLException e) {
                    LoginFailure failure = LoginFailure.of(e, new JdbcUrl(endpoint.given), login);
                    System.out.println(failure.refusal.name());
                    System.out.println(failure.getMessage());
                }
                try {
                    while (taken.size() < 100) {
                        taken.add(SocketChannel.open());
                    }
                } catch (IOException full) {
                    System.out.println("all taken");
                }
            }
        }
    }
}
