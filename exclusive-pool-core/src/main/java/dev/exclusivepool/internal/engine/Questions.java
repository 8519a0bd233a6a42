package dev.exclusivepool.internal.engine;

import static dev.exclusivepool.internal.engine.EngineLock.HELD;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.node.NodeAccess;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Gets a node policy's questions to the nodes, over the pool's own connections and under its caps. */
final class Questions implements NodeAccess {
    /** How long a question waits for a busy connection before it asks for one of its own. */
    private static final long PATIENCE = MILLISECONDS.toNanos(300);

    private final Engine engine;
    private final EngineLock lock;
    private final Pool pool;
    private final PoolNodes nodes;
    private final Replenisher replenisher;
    private final UserLookUps lookUps;

    /** The nodes that have questions. */
    @GuardedBy(HELD)
    private final Set<PoolNodes.Entry> asked = new LinkedHashSet<>();

    @GuardedBy(HELD)
    private final Map<PoolNodes.Entry, Waiter> lookouts = new HashMap<>();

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
        lock.run(() -> add(node, new OpenQuestion<>(question, answer, lock.now())));
        return answer;
    }

    @GuardedBy(HELD)
    private void add(String node, OpenQuestion<?> question) {
        PoolNodes.Entry entry = nodes.find(node);
        if (entry == null || pool.stage() == Pool.Stage.CLOSED || !pool.isAwake()) {
            fail(question, new Failure(Reason.SHUT_DOWN, "Pool '" + pool.name() + "' is not using " + node, null));
            return;
        }
        entry.node().questions().add(question);
        asked.add(entry);
        lock.wantReturns(this, true);
        review(entry);
    }

    @GuardedBy(HELD)
    void reviewAll() {
        for (PoolNodes.Entry entry : asked.isEmpty() ? List.<PoolNodes.Entry>of() : List.copyOf(asked)) {
            review(entry);
        }
    }

    @GuardedBy(HELD)
    private void review(PoolNodes.Entry entry) {
        PoolNode node = entry.node();
        Queue<OpenQuestion<?>> open = node.questions();
        Failure hopeless = whyHopeless(node);
        while (hopeless != null && !open.isEmpty()) {
            fail(open.remove(), hopeless);
        }
        for (Slot slot : open.isEmpty() ? List.<Slot>of() : engine.idle.on(node.limit, each -> each.node == node)) {
            if (!open.isEmpty() && slot.tryTake()) {
                engine.dispatcher.offer(slot, false);
            }
        }
        if (open.isEmpty()) {
            asked.remove(entry);
            lock.wantReturns(this, !asked.isEmpty());
            Waiter lookout = lookouts.remove(entry);
            if (lookout != null) {
                engine.queues.withdraw(lookout, Reason.INTERRUPTED);
            }
        } else if (!lookouts.containsKey(entry)
                && (node.slots() == 0 || lock.now() - open.element().askedAt() >= PATIENCE)) {
            queueForConnection(entry);
        }
    }

    @GuardedBy(HELD)
    private @Nullable Failure whyHopeless(PoolNode node) {
        OpenQuestion<?> first = node.questions().peek();
        String why = first == null
                ? null
                : node.isDown()
                        ? "is down (" + Text.oneLine(node.lastError()) + ")"
                        : node.isDrained() || pool.stage() == Pool.Stage.CLOSED
                                ? "is no longer used"
                                : lock.now() - first.askedAt() >= pool.connectionTimeout
                                        ? "had no connection to spare"
                                        : null;
        return why == null ? null : new Failure(Reason.CONNECTION_TIMEOUT, node.name() + " " + why, node.lastError());
    }

    /** The waiter only makes room: whichever connection on the node is offered next takes the question. */
    @GuardedBy(HELD)
    private void queueForConnection(PoolNodes.Entry entry) {
        User user = replenisher.lookoutFor(entry.node());
        if (user != null) {
            Waiter waiter =
                    new Lookout(entry, new Destination(user.name, user.key, null, entry.questions(), Route.open()));
            lookouts.put(entry, waiter);
            engine.queues.add(waiter, user, nodes.groupForQuestions(entry), lock.now());
        } else if (entry.node().slots() == 0 && !lookUps.isBusy()) {
            failAll(
                    entry,
                    new Failure(
                            Reason.LOGIN_REJECTED,
                            "Pool '" + pool.name() + "' has no user to ask "
                                    + entry.node().name() + " as",
                            null));
        }
    }

    @GuardedBy(HELD)
    private void failAll(PoolNodes.Entry entry, Failure failure) {
        lookouts.remove(entry);
        while (!entry.node().questions().isEmpty()) {
            fail(entry.node().questions().remove(), failure);
        }
        review(entry);
    }

    @GuardedBy(HELD)
    private void fail(OpenQuestion<?> question, Failure failure) {
        lock.inBackground(() -> question.answer().completeExceptionally(failure.toException()));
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
        if (pool.stage() != Pool.Stage.CLOSED) {
            lock.scheduler.schedule(time, () -> {
                if (pool.stage() != Pool.Stage.CLOSED) {
                    lock.scheduler.execute(job);
                }
            });
        }
    }

    private final class Lookout extends Waiter {
        private final PoolNodes.Entry entry;

        Lookout(PoolNodes.Entry entry, Destination destination) {
            super(destination);
            this.entry = entry;
        }

        @Override
        @SuppressWarnings("GuardedBy") // takes the lock
        protected void granted(Lease lease) {
            lock.run(() -> lookouts.remove(entry, this));
            lease.release(Session.Condition.REUSABLE);
        }

        @Override
        @SuppressWarnings("GuardedBy") // takes the lock
        protected void refused(Failure failure) {
            lock.run(() -> failAll(entry, failure));
        }
    }
}
