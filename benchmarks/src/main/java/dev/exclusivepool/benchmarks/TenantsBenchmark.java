package dev.exclusivepool.benchmarks;

import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.Caps;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.PostgresServer;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;
import javax.sql.DataSource;

/** Tenants on one PostgreSQL login under row-level security, beside the wrapper that people write around HikariCP. */
public final class TenantsBenchmark {
    private static final int CONNECTIONS = 8;
    private static final int FLOOD_CALLERS = 64;
    private static final int FLOOD_QUERY_MILLIS = 20;
    private static final String USER = "app";
    private static final String PASSWORD = "app-secret";
    private static final String NO_TENANTS = "HikariCP, no tenants";
    private static final String WRAPPER = "HikariCP with `set_config`";
    private static final String OURS = "Exclusive Pool";

    /** {@code target}: the least ratio to the wrapper. */
    private record Load(int borrows, int threads, boolean overNetwork, double target) {
        @Override
        public String toString() {
            return (borrows == 1 ? "1 borrow, " : borrows + " borrows, ") + threads + " threads, "
                    + (overNetwork ? "network" : "loopback");
        }
    }

    private static final List<Load> LOADS = List.of(
            new Load(1, 8, false, 0.95),
            new Load(5, 8, false, 1.4),
            new Load(1, 32, false, 1.2),
            new Load(1, 32, true, 1.8),
            new Load(1, 64, true, 0));

    private final Options options;
    private final List<String> tenants;
    private final Table table = new Table("Requests a second", OURS, WRAPPER, NO_TENANTS, "Ours to `set_config`");
    private final Targets targets = new Targets();

    private TenantsBenchmark(Options options) {
        this.options = options;
        this.tenants = IntStream.range(0, options.number("tenants"))
                .mapToObj(i -> "t" + i)
                .toList();
    }

    public static void main(String[] args) throws Exception {
        Options options = new Options(
                args,
                "--rows=.",
                "--tenants=500",
                "--rounds=9",
                "--turn-ms=200",
                "--warm-up-seconds=40",
                "--flood-seconds=3",
                Network.OPTION);
        TenantsBenchmark run = new TenantsBenchmark(options);
        try (PostgresServer server = PostgresServer.start();
                Network network = new Network(options)) {
            server.createUser(USER, PASSWORD);
            server.execute(
                    "create table open_item (id int primary key, name text)",
                    "insert into open_item select i, 't' || i from generate_series(0, " + options.number("tenants")
                            + ") i",
                    "create table item (id int primary key, tenant text)",
                    "insert into item table open_item",
                    "alter table item enable row level security",
                    "create policy own on item using (tenant = current_setting('app.tenant'))",
                    "analyze");
            run.measure(server.url(), false);
            run.measure(server.url(network.node(server)), true);
        }
        System.out.println(run.table);
        System.exit(run.targets.report());
    }

    private void measure(String url, boolean overNetwork) throws Exception {
        try (HikariDataSource hikari = Peers.hikari(url, USER, PASSWORD, CONNECTIONS);
                ExclusiveDataSource ours = ExclusiveDataSource.builder(url)
                        .sharedLoginSetting("app.tenant")
                        .build(PoolSettings.builder()
                                .defaultUser(USER, PASSWORD)
                                .limiter(Pools.limiter(Caps.of(CONNECTIONS, CONNECTIONS)))
                                .count(CONNECTIONS)
                                .build())) {
            Lender wrapper = tenant -> withSetConfig(hikari, tenant);
            Lender pool = tenant -> Route.user(tenant).call(ours::getConnection);
            for (Load load : LOADS) {
                if (load.overNetwork == overNetwork && options.selects(load.toString())) {
                    String sql = "select tenant from item where id = ?";
                    measure(
                            load,
                            Map.of(
                                    OURS, request(load.borrows, sql, pool),
                                    WRAPPER, request(load.borrows, sql, wrapper),
                                    NO_TENANTS,
                                            request(
                                                    load.borrows,
                                                    "select name from open_item where id = ?",
                                                    tenant -> hikari.getConnection())));
                }
            }
            String flood = "A quiet tenant's p95 beside a flood, ms";
            if (!overNetwork && options.selects(flood)) {
                double quiet = quietP95(pool, options.number("flood-seconds"));
                table.row(flood, quiet, quietP95(wrapper, options.number("flood-seconds")), "", "");
                targets.atMost(flood + ",", quiet, 2 * FLOOD_QUERY_MILLIS);
            }
        }
    }

    private void measure(Load load, Map<String, Race.Request> rivals) throws Exception {
        Race.warmUp(rivals.values(), load.threads, options.number("warm-up-seconds"));
        Race.Result result = new Race(
                        load.threads, Duration.ofMillis(options.number("turn-ms")), 0, options.number("rounds"))
                .run(rivals);
        Spread ratio = result.ratio(OURS, WRAPPER);
        table.row(load, result.rate(OURS), result.rate(WRAPPER), result.rate(NO_TENANTS), ratio);
        targets.ratio(load.toString(), ratio, load.target);
    }

    /** Picks a tenant, and in each borrow reads the row that only this tenant may see. */
    private Race.Request request(int borrows, String sql, Lender lender) {
        return () -> {
            int id = ThreadLocalRandom.current().nextInt(tenants.size());
            String tenant = tenants.get(id);
            for (int i = 0; i < borrows; i++) {
                try (Connection connection = lender.lend(tenant);
                        PreparedStatement select = connection.prepareStatement(sql)) {
                    select.setInt(1, id);
                    ResultSet row = select.executeQuery();
                    if (!row.next() || !row.getString(1).equals(tenant)) {
                        throw new IllegalStateException(tenant + " did not get its own row");
                    }
                }
            }
        };
    }

    private static Connection withSetConfig(DataSource hikari, String tenant) throws SQLException {
        Connection connection = hikari.getConnection();
        try (PreparedStatement set = connection.prepareStatement("select set_config('app.tenant', ?, false)")) {
            set.setString(1, tenant);
            set.execute();
        }
        return connection;
    }

    private static double quietP95(Lender lender, int seconds) throws Exception {
        String slow = "select pg_sleep(" + FLOOD_QUERY_MILLIS / 1000.0 + ")";
        Clients.Result result = new Clients()
                .looping("noisy", FLOOD_CALLERS, () -> execute(lender, "noisy", slow))
                .every(Duration.ofMillis(47), "quiet", () -> execute(lender, "quiet", "select 1"))
                .run(1, seconds);
        return Objects.requireNonNull(result.groups().get("quiet")).percentileMillis(95);
    }

    private static boolean execute(Lender lender, String tenant, String sql) throws SQLException {
        try (Connection connection = lender.lend(tenant);
                PreparedStatement statement = connection.prepareStatement(sql)) {
            return statement.execute();
        }
    }

    private interface Lender {
        Connection lend(String tenant) throws SQLException;
    }
}
