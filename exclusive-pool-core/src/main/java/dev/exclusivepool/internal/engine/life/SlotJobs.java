package dev.exclusivepool.internal.engine.life;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.SlotRecord;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Job;

/** Checks and closes connections in the background, and gives them their time for upkeep. */
final class SlotJobs {
    private final Engine engine;
    private final EngineLock lock;
    private final Pool pool;
    private final Logins logins;

    SlotJobs(Engine engine, Pool pool, Logins logins) {
        this.engine = engine;
        this.lock = engine.lock;
        this.pool = pool;
        this.logins = logins;
    }

    /** Starts what the slot's phase calls for. */
    @GuardedBy(HELD)
    void start(Slot slot) {
        SlotRecord record = engine.slots.recordOf(slot);
        Job job = switch (slot.phase) {
            case OPENING -> logins.jobFor(slot);
            case CHECKING -> new Job(lock, () -> check(slot, record));
            case CLOSING -> new Job(lock, () -> close(slot, record));
            case PLANNED, OPEN -> throw new IllegalStateException("A slot has no job in the phase " + slot.phase);
        };
        lock.inBackground(job);
        record.job = job;
    }

    @SuppressWarnings("GuardedBy") // the event that it returns takes the lock
    private Runnable check(Slot slot, SlotRecord record) {
        SlotRecord.Check check = record.check;
        try {
            if (check == SlotRecord.Check.UPKEEP) {
                slot.setUpkeepDue(false);
                slot.session().upkeep();
            } else {
                slot.session().check(pool.settings.timeouts().validation());
            }
            return () -> passed(slot, check);
        } catch (Throwable e) {
            Throwable failure = record.scrub(e, slot);
            return () -> failed(slot, check, failure);
        }
    }

    @GuardedBy(HELD)
    private void passed(Slot slot, SlotRecord.Check check) {
        endCheck(slot, check, true);
        // A keep-alive or a health check must not draw borrowers to a connection that the pool could do without.
        if (check == SlotRecord.Check.FOR_WAITER) {
            slot.markFresh();
        } else if (check == SlotRecord.Check.UPKEEP && !slot.isTrusted(lock.now())) {
            slot.setSuspect(true); // Upkeep need not have reached the server.
        }
        engine.dispatcher.ready(slot);
    }

    @GuardedBy(HELD)
    private void failed(Slot slot, SlotRecord.Check check, Throwable failure) {
        endCheck(slot, check, false);
        if (check == SlotRecord.Check.UPKEEP) {
            lock.defer(() -> log("look after", slot, failure));
            engine.slots.close(slot, CloseReason.UNCLEAN);
        } else {
            engine.slots.closeBroken(slot, failure);
        }
    }

    @GuardedBy(HELD)
    private void endCheck(Slot slot, SlotRecord.Check check, boolean passed) {
        if (check != SlotRecord.Check.UPKEEP) {
            slot.node.checkEnded(slot.overdue, passed, lock.now());
            engine.capacity.touch(slot.node.limit);
        }
    }

    /** Whatever a connector throws, its place must come back. */
    @SuppressWarnings("GuardedBy") // the event that it returns takes the lock
    private Runnable close(Slot slot, SlotRecord record) {
        try {
            if (record.cancelsAtClose) {
                slot.session().cancel();
            }
        } catch (Throwable e) {
            EngineLock.insist(() -> log("cancel", slot, record.scrub(e, slot)));
        }
        try {
            slot.session().close();
        } catch (Throwable e) {
            EngineLock.insist(() -> log("close", slot, record.scrub(e, slot)));
        }
        record.markClosed();
        return () -> engine.slots.forget(slot);
    }

    private static void log(String what, Slot slot, Throwable failure) {
        EngineLock.LOG.debug("Could not {} a connection of user '{}' on {}", what, slot.user(), slot.node(), failure);
    }
}
