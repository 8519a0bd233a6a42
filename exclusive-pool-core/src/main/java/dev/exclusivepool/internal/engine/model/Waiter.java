package dev.exclusivepool.internal.engine.model;

import static java.util.Objects.requireNonNull;

import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolObserver;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.WorkList;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Someone who wants a connection. Its answers come without the lock, on any thread, and must not block. */
public abstract class Waiter {
    private static final PoolObserver.Wait ANSWERED = ignored -> {};

    /** Who goes first in a queue. Only new work is ever turned away. */
    public enum Priority {
        NEW,
        /** It has had a connection before. */
        BEGUN,
        /** It is a directory's query, which another user's work waits for. */
        DIRECTORY,
        /** Its thread holds a connection, and so keeps others waiting. */
        NESTED
    }

    public final Destination destination;
    public final Thread caller = Thread.currentThread();

    /** Null, then the observer's wait if it began in time, then ANSWERED. Itself null without an observer. */
    private @Nullable AtomicReference<PoolObserver.@Nullable Wait> observed;

    // Its place in a queue, while it waits.
    @Nullable
    public Fifo fifo;

    private @Nullable Waiter previous;
    private @Nullable Waiter next;
    /** When it began to wait. */
    public long since;

    /** Set before it joins a queue. */
    public Priority priority = Priority.NEW;

    public volatile boolean waited;
    public boolean disowned;
    private @Nullable Reason refusal;
    private @Nullable Throwable stack;

    @Nullable
    public Batch batch;

    protected Waiter(Destination destination) {
        this.destination = destination;
    }

    public final Destination destination() {
        return destination;
    }

    /** The waiter now owns the lease. It is told again if this throws for a full heap. */
    public abstract void granted(Lease lease);

    /** No connection will come; or, after a grant, it has been taken away. */
    public abstract void refused(Failure failure);

    /** Makes the calling thread the lease's holder, for reports and for noticing that it asks for a second. */
    protected final void holdOnThisThread(Lease lease) {
        ((Slot) lease).beginLoan(true, waited, stack);
    }

    /** Whether a thread is blocked until the answer. */
    public boolean blocksThread() {
        return false;
    }

    public final void prepare(@Nullable Throwable stack, @Nullable Batch batch) {
        this.stack = stack;
        this.batch = batch;
    }

    /** Its caller was given an error as it joined, so it gets no answer. This works with a full heap, unlike taking it out. */
    public final void disown() {
        disowned = true;
    }

    /** Before it is queued, if {@link #announceWait} is to follow. */
    public final void expectAnnouncement() {
        observed = new AtomicReference<>();
    }

    /** On the thread that asked, once the waiter is queued. */
    public final void announceWait(PoolObserver observer) {
        if (observed != null && observed.get() == null) {
            waited = true;
            try {
                PoolObserver.Wait wait = observer.waiting(destination.user);
                if (wait != null && !observed.compareAndSet(null, wait)) {
                    wait.ended(refusal);
                }
            } catch (RuntimeException | Error e) {
                EngineLock.report(e);
            }
        }
    }

    public final void endWait(@Nullable Reason refusal) {
        this.refusal = refusal;
        PoolObserver.Wait wait = observed == null ? null : observed.getAndSet(ANSWERED);
        if (wait != null) {
            wait.ended(refusal);
        }
    }

    /** Waiters in the order of their arrival. Leaving allocates nothing. Not thread-safe. */
    static class Fifo extends WorkList.Item {
        /** How often in a row work that has begun may go before the oldest waiter. */
        private static final int MOST_PASSES = 16;

        private final Set<Waiter> begun = new LinkedHashSet<>();
        private int passes;
        private @Nullable Waiter first;
        private @Nullable Waiter last;
        /** The first that {@link #takeOlderThan} has not returned. */
        private @Nullable Waiter firstInTime;

        public int size;
        /** The waiters that hold a thread. */
        public int blocked;

        public final Waiter head() {
            return requireNonNull(first);
        }

        public final List<Waiter> waiters() {
            List<Waiter> all = new ArrayList<>(size);
            for (Waiter waiter = first; waiter != null; waiter = waiter.next) {
                all.add(waiter);
            }
            return all;
        }

        /** Who is served next. */
        public final Waiter next() {
            return begun.isEmpty() || passes >= MOST_PASSES
                    ? head()
                    : begun.iterator().next();
        }

        public final boolean servesDirectory() {
            return size > 0 && next().priority == Priority.DIRECTORY;
        }

        public final void countTurn(Waiter served) {
            passes = served == first ? 0 : passes + 1;
        }

        /** The blocked caller with new work who came last. */
        public final @Nullable Waiter newestBlocked() {
            Waiter waiter = last;
            while (waiter != null && (!waiter.blocksThread() || waiter.priority != Priority.NEW)) {
                waiter = waiter.previous;
            }
            return waiter;
        }

        /** Those that began to wait by that time. Each is returned once. */
        public final List<Waiter> takeOlderThan(long time) {
            List<Waiter> older = new ArrayList<>(0);
            for (; firstInTime != null && firstInTime.since <= time; firstInTime = firstInTime.next) {
                older.add(firstInTime);
            }
            return older;
        }

        public final void add(Waiter waiter, long since) {
            if (waiter.priority != Priority.NEW) {
                begun.add(waiter);
            }
            waiter.fifo = this;
            waiter.since = since;
            waiter.previous = last;
            if (last == null) {
                first = waiter;
            } else {
                last.next = waiter;
            }
            last = waiter;
            firstInTime = firstInTime == null ? waiter : firstInTime;
            size++;
            blocked += waiter.blocksThread() ? 1 : 0;
        }

        public final void remove(Waiter waiter) {
            if (waiter.previous == null) {
                first = waiter.next;
            } else {
                waiter.previous.next = waiter.next;
            }
            if (waiter.next == null) {
                last = waiter.previous;
            } else {
                waiter.next.previous = waiter.previous;
            }
            firstInTime = firstInTime == waiter ? waiter.next : firstInTime;
            if (waiter.priority != Priority.NEW) {
                begun.remove(waiter);
            }
            waiter.fifo = null;
            waiter.previous = null;
            waiter.next = null;
            size--;
            blocked -= waiter.blocksThread() ? 1 : 0;
        }
    }

    /** One user's waiters that were submitted together, which max-waiting counts once. Not thread-safe. */
    public static final class Batch {
        private int waiting;

        /** Returns the change in the number of batches that are waiting. */
        public int count(int change) {
            waiting += change;
            return waiting == 0 || (waiting == 1 && change > 0) ? change : 0;
        }
    }
}
