package dev.exclusivepool.boot.tenant;

import static org.assertj.core.api.Assertions.assertThat;

import com.nimbusds.jose.JWSAlgorithm;
import com.nimbusds.jose.JWSHeader;
import com.nimbusds.jose.crypto.MACSigner;
import com.nimbusds.jwt.JWTClaimsSet;
import com.nimbusds.jwt.SignedJWT;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.SqlServer;
import java.net.URL;
import java.net.URLClassLoader;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import javax.crypto.spec.SecretKeySpec;
import javax.tools.ToolProvider;
import org.flywaydb.core.Flyway;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.flyway.autoconfigure.FlywayAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.io.DefaultResourceLoader;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.annotation.web.configuration.EnableWebSecurity;
import org.springframework.security.oauth2.jwt.JwtDecoder;
import org.springframework.security.oauth2.jwt.NimbusJwtDecoder;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Runs the SQL, the settings, the controller and the directory of docs/tenants.md as they stand there. */
class RowLevelSecurityTest {
    private static final byte[] KEY = "a key of thirty-two bytes or more".getBytes(StandardCharsets.UTF_8);

    private static PostgresServer server;
    private static URLClassLoader example;
    private static ConfigurableApplicationContext app;

    @BeforeAll
    static void start(@TempDir Path folder) throws Exception {
        String page = Files.readString(Path.of("../docs/tenants.md"));
        server = PostgresServer.start();
        server.execute(block(page, "sql", "create role").strip().split(";"));
        Path migrations = Files.createDirectories(folder.resolve("db/migration"));
        Files.writeString(migrations.resolve("V1__notes.sql"), block(page, "sql", "create policy"));
        Files.writeString(migrations.resolve("V2__directory.sql"), """
                create table tenant (name text, cap int);
                insert into tenant values ('acme', 5), ('globex', null), ('42', 5), ('leaving', 5), ('notes_app', 5)""");
        Path settings = Files.writeString(folder.resolve("application.yml"), block(page, "yaml", "user-from"));
        Path notes = Files.writeString(folder.resolve("Notes.java"), block(page, "java", "record Notes"));
        Path directory = Files.writeString(
                folder.resolve("Directory.java"),
                "import dev.exclusivepool.*; import org.springframework.context.annotation.Bean;"
                        + " import org.springframework.jdbc.core.simple.JdbcClient;"
                        + block(page, "java", "UserDirectory").replace("@Bean", "class Directory { @Bean") + "}");
        assertThat(ToolProvider.getSystemJavaCompiler()
                        .run(null, null, null, "-proc:none", notes.toString(), directory.toString()))
                .isZero();
        example = new URLClassLoader(new URL[] {folder.toUri().toURL()}, UserDirectory.class.getClassLoader());
        app = Apps.web(
                        ResourceServer.class,
                        Migrations.class,
                        example.loadClass("Notes"),
                        example.loadClass("Directory"))
                .resourceLoader(new DefaultResourceLoader(example))
                .run("--spring.config.location=" + settings.toUri(), "--exclusive.pool.url=" + notesUrl());
    }

    private static String notesUrl() {
        return "jdbc:postgresql://" + server.node() + "/notes";
    }

    private static JdbcClient administrator() {
        return JdbcClient.create(new DriverManagerDataSource(notesUrl(), SqlServer.ADMIN, SqlServer.ADMIN_PASSWORD));
    }

    private static String block(String page, String language, String holding) {
        return Pattern.compile("(?s)```" + language + "\n(.*?)```")
                .matcher(page)
                .results()
                .map(block -> block.group(1))
                .filter(block -> block.contains(holding))
                .findFirst()
                .orElseThrow();
    }

    @AfterAll
    static void stop() throws Exception {
        app.close();
        example.close();
        server.close();
    }

    @Test
    void eachTokenReadsAndWritesItsOwnTenantsRows() throws Exception {
        assertThat(post("acme", "anvils").statusCode()).isEqualTo(200);
        assertThat(post("globex", "globes").statusCode()).isEqualTo(200);
        assertThat(post(42, "answers").statusCode()).isEqualTo(200);

        assertThat(get("/notes", "acme").body()).isEqualTo("[\"anvils\"]");
        assertThat(get("/notes", "globex").body()).isEqualTo("[\"globes\"]");
        assertThat(administrator()
                        .sql("select tenant from note order by id")
                        .query(String.class)
                        .list())
                .containsExactly("acme", "globex", "42");
        assertThat(administrator()
                        .sql("select tableowner from pg_tables where tablename = 'note'")
                        .query(String.class)
                        .single())
                .isEqualTo("notes_app");
        assertThat(app.getBean(ExclusiveDataSource.class).checkIsolation()).isEmpty();
    }

    @Test
    void aRequestWithoutATenantRunsNoSql() throws Exception {
        assertThat(get("/whoami", "notes_app").body()).isEqualTo("tenant 'notes_app'");

        assertThat(send(Apps.request(app, "/whoami")).statusCode()).isEqualTo(403);
        assertThat(send(signed("/whoami", Map.of())).statusCode()).isEqualTo(403);
        for (Object claim : List.of("", " acme", "ac\nme", List.of("acme"), true, "unknown")) {
            assertThat(get("/whoami", claim).statusCode()).as("%s", claim).isEqualTo(403);
        }
    }

    @Test
    void aMissingSchemaOrAnImpossibleNameIsForbiddenButAnUnknownNodeIsTheServersFault() throws Exception {
        assertThat(get("/schema", "acme").statusCode()).isEqualTo(403);
        assertThat(get("/database", "acme").statusCode()).isEqualTo(403);
        assertThat(get("/elsewhere", "acme").statusCode()).isEqualTo(500);
    }

    @Test
    void aPublicPageCanAskForThePlainLogin() throws Exception {
        assertThat(send(Apps.request(app, "/plain")).body()).isEqualTo("tenant ''");
    }

    @Test
    void aTenantThatLeavesIsPutOutAtOnce() throws Exception {
        assertThat(get("/notes", "leaving").statusCode()).isEqualTo(200);

        administrator().sql("delete from tenant where name = 'leaving'").update();
        app.getBean(ExclusiveDataSource.class).pool().evict("leaving");

        assertThat(get("/notes", "leaving").statusCode()).isEqualTo(403);
    }

    @Test
    void flywayMigratesEachTenantsSchemaUnderItsRoute() {
        server.execute("create schema s_one authorization notes_app", "create schema s_two authorization notes_app");
        try (ExclusiveDataSource schemas = bySchema()) {
            for (String tenant : List.of("one", "two")) {
                Route.user(tenant)
                        .run(() -> Flyway.configure()
                                .dataSource(schemas)
                                .locations("classpath:unchanged-app")
                                .load()
                                .migrate());
            }
        }

        assertThat(server.query("select schemaname from pg_tables where tablename like 'flyway%' order by 1"))
                .containsExactly("s_one", "s_two");
    }

    private static ExclusiveDataSource bySchema() {
        return ExclusiveDataSource.builder(server.url())
                .sharedLoginSchema("s_{user}")
                .build(PoolSettings.builder()
                        .defaultUser("notes_app", "change-me")
                        .count(3)
                        .build());
    }

    private static HttpResponse<String> get(String path, Object tenant) throws Exception {
        return send(signed(path, Map.of("tenant_id", tenant)));
    }

    private static HttpResponse<String> post(Object tenant, String body) throws Exception {
        return send(signed("/notes", Map.of("tenant_id", tenant))
                .header("Content-Type", "text/plain")
                .POST(BodyPublishers.ofString(body)));
    }

    private static HttpRequest.Builder signed(String path, Map<String, Object> claims) throws Exception {
        JWTClaimsSet.Builder all = new JWTClaimsSet.Builder().subject("someone");
        claims.forEach(all::claim);
        SignedJWT token = new SignedJWT(new JWSHeader(JWSAlgorithm.HS256), all.build());
        token.sign(new MACSigner(KEY));
        return Apps.request(app, path).header("Authorization", "Bearer " + token.serialize());
    }

    private static HttpResponse<String> send(HttpRequest.Builder request) throws Exception {
        return Apps.HTTP.send(request.build(), BodyHandlers.ofString());
    }

    @ImportAutoConfiguration(FlywayAutoConfiguration.class)
    static class Migrations {}

    /** Checks tokens with a key of its own in place of the issuer's, and lets anonymous requests reach the pool. */
    @EnableWebSecurity
    @RestController
    static class ResourceServer {
        private final JdbcClient jdbc;

        ResourceServer(JdbcClient jdbc) {
            this.jdbc = jdbc;
        }

        @Bean
        SecurityFilterChain security(HttpSecurity http) {
            return http.oauth2ResourceServer(tokens -> tokens.jwt(Customizer.withDefaults()))
                    .build();
        }

        @Bean
        JwtDecoder tokens() {
            return NimbusJwtDecoder.withSecretKey(new SecretKeySpec(KEY, "HmacSHA256"))
                    .build();
        }

        @GetMapping("/whoami")
        String whoAmI() {
            return jdbc.sql("select format('tenant %L', current_setting('app.tenant'))")
                    .query(String.class)
                    .single();
        }

        @GetMapping("/elsewhere")
        String elsewhere() {
            return Route.node("127.0.0.1:1").call(this::whoAmI);
        }

        @GetMapping("/schema")
        int schema() {
            try (ExclusiveDataSource schemas = bySchema()) {
                return Route.user("missing")
                        .call(() -> JdbcClient.create(schemas)
                                .sql("select 1")
                                .query(int.class)
                                .single());
            }
        }

        @GetMapping("/database")
        int database() {
            try (ExclusiveDataSource databases = ExclusiveDataSource.builder(server.url())
                    .sharedLoginUrl("jdbc:postgresql://" + server.node() + "/t_{user}")
                    .build(PoolSettings.builder()
                            .defaultUser("notes_app", "change-me")
                            .count(1)
                            .build())) {
                return databases.pool().execute(Route.user("x".repeat(64)), connection -> 1);
            }
        }

        @GetMapping("/plain")
        String plain() {
            return Route.defaultUser().call(this::whoAmI);
        }
    }
}
