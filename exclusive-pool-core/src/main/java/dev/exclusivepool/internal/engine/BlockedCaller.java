package dev.exclusivepool.internal.engine;

import org.jspecify.annotations.Nullable;

/** A waiter that parks its own thread. */
final class BlockedCaller extends Waiter {

    private final Scheduler scheduler;
    private volatile @Nullable Slot slot;
    private volatile @Nullable Failure failure;

    BlockedCaller(Destination destination, Priority priority, Scheduler scheduler) {
        super(destination);
        this.scheduler = scheduler;
        this.priority = priority;
    }

    @Override
    boolean blocksThread() {
        return true;
    }

    @Override
    protected void granted(Lease lease) {
        slot = (Slot) lease;
        wake();
    }

    @Override
    protected void refused(Failure failure) {
        this.failure = failure;
        wake();
    }

    private void wake() {
        if (caller != Thread.currentThread()) {
            scheduler.unpark(caller);
        }
    }

    /** Null while there is no answer, and throws if that is a refusal. */
    @Nullable
    Slot answer() {
        Failure refusal = failure;
        if (refusal != null) {
            throw refusal.toException();
        }
        return slot;
    }
}
