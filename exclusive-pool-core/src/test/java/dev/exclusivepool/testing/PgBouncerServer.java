package dev.exclusivepool.testing;

import static dev.exclusivepool.testing.Workspace.unchecked;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;

/** PgBouncer in front of a {@link PostgresServer}, whose users and passwords it takes over. */
public final class PgBouncerServer extends Server {
    private static final String SETTINGS = """
            [databases]
            * = host=%1$s port=%2$d auth_user=%3$s
            [pgbouncer]
            listen_addr = %1$s
            listen_port = %4$d
            unix_socket_dir =
            auth_type = scram-sha-256
            auth_file = %5$s
            pool_mode = transaction
            ignore_startup_parameters = extra_float_digits
            log_connections = 0
            log_disconnections = 0
            %6$s
            """;

    private final Path pgbouncer;

    private PgBouncerServer(Path pgbouncer) {
        super("pgbouncer", "process up", "TERM", "KILL");
        this.pgbouncer = pgbouncer;
    }

    /** Starts in transaction mode, with settings such as {@code "default_pool_size=1"} or {@code "pool_mode=session"}. */
    public static PgBouncerServer before(PostgresServer postgres, String... settings) {
        PgBouncerServer server = new PgBouncerServer(
                Programs.newerPostgres()
                        ? Programs.newer("usr/sbin/pgbouncer")
                        : Programs.require("pgbouncer", "pgbouncer", "/usr/sbin"));
        return unchecked(() -> {
            Path users =
                    server.write("users.txt", "\"%s\" \"%s\"%n".formatted(SqlServer.ADMIN, SqlServer.ADMIN_PASSWORD));
            server.write(
                    "pgbouncer.ini",
                    SETTINGS.formatted(
                            HOST, postgres.port(), SqlServer.ADMIN, server.port(), users, String.join("\n", settings)));
            server.restart();
            return server;
        });
    }

    /** Turns named statements off for a PgBouncer before 1.21, which cannot follow them from one session to the next. */
    public String url() {
        return "jdbc:postgresql://" + node() + "/" + SqlServer.DATABASE
                + (Programs.newerPostgres() ? "" : "?prepareThreshold=0");
    }

    private Path write(String name, String text) throws IOException {
        return Files.setPosixFilePermissions(
                Files.writeString(folder.resolve(name), text), PosixFilePermissions.fromString("rw-r--r--"));
    }

    @Override
    List<String> command() {
        return List.of(pgbouncer.toString(), folder.resolve("pgbouncer.ini").toString());
    }
}
