package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.PoolSnapshot.Counts;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.FakeCluster.Step;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

/** Whatever throws an Error, full capacity returns and every wait ends. */
class ErrorsTest extends Simulation {
    @Test
    void anErrorFromTheConnectorLosesNoSlot() {
        var pool = pool(b -> b.count(2));
        cluster.errors.addAll(List.of("isQuiet", "classify"));
        AtomicBoolean first = new AtomicBoolean(true);
        cluster.fault = (step, connection) -> {
            if (step == Step.CHECK || step == Step.CLOSE) {
                throw new StackOverflowError();
            } else if (step == Step.OPEN && first.getAndSet(false)) {
                throw new IllegalStateException();
            }
        };
        var during = queries(pool, Route.open(), 4, 10);
        pass(11_000);
        cluster.errors.clear();
        cluster.fault = (step, connection) -> {};
        pass(1000);
        assertThat(during).allMatch(CompletableFuture::isDone);
        queries(pool, Route.open(), 3, 1000);
        assertThat(pool.counts()).isEqualTo(new Counts(2, 0, 1));
    }

    @Test
    @SuppressWarnings("GuardedBy") // takes the lock
    void aDeferredActionThatThrowsStopsNoOther() {
        EngineLock lock = limiter.registry.engine.lock;
        AtomicBoolean ran = new AtomicBoolean();
        lock.run(() -> {
            lock.defer(() -> {
                throw new AssertionError("one");
            });
            lock.defer(() -> ran.set(true));
        });
        assertThat(ran).isTrue();
    }

    @Test
    @SuppressWarnings("GuardedBy") // takes the lock
    void anEventThatStopsHalfwayIsRepaired() {
        expectsDamage = true;
        caps(2, 2);
        var pool = pool(b -> b.count(2));
        Engine engine = limiter.registry.engine;
        assertThatThrownBy(() -> engine.lock.run(() -> {
                    Slot slot = engine.slots.all().iterator().next();
                    engine.slots.all().forEach(Slot::tryTake);
                    engine.capacity.reserve(slot.place.user, slot.pool.maximum);
                    throw new OutOfMemoryError("injected");
                }))
                .isInstanceOf(OutOfMemoryError.class);
        queries(pool, Route.user("x"), 3, 1000);
        pass(400);
        assertThat(pool.counts()).isEqualTo(new Counts(2, 0, 1));
        assertThat(cluster.peak("a")).isEqualTo(2);
    }
}
