package dev.exclusivepool.benchmarks;

import static dev.exclusivepool.benchmarks.AccountTable.PASSWORD;
import static dev.exclusivepool.benchmarks.AccountTable.USER;
import static dev.exclusivepool.benchmarks.Contender.HIKARI;
import static dev.exclusivepool.benchmarks.Contender.OURS;
import static dev.exclusivepool.benchmarks.Contender.SIZE;

import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.PostgresServer;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** A schema for each tenant, while a partition is made through the pool every second, beside HikariCP with setSchema. */
public final class SchemasBenchmark {
    private static final String CREATE = """
            do $do$ begin for i in 1..%d loop
              execute format('create schema s_%%s authorization app', i);
              execute format('create table s_%%s.item as select 1 as id, %%1$s as n', i);
              execute format('create function s_%%s.twice(n int) returns int language plpgsql stable'
                  ' as $f$ begin return 2 * n; end $f$', i);
              if i %% 200 = 0 then commit; end if;
            end loop; end $do$""";

    private SchemasBenchmark() {}

    public static void main(String[] args) throws Exception {
        Options options = new Options(
                args,
                "--rows=.",
                "--schemas=2000",
                "--rounds=7",
                "--turn-ms=700",
                "--warm-up-seconds=30",
                Network.OPTION);
        Table table = new Table("Borrows a second", OURS, HIKARI, "Ratio");
        Targets targets = new Targets();
        try (PostgresServer server = PostgresServer.start();
                Network network = new Network(options)) {
            server.createUser(USER, PASSWORD);
            server.execute(
                    "alter default privileges grant select on tables to app",
                    CREATE.formatted(options.number("schemas")),
                    "create table event (day int) partition by list (day)",
                    "alter table event owner to app");
            AtomicInteger day = new AtomicInteger();
            for (int threads : new int[] {SIZE, 8 * SIZE}) {
                String name = threads + " threads, " + (threads == SIZE ? "loopback" : "network");
                if (options.selects(name)) {
                    Race.Result result = race(
                            threads == SIZE ? server.url() : server.url(network.node(server)), threads, day, options);
                    table.row(name, result.rate(OURS), result.rate(HIKARI), result.ratio(OURS, HIKARI));
                    targets.ratio(name, result.ratio(OURS, HIKARI), 0.8);
                }
            }
        }
        System.out.println(table);
        System.exit(targets.report());
    }

    private static Race.Result race(String url, int threads, AtomicInteger day, Options options) throws Exception {
        int schemas = options.number("schemas");
        ScheduledExecutorService migrator = Executors.newSingleThreadScheduledExecutor();
        try (HikariDataSource hikari = Peers.hikari(url, USER, PASSWORD, SIZE);
                ExclusiveDataSource ours = ExclusiveDataSource.builder(url)
                        .sharedLoginSchema("s_{user}")
                        .build(PoolSettings.builder()
                                .defaultUser(USER, PASSWORD)
                                .count(SIZE)
                                .build())) {
            Race.Request own = () -> {
                int tenant = 1 + ThreadLocalRandom.current().nextInt(schemas);
                try (Connection connection = Route.user("" + tenant).call(ours::getConnection)) {
                    read(connection, tenant);
                }
            };
            Race.Request peer = () -> {
                int tenant = 1 + ThreadLocalRandom.current().nextInt(schemas);
                try (Connection connection = hikari.getConnection()) {
                    connection.setSchema("s_" + tenant);
                    read(connection, tenant);
                }
            };
            Map<String, Race.Request> rivals = Map.of(OURS, own, HIKARI, peer);
            Race.warmUp(rivals.values(), threads, options.number("warm-up-seconds"));
            Future<?> partitions = migrator.scheduleAtFixedRate(
                    () -> addPartition(ours, day.incrementAndGet()), 0, 1, TimeUnit.SECONDS);
            Race.Result result = new Race(
                            threads, Duration.ofMillis(options.number("turn-ms")), 0, options.number("rounds"))
                    .run(rivals);
            if (!partitions.cancel(false)) {
                partitions.get(); // Throws what stopped it.
            }
            return result;
        } finally {
            migrator.shutdown();
        }
    }

    private static void addPartition(ExclusiveDataSource pool, int day) {
        try (Connection connection = Route.defaultUser().call(pool::getConnection);
                Statement statement = connection.createStatement()) {
            statement.execute("create table event_" + day + " partition of event for values in (" + day + ")");
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    private static void read(Connection connection, int tenant) throws SQLException {
        try (PreparedStatement select = connection.prepareStatement("select n from item where id = 1");
                ResultSet row = select.executeQuery()) {
            if (!row.next() || row.getInt(1) != tenant) {
                throw new IllegalStateException("Tenant " + tenant + " did not get its own row");
            }
        }
    }
}
