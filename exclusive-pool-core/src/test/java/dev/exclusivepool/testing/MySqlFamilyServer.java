package dev.exclusivepool.testing;

import static dev.exclusivepool.testing.Workspace.unchecked;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** What MariaDB and MySQL have in common. */
public abstract class MySqlFamilyServer extends SqlServer {
    private static final int NO_SUCH_SESSION = 1094;
    private static final String SETUP = """
            set sql_log_bin = 0;
            create database if not exists %1$s;
            create user if not exists '%2$s'@'%%' identified by '%3$s';
            grant all on *.* to '%2$s'@'%%' with grant option;
            """.formatted(DATABASE, ADMIN, ADMIN_PASSWORD);

    private final List<String> settings;

    MySqlFamilyServer(String scheme, List<String> settings) {
        super(scheme, "ready for connections", "TERM", "KILL");
        this.settings = new ArrayList<>(settings);
    }

    /** The server's program with its own options. */
    abstract List<String> program();

    /** Copying a data folder is many times quicker than making one. */
    final void startFrom(Path template) {
        unchecked(() -> {
            Path setup = Files.writeString(folder.resolve("setup.sql"), SETUP);
            Files.setPosixFilePermissions(setup, PosixFilePermissions.fromString("rw-r--r--"));
            Workspace.run("cp", "-Rp", template.toString(), folder.toString());
            return setup;
        });
        restart();
        execute("do 1");
    }

    /** Changes a global variable now, and for later starts. */
    synchronized void set(String variable, int value) {
        settings.removeIf(setting -> setting.startsWith(variable + "="));
        settings.add(variable + "=" + value);
        if (isRunning()) {
            execute("set global " + variable + " = " + value);
        }
    }

    static List<String> withStorageOptions(Path program, Path folder, String... others) {
        List<String> command = new ArrayList<>(List.of(
                program.toString(),
                "--no-defaults",
                "--datadir=" + folder.resolve("data"),
                // Servers that share this folder delete each other's temporary tables as they start.
                "--tmpdir=" + folder,
                "--skip-name-resolve",
                "--innodb-buffer-pool-size=32M",
                "--innodb-flush-log-at-trx-commit=2",
                "--innodb-flush-method=nosync"));
        command.addAll(List.of(others));
        return command;
    }

    @Override
    List<String> command() {
        List<String> command = program();
        command.addAll(List.of(
                "--bind-address=" + HOST,
                "--port=" + port(),
                "--socket=" + folder.resolve("socket"),
                "--init-file=" + folder.resolve("setup.sql"),
                "--character-set-server=utf8mb4"));
        settings.forEach(setting -> command.add("--" + setting));
        return command;
    }

    @Override
    public void createUser(String name, String password) {
        String account = literal(name) + "@'%'";
        execute(
                "create user " + account + " identified by " + literal(password),
                "grant all on " + DATABASE + ".* to " + account);
    }

    private static String literal(String text) {
        return quoted('\'', text.replace("\\", "\\\\"));
    }

    @Override
    String sessions() {
        return "select id, user as name, info as running from information_schema.processlist" + " where user not in ('"
                + ADMIN + "', 'system user', 'event_scheduler', 'unauthenticated user')";
    }

    @Override
    void kill(String sessionId) {
        try {
            execute("kill " + sessionId);
        } catch (IllegalStateException e) {
            if (!(e.getCause() instanceof SQLException cause && cause.getErrorCode() == NO_SUCH_SESSION)) {
                throw e;
            }
        }
    }
}
