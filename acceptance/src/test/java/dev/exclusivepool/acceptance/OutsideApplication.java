package dev.exclusivepool.acceptance;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.springframework.util.FileSystemUtils;

/** The application in src/application, built and run outside the checkout as a user's would be. */
final class OutsideApplication implements AutoCloseable {
    private static final String VERSION = System.getProperty("project.version");

    private final Path log;
    private final Process process;
    private final Writer commands;
    private final BufferedReader replies;

    OutsideApplication(Path jar, String profile, String url, String password) throws IOException {
        log = jar.resolveSibling(profile + ".log");
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        ProcessBuilder builder = new ProcessBuilder(java, "-jar", jar.toString(), "--spring.profiles.active=" + profile)
                .directory(jar.getParent().toFile())
                .redirectOutput(log.toFile());
        builder.environment().putAll(Map.of("DB_URL", url, "DB_PASSWORD", password));
        process = builder.start();
        commands = process.outputWriter(UTF_8);
        replies = process.errorReader(UTF_8);
    }

    /** Installs the starter into a repository of its own under {@code folder}, and builds the application's jar. */
    static Path build(Path folder) throws IOException, InterruptedException {
        Path repository = folder.resolve("repository");
        Path shared = Path.of(System.getProperty("maven.repository"));
        linkAllBut("dev", shared, repository);
        linkAllBut("exclusivepool", shared.resolve("dev"), repository.resolve("dev"));
        install(repository, "exclusive-pool-parent", Project.ROOT);
        for (String module : List.of(Project.CORE, Project.STARTER)) {
            String jar = module + "-" + VERSION + ".jar";
            Path installed = install(repository, module, Project.ROOT.resolve(module));
            Files.copy(Project.ROOT.resolve(module + "/target/" + jar), installed.resolve(jar));
        }

        Path project = folder.resolve("application");
        FileSystemUtils.copyRecursively(Project.ROOT.resolve("acceptance/src/application"), project);
        Path pom = project.resolve("pom.xml");
        Files.writeString(
                pom,
                Files.readString(pom)
                        .replace("@project.version@", VERSION)
                        .replace("@spring-boot.version@", System.getProperty("spring-boot.version")));
        String mvn = Path.of(System.getProperty("maven.home"), "bin", "mvn").toString();
        Process maven = new ProcessBuilder(mvn, "-B", "-ntp", "-Dmaven.repo.local=" + repository, "package")
                .directory(project.toFile())
                .redirectErrorStream(true)
                .start();
        String output = new String(maven.getInputStream().readAllBytes(), UTF_8);
        assertThat(maven.waitFor()).as(output).isZero();
        return project.resolve("target/application-1.jar");
    }

    /** Others' artifacts come from the usual local repository, so that they are not fetched again. */
    private static void linkAllBut(String name, Path from, Path to) throws IOException {
        Files.createDirectories(to);
        try (Stream<Path> entries = Files.exists(from) ? Files.list(from) : Stream.empty()) {
            for (Path entry : entries.filter(path -> !path.endsWith(name)).toList()) {
                Files.createSymbolicLink(to.resolve(entry.getFileName()), entry);
            }
        }
    }

    private static Path install(Path repository, String artifact, Path module) throws IOException {
        Path target = Files.createDirectories(repository.resolve("dev/exclusivepool/" + artifact + "/" + VERSION));
        Files.copy(module.resolve("pom.xml"), target.resolve(artifact + "-" + VERSION + ".pom"));
        return target;
    }

    /** Has the application evaluate a SpEL expression on itself. */
    String ask(String expression) throws IOException {
        commands.write(expression + "\n");
        commands.flush();
        StringBuilder errors = new StringBuilder();
        for (String line;
                (line = replies.readLine()) != null;
                errors.append(line).append('\n')) {
            if (line.startsWith("= ")) {
                return line.substring(2);
            }
        }
        throw new IllegalStateException("The application ended at " + expression + ":\n" + errors + log());
    }

    String log() throws IOException {
        return Files.readString(log);
    }

    /** Ends the application's input, and waits for it to exit by itself. */
    int stop() throws IOException, InterruptedException {
        commands.close();
        assertThat(process.waitFor(60, TimeUnit.SECONDS))
                .as("the application has exited")
                .isTrue();
        return process.exitValue();
    }

    @Override
    public void close() {
        process.destroyForcibly();
    }
}
