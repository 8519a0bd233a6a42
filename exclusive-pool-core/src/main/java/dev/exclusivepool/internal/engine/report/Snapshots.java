package dev.exclusivepool.internal.engine.report;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.LimiterSnapshot;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolObserver;
import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.PoolSnapshot.Counts;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.life.PoolParts;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.match.Diagnosis;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.runtime.Text;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Reads the engine's state into the public records. Each slot is read once (promise 7). */
public final class Snapshots {
    private static final Counts ACTIVE = new Counts(1, 0, 0);
    private static final Counts IDLE = new Counts(0, 1, 0);

    /** What is known of a holder under the lock. Its session is asked afterwards. */
    private record HolderFacts(
            Slot slot,
            long id,
            String user,
            @Nullable Thread thread,
            long heldFor,
            PoolObserver.@Nullable Loan observed) {
        PoolSnapshot.Holder toHolder() {
            String statement = slot.session().lastStatement();
            Session.HolderState state = slot.session().holderState();
            String pinnedBy = slot.session().pinnedBy();
            // By now the connection may have passed to someone else, whose statement this is not to be shown for.
            boolean current = slot.loanId() == id;
            return new PoolSnapshot.Holder(
                    id,
                    user,
                    slot.node(),
                    thread == null ? "(being handed over)" : Text.nameOf(thread),
                    Duration.ofNanos(thread == null ? 0 : heldFor),
                    current ? statement : null,
                    slot.session().serverSession(),
                    observed == null ? null : observed.traceId(),
                    state,
                    current ? pinnedBy : null,
                    observed == null ? null : observed.request());
        }
    }

    private final Engine engine;

    public Snapshots(Engine engine) {
        this.engine = engine;
    }

    @GuardedBy(HELD)
    public Counts counts(Pool pool) {
        Counts total = new Counts(0, 0, pool.waiting);
        for (Slot slot : engine.slots.of(pool)) {
            total = isShown(slot) ? total.plus(slot.isActive() ? ACTIVE : IDLE) : total;
        }
        return total;
    }

    @GuardedBy(HELD)
    private boolean isShown(Slot slot) {
        return slot.isEstablished() && slot.place.isInPool();
    }

    /** Returns the second half of the work, which must run without the lock. */
    @GuardedBy(HELD)
    public Supplier<PoolSnapshot> ofPool(PoolParts parts) {
        Pool pool = parts.pool;
        Counts total = new Counts(0, 0, pool.waiting);
        Map<String, Counts> users = new TreeMap<>();
        Map<String, Counts> nodes = new TreeMap<>();
        List<HolderFacts> holders = new ArrayList<>();
        List<PoolSnapshot.Queue> queues = new ArrayList<>();
        parts.nodes.names().forEach(node -> nodes.put(node, Counts.NONE));
        for (Slot slot : engine.slots.of(pool)) {
            if (isShown(slot)) {
                boolean active = slot.isActive();
                Counts one = active ? ACTIVE : IDLE;
                total = total.plus(one);
                users.merge(slot.user(), one, Counts::plus);
                nodes.merge(slot.node(), one, Counts::plus);
                if (active) {
                    holders.add(new HolderFacts(
                            slot,
                            slot.loanId(),
                            slot.user(),
                            slot.holder(),
                            engine.lock.now() - slot.lentAt,
                            slot.observed));
                }
            }
        }
        for (RouteQueue queue : engine.queues.of(pool)) {
            Diagnosis.Finding finding = parts.diagnosis.examine(queue);
            PoolNode where = finding.node();
            queues.add(new PoolSnapshot.Queue(
                    queue.user.name,
                    where == null ? queue.group.describe() : where.name(),
                    queue.size,
                    finding.bottleneck()));
            users.merge(queue.user.name, new Counts(0, 0, queue.size), Counts::plus);
            spread(queue).forEach((node, waiting) -> nodes.merge(node.name(), new Counts(0, 0, waiting), Counts::plus));
        }
        queues.sort(Comparator.comparingInt(PoolSnapshot.Queue::waiting).reversed());
        Counts all = total;
        int minimum = pool.minimum;
        int maximum = pool.maximum.cap;
        Duration idleTimeout = pool.idleTimeout;
        return () -> new PoolSnapshot(
                all,
                minimum,
                maximum,
                idleTimeout,
                Collections.unmodifiableMap(users),
                Collections.unmodifiableMap(nodes),
                List.copyOf(queues),
                holders.stream()
                        .map(HolderFacts::toHolder)
                        .sorted(Comparator.comparing(PoolSnapshot.Holder::heldFor)
                                .reversed())
                        .toList());
    }

    /** Waiters with a choice of nodes are dealt out among those, so that each is counted once. */
    private static Map<PoolNode, Integer> spread(RouteQueue queue) {
        List<PoolNode> nodes = queue.group.nodes();
        Map<PoolNode, Integer> waiting = new HashMap<>();
        for (int i = 0; i < Math.min(nodes.size(), queue.size); i++) {
            waiting.put(
                    nodes.get(Math.floorMod(queue.user.name.hashCode() + (long) i, nodes.size())),
                    (queue.size - i + nodes.size() - 1) / nodes.size());
        }
        return waiting;
    }

    @GuardedBy(HELD)
    public LimiterSnapshot ofLimiter(Collection<PoolParts> pools) {
        Capacity capacity = engine.capacity;
        Map<Limit, Map<String, LimiterSnapshot.User>> users = new HashMap<>();
        for (Limit node : capacity.nodes()) {
            for (Limit user : node.users()) {
                if (user.open + user.held > 0) {
                    add(users, user, user.open, 0, 0);
                }
            }
            for (Slot slot : engine.slots.on(node)) {
                if (slot.phase == Slot.Phase.OPENING) {
                    add(users, slot.place.user, 0, 1, 0);
                }
            }
        }
        for (PoolParts parts : pools) {
            for (RouteQueue queue : engine.queues.of(parts.pool)) {
                spread(queue)
                        .forEach((node, waiting) ->
                                add(users, engine.placement.limitOf(queue.user, node), 0, 0, waiting));
            }
        }
        Map<String, LimiterSnapshot.Node> nodes = new LinkedHashMap<>();
        for (Limit node : capacity.nodes()) {
            Map<String, LimiterSnapshot.User> there = users.getOrDefault(node, Map.of());
            nodes.put(
                    node.node,
                    new LimiterSnapshot.Node(
                            node.open,
                            there.values().stream()
                                    .mapToInt(LimiterSnapshot.User::opening)
                                    .sum(),
                            node.peak,
                            there.values().stream()
                                    .mapToInt(LimiterSnapshot.User::waiting)
                                    .sum(),
                            Collections.unmodifiableMap(there)));
        }
        return new LimiterSnapshot(capacity.caps, Collections.unmodifiableMap(nodes), capacity.source.snapshot());
    }

    @GuardedBy(HELD)
    private void add(
            Map<Limit, Map<String, LimiterSnapshot.User>> users, Limit user, int open, int opening, int waiting) {
        String name = requireNonNull(user.user);
        int cap = user.cap == Capacity.UNBOUNDED ? engine.capacity.caps.forUser(name) : user.cap;
        users.computeIfAbsent(requireNonNull(user.parent), node -> new TreeMap<>())
                .merge(
                        name,
                        new LimiterSnapshot.User(open, opening, waiting, cap),
                        (a, b) -> new LimiterSnapshot.User(
                                a.open() + b.open(), a.opening() + b.opening(), a.waiting() + b.waiting(), cap));
    }

    /** Nodes among {@code unanswered} were asked and have not replied. */
    @GuardedBy(HELD)
    public Map<String, NodeStatus> ofNodes(PoolParts parts, Collection<PoolNode> unanswered) {
        PoolNodes nodes = parts.nodes;
        Set<PoolNode> silent = Set.copyOf(unanswered);
        Map<String, NodeStatus> all = new LinkedHashMap<>();
        for (PoolNodes.Entry entry : nodes.entries()) {
            PoolNode node = entry.node();
            NodeStatus.State state = silent.contains(node) && !node.isDown() ? NodeStatus.State.SLOW : node.state();
            // Only work wakes the pool to try again, and a failing health check would keep all work away.
            boolean stale = state != NodeStatus.State.UP && state != NodeStatus.State.FULL && !parts.pool.isAwake();
            all.put(
                    node.name(),
                    new NodeStatus(
                            stale ? NodeStatus.State.UNKNOWN : state,
                            nodes.servesUnpinned(node),
                            node.lastError() == null ? null : Text.oneLine(node.lastError()),
                            node.drained,
                            nodes.policy.roleOf(node.name()),
                            nodes.policy.lagOf(node.name())));
        }
        return Collections.unmodifiableMap(all);
    }
}
