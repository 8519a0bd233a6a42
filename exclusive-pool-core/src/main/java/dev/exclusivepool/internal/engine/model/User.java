package dev.exclusivepool.internal.engine.model;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.WorkList;
import dev.exclusivepool.internal.engine.user.Users;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One user in one pool: who they are, and which slots are counted for them. A caller who brings a password is a user of its
 * own, so only a password that the server has accepted ever reaches a pooled connection.
 */
public final class User extends WorkList.Item {
    private static final Slot[] NO_SLOTS = {};
    private static final int HINTS = 32;
    /** Logins this soon after the directory's answer use the same credentials. */
    private static final long FRESH = SECONDS.toNanos(1);

    /** A login that failed through no fault of the node, and when to try again. */
    public record Rejection(Failure failure, long until) {}

    public final Pool pool;
    public final String name;
    /** What {@link Users} knows it by. */
    public final Object key;

    /** It has no work: its connections only ask nodes how they are, on another user's login. */
    public final boolean isProber;

    private final @Nullable User lender;
    /**
     * Where each thread last found a free slot. Racy on purpose. Housekeeping clears it, so that light work gathers on the
     * first slots and the others can time out.
     */
    private final char[] hints = new char[HINTS];
    /** Oldest first, and copied on write. */
    public volatile Slot[] slots = NO_SLOTS;

    public volatile int waiting;
    public volatile @Nullable NodeGroup home;

    /** Null until the directory has answered, and once it no longer knows the user. */
    public volatile @Nullable Profile profile;
    /** That of the last profile, since a user who has been put out may still hold connections. */
    @Nullable
    public Integer cap;

    private volatile @Nullable Duration statementTimeout;
    /** What max-waiting limits: a batch counts once. */
    @GuardedBy(HELD)
    public int admitted;
    /** NEVER unless the directory is asked for this user's credentials. */
    @GuardedBy(HELD)
    private long credentialsAskedAt = Scheduler.NEVER;

    @GuardedBy(HELD)
    private boolean credentialsUsed;

    @GuardedBy(HELD)
    public boolean awaitsDirectory;

    @GuardedBy(HELD)
    private Map<PoolNode, Rejection> rejections = Map.of();

    /** @param lender whose credentials to use while the profile has none */
    public User(Pool pool, String name, Object key, @Nullable User lender, boolean isProber) {
        this.pool = pool;
        this.name = name;
        this.key = key;
        this.lender = lender;
        this.isProber = isProber;
    }

    @Nullable
    public Profile profile() {
        return profile;
    }

    public void adopt(@Nullable Profile profile, @Nullable NodeGroup home) {
        this.statementTimeout = profile == null ? statementTimeout : profile.statementTimeout();
        this.profile = profile;
        this.home = home;
        this.cap = profile == null ? cap : profile.cap();
    }

    /** Where this user's work runs if its route asks for the given nodes. Null if it cannot reach them. */
    @Nullable
    public NodeGroup groupFor(NodeGroup asked) {
        NodeGroup own = home;
        if (own == null) {
            return asked;
        }
        return asked.pinnedTo == null ? own : asked.pinnedTo.equals(own.pinnedTo) ? asked : null;
    }

    public int weight() {
        return profile == null ? 1 : profile.weight();
    }

    /** Null unless connections pass between this user and others. */
    public Profile.@Nullable Login sharedLogin() {
        return profile != null && profile.login().shared() ? profile.login() : null;
    }

    /** The user whose credentials open this user's connections. */
    public User credentialsOwner() {
        Profile known = profile;
        return lender != null && known != null && known.credentials() == null ? lender : this;
    }

    /** Whether a login may use the credentials at hand, or should have the directory asked first. */
    @GuardedBy(HELD)
    public boolean hasFreshCredentials(long now) {
        return profile != null && !awaitsDirectory && (!credentialsUsed || now - credentialsAskedAt < FRESH);
    }

    @GuardedBy(HELD)
    public void credentialsConfirmed(long now) {
        credentialsAskedAt = now;
        credentialsUsed = false;
        awaitsDirectory = false;
    }

    @GuardedBy(HELD)
    public void useCredentials() {
        credentialsUsed = true;
    }

    /** The user who stands for this one's login: a rejection of the shared login concerns all who share it. */
    public User loginOwner() {
        return profile != null && profile.login().url() == null ? credentialsOwner() : this;
    }

    @GuardedBy(HELD)
    @Nullable
    public Rejection rejectionAt(PoolNode node) {
        return loginOwner().rejections.get(node);
    }

    @GuardedBy(HELD)
    public void setRejection(PoolNode node, @Nullable Rejection rejection) {
        User owner = loginOwner();
        Map<PoolNode, Rejection> changed = new HashMap<>(owner.rejections);
        changed.compute(node, (ignored, former) -> rejection);
        owner.rejections = changed.isEmpty() ? Map.of() : changed;
    }

    @GuardedBy(HELD)
    public void forgetRejections() {
        rejections = Map.of();
    }

    @GuardedBy(HELD)
    @SuppressWarnings("NonAtomicVolatileUpdate") // written only under the lock
    public void countWaiters(int waiters, int admissions) {
        admitted += admissions;
        waiting += waiters;
    }

    public void setSlots(List<Slot> all) {
        slots = all.toArray(NO_SLOTS);
    }

    public void add(Slot slot) {
        Slot[] grown = Arrays.copyOf(slots, slots.length + 1);
        grown[grown.length - 1] = slot;
        slots = grown;
    }

    public void remove(Slot slot) {
        List<Slot> rest = new ArrayList<>(Arrays.asList(slots));
        rest.remove(slot);
        setSlots(rest);
    }

    public int holdsIn(NodeGroup group) {
        int holds = 0;
        for (Slot slot : slots) {
            holds += group.contains(slot.node) && !slot.isReserved() ? 1 : 0;
        }
        return holds;
    }

    public int holdsOn(PoolNode node) {
        int holds = 0;
        for (Slot slot : slots) {
            holds += slot.node == node ? 1 : 0;
        }
        return holds;
    }

    /** The fast path where there is no choice of node. A slot that has the modes goes before the others. */
    @Nullable
    public Slot tryLendOn(PoolNode node, @Nullable Object modes, long now) {
        Slot[] all = slots;
        @SuppressWarnings("deprecation") // threadId() needs Java 19
        int thread = (int) Thread.currentThread().getId() & (HINTS - 1);
        int hint = hints[thread];
        if (hint < all.length && suits(all[hint], node, modes, now) && all[hint].tryLend()) {
            return all[hint];
        }
        boolean passedOver = false;
        for (int i = 0; i < all.length; i++) {
            Slot slot = all[i];
            if (slot.isFree() && suits(slot, node, modes, now) && slot.tryLend()) {
                slot.passedOver = passedOver;
                hints[thread] = (char) (passedOver ? hint : i);
                return slot;
            }
            passedOver |= slot.isFree() && suits(slot, node, null, now);
        }
        return modes == null ? null : tryLendOn(node, null, now);
    }

    private static boolean suits(Slot slot, PoolNode node, @Nullable Object modes, long now) {
        return slot.node == node && slot.isTrusted(now) && (modes == null || modes.equals(slot.modes));
    }

    public void clearHints() {
        Arrays.fill(hints, (char) 0);
    }

    /** The free slot that should do the group's next piece of work. */
    @Nullable
    public Slot bestFree(NodeGroup group, long now) {
        Slot best = null;
        for (Slot slot : slots) {
            if (slot.isFree() && group.contains(slot.node) && (best == null || isBetter(slot, best, now))) {
                best = slot;
            }
        }
        return best;
    }

    /**
     * The node with least work gets the next piece even at the cost of a check, or it would never get any again. On one
     * node, the oldest connections do, so that the others can time out.
     */
    public static boolean isBetter(Slot slot, Slot other, long now) {
        if (slot.node.isFailing() != other.node.isFailing()) {
            return other.node.isFailing();
        }
        if (slot.node != other.node && slot.node.work != other.node.work) {
            return slot.node.work < other.node.work;
        }
        return slot.isTrusted(now) != other.isTrusted(now) ? slot.isTrusted(now) : slot.id < other.id;
    }

    /** For whoever has taken the slot for work in the group. */
    public void noteRoute(Slot taken, NodeGroup group) {
        boolean surplus = false;
        boolean hadChoice = group.hasChoice();
        if (hadChoice) {
            for (Slot slot : slots) {
                surplus |= slot.id < taken.id && slot.isFree() && group.contains(slot.node);
            }
        }
        taken.noteRoute(group, hadChoice, surplus, statementTimeout);
    }
}
