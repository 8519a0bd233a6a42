package dev.exclusivepool.internal.shared;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.exclusivepool.BudgetStore.Claim;
import dev.exclusivepool.BudgetStore.Grant;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import org.jspecify.annotations.Nullable;

/**
 * The places that this instance has been granted under one shared cap. The engine waits, sheds and takes turns within them
 * as under any cap. An allowance outlives its user's last connection, or a broken one could not be replaced while the store
 * is away. Not thread-safe.
 */
final class Allowance {
    private static final long KEPT_UNUSED = SECONDS.toNanos(1);

    final String node;
    final @Nullable String user;

    /** Over all instances. */
    int cap = Integer.MAX_VALUE;

    /** The most places that all instances may hold now. It is above a lowered cap until they have given theirs back. */
    int ceiling;

    @Nullable
    Integer ownCap;

    boolean perInstance;
    /** False if the cap is off, or is a user's that the node's makes pointless. */
    boolean binds;

    int places;
    int totalOpen;
    private boolean queued;
    /** The budget has room, so a waiter gets a new place and no idle connection need be closed for it. */
    boolean mayGrow;

    private @Nullable Claim answered;
    private long unusedSince = Scheduler.NEVER;

    Allowance(String node, @Nullable String user) {
        this.node = node;
        this.user = user;
    }

    void configure(int cap, boolean binds, int open) {
        this.cap = cap;
        ceiling = binds == this.binds ? Math.max(ceiling, cap) : cap;
        if (binds != this.binds) {
            this.binds = binds;
            places = binds ? open : 0;
            mayGrow = false;
            queued = false;
        }
    }

    /** How many connections the engine may have. */
    int bound() {
        return binds ? Math.min(cap, places) : cap;
    }

    /** How many it could soon have. Behind a cap that others have filled, that is one more. */
    long reach() {
        return queued ? places + 1L : cap;
    }

    /**
     * Places that are given up may be gone whether or not the store answers. So they go only if it has answered since they
     * fell out of use. Returns whether any did.
     */
    boolean giveUpUnused(long inUse, long now, long storeSeenAt) {
        int needed = (int) Math.min(cap, inUse);
        unusedSince = places > needed ? Math.min(unusedSince, now) : Scheduler.NEVER;
        // Users come and go by the thousand, and each that is remembered lengthens every report.
        boolean userHasGone = user != null && needed == 0;
        boolean givesUp = (userHasGone || unusedSince <= now - KEPT_UNUSED) && storeSeenAt > unusedSince;
        if (givesUp) {
            places = needed;
            unusedSince = Scheduler.NEVER;
        }
        return givesUp;
    }

    Claim claim(int open, long wanted, long welcome, boolean tried) {
        int most = binds ? cap : Integer.MAX_VALUE;
        return new Claim(
                node,
                user,
                binds ? cap : 0,
                open,
                Math.max(open, places),
                (int) Math.min(most, wanted),
                (int) Math.min(most, welcome),
                tried);
    }

    /** Whether the claim should not wait for the heartbeat. Mere swings of the load can. */
    boolean isUrgent(Claim claim) {
        if (perInstance) {
            return false;
        }
        Claim last = answered;
        if (last == null || claim.cap() != last.cap() || claim.open() != last.open()) {
            return true;
        }
        return binds
                && (claim.held() < last.held()
                        || (claim.wanted() > Math.max(places, last.wanted()) && !queued)
                        || (claim.welcome() > places && (mayGrow || claim.welcome() > last.welcome()) && !queued));
    }

    /** Returns whether the engine must look at the cap again. */
    boolean accept(Claim claim, Grant grant, boolean settled) {
        answered = claim;
        ceiling = settled && claim.cap() == cap ? cap : ceiling;
        totalOpen = grant.totalOpen();
        boolean applies = binds && claim.cap() > 0;
        boolean changes = applies && (places != grant.places() || mayGrow != grant.roomLeft());
        if (applies) {
            places = grant.places();
            queued = grant.queued();
            mayGrow = grant.roomLeft();
        }
        return changes;
    }

    /** Returns whether it was growing. */
    boolean stopGrowing() {
        boolean was = mayGrow;
        mayGrow = false;
        return was;
    }

    void keepOnly(int open) {
        places = Math.min(places, open);
    }
}
