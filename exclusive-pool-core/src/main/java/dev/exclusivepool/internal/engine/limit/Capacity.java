package dev.exclusivepool.internal.engine.limit;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.Caps;
import dev.exclusivepool.PoolStatistics.Bottleneck;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.WorkList;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Every count under the pools' maximums and the caps. Only this class writes them. */
public final class Capacity {
    public static final int UNBOUNDED = Integer.MAX_VALUE;

    /** Whom the connections that watch a node are counted for. No user has this name, since names are stripped. */
    public static final String MONITORS = " (monitor)";

    /** What one pool says of a user. */
    public record Terms(@Nullable Integer cap, boolean sharesLogin) {}

    /** One pool's terms by the user's name, or null if it has no such user. */
    public interface TermsByUser {
        @Nullable
        Terms of(String user);
    }

    private final EngineLock lock;
    public volatile CapSource source = CapSource.LOCAL;
    public volatile Caps caps;

    @GuardedBy(HELD)
    private final Map<String, Limit> nodes = new TreeMap<>();

    @GuardedBy(HELD)
    private final Set<Place> places = new LinkedHashSet<>();

    @GuardedBy(HELD)
    private final WorkList<Limit> changed = new WorkList<>();

    public Capacity(EngineLock lock, Caps caps) {
        this.lock = lock;
        this.caps = caps;
    }

    @GuardedBy(HELD)
    public void apply(Caps caps) {
        this.caps = caps;
        for (Limit node : nodes.values()) {
            refresh(node);
            node.users().forEach(this::refresh);
        }
    }

    /** Asks the source again what the limit allows. */
    @GuardedBy(HELD)
    public void refresh(Limit limit) {
        limit.cap = limit.user == null ? nodeCap(limit.name) : userCap(limit.name, limit.ownCap);
        limit.granted = limit.perInstance ? limit.cap : source.places(limit.node, limit.user, limit.cap, limit.open);
        touch(limit);
    }

    public int nodeCap(String node) {
        return caps.enabled() ? caps.forNode(node) : UNBOUNDED;
    }

    /** The limiter's cap for this very name comes first, so that an operator can overrule a profile. */
    public int userCap(String user, @Nullable Integer ownCap) {
        if (ownCap != null && !(caps.enabled() && caps.userCaps().containsKey(user))) {
            return ownCap;
        }
        return caps.enabled() ? caps.forUser(user) : UNBOUNDED;
    }

    public static Limit newMaximum() {
        return new Limit(Bottleneck.POOL_MAXIMUM, "", null, null);
    }

    @GuardedBy(HELD)
    public void setMaximum(Limit maximum, int size) {
        maximum.cap = size;
        maximum.granted = size;
        touch(maximum);
    }

    @GuardedBy(HELD)
    public Collection<Limit> nodes() {
        return nodes.values();
    }

    @GuardedBy(HELD)
    @Nullable
    public Limit node(String name) {
        return nodes.get(name);
    }

    /** The limit stays until it has been released, and its last connection has closed. */
    @GuardedBy(HELD)
    public Limit retainNode(String name, TermsByUser pool) {
        Limit node = nodes.computeIfAbsent(name, key -> new Limit(Bottleneck.NODE_CAP, key, null, null));
        node.pools.add(pool);
        refresh(node);
        return node;
    }

    @GuardedBy(HELD)
    public void releaseNode(Limit node, TermsByUser pool) {
        node.pools.remove(pool);
        forgetIfUnused(node);
    }

    /**
     * The user's limit on the node, with the lowest cap that the node's pools give the user now. For a user who has no
     * place there, a blank one that is not kept.
     */
    @GuardedBy(HELD)
    public Limit user(Limit node, String user) {
        Integer ownCap = null;
        boolean isTenant = false;
        boolean hasOwnLogin = false;
        for (TermsByUser pool : node.pools) {
            Terms terms = pool.of(user);
            isTenant |= terms != null && terms.sharesLogin;
            hasOwnLogin |= terms != null && !terms.sharesLogin;
            Integer cap = terms == null ? null : terms.cap;
            ownCap = cap != null && (ownCap == null || cap < ownCap) ? cap : ownCap;
        }
        // To ask a store each time that a connection passes to another tenant would make every borrow wait for it.
        boolean perInstance = isTenant && !hasOwnLogin;
        Limit limit = node.users.get(user);
        if (limit == null) {
            limit = new Limit(Bottleneck.USER_CAP, node.node, user, node);
            limit.ownCap = ownCap;
            limit.cap = userCap(user, ownCap);
            limit.perInstance = perInstance;
            limit.granted = perInstance ? limit.cap : source.places(node.node, user, limit.cap, 0);
        } else if (!Objects.equals(limit.ownCap, ownCap) || limit.perInstance != perInstance) {
            limit.perInstance = perInstance;
            limit.ownCap = ownCap;
            refresh(limit);
        }
        return limit;
    }

    /** Holds a place, even above a limit. Its login may start only when every limit has room for it. */
    @GuardedBy(HELD)
    public Place reserve(Limit user, @Nullable Limit maximum) {
        Place place = new Place(user, maximum);
        places.add(place);
        count(place, 1);
        return place;
    }

    /** A place for a short-lived second connection. It is open but not held, so a login that needs it just waits. */
    @GuardedBy(HELD)
    @Nullable
    public Place openSpare(Place beside) {
        if (!(beside.open && beside.user.mayOpen() && beside.node.mayOpen())) {
            return null;
        }
        Place spare = reserve(beside.user, null);
        change(spare, false, true, null);
        return spare;
    }

    @GuardedBy(HELD)
    public void open(Place place) {
        change(place, true, true, place.maximum);
    }

    /** The place now belongs to whoever is next, but counts as open until it is {@link #free}. */
    @GuardedBy(HELD)
    public void letGo(Place place) {
        change(place, false, place.open, place.maximum);
    }

    @GuardedBy(HELD)
    public void free(Place place) {
        change(place, false, false, place.maximum);
        places.remove(place);
        forgetIfUnused(place.user);
        forgetIfUnused(place.node);
    }

    /** Starts or, with null, stops counting the place under a pool's maximum. */
    @GuardedBy(HELD)
    public void countUnder(Place place, @Nullable Limit maximum) {
        change(place, place.held, place.open, maximum);
    }

    @GuardedBy(HELD)
    public void setReserved(Place place, boolean reserved) {
        if (place.reserved != reserved) {
            count(place, -1);
            place.reserved = reserved;
            count(place, 1);
        }
    }

    /** From now on, one place under the limit and under each of its users' is for nested borrows. Returns whether that is new. */
    @GuardedBy(HELD)
    public boolean keepReserve(Limit limit) {
        boolean first = !limit.keepsReserve;
        if (first) {
            limit.keepsReserve = true;
            touch(limit);
            limit.users().forEach(this::touch);
            source.needsChanged();
        }
        return first;
    }

    /** Counts the place for another user of the same node. */
    @GuardedBy(HELD)
    public void transfer(Place place, Limit user) {
        Limit former = place.user;
        add(former, place, -1);
        place.user = user;
        add(user, place, 1);
        forgetIfUnused(former);
    }

    @GuardedBy(HELD)
    private void change(Place place, boolean held, boolean open, @Nullable Limit maximum) {
        count(place, -1);
        place.held = held;
        place.open = open;
        place.maximum = maximum;
        count(place, 1);
    }

    @GuardedBy(HELD)
    private void count(Place place, int sign) {
        add(place.user, place, sign);
        add(place.node, place, sign);
        if (place.maximum != null) {
            add(place.maximum, place, sign);
        }
    }

    @GuardedBy(HELD)
    private void add(Limit limit, Place place, int sign) {
        limit.held += place.held ? sign : 0;
        limit.open += place.open ? sign : 0;
        limit.peak = Math.max(limit.peak, limit.open);
        limit.reserved += place.held && place.reserved ? sign : 0;
        if (limit.parent != null && sign > 0) {
            limit.parent.users.putIfAbsent(limit.name, limit);
        }
        touch(limit);
        source.needsChanged();
    }

    @GuardedBy(HELD)
    private void forgetIfUnused(Limit limit) {
        if (limit.held > 0 || limit.open > 0) {
            return;
        }
        if (limit.parent == null && limit.pools.isEmpty()) {
            nodes.remove(limit.name, limit);
            source.needsChanged();
        } else if (limit.parent != null && !limit.room.wasFullLately(lock.now())) {
            limit.parent.users.remove(limit.name, limit);
        }
    }

    /** The server has refused the place's login, so what is held besides is all that there is. */
    @GuardedBy(HELD)
    @SuppressWarnings("GuardedBy") // the timers take the lock
    public void serverFull(Place place, boolean forUser, Throwable error) {
        Limit limit = forUser ? place.user : place.node;

        long retryAt = limit.room.refused(error, limit.held - 1, lock.now());
        if (retryAt != Scheduler.NEVER) {
            lock.at(retryAt, () -> {
                limit.room.tryForMore();
                touch(limit);
            });
            lock.at(retryAt + ServerRoom.RETRY_WINDOW, () -> forgetIfUnused(limit));
        }
    }

    @GuardedBy(HELD)
    public void loggedIn(Place place) {
        for (Limit limit : List.of(place.user, place.node)) {
            limit.loggedInAt = lock.now();
            limit.room.loggedIn(limit.held);
            touch(limit);
        }
    }

    /** Something has changed that may let a waiter under this limit go on. */
    @GuardedBy(HELD)
    public void touch(Limit limit) {
        changed.add(limit);
    }

    @GuardedBy(HELD)
    @Nullable
    public Limit takeChanged() {
        return changed.poll();
    }

    /** Counts everything again. Places that no slot has any more, other than spare ones, are dropped. */
    @GuardedBy(HELD)
    public void recount(Set<Place> ofSlots, Collection<Limit> maximums) {
        List<Limit> all = new ArrayList<>(maximums);
        for (Limit node : nodes.values()) {
            all.add(node);
            all.addAll(node.users());
        }
        for (Limit limit : all) {
            limit.held = 0;
            limit.open = 0;
            limit.reserved = 0;
            touch(limit);
        }
        for (Place place : List.copyOf(places)) {
            if (ofSlots.contains(place) || (place.open && !place.held && place.maximum == null)) {
                count(place, 1);
            } else {
                places.remove(place);
            }
        }
    }

    /**
     * One bound on connections: a pool's maximum, a node's cap, or a user's cap on a node. It has two counts: whom the places
     * belong to, which changes the moment that a move is decided, and what the server may see.
     */
    public static final class Limit extends WorkList.Item {
        public final Bottleneck kind;
        public final String node;
        public final @Nullable String user;
        /** The node's limit, if this is a user's. */
        public final @Nullable Limit parent;

        private final String name;
        /** Of a node. */
        @GuardedBy(HELD)
        private final Map<String, Limit> users = new LinkedHashMap<>();

        @GuardedBy(HELD)
        public final ServerRoom room = new ServerRoom();
        /** Over all instances. */
        @GuardedBy(HELD)
        public int cap = UNBOUNDED;
        /** This instance's part of the cap. */
        @GuardedBy(HELD)
        public int granted = UNBOUNDED;

        /** A tenant's cap, which is not divided between instances. */
        @GuardedBy(HELD)
        public boolean perInstance;

        @GuardedBy(HELD)
        private boolean keepsReserve;

        /** The places that only nested borrows may use. */
        @GuardedBy(HELD)
        private int reserved;

        @GuardedBy(HELD)
        public int held;

        @GuardedBy(HELD)
        public int open;

        @GuardedBy(HELD)
        public int peak;

        /** Of a node: those that have it. */
        @GuardedBy(HELD)
        private final List<TermsByUser> pools = new ArrayList<>(0);

        /** When any pool last logged in under it. */
        @GuardedBy(HELD)
        public long loggedInAt = -1;

        @GuardedBy(HELD)
        @Nullable
        Integer ownCap;

        private Limit(Bottleneck kind, String node, @Nullable String user, @Nullable Limit parent) {
            this.kind = kind;
            this.node = node;
            this.user = user;
            this.parent = parent;
            this.name = user == null ? node : user;
        }

        /** What is granted, less the place that must stay empty while none is reserved. */
        @GuardedBy(HELD)
        public int allowed() {
            return reserved == 0 && keepsReserve() ? granted - 1 : granted;
        }

        /** Whether one place under it is for nested borrows. A user's cap does as its node's. */
        @GuardedBy(HELD)
        public boolean keepsReserve() {
            return (parent == null ? keepsReserve : parent.keepsReserve) && hasSeveralPlaces();
        }

        /** For work, that is. To reserve the only one would shut out all first borrows. */
        @GuardedBy(HELD)
        private boolean hasSeveralPlaces() {
            Limit monitors = users.get(MONITORS);
            return granted - (monitors == null ? 0 : monitors.held) > 1;
        }

        /** Whether not even a nested borrow could have another place. */
        @GuardedBy(HELD)
        public boolean isExhausted() {
            return held >= Math.min(granted, room.ceiling);
        }

        @GuardedBy(HELD)
        public Collection<Limit> users() {
            return users.values();
        }

        @GuardedBy(HELD)
        public boolean isFull() {
            return held >= Math.min(allowed(), room.ceiling);
        }

        @GuardedBy(HELD)
        public boolean isOver() {
            return held > allowed();
        }

        @GuardedBy(HELD)
        public boolean mayOpen() {
            return open < Math.min(granted, room.ceiling);
        }
    }

    /** One connection's worth of room. */
    public static final class Place {
        public final Limit node;

        @GuardedBy(HELD)
        public Limit user;
        /** Null while it hangs on, or probes, a failing node: that must not use up room that other nodes could use. */
        @GuardedBy(HELD)
        private @Nullable Limit maximum;

        @GuardedBy(HELD)
        public boolean held = true;

        @GuardedBy(HELD)
        private boolean reserved;

        @GuardedBy(HELD)
        private boolean open;

        private Place(Limit user, @Nullable Limit maximum) {
            this.node = requireNonNull(user.parent);
            this.user = user;
            this.maximum = maximum;
        }

        @GuardedBy(HELD)
        public boolean isInPool() {
            return maximum != null;
        }

        @GuardedBy(HELD)
        public boolean isUnder(Limit limit) {
            return limit == user || limit == node || limit == maximum;
        }

        @GuardedBy(HELD)
        public boolean isOver() {
            return isOverCap() || (maximum != null && maximum.isOver());
        }

        @GuardedBy(HELD)
        public boolean mayOpen() {
            return user.mayOpen() && node.mayOpen() && (maximum == null || maximum.mayOpen());
        }

        @GuardedBy(HELD)
        public boolean mayBeReserved() {
            return user.hasSeveralPlaces() && node.hasSeveralPlaces() && maximum != null && maximum.hasSeveralPlaces();
        }

        @GuardedBy(HELD)
        public boolean isOverCap() {
            return user.isOver() || node.isOver();
        }
    }
}
