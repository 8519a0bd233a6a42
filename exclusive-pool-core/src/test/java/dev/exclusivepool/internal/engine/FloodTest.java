package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.task.TaskPool;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

class FloodTest extends Simulation {
    private final List<Reason> refusals = new CopyOnWriteArrayList<>();

    /** Callers who have given up their threads' work, though the pool takes them for blocked. */
    private void block(TaskPool<Connection> pool, String user, int count, long millis) {
        for (int i = 0; i < count; i++) {
            pool.slots().submit(List.of(new Waiter(pool.slots().resolve(Route.user(user))) {
                @Override
                public boolean blocksThread() {
                    return true;
                }

                @Override
                public void granted(Lease lease) {
                    clock.schedule(clock.now() + millis * 1_000_000, () -> lease.release(Session.Condition.REUSABLE));
                }

                @Override
                public void refused(Failure failure) {
                    refusals.add(failure.reason());
                }
            }));
            clock.settle();
        }
    }

    private TaskPool<Connection> guarded() {
        caps(10, 4);
        return barePool(b -> b.defaultUser("app", "x").sharedLogin(true).maxBlockedCallers(100));
    }

    @Test
    void theLongestQueueIsCutBackAndTheOthersAreLeftAlone() {
        var pool = guarded();
        block(pool, "flood", 200, 100);
        block(pool, "other", 10, 1000);
        pass(200);
        assertThat(pool.counts().waiting()).isBetween(90, 100);
        assertThat(pool.snapshot().users().get("other").waiting()).isEqualTo(6);
        assertThat(refusals).containsOnly(Reason.OVERLOADED).hasSize((int)
                pool.statistics().overloadRefusals());
    }

    @Test
    void aBurstThatDrainsWithinASecondIsNotRefusedNorAreQueuedTasks() {
        var pool = guarded();
        var tasks = queries(pool, Route.user("batch"), 300, 1000);
        block(pool, "burst", 400, 9);
        pass(1500);
        assertThat(refusals).isEmpty();
        assertThat(tasks).noneMatch(CompletableFuture::isCompletedExceptionally);
    }

    @Test
    void aFastQueueThatIsAlwaysRefilledIsNoBurst() {
        var pool = guarded();
        block(pool, "flood", 200, 10);
        for (int i = 0; i < 110; i++) {
            pass(10);
            block(pool, "flood", 4, 10);
        }
        assertThat(pool.counts().waiting()).isLessThanOrEqualTo(100);
    }

    @Test
    void aPoolWithOneUserRefusesNobody() {
        var pool = barePool(b -> b.defaultUser("app", "x").count(2).maxBlockedCallers(10));
        block(pool, "app", 50, 500);
        pass(2000);
        assertThat(refusals).isEmpty();
    }
}
