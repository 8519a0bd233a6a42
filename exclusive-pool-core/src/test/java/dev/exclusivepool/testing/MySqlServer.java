package dev.exclusivepool.testing;

import static dev.exclusivepool.testing.Workspace.unchecked;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** MySQL with password logins, over TLS as Connector/J prefers. It has no binary log unless a setting names one. */
public final class MySqlServer extends MySqlFamilyServer {
    private static @Nullable Path template;

    private final Path mysqld = Programs.newer("usr/sbin/mysqld");

    private MySqlServer(List<String> settings) {
        super("mysql", settings);
    }

    /** Starts a server with settings such as {@code "max_connections=10"}. */
    public static MySqlServer start(String... settings) {
        MySqlServer server = new MySqlServer(List.of(settings));
        server.startFrom(unchecked(() -> template(server.mysqld)));
        return server;
    }

    private static synchronized Path template(Path mysqld) throws IOException, InterruptedException {
        if (template == null) {
            Path folder = Workspace.folder("mysql-template");
            List<String> command = program(mysqld, folder);
            command.add("--initialize-insecure");
            Workspace.run(command.toArray(String[]::new));
            template = folder.resolve("data");
            // It holds the server's UUID, which must differ between a primary and its replicas.
            Files.delete(template.resolve("auto.cnf"));
        }
        return template;
    }

    @Override
    List<String> program() {
        return program(mysqld, folder);
    }

    private static List<String> program(Path mysqld, Path folder) {
        return withStorageOptions(
                mysqld,
                folder,
                "--basedir=" + mysqld.getParent().getParent(),
                "--secure-file-priv=NULL",
                "--mysqlx=OFF",
                "--skip-log-bin",
                "--sync-binlog=0",
                "--innodb-doublewrite=OFF",
                "--innodb-redo-log-capacity=8M");
    }
}
