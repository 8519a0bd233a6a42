package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.WorkList;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the parts that all pools share need from one pool's own parts. It is worked through before the lock is released. */
public final class Agenda {
    /** Their slots or waiters have gone, so they may be forgotten. */
    @GuardedBy(HELD)
    public final WorkList<User> maybeUnused = new WorkList<>();
    /** The directory must be asked about them. */
    @GuardedBy(HELD)
    public final Set<User> toLookUp = new LinkedHashSet<>();
    /** They may be below their minimum. */
    @GuardedBy(HELD)
    public final WorkList<Pool> toRefill = new WorkList<>();
    /** Their login, check or close must begin. */
    @GuardedBy(HELD)
    public final Set<Slot> toStart = new LinkedHashSet<>();

    /** Whether the user's login may start now. If not, the directory is asked first, while no place is held. */
    @GuardedBy(HELD)
    public boolean requestCredentials(User user, long now) {
        User owner = user.credentialsOwner();
        if (owner.hasFreshCredentials(now)) {
            return true;
        }
        if (!owner.awaitsDirectory) {
            owner.awaitsDirectory = true;
            toLookUp.add(owner);
        }
        return false;
    }

    /** Takes the oldest out. */
    public static <E> @Nullable E poll(Set<E> set) {
        E first = set.isEmpty() ? null : set.iterator().next();
        set.remove(first);
        return first;
    }
}
