package dev.exclusivepool.boot.tenant;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.github.kagkarlsson.scheduler.Scheduler;
import com.github.kagkarlsson.scheduler.task.helper.OneTimeTask;
import com.github.kagkarlsson.scheduler.task.helper.Tasks;
import dev.exclusivepool.Route;
import dev.exclusivepool.boot.TestApp;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.PostgresServer;
import jakarta.servlet.http.HttpSession;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.sql.DataSource;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.provider.jdbctemplate.JdbcTemplateLockProvider;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.quartz.Job;
import org.quartz.JobBuilder;
import org.quartz.JobExecutionContext;
import org.quartz.TriggerBuilder;
import org.springframework.batch.core.BatchStatus;
import org.springframework.batch.core.job.parameters.JobParameters;
import org.springframework.batch.core.launch.JobOperator;
import org.springframework.batch.core.repository.JobRepository;
import org.springframework.batch.core.step.builder.StepBuilder;
import org.springframework.batch.infrastructure.repeat.RepeatStatus;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.integration.jdbc.metadata.JdbcMetadataStore;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.modulith.events.IncompleteEventPublications;
import org.springframework.scheduling.annotation.Async;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.annotation.web.configuration.EnableWebSecurity;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.context.HttpSessionSecurityContextRepository;
import org.springframework.transaction.event.TransactionalEventListener;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Libraries that keep their own tables, whose SQL names no user, beside tenants under row-level security. */
class LibrariesTest {
    private static final Duration LONG = Duration.ofSeconds(30);
    private static final CountDownLatch QUARTZ_RAN = new CountDownLatch(1);
    private static final AtomicBoolean LISTENER_FAILS = new AtomicBoolean(true);

    private static PostgresServer server;
    private static ConfigurableApplicationContext app;

    @BeforeAll
    static void start() {
        server = PostgresServer.start();
        server.createUser("app", "pw");
        server.execute(
                "create table note (tenant text default current_setting('app.tenant'), body text)",
                "alter table note enable row level security",
                "create policy own on note using (tenant = current_setting('app.tenant'))",
                "insert into note values ('acme', 'anvils'), ('globex', 'globes')",
                "create table batch_item (id int)",
                "create table shedlock (name text primary key, lock_until timestamp, locked_at timestamp, locked_by text)",
                """
                create table scheduled_tasks (task_name text, task_instance text, task_data bytea, execution_time timestamptz,
                  picked boolean, picked_by text, last_success timestamptz, last_failure timestamptz, consecutive_failures int,
                  last_heartbeat timestamptz, version bigint, priority smallint, primary key (task_name, task_instance))""");
        app = application()
                .set("spring.quartz.jdbc.initialize-schema=always", "spring.batch.jdbc.initialize-schema=always")
                .set("spring.session.jdbc.initialize-schema=always", "spring.integration.jdbc.initialize-schema=always")
                .start();
    }

    private static TestApp application() {
        return TestApp.of(App.class)
                .with(Pages.class, Listener.class)
                .web()
                .set(LibrariesOnRequest.KEY + "=true", "spring.flyway.enabled=false", "spring.batch.job.enabled=false")
                .set("exclusive.pool.url=" + server.url(), "exclusive.pool.user-id=app", "exclusive.pool.password=pw")
                .set("exclusive.pool.shared-login.setting=app.tenant", "exclusive.pool.user-from=principal")
                .set("exclusive.pool.shared-objects=shedlock, scheduled_tasks, event_publication")
                .set("spring.quartz.job-store-type=jdbc")
                .set(
                        "spring.quartz.properties.org.quartz.jobStore.driverDelegateClass=org.quartz.impl.jdbcjobstore.PostgreSQLDelegate");
    }

    @AfterAll
    static void stop() {
        app.close();
        server.close();
    }

    @Test
    void everyTableThatBootMadeIsSharedAndNoOther() {
        assertThat(app.getBean(ExclusiveDataSource.class).sharedObjects().stream()
                        .map(name -> name.toLowerCase(Locale.ROOT)))
                .containsExactlyInAnyOrderElementsOf(
                        server.query(
                                "select relname from pg_class where relkind in ('r', 'S')"
                                        + " and relnamespace = 'public'::regnamespace and relname not in ('note', 'batch_item')"));
        assertThatThrownBy(app.getBean(JdbcClient.class).sql("delete from batch_item")::update)
                .hasStackTraceContaining("batch_item")
                .hasStackTraceContaining("shared-objects");
    }

    @Test
    void theLibrariesPrefixSettingsAreFollowed() {
        try (var renamed = application()
                .set("spring.session.jdbc.table-name=web_session", "spring.batch.jdbc.table-prefix=jobs.b_")
                .set(
                        "spring.quartz.properties.org.quartz.jobStore.tablePrefix=qrtz_",
                        "spring.quartz.auto-startup=false")
                .set("spring.session.jdbc.cleanup-cron=-")
                .start()) {
            assertThat(renamed.getBean(ExclusiveDataSource.class).sharedObjects())
                    .contains("web_session", "web_session_ATTRIBUTES", "jobs.b_JOB_INSTANCE", "qrtz_LOCKS")
                    .doesNotContain("SPRING_SESSION", "BATCH_JOB_INSTANCE");
        }
    }

    @Test
    void aSessionInTheDatabaseNamesTheTenant() throws Exception {
        HttpResponse<String> login = get(Apps.request(app, "/notes")
                .header("Authorization", "Basic " + Base64.getEncoder().encodeToString("acme:pw".getBytes(UTF_8))));
        assertThat(login.body()).contains("anvils");
        String cookie = login.headers().firstValue("Set-Cookie").orElseThrow().split(";", 2)[0];

        assertThat(get(Apps.request(app, "/notes").header("Cookie", cookie)).body())
                .isEqualTo("[\"anvils\"]");
        assertThat(server.query("select principal_name from spring_session")).contains("acme");
    }

    @Test
    void anAnonymousRequestGetsASessionAndNothingElse() throws Exception {
        HttpResponse<String> visit = get(Apps.request(app, "/visit"));
        String cookie = visit.headers().firstValue("Set-Cookie").orElseThrow().split(";", 2)[0];

        assertThat(get(Apps.request(app, "/visit").header("Cookie", cookie)).body())
                .isEqualTo(visit.body());
        assertThat(get(Apps.request(app, "/notes").header("Cookie", cookie)).statusCode())
                .isEqualTo(403);
    }

    private static HttpResponse<String> get(HttpRequest.Builder request) throws Exception {
        return Apps.HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
    }

    @Test
    void shedLockGivesItsLockToOneAtATime() {
        JdbcTemplateLockProvider locks = new JdbcTemplateLockProvider(JdbcTemplateLockProvider.Configuration.builder()
                .withJdbcTemplate(app.getBean(JdbcTemplate.class))
                .usingDbTime()
                .build());
        LockConfiguration nightly = new LockConfiguration(Instant.now(), "nightly", Duration.ofHours(1), Duration.ZERO);

        SimpleLock held = locks.lock(nightly).orElseThrow();
        assertThat(locks.lock(nightly)).isEmpty();
        held.unlock();
        assertThat(locks.lock(nightly)).isPresent();
    }

    @Test
    void dbSchedulerRunsEveryTask() {
        OneTimeTask<String> task =
                Tasks.oneTime("note", String.class).execute((instance, context) -> write(instance.getData(), "task"));
        Scheduler scheduler = Scheduler.create(app.getBean(DataSource.class), task)
                .pollingInterval(Duration.ofMillis(50))
                .threads(4)
                .build();
        for (int i = 0; i < 20; i++) {
            scheduler.schedule(task.instance("" + i, "tenant" + i), Instant.now());
        }
        scheduler.start();
        try {
            await().atMost(LONG)
                    .until(() -> server.query("select 1 from scheduled_tasks").isEmpty());
        } finally {
            scheduler.stop();
        }
        assertThat(server.query("select distinct tenant from note where body = 'task'"))
                .hasSize(20);
    }

    @Test
    void modulithResubmitsAnEventThatCarriesItsTenant() {
        Route.user("initech")
                .run(() -> app.getBean(TransactionTemplate.class)
                        .executeWithoutResult(status -> app.publishEvent(new Ordered("initech"))));
        await().atMost(LONG)
                .until(() ->
                        server.query("select status from event_publication").equals(List.of("FAILED")));

        LISTENER_FAILS.set(false);
        app.getBean(IncompleteEventPublications.class).resubmitIncompletePublications(publication -> true);

        await().atMost(LONG)
                .until(() ->
                        server.query("select status from event_publication").equals(List.of("COMPLETED")));
        assertThat(server.query("select tenant from note where body = 'event'")).containsExactly("initech");
    }

    @Test
    void quartzBatchAndIntegrationKeepTheirState() throws Exception {
        app.getBean(org.quartz.Scheduler.class)
                .scheduleJob(
                        JobBuilder.newJob(Tick.class).build(),
                        TriggerBuilder.newTrigger().startNow().build());
        await().atMost(LONG).until(() -> QUARTZ_RAN.getCount() == 0);

        JobRepository jobs = app.getBean(JobRepository.class);
        var job = new org.springframework.batch.core.job.builder.JobBuilder("job", jobs)
                .start(new StepBuilder("step", jobs)
                        .tasklet((step, chunk) -> RepeatStatus.FINISHED)
                        .build())
                .build();
        assertThat(app.getBean(JobOperator.class)
                        .start(job, new JobParameters())
                        .getStatus())
                .isEqualTo(BatchStatus.COMPLETED);
        assertThat(server.query("select status from batch_job_execution")).containsExactly("COMPLETED");

        JdbcMetadataStore store = new JdbcMetadataStore(app.getBean(DataSource.class));
        store.afterPropertiesSet();
        store.put("key", "value");
        assertThat(store.get("key")).isEqualTo("value");
    }

    private static void write(String tenant, String body) {
        Route.user(tenant)
                .run(() -> app.getBean(JdbcClient.class)
                        .sql("insert into note (body) values (?)")
                        .param(body)
                        .update());
    }

    public static class Tick implements Job {
        @Override
        public void execute(JobExecutionContext context) {
            QUARTZ_RAN.countDown();
        }
    }

    record Ordered(String tenant) {}

    static class Listener {
        @Async
        @TransactionalEventListener
        public void on(Ordered event) {
            if (LISTENER_FAILS.get()) {
                throw new IllegalStateException("not yet");
            }
            write(event.tenant(), "event");
        }
    }

    @RestController
    record Pages(JdbcClient jdbc) {
        @GetMapping("/notes")
        List<String> notes() {
            return jdbc.sql("select body from note").query(String.class).list();
        }

        @GetMapping("/visit")
        String visit(HttpSession session) {
            return session.getId();
        }
    }

    @EnableAutoConfiguration(
            excludeName = {
                "org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration",
                "org.springframework.boot.data.jpa.autoconfigure.DataJpaRepositoriesAutoConfiguration"
            })
    @EnableWebSecurity
    static class App {
        @Bean
        SecurityFilterChain security(HttpSecurity http) {
            return http.httpBasic(basic -> basic.securityContextRepository(new HttpSessionSecurityContextRepository()))
                    .build();
        }

        @Bean
        UserDetailsService people() {
            return name -> User.withUsername(name).password("{noop}pw").build();
        }
    }
}
