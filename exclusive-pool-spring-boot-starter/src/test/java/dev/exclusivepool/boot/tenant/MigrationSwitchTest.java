package dev.exclusivepool.boot.tenant;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.SqlServer;
import java.nio.file.Files;
import java.nio.file.Path;
import liquibase.integration.spring.SpringLiquibase;
import org.flywaydb.core.Flyway;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.core.io.DefaultResourceLoader;

/** Migration tools choose a schema themselves, which under a tenant's route must be the tenant's own. */
class MigrationSwitchTest {
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aToolWorksInTheTenantsSchemaAndFailsInAnother(boolean postgres, @TempDir Path scripts) throws Exception {
        Files.writeString(scripts.resolve("V1__item.sql"), "create table item (id int);");
        Files.writeString(
                scripts.resolve("log.sql"), "--liquibase formatted sql\n--changeset a:1\ncreate table part (id int);");
        try (SqlServer server = postgres ? PostgresServer.start() : MariaDbServer.start()) {
            server.createUser("app", "app-secret");
            for (String schema : new String[] {"s_a", "s_b", "s_c"}) {
                server.execute(
                        "create schema " + schema,
                        "grant all on " + (postgres ? "schema " + schema : schema + ".*") + " to app");
            }
            try (ExclusiveDataSource pool = ExclusiveDataSource.builder(server.url())
                    .sharedLoginSchema("s_{user}")
                    .sharedLoginSetting("app.tenant")
                    .build(PoolSettings.builder()
                            .defaultUser("app", "app-secret")
                            .build())) {
                assertThatThrownBy(() -> migrate("a", pool, scripts, "s_b"))
                        .hasStackTraceContaining("the route of user 'a' changed the schema");
                assertThat(schemasWith("item", server)).isEmpty();

                migrate("a", pool, scripts, "s_a");
                migrate("c", pool, scripts);
                assertThat(schemasWith("item", server)).containsExactlyInAnyOrder("s_a", "s_c");

                SpringLiquibase liquibase = new SpringLiquibase();
                liquibase.setDataSource(pool);
                liquibase.setResourceLoader(new DefaultResourceLoader());
                liquibase.setChangeLog("file:" + scripts.resolve("log.sql"));
                liquibase.setDefaultSchema("s_a");
                Route.user("a").run(liquibase::afterPropertiesSet);
                assertThat(schemasWith("part", server)).containsExactly("s_a");
            }
        }
    }

    private static void migrate(String tenant, ExclusiveDataSource pool, Path scripts, String... schemas) {
        Route.user(tenant)
                .run(() -> Flyway.configure()
                        .dataSource(pool)
                        .locations("filesystem:" + scripts)
                        .schemas(schemas)
                        .load()
                        .migrate());
    }

    private static Iterable<String> schemasWith(String table, SqlServer server) {
        return server.query("select table_schema from information_schema.tables where table_name = ?", table);
    }
}
