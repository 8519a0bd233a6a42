package dev.exclusivepool.testing;

import java.nio.file.Files;

/** A MySQL server that refuses writes although {@code read_only} is off, as a reader on shared storage does. */
public final class MySqlReader {
    private MySqlReader() {}

    public static void restartAsReader(MySqlServer server) {
        server.stop();
        server.set("innodb_read_only", 1);
        // What each start runs would write.
        Workspace.unchecked(() -> Files.writeString(server.folder.resolve("setup.sql"), "do 1;\n"));
        server.restart();
    }
}
