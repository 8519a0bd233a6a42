package dev.exclusivepool.engine;

import static dev.exclusivepool.Session.Condition.REUSABLE;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Connector;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jetbrains.kotlinx.lincheck.Actor;
import org.jetbrains.kotlinx.lincheck.execution.ExecutionScenario;
import org.jetbrains.lincheck.datastructures.ModelCheckingOptions;
import org.jetbrains.lincheck.datastructures.Validate;
import org.jetbrains.lincheck.datastructures.verifier.EpsilonVerifier;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Lincheck's model checker drives the real engine through the interleavings of each hand-over. */
public class InterleavingTest {
    private static final int SCHEDULES = Integer.getInteger("interleavings", 300);
    private static final Route ALICE = Route.user("alice");
    private static final Route BOB = Route.user("bob");

    @ParameterizedTest
    @EnumSource
    void everyScheduleKeepsThePromises(Scene race) throws Exception {
        // Once for real, so that class loading is not part of what is explored.
        Stage rehearsal = new Stage();
        rehearsal.setUp(race);
        List<List<Actor>> threads = new ArrayList<>();
        for (int i = 0; i < rehearsal.race.moves().size(); i++) {
            rehearsal.move(i);
            threads.add(List.of(new Actor(Stage.class.getMethod("move", int.class), List.of(i))));
        }
        rehearsal.validate();
        Actor setUp = new Actor(Stage.class.getMethod("setUp", Scene.class), List.of(race));
        Actor validation = new Actor(Stage.class.getMethod("validate"), List.of());
        new ModelCheckingOptions()
                .iterations(0)
                .invocationsPerIteration(SCHEDULES)
                .minimizeFailedScenario(false)
                .verifier(EpsilonVerifier.class)
                // The first run instruments the engine, which takes long on a busy machine.
                .invocationTimeout$lincheck(120_000)
                .addCustomScenario(new ExecutionScenario(List.of(setUp), threads, List.of(), validation))
                .check(Stage.class);
    }

    public enum Scene {
        RETURN_AGAINST_A_NEW_WAITER,
        RETURN_AGAINST_ANOTHER_USER,
        RETURN_AGAINST_BLOCKED_CALLERS,
        GRANT_AGAINST_TIMEOUT,
        RECLAIM_AGAINST_BORROW,
        LOWERING_AGAINST_RETURN,
        CLOSE_AGAINST_CLOSE
    }

    /** The set-up is an operation too, because Lincheck changes the hash codes of objects that it did not see made. */
    public static final class Stage {
        private Race race;

        public void setUp(Scene scene) {
            race = switch (scene) {
                case RETURN_AGAINST_A_NEW_WAITER -> new ReturnAgainstANewWaiter();
                case RETURN_AGAINST_ANOTHER_USER -> new ReturnAgainstAnotherUser();
                case RETURN_AGAINST_BLOCKED_CALLERS -> new ReturnAgainstBlockedCallers();
                case GRANT_AGAINST_TIMEOUT -> new GrantAgainstTimeout();
                case RECLAIM_AGAINST_BORROW -> new ReclaimAgainstBorrow();
                case LOWERING_AGAINST_RETURN -> new LoweringAgainstReturn();
                case CLOSE_AGAINST_CLOSE -> new CloseAgainstClose();
            };
        }

        public void move(int index) {
            try {
                race.moves().get(index).run();
            } catch (RuntimeException e) {
                race.world.violated = true; // Lincheck would take it for a result.
            }
        }

        @Validate
        public void validate() {
            check(!race.world.violated, "an exception, two holders at once, or more connections than the cap");
            race.judge();
            race.world.pool.close(0);
        }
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
            Limiter limiter = world.limiter;
            return List.of(() -> held.release(REUSABLE), () -> limiter.locked(() -> limiter.dispatcher.expire(asker)));
        }

        @Override
        void judge() {
            check(asker.grants.get() + asker.refusals.get() == 1, "not exactly one answer");
            check(world.pool.counts().active() == asker.grants.get(), "the connection was lost");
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
                        .user("bob", "")
                        .minimumPoolSize(1)
                        .maxLifetime(Duration.ZERO)
                        .limiter(limiter)
                        .build());
        long now;
        volatile boolean violated;

        World afterATurn() {
            now = Turns.TURN + 1000;
            return this;
        }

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
