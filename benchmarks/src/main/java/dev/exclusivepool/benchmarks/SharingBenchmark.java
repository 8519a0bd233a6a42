package dev.exclusivepool.benchmarks;

import dev.exclusivepool.benchmarks.Clients.Calls;
import dev.exclusivepool.testing.PostgresServer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;

/**
 * How users share eight connections to PostgreSQL with SCRAM logins and a 5 ms query: a crowd of 24 busy users, and a
 * quiet user beside a busy one. Each round measures the limit, one user on eight warm connections, and then every
 * contender in a rotating order.
 */
public final class SharingBenchmark {
    private static final List<String> CROWD =
            IntStream.range(0, 24).mapToObj(i -> "user" + i).toList();
    private static final List<String> PAIR = List.of("busy", "quiet");

    private interface Opener {
        Sharer open(String url, List<String> users, int userCap);
    }

    private record Contender(String name, boolean ours, Opener opener, List<Run> crowd, List<Run> pair) {
        Contender(String name, boolean ours, Opener opener) {
            this(name, ours, opener, new ArrayList<>(), new ArrayList<>());
        }
    }

    /** {@code limit} is that of the same round. */
    private record Run(Clients.Result result, int peak, Clients.Result limit) {
        double throughput() {
            return result.perSecond() / limit.perSecond();
        }

        double worstUser() {
            DoubleSummaryStatistics users = result.groups().values().stream()
                    .mapToDouble(Calls::completed)
                    .summaryStatistics();
            return users.getMin() / users.getAverage();
        }

        double quietMillis() {
            return Objects.requireNonNull(result.groups().get("quiet")).percentileMillis(95);
        }

        double quietInQueries() {
            return quietMillis() / limit.all().percentileMillis(50);
        }
    }

    private final PostgresServer server;
    private final String url;
    private final int warmUp;
    private final int seconds;
    private final List<Clients.Result> limits = new ArrayList<>();
    private final List<Contender> contenders = List.of(
            new Contender("Exclusive Pool, node cap", true, Sharer::nodeCap),
            new Contender("Exclusive Pool, pool maximum", true, Sharer::poolMaximum),
            new Contender("Exclusive Pool, two pools under one node cap", true, Sharer::twoPools),
            new Contender("A HikariCP pool per user", false, Sharer::hikariPerUser),
            new Contender(
                    "A semaphore over fresh connections", false, (url, users, cap) -> Sharer.semaphore(url, users)));

    private SharingBenchmark(PostgresServer server, String url, int warmUp, int seconds) {
        this.url = url;
        this.server = server;
        this.warmUp = warmUp;
        this.seconds = seconds;
    }

    public static void main(String[] args) throws Exception {
        Options options =
                new Options(args, "--seconds=4", "--warm-up=1", "--rounds=2", "--network=false", Network.OPTION);
        int warmUp = options.number("warm-up");
        int seconds = options.number("seconds");
        int rounds = options.number("rounds");
        int exitCode;
        try (PostgresServer server = PostgresServer.start();
                Network network = new Network(options)) {
            String url = options.flag("network") ? server.url(network.node(server)) : server.url();
            for (List<String> users : List.of(List.of("app"), CROWD, PAIR)) {
                users.forEach(user -> server.createUser(user, Sharer.PASSWORD));
            }
            System.err.println("Warming up the JVM");
            try (Sharer sharer = Sharer.nodeCap(url, CROWD, 2)) {
                crowd(sharer.calls()).run(3 * warmUp, 1);
            }
            SharingBenchmark benchmark = new SharingBenchmark(server, url, warmUp, seconds);
            for (int round = 0; round < rounds; round++) {
                System.err.println("Round " + (round + 1) + " of " + rounds);
                benchmark.round(round);
            }
            exitCode = benchmark.report();
        }
        System.exit(exitCode);
    }

    private void round(int round) throws Exception {
        Clients.Result limit;
        try (Sharer warm = Sharer.warmConnections(url)) {
            Clients clients = new Clients();
            warm.calls().forEach(call -> clients.looping("app", 1, call));
            limit = clients.run(warmUp, seconds);
        }
        limits.add(limit);
        List<Contender> order = new ArrayList<>(contenders);
        Collections.rotate(order, 2 * round);
        for (Contender contender : order) {
            Run crowd = run(contender, CROWD, 2, SharingBenchmark::crowd, limit);
            Run pair = run(contender, PAIR, Sharer.BUDGET, SharingBenchmark::pair, limit);
            contender.crowd().add(crowd);
            contender.pair().add(pair);
            System.err.printf(
                    "  %s: %.2f of the limit, quiet p95 %.1f ms%n",
                    contender.name(), crowd.throughput(), pair.quietMillis());
        }
    }

    private static Clients crowd(List<Callable<?>> calls) {
        Clients clients = new Clients();
        IntStream.range(0, calls.size()).forEach(i -> clients.looping(CROWD.get(i), 2, calls.get(i)));
        return clients;
    }

    private static Clients pair(List<Callable<?>> calls) {
        return new Clients().looping("busy", 64, calls.get(0)).every(Duration.ofMillis(50), "quiet", calls.get(1));
    }

    private Run run(
            Contender contender,
            List<String> users,
            int userCap,
            Function<List<Callable<?>>, Clients> work,
            Clients.Result limit)
            throws Exception {
        try (SocketMonitor sockets = new SocketMonitor(List.of(server), Duration.ofMillis(100));
                Sharer sharer = contender.opener().open(url, users, userCap)) {
            Clients.Result result = work.apply(sharer.calls()).run(warmUp, seconds);
            return new Run(result, sockets.peak(), limit);
        }
    }

    private int report() {
        Table crowds = new Table(
                "24 users, 2 clients each",
                "Throughput against the limit",
                "Worst user against the mean",
                "Longest call, ms",
                "Peak connections");
        Table pairs = new Table(
                "A busy user and a quiet one",
                "Quiet user's p95, ms",
                "Against the query's time",
                "Throughput against the limit",
                "Peak connections");
        Targets targets = new Targets();
        for (Contender contender : contenders) {
            String name = contender.name();
            Spread throughput = over(contender.crowd(), Run::throughput);
            Spread worst = over(contender.crowd(), Run::worstUser);
            double longest = over(contender.crowd(), run -> run.result().all().percentileMillis(100))
                    .most();
            Spread quiet = over(contender.pair(), Run::quietInQueries);
            crowds.row(name, throughput, worst, Math.round(longest), peak(contender.crowd()));
            pairs.row(
                    name,
                    over(contender.pair(), Run::quietMillis),
                    quiet,
                    over(contender.pair(), Run::throughput),
                    peak(contender.pair()));
            if (contender.ours()) {
                targets.atLeast(name + ": throughput", throughput.median(), 0.85);
                targets.atLeast(name + ": the worst user's share", worst.median(), 0.7);
                targets.atMost(name + ": the longest call in ms", longest, 1000);
                targets.atMost(name + ": the quiet user's p95 in query times", quiet.median(), 2);
                int failures = failures(contender.crowd()) + failures(contender.pair());
                targets.check(name + ": no call fails", failures, failures == 0);
            }
        }
        System.out.println("The limit is " + Spread.of(limits.stream().mapToDouble(Clients.Result::perSecond))
                + " calls/s, and the query's time "
                + Spread.of(limits.stream().mapToDouble(limit -> limit.all().percentileMillis(50))) + " ms.\n");
        System.out.println(crowds);
        System.out.println(pairs);
        return targets.report();
    }

    private static Spread over(List<Run> runs, ToDoubleFunction<Run> figure) {
        return Spread.of(runs.stream().mapToDouble(figure));
    }

    private static int peak(List<Run> runs) {
        return runs.stream().mapToInt(Run::peak).max().orElseThrow();
    }

    private static int failures(List<Run> runs) {
        return runs.stream().mapToInt(run -> run.result().failures()).sum();
    }
}
