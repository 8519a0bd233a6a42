package dev.exclusivepool.sample;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ScriptUtils;
import org.springframework.util.FileSystemUtils;

/** A PostgreSQL primary and two streaming standbys on loopback, known here by their ports. Nothing of them is kept. */
final class PostgresCluster implements Servers {
    /** A standby tries each port until it finds the primary, so it follows a promotion by itself. */
    private static final String SETTINGS = """
            listen_addresses = '127.0.0.1'
            unix_socket_directories = ''
            max_connections = 120
            shared_buffers = 16MB
            fsync = off
            wal_keep_size = 64MB
            wal_retrieve_retry_interval = 200ms
            primary_conninfo = 'host=127.0.0.1,127.0.0.1,127.0.0.1 port=%s user=postgres target_session_attrs=primary'
            """;

    private static final String STRANDED =
            "It missed two promotions and cannot catch up. Stop it and start it for a fresh copy.";

    private final PostgresPrograms programs;
    private final SortedSet<Integer> ports = new TreeSet<>();
    private final Set<Integer> running = ConcurrentHashMap.newKeySet();
    private final Set<Integer> paused = ConcurrentHashMap.newKeySet();
    /** The paused standbys that have missed a promotion. */
    private final Set<Integer> passedOver = ConcurrentHashMap.newKeySet();
    /** Those that have missed two. The second promoted a fresh copy, which lacks the log that they need. */
    private final Set<Integer> stranded = ConcurrentHashMap.newKeySet();

    private volatile int primary;

    PostgresCluster(PostgresPrograms programs) throws IOException, SQLException {
        this.programs = programs;
        try {
            while (ports.size() < 3) {
                ports.add(Ports.claim());
            }
            primary = ports.first();
            createPrimary();
            for (int standby : ports.tailSet(primary + 1)) {
                startStandby(standby);
            }
        } catch (IOException | SQLException | RuntimeException e) {
            programs.close();
            throw e;
        }
    }

    @Override
    public Map<String, List<String>> actions() {
        Map<String, List<String>> actions = new TreeMap<>();
        ports.forEach(port -> actions.put(HOST + ":" + port, actions(port)));
        return actions;
    }

    @Override
    public Map<String, String> hints() {
        return stranded.stream().collect(toMap(port -> HOST + ":" + port, port -> STRANDED));
    }

    private List<String> actions(int port) {
        if (port == primary) {
            return List.of("fail-over");
        }
        return running.contains(port) ? List.of("stop", paused.contains(port) ? "resume" : "pause") : List.of("start");
    }

    @Override
    public synchronized void perform(String action, String node) throws IOException, SQLException {
        requireAction(action, node);
        int port = Integer.parseInt(node.substring(HOST.length() + 1));
        switch (action) {
            case "start" -> startStandby(port);
            case "stop" -> stop(port);
            case "pause" -> {
                finds(port, "SELECT pg_wal_replay_pause()");
                paused.add(port);
            }
            case "resume" -> {
                finds(port, "SELECT pg_wal_replay_resume()");
                paused.remove(port);
                passedOver.remove(port);
            }
            default -> failOver();
        }
    }

    @Override
    public synchronized void destroy() throws IOException {
        programs.close();
    }

    /** A primary that stops in order first sends everything to the standbys that follow it, so no write is lost. */
    private void failOver() throws IOException, SQLException {
        for (int port : ports) {
            if (running.contains(port)
                    && !passedOver.contains(port)
                    && finds(port, "SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming'")) {
                stop(primary);
                programs.run("pg_ctl", "promote", "--pgdata=" + data(port));
                forget(port);
                paused.stream().filter(passedOver::contains).forEach(stranded::add);
                passedOver.addAll(paused);
                primary = port;
                return;
            }
        }
        throw new IllegalArgumentException("No standby is following the primary. Start or resume one first.");
    }

    private void createPrimary() throws IOException, SQLException {
        Path password = Files.writeString(programs.folder.resolve("password"), programs.password);
        // The folder keeps others out, and its owner may be another account than this one.
        Files.setPosixFilePermissions(password, PosixFilePermissions.fromString("rw-r--r--"));
        programs.run(
                "initdb",
                "--pgdata=" + data(primary),
                "--username=postgres",
                "--pwfile=" + password,
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                "--wal-segsize=1",
                "--no-sync");
        Files.writeString(
                data(primary).resolve("postgresql.conf"),
                SETTINGS.formatted(ports.stream().map(String::valueOf).collect(joining(","))),
                StandardOpenOption.APPEND);
        start(primary);
        try (Connection connection = connect(primary)) {
            ScriptUtils.executeSqlScript(connection, new ClassPathResource("postgres.sql"));
        }
    }

    /** From a fresh copy of the primary, which is right also for a former primary and after any time away. */
    private void startStandby(int port) throws IOException {
        FileSystemUtils.deleteRecursively(data(port));
        programs.run(
                "pg_basebackup",
                "--pgdata=" + data(port),
                "--host=" + HOST,
                "--port=" + primary,
                "--username=postgres",
                "--checkpoint=fast",
                "--no-sync");
        Path signal = Files.createFile(data(port).resolve("standby.signal"));
        Files.setOwner(signal, Files.getOwner(data(port)));
        start(port);
    }

    private void start(int port) throws IOException {
        Path log = programs.folder.resolve(port + ".log");
        try {
            programs.run("pg_ctl", "start", "--pgdata=" + data(port), "--log=" + log, "--options=-p " + port);
        } catch (IOException e) {
            throw new IOException("PostgreSQL did not start on port " + port + ": " + Files.readString(log), e);
        }
        running.add(port);
    }

    private void stop(int port) throws IOException {
        programs.run("pg_ctl", "stop", "--pgdata=" + data(port), "--mode=fast");
        running.remove(port);
        forget(port);
    }

    private void forget(int port) {
        List.of(paused, passedOver, stranded).forEach(standbys -> standbys.remove(port));
    }

    /** Runs a query as the superuser, outside the pool, and says whether it gave a row. */
    private boolean finds(int port, String query) throws SQLException {
        try (Connection connection = connect(port);
                Statement statement = connection.createStatement()) {
            return statement.executeQuery(query).next();
        }
    }

    private Connection connect(int port) throws SQLException {
        return DriverManager.getConnection(
                "jdbc:postgresql://" + HOST + ":" + port + "/postgres", "postgres", programs.password);
    }

    private Path data(int port) {
        return programs.folder.resolve(String.valueOf(port));
    }
}
