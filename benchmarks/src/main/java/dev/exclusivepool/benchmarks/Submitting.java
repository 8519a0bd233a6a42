package dev.exclusivepool.benchmarks;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** The JMH workloads for empty tasks. The peer is a fixed thread pool whose tasks borrow from HikariCP. */
@State(Scope.Benchmark)
@SuppressWarnings("NullAway.Init") // JMH fills the fields.
public class Submitting {
    private static final int IN_FLIGHT = 1000;

    @Param({Contender.OURS, Contender.HIKARI})
    public String pool;

    private Contender contender;
    private ExecutorService threads;
    private Callable<Future<Integer>> submit;
    private Callable<Integer> execute;

    @Setup
    public void open() throws SQLException {
        contender = Contender.open(pool);
        threads = Executors.newFixedThreadPool(Contender.SIZE);
        if (contender.dataSource() instanceof ExclusiveDataSource ours) {
            ExclusivePool<Connection> tasks = ours.pool();
            submit = () -> tasks.submit(connection -> 1);
            execute = () -> tasks.execute(connection -> 1);
        } else {
            submit = () -> threads.submit(() -> {
                try (Connection ignored = contender.dataSource().getConnection()) {
                    return 1;
                }
            });
            execute = () -> submit.call().get();
        }
    }

    @TearDown
    public void close() throws Exception {
        threads.shutdown();
        contender.owner().close();
    }

    @Benchmark
    @OperationsPerInvocation(IN_FLIGHT)
    public int submit() throws Exception {
        List<Future<Integer>> futures = new ArrayList<>(IN_FLIGHT);
        for (int i = 0; i < IN_FLIGHT; i++) {
            futures.add(submit.call());
        }
        int sum = 0;
        for (Future<Integer> future : futures) {
            sum += future.get();
        }
        return sum;
    }

    @Benchmark
    public int execute() throws Exception {
        return execute.call();
    }
}
