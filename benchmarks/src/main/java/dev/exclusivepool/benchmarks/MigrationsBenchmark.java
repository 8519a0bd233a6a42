package dev.exclusivepool.benchmarks;

import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.boot.ExclusivePoolAutoConfiguration;
import dev.exclusivepool.boot.JdbcPoolAutoConfiguration;
import dev.exclusivepool.boot.RealtimeLimiterAutoConfiguration;
import dev.exclusivepool.boot.tenant.TenantsAutoConfiguration;
import dev.exclusivepool.testing.PostgresServer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.flywaydb.core.Flyway;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.util.FileSystemUtils;

/** How long a start takes that migrates a schema for each tenant, beside a plain Flyway loop on HikariCP. */
public final class MigrationsBenchmark {
    private static final int WARM_UP = 20;
    private static final List<String> SCRIPTS = List.of(
            "create table customer (id bigint generated always as identity primary key, name text not null)",
            "create table invoice (id bigint primary key, customer bigint references customer, total numeric)",
            "alter table invoice add due date; create index on invoice (customer)");

    private MigrationsBenchmark() {}

    private interface Start {
        void migrate(String url, List<String> tenants, String location);
    }

    public static void main(String[] args) throws IOException {
        Options options = new Options(args, "--schemas=2000");
        Path scripts = Files.createTempDirectory("migrations");
        try {
            for (int i = 0; i < SCRIPTS.size(); i++) {
                Files.writeString(scripts.resolve("V" + (i + 1) + "__step.sql"), SCRIPTS.get(i));
            }
            int schemas = options.number("schemas");
            Table table = new Table(Table.format(schemas) + " schemas, 10 connections", "New, s", "Up to date, s");
            // Ours goes first: it gains nothing from the other's warming of the JVM.
            measure(
                    table,
                    "tenants.migrations, with the context's start",
                    MigrationsBenchmark::starter,
                    schemas,
                    scripts);
            measure(table, "A Flyway loop on HikariCP", MigrationsBenchmark::loop, schemas, scripts);
            System.out.println(table);
        } finally {
            FileSystemUtils.deleteRecursively(scripts);
        }
    }

    private static void measure(Table table, String name, Start start, int schemas, Path scripts) {
        try (PostgresServer server = PostgresServer.start("max_wal_size=2GB")) {
            server.createUser("app", "secret");
            server.execute("grant create on database test to app");
            List<String> tenants =
                    IntStream.range(0, schemas).mapToObj(i -> "t" + i).toList();
            String location = "filesystem:" + scripts;
            start.migrate(
                    server.url(),
                    IntStream.range(0, WARM_UP).mapToObj(i -> "w" + i).toList(),
                    location);
            // The starter would find these by itself, and visit more schemas than the loop.
            IntStream.range(0, WARM_UP).forEach(i -> server.execute("drop schema s_w" + i + " cascade"));
            double[] seconds = new double[2];
            for (int run = 0; run < seconds.length; run++) {
                long began = System.nanoTime();
                start.migrate(server.url(), tenants, location);
                seconds[run] = (System.nanoTime() - began) / 1e9;
            }
            if (server.query("select 1 from pg_attribute where attname = 'due'").size() != schemas) {
                throw new IllegalStateException(name + " did not migrate every schema");
            }
            table.row(name, seconds[0], seconds[1]);
        }
    }

    private static void starter(String url, List<String> tenants, String location) {
        Applications.of(App.class, false)
                .properties(
                        "exclusive.pool.url=" + url,
                        "exclusive.pool.user-id=app",
                        "exclusive.pool.password=secret",
                        "exclusive.pool.shared-login.schema=s_{user}",
                        "exclusive.pool.users=" + String.join(",", tenants),
                        "exclusive.pool.tenants.migrations=" + location)
                .run()
                .close();
    }

    private static void loop(String url, List<String> tenants, String location) {
        try (HikariDataSource hikari = new HikariDataSource()) {
            hikari.setJdbcUrl(url);
            hikari.setUsername("app");
            hikari.setPassword("secret");
            for (String tenant : tenants) {
                Flyway.configure()
                        .dataSource(hikari)
                        .schemas("s_" + tenant)
                        .locations(location)
                        .load()
                        .migrate();
            }
        }
    }

    @ImportAutoConfiguration({
        RealtimeLimiterAutoConfiguration.class,
        ExclusivePoolAutoConfiguration.class,
        JdbcPoolAutoConfiguration.class,
        TenantsAutoConfiguration.class
    })
    static class App {}
}
