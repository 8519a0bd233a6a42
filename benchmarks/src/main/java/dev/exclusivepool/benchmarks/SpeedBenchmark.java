package dev.exclusivepool.benchmarks;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.results.Result;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** What the pool itself costs, by JMH, beside HikariCP and Agroal. */
public final class SpeedBenchmark {
    /** @param target the least ratio to HikariCP; for a statement, to the faster peer */
    private record Case(String method, int threads, double target) {
        String name() {
            return method + "-" + threads;
        }
    }

    private static final List<Case> CASES = List.of(
            new Case("borrow", 1, 1),
            new Case("borrow", 2, 1),
            new Case("borrow", 32, 1),
            new Case("statement", 1, 1),
            new Case("statement", 2, 1),
            new Case("statement", 32, 1),
            new Case("rows", 1, 0.95));

    private SpeedBenchmark() {}

    public static void main(String[] args) throws RunnerException {
        Options options = new Options(args, "--forks=1", "--warmups=10", "--iterations=5", "--millis=300", "--rows=.");
        Table table =
                new Table("Operations per ms", "Threads", Contender.OURS, Contender.HIKARI, Contender.AGROAL, "Ratio");
        Targets targets = new Targets();
        for (Case each : CASES) {
            if (options.selects(each.name())) {
                System.err.println("Measuring " + each.name());
                Map<String, Result<?>> results = measure(each, options);
                double peer = Math.max(
                        score(results, Contender.HIKARI),
                        each.method.equals("statement") ? score(results, Contender.AGROAL) : 0);
                double ratio = score(results, Contender.OURS) / peer;
                table.row(
                        each.method,
                        each.threads,
                        text(results, Contender.OURS),
                        text(results, Contender.HIKARI),
                        text(results, Contender.AGROAL),
                        ratio);
                targets.atLeast("The ratio for " + each.name(), ratio, each.target);
            }
        }
        System.out.println(table);
        System.exit(targets.report());
    }

    private static Map<String, Result<?>> measure(Case each, Options options) throws RunnerException {
        Map<String, Result<?>> results = new HashMap<>();
        for (RunResult run : new Runner(new OptionsBuilder()
                        .include(Borrowing.class.getName() + "." + each.method + "$")
                        .threads(each.threads)
                        .forks(options.number("forks"))
                        .warmupIterations(options.number("warmups"))
                        .measurementIterations(options.number("iterations"))
                        .warmupTime(TimeValue.milliseconds(options.number("millis")))
                        .measurementTime(TimeValue.milliseconds(options.number("millis")))
                        .timeUnit(TimeUnit.MILLISECONDS)
                        .jvmArgsAppend("-Xms1g", "-Xmx1g")
                        .shouldFailOnError(true)
                        .verbosity(VerboseMode.SILENT)
                        .build())
                .run()) {
            results.put(Objects.requireNonNull(run.getParams().getParam("pool")), run.getPrimaryResult());
        }
        return results;
    }

    private static double score(Map<String, Result<?>> results, String pool) {
        Result<?> result = results.get(pool);
        return result == null ? 0 : result.getScore();
    }

    private static String text(Map<String, Result<?>> results, String pool) {
        Result<?> result = results.get(pool);
        return result == null
                ? ""
                : Table.format(Math.round(result.getScore())) + " ± "
                        + Table.format(Math.round(result.getScoreError()));
    }
}
