package dev.exclusivepool.benchmarks;

import dev.exclusivepool.Caps;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.SharedLimiter;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.PostgresServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.FutureTask;
import javax.sql.DataSource;

/**
 * Queries per second on PostgreSQL when several instances share a cap through Redis, beside one instance that has the
 * same cap and the same callers to itself. The two take turns, and each figure is a median. Then new
 * instances join while the others keep every place busy.
 */
public final class SharedBudgetBenchmark {
    private static final String SLOW_QUERY = "select pg_sleep(0.005)";

    private SharedBudgetBenchmark() {}

    public static void main(String[] args) throws Exception {
        Options options = new Options(
                args,
                "--seconds=2",
                "--rounds=5",
                "--instances=3",
                "--cap=9",
                "--callers=36",
                "--network=false",
                Network.OPTION);
        int seconds = options.number("seconds");
        int rounds = options.number("rounds");
        int callers = options.number("callers");
        Caps caps = Caps.of(options.number("cap"), options.number("cap"));
        Table table = new Table("Queries per second", options.number("instances") + " instances", "One", "Ratio");
        Table joining = new Table("A new instance, with every place taken", "ms");
        Targets targets = new Targets();
        try (PostgresServer server = PostgresServer.start();
                Network network = new Network(options);
                Instances instances = new Instances()) {
            String url = options.flag("network") ? server.url(network.node(server)) : server.url();
            server.createUser("app", "secret");
            List<DataSource> one = List.of(open(url, Pools.limiter(caps), instances));
            List<DataSource> several = new ArrayList<>();
            for (int i = 0; i < options.number("instances"); i++) {
                several.add(open(url, instances.join(caps), instances));
            }
            for (String sql : List.of(SLOW_QUERY, "select 1")) {
                rate(several, callers, sql, 2 * seconds);
                rate(one, callers, sql, 2 * seconds);
                double[] sharing = new double[rounds];
                double[] alone = new double[rounds];
                for (int round = 0; round < rounds; round++) {
                    sharing[round] = rate(several, callers, sql, seconds);
                    alone[round] = rate(one, callers, sql, seconds);
                }
                double ratio = median(sharing) / median(alone);
                table.row("`" + sql + "`", Math.round(median(sharing)), Math.round(median(alone)), ratio);
                targets.atLeast("The ratio for `" + sql + "`", ratio, 0.95);
            }
            FutureTask<Double> load = new FutureTask<>(() -> rate(several, callers, SLOW_QUERY, 2 * rounds));
            new Thread(load).start();
            double[] millis = new double[rounds];
            for (int round = 0; round < rounds; round++) {
                Thread.sleep(1000);
                millis[round] = millisToFirstAnswer(url, instances, caps);
            }
            load.get();
            Spread first = Spread.of(Arrays.stream(millis));
            joining.row("From its start to its first answer", first);
            targets.atMost("A new instance's longest time to its first answer, ms", first.most(), 1000);
        }
        System.out.println(table);
        System.out.println(joining);
        System.exit(targets.report());
    }

    private static DataSource open(String url, RealtimeLimiter limiter, Instances owner) {
        ExclusiveDataSource source = open(url, limiter);
        owner.onClose(source::close);
        return source;
    }

    private static ExclusiveDataSource open(String url, RealtimeLimiter limiter) {
        return ExclusiveDataSource.builder(url)
                .build(PoolSettings.builder()
                        .defaultUser("app", "secret")
                        .limiter(limiter)
                        .build());
    }

    private static double millisToFirstAnswer(String url, Instances instances, Caps caps) throws SQLException {
        long began = System.nanoTime();
        try (SharedLimiter shared = instances.visit(caps);
                ExclusiveDataSource source = open(url, shared.limiter())) {
            query(source, "select 1");
            return (System.nanoTime() - began) / 1e6;
        }
    }

    private static double rate(List<DataSource> sources, int callers, String sql, int seconds) throws Exception {
        Clients clients = new Clients();
        for (int i = 0; i < callers; i++) {
            DataSource source = sources.get(i % sources.size());
            clients.looping("all", 1, () -> query(source, sql));
        }
        Clients.Result result = clients.run(1, seconds);
        if (result.failures() > 0) {
            throw new IllegalStateException(result.failures() + " calls failed");
        }
        return result.perSecond();
    }

    private static boolean query(DataSource source, String sql) throws SQLException {
        try (Connection connection = source.getConnection();
                Statement statement = connection.createStatement()) {
            return statement.execute(sql);
        }
    }

    private static double median(double[] rates) {
        return Spread.of(Arrays.stream(rates)).median();
    }
}
