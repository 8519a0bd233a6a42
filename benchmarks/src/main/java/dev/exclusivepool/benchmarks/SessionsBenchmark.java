package dev.exclusivepool.benchmarks;

import static dev.exclusivepool.benchmarks.AccountTable.MARIADB;
import static dev.exclusivepool.benchmarks.AccountTable.PASSWORD;
import static dev.exclusivepool.benchmarks.AccountTable.POSTGRESQL;
import static dev.exclusivepool.benchmarks.AccountTable.USER;
import static dev.exclusivepool.benchmarks.AccountTable.anyKey;
import static dev.exclusivepool.benchmarks.Contender.AGROAL;
import static dev.exclusivepool.benchmarks.Contender.HIKARI;
import static dev.exclusivepool.benchmarks.Contender.OURS;
import static dev.exclusivepool.benchmarks.Contender.SIZE;

import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.Caps;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.SqlServer;
import io.agroal.api.AgroalDataSource;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import javax.sql.DataSource;

/** What clean sessions cost on real servers, beside HikariCP and Agroal, which leave a session as it is. */
public final class SessionsBenchmark {
    private interface Work {
        void run(Connection connection) throws SQLException;
    }

    private record Workload(String name, Work work) {}

    /** MariaDB hides a body from all but its definer, so the pool looks at the session after each such call. */
    private static final Workload UNREADABLE = new Workload(
            "function that the user cannot read",
            c -> byKey(c, "select hidden_label(name), total from account where id = ?"));

    private static final List<Workload> WORKLOADS = List.of(
            new Workload("look-up by key", c -> byKey(c, "select name, total from account where id = ?")),
            new Workload("short transaction", SessionsBenchmark::transaction),
            new Workload("20,000 rows", c -> read(c, "select name, total from account where id > ?", 0)),
            new Workload("immutable function", c -> byKey(c, "select label(name), total from account where id = ?")),
            new Workload("function that updates", c -> byKey(c, "select bump(?), 0")),
            UNREADABLE);

    /** A turn must be long enough for every thread to be served many times. */
    private record Load(int threads, boolean overNetwork, int turnMillis, double target) {
        @Override
        public String toString() {
            return threads + " threads, " + (overNetwork ? "network" : "loopback");
        }
    }

    private static final List<Load> LOADS = List.of(
            new Load(SIZE, false, 25, 0.95), new Load(8 * SIZE, false, 100, 1), new Load(8 * SIZE, true, 200, 0.95));

    private final Options options;
    private final Table table = new Table("Borrows a second", OURS, HIKARI, AGROAL, "Ratio to the faster");
    private final Targets targets = new Targets();

    private SessionsBenchmark(Options options) {
        this.options = options;
    }

    public static void main(String[] args) throws Exception {
        Options options = new Options(args, "--rows=.", "--ms-each=4000", "--warm-up-seconds=30", Network.OPTION);
        SessionsBenchmark run = new SessionsBenchmark(options);
        try (Network network = new Network(options)) {
            for (String database : List.of(POSTGRESQL, MARIADB)) {
                try (SqlServer server = AccountTable.on(database)) {
                    createFunctions(server);
                    for (Load load : LOADS) {
                        run.measure(database, load.overNetwork ? server.url(network.node(server)) : server.url(), load);
                    }
                }
            }
        }
        System.out.println(run.table);
        System.exit(run.targets.report());
    }

    private void measure(String database, String url, Load load) throws Exception {
        Map<String, Workload> rows = new LinkedHashMap<>();
        for (Workload workload : load.threads > SIZE ? WORKLOADS.subList(0, 2) : WORKLOADS) {
            String name = database + ", " + workload.name + ", " + load;
            if (options.selects(name) && (!workload.equals(UNREADABLE) || database.equals(MARIADB))) {
                rows.put(name, workload);
            }
        }
        if (rows.isEmpty()) {
            return;
        }
        try (ExclusiveDataSource ours = ours(url);
                HikariDataSource hikari = Peers.hikari(url, USER, PASSWORD, SIZE);
                AgroalDataSource agroal = Peers.agroal(url, USER, PASSWORD, SIZE)) {
            Map<String, Map<String, Race.Request>> races = new LinkedHashMap<>();
            rows.forEach((name, workload) -> races.put(
                    name,
                    Map.of(
                            OURS, () -> borrow(ours, workload),
                            HIKARI, () -> borrow(hikari, workload),
                            AGROAL, () -> borrow(agroal, workload))));
            Race.warmUp(
                    races.values().stream()
                            .flatMap(rivals -> rivals.values().stream())
                            .toList(),
                    load.threads > SIZE ? 2 * SIZE : 2,
                    load.overNetwork ? 1 : options.number("warm-up-seconds"));
            int rounds = Math.max(1, options.number("ms-each") / load.turnMillis);
            Race race = new Race(load.threads, Duration.ofMillis(load.turnMillis), rounds / 8, rounds);
            for (var row : races.entrySet()) {
                Race.Result result = race.run(row.getValue());
                Spread ratio = result.ratio(OURS, HIKARI, AGROAL);
                table.row(row.getKey(), result.rate(OURS), result.rate(HIKARI), result.rate(AGROAL), ratio);
                targets.ratio(row.getKey(), ratio, UNREADABLE.equals(rows.get(row.getKey())) ? 0 : load.target);
            }
        }
    }

    private static ExclusiveDataSource ours(String url) {
        return ExclusiveDataSource.builder(url)
                .build(PoolSettings.builder()
                        .defaultUser(USER, PASSWORD)
                        .count(SIZE)
                        .limiter(Pools.limiter(Caps.of(SIZE, SIZE)))
                        .build());
    }

    private static void createFunctions(SqlServer server) throws SQLException {
        if (server instanceof PostgresServer) {
            server.execute(
                    "create function label(text) returns text immutable language sql as 'select upper($1)'",
                    "create function bump(k int) returns int language plpgsql as"
                            + " 'begin update account set total = total + 1 where id = k; return k; end'");
            return;
        }
        server.execute("create function hidden_label(t varchar(20)) returns varchar(20) deterministic return upper(t)");
        // As an application's migrations would.
        try (Connection own = DriverManager.getConnection(server.url(), USER, PASSWORD);
                Statement statement = own.createStatement()) {
            statement.execute("create function label(t varchar(20)) returns varchar(20) deterministic return upper(t)");
            statement.execute("create function bump(k int) returns int"
                    + " begin update account set total = total + 1 where id = k; return k; end");
        }
    }

    private static void borrow(DataSource pool, Workload workload) throws SQLException {
        try (Connection connection = pool.getConnection()) {
            workload.work().run(connection);
        }
    }

    private static void transaction(Connection connection) throws SQLException {
        int key = anyKey();
        connection.setAutoCommit(false);
        read(connection, "select name, total from account where id = ?", key);
        try (PreparedStatement update =
                connection.prepareStatement("update account set total = total + 1 where id = ?")) {
            update.setInt(1, key);
            update.executeUpdate();
        }
        connection.commit();
        connection.setAutoCommit(true);
    }

    private static void byKey(Connection connection, String sql) throws SQLException {
        read(connection, sql, anyKey());
    }

    private static void read(Connection connection, String sql, int parameter) throws SQLException {
        long sum = 0;
        try (PreparedStatement query = connection.prepareStatement(sql)) {
            query.setInt(1, parameter);
            try (ResultSet rows = query.executeQuery()) {
                while (rows.next()) {
                    sum += rows.getString(1).length() + rows.getLong(2);
                }
            }
        }
        if (sum == 0) {
            throw new IllegalStateException("No rows for " + sql);
        }
    }
}
