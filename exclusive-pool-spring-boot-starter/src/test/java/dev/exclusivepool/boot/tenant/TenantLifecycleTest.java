package dev.exclusivepool.boot.tenant;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;
import static org.springframework.test.util.ReflectionTestUtils.invokeMethod;

import dev.exclusivepool.Route;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.boot.TestApp;
import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.SqlServer;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.flyway.autoconfigure.FlywayAutoConfiguration;
import org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;

/** Tenants are listed, created, migrated and visited through the {@link Tenants} bean. */
@ExtendWith(OutputCaptureExtension.class)
class TenantLifecycleTest {
    private static final AtomicInteger TESTS = new AtomicInteger();
    private static PostgresServer postgres;
    private static MariaDbServer mariaDb;

    /** Keeps this test's schemas apart from the others'. */
    private final String prefix = "t" + TESTS.incrementAndGet() + "_";

    @TempDir
    Path folder;

    @BeforeAll
    static void start() {
        postgres = PostgresServer.start();
        postgres.execute("create role app login createdb password 'pw'", "grant create on database test to app");
        mariaDb = MariaDbServer.start();
        mariaDb.execute("create user app identified by 'pw'", "grant all on `t%`.* to app");
    }

    @AfterAll
    static void stop() {
        postgres.close();
        mariaDb.close();
    }

    private TestApp on(SqlServer server) {
        return TestApp.plain()
                .set("exclusive.pool.url=" + server.url(), "exclusive.pool.user-id=app", "exclusive.pool.password=pw")
                .set(
                        "exclusive.pool.minimum-pool-size=1",
                        "logging.level.org.flywaydb=warn",
                        "logging.level.liquibase=warn");
    }

    private TestApp bySchema(SqlServer server) {
        return on(server).set("exclusive.pool.shared-login.schema=" + prefix + "{user}");
    }

    /** The key for these migrations, of which each has one statement. */
    private String migrations(String tool, String... statements) throws IOException {
        Path scripts = Files.createDirectories(folder.resolve("tenant"));
        StringBuilder changeLog = new StringBuilder("--liquibase formatted sql\n");
        for (int i = 0; i < statements.length; i++) {
            Files.writeString(scripts.resolve("V" + (i + 1) + "__step.sql"), statements[i]);
            changeLog.append("--changeset test:" + i + "\n" + statements[i] + ";\n");
        }
        Path file = Files.writeString(folder.resolve("changes.sql"), changeLog);
        return "exclusive.pool.tenants.migrations="
                + (tool.equals("flyway") ? "filesystem:" + scripts : "file:" + file);
    }

    private static List<String> ask(ApplicationContext app, String tenant, String sql) {
        return Route.user(tenant)
                .call(() -> app.getBean(JdbcClient.class)
                        .sql(sql)
                        .query(String.class)
                        .list());
    }

    @ParameterizedTest
    @CsvSource({"flyway, postgres", "flyway, mariadb", "liquibase, postgres", "liquibase, mariadb"})
    void instancesThatStartTogetherMigrateEachTenantOnce(String tool, String database) throws Exception {
        SqlServer server = database.equals("postgres") ? postgres : mariaDb;
        List<String> names = List.of("Mixed", "a", "b", "c", "d-1", "e");
        String key = migrations(tool, "create table note (body text)", "insert into note values ('first')");
        List<FutureTask<ConfigurableApplicationContext>> starts = IntStream.of(2, 10)
                .mapToObj(cap -> new FutureTask<>(bySchema(server)
                        .set(key, "exclusive.pool.users=" + String.join(",", names))
                        .set("realtime.pool.max-pool-size-per-worker=" + cap)::start))
                .toList();
        starts.forEach(start -> new Thread(start).start());

        try (var one = starts.get(0).get();
                var other = starts.get(1).get()) {
            for (String name : names) {
                assertThat(ask(one, name, "select body from note")).as(name).containsExactly("first");
                assertThat(ask(other, name, "select body from note")).as(name).containsExactly("first");
            }
        }
    }

    @Test
    void liquibaseGoesOnPastTheLockOfAKilledInstance() throws Exception {
        bySchema(postgres)
                .set(migrations("liquibase", "create table note (body text)"), "exclusive.pool.users=a")
                .start()
                .close();
        postgres.execute("update " + prefix
                + "a.databasechangeloglock set locked = true, lockedby = 'killed', lockgranted = now()");

        try (var app = bySchema(postgres)
                .set(migrations("liquibase", "create table note (body text)", "insert into note values ('second')"))
                .start()) {
            assertThat(ask(app, "a", "select body from note")).containsExactly("second");
        }
    }

    @Test
    void aTenantWhoseMigrationFailsIsRefusedUntilItIsMended(CapturedOutput log) throws Exception {
        bySchema(postgres)
                .set(migrations("flyway", "create table note (body text)"), "exclusive.pool.users=a,b,c")
                .start()
                .close();
        postgres.execute("insert into " + prefix + "b.note values (null)");

        try (var app = bySchema(postgres)
                .set(migrations("flyway", "create table note (body text)", "alter table note alter body set not null"))
                .start()) {
            Tenants tenants = app.getBean(Tenants.class);
            assertThat(tenants.names()).containsExactly("a", "b", "c");
            assertThat(tenants.unavailable()).containsExactly("b");
            assertThat(log.getAll()).contains("2 of 3 tenants are migrated", "Tenant 'b' is not served");
            assertThat(ask(app, "a", "select count(*) from note")).containsExactly("0");
            assertThatThrownBy(() -> ask(app, "b", "select 1"))
                    .hasRootCauseInstanceOf(TenantUnavailableException.class);
            assertThatThrownBy(() -> tenants.create("b")).hasStackTraceContaining("contains null values");
            assertThatThrownBy(() -> ask(app, "b", "select 1"))
                    .hasRootCauseInstanceOf(TenantUnavailableException.class);

            postgres.execute("update " + prefix + "b.note set body = 'mended'");
            FutureTask<?> retry = new FutureTask<>(() -> tenants.create("b"), null);
            try (Connection blocker = postgres.admin()) {
                blocker.setAutoCommit(false);
                blocker.createStatement().execute("lock " + prefix + "b.note");
                new Thread(retry).start();
                await().until(() -> postgres.running("set not null") == 1);
                assertThatThrownBy(() -> ask(app, "b", "select 1"))
                        .hasRootCauseInstanceOf(TenantUnavailableException.class)
                        .cause()
                        .hasMessageStartingWith("Tenant 'b' is not served");
            }
            retry.get();

            assertThat(tenants.unavailable()).isEmpty();
            assertThat(ask(app, "b", "select body from note")).containsExactly("mended");
        }
    }

    @Test
    void aTenantsStatementTimeoutBoundsItsWorkButNotItsMigration() throws Exception {
        try (var app = bySchema(postgres)
                .set(migrations("flyway", "select pg_sleep(1.5)"))
                .set("exclusive.pool.users[0].name=a", "exclusive.pool.users[0].statement-timeout=1s")
                .start()) {
            assertThatThrownBy(() -> ask(app, "a", "select pg_sleep(20)")).hasStackTraceContaining("cancel");
        }
    }

    @Test
    void aBusyTenantStaysInServiceWhenARepeatedCreateGetsNoConnection() throws Exception {
        try (var app = bySchema(postgres)
                .set(migrations("flyway", "create table note (body text)"), "exclusive.pool.connection-timeout=2s")
                .set(
                        "exclusive.pool.users=a",
                        "realtime.pool.users[0].name=a",
                        "realtime.pool.users[0].max-pool-size=2")
                .set("exclusive.pool.hold=until-close")
                .start()) {
            try (Connection one = Route.user("a").call(app.getBean(DataSource.class)::getConnection)) {
                assertThatThrownBy(() -> app.getBean(Tenants.class).create("a")).isInstanceOf(TenantsException.class);
            }
            assertThat(ask(app, "a", "select count(*) from note")).containsExactly("0");
        }
    }

    @ParameterizedTest
    @CsvSource({"flyway", "liquibase"})
    void theNextStartResumesTheMigrationOfAKilledProcess(String tool) throws Exception {
        String key = migrations(
                tool,
                "create table note (body text)",
                "insert into note values ('once'); select pg_advisory_xact_lock(4711)");
        try (Connection blocker = postgres.admin()) {
            blocker.createStatement().execute("select pg_advisory_lock(4711)");
            Process first = new ProcessBuilder(
                            Path.of(System.getProperty("java.home"), "bin", "java")
                                    .toString(),
                            "-XX:TieredStopAtLevel=1",
                            "-cp",
                            System.getProperty("java.class.path"),
                            Instance.class.getName(),
                            "exclusive.pool.url=" + postgres.url(),
                            "exclusive.pool.user-id=app",
                            "exclusive.pool.password=pw",
                            "exclusive.pool.shared-login.schema=" + prefix + "{user}",
                            "exclusive.pool.users=a",
                            key)
                    .redirectErrorStream(true)
                    .redirectOutput(folder.resolve("first.log").toFile())
                    .start();
            try {
                await().atMost(2, TimeUnit.MINUTES).until(() -> !first.isAlive() || postgres.running("4711") == 1);
                assertThat(first.isAlive())
                        .as(Files.readString(folder.resolve("first.log")))
                        .isTrue();
            } finally {
                first.destroyForcibly().waitFor();
            }
        }

        try (var app = bySchema(postgres).set(key).start()) {
            assertThat(ask(app, "a", "select body from note")).containsExactly("once");
        }
    }

    static final class Instance {
        public static void main(String[] settings) {
            TestApp.plain().set(settings).start().close();
        }
    }

    @Test
    void aMigrationThatFailsForAllStopsTheStart() {
        assertThatThrownBy(bySchema(postgres)
                        .set("exclusive.pool.tenants.migrations=classpath:nowhere", "exclusive.pool.users=a,b")::start)
                .hasMessage("The migration failed for 2 tenants: 'a', 'b'")
                .hasStackTraceContaining("nowhere");
    }

    @Test
    void aTenantIsCreatedBeforeTheDirectoryListsIt() throws Exception {
        Path shared = Files.createDirectory(folder.resolve("shared"));
        Files.writeString(
                shared.resolve("V7__tenants.sql"),
                "create table tenant (name text); insert into tenant values ('old')");
        try (var app = bySchema(postgres)
                .with(WithFlyway.class, Directory.class)
                .set(migrations("flyway", "create table note as select '${greeting}' as body"))
                .set("spring.flyway.locations=filesystem:" + shared, "spring.flyway.placeholders.greeting=hello")
                .set("spring.flyway.baseline-on-migrate=true", "spring.flyway.default-schema=public")
                .start()) {
            Tenants tenants = app.getBean(Tenants.class);
            tenants.create("new");
            tenants.create("new");

            assertThat(tenants.names()).containsExactly("old");
            assertThatThrownBy(() -> ask(app, "new", "select 1")).rootCause().hasMessageContaining("has no user 'new'");
            postgres.execute("insert into tenant values ('new')");
            assertThat(ask(app, "new", "select body from note")).containsExactly("hello");
            assertThat(ask(app, "old", "select body from note")).containsExactly("hello");

            for (String name : List.of("a\"; drop table tenant; --", "x".repeat(64))) {
                assertThatIllegalArgumentException().isThrownBy(() -> tenants.create(name));
            }
            assertThat(tenants.unavailable()).isEmpty();
            assertThat(postgres.query("select nspname from pg_namespace where starts_with(nspname, ?)", prefix))
                    .containsExactlyInAnyOrder(prefix + "old", prefix + "new");
        }
    }

    @Test
    void aTenantGetsADatabaseOfItsOwn() throws Exception {
        try (var app = on(postgres)
                .set("exclusive.pool.shared-login.url=" + postgres.url().replace("/test", "/" + prefix + "{user}"))
                .set(migrations("flyway", "create table note as select current_database()::text as body"))
                .start()) {
            Tenants tenants = app.getBean(Tenants.class);
            assertThat(tenants.names()).isEmpty();
            tenants.create("acme");
            tenants.create("acme");

            assertThat(tenants.names()).containsExactly("acme");
            assertThat(ask(app, "acme", "select body from note")).containsExactly(prefix + "acme");
        }
    }

    @Test
    void aTenantsRoleOwnsItsSchema() throws Exception {
        postgres.execute("create role r_acme", "grant r_acme to app");
        try (var app = bySchema(postgres)
                .set(
                        "exclusive.pool.shared-login.role=r_{user}",
                        migrations("flyway", "create table note as select current_user::text as body"))
                .start()) {
            app.getBean(Tenants.class).create("acme");
            assertThat(ask(app, "acme", "select body from note")).containsExactly("r_acme");
        }
    }

    @Test
    void forEachRunsSeveralAtOnceAndReportsEachFailure() {
        String names = IntStream.range(10, 30).mapToObj(i -> "n" + i).collect(joining(","));
        try (var app = on(postgres)
                .set("exclusive.pool.shared-login.setting=app.tenant", "exclusive.pool.users=" + names)
                .start()) {
            Map<String, String> seen = new ConcurrentHashMap<>();
            CountDownLatch together = new CountDownLatch(4);
            Map<String, Boolean> threads = new ConcurrentHashMap<>();

            assertThatThrownBy(() -> app.getBean(Tenants.class).forEach(name -> {
                        together.countDown();
                        threads.put(
                                "" + System.identityHashCode(Thread.currentThread()),
                                together.await(30, TimeUnit.SECONDS));
                        seen.put(
                                name,
                                app.getBean(JdbcClient.class)
                                        .sql("select current_setting('app.tenant')")
                                        .query(String.class)
                                        .single());
                        if (name.endsWith("3")) {
                            throw new IOException("no " + name);
                        }
                    }))
                    .isInstanceOfSatisfying(TenantsException.class, failure -> {
                        assertThat(failure.failures()).containsOnlyKeys("n13", "n23");
                        assertThat(failure.failures().get("n23")).hasMessage("no n23");
                    });
            assertThat(seen)
                    .hasSize(20)
                    .allSatisfy((name, setting) -> assertThat(setting).isEqualTo(name));
            assertThat(threads.values()).hasSize(4).containsOnly(true);
        }
    }

    @Test
    void withNothingThatListsTenantsTheErrorSaysWhatDoes() {
        try (var app = on(postgres)
                .set("exclusive.pool.shared-login.setting=app.tenant")
                .start()) {
            assertThatIllegalStateException()
                    .isThrownBy(app.getBean(Tenants.class)::names)
                    .withMessageContaining("UserDirectory");
        }
        assertThat(on(postgres)
                        .set("exclusive.pool.shared-login.setting=app.tenant", "exclusive.pool.tenants.migrations=db")
                        .failure())
                .contains("all tenants use the same tables");
    }

    @ParameterizedTest
    @CsvSource({"postgres", "mariadb"})
    void entitiesAreValidatedAgainstATenantsSchemaOrElseThePlainLogins(String database) throws Exception {
        SqlServer server = database.equals("postgres") ? postgres : mariaDb;
        String[] steps = {
            "create table memo (id bigint primary key)",
            "create sequence memo_seq increment by 50",
            "alter table memo add body varchar(255)"
        };
        TestApp app = bySchema(server)
                .with(Jpa.class)
                .set("spring.jpa.hibernate.ddl-auto=validate", "exclusive.pool.users=Acme");

        app.set(migrations("flyway", steps[0], steps[1]));
        assertThatThrownBy(app::start)
                .hasMessageContaining("tenant 'Acme'")
                .hasStackTraceContaining("missing column [body]");
        migrations("flyway", steps);
        assertThatThrownBy(app::start).hasStackTraceContaining("missing table [plan]");
        server.execute("create table plan (id bigint primary key)");
        app.start().close();
    }

    @ParameterizedTest
    @CsvSource({"postgres, default_schema, public", "mariadb, default_catalog, test"})
    void oneSchemaForAllEntitiesStopsTheStartUnlessItIsShared(String database, String key, String schema) {
        TestApp app = bySchema(database.equals("postgres") ? postgres : mariaDb)
                .with(Jpa.class)
                .set("spring.jpa.properties.hibernate." + key + "=" + schema);

        assertThat(app.set("exclusive.pool.shared-objects=" + schema + ".plan").failure())
                .contains("hibernate." + key + " can put all tenants' rows in '" + schema + "'");
        app.set("exclusive.pool.shared-objects=" + schema + ".*").start().close();
    }

    @Test
    void aLoginThatOwnsAGuardedTableStopsTheStartAndOtherLeaksAreListed() throws Exception {
        postgres.execute("create database guarded owner app");
        Files.writeString(folder.resolve("V1__notes.sql"), """
                create table note (tenant text, body text);
                alter table note enable row level security;
                create policy own on note using (tenant = current_setting('app.tenant'));
                create table forgotten (tenant text)""");
        TestApp app = TestApp.plain()
                .with(WithFlyway.class)
                .set(
                        "exclusive.pool.url=" + postgres.url().replace("/test", "/guarded"),
                        "exclusive.pool.user-id=app",
                        "exclusive.pool.password=pw")
                .set("exclusive.pool.shared-login.setting=app.tenant", "spring.flyway.locations=filesystem:" + folder);
        assertThat(app.failure()).containsIgnoringCase("note force row level security");

        Files.writeString(folder.resolve("V2__force.sql"), "alter table note force row level security");
        try (var started = app.start()) {
            assertThat(started.getBean(Tenants.class).checkIsolation())
                    .singleElement()
                    .asString()
                    .contains("forgotten");
        }
    }

    @Test
    void theDocumentedRecipesWork() throws Exception {
        String page = Files.readString(Path.of("../docs/tenant-lifecycle.md"));
        try (PostgresServer server = PostgresServer.start()) {
            server.createUser("app", "pw");
            server.execute(
                    "create role notes_admin login bypassrls password 'change-me'",
                    "create table note (tenant text default current_setting('app.tenant'), body text)",
                    "alter table note enable row level security",
                    "create policy own on note using (tenant = current_setting('app.tenant'))");
            List<String> arguments = new ArrayList<>(List.of("-proc:none"));
            for (String name : List.of("Reminders", "Overview")) {
                String imports = "import dev.exclusivepool.Route; import java.util.Map; import javax.sql.DataSource;"
                        + " import org.springframework.jdbc.core.simple.JdbcClient;";
                arguments.add(Files.writeString(folder.resolve(name + ".java"), imports + block(page, "record " + name))
                        .toString());
            }
            assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(String[]::new)))
                    .isZero();

            try (var recipes = new URLClassLoader(
                            new URL[] {folder.toUri().toURL()}, getClass().getClassLoader());
                    var app = on(server)
                            .yaml(block(page, "pools.admin").replace("jdbc:postgresql://localhost/notes", server.url()))
                            .set(
                                    "exclusive.pool.shared-login.setting=app.tenant",
                                    "exclusive.pool.user-from=principal",
                                    "exclusive.pool.users=a,b")
                            .start()) {
                Object reminders = app.getAutowireCapableBeanFactory().createBean(recipes.loadClass("Reminders"));
                Object overview = app.getAutowireCapableBeanFactory().createBean(recipes.loadClass("Overview"));
                for (String tenant : List.of("a", "b", "b")) {
                    Object message = Route.user(tenant).call(() -> invokeMethod(reminders, "compose", "text"));
                    invokeMethod(reminders, "receive", message);
                }

                assertThat((Object) invokeMethod(overview, "notesByTenant")).isEqualTo(Map.of("a", 1L, "b", 2L));
                assertThat((Object) Route.user("a").call(() -> invokeMethod(overview, "allNotes")))
                        .isEqualTo(3L);
            }
        }
    }

    private static String block(String page, String holding) {
        int at = page.indexOf(holding);
        return page.substring(page.indexOf('\n', page.lastIndexOf("```", at)), page.indexOf("```", at));
    }

    @ImportAutoConfiguration(FlywayAutoConfiguration.class)
    static class WithFlyway {}

    record Directory(JdbcClient jdbc) implements UserDirectory {
        @Override
        public UserProfile find(String name) {
            return names().contains(name) ? UserProfile.DEFAULTS : null;
        }

        @Override
        public Collection<String> names() {
            return jdbc.sql("select name from tenant").query(String.class).list();
        }
    }

    @ImportAutoConfiguration(HibernateJpaAutoConfiguration.class)
    static class Jpa {
        @Bean
        PersistenceManagedTypes entities() {
            return PersistenceManagedTypes.of(Memo.class.getName(), Plan.class.getName());
        }
    }

    @Entity(name = "Memo")
    static class Memo {
        @Id
        @GeneratedValue
        Long id;

        String body;
    }

    @Entity(name = "Plan")
    static class Plan {
        @Id
        Long id;
    }
}
