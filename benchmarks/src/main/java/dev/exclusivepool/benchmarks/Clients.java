package dev.exclusivepool.benchmarks;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;

/** Threads that each repeat a call through a warm-up and a measured period. */
final class Clients {
    private record Client(String group, Duration period, Callable<?> call) {}

    /**
     * What a group of clients did in the measured period.
     *
     * @param completed a call across an end of the period counts for its part inside, so that slow calls which finish
     *     in waves are measured as well as quick ones
     * @param nanos the whole length of each call that touched the period, so that one starved past its end is seen
     */
    record Calls(double completed, List<Long> nanos) {
        Calls plus(Calls other) {
            List<Long> both = new ArrayList<>(nanos);
            both.addAll(other.nanos);
            return new Calls(completed + other.completed, both);
        }

        double percentileMillis(int percent) {
            long skipped = Math.max(0, (long) Math.ceil(nanos.size() * percent / 100.0) - 1);
            return nanos.stream()
                    .sorted()
                    .skip(skipped)
                    .findFirst()
                    .map(time -> time / 1e6)
                    .orElse(Double.NaN);
        }
    }

    /** Failures are counted from the first call, warm-up included. */
    record Result(Map<String, Calls> groups, int failures, double seconds) {
        Calls all() {
            return groups.values().stream().reduce(Calls::plus).orElseThrow();
        }

        double perSecond() {
            return all().completed() / seconds;
        }
    }

    private final List<Client> clients = new ArrayList<>();
    private final AtomicInteger failures = new AtomicInteger();

    Clients looping(String group, int count, Callable<?> call) {
        for (int i = 0; i < count; i++) {
            every(Duration.ZERO, group, call);
        }
        return this;
    }

    /** One client that starts a call once in each period, or later if the last has not ended. */
    Clients every(Duration period, String group, Callable<?> call) {
        clients.add(new Client(group, period, call));
        return this;
    }

    Result run(int warmUpSeconds, int seconds) throws InterruptedException, ExecutionException {
        long from = System.nanoTime() + TimeUnit.SECONDS.toNanos(warmUpSeconds);
        long until = from + TimeUnit.SECONDS.toNanos(seconds);
        ExecutorService threads = Executors.newFixedThreadPool(clients.size());
        try {
            List<Future<Calls>> running = clients.stream()
                    .map(client -> threads.submit(() -> repeat(client, from, until)))
                    .toList();
            Map<String, Calls> groups = new TreeMap<>();
            for (int i = 0; i < clients.size(); i++) {
                groups.merge(clients.get(i).group(), running.get(i).get(), Calls::plus);
            }
            return new Result(groups, failures.get(), seconds);
        } finally {
            threads.shutdownNow();
        }
    }

    private Calls repeat(Client client, long from, long until) throws InterruptedException {
        double completed = 0;
        LongStream.Builder nanos = LongStream.builder();
        for (long begun; (begun = System.nanoTime()) - until < 0; ) {
            boolean succeeded = attempt(client.call());
            long ended = System.nanoTime();
            if (ended - from > 0) {
                nanos.add(ended - begun);
                double inside = Math.min(ended - from, until - from) - Math.max(begun - from, 0);
                completed += succeeded ? inside / (ended - begun) : 0;
            }
            TimeUnit.NANOSECONDS.sleep(begun + client.period().toNanos() - ended);
        }
        return new Calls(completed, nanos.build().boxed().toList());
    }

    private boolean attempt(Callable<?> call) {
        try {
            call.call();
            return true;
        } catch (Exception e) {
            if (failures.getAndIncrement() == 0) {
                System.err.println("The first failed call: " + e);
            }
            return false;
        }
    }
}
