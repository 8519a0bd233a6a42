package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolStatistics.Bottleneck;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.Task;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.model.Lease;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WaitingTest extends Simulation {
    private static final Duration TIMEOUT = Duration.ofSeconds(2);

    private static CompletableFuture<Void> inThread(String name, Runnable work) {
        return CompletableFuture.runAsync(work, job -> new Thread(job, name).start());
    }

    @Test
    void oneRouteIsServedInOrder() {
        var pool = pool(b -> b.count(1));
        var unused = query(pool, Route.open(), 10);
        List<Integer> order = new CopyOnWriteArrayList<>();
        var tasks = IntStream.range(0, 50)
                .mapToObj(i -> pool.submit(c -> order.add(i)))
                .toList();
        pass(20);
        assertThat(tasks).allMatch(CompletableFuture::isDone);
        assertThat(order).isSorted().hasSize(50);
    }

    @Test
    void aNewcomerDoesNotOvertakeAWaiterOfAMillisecond() {
        var pool = pool(b -> b.count(1));
        List<String> order = new CopyOnWriteArrayList<>();
        Lease lease = pool.slots().borrow(Route.open());
        var waiter = inThread("waiter", () -> pool.execute(c -> order.add("waiter")));
        await().until(() -> pool.counts().waiting() == 1);
        pass(2);
        lease.release(Session.Condition.REUSABLE);
        pool.execute(c -> order.add("newcomer"));
        waiter.join();
        assertThat(order).containsExactly("waiter", "newcomer");
    }

    @ParameterizedTest
    @CsvSource({
        "1, 5, 5, NODE_CAP, max-pool-size-per-worker",
        "5, 1, 5, USER_CAP, max-pool-size-per-user-per-worker",
        "5, 5, 1, POOL_MAXIMUM, maximum-pool-size"
    })
    void aBorrowTimesOutAndNamesTheLimit(int node, int user, int maximum, Bottleneck bottleneck, String key) {
        caps(node, user);
        var pool = pool(b -> b.minimumPoolSize(1).maximumPoolSize(maximum).connectionTimeout(TIMEOUT));
        Lease lease = pool.slots().borrow(Route.open());
        var borrow = inThread("borrower", () -> pool.slots().borrow(Route.open()));
        await().until(() -> pool.counts().waiting() == 1);
        pass(1999);
        assertThat(borrow).isNotDone();
        pass(2);
        await().until(borrow::isDone);
        assertThat(failureOf(borrow))
                .hasMessageContainingAll(
                        "user 'app' on a", key, "1 of 1", Thread.currentThread().getName());
        assertThat(pool.statistics().timeouts()).containsEntry(bottleneck, 1L);
        lease.release(Session.Condition.REUSABLE);
    }

    @Test
    void tasksQueueLongerThanTheConnectionTimeout() {
        var pool = pool(b -> b.count(1).connectionTimeout(TIMEOUT));
        var tasks = new ArrayList<>(queries(pool, Route.open(), 2, 10_000));
        tasks.add(query(pool, Route.user("other"), 0));
        pass(21_000);
        assertThat(tasks).allSatisfy(task -> assertThat(task).isCompletedWithValue("a"));
    }

    @Test
    void aFollowUpOfATaskThatHasReturnedIsNotAHoldersWait() {
        var pool = pool(b -> b.count(1).connectionTimeout(TIMEOUT));
        var followUps = pool.execute(c -> List.of(
                pool.submit(next -> next.query(Duration.ofSeconds(5))),
                pool.submit(next -> next.query(Duration.ZERO))));
        pass(5100);
        assertThat(followUps).allSatisfy(task -> assertThat(task).isCompletedWithValue("a"));
    }

    @Test
    void anInterruptEndsTheWaitAndStaysSet() {
        var pool = pool(b -> b.count(1));
        var unused = query(pool, Route.open(), 1000);
        Thread.currentThread().interrupt();
        PoolException failure = catchThrowableOfType(PoolException.class, () -> pool.execute(c -> 1));
        assertThat(Thread.interrupted()).isTrue();
        assertThat(failure.reason()).isEqualTo(Reason.INTERRUPTED);
        assertThat(pool.counts().waiting()).isZero();
    }

    @Test
    void maxWaitingIsPerUserAndABatchCountsOnce() {
        var pool = pool(b -> b.count(1).maxWaiting(2));
        queries(pool, Route.open(), 2, 100);
        var batch = pool.submitAll(Route.open(), Collections.<Task<Connection, Integer>>nCopies(50, c -> 1));
        assertThat(catchThrowableOfType(PoolException.class, () -> pool.execute(c -> 1))
                        .reason())
                .isEqualTo(Reason.TOO_MANY_WAITING);
        var other = query(pool, Route.user("other"), 0);
        pass(1000);
        assertThat(other).isCompleted();
        assertThat(batch).allSatisfy(task -> assertThat(task).isCompletedWithValue(1));
    }
}
