package dev.exclusivepool.benchmarks;

import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Measures rivals against a real server in short alternating turns. A machine's speed drifts by more than the rivals
 * differ, so each is compared with the others' turns of the same round, and the order changes from round to round.
 */
record Race(int threads, Duration turn, int warmUpRounds, int rounds) {
    /** One request, which many threads repeat. */
    interface Request {
        void run() throws Exception;
    }

    /** Each rival's requests a second, round by round. */
    record Result(Map<String, double[]> rates) {
        long rate(String rival) {
            return rate(rival, 1);
        }

        long rate(String rival, int tasksInARequest) {
            return Math.round(Spread.of(Arrays.stream(of(rival))).median() * tasksInARequest);
        }

        /** The rival's rate over that of the fastest of the peers, round by round. */
        Spread ratio(String rival, String... peers) {
            double[] own = of(rival);
            double[] best = of(
                    Stream.of(peers).max(Comparator.comparingLong(this::rate)).orElseThrow());
            return Spread.of(IntStream.range(0, own.length).mapToDouble(round -> own[round] / best[round]));
        }

        private double[] of(String rival) {
            return Objects.requireNonNull(rates.get(rival), rival);
        }
    }

    /**
     * Repeats the requests until the compiler has little left to do. Beside a race's threads and the servers it gets so
     * little of a small machine that it would still be at work in the last round.
     */
    static void warmUp(Collection<Request> requests, int threads, int mostSeconds)
            throws InterruptedException, ExecutionException {
        Map<String, Request> all = new LinkedHashMap<>();
        requests.forEach(request -> all.put("request " + all.size(), request));
        Race second = new Race(threads, Duration.ofSeconds(1).dividedBy(all.size()), 0, 1);
        CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
        long end = System.nanoTime() + Duration.ofSeconds(mostSeconds).toNanos();
        // A compilation counts only when it ends, and one can take seconds here.
        for (int calm = 0; calm < 6 && end - System.nanoTime() > 0; ) {
            long compiledMillis = compiler.getTotalCompilationTime();
            second.run(all);
            calm = compiler.getTotalCompilationTime() - compiledMillis < 100 ? calm + 1 : 0;
        }
    }

    Result run(Map<String, Request> rivals) throws InterruptedException, ExecutionException {
        Map<String, double[]> rates = new LinkedHashMap<>();
        List<Map.Entry<String, Request>> order = new ArrayList<>(rivals.entrySet());
        ExecutorService callers = Executors.newFixedThreadPool(threads);
        try {
            for (int round = -warmUpRounds; round < rounds; round++) {
                for (Map.Entry<String, Request> rival : order) {
                    double rate = takeTurn(rival.getValue(), callers);
                    if (round >= 0) {
                        rates.computeIfAbsent(rival.getKey(), name -> new double[rounds])[round] = rate;
                    }
                }
                Collections.rotate(order, 1);
            }
        } finally {
            callers.shutdownNow();
        }
        return new Result(rates);
    }

    private double takeTurn(Request request, ExecutorService callers) throws InterruptedException, ExecutionException {
        long start = System.nanoTime();
        Callable<Long> caller = () -> {
            long done = 0;
            do {
                request.run();
                done++;
            } while (System.nanoTime() - start < turn.toNanos());
            return done;
        };
        long done = 0;
        for (Future<Long> each : callers.invokeAll(Collections.nCopies(threads, caller))) {
            done += each.get();
        }
        return done * 1e9 / (System.nanoTime() - start);
    }
}
