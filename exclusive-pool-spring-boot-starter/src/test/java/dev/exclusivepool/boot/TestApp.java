package dev.exclusivepool.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.boot.settings.PoolFailureAnalyzer;
import dev.exclusivepool.boot.tenant.TenantsAutoConfiguration;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.locks.ReentrantLock;
import org.springframework.boot.Banner;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.task.TaskExecutionAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.diagnostics.FailureAnalysis;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.DataSourceTransactionManagerAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcClientAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcTemplateAutoConfiguration;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.transaction.autoconfigure.TransactionAutoConfiguration;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.ResolvableType;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.core.io.DefaultResourceLoader;

/** Starts an application from real settings files and a made-up environment, as a user would. */
public final class TestApp {
    private static final ReentrantLock LOGGING = new ReentrantLock();

    private final List<Class<?>> sources = new ArrayList<>();
    private final Map<String, Object> variables = new HashMap<>();
    private final List<String> arguments = new ArrayList<>();
    private String[] hiddenPackages = {};
    private WebApplicationType web = WebApplicationType.NONE;

    private TestApp(Class<?> source) {
        sources.add(source);
    }

    /** With the JDBC auto-configurations only, which start several times quicker than all of them. */
    public static TestApp plain() {
        return new TestApp(Plain.class);
    }

    public static TestApp onH2() {
        return plain().set("spring.datasource.url=" + h2());
    }

    public static TestApp of(Class<?> application) {
        return new TestApp(application);
    }

    public static String h2() {
        return "jdbc:h2:mem:" + UUID.randomUUID();
    }

    public TestApp with(Class<?>... configurations) {
        sources.addAll(List.of(configurations));
        return this;
    }

    public TestApp without(String... packages) {
        hiddenPackages = packages;
        return this;
    }

    public TestApp web() {
        web = WebApplicationType.SERVLET;
        return set("server.address=127.0.0.1", "server.port=0");
    }

    public TestApp set(String... settings) {
        for (String setting : settings) {
            arguments.add("--" + setting);
        }
        return this;
    }

    public TestApp variables(String... assignments) {
        for (String assignment : assignments) {
            String[] parts = assignment.split("=", 2);
            variables.put(parts[0], parts[1]);
        }
        return this;
    }

    public TestApp yaml(String text) {
        return file(".yml", text);
    }

    public TestApp properties(String text) {
        return file(".properties", text);
    }

    private TestApp file(String extension, String text) {
        try {
            Path file = Files.writeString(Files.createTempFile("application", extension), text);
            file.toFile().deleteOnExit();
            return set("spring.config.location=" + file.toUri());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public ConfigurableApplicationContext start() {
        StandardEnvironment environment = new StandardEnvironment();
        String name = StandardEnvironment.SYSTEM_ENVIRONMENT_PROPERTY_SOURCE_NAME;
        environment.getPropertySources().replace(name, new SystemEnvironmentPropertySource(name, variables));
        SpringApplicationBuilder builder = new SpringApplicationBuilder(sources.toArray(Class<?>[]::new))
                .environment(environment)
                .web(web)
                .bannerMode(Banner.Mode.OFF)
                .logStartupInfo(false)
                .registerShutdownHook(false);
        if (hiddenPackages.length > 0) {
            builder.resourceLoader(new DefaultResourceLoader(new FilteredClassLoader(hiddenPackages)));
        }
        // Boot sets the JVM's logging up before it makes the context, and two at once spoil each other's.
        LOGGING.lock();
        try {
            return builder.initializers(context -> LOGGING.unlock()).run(arguments.toArray(String[]::new));
        } finally {
            if (LOGGING.isHeldByCurrentThread()) {
                LOGGING.unlock();
            }
        }
    }

    /** The analysis of a start that must fail. Neither it nor the stack trace may show a test password. */
    public String failure() {
        Throwable failure = catchThrowable(() -> start().close());
        assertThat(failure).as("the failure of the start").isNotNull();
        StringWriter trace = new StringWriter();
        failure.printStackTrace(new PrintWriter(trace));
        FailureAnalysis analysis = new PoolFailureAnalyzer().analyze(failure);
        assertThat(analysis).as("the analysis of %s", trace).isNotNull();
        String text = analysis.getDescription() + "\n" + analysis.getAction();
        assertThat(text + trace).doesNotContain("s3cret");
        return text;
    }

    public static ExclusivePool<Connection> pool(ApplicationContext context) {
        return context.<ExclusivePool<Connection>>getBeanProvider(
                        ResolvableType.forClassWithGenerics(ExclusivePool.class, Connection.class))
                .getObject();
    }

    public static PoolSettings settings(ApplicationContext context) {
        return pool(context).settings();
    }

    @ImportAutoConfiguration({
        RealtimeLimiterAutoConfiguration.class,
        ExclusivePoolAutoConfiguration.class,
        JdbcPoolAutoConfiguration.class,
        NamedPoolsAutoConfiguration.class,
        NamedTransactionsAutoConfiguration.class,
        TenantsAutoConfiguration.class,
        DataSourceAutoConfiguration.class,
        DataSourceTransactionManagerAutoConfiguration.class,
        TransactionAutoConfiguration.class,
        JdbcTemplateAutoConfiguration.class,
        JdbcClientAutoConfiguration.class,
        TaskExecutionAutoConfiguration.class
    })
    static class Plain {}
}
