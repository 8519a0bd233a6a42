package dev.exclusivepool.testing;

import static dev.exclusivepool.testing.Workspace.unchecked;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** PostgreSQL with SCRAM logins. */
public final class PostgresServer extends SqlServer {
    private static final List<String> DEFAULTS = List.of(
            "listen_addresses=" + HOST,
            "unix_socket_directories=",
            "max_connections=200",
            "shared_buffers=32MB",
            "fsync=off",
            "full_page_writes=off",
            "autovacuum=off",
            "jit=off");

    private static @Nullable Path template;

    private final Path postgres;
    private final List<String> settings;

    private PostgresServer(Path postgres, List<String> settings) {
        super("postgresql", "database system is ready to accept", "INT", "QUIT");
        this.postgres = postgres;
        this.settings = settings;
    }

    /**
     * Starts a server with room for 200 connections.
     *
     * @param settings such as {@code "max_connections=8"}, of which users get all but four: the server reserves three
     *     for administrators, and the kit's own session takes one
     */
    public static PostgresServer start(String... settings) {
        Path postgres = program();
        PostgresServer server = new PostgresServer(postgres, List.of(settings));
        return unchecked(() -> {
            Workspace.run("cp", "-Rp", template(postgres).toString(), server.folder.toString());
            server.restart();
            server.execute(
                    "grant all on schema public to public",
                    "alter default privileges in schema public grant all on tables to public",
                    "alter default privileges in schema public grant all on sequences to public");
            return server;
        });
    }

    /** A server without data, which {@link #copy} starts. */
    static PostgresServer blank(List<String> settings) {
        return new PostgresServer(program(), settings);
    }

    /** Replaces this server's data with a backup of the primary's, and starts it as a standby. */
    void copy(SqlServer primary) {
        crash();
        String data = folder.resolve("data").toString();
        unchecked(() -> {
            Workspace.run("rm", "-rf", data);
            Workspace.run(
                    postgres.toRealPath().resolveSibling("pg_basebackup").toString(),
                    "--pgdata=" + data,
                    "--dbname=" + address(primary),
                    "--checkpoint=fast",
                    "--wal-method=fetch",
                    "--write-recovery-conf",
                    "--no-manifest",
                    "--no-sync");
            return data;
        });
        restart();
    }

    /** How a standby reaches the server. */
    static String address(SqlServer server) {
        return "host=%s port=%d user=%s password=%s".formatted(HOST, server.port(), ADMIN, ADMIN_PASSWORD);
    }

    private static Path program() {
        return Programs.newerPostgres()
                ? Path.of(versionsIn(Programs.newer("usr/lib/postgresql"))[0], "postgres")
                : Programs.require("postgres", "postgresql", versionsIn(Path.of("/usr/lib/postgresql")));
    }

    /** Debian keeps the server's programs off the PATH, in a folder for each version. */
    private static String[] versionsIn(Path folder) {
        File[] versions = folder.toFile().listFiles();
        return Stream.ofNullable(versions)
                .flatMap(Stream::of)
                .map(version -> version + "/bin")
                .sorted(Comparator.reverseOrder())
                .toArray(String[]::new);
    }

    /** Copying a data folder is several times quicker than making one. */
    private static synchronized Path template(Path postgres) throws IOException, InterruptedException {
        if (template == null) {
            Path folder = Workspace.folder("postgresql-template");
            Path data = folder.resolve("data");
            Path password = Files.writeString(folder.resolve("password"), ADMIN_PASSWORD);
            Files.setPosixFilePermissions(password, PosixFilePermissions.fromString("rw-r--r--"));
            Workspace.run(
                    postgres.toRealPath().resolveSibling("initdb").toString(),
                    "--pgdata=" + data,
                    "--username=" + ADMIN,
                    "--pwfile=" + password,
                    "--auth=scram-sha-256",
                    "--encoding=UTF8",
                    "--locale=C",
                    "--wal-segsize=1",
                    "--no-sync");
            Workspace.run(
                    "sh",
                    "-c",
                    "echo 'create database " + DATABASE + "' | \"$0\" --single -F -D \"$1\" postgres",
                    postgres.toString(),
                    data.toString());
            template = data;
        }
        return template;
    }

    @Override
    List<String> command() {
        List<String> command = new ArrayList<>(
                List.of(postgres.toString(), "-D", folder.resolve("data").toString(), "-p", "" + port()));
        Stream.concat(DEFAULTS.stream(), settings.stream()).forEach(setting -> command.addAll(List.of("-c", setting)));
        return command;
    }

    @Override
    public void createUser(String name, String password) {
        execute(
                "create role " + quoted('"', name) + " login password " + quoted('\'', password),
                "grant all on database " + DATABASE + " to " + quoted('"', name));
    }

    @Override
    String sessions() {
        return "select pid as id, usename as name, case state when 'active' then query end as running"
                + " from pg_stat_activity where backend_type = 'client backend' and usename <> '" + ADMIN + "'";
    }

    @Override
    void kill(String sessionId) {
        execute("select pg_terminate_backend(" + sessionId + ")");
    }
}
