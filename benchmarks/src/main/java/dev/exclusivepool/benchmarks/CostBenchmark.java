package dev.exclusivepool.benchmarks;

import static dev.exclusivepool.Session.Condition.REUSABLE;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.task.TaskPool;
import dev.exclusivepool.task.Pools;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * Whether cost follows the work: the CPU time for serving many waiting users, each with one empty task, against that for
 * a tenth as many. Other users hold every connection until all the tasks have been submitted.
 */
public final class CostBenchmark {
    private static final double MOST_FOR_TEN_TIMES = 15;

    /** The cap of each node is a function of the number of users. */
    private record Case(String name, int users, int nodes, IntUnaryOperator cap, boolean shared) {}

    private static final List<Case> CASES = List.of(
            new Case("Own logins, a cap of 40", 10_000, 1, users -> 40, false),
            new Case("Own logins, a cap of half the users", 10_000, 1, users -> users / 2, false),
            new Case("Shared login, a cap of 40", 10_000, 1, users -> 40, true),
            new Case("Shared login, a cap of half the users", 10_000, 1, users -> users / 2, true),
            new Case("Own logins, 100 balanced nodes with a cap of 1", 10_000, 100, users -> 1, false));

    private CostBenchmark() {}

    public static void main(String[] args) throws Exception {
        Options options = new Options(args, "--rounds=5", "--rows=.", "--profile=false");
        int rounds = options.number("rounds");
        Table table = new Table("Waiting users", "Users", "CPU for a tenth of them, ms", "CPU for all, ms", "Ratio");
        Targets targets = new Targets();
        for (Case each : CASES) {
            if (!options.selects(each.name)) {
                continue;
            }
            System.err.println("Measuring: " + each.name);
            double[][] millis = new double[2][rounds];
            // The first two rounds warm up, and are overwritten.
            for (int round = -2; round < rounds; round++) {
                millis[0][Math.max(0, round)] = cpuMillis(each, each.users / 10);
                millis[1][Math.max(0, round)] = cpuMillis(each, each.users);
            }
            Spread few = Spread.of(Arrays.stream(millis[0]));
            Spread many = Spread.of(Arrays.stream(millis[1]));
            double ratio = many.median() / few.median();
            table.row(each.name, each.users, few, many, ratio);
            targets.atMost(each.name + ": the ratio", ratio, MOST_FOR_TEN_TIMES);
            if (options.flag("profile")) {
                System.out.println(each.name + "\n\n"
                        + Profile.of(() -> cpuMillis(each, each.users)
                                + cpuMillis(each, each.users)
                                + cpuMillis(each, each.users)));
            }
        }
        System.out.println(table);
        System.exit(targets.report());
    }

    private static double cpuMillis(Case each, int users) throws Exception {
        int nodes = each.nodes;
        int cap = each.cap.applyAsInt(users);
        PoolSettings.Builder settings = PoolSettings.builder()
                .defaultUser("app", "")
                .nodes(IntStream.range(0, nodes).mapToObj(i -> "node" + i).toList())
                .loadBalance(nodes > 1)
                .minimumPoolSize(1)
                .maximumPoolSize(nodes * cap)
                .connectionTimeout(Duration.ofMinutes(10))
                .limiter(Pools.limiter(Caps.of(cap, 1)));
        TaskPool<Object> pool = TaskPool.open(
                new IdleConnector(),
                each.shared
                        ? settings.build().withSharedLogin()
                        : settings.credentialsProvider(user -> new Credentials(user, ""))
                                .build());
        try {
            // On another thread, so that the tasks are not those of a caller who holds a connection.
            List<Lease> held = CompletableFuture.supplyAsync(() -> IntStream.range(0, nodes * cap)
                            .mapToObj(i -> pool.slots().borrow(Route.user("holder" + i)))
                            .toList())
                    .join();
            List<CompletableFuture<Integer>> tasks = new ArrayList<>(users);
            System.gc();
            ThreadTimes times = new ThreadTimes();
            for (int i = 0; i < users; i++) {
                tasks.add(pool.submit(Route.user("user" + i), connection -> 1));
            }
            held.forEach(lease -> lease.release(REUSABLE));
            for (int i = users - 1; i >= 0; i--) {
                tasks.get(i).get(10, TimeUnit.MINUTES);
            }
            return times.nanos(name -> true) / 1e6;
        } finally {
            pool.shutdown(Duration.ZERO);
        }
    }
}
