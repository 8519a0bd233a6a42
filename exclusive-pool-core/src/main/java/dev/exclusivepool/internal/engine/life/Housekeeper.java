package dev.exclusivepool.internal.engine.life;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.match.Slots;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.SlotRecord;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Job;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.Text;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** What a pool does about its slots and nodes because time has passed. */
final class Housekeeper {
    private static final long PLAN_PATIENCE = SECONDS.toNanos(1);
    private static final long HANG = MILLISECONDS.toNanos(500);
    private static final long WORK_HALF_LIFE = SECONDS.toNanos(60);

    private final Engine engine;
    private final EngineLock lock;
    private final Slots slots;
    private final Pool pool;
    private final PoolNodes nodes;
    private final Replenisher replenisher;
    private final long keepAlive;
    private final long leakThreshold;

    @GuardedBy(HELD)
    private long workHalvedAt;

    Housekeeper(Engine engine, Pool pool, PoolNodes nodes, Replenisher replenisher) {
        this.engine = engine;
        this.lock = engine.lock;
        this.slots = engine.slots;
        this.pool = pool;
        this.nodes = nodes;
        this.replenisher = replenisher;
        this.keepAlive = Scheduler.nanos(pool.settings.timeouts().keepAlive());
        this.leakThreshold = Scheduler.nanos(pool.settings.timeouts().leakThreshold());
    }

    @GuardedBy(HELD)
    void tick(long tick) {
        for (Slot slot : List.copyOf(slots.of(pool))) {
            inspect(slot);
        }
        closeIdle(tick);
        nodes.forgetDeserted();
        nodes.entries().forEach(this::inspect);
        boolean halve = lock.now() - workHalvedAt >= WORK_HALF_LIFE;
        workHalvedAt = halve ? lock.now() : workHalvedAt;
        for (NodeGroup group : nodes.reads.nodes().equals(nodes.unpinned.nodes())
                ? List.of(nodes.unpinned)
                : List.of(nodes.unpinned, nodes.reads)) {
            if (group.hasChoice() && pool.stage == Pool.Stage.RUNNING) {
                engine.balancer.evenOut(pool, group);
            }
            if (halve) {
                group.halveWork();
            }
        }
        engine.reviewSetAside(pool);
        engine.agenda.toRefill.add(pool);
    }

    @GuardedBy(HELD)
    private void inspect(PoolNodes.Entry entry) {
        PoolNode node = entry.node();
        // A back-off may have ended.
        engine.capacity.touch(node.limit);
        // A waiter's own attempt makes the better probe, so it gets the first chance.
        if (pool.stage == Pool.Stage.RUNNING && (node.inDoubt || node.isDown()) && !isAwaited(node)) {
            replenisher.probe(entry, nodes.unpinned.nodes().isEmpty());
        }
    }

    @GuardedBy(HELD)
    private boolean isAwaited(PoolNode node) {
        for (NodeGroup group : engine.placement.groupsOn(node.limit)) {
            if (group.contains(node) && !engine.order.forPlaces(group).isEmpty()) {
                return true;
            }
        }
        return false;
    }

    @GuardedBy(HELD)
    private void inspect(Slot slot) {
        switch (slot.phase) {
            case PLANNED -> {
                if (lock.now() - slot.phaseSince >= PLAN_PATIENCE) {
                    slots.drop(slot);
                }
            }
            case OPEN -> inspectOpen(slot);
            case OPENING, CHECKING, CLOSING -> inspectPending(slot);
        }
    }

    @GuardedBy(HELD)
    private void inspectOpen(Slot slot) {
        long now = lock.now();
        SlotRecord record = slots.recordOf(slot);
        record.owner.clearHints();
        Thread holder = slot.holder();
        long lentAt = slot.lentAt;
        pool.noteUse(holder != null ? now : lentAt);
        if (holder != null && leakThreshold > 0 && now - lentAt > leakThreshold && record.reportLeak(lentAt)) {
            reportLeak(slot, holder, now - lentAt);
        }
        // A returner leaves a slot like this for a moment, or for good if it meets a full heap.
        if (slot.tryAdopt()) {
            engine.dispatcher.takeBack(slot);
        } else if (record.hasExpired(now)) {
            slots.retire(slot, CloseReason.LIFETIME);
        } else if ((slot.isUpkeepDue() || slots.hasServedItsPurpose(slot)) && slot.tryTake()) {
            engine.dispatcher.offer(slot, false);
        } else if (slot.isSuspect() && slot.node.isDown() && slot.tryTake()) {
            // No borrower will come and find it dead, and until then it would count toward the minimum.
            slots.check(slot, SlotRecord.Check.ROUTINE);
        } else if (keepAlive > 0 && now - Math.max(slot.returnedAt, slot.checkedAt) >= keepAlive && slot.tryTake()) {
            slots.check(slot, SlotRecord.Check.ROUTINE);
        } else {
            engine.dispatcher.reconsiderFree(slot);
        }
    }

    @GuardedBy(HELD)
    private void reportLeak(Slot slot, Thread holder, long heldFor) {
        pool.counters.suspectedLeak();
        Throwable stack = slot.borrowedAt;
        String user = slot.user();
        lock.defer(() -> EngineLock.LOG.warn(
                "Pool '{}': possible leak: thread {} has held a connection of user '{}' on {} for {} ms",
                pool.name(),
                Text.nameOf(holder),
                user,
                slot.node(),
                NANOSECONDS.toMillis(heldFor),
                stack));
    }

    @GuardedBy(HELD)
    private void inspectPending(Slot slot) {
        PoolNode node = slot.node;
        SlotRecord record = slots.recordOf(slot);
        long age = lock.now() - slot.phaseSince;
        if (!slot.overdue && age >= node.patience()) {
            slot.markOverdue();
            engine.queues.forgetPromise(slot);
            if (slot.phase == Slot.Phase.OPENING) {
                record.attempt.markOverdue(slot.phaseSince);
            } else if (slot.phase == Slot.Phase.CHECKING && record.check != SlotRecord.Check.UPKEEP) {
                node.checkOverdue(slot.phaseSince);
            }
        }
        Job job = record.job;
        if (job != null
                && slot.phase == Slot.Phase.OPENING
                && age
                        >= Scheduler.nanos(pool.connector.longestLogin(Duration.ofNanos(record.attempt.timeout())))
                                + HANG) {
            lock.inBackground(job::interrupt); // for a connector that ignores its timeout
        }
        boolean hangs = slot.overdue && age >= HANG && (node.isFailing() || slot.phase == Slot.Phase.CLOSING);
        boolean mustAnswer =
                pool.stage == Pool.Stage.STARTING && !pool.settings.nodes().highAvailability();
        if (hangs && slot.place.isInPool() && pool.hasSeveralNodes() && !mustAnswer) {
            // The pool's other nodes can use its place. It goes on counting under the caps.
            engine.capacity.countUnder(slot.place, null);
            lock.signalProgress();
        }
    }

    /** The newest first, since borrowers prefer the oldest. */
    @GuardedBy(HELD)
    private void closeIdle(long tick) {
        List<Slot> established = new ArrayList<>();
        for (Slot slot : slots.of(pool)) {
            if (slot.place.isInPool() && slot.isEstablished()) {
                established.add(slot);
            }
        }
        int surplus = established.size() - pool.minimum;
        // A return is stamped with the coarse clock, which may be a tick behind.
        long unneededSince = lock.now() - Scheduler.nanos(pool.idleTimeout) - tick;
        for (int i = established.size() - 1; i >= 0 && surplus > 0; i--) {
            Slot slot = established.get(i);
            if (slot.neededAt <= unneededSince && slot.tryTake()) {
                if (slot.neededAt <= unneededSince) {
                    slots.close(slot, CloseReason.IDLE);
                    surplus--;
                } else {
                    engine.dispatcher.offer(slot, false);
                }
            }
        }
    }
}
