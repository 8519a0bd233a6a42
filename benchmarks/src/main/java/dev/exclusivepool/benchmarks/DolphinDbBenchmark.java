package dev.exclusivepool.benchmarks;

import static dev.exclusivepool.benchmarks.Contender.OURS;
import static dev.exclusivepool.benchmarks.Contender.SIZE;
import static dev.exclusivepool.dolphindb.StandInNode.HOST;
import static dev.exclusivepool.dolphindb.StandInNode.PASSWORD;
import static dev.exclusivepool.dolphindb.StandInNode.USER;

import com.xxdb.BasicDBTask;
import com.xxdb.DBConnectionPool;
import com.xxdb.DBTask;
import dev.exclusivepool.dolphindb.ExclusiveDBConnectionPool;
import dev.exclusivepool.dolphindb.StandInNode;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Tasks per second beside the vendor's pool, on one stand-in node. The script costs next to nothing, so the figures
 * are those of the pools, the client and the round trip.
 */
public final class DolphinDbBenchmark {
    private static final String VENDORS = "Vendor's pool";

    private record Load(int callers, int batch, boolean overNetwork, double target) {
        @Override
        public String toString() {
            return (batch == 1 ? "single tasks, " : "batches of " + Table.format(batch) + ", ")
                    + callers
                    + (callers == 1 ? " caller, " : " callers, ")
                    + (overNetwork ? "network" : "loopback");
        }
    }

    private static final List<Load> LOADS = List.of(
            new Load(1, 1, false, 1),
            new Load(16, 1, false, 1),
            new Load(1, 1000, false, 0),
            new Load(64, 1, true, 0.95),
            new Load(1, 1000, true, 0.95));

    private DolphinDbBenchmark() {}

    public static void main(String[] args) throws Exception {
        Options options = new Options(
                args,
                "--rows=.",
                "--rounds=8",
                "--turn-ms=200",
                "--warm-up-seconds=15",
                "--profile=false",
                Network.OPTION);
        Duration turn = Duration.ofMillis(options.number("turn-ms"));
        Table table = new Table("Tasks a second", OURS, VENDORS, "Ratio");
        Targets targets = new Targets();
        try (StandInNode node = StandInNode.start();
                Network network = new Network(options)) {
            node.stopRecording();
            for (Load load : LOADS.stream()
                    .filter(each -> options.selects(each.toString()))
                    .toList()) {
                int port = load.overNetwork ? network.port(node.port()) : node.port();
                DBConnectionPool ours = new ExclusiveDBConnectionPool(HOST, port, USER, PASSWORD, SIZE, false, false);
                DBConnectionPool vendors =
                        new com.xxdb.ExclusiveDBConnectionPool(HOST, port, USER, PASSWORD, SIZE, false, false);
                try {
                    Race.Request own = () -> call(ours, load.batch);
                    Map<String, Race.Request> rivals = Map.of(OURS, own, VENDORS, () -> call(vendors, load.batch));
                    network.withoutDelay(
                            () -> Race.warmUp(rivals.values(), load.callers, options.number("warm-up-seconds")));
                    Race race = new Race(load.callers, turn, 0, options.number("rounds"));
                    Race.Result result = race.run(rivals);
                    Spread ratio = result.ratio(OURS, VENDORS);
                    table.row(load, result.rate(OURS, load.batch), result.rate(VENDORS, load.batch), ratio);
                    targets.ratio(load.toString(), ratio, load.target);
                    if (options.flag("profile")) {
                        System.out.println(Profile.of(() -> race.run(Map.of(OURS, own))));
                    }
                } finally {
                    ours.shutdown();
                    vendors.shutdown();
                }
            }
        }
        System.out.println(table);
        System.exit(targets.report());
    }

    private static void call(DBConnectionPool pool, int batch) {
        List<DBTask> tasks =
                Stream.<DBTask>generate(() -> new BasicDBTask("1")).limit(batch).toList();
        if (batch == 1) {
            pool.execute(tasks.get(0));
        } else {
            pool.execute(tasks);
        }
        for (DBTask task : tasks) {
            if (!task.isSuccessful()) {
                throw new IllegalStateException("A task failed: " + task.getErrorMsg());
            }
        }
    }
}
