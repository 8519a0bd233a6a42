package dev.exclusivepool.internal.engine.life;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.match.Diagnosis;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.FloodGuard;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.Profile;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.user.Profiles;
import dev.exclusivepool.internal.engine.user.UserLookUps;
import dev.exclusivepool.internal.engine.user.Users;
import dev.exclusivepool.internal.node.NodePolicy;
import org.jspecify.annotations.Nullable;

/** The parts that each pool has to itself, put together. */
public final class PoolParts {
    /** The tick also keeps the coarse clock going, which spares every borrow and return a reading of the real one. */
    public static final long TICK = MILLISECONDS.toNanos(100);

    public final Pool pool;
    public final Profiles profiles;
    public final PoolNodes nodes;
    public final Users users;
    public final UserLookUps lookUps;
    public final Replenisher replenisher;
    public final Questions questions;
    final SlotJobs jobs;
    public final Diagnosis diagnosis;
    public final WaitLimits waitLimits;
    public final FloodGuard floodGuard;

    private final Housekeeper housekeeper;

    public PoolParts(Engine engine, Pool pool, NodePolicy policy) {
        this.pool = pool;
        profiles = new Profiles(pool);
        nodes = new PoolNodes(engine, pool, policy, this::termsOf);
        users = new Users(engine, pool, nodes);
        lookUps = new UserLookUps(engine, pool, profiles, users);
        replenisher = new Replenisher(engine, pool, profiles, nodes, users, lookUps);
        questions = new Questions(engine, pool, nodes, replenisher, lookUps);
        jobs = new SlotJobs(engine, pool, new Logins(engine, pool, profiles, nodes, lookUps, replenisher, questions));
        diagnosis = new Diagnosis(engine);
        waitLimits = new WaitLimits(engine, pool, users, diagnosis);
        floodGuard = new FloodGuard(engine, pool, diagnosis);
        housekeeper = new Housekeeper(engine, pool, nodes, replenisher);
    }

    private Capacity.@Nullable Terms termsOf(String name) {
        if (name.equals(Capacity.MONITORS)) {
            return new Capacity.Terms(Capacity.UNBOUNDED, false);
        }
        Object key = profiles.keyOf(name);
        User user = users.find(key);
        Profile listed = profiles.configured(key);
        Profile profile = user == null || user.profile == null ? listed : user.profile;
        Integer cap = user != null && user.cap != null ? user.cap : listed == null ? null : listed.cap();
        boolean sharesLogin = profile == null
                ? pool.settings.users().sharedLogin()
                : profile.login().shared();
        return user == null && listed == null && !sharesLogin ? null : new Capacity.Terms(cap, sharesLogin);
    }

    @GuardedBy(HELD)
    void tick() {
        housekeeper.tick(TICK);
        lookUps.tick();
        questions.reviewAll();
        waitLimits.tick(TICK);
    }
}
