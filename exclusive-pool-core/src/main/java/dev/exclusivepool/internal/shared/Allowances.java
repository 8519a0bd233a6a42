package dev.exclusivepool.internal.shared;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.BudgetStore.Claim;
import dev.exclusivepool.BudgetStore.Grant;
import dev.exclusivepool.Caps;
import dev.exclusivepool.LimiterSnapshot;
import dev.exclusivepool.internal.engine.BudgetAccess;
import dev.exclusivepool.internal.engine.limit.Need;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** This instance's allowances under all shared caps, and the claims that it makes for them. */
final class Allowances {
    /** Stands for the engine's lock. */
    static final String HELD = "Allowances.class";

    private record Key(String node, @Nullable String user) {}

    /** @param claimants one for each claim */
    record Draft(List<Allowance> claimants, List<Claim> claims, boolean urgent) {}

    private static final Comparator<Key> USERS_THEN_THEIR_NODE =
            Comparator.comparing(Key::node).thenComparing(Key::user, Comparator.nullsLast(Comparator.naturalOrder()));

    private final BudgetAccess engine;

    @GuardedBy(HELD)
    private final Map<Key, Allowance> all = new TreeMap<>(USERS_THEN_THEIR_NODE);

    Allowances(BudgetAccess engine) {
        this.engine = engine;
    }

    @GuardedBy(HELD)
    @Nullable
    Allowance find(String node, @Nullable String user) {
        return all.get(new Key(node, user));
    }

    @GuardedBy(HELD)
    int places(String node, @Nullable String user, int cap, int open) {
        Allowance allowance = open > 0 ? findOrAdd(node, user) : find(node, user);
        if (allowance == null) {
            return binds(node, user, cap) ? 0 : cap;
        }
        // With nothing open, the engine may be asking for a user whose own cap it has forgotten.
        if (open > 0 || allowance.ownCap == null) {
            allowance.configure(cap, binds(node, user, cap), open);
        }
        return Math.min(cap, allowance.bound());
    }

    @GuardedBy(HELD)
    private Allowance findOrAdd(String node, @Nullable String user) {
        return all.computeIfAbsent(new Key(node, user), key -> new Allowance(node, user));
    }

    /** A user's cap needs no places of its own if the node's places cannot add up to more. */
    @GuardedBy(HELD)
    private boolean binds(String node, @Nullable String user, int cap) {
        Caps caps = engine.caps();
        Allowance onNode = find(node, null);
        int ceiling = onNode != null && onNode.binds ? onNode.ceiling : 0;
        return caps.enabled() && (user == null || cap < Math.max(caps.forNode(node), ceiling));
    }

    /** @param storeSeenAt when the last report that the store answered was written, or -1 while it is away */
    @GuardedBy(HELD)
    Draft draft(long storeSeenAt) {
        Map<Allowance, Need> needs = new HashMap<>();
        for (Need need : engine.needs()) {
            Allowance allowance = findOrAdd(need.node, need.user);
            allowance.ownCap = need.ownCap;
            allowance.perInstance = need.perInstance;
            needs.put(allowance, need);
        }
        for (Allowance each : all.values()) {
            int cap = engine.capOf(each.node, each.user, each.ownCap);
            Need need = needs.get(each);
            int before = each.bound();
            each.configure(cap, !each.perInstance && binds(each.node, each.user, cap), need == null ? 0 : need.open);
            enforce(each, each.bound() != before);
        }
        Map<Allowance, Wishes.Wish> wishes = Wishes.of(needs);
        List<Allowance> claimants = new ArrayList<>();
        List<Claim> claims = new ArrayList<>();
        boolean urgent = false;
        for (Allowance each : List.copyOf(all.values())) {
            Wishes.Wish wish = wishes.get(each);
            Claim claim = claim(each, wish, storeSeenAt);
            if (wish == null && (claim.held() == 0 || !wishes.containsKey(find(each.node, null)))) {
                all.remove(new Key(each.node, each.user));
                urgent |= !each.perInstance;
            } else if (wish == null || !wish.deferred()) {
                claimants.add(each);
                claims.add(claim);
                urgent |= each.isUrgent(claim);
            }
        }
        return new Draft(claimants, claims, urgent);
    }

    @GuardedBy(HELD)
    private Claim claim(Allowance allowance, Wishes.@Nullable Wish wish, long storeSeenAt) {
        long inUse = wish == null
                ? 0
                : Math.max(Math.max(wish.need().open, wish.need().held), Math.max(wish.wanted(), wish.welcome()));
        enforce(allowance, allowance.giveUpUnused(inUse, engine.now(), storeSeenAt));
        return wish == null
                ? allowance.claim(0, 0, 0, false)
                : allowance.claim(wish.need().open, wish.wanted(), wish.welcome(), wish.need().tried);
    }

    /** @param settled no places are about to move, so those of all instances are within the caps */
    @GuardedBy(HELD)
    void accept(Draft draft, List<Grant> grants, boolean settled) {
        for (int i = 0; i < grants.size(); i++) {
            Allowance allowance = draft.claimants.get(i);
            enforce(allowance, allowance.accept(draft.claims.get(i), grants.get(i), settled));
        }
    }

    @GuardedBy(HELD)
    void stopGrowing() {
        for (Allowance each : List.copyOf(all.values())) {
            enforce(each, each.stopGrowing());
        }
    }

    /** Gives up every place without a connection, and returns the claims for the rest. */
    @GuardedBy(HELD)
    List<Claim> keepOnlyOpen() {
        List<Claim> stillOpen = new ArrayList<>();
        for (Allowance each : List.copyOf(all.values())) {
            int open = engine.openUnder(each.node, each.user);
            each.keepOnly(open);
            enforce(each, true);
            if (open > 0) {
                stillOpen.add(each.claim(open, 0, 0, true));
            }
        }
        return stillOpen;
    }

    @GuardedBy(HELD)
    private void enforce(Allowance allowance, boolean changed) {
        if (changed) {
            engine.refresh(allowance.node, allowance.user);
        }
    }

    @GuardedBy(HELD)
    Map<String, LimiterSnapshot.Total> totals() {
        Map<String, LimiterSnapshot.Total> nodes = new TreeMap<>();
        Map<String, Integer> users = new TreeMap<>();
        for (Allowance each : List.copyOf(all.values())) {
            int open = engine.openUnder(each.node, each.user);
            int total = Math.max(each.totalOpen, open);
            if (each.user != null) {
                users.put(each.user, total);
            } else {
                nodes.put(
                        each.node,
                        new LimiterSnapshot.Total(
                                total, each.binds ? each.places : open, Collections.unmodifiableMap(users)));
                users = new TreeMap<>();
            }
        }
        return Collections.unmodifiableMap(nodes);
    }
}
