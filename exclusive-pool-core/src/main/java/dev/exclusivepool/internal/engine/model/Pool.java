package dev.exclusivepool.internal.engine.model;

import static dev.exclusivepool.internal.engine.runtime.EngineLock.HELD;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.Caps;
import dev.exclusivepool.Connector;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolObserver;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.internal.engine.limit.Capacity;
import dev.exclusivepool.internal.engine.limit.Capacity.Limit;
import dev.exclusivepool.internal.engine.runtime.EngineLock;
import dev.exclusivepool.internal.engine.runtime.Failure;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.engine.runtime.WorkList;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One pool's settings, sizes and stage of life. */
public final class Pool extends WorkList.Item {
    public enum Stage {
        STARTING,
        RUNNING,
        /** Only work that was admitted, or that a holder needs in order to finish, is served. */
        DRAINING,
        CLOSED
    }

    public final Connector<?> connector;
    public final PoolSettings settings;
    public final long connectionTimeout;
    public final String defaultUser;
    public final Limit maximum = Capacity.newMaximum();

    @GuardedBy(HELD)
    public final Counters counters = new Counters();

    private final EngineLock lock;
    private final int defaultPerNode;
    public volatile Stage stage = Stage.STARTING;
    public volatile @Nullable PoolObserver observer;

    @GuardedBy(HELD)
    private @Nullable Integer chosenMinimum;

    @GuardedBy(HELD)
    private @Nullable Integer chosenMaximum;

    @GuardedBy(HELD)
    public Duration idleTimeout;

    @GuardedBy(HELD)
    public int minimum;
    /** What the caps last gave each node, so that switching them off lowers nothing. */
    @GuardedBy(HELD)
    private @Nullable Caps lastEnabledCaps;

    @GuardedBy(HELD)
    private List<String> sizedNodes = List.of();

    @GuardedBy(HELD)
    private int nodeCount;

    @GuardedBy(HELD)
    public boolean suspended;

    /** Until the nodes have been discovered, one connection is enough. */
    @GuardedBy(HELD)
    public boolean discovering;

    @GuardedBy(HELD)
    public int waiting;

    /** Those of the waiters that hold a thread. */
    @GuardedBy(HELD)
    public int blocked;

    @GuardedBy(HELD)
    private long usedAt = -1;

    /** When a connection last came back while someone was waiting. */
    @GuardedBy(HELD)
    public long contestedReturnAt;

    @GuardedBy(HELD)
    @Nullable
    public Failure startFailure;

    public Pool(EngineLock lock, Connector<?> connector, PoolSettings settings) {
        this.lock = lock;
        this.connector = connector;
        this.settings = settings;
        this.connectionTimeout = Scheduler.nanos(settings.timeouts().connection());
        this.defaultUser = settings.users().defaultName();
        this.defaultPerNode = connector.defaultMaximumPerNode();
        this.chosenMinimum = settings.sizes().minimum();
        this.chosenMaximum = settings.sizes().maximum();
        this.idleTimeout = settings.timeouts().idle();
    }

    public String name() {
        return settings.name();
    }

    public boolean isShutdown() {
        return stage.compareTo(Stage.RUNNING) > 0;
    }

    /** Stages only ever advance. */
    @GuardedBy(HELD)
    public void advanceTo(Stage next) {
        stage = next.compareTo(stage) > 0 ? next : stage;
        watchReturns();
    }

    @GuardedBy(HELD)
    public void setSuspended(boolean suspended) {
        this.suspended = suspended;
        watchReturns();
    }

    @GuardedBy(HELD)
    private void watchReturns() {
        lock.wantReturns(this, stage == Stage.DRAINING || (suspended && stage != Stage.CLOSED));
    }

    /** False while it has no reason to have a connection, and so opens none for probes or questions. */
    @GuardedBy(HELD)
    public boolean isAwake() {
        boolean usedLately = usedAt >= 0 && lock.now() - usedAt < Scheduler.nanos(idleTimeout);
        return waiting > 0 || (!suspended && !isShutdown() && (minimum > 0 || usedLately));
    }

    @GuardedBy(HELD)
    public void countWaiters(int change, int blockedChange) {
        blocked += blockedChange;
        waiting += change;
        usedAt = lock.now();
    }

    @GuardedBy(HELD)
    public void noteUse(long time) {
        usedAt = Math.max(usedAt, time);
    }

    @GuardedBy(HELD)
    public void noteContestedReturn() {
        contestedReturnAt = lock.now();
    }

    /** A refusal outranks a node that is down, since it stops more starts. Null forgets both. */
    @GuardedBy(HELD)
    public void noteStartFailure(@Nullable Failure failure) {
        boolean keepsRefusal = failure != null
                && failure.reason() == Reason.START_FAILED
                && startFailure != null
                && startFailure.reason() != Reason.START_FAILED;
        startFailure = keepsRefusal ? startFailure : failure;
        lock.signalProgress();
    }

    /** How many connections to keep open now. */
    @GuardedBy(HELD)
    public int wantedIdle() {
        return suspended || isShutdown() ? 0 : discovering ? 1 : Math.min(minimum, maximum.allowed());
    }

    @GuardedBy(HELD)
    public boolean hasSeveralNodes() {
        return nodeCount > 1;
    }

    /** {@code sized}: the nodes that the default maximum allows for; a site only takes over another node's connections. */
    @GuardedBy(HELD)
    public void noteNodes(int count, List<String> sized) {
        nodeCount = count;
        sizedNodes = sized;
    }

    /** Null leaves a value as it is. To be followed by {@link #applySizes}. */
    @GuardedBy(HELD)
    public void resize(@Nullable Integer minimum, @Nullable Integer maximum, @Nullable Duration idleTimeout) {
        Integer min = minimum != null ? minimum : chosenMinimum;
        Integer max = maximum != null ? maximum : chosenMaximum;
        if (min != null && max != null && min > max) {
            throw new IllegalArgumentException("minimum " + min + " would be above maximum " + max);
        }
        chosenMinimum = min;
        chosenMaximum = max;
        this.idleTimeout = idleTimeout != null ? idleTimeout : this.idleTimeout;
    }

    @GuardedBy(HELD)
    public void applySizes(Capacity capacity) {
        Caps caps = capacity.caps;
        lastEnabledCaps = caps.enabled() ? caps : lastEnabledCaps;
        long sum = 0;
        for (String node : sizedNodes) {
            sum += caps.enabled() ? caps.forNode(node) : sizeWithoutCaps(caps, node);
        }
        int floor = chosenMinimum == null ? 1 : Math.max(1, chosenMinimum);
        int size = chosenMaximum != null ? chosenMaximum : (int) Math.min(Math.max(floor, sum), Capacity.UNBOUNDED);
        minimum = chosenMinimum != null ? chosenMinimum : Math.min(PoolSettings.DEFAULT_SIZE, size);
        capacity.setMaximum(maximum, size);
    }

    @GuardedBy(HELD)
    private int sizeWithoutCaps(Caps caps, String node) {
        int chosen = caps.forNode(node) == Caps.DEFAULT_CAP ? 0 : caps.forNode(node);
        return Math.max(defaultPerNode, Math.max(chosen, lastEnabledCaps == null ? 0 : lastEnabledCaps.forNode(node)));
    }
}
