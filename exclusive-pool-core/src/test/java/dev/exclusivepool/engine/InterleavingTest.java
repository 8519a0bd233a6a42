package dev.exclusivepool.engine;

import static dev.exclusivepool.Session.Condition.REUSABLE;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Connector;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.PoolSnapshot.Counts;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jetbrains.lincheck.Lincheck;
import org.junit.jupiter.api.Test;

/** Lincheck's model checker drives the real engine through the interleavings of each hand-over. */
class InterleavingTest {
    private static final int SCHEDULES = Integer.getInteger("interleavings", 300);
    private static final Route ALICE = Route.user("alice");
    private static final Route BOB = Route.user("bob");

    @Test
    void returnAgainstANewWaiter() {
        explore(world -> {
            Lease held = world.pool.borrow(ALICE);
            Asker asker = world.asker(ALICE);
            race(() -> held.release(REUSABLE), asker::ask);
            check(asker.grants.get() == 1, "the waiter was left waiting beside a free connection");
        });
    }

    @Test
    void returnAgainstAWaiterOfAnotherUser() {
        explore(world -> {
            Lease held = world.pool.borrow(ALICE);
            world.now = Turns.TURN + 1000;
            Asker asker = world.asker(BOB);
            race(() -> held.release(REUSABLE), asker::ask);
            check(asker.grants.get() == 1, "the place was stranded");
        });
    }

    @Test
    void returnAgainstBlockedCallersWhoMayOvertakeEachOther() {
        explore(world -> {
            Lease held = world.pool.borrow(ALICE);
            race(() -> held.release(REUSABLE), () -> world.use(ALICE), () -> world.use(ALICE));
            check(world.pool.counts().equals(new Counts(0, 1, 0)), "the connection is not idle");
        });
    }

    @Test
    void grantAgainstTimeout() {
        explore(world -> {
            Lease held = world.pool.borrow(ALICE);
            Asker asker = world.asker(ALICE);
            asker.ask();
            Limiter limiter = world.limiter;
            race(() -> held.release(REUSABLE), () -> limiter.locked(() -> limiter.dispatcher.expire(asker)));
            check(asker.grants.get() + asker.refusals.get() == 1, "not exactly one answer");
            check(world.pool.counts().active() == asker.grants.get(), "the connection was lost");
        });
    }

    @Test
    void reclaimAgainstBorrow() {
        explore(world -> {
            world.now = Turns.TURN + 1000;
            Asker owner = world.asker(ALICE);
            Asker other = world.asker(BOB);
            race(owner::ask, other::ask);
            check(owner.grants.get() + other.grants.get() == 1, "not exactly one holder");
            Lease lease = owner.grants.get() == 1 ? owner.lease : other.lease;
            check(((Wire) lease.session()).closes.get() == 0, "a closed connection was lent");
        });
    }

    @Test
    void loweringAgainstReturn() {
        explore(world -> {
            world.limiter.update(caps -> Caps.of(2, 2));
            Lease first = world.pool.borrow(ALICE);
            world.pool.borrow(ALICE);
            race(() -> first.release(REUSABLE), () -> world.limiter.update(caps -> Caps.of(1, 1)));
            check(world.open.get() == 1, "the connection above the cap stayed open");
        });
    }

    @Test
    void closeAgainstCloseAndReturn() {
        explore(world -> {
            Lease held = world.pool.borrow(ALICE);
            race(() -> held.release(REUSABLE), () -> world.pool.close(0), () -> world.pool.close(0));
            check(((Wire) held.session()).closes.get() == 1 && world.open.get() == 0, "not closed exactly once");
        });
    }

    private static void explore(Consumer<World> scenario) {
        // Once for real, so that class loading is not part of what is explored.
        Runnable once = () -> {
            World world = new World();
            scenario.accept(world);
            check(!world.violated, "two holders at once, or more connections than the cap");
            world.pool.close(0);
        };
        once.run();
        Lincheck.runConcurrentTest(SCHEDULES, once);
    }

    private static void race(Runnable... bodies) {
        List<Thread> threads = new ArrayList<>();
        for (Runnable body : bodies) {
            threads.add(new Thread(body));
        }
        threads.forEach(Thread::start);
        for (Thread thread : threads) {
            try {
                thread.join();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }
    }

    private static void check(boolean condition, String otherwise) {
        if (!condition) {
            throw new AssertionError(otherwise);
        }
    }

    /** A pool under a cap of one. Time stands still, and background jobs run on the thread that causes them. */
    private static final class World implements Scheduler, Connector<Object> {
        final AtomicInteger open = new AtomicInteger();
        final AtomicInteger holders = new AtomicInteger();
        final Limiter limiter = new Limiter(Caps.of(1, 1), this);
        final SlotPool pool = SlotPool.open(
                this,
                PoolSettings.builder()
                        .defaultUser("alice", "")
                        .user("bob", "")
                        .minimumPoolSize(1)
                        .maxLifetime(Duration.ZERO)
                        .limiter(limiter)
                        .build());
        long now;
        volatile boolean violated;

        Asker asker(Route route) {
            return new Asker(pool, route);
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

    private static final class Asker extends Waiter {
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
        protected void granted(Lease lease) {
            this.lease = lease;
            grants.incrementAndGet();
        }

        @Override
        protected void refused(Failure failure) {
            refusals.incrementAndGet();
        }
    }
}
