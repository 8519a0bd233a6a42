package dev.exclusivepool.benchmarks;

import static dev.exclusivepool.Session.Condition.REUSABLE;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.SlotPool;
import dev.exclusivepool.internal.engine.model.Destination;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.task.TaskPool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** How the cost of a borrow and a hand-over grows with users and waiters. */
public final class ScaleBenchmark {
    private static final long SPAN = Duration.ofMillis(500).toNanos();
    private static final int STEPS = 1000;

    private interface Cost {
        double nanosAt(int size) throws Exception;
    }

    private interface Step {
        void run(int index) throws Exception;
    }

    private final Table table = new Table("Operation", "Sizes", "Small, ns", "Large, ns", "Ratio");
    private final Targets targets = new Targets();
    private final int rounds;

    private ScaleBenchmark(int rounds) {
        this.rounds = rounds;
    }

    public static void main(String[] args) throws Exception {
        Options options = new Options(args, "--rounds=5");
        ScaleBenchmark run = new ScaleBenchmark(options.number("rounds"));
        run.compare("Borrow, each user in turn", "users", 10, 1000, ScaleBenchmark::borrow);
        run.compare(
                "Hand-over, each user at their own cap", "users", 10, 1000, users -> handOver(users, users, 3 * users));
        run.compare(
                "Hand-over, the users share 8 connections", "users", 10, 1000, users -> handOver(users, 8, 3 * users));
        run.compare(
                "Hand-over, 10 users share 8 connections",
                "waiters",
                1000,
                100_000,
                waiters -> handOver(10, 8, waiters));
        System.out.println(run.table);
        System.exit(run.targets.report());
    }

    private void compare(String operation, String unit, int small, int large, Cost cost) throws Exception {
        System.err.println("Measuring: " + operation);
        double[][] nanos = new double[2][rounds];
        cost.nanosAt(small);
        cost.nanosAt(large);
        for (int i = 0; i < rounds; i++) {
            nanos[0][i] = cost.nanosAt(small);
            nanos[1][i] = cost.nanosAt(large);
        }
        Spread few = Spread.of(Arrays.stream(nanos[0]));
        Spread many = Spread.of(Arrays.stream(nanos[1]));
        table.row(
                operation,
                Table.format(small) + " and " + Table.format(large) + " " + unit,
                few,
                many,
                many.median() / few.median());
        targets.atMost(operation + ": the ratio", many.median() / few.median(), 2);
    }

    private static PoolSettings.Builder settings(int perNode, int perUser) {
        return PoolSettings.builder()
                .credentialsProvider(user -> new Credentials(user, ""))
                .limiter(Pools.limiter(Caps.of(perNode, perUser)));
    }

    private static List<Route> users(int count) {
        return IntStream.range(0, count).mapToObj(i -> Route.user("user" + i)).toList();
    }

    private static double time(Step step) throws Exception {
        long start = System.nanoTime();
        int done = 0;
        while (System.nanoTime() - start < SPAN) {
            for (int i = 0; i < STEPS; i++) {
                step.run(done++);
            }
        }
        return (double) (System.nanoTime() - start) / done;
    }

    private static double borrow(int count) throws Exception {
        List<Route> users = users(count);
        try (ExclusiveDataSource pool = ExclusiveDataSource.builder(IdleDriver.URL)
                .driverClassName(IdleDriver.class.getName())
                .build(settings(count, 1).build())) {
            Step step = i -> users.get(i % count).run(() -> pool.getConnection().close());
            for (int i = 0; i < count; i++) {
                step.run(i);
            }
            return time(step);
        }
    }

    /** One thread returns each connection and queues its holder again, so thread switches are not in the figure. */
    private static double handOver(int users, int connections, int waiters) throws Exception {
        TaskPool<Object> pool =
                TaskPool.open(new IdleConnector(), settings(connections, 1).build());
        SlotPool slots = pool.slots();
        BlockingQueue<Holder> holders = new LinkedBlockingQueue<>();
        List<Destination> destinations =
                users(users).stream().map(slots::resolve).toList();
        for (int i = 0; i < waiters; i++) {
            slots.submit(List.of(new Holder(destinations.get(i % users), holders)));
        }
        double nanos = time(i -> {
            Holder holder = holders.take();
            Objects.requireNonNull(holder.lease).release(REUSABLE);
            slots.submit(List.of(new Holder(holder.destination(), holders)));
        });
        slots.drain();
        for (int i = 0; i < waiters; i++) {
            Objects.requireNonNull(holders.take().lease).release(REUSABLE);
        }
        pool.shutdown();
        return nanos;
    }

    private static final class Holder extends Waiter {
        private final BlockingQueue<Holder> holders;
        private @Nullable Lease lease;

        Holder(Destination destination, BlockingQueue<Holder> holders) {
            super(destination);
            this.holders = holders;
        }

        @Override
        public void granted(Lease lease) {
            this.lease = lease;
            holders.add(this);
        }

        @Override
        public void refused(Failure failure) {
            throw failure.toException();
        }
    }
}
