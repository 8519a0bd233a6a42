package dev.exclusivepool.internal.engine.user;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.Profile;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.runtime.Failure;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The users that one pool has now, and what follows when one's profile changes. */
public final class Users {
    private record Prober(Object lender) {}

    public final User defaultUser;

    private final Engine engine;
    private final Pool pool;
    private final PoolNodes nodes;
    private final Map<Object, User> byKey = new ConcurrentHashMap<>();

    public Users(Engine engine, Pool pool, PoolNodes nodes) {
        this.engine = engine;
        this.pool = pool;
        this.nodes = nodes;
        this.defaultUser = new User(pool, pool.defaultUser, Profiles.DEFAULT, null, false);
        byKey.put(Profiles.DEFAULT, defaultUser);
    }

    @Nullable
    public User find(Object key) {
        return key == Profiles.DEFAULT ? defaultUser : byKey.get(key);
    }

    public Collection<User> all() {
        return byKey.values();
    }

    @GuardedBy(HELD)
    User findOrAdd(Object key, String name) {
        User user = find(key);
        if (user == null) {
            return add(new User(pool, name, key, defaultUser, false));
        }
        NodeGroup home = user.home;
        // A node that was removed and put back has a new group.
        if (home != null && home.removed && nodes.find(home.describe()) != null) {
            adopt(user, requireNonNull(user.profile));
        }
        return user;
    }

    @Nullable
    User findProber(User lender) {
        return find(new Prober(lender.key));
    }

    /** Who asks nodes how they are, on the given user's login. */
    @GuardedBy(HELD)
    public User proberFor(User lender) {
        User prober = findProber(lender);
        if (prober == null) {
            prober = add(new User(pool, lender.name, new Prober(lender.key), lender.credentialsOwner(), true));
            Profile lent = requireNonNull(lender.profile);
            prober.adopt(new Profile(null, new Profile.Login(false, lent.login().url()), null, null, 1, null), null);
        }
        return prober;
    }

    @GuardedBy(HELD)
    private User add(User user) {
        byKey.put(user.key, user);

        engine.agenda.maybeUnused.add(user);
        return user;
    }

    @GuardedBy(HELD)
    void forget(User user) {
        if (user != defaultUser && byKey.remove(user.key, user)) {
            moveOut(user);
            User lender = user.key instanceof Prober prober ? find(prober.lender) : null;
            if (lender != null) {
                engine.agenda.maybeUnused.add(lender);
            }
        }
    }

    @GuardedBy(HELD)
    private void moveOut(User user) {
        NodeGroup home = user.home;
        if (home != null) {
            nodes.moveOut(home);
        }
    }

    /** Closes the connections that no longer fit the user, and moves the waiters to where they now belong. */
    @GuardedBy(HELD)
    void adopt(User user, Profile profile) {
        NodeGroup home = profile.home() == null ? null : nodes.moveIn(profile.home());
        moveOut(user);
        user.adopt(profile, home);
        for (Slot slot : user.slots) {
            // Looking the limit up applies the new cap.
            engine.capacity.user(slot.place.node, user.name);
            if (!slot.login.equals(profile.login())
                    || (home != null && !slot.node().equals(home.pinnedTo))) {
                engine.slots.retire(slot, CloseReason.CREDENTIALS_REPLACED);
            }
        }
        for (RouteQueue queue : user.waiting == 0 ? List.<RouteQueue>of() : List.copyOf(engine.queues.of(user))) {
            engine.queues.touch(queue);
            for (Waiter waiter : queue.waiters()) {
                NodeGroup group = user.groupFor(nodes.groupOf(waiter.destination));
                if (group == null) {
                    engine.queues.refuse(
                            waiter, unreachable(user.name, requireNonNull(profile.home()), waiter.destination.group));
                } else if (group != queue.group) {
                    engine.queues.move(waiter, queue, group);
                }
            }
        }
    }

    public Failure unreachable(String user, String home, NodeGroup asked) {
        return new Failure(
                Reason.UNKNOWN_ROUTE,
                "In pool '" + pool.name() + "', user '" + user + "' can reach only " + home + ", not "
                        + asked.describe(),
                null);
    }

    /** Closes the user's connections, at once or on their return. Nothing is served until it has a profile again. */
    @GuardedBy(HELD)
    void putOut(User user) {
        moveOut(user);
        user.adopt(null, null);
        for (Slot slot : user.slots) {
            engine.slots.retire(slot, CloseReason.EVICTED);
        }
        engine.queues.of(user).forEach(engine.queues::touch);
        User prober = findProber(user);
        for (Slot slot : prober == null ? new Slot[0] : prober.slots) {
            engine.slots.retire(slot, CloseReason.EVICTED);
        }
    }
}
