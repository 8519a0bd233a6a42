package dev.exclusivepool.acceptance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.Stopwatch;
import java.sql.Connection;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import javax.sql.DataSource;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.boot.Banner;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.data.jpa.autoconfigure.DataJpaRepositoriesAutoConfiguration;
import org.springframework.boot.flyway.autoconfigure.FlywayAutoConfiguration;
import org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.cloud.context.refresh.ContextRefresher;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.jdbc.core.simple.JdbcClient;

/** One application that knows only Boot's keys, run on HikariCP and on the starter with the same expectations. */
@ParameterizedClass(name = "exclusive.pool.enabled={0}")
@ValueSource(booleans = {false, true})
class LikeHikariTest {
    @AutoClose
    private static final PostgresServer SERVER = PostgresServer.start();

    @Parameter
    private boolean ours;

    @AutoClose
    private final Relay relay = Relay.to(SERVER);

    private final Map<String, Object> settings = new HashMap<>();

    @BeforeAll
    static void createUsers() {
        SERVER.createUser("app", "first");
        SERVER.createUser("other", "second");
    }

    @Test
    void excludingTheDataSourceSwitchesTheDatabaseOff() {
        try (var context = start(WithoutDatabase.class)) {
            assertThat(context.getBeanNamesForType(DataSource.class)).isEmpty();
        }
        settings.put("spring.autoconfigure.exclude", DataSourceAutoConfiguration.class.getName());
        try (var context = start(App.class)) {
            assertThat(context.getBeanNamesForType(DataSource.class)).isEmpty();
        }
        assertThat(relay.accepted()).isZero();
    }

    @Test
    void theConnectionDetailsStayAndADataSourceCanBeDerived() throws Exception {
        try (var context = start(App.class)) {
            DataSource source = context.getBean(DataSource.class);
            assertThat(source).isInstanceOf(ours ? ExclusiveDataSource.class : HikariDataSource.class);
            JdbcConnectionDetails details = context.getBean(JdbcConnectionDetails.class);
            assertThat(List.of(
                            details.getJdbcUrl(),
                            details.getUsername(),
                            details.getPassword(),
                            details.getDriverClassName()))
                    .containsExactly(SERVER.url(relay.node()), "app", "first", "org.postgresql.Driver");

            DataSource derived = DataSourceBuilder.derivedFrom(source)
                    .username("other")
                    .password("second")
                    .build();
            try (AutoCloseable ignored = (AutoCloseable) derived) {
                assertThat(userOf(derived)).isEqualTo("other");
            }
            assertThat(userOf(source)).isEqualTo("app");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"dataSource", "com.zaxxer.hikari.HikariDataSource"})
    void aRefreshTakesTheNewLogin(String refreshable) {
        settings.put("spring.cloud.refresh.extra-refreshable", refreshable);
        try (var context = start(App.class)) {
            DataSource source = context.getBean(DataSource.class);
            ExclusivePool<?> tasks =
                    context.getBeanProvider(ExclusivePool.class).getIfAvailable();
            assertThat(userOf(source)).isEqualTo("app");

            settings.putAll(Map.of("spring.datasource.username", "other", "spring.datasource.password", "second"));
            context.getBean(ContextRefresher.class).refresh();

            assertThat(userOf(source)).isEqualTo("other");
            await().until(() -> SERVER.connections("app") == 0);
            if (ours) {
                assertThat(tasks.settings().users().defaultName()).isEqualTo("other");
            }
        }
    }

    @Test
    void aDatabaseThatIsDownDoesNotStopTheStart() {
        relay.refuse();
        try (var context = start(App.class)) {
            relay.restore();
            assertThat(userOf(context.getBean(DataSource.class))).isEqualTo("app");
            await().until(() -> SERVER.connections("app") >= 5);
        }
    }

    @Test
    void aUrlMayComeFromABeanAfterTheConditions() {
        settings.put("spring.datasource.url", "");
        settings.put("late.url", SERVER.url());
        try (var context = start(LateUrl.class)) {
            assertThat(context.getBean(DataSource.class))
                    .isInstanceOf(ours ? ExclusiveDataSource.class : HikariDataSource.class);
            assertThat(userOf(context.getBean(DataSource.class))).isEqualTo("app");
        }
    }

    @Test
    void withNoIdleMinimumNothingIsOpenedAtTheStartAndTenAtMost() throws Exception {
        settings.put("spring.datasource.hikari.minimum-idle", 0);
        try (var context = start(App.class)) {
            assertThat(relay.accepted()).isZero();
            DataSource source = context.getBean(DataSource.class);
            List<Connection> held = new ArrayList<>();
            for (int i = 0; i < 10; i++) {
                Connection connection = source.getConnection();
                held.add(connection);
                connection.setAutoCommit(false);
                connection.createStatement().execute("select 1");
            }
            FutureTask<String> eleventh = new FutureTask<>(() -> userOf(source));
            new Thread(eleventh).start();
            await().until(() -> waiting(source) == 1);

            assertThat(maximum(source)).isEqualTo(10);
            for (Connection connection : held) {
                connection.close();
            }
            assertThat(eleventh.get()).isEqualTo("app");
            assertThat(relay.peak()).isEqualTo(10);
        }
    }

    @Test
    void aWaitEndsWithATransientExceptionAtTheConnectionTimeout() {
        settings.putAll(Map.of(
                "spring.datasource.hikari.connection-timeout",
                250,
                "spring.datasource.hikari.initialization-fail-timeout",
                -1));
        relay.refuse();
        try (var context = start(App.class)) {
            Stopwatch stopwatch = Stopwatch.start();
            assertThatThrownBy(context.getBean(DataSource.class)::getConnection)
                    .isInstanceOf(SQLTransientConnectionException.class);
            assertThat(stopwatch.elapsed()).as("not the default of 30 s").isLessThan(Duration.ofSeconds(25));
        }
    }

    private static int waiting(DataSource source) {
        return source instanceof HikariDataSource hikari
                ? hikari.getHikariPoolMXBean().getThreadsAwaitingConnection()
                : ((ExclusiveDataSource) source).pool().counts().waiting();
    }

    private static int maximum(DataSource source) {
        return source instanceof HikariDataSource hikari
                ? hikari.getMaximumPoolSize()
                : ((ExclusiveDataSource) source).pool().snapshot().maximum();
    }

    private ConfigurableApplicationContext start(Class<?> application) {
        settings.putIfAbsent("spring.datasource.url", SERVER.url(relay.node()));
        settings.putAll(Map.of(
                "exclusive.pool.enabled",
                ours,
                "spring.datasource.username",
                "app",
                "spring.datasource.password",
                "first"));
        // The class path has these for the shop. Here the DataSource is tried alone.
        settings.merge(
                "spring.autoconfigure.exclude",
                FlywayAutoConfiguration.class.getName() + "," + HibernateJpaAutoConfiguration.class.getName() + ","
                        + DataJpaRepositoriesAutoConfiguration.class.getName(),
                (own, more) -> own + "," + more);
        StandardEnvironment environment = new StandardEnvironment();
        environment.getPropertySources().addFirst(new MapPropertySource("changing", settings));
        return new SpringApplicationBuilder(application)
                .environment(environment)
                .web(WebApplicationType.NONE)
                .bannerMode(Banner.Mode.OFF)
                .registerShutdownHook(false)
                .run();
    }

    private static String userOf(DataSource source) {
        return JdbcClient.create(source)
                .sql("select current_user")
                .query(String.class)
                .single();
    }

    @EnableAutoConfiguration
    static class App {}

    @EnableAutoConfiguration(exclude = DataSourceAutoConfiguration.class)
    static class WithoutDatabase {}

    /** As a test's DynamicPropertyRegistrar does. */
    @EnableAutoConfiguration
    static class LateUrl {
        @Bean
        static BeanFactoryPostProcessor url(ConfigurableEnvironment environment) {
            return beans -> environment
                    .getPropertySources()
                    .addFirst(new MapPropertySource("late", Map.of("spring.datasource.url", "${late.url}")));
        }
    }
}
