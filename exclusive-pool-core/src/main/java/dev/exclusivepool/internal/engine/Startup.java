package dev.exclusivepool.internal.engine;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.Connector;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.PoolStatistics.CloseReason;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.life.PoolParts;
import dev.exclusivepool.internal.engine.life.PoolRegistry;
import dev.exclusivepool.internal.engine.match.Engine;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.Slot;
import dev.exclusivepool.internal.engine.model.Waiter;
import dev.exclusivepool.internal.engine.report.Snapshots;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.Secrets;
import dev.exclusivepool.internal.engine.runtime.Text;
import dev.exclusivepool.internal.engine.user.Profiles;
import dev.exclusivepool.internal.node.NodeLayout;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Opens a pool: its nodes, its policy and its first connections. */
final class Startup {
    private final PoolRegistry registry;
    private final Engine engine;
    private final EngineLock lock;
    private final PoolParts parts;
    private final Pool pool;
    private final PoolSettings.Nodes settings;

    Startup(PoolRegistry registry, PoolParts parts) {
        this.registry = registry;
        this.engine = registry.engine;
        this.lock = engine.lock;
        this.parts = parts;
        this.pool = parts.pool;
        this.settings = pool.settings.nodes();
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    void register() {
        List<String> listed = canonical(settings.listed());
        String chosen = settings.defaultNode();
        List<String> home = canonical(
                List.of(chosen != null ? chosen : listed.isEmpty() ? pool.connector.defaultNode() : listed.get(0)));
        NodeLayout layout = new NodeLayout(
                settings.loadBalance() && !listed.isEmpty() ? listed : home,
                sites(),
                Stream.concat(home.stream(), listed.stream()).distinct().toList());
        boolean discovers = discovers();
        lock.scheduler.retain();
        lock.run(() -> {
            registry.add(parts);
            pool.discovering = discovers;
            pool.setSuspended(pool.settings.start() == PoolSettings.Start.SUSPENDED);
            parts.nodes.use(layout, parts.profiles.homes());
            parts.waitLimits.start();
            if (!parts.profiles.asksDirectory(Profiles.DEFAULT)) {
                parts.lookUps.forUpkeep(Profiles.DEFAULT);
            }
        });
        registry.startTicking(parts);
        parts.nodes.requireRoomToWatch(engine.capacity.caps);
    }

    private boolean discovers() {
        boolean needsMoreNodes = settings.loadBalance()
                || (settings.highAvailability()
                        && sites().isEmpty()
                        && settings.listed().size() <= 1);
        return needsMoreNodes && !parts.profiles.fillers.isEmpty() && pool.connector.discoversNodes();
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    void connect(Borrowing borrowing) throws InterruptedException {
        parts.nodes.policy.start(parts.questions);
        awaitFirstConnections();
        if (discovers()) {
            List<String> discovered = canonical(discover(pool.connector, borrowing));
            lock.run(() -> useDiscovered(discovered));
            awaitFirstConnections();
        }
        lock.run(() -> pool.advanceTo(Pool.Stage.RUNNING));
    }

    /** Waits for the connections that fill the minimum, as far as the caps have room for them. */
    @SuppressWarnings("GuardedBy") // takes the lock
    private void awaitFirstConnections() throws InterruptedException {
        if (pool.settings.start() == PoolSettings.Start.SUSPENDED) {
            return;
        }
        engine.capacity.source.awaitPlaces();
        // Long enough for every node in turn to stay silent.
        Duration timeout = pool.connector
                .longestLogin(pool.settings.timeouts().login())
                .plusSeconds(1)
                .multipliedBy(parts.nodes.names().size() + 1L);
        boolean inTime = lock.await(
                () -> (!settings.highAvailability() && failure() != null) || !isOpening(),
                lock.scheduler.now() + Scheduler.nanos(timeout));
        Failure failure = lock.get(() -> verdict(inTime));
        if (failure != null) {
            throw new PoolException(Reason.START_FAILED, failure.message(), failure.cause());
        }
    }

    @GuardedBy(HELD)
    private @Nullable Failure verdict(boolean inTime) {
        if (!inTime
                && !isConnected()
                && pool.startFailure == null
                && isOpening()
                && pool.settings.start() == PoolSettings.Start.CONNECTED) {
            return new Failure(Reason.START_FAILED, "Pool '" + pool.name() + "' got no answer to its logins", null);
        }
        return settings.highAvailability() && isConnected() ? null : failure();
    }

    @GuardedBy(HELD)
    private @Nullable Failure failure() {
        Failure failure = pool.startFailure;
        boolean mayPass = failure != null && failure.reason() == Reason.START_FAILED;
        return mayPass && pool.settings.start() == PoolSettings.Start.UNLESS_REFUSED ? null : failure;
    }

    @GuardedBy(HELD)
    private boolean isConnected() {
        return new Snapshots(engine).counts(pool).current() > 0;
    }

    @GuardedBy(HELD)
    private boolean isOpening() {
        boolean connected = isConnected();
        for (Slot slot : engine.slots.of(pool)) {
            boolean opening = slot.phase == Slot.Phase.PLANNED || slot.phase == Slot.Phase.OPENING;
            if (opening && !engine.slots.ownerOf(slot).isProber && (slot.place.isInPool() || !connected)) {
                return true;
            }
        }
        return parts.lookUps.isBusy();
    }

    @SuppressWarnings("GuardedBy") // takes the lock
    private <C> List<String> discover(Connector<C> connector, Borrowing borrowing) {
        Slot slot = null;
        try {
            slot = borrowing.borrow(
                    Route.open(), parts.profiles.fillers.get(0), parts.nodes.unpinned, Waiter.Priority.NEW, null, 0);
            @SuppressWarnings("unchecked") // this connector opened it
            Session<C> session = (Session<C>) slot.session();
            List<String> nodes = connector.discover(session.lend());
            session.reclaim();
            slot.release(session.condition());
            return nodes;
        } catch (Exception e) {
            Slot used = slot;
            Throwable cause = used == null
                    ? e
                    : Secrets.scrub(
                            e,
                            List.of(lock.get(() ->
                                    engine.slots.recordOf(used).credentials.password())));
            if (used != null) {
                used.release(Session.Condition.SPENT);
            }
            String message = "Pool '" + pool.name() + "' could not discover its nodes: " + Text.oneLine(cause);
            if (settings.loadBalance()) {
                throw new PoolException(Reason.START_FAILED, message, cause);
            }
            EngineLock.LOG.warn("{}. It has no node to fail over to", message);
            return List.of();
        }
    }

    @GuardedBy(HELD)
    private void useDiscovered(List<String> discovered) {
        NodeLayout layout = parts.nodes.layout;
        pool.discovering = false;
        engine.agenda.toRefill.add(pool);
        if (!settings.loadBalance()) {
            parts.nodes.use(new NodeLayout(layout.own(), discovered, layout.own()), List.of());
        } else if (!discovered.isEmpty()) {
            pool.noteStartFailure(null);
            parts.nodes.use(new NodeLayout(discovered, layout.sites(), discovered), List.of());
            for (Slot slot : List.copyOf(engine.slots.of(pool))) {
                if (!parts.nodes.unpinned.contains(slot.node)) {
                    engine.slots.retire(slot, CloseReason.PROBE);
                }
            }
        }
    }

    private List<String> sites() {
        return settings.highAvailability() ? canonical(settings.sites()) : List.of();
    }

    private List<String> canonical(Collection<String> names) {
        return names.stream()
                .map(name -> requireNonNull(Route.node(name).nodeName()))
                .map(pool.connector::canonicalNode)
                .distinct()
                .toList();
    }
}
