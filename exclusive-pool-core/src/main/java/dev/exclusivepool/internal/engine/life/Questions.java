package dev.exclusivepool.internal.engine.life;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.SlotRecord;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Job;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.Text;
import dev.exclusivepool.internal.engine.user.UserLookUps;
import dev.exclusivepool.internal.node.NodeAccess;
import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Puts the pool's own questions to its nodes, each node's over one connection that is never lent. On a node that the policy
 * watches, the connection is kept, so that no amount of work can leave the pool blind. Elsewhere it is closed after the answer.
 */
public final class Questions implements NodeAccess {
    /** How long a question waits for a place, and how long a monitor that has given its place up leaves it to the work. */
    private static final long PATIENCE = SECONDS.toNanos(1);

    private record Asked<T>(NodeAccess.Question<T> body, CompletableFuture<T> answer, long at) {
        /** Returns the action that hands the answer over. */
        Runnable put(Session<?> session) throws Exception {
            T result = body.ask(session);
            return () -> answer.complete(result);
        }
    }

    /** One node's connection. Once open, its slot stays with the engine, where no waiter or search for idle slots finds it. */
    private static final class Monitor {
        final PoolNodes.Entry entry;
        final PoolNode node;
        final Queue<Asked<?>> asked = new ArrayDeque<>(2);

        @Nullable
        Slot slot;

        /** When the question was put that the connection is busy with. */
        long busySince = Scheduler.NEVER;

        boolean overdue;
        long yieldsUntil;

        Monitor(PoolNodes.Entry entry) {
            this.entry = entry;
            this.node = entry.node();
        }
    }

    private final Engine engine;
    private final EngineLock lock;
    private final Pool pool;
    private final PoolNodes nodes;
    private final Replenisher replenisher;
    private final UserLookUps lookUps;

    @GuardedBy(HELD)
    private final Map<PoolNode, Monitor> monitors = new LinkedHashMap<>();

    Questions(Engine engine, Pool pool, PoolNodes nodes, Replenisher replenisher, UserLookUps lookUps) {
        this.engine = engine;
        this.lock = engine.lock;
        this.pool = pool;
        this.nodes = nodes;
        this.replenisher = replenisher;
        this.lookUps = lookUps;
    }

    @Override
    @SuppressWarnings("GuardedBy") // takes the lock
    public <T> CompletableFuture<T> ask(String node, NodeAccess.Question<T> question) {
        CompletableFuture<T> answer = new CompletableFuture<>();
        lock.run(() -> {
            Asked<T> asked = new Asked<>(question, answer, lock.now());
            PoolNodes.Entry entry = nodes.find(node);
            if (entry == null) {
                fail(asked, notUsing(node));
            } else {
                Monitor monitor = monitors.computeIfAbsent(entry.node(), key -> new Monitor(entry));
                monitor.asked.add(asked);
                review(monitor);
            }
        });
        return answer;
    }

    private Failure notUsing(String node) {
        return new Failure(Reason.SHUT_DOWN, "Pool '" + pool.name() + "' is not using " + node, null);
    }

    /**
     * A login has succeeded. If the node has just come back, its monitor takes a place before the waiters take all.
     *
     * @return whether the slot has become the monitor's
     */
    @GuardedBy(HELD)
    boolean loggedIn(Slot slot) {
        Monitor monitor = monitors.get(slot.node);
        if (monitor == null) {
            return false;
        }
        // A probe's login will do as well.
        boolean adopts = slot == monitor.slot
                || (monitor.slot == null && !slot.place.isInPool() && engine.slots.ownerOf(slot).isProber);
        if (adopts) {
            monitor.slot = slot;
            slot.enter(Slot.Phase.OPEN);
            // A node takes one login at a time until it has answered, so the minimum may have waited for this one.
            engine.agenda.toRefill.add(pool);
            lock.signalProgress();
        }
        review(monitor);
        return adopts;
    }

    @GuardedBy(HELD)
    public boolean lacksPlaceOn(PoolNode node) {
        Monitor monitor = monitors.get(node);
        Slot slot = monitor == null ? null : monitor.slot;
        return node.watched && !node.drained && (slot == null || slot.phase == Slot.Phase.PLANNED);
    }

    @GuardedBy(HELD)
    void reviewAll() {
        for (Monitor monitor : monitors.isEmpty() ? List.<Monitor>of() : List.copyOf(monitors.values())) {
            review(monitor);
        }
    }

    @GuardedBy(HELD)
    private void review(Monitor monitor) {
        PoolNode node = monitor.node;
        boolean inUse = pool.isAwake() && !node.drained && pool.stage != Pool.Stage.CLOSED;
        boolean busy = monitor.busySince != Scheduler.NEVER;
        boolean wanted = inUse && (node.watched || busy || !monitor.asked.isEmpty());
        if (busy && !monitor.overdue && lock.now() - monitor.busySince >= node.patience()) {
            monitor.overdue = true;
            node.checkOverdue(monitor.busySince);
        }
        Slot slot = monitor.slot;
        if (slot != null && slot.phase != Slot.Phase.OPENING && slot.phase != Slot.Phase.CLOSING) {
            boolean yields = !busy && monitor.asked.isEmpty() && !leavesRoom(node, 0);
            monitor.yieldsUntil = yields ? lock.now() + PATIENCE : monitor.yieldsUntil;
            // Nobody asks a node that is down, so a dead connection would keep the place that a probe needs.
            if (!wanted || yields || ((slot.retiring != null || node.isDown()) && !busy)) {
                close(slot);
            }
        }
        // In the same event as the close, or a waiter would get the place.
        if (slot == null || slot.phase == Slot.Phase.CLOSING) {
            slot = wanted ? plan(monitor) : null;
            monitor.slot = slot;
        }
        if (slot != null && slot.phase == Slot.Phase.OPEN) {
            if (!busy && !monitor.asked.isEmpty()) {
                put(monitor, slot, monitor.asked.remove());
            }
            return;
        }
        while (!monitor.asked.isEmpty()) {
            Failure hopeless = inUse ? whyHopeless(monitor, monitor.asked.element()) : notUsing(node.name());
            if (hopeless == null) {
                return;
            }
            fail(monitor.asked.remove(), hopeless);
        }
        if (slot == null && !busy && !(inUse && node.watched)) {
            monitors.remove(node);
        }
    }

    @GuardedBy(HELD)
    private void close(Slot slot) {
        CloseReason retiring = slot.retiring;
        if (slot.phase == Slot.Phase.PLANNED) {
            engine.slots.drop(slot);
        } else {
            engine.slots.close(slot, retiring != null ? retiring : CloseReason.PROBE);
        }
    }

    /** The place is taken even above the node's cap, which then takes one back from the work. */
    @GuardedBy(HELD)
    private @Nullable Slot plan(Monitor monitor) {
        PoolNode node = monitor.node;
        User user = node.isDown() || !node.mayAttempt(lock.now(), true) ? null : replenisher.proberOn(node);
        if (user == null || !engine.placement.mayLogIn(node, user)) {
            return null;
        }
        boolean hasRoom = node.watched
                ? leavesRoom(node, 1) || (!monitor.asked.isEmpty() && lock.now() >= monitor.yieldsUntil)
                : !engine.placement.limitOf(user, node).isFull();
        return hasRoom && engine.agenda.requestCredentials(user, lock.now())
                ? engine.slots.plan(user, monitor.entry.pinned(), node, false)
                : null;
    }

    /**
     * Whether the monitors, with so many more, leave a place to any work that needs one. A cap that several pools or
     * instances share may have none to spare, and then a monitor takes a place only for a question now and then.
     */
    @GuardedBy(HELD)
    private boolean leavesRoom(PoolNode node, int more) {
        int left = node.limit.granted - engine.placement.monitorsOn(node).held - more;
        if (left != 0 || (more == 0 && engine.capacity.source.mayGrow(node.name(), null))) {
            return left >= 0;
        }
        for (Slot slot : engine.slots.on(node.limit)) {
            boolean works = !slot.isFree() || lock.now() - slot.returnedAt < PATIENCE;
            if (works && !engine.slots.ownerOf(slot).isProber) {
                return false;
            }
        }
        for (NodeGroup group : engine.placement.groupsOn(node.limit)) {
            if (!engine.order.forPlaces(group).isEmpty()) {
                return false;
            }
        }
        return true;
    }

    @GuardedBy(HELD)
    private @Nullable Failure whyHopeless(Monitor monitor, Asked<?> asked) {
        PoolNode node = monitor.node;
        Slot slot = monitor.slot;
        if (node.isDown()) {
            String why = node.name() + " is down (" + Text.oneLine(node.lastError()) + ")";
            return new Failure(Reason.CONNECTION_TIMEOUT, why, node.lastError());
        }
        User user = slot != null ? null : replenisher.proberOn(node);
        User.Rejection rejection = user == null ? null : user.rejectionAt(node);
        if (slot == null && !lookUps.isBusy() && (user == null || rejection != null)) {
            String nobody = "Pool '" + pool.name() + "' has no user to ask " + node.name() + " as";
            return rejection != null ? rejection.failure() : new Failure(Reason.LOGIN_REJECTED, nobody, null);
        }
        boolean underWay = slot == null ? node.hasAttempt() || lookUps.isBusy() : slot.phase == Slot.Phase.OPENING;
        boolean yields = slot == null && lock.now() < monitor.yieldsUntil;
        return !yields && lock.now() - asked.at < (underWay ? pool.connectionTimeout : PATIENCE)
                ? null
                : new Failure(Reason.CONNECTION_TIMEOUT, node.name() + " had no connection to spare", node.lastError());
    }

    @SuppressWarnings("GuardedBy") // the job's event takes the lock
    @GuardedBy(HELD)
    private void put(Monitor monitor, Slot slot, Asked<?> asked) {
        SlotRecord record = engine.slots.recordOf(slot);
        lock.inBackground(new Job(lock, () -> {
            try {
                Runnable answer = asked.put(slot.session());
                return () -> answered(monitor, slot, null, answer);
            } catch (Throwable e) {
                Throwable failure = record.scrub(e, slot);
                return () -> answered(monitor, slot, failure, () -> asked.answer.completeExceptionally(failure));
            }
        }));
        monitor.busySince = lock.now();
    }

    @GuardedBy(HELD)
    private void answered(Monitor monitor, Slot slot, @Nullable Throwable failure, Runnable answer) {
        lock.defer(answer);
        monitor.busySince = Scheduler.NEVER;
        monitor.node.checkEnded(monitor.overdue, failure == null, lock.now());
        if (monitor.overdue) {
            monitor.overdue = false;
            engine.capacity.touch(monitor.node.limit);
        }
        if (failure == null) {
            slot.markFresh();
            slot.setSuspect(false);
        } else if (slot.phase == Slot.Phase.OPEN) {
            engine.slots.closeBroken(slot, failure);
        }
        review(monitor);
    }

    @GuardedBy(HELD)
    private void fail(Asked<?> asked, Failure failure) {
        lock.inBackground(() -> asked.answer.completeExceptionally(failure.toException()));
    }

    @Override
    @SuppressWarnings("GuardedBy") // takes the lock
    public void reconsider() {
        lock.run(nodes::decide);
    }

    @Override
    @SuppressWarnings("GuardedBy") // takes the lock
    public boolean isAwake() {
        return lock.get(pool::isAwake);
    }

    @Override
    public boolean needsPrimary() {
        return UserLookUps.isAsking();
    }

    @Override
    public long now() {
        return lock.scheduler.now();
    }

    @Override
    public void at(long time, Runnable job) {
        if (pool.stage != Pool.Stage.CLOSED) {
            lock.scheduler.schedule(time, () -> {
                if (pool.stage != Pool.Stage.CLOSED) {
                    lock.scheduler.execute(job);
                }
            });
        }
    }
}
