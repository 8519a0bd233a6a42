package dev.exclusivepool.internal.engine.life;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.limit.Capacity.Place;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.match.Slots;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.Job;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Puts the books right after an {@code Error} has stopped an event halfway. The slots and the queues are taken as true. */
final class Repair {
    private Repair() {}

    @GuardedBy(HELD)
    static void run(Engine engine, Collection<PoolParts> pools) {
        Slots slots = engine.slots;
        List<Slot> all = List.copyOf(slots.all());
        Set<Place> places = new HashSet<>();
        Map<User, List<Slot>> byUser = new HashMap<>();
        List<Limit> maximums = new ArrayList<>();
        for (PoolParts parts : pools) {
            maximums.add(parts.pool.maximum);
            parts.users.all().forEach(user -> byUser.put(user, new ArrayList<>()));
            for (PoolNodes.Entry entry : parts.nodes.entries()) {
                entry.node().countSlots(-entry.node().slots);
                entry.node().forgetAttempts();
            }
        }
        for (Slot slot : all) {
            places.add(slot.place);
            slots.index(slot);
            slots.recordOf(slot).attempt.countAgain();
            if (slot.place.held) {
                byUser.computeIfAbsent(slots.ownerOf(slot), user -> new ArrayList<>())
                        .add(slot);
                slot.node.countSlots(1);
            }
        }
        byUser.forEach((user, held) -> {
            user.setSlots(held);
            engine.agenda.maybeUnused.add(user);
            if (user.awaitsDirectory || (user.profile == null && user.waiting > 0)) {
                engine.agenda.toLookUp.add(user);
            }
        });
        engine.capacity.recount(places, maximums);
        engine.queues.rebuild();
        all.forEach(slot -> resume(engine, slot));
    }

    /** A slot that the engine has, with no job on its way, is closed: what was being done to it is unknown. */
    @GuardedBy(HELD)
    private static void resume(Engine engine, Slot slot) {
        Slots slots = engine.slots;
        Job job = slots.recordOf(slot).job;
        boolean hasJob = (job != null && !job.over) || engine.agenda.toStart.contains(slot);
        if (!slot.isWithEngine() || slot.phase == Slot.Phase.PLANNED || (hasJob && slot.phase != Slot.Phase.OPEN)) {
            return;
        }
        if (!slot.hasSession() || slots.recordOf(slot).closed) {
            slots.drop(slot);
        } else {
            slots.recordOf(slot).attempt.end();
            slots.close(slot, CloseReason.UNCLEAN);
        }
    }
}
