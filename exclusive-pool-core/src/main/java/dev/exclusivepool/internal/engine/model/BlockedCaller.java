package dev.exclusivepool.internal.engine.model;

import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import org.jspecify.annotations.Nullable;

/** A waiter that parks its own thread. */
public final class BlockedCaller extends Waiter {

    private final Scheduler scheduler;
    private volatile @Nullable Slot slot;
    private volatile @Nullable Failure failure;

    public BlockedCaller(Destination destination, Priority priority, Scheduler scheduler) {
        super(destination);
        this.scheduler = scheduler;
        this.priority = priority;
    }

    @Override
    public boolean blocksThread() {
        return true;
    }

    @Override
    public void granted(Lease lease) {
        slot = (Slot) lease;
        wake();
    }

    @Override
    public void refused(Failure failure) {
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
    public Slot answer() {
        Failure refusal = failure;
        if (refusal != null) {
            throw refusal.toException();
        }
        return slot;
    }
}
