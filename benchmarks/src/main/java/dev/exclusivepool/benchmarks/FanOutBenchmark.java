package dev.exclusivepool.benchmarks;

import dev.exclusivepool.Caps;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.Shard;
import dev.exclusivepool.task.Pools;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * The time and memory of one fan-out of empty shards over eight nodes, on connections that do nothing. The peer is
 * {@code invokeAll} on a thread for each connection, which has no routes or caps to look after.
 */
public final class FanOutBenchmark {
    private static final List<String> NODES =
            IntStream.range(0, 8).mapToObj(i -> "node" + i).toList();
    private static final int CAP = 4;
    private static final int CONNECTIONS = NODES.size() * CAP;
    private static final int[] SIZES = {10_000, 100_000};

    private FanOutBenchmark() {}

    public static void main(String[] args) throws Exception {
        int rounds = new Options(args, "--rounds=21").number("rounds");
        PoolSettings settings = PoolSettings.builder()
                .nodes(NODES)
                .limiter(Pools.limiter(Caps.of(CAP, CAP)))
                .build();
        ExecutorService peer = Executors.newFixedThreadPool(CONNECTIONS);
        Table table = new Table("Shards", "Time, ms", "µs a shard", "Peer, µs a shard", "Heap, MB", "Bytes a shard");
        double[] micros = new double[SIZES.length];
        double[] bytes = new double[SIZES.length];
        try (ExclusivePool<String> pool = Pools.open(login -> new Idle(login.node()), settings)) {
            List<DoubleStream.Builder> ours = List.of(DoubleStream.builder(), DoubleStream.builder());
            List<DoubleStream.Builder> theirs = List.of(DoubleStream.builder(), DoubleStream.builder());
            // The rounds below zero warm up.
            for (int round = -5; round < rounds; round++) {
                for (int i = 0; i < SIZES.length; i++) {
                    double ourMillis = time(pool, SIZES[i]);
                    double theirMillis = time(peer, SIZES[i]);
                    if (round >= 0) {
                        ours.get(i).add(ourMillis);
                        theirs.get(i).add(theirMillis);
                    }
                }
            }
            for (int i = 0; i < SIZES.length; i++) {
                Spread millis = Spread.of(ours.get(i).build());
                long heap = heapWhileWaiting(pool, SIZES[i]);
                micros[i] = millis.median() * 1000 / SIZES[i];
                bytes[i] = (double) heap / SIZES[i];
                double peerMicros = Spread.of(theirs.get(i).build()).median() * 1000 / SIZES[i];
                table.row(SIZES[i], millis, micros[i], peerMicros, heap / 1e6, Math.round(bytes[i]));
            }
        }
        peer.shutdown();

        System.out.println(table);
        Targets targets = new Targets();
        targets.atMost("A shard's time among 100,000 against 10,000", micros[1] / micros[0], 2);
        targets.atMost("A shard's memory among 100,000 against 10,000", bytes[1] / bytes[0], 2);
        System.exit(targets.report());
    }

    private static double time(ExclusivePool<String> pool, int size) {
        List<Shard<String, String>> shards = IntStream.range(0, size)
                .mapToObj(i -> Shard.<String, String>of(Route.node(nodeOf(i)), node -> node))
                .toList();
        long begun = System.nanoTime();
        List<String> results = pool.fanOut(shards);
        double millis = (System.nanoTime() - begun) / 1e6;
        if (!IntStream.range(0, size).allMatch(i -> results.get(i).equals(nodeOf(i)))) {
            throw new IllegalStateException("A shard ran on the wrong node");
        }
        return millis;
    }

    private static double time(ExecutorService peer, int size) throws Exception {
        List<Callable<String>> tasks = IntStream.range(0, size)
                .<Callable<String>>mapToObj(i -> () -> nodeOf(i))
                .toList();
        long begun = System.nanoTime();
        for (Future<String> result : peer.invokeAll(tasks)) {
            result.get();
        }
        return (System.nanoTime() - begun) / 1e6;
    }

    /** What the pool keeps beyond the caller's list, while every connection is busy and the other shards wait. */
    private static long heapWhileWaiting(ExclusivePool<String> pool, int size) throws Exception {
        CountDownLatch busy = new CountDownLatch(CONNECTIONS);
        CountDownLatch measured = new CountDownLatch(1);
        List<Shard<String, String>> shards = IntStream.range(0, size)
                .mapToObj(i -> Shard.<String, String>of(Route.node(nodeOf(i)), node -> {
                    busy.countDown();
                    measured.await();
                    return node;
                }))
                .toList();
        long before = liveHeap();
        FutureTask<List<String>> fanOut = new FutureTask<>(() -> pool.fanOut(shards));
        Thread caller = new Thread(fanOut);
        caller.start();
        busy.await();
        while (caller.getState() == Thread.State.RUNNABLE) {
            Thread.sleep(10);
        }
        long during = liveHeap();
        measured.countDown();
        fanOut.get();
        return during - before;
    }

    private static long liveHeap() {
        ManagementFactory.getMemoryMXBean().gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }

    private static String nodeOf(int shard) {
        return NODES.get(shard % NODES.size());
    }

    /** A connection that is only its node's name. */
    private record Idle(String lend) implements Session<String> {
        @Override
        public void check(Duration timeout) {}

        @Override
        public void close() {}
    }
}
