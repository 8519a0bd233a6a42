package dev.exclusivepool.internal.task;

import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.PoolStatistics.TaskOutcome;
import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.SystemScheduler;
import dev.exclusivepool.task.Pools;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The task layer on real threads. */
class TasksUnderStressTest {
    /** Four for tasks, four for each depth of callbacks and for expiries, and the pool's own. */
    private static final int MOST_THREADS = 30;

    private final FaultyConnector connector = new FaultyConnector();
    private final ExclusivePool<Object> pool = Pools.open(
            connector, PoolSettings.builder().count(4).maxWaiting(200_000).build());
    private final CompletableFuture<Integer> gate = new CompletableFuture<>();

    @AfterEach
    void close() {
        gate.complete(1);
        pool.shutdown(Duration.ofSeconds(30));
    }

    private List<CompletableFuture<Integer>> behindGate(int tasks) {
        return pool.submitAll(Route.open(), Collections.<Task<Object, Integer>>nCopies(tasks, c -> gate.join()));
    }

    private static int sum(List<CompletableFuture<Integer>> futures) throws Exception {
        CompletableFuture.allOf(futures.toArray(CompletableFuture[]::new)).get(1, MINUTES);
        return futures.stream().mapToInt(CompletableFuture::join).sum();
    }

    enum Query {
        EXECUTE(pool -> pool.execute(c -> 1)),
        JOIN(pool -> pool.submit(c -> 1).join()),
        JOIN_A_CALLBACK(pool -> pool.submit(c -> 0).thenApply(zero -> 1).join()),
        JOIN_ALL(pool -> CompletableFuture.allOf(pool.submit(c -> 0), pool.submit(c -> 0))
                .thenApply(done -> pool.execute(c -> 1))
                .join());

        @SuppressWarnings("ImmutableEnumChecker")
        private final Function<ExclusivePool<Object>, Integer> run;

        Query(Function<ExclusivePool<Object>, Integer> run) {
            this.run = run;
        }
    }

    @ParameterizedTest
    @EnumSource
    void callbacksThatRunAQueryShareAFewThreads(Query query) throws Exception {
        AtomicInteger inside = new AtomicInteger();
        AtomicInteger peak = new AtomicInteger();
        var callbacks = behindGate(4000).stream()
                .map(task -> task.thenApply(one -> {
                    peak.accumulateAndGet(inside.incrementAndGet(), Math::max);
                    int result = query.run.apply(pool);
                    inside.decrementAndGet();
                    return result;
                }))
                .toList();
        gate.complete(1);
        assertThat(sum(callbacks)).isEqualTo(4000);
        assertThat(peak).hasValueBetween(1, MOST_THREADS);
    }

    @Test
    void callbacksThatAllWaitForALaterOneDoNotDeadlock() throws Exception {
        var tasks = behindGate(100);
        CompletableFuture<Integer> allRan = new CompletableFuture<>();
        CompletableFuture<Integer> last = pool.submit(c -> allRan.join()).thenApply(one -> one);
        var callbacks =
                tasks.stream().map(task -> task.thenApply(one -> last.join())).toList();
        gate.complete(1);
        await().until(() -> pool.statistics().tasks().get(TaskOutcome.SUCCEEDED) == 100);
        allRan.complete(1);
        assertThat(sum(callbacks)).isEqualTo(100);
    }

    @Test
    void aResultThatWaitsForACallbackThreadIsNotLostToALaterCancel() throws Exception {
        CompletableFuture<Integer> slow = new CompletableFuture<>();
        var tasks = behindGate(50);
        Thread test = Thread.currentThread();
        var unused = tasks.stream()
                .map(task -> task.thenApply(one -> Thread.currentThread() == test ? one : slow.join()))
                .toList();
        gate.complete(1);
        await().until(() -> pool.counts().active() + pool.counts().waiting() == 0);
        assertThat(tasks).noneMatch(task -> task.cancel(true));
        slow.complete(1);
        assertThat(sum(tasks)).isEqualTo(50);
    }

    @Test
    void manyTimeoutsAtOnceShareAFewThreads() throws Exception {
        var unused = behindGate(4);
        Set<Thread> before = Thread.getAllStackTraces().keySet();
        var timedOut = pool
                .submitAll(
                        Route.open(),
                        Collections.<Task<Object, Integer>>nCopies(100_000, c -> 0),
                        Duration.ofMillis(500))
                .stream()
                .map(task -> task.exceptionally(
                        e -> ((PoolException) e).reason() == PoolException.Reason.TASK_TIMEOUT ? 1 : 0))
                .toList();
        assertThat(sum(timedOut)).isEqualTo(100_000);
        // Idle workers stay for seconds, so those that are left are all that there were.
        assertThat(Thread.getAllStackTraces().keySet())
                .filteredOn(thread -> thread.getName().startsWith("exclusive-pool") && !before.contains(thread))
                .hasSizeBetween(1, MOST_THREADS);
        assertThat(pool.counts().waiting()).isZero();
    }

    @ParameterizedTest
    @EnumSource(names = {"LEND", "RECLAIM", "CONDITION"})
    void anErrorFromASessionLosesNoSlotAndNoWait(FaultyConnector.Call call) throws Exception {
        connector.failing = call;
        var ended = Stream.generate(() -> Stream.of(
                        pool.submit(c -> 1),
                        pool.submit(c -> 1, Duration.ofMinutes(1)),
                        CompletableFuture.supplyAsync(() -> pool.execute(c -> 1), Runnable::run)))
                .limit(5)
                .flatMap(futures -> futures)
                .map(future -> future.exceptionally(e -> 0))
                .toList();
        // Work that is done stays done, whatever becomes of its connection.
        assertThat(sum(ended)).isEqualTo(call == FaultyConnector.Call.CONDITION ? 15 : 0);
        if (call != FaultyConnector.Call.LEND) {
            await().until(() -> connector.closed.get() == 15);
        }
        connector.failing = null;
        FullHeap.assertFullCapacity(pool);
    }

    @Test
    void anErrorFromACancelClosesTheConnection() throws Exception {
        connector.failing = FaultyConnector.Call.CANCEL;
        CountDownLatch running = new CountDownLatch(1);
        var task = pool.submit(c -> {
            running.countDown();
            return gate.get();
        });
        running.await();
        assertThat(task.cancel(true)).isTrue();
        await().until(() -> connector.closed.get() == 1);
        FullHeap.assertFullCapacity(pool);
    }

    @Test
    void aTimerActionOrJobThatThrowsDisturbsNoOther() throws Exception {
        Scheduler scheduler = new SystemScheduler();
        CountDownLatch others = new CountDownLatch(2);
        Runnable failing = () -> {
            throw new OutOfMemoryError("injected");
        };
        long time = scheduler.now();
        scheduler.retain();
        scheduler.schedule(time, failing);
        scheduler.schedule(time, others::countDown);
        scheduler.execute(failing);
        scheduler.execute(others::countDown);
        assertThat(others.await(1, MINUTES)).isTrue();
        scheduler.release();
    }

    @Test
    void aFullHeapLosesNoSlotAndNoWait(@TempDir Path folder) throws Exception {
        Path log = folder.resolve("log");
        Process jvm = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-Xmx24m",
                        "-XX:+UseSerialGC",
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        System.getProperty("java.class.path"),
                        FullHeap.class.getName())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        try {
            assertThat(jvm.waitFor(80, SECONDS) && jvm.exitValue() == 0)
                    .as(Files.readString(log))
                    .isTrue();
        } finally {
            jvm.destroyForcibly();
        }
    }
}
