package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session.Condition;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.FakeCluster.Step;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.task.TaskPool;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Each test acts on a long queue of which some have been served. */
class BacklogTest extends Simulation {
    private final List<Integer> started = new CopyOnWriteArrayList<>();

    /** Tasks of 2 ms, of which the third is running. */
    private List<CompletableFuture<String>> backlog(TaskPool<Connection> pool, int count) {
        var tasks = IntStream.range(0, count).mapToObj(i -> numbered(pool, i)).toList();
        pass(5);
        assertThat(started).containsExactly(0, 1, 2);
        return tasks;
    }

    private CompletableFuture<String> numbered(TaskPool<Connection> pool, int number) {
        CompletableFuture<String> task = pool.submit(c -> {
            started.add(number);
            return c.query(Duration.ofMillis(2));
        });
        clock.settle();
        return task;
    }

    @Test
    void tasksStartOnceAndInOrderWhileOthersJoinAndAreCancelled() {
        var pool = pool(b -> b.count(1));
        var tasks = backlog(pool, 300);
        tasks.get(3).cancel(true);
        tasks.get(200).cancel(true);
        for (int i = 300; i < 600; i++) {
            var unused = numbered(pool, i);
            pass(1);
        }
        pass(1000);
        assertThat(started)
                .isEqualTo(IntStream.range(0, 600)
                        .filter(i -> i != 3 && i != 200)
                        .boxed()
                        .toList());
    }

    @Test
    void countsAndWaitsAreExact() {
        var pool = pool(b -> b.count(1));
        backlog(pool, 10);
        assertThat(pool.counts().waiting()).isEqualTo(7);
        pass(50);
        assertThat(pool.statistics().waits()).isEqualTo(9);
        assertThat(pool.statistics().waitTime()).isBetween(Duration.ofMillis(89), Duration.ofMillis(2 * 45));
    }

    @Test
    void thoseWhoWereServedDoNotCountAsWaiting() {
        var pool = pool(b -> b.count(1).maxWaiting(9));
        backlog(pool, 10);
        var unused = List.of(numbered(pool, 10), numbered(pool, 11));
        assertThatThrownBy(() -> pool.submit(c -> 1)).hasMessageContaining("has 9 waiting");
    }

    @Test
    void anotherUserNeedNotWaitForTheQueue() {
        var pool = pool(b -> b.count(1));
        var tasks = backlog(pool, 250);
        var other = query(pool, Route.user("alice"), 0);
        pass(260);
        assertThat(other).isCompleted();
        assertThat(tasks.get(200)).isNotDone();
    }

    @Test
    void anotherUsersConnectionDoesNotServeTheQueue() {
        caps(10, 1);
        var pool = pool(b -> b.minimumPoolSize(1));
        List<CompletableFuture<String>> users = IntStream.range(0, 40)
                .mapToObj(i -> pool.submit(Route.user(i % 2 == 0 ? "app" : "bob"), c -> {
                    c.query(Duration.ofMillis(2 + i % 2));
                    return c.user();
                }))
                .toList();
        pass(99);
        for (int i = 0; i < users.size(); i++) {
            assertThat(users.get(i)).isCompletedWithValue(i % 2 == 0 ? "app" : "bob");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aMarkedConnectionIsCheckedOrClosedFirst(boolean retiring) {
        var pool = pool(b -> b.count(2));
        Slot marked = (Slot) pool.slots().borrow(Route.open());
        if (retiring) {
            marked.markRetiring(CloseReason.LIFETIME);
        } else {
            marked.setSuspect(true);
        }
        backlog(pool, 10);
        List<Step> steps = new CopyOnWriteArrayList<>();
        cluster.fault = (step, connection) -> steps.add(step);

        marked.release(Condition.REUSABLE);
        clock.settle();

        assertThat(steps).startsWith(retiring ? Step.CLOSE : Step.CHECK);
    }

    @Test
    void aLoweredCapClosesTheNextConnectionThatComesBack() {
        var pool = pool(b -> b.count(2));
        Lease held = pool.slots().borrow(Route.open());
        backlog(pool, 10);

        caps(1, 1);
        held.release(Condition.REUSABLE);
        clock.settle();

        assertThat(cluster.open("a")).isOne();
        assertThat(started).hasSize(3);
    }

    @Test
    void aShutdownRefusesNewTasksAndFinishesTheQueue() {
        var pool = pool(b -> b.count(1));
        var tasks = backlog(pool, 10);
        pool.slots().drain();
        assertThatThrownBy(() -> pool.submit(c -> 1))
                .isInstanceOf(PoolException.class)
                .hasMessageContaining("shut down");
        pass(20);
        assertThat(tasks).allSatisfy(task -> assertThat(task).isCompletedWithValue("a"));
    }
}
