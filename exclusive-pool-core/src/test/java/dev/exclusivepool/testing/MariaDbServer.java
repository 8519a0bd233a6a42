package dev.exclusivepool.testing;

import static dev.exclusivepool.testing.Workspace.unchecked;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** MariaDB with password logins. */
public final class MariaDbServer extends MySqlFamilyServer {
    private static final String[] STORAGE = {"--innodb-log-file-size=4M", "--debug-no-sync"};

    private static @Nullable Path template;

    private final Path mariadbd = Programs.require("mariadbd", "mariadb-server", "/usr/sbin");

    private MariaDbServer(List<String> settings) {
        super("mariadb", settings);
    }

    /** Starts a server with settings such as {@code "max_connections=10"}. */
    public static MariaDbServer start(String... settings) {
        MariaDbServer server = new MariaDbServer(List.of(settings));
        server.startFrom(unchecked(MariaDbServer::template));
        return server;
    }

    private static synchronized Path template() throws IOException, InterruptedException {
        if (template == null) {
            Path folder = Workspace.folder("mariadb-template");
            List<String> command =
                    withStorageOptions(Programs.require("mariadb-install-db", "mariadb-server"), folder, STORAGE);
            command.add("--skip-test-db");
            Workspace.run(command.toArray(String[]::new));
            template = folder.resolve("data");
        }
        return template;
    }

    @Override
    List<String> program() {
        return withStorageOptions(mariadbd, folder, STORAGE);
    }
}
