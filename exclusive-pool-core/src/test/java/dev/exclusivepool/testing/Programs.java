package dev.exclusivepool.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.opentest4j.TestAbortedException;

/** Finds the installed programs that tests need. */
public final class Programs {
    // Surefire sends System.err to a file, and whoever runs the build must see that tests were left out.
    private static final PrintStream CONSOLE = new PrintStream(new FileOutputStream(FileDescriptor.err), true, UTF_8);
    private static final Set<String> REPORTED = ConcurrentHashMap.newKeySet();

    private Programs() {}

    /** Looks on the PATH, then in the given folders. Without the program the test is skipped, or fails in CI. */
    public static Path require(String program, String debianPackage, String... folders) {
        return Stream.concat(Stream.of(System.getenv("PATH").split(File.pathSeparator)), Stream.of(folders))
                .map(folder -> Path.of(folder, program).toAbsolutePath())
                .filter(Files::isExecutable)
                .findFirst()
                .orElseThrow(() -> missing(program, debianPackage, inCi()));
    }

    /** Whether the tests of PostgreSQL and PgBouncer run on the {@link #newer} ones: {@code NEWER_POSTGRES=true}. */
    public static boolean newerPostgres() {
        return Boolean.parseBoolean(setting("NEWER_POSTGRES"));
    }

    /** A file or folder below {@code NEWER_SERVERS}, where {@code .ci/newer-servers} has unpacked it. */
    static Path newer(String path) {
        String root = setting("NEWER_SERVERS");
        if (root.isEmpty() || !Files.exists(Path.of(root, path))) {
            throw missing(path, "from unstable: run .ci/newer-servers and set NEWER_SERVERS", inCi());
        }
        return Path.of(root, path).toAbsolutePath();
    }

    private static boolean inCi() {
        return "true".equalsIgnoreCase(System.getenv("CI"));
    }

    private static String setting(String name) {
        return System.getProperty(name, System.getenv().getOrDefault(name, ""));
    }

    static RuntimeException missing(String program, String debianPackage, boolean ci) {
        String problem = program + " is not installed (Debian package " + debianPackage + ")";
        if (ci) {
            return new IllegalStateException(problem + ", and with CI=true no test may be skipped");
        }
        if (REPORTED.add(program)) {
            CONSOLE.println("SKIPPED: " + problem + ", so the tests that need it do not run");
        }
        return new TestAbortedException(problem);
    }
}
