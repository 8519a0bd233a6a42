package dev.exclusivepool.internal.engine.life;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.Connector;
import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolObserver;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.internal.engine.limit.Capacity.Place;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.match.Slots;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.PoolNode;
import dev.exclusivepool.internal.engine.model.RouteQueue;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.SlotRecord;
import dev.exclusivepool.internal.engine.model.User;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Job;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.Secrets;
import dev.exclusivepool.internal.engine.runtime.Text;
import dev.exclusivepool.internal.engine.user.Profiles;
import dev.exclusivepool.internal.engine.user.UserLookUps;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** Opens a slot's connection in the background, and draws the conclusions for its user and its node. */
final class Logins {
    private static final long REST_AFTER_REJECTION = SECONDS.toNanos(1);
    private static final long UNASKED_REST_AFTER_REJECTION = SECONDS.toNanos(10);

    private final Engine engine;
    private final EngineLock lock;
    private final Slots slots;
    private final Pool pool;
    private final Profiles profiles;
    private final PoolNodes nodes;
    private final UserLookUps lookUps;
    private final Replenisher replenisher;
    private final Questions questions;

    Logins(
            Engine engine,
            Pool pool,
            Profiles profiles,
            PoolNodes nodes,
            UserLookUps lookUps,
            Replenisher replenisher,
            Questions questions) {
        this.questions = questions;
        this.engine = engine;
        this.lock = engine.lock;
        this.slots = engine.slots;
        this.pool = pool;
        this.profiles = profiles;
        this.nodes = nodes;
        this.lookUps = lookUps;
        this.replenisher = replenisher;
    }

    @GuardedBy(HELD)
    Job jobFor(Slot slot) {
        SlotRecord record = slots.recordOf(slot);
        Connector.Login login = new Connector.Login(
                slot.node(),
                slot.user(),
                record.credentials,
                slot.login.url(),
                slot.login.shared(),
                Duration.ofNanos(record.attempt.timeout()),
                () -> reserveSpare(slot),
                () -> slot.setUpkeepDue(true));
        return new Job(lock, () -> logIn(slot, login));
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    private Connector.@Nullable Place reserveSpare(Slot slot) {
        Place spare = lock.get(() -> engine.capacity.openSpare(slot.place));
        return spare == null ? null : () -> EngineLock.insist(() -> lock.run(() -> engine.capacity.free(spare)));
    }

    @SuppressWarnings("GuardedBy") // the event that it returns takes the lock
    private Runnable logIn(Slot slot, Connector.Login login) {
        try {
            slot.attach(requireNonNull(pool.connector.open(login)));
        } catch (Throwable e) {
            Refusal refusal = classify(e);
            Throwable error = Secrets.scrub(
                    e,
                    Secrets.exceptPartsOf(
                            login.user() + " " + login.node(),
                            List.of(login.credentials().password())));
            return () -> conclude(slot, () -> failed(slot, refusal, error));
        }
        return () -> conclude(slot, () -> succeeded(slot));
    }

    private Refusal classify(Throwable failure) {
        try {
            return failure instanceof Exception e
                    ? requireNonNull(pool.connector.classify(e))
                    : failure instanceof OutOfMemoryError ? Refusal.NO_RESOURCES : Refusal.REJECTED;
        } catch (RuntimeException | Error e) {
            return Refusal.REJECTED;
        }
    }

    @GuardedBy(HELD)
    private void conclude(Slot slot, Runnable outcome) {
        PoolNode node = slot.node;
        boolean wasDown = node.isDown();
        slots.recordOf(slot).attempt.end();
        outcome.run();
        engine.capacity.touch(node.limit);
        if (node.isDown() && !wasDown) {
            nodes.decide();
            slots.suspectAll(node);
            String why = Text.oneLine(node.lastError());
            lock.defer(() -> EngineLock.LOG.warn("Pool '{}': {} is down: {}", pool.name(), node.name(), why));
        } else if (wasDown && !node.isDown()) {
            nodes.decide();
            lock.defer(() -> EngineLock.LOG.info("Pool '{}': {} answers again", pool.name(), node.name()));
        }
    }

    @GuardedBy(HELD)
    private void succeeded(Slot slot) {
        SlotRecord record = slots.recordOf(slot);
        User user = record.owner;
        PoolNode node = slot.node;
        boolean wasDown = node.isDown();
        node.loggedIn(slot.phaseSince, lock.now());
        node.restUntil = 0;
        if (wasDown) {
            nodes.decide(); // before the connection is offered, so that it can serve work without a node
        }
        if (user.rejectionAt(node) != null) {
            user.setRejection(node, null);
            engine.queues.touchAll(pool);
        }
        record.opened(lock.now() - slot.phaseSince, lock.now(), lifetimeFor(user));
        pool.counters.opened();
        engine.capacity.loggedIn(slot.place);
        replenisher.noteLogin(user);
        lookUps.accepted(user.credentialsOwner(), record.credentials);
        if (user.key instanceof Credentials) {
            retireFormerPasswords(slot, user);
        }
        PoolObserver observer = pool.observer;
        if (observer != null) {
            Duration took = record.loginTime;
            lock.defer(() -> observer.loggedIn(node.name(), took));
        }
        if (!questions.loggedIn(slot)) {
            engine.dispatcher.ready(slot);
        }
    }

    /** Only a new login shows that a caller's password still holds. */
    private long lifetimeFor(User user) {
        long lifetime = Scheduler.nanos(pool.settings.timeouts().maxLifetime());
        long refresh = user.key instanceof Credentials
                ? Scheduler.nanos(pool.settings.users().refresh())
                : 0;
        return lifetime == 0 || refresh == 0 ? Math.max(lifetime, refresh) : Math.min(lifetime, refresh);
    }

    /** The old password must stop opening the pooled connections, as it has stopped opening new ones. */
    @GuardedBy(HELD)
    private void retireFormerPasswords(Slot opened, User user) {
        for (Slot other : List.copyOf(slots.on(opened.node.limit))) {
            User owner = slots.ownerOf(other);
            if (other.pool == pool
                    && other.isEstablished()
                    && owner != user
                    && owner.key instanceof Credentials
                    && owner.name.equals(user.name)) {
                slots.retire(other, CloseReason.CREDENTIALS_REPLACED);
            }
        }
    }

    @GuardedBy(HELD)
    private void failed(Slot slot, Refusal refusal, Throwable error) {
        SlotRecord record = slots.recordOf(slot);
        User user = record.owner;
        PoolNode node = slot.node;
        long now = lock.now();
        String message = "Pool '" + pool.name() + "' could not connect as user '" + slot.user() + "' to " + node.name()
                + ": " + Text.oneLine(error);
        pool.counters.failedToOpen();
        switch (refusal) {
            case DOWN -> {
                node.unreachable(
                        record.attempt,
                        error,
                        slot.phaseSince,
                        now,
                        isWorking(slot),
                        ThreadLocalRandom.current().nextDouble());
                if (node.isDown()) {
                    node.restUntil = 0;
                    noteForStart(user, new Failure(Reason.START_FAILED, message, error));
                }
            }
            case FULL, USER_FULL -> {
                node.refused(NodeStatus.State.FULL, error, now);
                node.restUntil = now + REST_AFTER_REJECTION;
                if (refusal == Refusal.USER_FULL && slot.login.shared() && slot.login.url() == null) {
                    // The limit is the login's, so no other tenant would fare better.
                    Failure failure = new Failure(Reason.START_FAILED, message, error);
                    user.setRejection(node, new User.Rejection(failure, now + REST_AFTER_REJECTION));
                } else {
                    engine.capacity.serverFull(slot.place, refusal == Refusal.USER_FULL, error);
                }
            }
            case NO_RESOURCES -> {
                Failure failure = new Failure(Reason.START_FAILED, message, error);
                node.restUntil = now + REST_AFTER_REJECTION;
                user.setRejection(node, new User.Rejection(failure, now + REST_AFTER_REJECTION));
                noteForStart(user, failure);
                lock.defer(() -> EngineLock.LOG.warn("{}", message));
            }
            case REJECTED ->
                rejected(user, node, record.credentials, new Failure(Reason.LOGIN_REJECTED, message, error));
        }
        slots.drop(slot);
    }

    @GuardedBy(HELD)
    private void noteForStart(User user, Failure failure) {
        if (!user.isProber) {
            pool.noteStartFailure(failure);
        }
    }

    /** In the second half of the attempt, so that work which ended just as the node fell silent does not count. */
    @GuardedBy(HELD)
    private boolean isWorking(Slot failed) {
        long since = (failed.phaseSince + lock.now()) / 2;
        for (Slot other : slots.on(failed.node.limit)) {
            if (other.phase == Slot.Phase.OPEN
                    && !other.isSuspect()
                    && Math.max(other.returnedAt, other.checkedAt) > since) {
                return true;
            }
        }
        return false;
    }

    @SuppressWarnings("GuardedBy") // the verdict comes under the lock
    @GuardedBy(HELD)
    private void rejected(User user, PoolNode node, Credentials credentials, Failure failure) {
        long now = lock.now();
        int filler = profiles.fillers.indexOf(user.loginOwner().key);
        // One caller's wrong password says nothing bad about the node.
        boolean rejecting = filler == 0 || node.state() == NodeStatus.State.REJECTING;
        node.refused(
                rejecting ? NodeStatus.State.REJECTING : NodeStatus.State.UP, requireNonNull(failure.cause()), now);
        user.setRejection(node, new User.Rejection(failure, now + REST_AFTER_REJECTION));
        if (filler >= 0 || user.isProber) {
            node.restUntil = now + UNASKED_REST_AFTER_REJECTION;
        }
        lookUps.rejected(user.credentialsOwner(), credentials, haveChanged -> {
            if (haveChanged) {
                user.loginOwner().forgetRejections();
                node.restUntil = 0;
                engine.queues.touchAll(pool);
            } else {
                refuseHopeless(user, failure);
            }
        });
    }

    /** Waiters fail at once, unless their route has connections to wait for, or another node to try. */
    @GuardedBy(HELD)
    private void refuseHopeless(User user, Failure failure) {
        noteForStart(user, failure);
        if (user.waiting == 0 && pool.stage == Pool.Stage.RUNNING) {
            lock.defer(() -> EngineLock.LOG.warn("{}", failure.message()));
        }
        boolean concernsOthers = user.loginOwner() != user || user.sharedLogin() != null;
        List<RouteQueue> hopeless = new ArrayList<>();
        for (RouteQueue queue : concernsOthers ? engine.queues.of(pool) : engine.queues.of(user)) {
            if (queue.user.loginOwner() == user.loginOwner() && isHopeless(queue)) {
                hopeless.add(queue);
            }
        }
        for (RouteQueue queue : hopeless) {
            engine.queues.refuseAll(queue, failure);
            // The next caller gets a new attempt, since the cause may have been mended by then.
            for (PoolNode node : queue.group.nodes()) {
                user.setRejection(node, new User.Rejection(failure, 0));
            }
        }
    }

    @GuardedBy(HELD)
    private boolean isHopeless(RouteQueue queue) {
        for (PoolNode node : queue.group.nodes()) {
            if (queue.user.rejectionAt(node) == null) {
                return false;
            }
        }
        return !queue.group.nodes().isEmpty() && !slots.hasConnectionFor(queue);
    }
}
