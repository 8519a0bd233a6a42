package dev.exclusivepool.internal.engine.life;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.Profile;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.user.Profiles;
import dev.exclusivepool.internal.engine.user.UserLookUps;
import dev.exclusivepool.internal.engine.user.Users;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Opens the connections that nobody is waiting for: those that fill the minimum, and those that probe a node. They use only
 * room that is free, and never close anything to get it.
 */
public final class Replenisher {
    private final Engine engine;
    private final Pool pool;
    private final Profiles profiles;
    private final PoolNodes nodes;
    private final Users users;
    private final UserLookUps lookUps;

    /** Whom to probe as, in a pool whose users all come from a directory. */
    @GuardedBy(HELD)
    private @Nullable Object lastUser;

    Replenisher(Engine engine, Pool pool, Profiles profiles, PoolNodes nodes, Users users, UserLookUps lookUps) {
        this.engine = engine;
        this.pool = pool;
        this.profiles = profiles;
        this.nodes = nodes;
        this.users = users;
        this.lookUps = lookUps;
    }

    @GuardedBy(HELD)
    void refill() {
        if (pool.waiting > 0 && lookUps.isBusy()) {
            return; // The room may be needed as soon as the directory has answered.
        }
        for (Object key : profiles.fillers) {
            if (pool.maximum.held >= pool.wantedIdle() || !hasRoom()) {
                return;
            }
            User user = reachesAll(key, nodes.unpinned.nodes()) ? lookUps.forUpkeep(key) : null;
            if (user != null) {
                fill(user);
            } else if (lookUps.isBusy()) {
                return;
            }
        }
    }

    @GuardedBy(HELD)
    private boolean hasRoom() {
        for (PoolNode node : nodes.unpinned.nodes()) {
            if (engine.placement.isOpen(node) && !node.isFailing() && !node.isResting(engine.lock.now())) {
                return true;
            }
        }
        return false;
    }

    @GuardedBy(HELD)
    private void fill(User user) {
        while (pool.maximum.held < pool.wantedIdle()) {
            PoolNode node = emptiest(user);
            if (node == null || !engine.agenda.requestCredentials(user, engine.lock.now())) {
                return;
            }
            engine.slots.plan(user, nodes.unpinned, node, true);
        }
    }

    @GuardedBy(HELD)
    private @Nullable PoolNode emptiest(User user) {
        PoolNode best = null;
        int aboutToAnswer = Integer.MAX_VALUE;
        for (PoolNode node : nodes.unpinned.nodes()) {
            if (user.home != null && !requireNonNull(user.home).contains(node)) {
                continue;
            }
            if (engine.placement.welcomes(node, user)) {
                best = best == null
                                || node.slots < best.slots
                                || (node.slots == best.slots && node.limit.held < best.limit.held)
                        ? node
                        : best;
            } else if (node.hasAttempt()
                    && !node.isFailing()
                    && !node.limit.isFull()
                    && engine.placement.admits(node, user)) {
                aboutToAnswer = Math.min(aboutToAnswer, node.slots);
            }
        }
        // A node that takes one attempt at a time will soon take more: its share must not go to the others.
        return best != null && best.slots <= aboutToAnswer ? best : null;
    }

    /** As far as the settings say. */
    public boolean reachesAll(Object key, List<PoolNode> all) {
        Profile profile = profiles.configured(key);
        return profile == null
                || profile.home() == null
                || all.stream().allMatch(node -> node.name().equals(profile.home()));
    }

    @GuardedBy(HELD)
    void noteLogin(User user) {
        if (user.key instanceof String && !user.isProber) {
            lastUser = user.key;
        }
    }

    /** Whom to log in as in order to see whether the node answers: a user who lives there, if it is only theirs. */
    @GuardedBy(HELD)
    @Nullable
    public Object proberOf(PoolNode node) {
        boolean common = nodes.layout.listed().contains(node.name()) || nodes.servesUnpinned(node);
        for (Object key : common ? profiles.fillers : List.of()) {
            if (reachesAll(key, List.of(node))) {
                return key;
            }
        }
        for (String name : pool.settings.users().listed().keySet()) {
            if (node.name()
                    .equals(requireNonNull(profiles.configured(profiles.keyOf(name)))
                            .home())) {
                return profiles.keyOf(name);
            }
        }
        return common && lastUser != null && reachesAll(lastUser, List.of(node)) ? lastUser : null;
    }

    /** Null if there is nobody, or not yet. */
    @GuardedBy(HELD)
    @Nullable
    User proberOn(PoolNode node) {
        Object key = proberOf(node);
        User lender = key == null ? null : lookUps.forUpkeep(key);
        NodeGroup home = lender == null ? null : lender.home;
        return lender == null || (home != null && !node.name().equals(home.pinnedTo)) ? null : users.proberFor(lender);
    }

    /** Tries a node that is down or in doubt. Returns whether an attempt is now under way or will follow. */
    @GuardedBy(HELD)
    public boolean probe(PoolNodes.Entry entry, boolean urgent) {
        PoolNode node = entry.node();
        long now = engine.lock.now();
        if (!pool.isAwake() || node.drained) {
            return false;
        }
        if (node.hasAttempt() || !node.mayAttempt(now, urgent || node.inDoubt)) {
            return true;
        }
        User prober = node.isResting(now) ? null : proberOn(node);
        boolean inPool = !pool.hasSeveralNodes() && !node.watched;
        if (prober != null
                && !node.limit.isFull()
                && !engine.placement.limitOf(prober, node).isFull()
                && !(inPool && pool.maximum.isFull())) {
            if (engine.agenda.requestCredentials(prober, now)) {
                engine.slots.plan(prober, entry.pinned(), node, inPool);
            }
            return true;
        }
        if (prober == null && lookUps.isBusy()) {
            return true;
        }
        node.inDoubt = false;
        if (node.isDown()) {
            node.seenWorking(node.limit.loggedInAt);
            engine.capacity.touch(node.limit);
            nodes.decide();
        }
        return false;
    }
}
