package dev.exclusivepool.internal.shared;

import static dev.exclusivepool.internal.shared.Allowances.HELD;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.BudgetStore;
import dev.exclusivepool.BudgetStore.Answer;
import dev.exclusivepool.BudgetStore.Report;
import dev.exclusivepool.Caps;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.LimiterSnapshot;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.SharedLimiter;
import dev.exclusivepool.internal.engine.BudgetAccess;
import dev.exclusivepool.internal.engine.Limiter;
import dev.exclusivepool.internal.engine.limit.CapSource;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.SystemScheduler;
import dev.exclusivepool.internal.engine.runtime.Text;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a limiter within the places that a {@link BudgetStore} grants it.
 *
 * <p>One thread goes round: under the lock it writes down what each {@link Allowance} holds and needs, without the lock it
 * exchanges that for an answer, and under the lock it applies the answer. Places rise only by an answer, and a report never
 * claims fewer than may be open before the next answer. So the store's count is never too low, whichever messages are lost.
 */
public final class SharedBudget implements SharedLimiter {
    private static final Logger LOG = LoggerFactory.getLogger(ExclusivePool.class);
    private static final long HEARTBEAT = BudgetStore.HEARTBEAT.toNanos();
    private static final long SOON = MILLISECONDS.toNanos(100);
    private static final long SHORTEST_REST = MILLISECONDS.toNanos(5);
    /** After this, waiters stop counting on an answer to bring them a place. */
    private static final long SLOW = MILLISECONDS.toNanos(250);
    /** How long anyone waits for the store, and after how long a silent store counts as unreachable. */
    private static final long PATIENCE = SECONDS.toNanos(3);

    private record Round(long writtenAt, Report report, Allowances.Draft draft) {}

    private final BudgetStore store;
    private final Scheduler scheduler = new SystemScheduler();
    private final Limiter limiter;
    private final BudgetAccess engine;
    private final Allowances allowances;
    private final Thread thread = new Thread(this::run, "exclusive-pool-budget");

    /** Something may have changed here, which is worth a look. */
    private volatile boolean woken;
    /** The next look must end in an exchange. */
    private volatile boolean due;

    private volatile boolean closed;

    @GuardedBy(HELD)
    private boolean capsChanged;

    @GuardedBy(HELD)
    private boolean reachable = true;

    @GuardedBy(HELD)
    private boolean warned;

    @GuardedBy(HELD)
    private boolean granting;

    @GuardedBy(HELD)
    private int instances;

    @GuardedBy(HELD)
    private long nextExchange;
    /** When the report that was last answered was written. */
    @GuardedBy(HELD)
    private long answeredUpTo = -1;

    private SharedBudget(Caps caps, BudgetStore store) {
        this.store = store;
        this.limiter = new Limiter(caps, scheduler);
        this.engine = limiter.takePlacesFrom(new Source());
        this.allowances = new Allowances(engine);
    }

    /** Throws whatever the store does if the first exchange fails, and then leaves nothing behind. */
    @SuppressWarnings("GuardedBy") // takes the lock
    public static SharedLimiter join(Caps caps, BudgetStore store) {
        SharedBudget budget = new SharedBudget(caps, store);
        budget.scheduler.retain();
        boolean joined = false;
        try {
            store.listen(budget::askNow);
            budget.exchange(budget.engine.get(budget::draft));
            joined = true;
        } finally {
            if (!joined) {
                budget.scheduler.release();
                store.leave(false);
            }
        }
        budget.thread.setDaemon(true);
        budget.thread.start();
        return budget;
    }

    @Override
    public RealtimeLimiter limiter() {
        return limiter;
    }

    @Override
    public synchronized void close() {
        if (closed) {
            return;
        }
        closed = true;
        LockSupport.unpark(thread);
        try {
            NANOSECONDS.timedJoin(thread, PATIENCE);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        thread.interrupt();
        scheduler.release();
    }

    private void run() {
        while (!closed) {
            long began = scheduler.now();
            long next = began;
            try {
                next = goRound();
            } catch (OutOfMemoryError e) {
                // Without this thread, the places would expire while they are in use.
                Scheduler.awaitMemory();
            }
            // Resting as long as a round took lets events gather, and keeps large reports from filling the store's
            // time.
            long rested = scheduler.now() + Math.max(SHORTEST_REST, Math.min(SOON, scheduler.now() - began));
            while (!closed && scheduler.now() < (woken ? rested : next)) {
                scheduler.parkUntil(woken ? rested : next);
            }
        }
        leave();
    }

    /** Returns when the next exchange is due at the latest. */
    @SuppressWarnings("GuardedBy") // takes the lock
    private long goRound() {
        woken = false;
        boolean asked = due;
        due = false;
        try {
            Round round = engine.get(() -> draftIfDue(asked));
            if (round != null) {
                exchange(round);
            }
        } catch (RuntimeException | Error e) {
            engine.run(() -> {
                nextExchange = engine.now() + SOON;
                lose(reason(e));
            });
        }
        return engine.get(() -> nextExchange);
    }

    @GuardedBy(HELD)
    private @Nullable Round draftIfDue(boolean asked) {
        boolean timely = asked || engine.now() >= nextExchange;
        Round round = timely || reachable ? draft() : null;
        return round != null && (timely || capsChanged || round.draft.urgent()) ? round : null;
    }

    @GuardedBy(HELD)
    private Round draft() {
        Allowances.Draft draft = allowances.draft(reachable ? answeredUpTo : -1);
        return new Round(engine.now(), new Report(engine.caps(), capsChanged, draft.claims()), draft);
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    private void exchange(Round round) {
        Runnable cancelSlow = unlessAnswered(round, SLOW, allowances::stopGrowing);
        Runnable cancelLost = unlessAnswered(round, PATIENCE, () -> lose("no answer"));
        try {
            Answer answer = store.exchange(round.report);
            engine.run(() -> accept(round, answer));
        } finally {
            cancelSlow.run();
            cancelLost.run();
        }
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    private Runnable unlessAnswered(Round round, long within, Runnable event) {
        return scheduler.schedule(
                round.writtenAt + within,
                () -> engine.run(() -> {
                    if (answeredUpTo < round.writtenAt) {
                        event.run();
                    }
                }));
    }

    @GuardedBy(HELD)
    private void accept(Round round, Answer answer) {
        allowances.accept(round.draft, answer.grants(), answer.granting() && !answer.soon());
        Caps before = engine.caps();
        if (before.equals(round.report.caps()) && capsChanged == round.report.changed()) {
            capsChanged = false;
            if (!answer.caps().equals(before)) {
                engine.applyCaps(answer.caps());
                engine.defer(() -> LOG.info("Shared caps changed from {} to {}", before, answer.caps()));
                askNow();
            }
        }
        if (warned) {
            engine.defer(() -> LOG.info("{} answers again", store));
        }
        warned = false;
        reachable = true;
        granting = answer.granting();
        instances = answer.instances();
        answeredUpTo = round.writtenAt;
        nextExchange = round.writtenAt + (answer.soon() ? SOON : HEARTBEAT);
        engine.placesChanged();
        wake(); // An unused place that was taken back can be reported as free at once.
    }

    @GuardedBy(HELD)
    private void lose(String why) {
        allowances.stopGrowing();
        // One failed exchange is no outage: a client fails one when it reconnects, and when its application stops.
        if (!warned && !closed && engine.now() - answeredUpTo >= PATIENCE) {
            warned = true;
            engine.defer(() -> LOG.warn(
                    "{} is unreachable ({}). This instance keeps the places that it has, and gets no more",
                    store,
                    why));
        }
        reachable = false;
        engine.placesChanged();
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    private void leave() {
        Report last = engine.get(() -> {
            lose("closed");
            return new Report(engine.caps(), false, allowances.keepOnlyOpen());
        });
        try {
            try {
                if (!last.claims().isEmpty()) {
                    store.exchange(last);
                }
            } finally {
                store.leave(last.claims().isEmpty());
            }
        } catch (RuntimeException e) {
            LOG.warn("Could not give this instance's places back to {}, so they expire: {}", store, reason(e));
        }
    }

    /** Clients wrap the server's words, which are what helps. */
    private static String reason(Throwable failure) {
        Throwable cause = failure.getCause();
        return Text.oneLine(failure) + (cause == null ? "" : ": " + Text.oneLine(cause));
    }

    private void wake() {
        if (!woken) {
            woken = true;
            LockSupport.unpark(thread);
        }
    }

    private void askNow() {
        due = true;
        woken = true;
        LockSupport.unpark(thread);
    }

    /** The engine's view. */
    @SuppressWarnings("GuardedBy") // the engine calls it under its lock, and the two waits take that
    private final class Source implements CapSource {
        @Override
        public int places(String node, @Nullable String user, int cap, int open) {
            return allowances.places(node, user, cap, open);
        }

        @Override
        public boolean mayGrow(String node, @Nullable String user) {
            Allowance allowance = allowances.find(node, user);
            return allowance != null && allowance.mayGrow;
        }

        @Override
        public boolean expectsPlace(String node, @Nullable String user) {
            Allowance allowance = allowances.find(node, user);
            if (allowance == null || !allowance.binds || warned) {
                return false;
            }
            // The store takes a place from an instance that has two more.
            boolean belowShare = allowance.cap - allowance.places > (instances - 1L) * (allowance.places + 1L);
            return !reachable || !granting || allowance.mayGrow || belowShare;
        }

        @Override
        public boolean isCutOff(String node, @Nullable String user) {
            Allowance allowance = allowances.find(node, user);
            return !reachable && (allowance == null || (allowance.binds && allowance.places == 0));
        }

        @Override
        public String explain(String node, @Nullable String user) {
            Allowance allowance = allowances.find(node, user);
            if (allowance == null || !allowance.binds) {
                return "";
            }
            String outlook = !reachable
                    ? " and gets no more while " + store + " is unreachable."
                    : granting
                            ? "; all together have " + allowance.totalOpen + " open."
                            : " and gets no more until the others have reported to " + store + " again.";
            return " The caps are shared by " + instances + " instance(s), of which this one has " + allowance.places
                    + " of " + allowance.cap + " places" + outlook;
        }

        @Override
        public void needsChanged() {
            wake();
        }

        @Override
        public void capsChanged() {
            capsChanged = true;
            askNow();
        }

        @Override
        public void awaitAnnouncement() {
            if (!await(() -> !capsChanged)) {
                LOG.warn("The other instances will get the new caps when {} answers", store);
            }
        }

        @Override
        public void awaitPlaces() {
            long askedAt = engine.get(engine::now);
            askNow();
            await(() -> answeredUpTo > askedAt && granting);
        }

        private boolean await(BooleanSupplier condition) {
            engine.await(() -> !reachable || condition.getAsBoolean(), scheduler.now() + PATIENCE);
            return engine.get(condition::getAsBoolean);
        }

        @Override
        public LimiterSnapshot.Shared snapshot() {
            return new LimiterSnapshot.Shared(reachable, instances, allowances.totals());
        }
    }
}
