package dev.exclusivepool.benchmarks;

import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.Caps;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.ReplicaSet;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.transaction.TransactionException;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Spring transactions on a PostgreSQL primary with two standbys, beside a routing DataSource over one HikariCP pool for
 * each node: speed, stale reads and lost updates over two instances, and the time from a promotion to the first write.
 */
public final class ReplicasBenchmark {
    private static final String OURS = "Exclusive Pool";
    private static final String ROUTING = "Routing DataSource over HikariCP";
    private static final String USER = "app";
    private static final String PASSWORD = "benchmark";
    private static final int ROWS = 10_000;
    private static final int PER_NODE = 8;
    private static final int UPDATES = 40;
    private static final Duration LONGEST_FAILOVER = Duration.ofSeconds(3);
    private static final AtomicLong NEXT_ROW = new AtomicLong(ROWS);

    private record Load(
            String name, int threads, boolean writer, double target, Function<Application, Race.Request> request) {}

    private static final List<Load> LOADS = List.of(
            new Load("Reads a second, 1 thread", 1, false, 0, it -> it::readAny),
            new Load("Reads a second, 32 threads", 32, false, 0.9, it -> it::readAny),
            new Load("Reads a second, 32 threads, beside a writer", 32, true, 0.9, it -> it::readAny),
            new Load("Reads a second, 128 threads, beside a writer", 128, true, 0, it -> it::readAny),
            new Load("Writes a second, 32 threads", 32, false, 0.9, it -> it::write));

    private final Options options;
    private final ReplicaSet set;
    private final Table table = new Table("", OURS, ROUTING, "Ratio");
    private final Targets targets = new Targets();

    private ReplicasBenchmark(Options options, ReplicaSet set) {
        this.options = options;
        this.set = set;
    }

    public static void main(String[] args) throws Exception {
        Options options =
                new Options(args, "--rows=.", "--rounds=15", "--turn-ms=250", "--warm-up-seconds=45", Network.OPTION);
        ReplicasBenchmark run;
        try (ReplicaSet set = ReplicaSet.postgres(2);
                Network network = new Network(options)) {
            set.primary().createUser(USER, PASSWORD);
            set.primary()
                    .execute(
                            "create table item (id bigint primary key, total int)",
                            "insert into item select g, 0 from generate_series(1, " + ROWS + ") g");
            set.awaitReplay();
            List<String> nodes = set.servers().stream().map(network::node).toList();
            run = new ReplicasBenchmark(options, set);
            try (Application ours = run.ours(nodes);
                    Application routing = run.routing(nodes)) {
                List<Race.Request> everything = List.of(ours::readAny, ours::write, routing::readAny, routing::write);
                network.withoutDelay(() -> Race.warmUp(everything, 2, options.number("warm-up-seconds")));
                for (Load load : LOADS) {
                    run.speed(load, ours, routing);
                }
                run.twoInstances(nodes, ours, routing);
                run.failover(ours, routing);
            }
        }
        System.out.println(run.table);
        System.exit(run.targets.report());
    }

    /** Both sides work on as many connections to each node. This pool has one more there for its own questions. */
    private Application ours(List<String> nodes) {
        ExclusiveDataSource pool = ExclusiveDataSource.builder(set.url())
                .replicas(true)
                .build(PoolSettings.builder()
                        .defaultUser(USER, PASSWORD)
                        .nodes(nodes)
                        .maximumPoolSize(nodes.size() * PER_NODE)
                        .limiter(Pools.limiter(Caps.of(PER_NODE + 1, PER_NODE)))
                        .build());
        return new Application(pool, pool::close);
    }

    private Application routing(List<String> nodes) {
        Router router = new Router(nodes.stream().map(set.primary()::url).toList());
        return new Application(new LazyConnectionDataSourceProxy(router), router::close);
    }

    private void speed(Load load, Application ours, Application routing) throws Exception {
        if (!options.selects(load.name)) {
            return;
        }
        set.awaitReplay();
        ours.reads.reset();
        ours.standbyReads.reset();
        ScheduledExecutorService writer = Executors.newSingleThreadScheduledExecutor();
        Race.Result result;
        try {
            Runnable write = () -> set.primary().execute("update item set total = total + 1 where id = 2");
            Future<?> writes = load.writer ? writer.scheduleAtFixedRate(write, 0, 5, TimeUnit.MILLISECONDS) : null;
            result = new Race(load.threads, Duration.ofMillis(options.number("turn-ms")), 1, options.number("rounds"))
                    .run(Map.of(OURS, load.request.apply(ours), ROUTING, load.request.apply(routing)));
            if (writes != null && writes.isDone()) {
                writes.get(); // Throws what stopped the writer.
            }
        } finally {
            writer.shutdown();
        }
        table.row(load.name, result.rate(OURS), result.rate(ROUTING), result.ratio(OURS, ROUTING));
        targets.ratio(load.name, result.ratio(OURS, ROUTING), load.target);
        if (load.writer && load.target > 0) {
            double share = ours.standbyReads.doubleValue() / ours.reads.sum();
            table.row("The share of those on a standby", share, 1.0, "");
            targets.atLeast("The share of reads on a standby", share, 0.9);
        }
    }

    private void twoInstances(List<String> nodes, Application ours, Application routing) throws Exception {
        String stale = "Two instances: stale reads in " + UPDATES;
        String lost = "Two instances: lost updates in " + UPDATES;
        if (!options.selects(stale) && !options.selects(lost)) {
            return;
        }
        delayReplay("50ms");
        try (Application oursToo = ours(nodes);
                Application routingToo = routing(nodes)) {
            long staleReads = staleReads(ours, oursToo);
            long lostUpdates = lostUpdates(ours, oursToo);
            table.row(stale, staleReads, staleReads(routing, routingToo), "");
            table.row(lost, lostUpdates, lostUpdates(routing, routingToo), "");
            targets.check("No stale read", staleReads, staleReads == 0);
            targets.check("No lost update", lostUpdates, lostUpdates == 0);
        }
        delayReplay("0");
    }

    private void delayReplay(String delay) {
        set.standbys()
                .forEach(standby -> standby.execute(
                        "alter system set recovery_min_apply_delay = '" + delay + "'", "select pg_reload_conf()"));
        set.awaitReplay();
    }

    private static long staleReads(Application writer, Application reader) {
        return IntStream.range(0, UPDATES)
                .filter(i -> reader.totalOf(writer.write()).isEmpty())
                .count();
    }

    /** One request after another reads a row and saves it, as a controller does with findById and save. */
    private long lostUpdates(Application... instances) {
        long id = instances[0].write();
        set.awaitReplay();
        for (int i = 0; i < UPDATES; i++) {
            Application instance = instances[i % instances.length];
            int total = instance.totalOf(id).orElseThrow();
            instance.writing.executeWithoutResult(
                    status -> instance.jdbc.update("update item set total = ? where id = ?", total + 1, id));
        }
        return UPDATES
                - Long.parseLong(set.primary()
                        .query("select total from item where id = ?", id)
                        .get(0));
    }

    private void failover(Application ours, Application routing) throws InterruptedException {
        String name = "From a promotion to the first write";
        if (!options.selects(name)) {
            return;
        }
        set.awaitReplay();
        set.primary().crash();
        List<CompletableFuture<Long>> firstWrites = List.of(ours.keepTryingToWrite(), routing.keepTryingToWrite());
        Thread.sleep(1000);
        long promoted = System.nanoTime();
        set.promote(set.mostAdvanced());
        Thread.sleep(LONGEST_FAILOVER.toMillis());
        List<String> times = firstWrites.stream()
                .map(write -> write.cancel(false)
                        ? "none in " + LONGEST_FAILOVER.toSeconds() + " s"
                        : (write.join() - promoted) / 1_000_000 + " ms")
                .toList();
        table.row(name, times.get(0), times.get(1), "");
    }

    private static final class Application implements AutoCloseable {
        private final LongAdder reads = new LongAdder();
        private final LongAdder standbyReads = new LongAdder();
        private final Runnable closePool;
        private final JdbcTemplate jdbc;
        private final TransactionTemplate reading;
        private final TransactionTemplate writing;

        Application(DataSource source, Runnable closePool) {
            this.closePool = closePool;
            DataSourceTransactionManager manager = new DataSourceTransactionManager(source);
            jdbc = new JdbcTemplate(source);
            writing = new TransactionTemplate(manager);
            reading = new TransactionTemplate(manager);
            reading.setReadOnly(true);
        }

        long write() {
            long id = NEXT_ROW.incrementAndGet();
            writing.executeWithoutResult(status -> jdbc.update("insert into item values (?, 0)", id));
            return id;
        }

        Optional<Integer> totalOf(long id) {
            reads.increment();
            return reading
                    .execute(status -> jdbc.query(
                            "select total, pg_is_in_recovery() from item where id = ?",
                            (row, number) -> {
                                standbyReads.add(row.getBoolean(2) ? 1 : 0);
                                return row.getInt(1);
                            },
                            id))
                    .stream()
                    .findFirst();
        }

        void readAny() {
            if (totalOf(1 + ThreadLocalRandom.current().nextInt(ROWS)).isEmpty()) {
                throw new IllegalStateException("A row is missing");
            }
        }

        @Override
        public void close() {
            closePool.run();
        }

        /** Completes with the time of the first write that succeeds. */
        CompletableFuture<Long> keepTryingToWrite() {
            CompletableFuture<Long> first = new CompletableFuture<>();
            Thread writer = new Thread(() -> {
                while (!first.isDone()) {
                    try {
                        write();
                        first.complete(System.nanoTime());
                    } catch (DataAccessException | TransactionException e) {
                        LockSupport.parkNanos(10_000_000);
                    }
                }
            });
            writer.setDaemon(true);
            writer.start();
            return first;
        }
    }

    /** What applications write by hand: read-only transactions go to the standbys in turn. */
    private static final class Router extends AbstractRoutingDataSource implements AutoCloseable {
        private final List<HikariDataSource> pools;
        private final AtomicInteger turn = new AtomicInteger();

        Router(List<String> urls) {
            pools = urls.stream()
                    .map(url -> Peers.hikari(url, USER, PASSWORD, PER_NODE))
                    .toList();
            Map<Object, Object> targets = new HashMap<>();
            pools.forEach(pool -> targets.put(targets.size(), pool));
            setTargetDataSources(targets);
            initialize();
        }

        @Override
        protected Object determineCurrentLookupKey() {
            return TransactionSynchronizationManager.isCurrentTransactionReadOnly()
                    ? 1 + Math.floorMod(turn.getAndIncrement(), pools.size() - 1)
                    : 0;
        }

        @Override
        public void close() {
            pools.forEach(HikariDataSource::close);
        }
    }
}
