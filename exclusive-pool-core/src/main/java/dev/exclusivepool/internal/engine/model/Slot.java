package dev.exclusivepool.internal.engine.model;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolObserver;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.limit.Capacity.Place;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import java.lang.invoke.VarHandle;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import org.jspecify.annotations.Nullable;

/**
 * The owner of one connection. Whoever takes it has it to itself, a borrower or the engine, and only they write the fields
 * that are neither volatile nor guarded.
 */
public final class Slot implements Lease {
    /** With the coarse clock up to 100 ms behind, this checks everything that has lain idle for 500 ms. */
    private static final long TRUSTED_FOR = MILLISECONDS.toNanos(400);
    /** About 67 ms, so the coarse clock is in a new span after each tick. */
    private static final int SPAN_BITS = 26;

    // The low bits of the state. The others count the loans, so that a change meant for one loan never hits the next.
    private static final int FREE = 0;
    private static final int LENT = 1;
    private static final int RETURNED = 2;
    private static final int WITH_ENGINE = 3;
    /** Idle, but only for a nested borrow. */
    private static final int IN_RESERVE = 4;

    private static final int WHO = 7;
    private static final int ONE_LOAN = 8;

    // The marks are one field, so that a borrow and a return read them all at once.
    private static final int SUSPECT = 1;
    private static final int RETIRING = 2;
    private static final int UPKEEP_DUE = 4;
    private static final int RESERVED = 8;

    // Not VarHandles: those allocate at their first use, and a return must work with a full heap.
    private static final AtomicIntegerFieldUpdater<Slot> STATE =
            AtomicIntegerFieldUpdater.newUpdater(Slot.class, "state");
    private static final AtomicIntegerFieldUpdater<Slot> MARKS =
            AtomicIntegerFieldUpdater.newUpdater(Slot.class, "marks");

    public enum Phase {
        PLANNED,
        OPENING,
        OPEN,
        CHECKING,
        CLOSING
    }

    /** Where a slot goes when its return needs the lock. */
    public interface Returns {
        void takeBack(Slot slot, boolean used);

        void abandon(Slot slot);
    }

    /** A submitted task, which must hear that its connection is taken away. */
    public interface Task {
        void revoked(Failure failure);
    }

    final long id;
    public final Pool pool;
    public final PoolNode node;
    public final Profile.Login login;
    public final Place place;

    private final EngineLock lock;
    private final Returns returns;

    private volatile int state = WITH_ENGINE;
    private volatile int marks;
    public volatile @Nullable CloseReason retiring;

    private @Nullable Session<?> session;
    private String user;
    private Object userKey;
    public NodeGroup group;
    private @Nullable Duration statementTimeout;
    public long returnedAt;
    public long neededAt;
    public long lentAt = -1;
    /** The loan came here for balance although an older connection was free, so it does not show a need. */
    private boolean surplus;
    /** The same for the loan that is about to begin, which came here for its modes. */
    boolean passedOver;

    /** Only a hint, so it is read without the slot being taken. */
    @Nullable
    Object modes;

    private boolean forTask;
    private long span;
    private int loansInSpan;
    public Session.Condition condition = Session.Condition.REUSABLE;

    @Nullable
    public Throwable borrowedAt;

    @Nullable
    public Task task;

    public PoolObserver.@Nullable Loan observed;
    private @Nullable Thread holder;

    public volatile Phase phase = Phase.PLANNED;

    @GuardedBy(HELD)
    public long phaseSince;

    @GuardedBy(HELD)
    public long openedAt;

    @GuardedBy(HELD)
    public long checkedAt;

    /** Its login, check or close takes so long that nobody counts on it any more. */
    @GuardedBy(HELD)
    public boolean overdue;

    public Slot(
            long id,
            Pool pool,
            PoolNode node,
            NodeGroup group,
            String user,
            Object userKey,
            Profile.Login login,
            Place place,
            EngineLock lock,
            Returns returns) {
        this.id = id;
        this.pool = pool;
        this.node = node;
        this.group = group;
        this.user = user;
        this.userKey = userKey;
        this.login = login;
        this.place = place;
        this.lock = lock;
        this.returns = returns;
        this.phaseSince = lock.now();
    }

    @Override
    public void noteModes(Object wanted) {
        // Stored only when changed, for the reason in noteRoute.
        if (!wanted.equals(modes)) {
            modes = wanted;
        }
    }

    public boolean isFree() {
        return (state & WHO) == FREE;
    }

    /** Free, or waiting in reserve. */
    public boolean isIdle() {
        int who = state & WHO;
        return who == FREE || who == IN_RESERVE;
    }

    public boolean isWithEngine() {
        return (state & WHO) == WITH_ENGINE;
    }

    /** For a borrower. It looks at the slot again afterwards, since that may have changed just before. */
    public boolean tryLend() {
        int seen = state;
        return (seen & WHO) == FREE && STATE.compareAndSet(this, seen, seen + ONE_LOAN + LENT);
    }

    /** For the engine. */
    public boolean tryTake() {
        return change(FREE, WITH_ENGINE) || change(IN_RESERVE, WITH_ENGINE);
    }

    /** For the engine: a returned slot goes to its returner or to housekeeping, whichever comes first. */
    public boolean tryAdopt() {
        return change(RETURNED, WITH_ENGINE);
    }

    /** For the engine, unless that loan has ended. The holder's return then does nothing. */
    public boolean tryRevoke(long loan) {
        int seen = state;
        return (seen & WHO) == LENT && loanId(seen) == loan && STATE.compareAndSet(this, seen, seen | WITH_ENGINE);
    }

    private boolean change(int from, int to) {
        int seen = state;
        return (seen & WHO) == from && STATE.compareAndSet(this, seen, seen - from + to);
    }

    public void setFree() {
        change(WITH_ENGINE, isReserved() ? IN_RESERVE : FREE);
    }

    /** From the engine straight to a waiter. */
    public void handTo(@Nullable Task task) {
        this.task = task;
        STATE.set(this, (state & ~WHO) + ONE_LOAN + LENT);
    }

    public long loanId() {
        return loanId(state);
    }

    /** Within 53 bits, so that it survives JSON. */
    private long loanId(int seen) {
        return (id & 0xFFFFFFF) << 24 | ((seen >>> 3) & 0xFFFFFF);
    }

    /** The nodes that the holder's route allowed. */
    @SuppressWarnings("ReferenceEquality") // only a shortcut
    void noteRoute(NodeGroup group, boolean hadChoice, boolean surplus, @Nullable Duration statementTimeout) {
        // Storing a reference costs a barrier of the collector's, so the fast path stores only what has changed.
        if (this.group != group) {
            this.group = group;
        }
        if (this.statementTimeout != statementTimeout) {
            this.statementTimeout = statementTimeout;
        }
        this.surplus = surplus || passedOver;
        passedOver = false;
        if (hadChoice) {
            node.work = node.work + 1;
        }
    }

    /** On the holder's thread, as the loan begins. */
    public void beginLoan(boolean forTask, boolean waited, @Nullable Throwable stack) {
        this.forTask = forTask;
        lentAt = lock.now();
        borrowedAt = stack;
        PoolObserver observer = pool.observer;
        if (observer != null) {
            loansInSpan = span == lentAt >> SPAN_BITS ? loansInSpan + 1 : 1;
            span = lentAt >> SPAN_BITS;
            try {
                PoolObserver.Loan loan = observer.lent(user, waited, loansInSpan);
                if (loan != null) {
                    observed = loan;
                }
            } catch (RuntimeException | Error e) {
                EngineLock.report(e);
            }
        }
        // Fenced, so that housekeeping never pairs this holder with the time of an earlier loan.
        VarHandle.releaseFence();
        holder = Thread.currentThread();
    }

    @Override
    public void release(Session.Condition condition) {
        endObservation();
        int lent = state;
        if ((lent & WHO) != LENT) {
            return; // It was closed under its holder.
        }
        holder = null;
        task = null;
        if (this.condition != condition) {
            this.condition = condition;
        }
        returnedAt = lock.now();
        neededAt = surplus ? neededAt : returnedAt;
        int free = lent - LENT + FREE;
        int returned = lent - LENT + RETURNED;
        // It stays taken if the engine wants it, so that no newcomer gets in before the waiters. Else it is freed first
        // and looked at again, while a waiter announces itself first and then looks: one of the two sees the other.
        boolean needsLock = (condition != Session.Condition.REUSABLE || isWanted())
                ? STATE.compareAndSet(this, lent, returned)
                : STATE.compareAndSet(this, lent, free) && isWanted() && STATE.compareAndSet(this, free, returned);
        if (needsLock) {
            returns.takeBack(this, true);
        }
    }

    /** For a borrower who finds that it cannot use the slot after all. */
    public void putBack() {
        if (change(LENT, RETURNED)) {
            returns.takeBack(this, false);
        }
    }

    private boolean isWanted() {
        return lock.wantsReturns || has(RESERVED | RETIRING | UPKEEP_DUE);
    }

    @Override
    public void abandon() {
        endObservation();
        returns.abandon(this);
    }

    private void endObservation() {
        PoolObserver.Loan loan = observed;
        if (loan != null) {
            observed = null;
            try {
                loan.ended();
            } catch (RuntimeException | Error e) {
                EngineLock.report(e);
            }
        }
    }

    public boolean isTrusted(long now) {
        return now - returnedAt < TRUSTED_FOR && !has(SUSPECT | RETIRING);
    }

    /** It is I/O, though no round trip, so never under the lock. */
    public boolean isQuiet() {
        try {
            return session().isQuiet();
        } catch (RuntimeException | Error e) {
            return false;
        }
    }

    @Override
    public Session<?> session() {
        return requireNonNull(session);
    }

    public Session.HolderState holderState() {
        try {
            return requireNonNull(session().holderState());
        } catch (RuntimeException e) {
            return Session.HolderState.RUNNING;
        }
    }

    public boolean hasSession() {
        return session != null;
    }

    /** Set the moment that the login returns, so that the connection is closed whatever fails next. */
    public void attach(Session<?> session) {
        this.session = session;
    }

    @Override
    public String user() {
        return user;
    }

    public void countFor(String user, Object key) {
        this.user = user;
        this.userKey = key;
    }

    @SuppressWarnings("ReferenceEquality") // only a shortcut
    public boolean isCountedFor(Object key) {
        return userKey == key || userKey.equals(key);
    }

    @Override
    public String node() {
        return node.name();
    }

    @Override
    public @Nullable Duration statementTimeout() {
        return statementTimeout;
    }

    @Nullable
    public Thread holder() {
        Thread seen = holder;
        VarHandle.acquireFence();
        return seen;
    }

    public boolean isForTask() {
        return forTask || task != null;
    }

    /** The connection has worked just now, for a holder or for a waiter's check. */
    public void markFresh() {
        returnedAt = lock.now();
    }

    /** Has it closed when it is next free. Mark first and then look, since a returner frees first and then looks. */
    public void markRetiring(CloseReason reason) {
        retiring = reason;
        mark(RETIRING, true);
    }

    public boolean isSuspect() {
        return has(SUSPECT);
    }

    /** Has it checked before it is next lent. */
    public void setSuspect(boolean suspect) {
        mark(SUSPECT, suspect);
    }

    public boolean isUpkeepDue() {
        return has(UPKEEP_DUE);
    }

    public void setUpkeepDue(boolean due) {
        mark(UPKEEP_DUE, due);
    }

    public boolean isReserved() {
        return has(RESERVED);
    }

    public void setReserved(boolean reserved) {
        mark(RESERVED, reserved);
    }

    private boolean has(int anyOf) {
        return (marks & anyOf) != 0;
    }

    private void mark(int mark, boolean on) {
        for (int seen = marks; !MARKS.compareAndSet(this, seen, on ? seen | mark : seen & ~mark); seen = marks) {
            Thread.onSpinWait();
        }
    }

    @GuardedBy(HELD)
    public void enter(Phase next) {
        long now = lock.now();
        if (next == Phase.OPEN && phase == Phase.OPENING) {
            openedAt = now;
            returnedAt = now;
            neededAt = now;
        }
        checkedAt = next == Phase.OPEN ? now : checkedAt;
        phase = next;
        phaseSince = now;
        overdue = false;
    }

    @GuardedBy(HELD)
    public void markOverdue() {
        overdue = true;
    }

    /** Whether it is open and nothing is known against it, whoever has it now. */
    @SuppressWarnings("GuardedBy") // a stale answer only decides when a caller hears of a failure
    public boolean isSound() {
        return isEstablished() && !has(SUSPECT | RETIRING) && !node.isDown();
    }

    public boolean isEstablished() {
        return phase == Phase.OPEN || phase == Phase.CHECKING;
    }

    @GuardedBy(HELD)
    public boolean isActive() {
        return phase == Phase.OPEN && !isIdle();
    }
}
