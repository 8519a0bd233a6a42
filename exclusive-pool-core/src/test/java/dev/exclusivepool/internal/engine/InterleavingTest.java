package dev.exclusivepool.internal.engine;

import static dev.exclusivepool.Session.Condition.REUSABLE;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import dev.exclusivepool.Caps;
import dev.exclusivepool.Connector;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.match.Fairness;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.node.EqualSites;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jetbrains.lincheck.Lincheck;
import org.jetbrains.lincheck.LincheckSettings;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** Lincheck's model checker drives the real engine through the interleavings of each hand-over. */
@EnabledIfSystemProperty(
        named = "interleavings",
        matches = "[0-9]+",
        disabledReason = "takes minutes: run with -Dinterleavings=40")
class InterleavingTest {
    private static final int SCHEDULES = Integer.getInteger("interleavings", 0);
    private static final Logger LOG = (Logger) EngineLock.LOG;
    /** On the shared login, which any name but bob's uses too. */
    private static final Route ALICE = Route.defaultUser();

    private static final Route BOB = Route.user("bob");

    /** Lincheck cannot see into lambdas, and switches threads only at objects that it knows to be shared. */
    @SuppressWarnings("UnusedVariable")
    private static volatile Race published;

    /** Lincheck allows a schedule 30 seconds, and the first ones also instrument the engine. This one pays for that. */
    @BeforeAll
    static void warmUp() {
        LOG.setLevel(Level.OFF); // Logging under the checker is slow.
        try {
            explore(() -> new ReturnAgainstAnotherUser(), 1);
        } catch (AssertionError tooSlow) {
            // A real fault fails the test of the same race.
        }
    }

    @AfterAll
    static void logAgain() {
        LOG.setLevel(null);
    }

    @Test
    void returnAgainstANewWaiter() {
        explore(() -> new ReturnAgainstANewWaiter());
    }

    @Test
    void returnAgainstAnotherUser() {
        explore(() -> new ReturnAgainstAnotherUser());
    }

    @Test
    void returnAgainstBlockedCallers() {
        explore(() -> new ReturnAgainstBlockedCallers());
    }

    @Test
    void grantAgainstTimeout() {
        explore(() -> new GrantAgainstTimeout());
    }

    @Test
    void returnAgainstTimeoutAndANewWaiter() {
        explore(() -> new ReturnAgainstTimeoutAndANewWaiter());
    }

    @Test
    void handOverAgainstBorrow() {
        explore(() -> new HandOverAgainstBorrow());
    }

    @Test
    void endingAHolderAgainstTheNext() {
        explore(() -> new EndingAHolderAgainstTheNext());
    }

    @Test
    void returnAgainstClose() {
        explore(() -> new ReturnAgainstClose());
    }

    @Test
    void reclaimAgainstBorrow() {
        explore(() -> new ReclaimAgainstBorrow());
    }

    @Test
    void loweringAgainstReturn() {
        explore(() -> new LoweringAgainstReturn());
    }

    @Test
    void closeAgainstClose() {
        explore(() -> new CloseAgainstClose());
    }

    /** Two threads that add without a lock: if Lincheck does not catch them, it is not switching threads. */
    @Test
    void theCheckerFindsAPlantedRace() {
        assertThatThrownBy(() -> explore(() -> new Race() {
                    @Override
                    List<Runnable> moves() {
                        return List.of(() -> world.now++, () -> world.now++);
                    }

                    @Override
                    void judge() {
                        check(world.now == 2, "an update was lost");
                    }
                }))
                .hasStackTraceContaining("an update was lost");
    }

    /** Not for a constructor reference: Lincheck instruments a class only when it sees code say {@code new}. */
    private static void explore(Supplier<Race> scene) {
        explore(scene, SCHEDULES);
    }

    private static void explore(Supplier<Race> scene, int schedules) {
        // Once in turn and unobserved, so that class loading is not part of what is explored.
        Race rehearsal = scene.get();
        rehearsal.moves().forEach(Runnable::run);
        rehearsal.world.pool.close(0);
        // By default Lincheck takes a loop of ten rounds for spinning, and explores nothing that comes after it.
        Lincheck.runConcurrentTestInternal$lincheck(schedules, new LincheckSettings(false, 60, 1000, 100), () -> {
            Race race = scene.get();
            published = race;
            List<Thread> threads = new ArrayList<>();
            for (Runnable move : race.moves()) {
                threads.add(new Thread(() -> {
                    try {
                        move.run();
                    } catch (RuntimeException e) {
                        race.world.violated = true;
                    }
                }));
            }
            threads.forEach(Thread::start);
            for (Thread thread : threads) {
                try {
                    thread.join();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            }
            try {
                check(!race.world.violated, "an exception, two holders at once, or more connections than the cap");
                race.judge();
            } finally {
                race.world.pool.close(0);
            }
        });
    }

    /** The constructor sets the scene, each move runs on a thread of its own, and then the outcome is judged. */
    private abstract static class Race {
        final World world = new World();

        abstract List<Runnable> moves();

        abstract void judge();
    }

    private static final class ReturnAgainstANewWaiter extends Race {
        private final Lease held = world.pool.borrow(ALICE);
        private final Asker asker = world.asker(ALICE);

        @Override
        List<Runnable> moves() {
            return List.of(() -> held.release(REUSABLE), asker::ask);
        }

        @Override
        void judge() {
            check(asker.grants.get() == 1, "the waiter was left waiting beside a free connection");
        }
    }

    private static final class ReturnAgainstAnotherUser extends Race {
        private final Lease held = world.pool.borrow(ALICE);
        private final Asker asker = world.afterATurn().asker(BOB);

        @Override
        List<Runnable> moves() {
            return List.of(() -> held.release(REUSABLE), asker::ask);
        }

        @Override
        void judge() {
            check(asker.grants.get() == 1, "the place was stranded");
        }
    }

    /** A caller who is never served shows as a hang. */
    private static final class ReturnAgainstBlockedCallers extends Race {
        private final Lease held = world.pool.borrow(ALICE);

        @Override
        List<Runnable> moves() {
            return List.of(() -> held.release(REUSABLE), () -> world.use(ALICE), () -> world.use(ALICE));
        }

        @Override
        void judge() {
            check(world.pool.counts().idle() == 1, "the connection is not idle");
        }
    }

    private static final class GrantAgainstTimeout extends Race {
        private final Lease held = world.pool.borrow(ALICE);
        private final Asker asker = world.asker(ALICE);

        GrantAgainstTimeout() {
            asker.ask();
        }

        @Override
        List<Runnable> moves() {
            return List.of(() -> held.release(REUSABLE), () -> world.expire(asker));
        }

        @Override
        void judge() {
            check(asker.grants.get() + asker.refusals.get() == 1, "not exactly one answer");
            check(world.pool.counts().active() == asker.grants.get(), "the connection was lost");
        }
    }

    private static final class ReturnAgainstTimeoutAndANewWaiter extends Race {
        private final Asker first = world.asker(ALICE);
        private final Asker second = world.asker(ALICE);
        private final Asker late = world.asker(ALICE);
        private final Lease held = world.pool.borrow(ALICE);

        ReturnAgainstTimeoutAndANewWaiter() {
            first.ask();
            second.ask();
        }

        @Override
        List<Runnable> moves() {
            return List.of(() -> held.release(REUSABLE), () -> world.expire(first), late::ask);
        }

        @Override
        void judge() {
            check(first.grants.get() + first.refusals.get() == 1, "not exactly one answer");
            check(second.grants.get() == first.refusals.get() && late.grants.get() == 0, "served out of turn");
            check(world.pool.counts().waiting() == 1 + first.grants.get(), "a waiter was lost, or kept");
        }
    }

    /** The connection lies idle for one tenant, who comes back for it just as it passes to another. */
    private static final class HandOverAgainstBorrow extends Race {
        private final Asker former = world.asker(Route.user("former"));
        private final Asker next = world.asker(Route.user("next"));

        HandOverAgainstBorrow() {
            world.use(Route.user("former"));
        }

        @Override
        List<Runnable> moves() {
            return List.of(former::ask, next::ask);
        }

        @Override
        void judge() {
            check(former.grants.get() + next.grants.get() == 1, "not exactly one holder");
            Asker winner = former.grants.get() == 1 ? former : next;
            check(winner.lease.user().equals(winner.destination().user()), "the loan is counted for another tenant");
        }
    }

    private static final class EndingAHolderAgainstTheNext extends Race {
        private final Slot held = (Slot) world.pool.borrow(ALICE);
        private final long loan = held.loanId();
        private final Asker next = world.asker(ALICE);

        @Override
        List<Runnable> moves() {
            return List.of(() -> held.release(REUSABLE), next::ask, () -> world.pool.endHolder(loan));
        }

        @Override
        void judge() {
            check(next.grants.get() == 1 && next.refusals.get() == 0, "the next holder was not served, or was ended");
            check(((Wire) next.lease.session()).closes.get() == 0, "a closed connection was lent");
        }
    }

    private static final class ReturnAgainstClose extends Race {
        private final Asker first = world.asker(ALICE);
        private final Lease held = world.pool.borrow(ALICE);

        ReturnAgainstClose() {
            first.ask();
        }

        @Override
        List<Runnable> moves() {
            return List.of(() -> held.release(REUSABLE), () -> world.pool.close(0));
        }

        @Override
        void judge() {
            check(first.refusals.get() > 0, "the shutdown missed a task");
        }
    }

    private static final class ReclaimAgainstBorrow extends Race {
        private final Asker owner = world.afterATurn().asker(ALICE);
        private final Asker other = world.asker(BOB);

        @Override
        List<Runnable> moves() {
            return List.of(owner::ask, other::ask);
        }

        @Override
        void judge() {
            check(owner.grants.get() + other.grants.get() == 1, "not exactly one holder");
            Lease lease = owner.grants.get() == 1 ? owner.lease : other.lease;
            check(((Wire) lease.session()).closes.get() == 0, "a closed connection was lent");
        }
    }

    private static final class LoweringAgainstReturn extends Race {
        private final Lease held;

        LoweringAgainstReturn() {
            world.limiter.update(caps -> Caps.of(2, 2));
            held = world.pool.borrow(ALICE);
            world.pool.borrow(ALICE);
        }

        @Override
        List<Runnable> moves() {
            return List.of(() -> held.release(REUSABLE), () -> world.limiter.update(caps -> Caps.of(1, 1)));
        }

        @Override
        void judge() {
            check(world.open.get() == 1, "the connection above the cap stayed open");
        }
    }

    private static final class CloseAgainstClose extends Race {
        private final Lease held = world.pool.borrow(ALICE);

        @Override
        List<Runnable> moves() {
            return List.of(() -> held.release(REUSABLE), () -> world.pool.close(0), () -> world.pool.close(0));
        }

        @Override
        void judge() {
            check(((Wire) held.session()).closes.get() == 1 && world.open.get() == 0, "not closed exactly once");
        }
    }

    private static void check(boolean condition, String otherwise) {
        if (!condition) {
            throw new AssertionError(otherwise);
        }
    }

    /** A pool under a cap of one. Time stands still, and background jobs run on the thread that causes them. */
    static final class World implements Scheduler, Connector<Object> {
        final AtomicInteger open = new AtomicInteger();
        final AtomicInteger holders = new AtomicInteger();
        final Limiter limiter = new Limiter(Caps.of(1, 1), this);
        final SlotPool pool = SlotPool.open(
                this,
                PoolSettings.builder()
                        .defaultUser("alice", "")
                        .sharedLogin(true)
                        .user("bob", "")
                        .minimumPoolSize(1)
                        .maxLifetime(Duration.ZERO)
                        .limiter(limiter)
                        .build(),
                new EqualSites());
        long now;
        volatile boolean violated;

        World afterATurn() {
            now = Fairness.TURN + 1000;
            return this;
        }

        Asker asker(Route route) {
            return new Asker(pool, route);
        }

        @SuppressWarnings("GuardedBy") // takes the lock
        void expire(Waiter waiter) {
            limiter.registry.engine.lock.run(() -> pool.parts.waitLimits.expire(waiter));
        }

        void use(Route route) {
            Lease lease = pool.borrow(route);
            if (holders.incrementAndGet() > 1) {
                violated = true;
            }
            holders.decrementAndGet();
            lease.release(REUSABLE);
        }

        @Override
        public Session<Object> open(Connector.Login login) {
            if (open.incrementAndGet() > limiter.caps().perNode()) {
                violated = true;
            }
            return new Wire(open);
        }

        @Override
        public long now() {
            return now;
        }

        @Override
        public void parkUntil(long time) {
            LockSupport.park();
        }

        @Override
        public Runnable schedule(long time, Runnable action) {
            return () -> {};
        }

        @Override
        public void execute(Runnable job) {
            job.run();
        }
    }

    private static final class Wire implements Session<Object> {
        final AtomicInteger closes = new AtomicInteger();
        private final AtomicInteger open;

        Wire(AtomicInteger open) {
            this.open = open;
        }

        @Override
        public Object lend() {
            return this;
        }

        @Override
        public void check(Duration timeout) {}

        @Override
        public void close() {
            closes.incrementAndGet();
            open.decrementAndGet();
        }
    }

    static final class Asker extends Waiter {
        final AtomicInteger grants = new AtomicInteger();
        final AtomicInteger refusals = new AtomicInteger();
        private final SlotPool pool;
        volatile Lease lease;

        Asker(SlotPool pool, Route route) {
            super(pool.resolve(route));
            this.pool = pool;
        }

        void ask() {
            pool.submit(List.of(this));
        }

        @Override
        public void granted(Lease lease) {
            this.lease = lease;
            grants.incrementAndGet();
        }

        @Override
        public void refused(Failure failure) {
            refusals.incrementAndGet();
        }
    }
}
