package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.model.Lease;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

/** What a handle that borrows for each transaction needs of the pool. */
class BegunWorkTest extends Simulation {
    private final List<String> order = new CopyOnWriteArrayList<>();

    private CompletableFuture<Void> waitFor(SlotPool slots, String name, boolean again) {
        int before = slots.counts().waiting();
        var done = CompletableFuture.runAsync(
                () -> {
                    Lease lease =
                            again ? slots.borrowAgain(Route.open(), null, "a", null, 0) : slots.borrow(Route.open());
                    order.add(name);
                    lease.release(Session.Condition.REUSABLE);
                },
                work -> new Thread(work).start());
        await().pollInterval(Duration.ofMillis(1)).until(() -> slots.counts().waiting() > before);
        return done;
    }

    @Test
    void itGoesFirstAndPastMaxWaitingButStarvesNobody() {
        SlotPool slots = pool(b -> b.count(1).maxWaiting(1)).slots();
        Lease held = slots.borrow(Route.open());
        List<CompletableFuture<Void>> all = new ArrayList<>(List.of(waitFor(slots, "new", false)));
        for (int i = 0; i < 20; i++) {
            all.add(waitFor(slots, "begun", true));
        }
        held.release(Session.Condition.REUSABLE);
        all.forEach(CompletableFuture::join);
        assertThat(order).hasSize(21);
        assertThat(order.indexOf("new")).isEqualTo(16);
    }

    @Test
    void aShutdownWaitsForItAndServesIt() {
        var pool = pool(b -> b.count(1));
        AtomicBoolean working = new AtomicBoolean(true);
        pool.slots().awaitOnShutdown(working::get);
        var closed = CompletableFuture.runAsync(() -> pool.shutdown(Duration.ofMinutes(1)));
        await().until(pool::isShutdown);
        pass(1000);
        assertThat(pool.slots().canServe(Route.open())).isFalse();
        assertThatThrownBy(() -> pool.slots().borrow(Route.open())).hasMessageContaining("shut down");
        pool.slots().borrowAgain(Route.open(), null, null, null, 0).release(Session.Condition.REUSABLE);
        assertThat(closed).isNotDone();
        working.set(false);
        await().until(() -> {
            pass(100);
            return closed.isDone();
        });
        assertThat(clock.now()).isLessThan(Duration.ofMinutes(1).toNanos());
    }

    @Test
    void aRouteCanBeServedOnlyByASoundConnectionOfItsLogin() {
        var pool = barePool(b -> b.defaultUser("app", "x")
                .sharedLogin(true)
                .user("own", "x")
                .nodes("a", "b")
                .minimumPoolSize(1));
        SlotPool slots = pool.slots();
        queries(pool, Route.user("busy"), 1, 1000);
        assertThat(slots.canServe(Route.user("unseen"))).isTrue();
        assertThat(slots.canServe(Route.user("unseen").on("b"))).isFalse();
        assertThat(slots.canServe(Route.user("own"))).isFalse();
        assertThatThrownBy(() -> slots.canServe(Route.open())).hasMessageContaining("names none");
        assertThatThrownBy(() -> slots.canServe(Route.user("x").on("c"))).hasMessageContaining("no node 'c'");
        cluster.stop("a");
        queries(pool, Route.user("unseen"), 1, 0);
        pass(500);
        assertThat(slots.canServe(Route.user("unseen"))).isFalse();
    }

    @Test
    void aTenantCanBeServedOnceTheDirectoryHasAnsweredAndHasItsStatementTimeout() {
        Duration timeout = Duration.ofSeconds(3);
        var pool = barePool(b -> b.defaultUser("app", "x")
                .sharedLogin(true)
                .count(1)
                .userDirectory(
                        name -> UserProfile.DEFAULTS.withStatementTimeout(name.equals("acme") ? timeout : null)));
        assertThat(pool.slots().canServe(Route.user("acme"))).isFalse();
        for (String user : List.of("acme", "globex", "acme")) {
            Lease lease = pool.slots().borrow(Route.user(user));
            assertThat(lease.statementTimeout()).isEqualTo(user.equals("acme") ? timeout : null);
            lease.release(Session.Condition.REUSABLE);
        }
        assertThat(pool.slots().canServe(Route.user("globex"))).isTrue();
        pool.evict("globex");
        assertThat(pool.slots().canServe(Route.user("globex"))).isFalse();
    }

    @Test
    void itFinishesOnADrainedNodeWhichThenEmpties() {
        var pool = pool(b -> b.nodes("a", "b").loadBalance(true));
        pool.drainNode("a", true);
        Lease lease = pool.slots().borrowAgain(Route.open(), null, "a", null, 0);
        assertThat(lease.node()).isEqualTo("a");
        assertThat(queries(pool, Route.open(), 4, 0))
                .allMatch(node -> node.join().equals("b"));
        lease.release(Session.Condition.REUSABLE);
        pass(200);
        assertThat(cluster.open("a")).isZero();
    }
}
