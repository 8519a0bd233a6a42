package dev.exclusivepool.internal.engine.user;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.Route;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.Profile;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.SlotRecord;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Job;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Asks the application's directory about users, and decides how long each is remembered. It is asked before a place is taken,
 * since it may need one itself to read through the pool.
 */
public final class UserLookUps {
    /** The pool whose directory this thread is calling. */
    private static final ThreadLocal<Pool> ASKING = new ThreadLocal<>();

    private static final int MOST_PROMPT = 8;
    private static final int MOST_AT_ONCE = 32;
    private static final long PROMPT = MILLISECONDS.toNanos(250);
    /** After this, a login goes ahead with the credentials that it has. */
    private static final long PATIENCE = SECONDS.toNanos(1);

    private static final int MOST_RESTING = 10_000;
    private static final long LONGEST_REST = SECONDS.toNanos(30);

    /** What the directory said: a profile, a failure, or neither for no such user. */
    private record Answer(
            @Nullable Profile profile, @Nullable Failure failure, boolean stable) {}

    /** A login was rejected, perhaps only because its password has been rotated. */
    private record Doubt(Credentials rejected, Consumer<Boolean> haveChanged) {}

    private record Running(Job job, long since) {}

    private final Engine engine;
    private final EngineLock lock;
    private final Pool pool;
    private final Profiles profiles;
    private final Users users;
    private final long refresh;

    @GuardedBy(HELD)
    private final Map<User, CredentialRotation> rotations = new LinkedHashMap<>();

    /** Those who are next to be looked up, and since when. */
    @GuardedBy(HELD)
    private final Map<User, Long> pending = new LinkedHashMap<>();

    @GuardedBy(HELD)
    private final Map<User, Running> running = new HashMap<>();

    @GuardedBy(HELD)
    private final Map<User, Doubt> doubts = new HashMap<>();
    /** Users without work whose profile is kept for their next, with the time when their last ended. */
    @GuardedBy(HELD)
    private final Map<User, Long> resting = new LinkedHashMap<>();

    @GuardedBy(HELD)
    private long upkeepRestsUntil;

    public UserLookUps(Engine engine, Pool pool, Profiles profiles, Users users) {
        this.engine = engine;
        this.lock = engine.lock;
        this.pool = pool;
        this.profiles = profiles;
        this.users = users;
        this.refresh = Scheduler.nanos(pool.settings.users().refresh());
    }

    /** The user for some work. While its profile is null, its waiters wait for the directory. */
    @GuardedBy(HELD)
    public User admit(Object key, String name, @Nullable Profile known) {
        User user = users.findOrAdd(key, name);
        resting.remove(user);
        if (known == null && key == Profiles.DEFAULT && ASKING.get() == pool) {
            // The directory itself is reading through the pool, and must not wait for its own answer.
            fallBack(user);
        } else if (known != null && user.profile == null) {
            users.adopt(user, known);
        } else if (user.profile == null) {
            ask(user);
        } else if (known == null) {
            askIfDue(user);
        }
        return user;
    }

    /** The user for a connection that nobody waits for, or null while the directory has not given its profile. */
    @GuardedBy(HELD)
    @Nullable
    public User forUpkeep(Object key) {
        User user = users.find(key);
        if ((user == null || user.profile == null) && !(profiles.asksDirectory(key) && lock.now() < upkeepRestsUntil)) {
            Profile known = profiles.asksDirectory(key) ? null : profiles.configured(key);
            user = known == null && !profiles.asksDirectory(key) ? null : admit(key, profiles.nameOf(key), known);
        }
        return user == null || user.profile == null ? null : user;
    }

    /** Whether this thread is in a call to a directory. */
    public static boolean isAsking() {
        return ASKING.get() != null;
    }

    @GuardedBy(HELD)
    public boolean isBusy() {
        return !running.isEmpty() || !pending.isEmpty();
    }

    @GuardedBy(HELD)
    public void ask(User user) {
        if (!profiles.asksDirectory(user.key)) {
            fallBack(user);
        } else if (!running.containsKey(user)) {
            pending.putIfAbsent(user, lock.now());
            startPending();
        }
    }

    @GuardedBy(HELD)
    private void askIfDue(User user) {
        CredentialRotation rotation = rotations.get(user);
        if (rotation != null && rotation.isDue(lock.now())) {
            ask(user);
        }
    }

    @GuardedBy(HELD)
    private void startPending() {
        int prompt = 0;
        for (Running each : running.values()) {
            prompt += lock.now() - each.since < PROMPT ? 1 : 0;
        }
        for (; prompt < MOST_PROMPT && running.size() < MOST_AT_ONCE && !pending.isEmpty(); prompt++) {
            User next = pending.keySet().iterator().next();
            pending.remove(next);
            start(next);
        }
    }

    @SuppressWarnings("GuardedBy") // the job's event takes the lock
    @GuardedBy(HELD)
    private void start(User user) {
        Doubt doubt = doubts.get(user);
        Running[] self = new Running[1];
        self[0] = new Running(
                new Job(lock, () -> {
                    Answer answer = lookUp(user, doubt != null);
                    return () -> finished(user, self[0], answer, doubt);
                }),
                lock.now());
        running.put(user, self[0]);
        lock.inBackground(self[0].job);
    }

    /** @param twice a token that is new at every call would otherwise excuse every rejection */
    private Answer lookUp(User user, boolean twice) {
        UserDirectory directory = requireNonNull(pool.settings.users().directory());
        ASKING.set(pool);
        try (Route.Binding ignored = Route.defaultUser().bind()) {
            UserProfile found = directory.find(user.name);
            return new Answer(
                    profiles.of(user.key, found), null, twice && Objects.equals(found, directory.find(user.name)));
        } catch (Throwable e) {
            String message = "The " + kind() + " of pool '" + pool.name() + "' failed for user '" + user.name + "'";
            EngineLock.LOG.debug("{}", message, e);
            return new Answer(null, new Failure(Reason.LOGIN_REJECTED, message, e), false);
        } finally {
            ASKING.remove();
        }
    }

    private String kind() {
        return pool.settings.users().directory() instanceof CredentialsProvider
                ? "CredentialsProvider"
                : "UserDirectory";
    }

    @GuardedBy(HELD)
    private void finished(User user, Running self, Answer answer, @Nullable Doubt doubt) {
        // An eviction has started another look-up, since this one may have read the user before it was deleted.
        if (running.remove(user, self) && pool.stage != Pool.Stage.CLOSED) {
            apply(user, answer);
            Credentials current = answer.profile == null ? null : answer.profile.credentials();
            if (doubt != null && doubts.remove(user, doubt)) {
                doubt.haveChanged.accept(answer.stable && !doubt.rejected.equals(current));
            } else if (doubts.containsKey(user)) {
                ask(user);
            }
            engine.agenda.maybeUnused.add(user);
            engine.agenda.toRefill.add(pool);
        }
        startPending();
        lock.signalProgress();
    }

    @GuardedBy(HELD)
    private void apply(User user, Answer answer) {
        CredentialRotation rotation = rotations.computeIfAbsent(user, ignored -> new CredentialRotation(refresh));
        rotation.asked(lock.now());
        if (answer.profile != null) {
            if (!answer.profile.equals(user.profile) || (user.home != null && requireNonNull(user.home).removed)) {
                users.adopt(user, answer.profile);
            }
            retireOutdated(user, rotation);
            goAhead(user);
        } else if (answer.failure == null) {
            users.putOut(user);
            refuse(
                    user,
                    Failure.unknownUser("Pool '" + pool.name() + "' has no user '" + user.name + "': neither its "
                            + kind() + " nor its list of users knows that name"));
        } else if (user.profile != null
                || (user == users.defaultUser && pool.settings.users().defaultUser() != null)) {
            fallBack(user);
        } else {
            refuse(user, answer.failure);
        }
    }

    /** Goes on with what the directory said last, or else with the settings. */
    @GuardedBy(HELD)
    private void fallBack(User user) {
        Profile configured = profiles.configured(user.key);
        if (user.profile == null && configured != null) {
            users.adopt(user, configured);
        }
        goAhead(user);
    }

    @GuardedBy(HELD)
    private void goAhead(User user) {
        user.credentialsConfirmed(profiles.asksDirectory(user.key) ? lock.now() : Scheduler.NEVER);
        engine.queues.of(user).forEach(engine.queues::touch);
        if (user == users.defaultUser) {
            engine.queues.touchAll(pool);
        }
    }

    @GuardedBy(HELD)
    private void refuse(User user, Failure failure) {
        user.awaitsDirectory = false;
        if (user.waiting == 0) {
            upkeepRestsUntil = lock.now() + PATIENCE;
            pool.noteStartFailure(failure);
        }
        for (RouteQueue queue : List.copyOf(engine.queues.of(user))) {
            engine.queues.refuseAll(queue, failure);
        }
    }

    @GuardedBy(HELD)
    private void retireOutdated(User user, CredentialRotation rotation) {
        Credentials current = requireNonNull(user.profile).credentials();
        if (current == null) {
            return;
        }
        List<Slot> outdated = new ArrayList<>();
        for (Slot slot : user == users.defaultUser ? engine.slots.of(pool) : Arrays.asList(user.slots)) {
            SlotRecord record = engine.slots.recordOf(slot);
            if (slot.isEstablished()
                    && slot.retiring == null
                    && record.owner.credentialsOwner() == user
                    && !current.equals(record.credentials)) {
                outdated.add(slot);
            }
        }
        for (Slot slot : outdated.subList(0, rotation.toRetire(current, outdated.size(), lock.now()))) {
            engine.slots.retire(slot, CloseReason.CREDENTIALS_REPLACED);
        }
    }

    /** The server has accepted a login with this user's credentials. */
    @GuardedBy(HELD)
    public void accepted(User user, Credentials credentials) {
        CredentialRotation rotation = rotations.get(user);
        if (rotation != null) {
            rotation.accepted(credentials, lock.now());
        }
    }

    /** The server has rejected one. Finds out whether the directory has others by now, unless that is being asked already. */
    @GuardedBy(HELD)
    public void rejected(User user, Credentials credentials, Consumer<Boolean> haveChanged) {
        if (!profiles.asksDirectory(user.key)) {
            haveChanged.accept(false);
        } else if (doubts.putIfAbsent(user, new Doubt(credentials, haveChanged)) == null) {
            ask(user);
        }
    }

    @GuardedBy(HELD)
    public void evict(User user) {
        Profile former = user.profile;
        users.putOut(user);
        running.remove(user);
        if (former != null && !profiles.asksDirectory(user.key)) {
            users.adopt(user, former);
        } else if (user.waiting > 0 || user.awaitsDirectory || doubts.containsKey(user)) {
            ask(user);
        }
        engine.agenda.maybeUnused.add(user);
    }

    /** Forgets a user who has no slot and no waiter, at once unless the directory would have to be asked again. */
    @GuardedBy(HELD)
    public void review(User user) {
        if (user.slots.length > 0 || user.waiting > 0 || running.containsKey(user)) {
            return;
        }
        if (pending.get(user) != null
                && (user == users.defaultUser || user.awaitsDirectory || doubts.containsKey(user))) {
            return;
        }
        // A slow directory must not spend its time on those who have given up.
        pending.remove(user);
        if (user.sharedLogin() == null || user != users.defaultUser) {
            user.forgetRejections();
        }
        if (user.profile == null || !profiles.asksDirectory(user.key)) {
            forget(user);
        } else if (user != users.defaultUser && resting.get(user) == null) {
            resting.put(user, lock.now());
            forgetRested();
        }
    }

    @GuardedBy(HELD)
    private void forgetRested() {
        long restedSince = lock.now() - (refresh == 0 ? LONGEST_REST : Math.min(refresh, LONGEST_REST));
        while (!resting.isEmpty()) {
            User oldest = resting.keySet().iterator().next();
            if (resting.size() <= MOST_RESTING && requireNonNull(resting.get(oldest)) > restedSince) {
                return;
            }
            resting.remove(oldest);
            if (oldest.slots.length == 0
                    && oldest.waiting == 0
                    && users.findProber(oldest) == null
                    && !running.containsKey(oldest)
                    && pending.get(oldest) == null) {
                forget(oldest);
            }
        }
    }

    @GuardedBy(HELD)
    private void forget(User user) {
        resting.remove(user);
        rotations.remove(user);
        users.forget(user);
    }

    @GuardedBy(HELD)
    public void tick() {
        if (pool.settings.users().directory() == null) {
            return;
        }
        long timeout = Scheduler.nanos(pool.settings.timeouts().login());
        for (User user : List.copyOf(running.keySet())) {
            Running each = requireNonNull(running.get(user));
            long age = lock.now() - each.since;
            if (each.job.over) {
                running.remove(user);
                pending.putIfAbsent(user, lock.now());
            } else if (age >= timeout) {
                lock.inBackground(each.job::interrupt);
            }
            if (age >= PATIENCE) {
                doWithoutAnswer(user);
            }
        }
        startPending();
        for (User user : List.copyOf(pending.keySet())) {
            if (lock.now() - requireNonNull(pending.get(user)) >= PATIENCE) {
                doWithoutAnswer(user);
            }
        }
        forgetRested();
        for (Slot slot : engine.slots.of(pool)) {
            User owner = engine.slots.ownerOf(slot);
            askIfDue(owner);
            askIfDue(owner.credentialsOwner());
        }
        for (RouteQueue queue : engine.queues.of(pool)) {
            askIfDue(queue.user);
        }
    }

    @GuardedBy(HELD)
    private void doWithoutAnswer(User user) {
        Doubt doubt = doubts.remove(user);
        if (doubt != null) {
            doubt.haveChanged.accept(false);
        }
        if (user.awaitsDirectory && user.profile != null) {
            goAhead(user);
        }
    }
}
