package dev.exclusivepool.internal.engine.match;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.Caps;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.model.Destination;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.node.Duties;
import dev.exclusivepool.internal.node.NodeLayout;
import dev.exclusivepool.internal.node.NodePolicy;
import dev.exclusivepool.internal.node.ReadTarget;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One pool's nodes, and the groups that its policy makes of them. */
public final class PoolNodes {
    /** {@code forBegun}: like {@code pinned}, but work that has begun may finish while the node is drained. */
    public record Entry(PoolNode node, NodeGroup pinned, NodeGroup forBegun) {}

    public final NodePolicy policy;
    public final NodeGroup unpinned = new NodeGroup(null);
    public final NodeGroup reads = new NodeGroup(null);

    private final Engine engine;
    private final Pool pool;
    private final Capacity.TermsByUser terms;
    /** Both are replaced, never changed, so that routes are resolved without the lock. */
    private volatile Map<String, Entry> entries = Map.of();
    /** For each standby: itself while it takes reads, and otherwise the primary. */
    private volatile Map<String, NodeGroup> standbyOrPrimary = Map.of();

    private volatile Set<String> watched = Set.of();
    /** Until then, {@link #reads} is empty and costs nothing. */
    private volatile boolean hadStandby;

    @GuardedBy(HELD)
    public NodeLayout layout = new NodeLayout(List.of(), List.of(), List.of());

    /** As it was before an operator added or removed a node. */
    @GuardedBy(HELD)
    private NodeLayout configured = layout;

    @GuardedBy(HELD)
    private @Nullable Duties duties;
    /** Nodes that the pool has only while one of their users is about, with the number of those. */
    @GuardedBy(HELD)
    private final Map<String, Integer> residents = new HashMap<>();

    public PoolNodes(Engine engine, Pool pool, NodePolicy policy, Capacity.TermsByUser terms) {
        this.engine = engine;
        this.pool = pool;
        this.policy = policy;
        this.terms = terms;
    }

    public Set<String> names() {
        return entries.keySet();
    }

    public Collection<Entry> entries() {
        return entries.values();
    }

    @Nullable
    public Entry find(String name) {
        return entries.get(name);
    }

    public NodeGroup groupFor(ReadTarget target) {
        String node = target.node();
        return !target.standby()
                ? unpinned
                : node == null ? (hadStandby ? reads : unpinned) : standbyOrPrimary.getOrDefault(node, unpinned);
    }

    /** The group that the destination asked for, or the primary's if that was a standby which has been removed since. */
    public NodeGroup groupOf(Destination to) {
        return to.group.removed && to.group.pinnedTo == null ? unpinned : to.group;
    }

    /** Whether work without a node may run there, now or after a failover. */
    @GuardedBy(HELD)
    public boolean servesUnpinned(PoolNode node) {
        return unpinned.contains(node)
                || node.watched
                || layout.own().contains(node.name())
                || layout.sites().contains(node.name());
    }

    /** Throws an IllegalArgumentException if the caps leave a watched node no place besides its monitor's. */
    public void requireRoomToWatch(Caps caps) {
        watched.forEach(name -> requireRoomToWatch(name, caps));
    }

    /** Likewise for one node, which the pool need not have yet. */
    public void requireRoomToWatch(String name, Caps caps) {
        if (!watched.isEmpty() && !pool.isShutdown() && caps.enabled() && caps.forNode(name) < 2) {
            throw new IllegalArgumentException("Pool '" + pool.name() + "' keeps one connection on " + name
                    + " to watch its role, so that node's cap must be at least 2");
        }
    }

    /** The names are canonical. Nodes that the pool already has stay routable. */
    @GuardedBy(HELD)
    public void use(NodeLayout layout, List<String> others) {
        configured = layout;
        change(layout, others);
    }

    /** Adds a node as if it had been listed. One that was a site, or the default node, comes back as the last site. */
    @GuardedBy(HELD)
    public void admit(String name) {
        boolean wasSite = configured.sites().contains(name);
        boolean listed = !wasSite || configured.listed().contains(name);
        List<String> own =
                with(layout.own(), name, listed && pool.settings.nodes().loadBalance());
        boolean site = wasSite || (configured.own().contains(name) && !own.contains(name));
        change(new NodeLayout(own, with(layout.sites(), name, site), with(layout.listed(), name, listed)), List.of());
    }

    private static List<String> with(List<String> names, String name, boolean wanted) {
        return wanted
                ? Stream.concat(names.stream(), Stream.of(name)).distinct().toList()
                : names;
    }

    @GuardedBy(HELD)
    private void change(NodeLayout layout, List<String> others) {
        this.layout = layout;
        List<String> all = Stream.of(layout.own(), layout.listed(), others, layout.sites())
                .flatMap(List::stream)
                .toList();
        all.forEach(residents::remove);
        add(all);
    }

    @GuardedBy(HELD)
    private void add(List<String> names) {
        Map<String, Entry> all = new LinkedHashMap<>(entries);
        for (String name : names) {
            all.computeIfAbsent(
                    name,
                    key -> new Entry(
                            new PoolNode(engine.capacity.retainNode(key, terms)),
                            new NodeGroup(key),
                            new NodeGroup(key)));
        }
        entries = Collections.unmodifiableMap(all);
        listChanged();
    }

    @GuardedBy(HELD)
    private void listChanged() {
        Set<String> sized = new LinkedHashSet<>(names());
        layout.sites().forEach(sized::remove);
        sized.addAll(layout.listed());
        pool.noteNodes(entries.size(), List.copyOf(sized));
        pool.applySizes(engine.capacity);
        duties = null;
        decide();
    }

    /** The group of a user's only node, which the pool gets if it does not have it. */
    @GuardedBy(HELD)
    public NodeGroup moveIn(String name) {
        if (find(name) == null) {
            residents.put(name, 0);
            add(List.of(name));
        }
        residents.computeIfPresent(name, (key, count) -> count + 1);
        return requireNonNull(find(name)).pinned;
    }

    @GuardedBy(HELD)
    public void moveOut(NodeGroup home) {
        if (!home.removed) {
            residents.computeIfPresent(requireNonNull(home.pinnedTo), (key, count) -> count - 1);
        }
    }

    @GuardedBy(HELD)
    public void forgetDeserted() {
        for (String name : List.copyOf(residents.keySet())) {
            Entry entry = requireNonNull(find(name));
            if (residents.getOrDefault(name, 0) == 0 && entry.node.slots == 0 && !entry.node.drained) {
                remove(entry);
            }
        }
    }

    @GuardedBy(HELD)
    public void drain(Entry entry, boolean drained) {
        entry.node.drained = drained;
        duties = null;
        decide();
        for (Slot slot : drained ? List.copyOf(engine.slots.on(entry.node.limit)) : List.<Slot>of()) {
            if (slot.node == entry.node) {
                engine.slots.retire(slot, CloseReason.NODE_OUT);
            }
        }
    }

    @GuardedBy(HELD)
    public void remove(Entry entry) {
        String name = entry.node.name();
        List<String> own = without(layout.own(), name);
        if (own.isEmpty()) {
            // Another node takes over only if it could have served anyway: the listed ones may be shards.
            List<String> able = new ArrayList<>(
                    unpinned.nodes().stream().map(PoolNode::name).toList());
            able.addAll(layout.sites());
            for (Entry other : entries()) {
                if (other.node.watched) {
                    able.add(other.node.name());
                }
            }
            own = able.stream().filter(each -> !each.equals(name)).limit(1).toList();
        }
        if (own.isEmpty()) {
            throw new IllegalArgumentException(
                    "Pool '" + pool.name() + "' has no node but " + name + " for work that names none");
        }
        boolean primary = policy.roleOf(name) == NodeStatus.Role.PRIMARY;
        drain(entry, true);
        // Nobody will ask it again, so its holders could go on writing after a promotion.
        entry.node.setDuty(primary, false);
        entry.pinned.markRemoved();
        entry.forBegun.markRemoved();
        assign(entry.forBegun, List.of(), "");
        forgetStandby(name);
        Failure gone =
                new Failure(Reason.UNKNOWN_ROUTE, "Pool '" + pool.name() + "' no longer has the node " + name, null);
        for (RouteQueue queue : List.copyOf(engine.queues.of(pool))) {
            if (queue.group.removed) {
                engine.queues.refuseAll(queue, gone);
            }
        }
        Map<String, Entry> rest = new LinkedHashMap<>(entries);
        rest.remove(name);
        entries = Collections.unmodifiableMap(rest);
        residents.remove(name);
        layout = new NodeLayout(own, without(layout.sites(), name), without(layout.listed(), name));
        engine.capacity.releaseNode(entry.node.limit, terms);
        listChanged();
    }

    @GuardedBy(HELD)
    private void forgetStandby(String name) {
        Map<String, NodeGroup> rest = new HashMap<>(standbyOrPrimary);
        NodeGroup group = rest.remove(name);
        if (group != null) {
            standbyOrPrimary = rest;
            group.markRemoved();
            for (RouteQueue queue : List.copyOf(engine.queues.of(pool))) {
                for (Waiter waiter : queue.group == group ? queue.waiters() : List.<Waiter>of()) {
                    engine.queues.move(waiter, queue, unpinned);
                }
            }
            assign(group, List.of(), "");
        }
    }

    private static List<String> without(List<String> names, String name) {
        return names.stream().filter(each -> !each.equals(name)).toList();
    }

    /** Asks the policy, and makes waiters and holders follow its answer. */
    @SuppressWarnings("GuardedBy") // the policy calls back at once, under the lock
    @GuardedBy(HELD)
    public void decide() {
        if (pool.stage == Pool.Stage.CLOSED) {
            return;
        }
        Duties decided = policy.decide(layout, name -> {
            Entry entry = find(name);
            return entry == null || entry.node.isDown() || entry.node.drained;
        });
        if (!decided.equals(duties)) {
            follow(decided);
            duties = decided;
        }
    }

    @GuardedBy(HELD)
    private void follow(Duties decided) {
        watched = decided.watched();
        for (Entry entry : entries()) {
            PoolNode node = entry.node;
            node.setDuty(
                    decided.fenced().contains(node.name()), decided.watched().contains(node.name()));
            String why = node.drained
                    ? node.name() + " is drained"
                    : node.fenced ? node.name() + " has been replaced as the primary" : "";
            assign(entry.pinned, usable(List.of(node.name())), why);
            assign(entry.forBegun, node.fenced ? List.of() : List.of(node), why);
        }
        List<PoolNode> writers = usable(decided.unpinned());
        List<PoolNode> readers = usable(decided.reads());
        assign(unpinned, writers, decided.whyNone());
        assign(reads, readers.isEmpty() && hadStandby ? writers : readers, decided.whyNone());
        Map<String, NodeGroup> standbys = new HashMap<>(standbyOrPrimary);
        readers.forEach(node -> standbys.computeIfAbsent(node.name(), name -> new NodeGroup(null)));
        standbys.forEach((name, group) -> assign(
                group,
                decided.reads().contains(name) && !usable(List.of(name)).isEmpty() ? usable(List.of(name)) : writers,
                decided.whyNone()));
        standbyOrPrimary = standbys;
        hadStandby |= !readers.isEmpty();
        // After the groups have changed: a borrower takes a slot first, and then looks at its group again.
        for (Slot slot : List.copyOf(engine.slots.of(pool))) {
            if (slot.node.fenced) {
                String message = "Pool '" + pool.name() + "' ended the work, because " + slot.node()
                        + (find(slot.node()) == null ? " has been removed" : " has been replaced as the primary");
                engine.slots.revoke(
                        slot, slot.loanId(), CloseReason.NODE_OUT, new Failure(Reason.TASK_FAILED, message, null));
            }
        }
        engine.queues.touchAll(pool);
        engine.agenda.toRefill.add(pool);
    }

    @GuardedBy(HELD)
    private List<PoolNode> usable(List<String> names) {
        List<PoolNode> usable = new ArrayList<>();
        for (String name : names) {
            Entry entry = find(name);
            if (entry != null && !entry.node.drained && !entry.node.fenced) {
                usable.add(entry.node);
            }
        }
        return usable;
    }

    @GuardedBy(HELD)
    private void assign(NodeGroup group, List<PoolNode> nodes, String whyEmpty) {
        group.whyEmpty = whyEmpty;
        if (engine.placement.assign(group, nodes)) {
            engine.order.unsettle(group);
        }
    }

    /** The pool has closed. */
    @GuardedBy(HELD)
    public void release() {
        for (NodeGroup group : Stream.concat(Stream.of(unpinned, reads), standbyOrPrimary.values().stream())
                .toList()) {
            assign(group, List.of(), "");
        }
        for (Entry entry : entries()) {
            assign(entry.pinned, List.of(), "");
            assign(entry.forBegun, List.of(), "");
            engine.capacity.releaseNode(entry.node.limit, terms);
        }
    }
}
