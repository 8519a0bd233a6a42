package dev.exclusivepool.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;

/**
 * This JVM's server processes and their files. A shell outside the JVM holds the list and clears up when its input
 * ends, which unlike a shutdown hook also happens when the JVM is killed.
 */
final class Workspace {
    private static final String JANITOR = """
            trap '' INT HUP TERM
            while read -r line; do running=$line; done
            for server in $running; do kill -s "${server%:*}" "${server#*:}"; done
            [ -z "$running" ] || sleep 1
            rm -rf "$1"
            """;
    /** PostgreSQL will not run as root. */
    private static final int NOBODY = 65534;

    private static final Path ROOT = unchecked(() -> Files.setPosixFilePermissions(
            Files.createTempDirectory("exclusive-pool-"), PosixFilePermissions.fromString("rwx--x--x")));
    private static final boolean AS_ROOT =
            unchecked(() -> Files.getAttribute(ROOT, "unix:uid").equals(0));
    private static final PrintStream TO_JANITOR = unchecked(() -> new PrintStream(
            new ProcessBuilder("sh", "-c", JANITOR, "janitor", ROOT.toString())
                    .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                    .redirectErrorStream(true)
                    .start()
                    .getOutputStream(),
            true,
            UTF_8));
    private static final Map<Process, String> RUNNING = new HashMap<>();

    private Workspace() {}

    /** A new folder that belongs to the servers' account. */
    static Path folder(String prefix) throws IOException {
        Path folder = Files.createTempDirectory(ROOT, prefix + "-");
        if (AS_ROOT) {
            Files.setAttribute(folder, "unix:uid", NOBODY);
        }
        return folder;
    }

    /** Starts a server that gets {@code lastSignal} if the JVM ends before it. */
    static synchronized Process launch(List<String> command, Path log, String lastSignal) throws IOException {
        Process process = builder(command).redirectOutput(log.toFile()).start();
        RUNNING.put(process, lastSignal + ":" + process.pid());
        TO_JANITOR.println(String.join(" ", RUNNING.values()));
        var unused = process.onExit().thenAccept(ended -> forget(process));
        return process;
    }

    private static synchronized void forget(Process process) {
        RUNNING.remove(process);
        TO_JANITOR.println(String.join(" ", RUNNING.values()));
    }

    /** Runs a command as the servers' account, and fails with its output unless it succeeds. */
    static void run(String... command) throws IOException, InterruptedException {
        Process process = builder(List.of(command)).start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        if (process.waitFor() != 0) {
            throw new IOException(String.join(" ", command) + " failed:\n" + output);
        }
    }

    private static ProcessBuilder builder(List<String> command) {
        List<String> line = new ArrayList<>();
        if (AS_ROOT) {
            line.addAll(List.of("setpriv", "--reuid=" + NOBODY, "--regid=" + NOBODY, "--clear-groups"));
        }
        line.addAll(command);
        ProcessBuilder builder =
                new ProcessBuilder(line).directory(ROOT.toFile()).redirectErrorStream(true);
        builder.environment().put("LC_ALL", "C");
        return builder;
    }

    /** Lets the kit be called from lambdas: its own failures are never what a test expects. */
    static <T> T unchecked(Callable<T> step) {
        try {
            return step.call();
        } catch (RuntimeException e) {
            throw e;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }
}
