package dev.exclusivepool.internal.engine;

import static dev.exclusivepool.internal.engine.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.Capacity.Limit;
import java.util.List;
import java.util.function.Predicate;

/** Finds free slots. */
final class IdleSlots {
    private final Slots slots;

    IdleSlots(Slots slots) {
        this.slots = slots;
    }

    @GuardedBy(HELD)
    List<Slot> on(Limit node, Predicate<Slot> wanted) {
        return slots.on(node).stream().filter(Slot::isFree).filter(wanted).toList();
    }
}
