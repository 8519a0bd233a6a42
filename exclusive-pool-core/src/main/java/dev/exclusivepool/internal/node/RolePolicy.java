package dev.exclusivepool.internal.node;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.exclusivepool.NodeStatus.Role;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolStatistics.ReadFallback;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.node.ReadIndex.Mark;
import dev.exclusivepool.internal.node.Reading.Log;
import dev.exclusivepool.internal.node.Standbys.Rotation;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * For servers with roles: keeps asking the nodes what they are, and sends work where the {@link Roster} says.
 *
 * <p>The engine calls {@link #decide} under its own lock, so nothing here calls the engine under this object's.
 */
public final class RolePolicy implements NodePolicy {
    /** Between questions while there is no primary, or a writer waits to get back on the standbys. */
    static final long BUSY_INTERVAL = MILLISECONDS.toNanos(100);

    static final long REPLICAS_INTERVAL = MILLISECONDS.toNanos(300);
    static final long SITES_INTERVAL = MILLISECONDS.toNanos(1000);

    private static final Logger LOG = LoggerFactory.getLogger(RolePolicy.class);

    private final Function<Session<?>, Server> servers;
    private final boolean replicas;
    private final Duration longestStart;
    private final boolean needsServer;
    private final ReadRouter reads = new ReadRouter();
    private final ReadIndex index = new ReadIndex(this::askPrimary);

    @GuardedBy("this")
    private final Roster roster;

    @GuardedBy("this")
    private long decisions;

    @GuardedBy("this")
    private long published;

    @GuardedBy("this")
    private List<String> loggedWriters = List.of();

    @GuardedBy("this")
    private Set<String> loggedStrays = Set.of();

    /** A refusal, if there was one, and otherwise the latest. */
    @GuardedBy("this")
    private @Nullable PoolException loginFailure;

    private volatile @Nullable NodeAccess pool;
    private volatile Set<String> standbys = Set.of();

    /**
     * @param maxLag null for a node and its sites, which serve no reads
     * @param needsServer whether the start fails when every node is down
     */
    public RolePolicy(
            Function<Session<?>, Server> servers,
            @Nullable Duration maxLag,
            Duration longestStart,
            boolean needsServer) {
        this.needsServer = needsServer;
        this.servers = servers;
        this.replicas = maxLag != null;
        this.longestStart = longestStart;
        this.roster = new Roster(maxLag);
    }

    /** On the pool's clock. */
    public long now() {
        NodeAccess access = pool;
        return access == null ? 0 : access.now();
    }

    @Override
    public synchronized Duties decide(NodeLayout layout, Predicate<String> isOut) {
        long now = now();
        roster.arrange(layout, isOut, now);
        Duties duties = roster.decide(now);
        // Before the engine follows, so that a promoted node's first write is not barred.
        standbys = roster.standbyNames();
        return duties;
    }

    @Override
    public void start(NodeAccess access) {
        pool = access;
        tick(access);
        if (access.isAwake()) {
            await(this::isSettled, longestStart);
            access.reconsider();
            checkStart();
        }
    }

    /** The primary's first connection must have finished opening, or the pool could not yet fill its minimum there. */
    private synchronized boolean isSettled() {
        return roster.isAllHeard()
                && published == decisions
                && roster.writers().stream().noneMatch(peer -> peer.asking)
                && (roster.isAnyRead() || !roster.isAnyAsked());
    }

    /** A cluster without a primary is no reason not to start, since it may be in the middle of a failover. */
    private synchronized void checkStart() {
        PoolException failure = loginFailure;
        if (failure == null || !roster.writers().isEmpty() || !roster.isAllHeard()) {
            return;
        }
        if (failure.reason() == Reason.LOGIN_REJECTED || (needsServer && !roster.isAnyRead())) {
            throw new PoolException(Reason.START_FAILED, String.valueOf(failure.getMessage()), failure.getCause());
        }
    }

    private void tick(NodeAccess access) {
        access.at(access.now() + BUSY_INTERVAL, () -> tick(access));
        if (!access.isAwake()) {
            synchronized (this) {
                roster.forgetTheState(access.now());
            }
        }
        apply();
        reads.tidy();
        if (access.isAwake()) {
            askThose(this::isDue);
        }
    }

    private synchronized boolean isDue(Peer peer) {
        boolean busy = roster.hasVacancy() || reads.remembered() > 0;
        long interval = busy ? BUSY_INTERVAL : replicas ? REPLICAS_INTERVAL : SITES_INTERVAL;
        // A standby is asked just after its primary, and by the clock only if that does not answer.
        boolean led = replicas && !roster.hasVacancy() && !roster.isWriter(peer);
        long due = peer.askedAt + (led ? 2 * interval : interval) - BUSY_INTERVAL / 2;
        return peer.askedAt == Peer.NEVER || now() >= due || roster.isOverdue(peer);
    }

    private void askThose(Predicate<Peer> which) {
        NodeAccess access = pool;
        if (access == null) {
            return;
        }
        long asked = access.now();
        List<Peer> chosen;
        synchronized (this) {
            chosen = roster.reachable().stream()
                    .filter(peer -> !peer.asking && which.test(peer))
                    .toList();
            for (Peer peer : chosen) {
                peer.asking = true;
                peer.askedAt = asked;
            }
        }
        for (Peer peer : chosen) {
            var unused = access.ask(peer.name, session -> {
                        long from = access.now();
                        return new Answer(serverOf(session).role(), from, access.now());
                    })
                    .whenComplete((answer, failure) -> answered(peer, asked, answer, failure));
        }
    }

    private record Answer(Reading reading, long from, long until) {}

    private void answered(Peer peer, long asked, @Nullable Answer answer, @Nullable Throwable failure) {
        synchronized (this) {
            peer.asking = false;
            if (answer == null) {
                peer.failed(asked);
                // One without a cause never reached a server.
                if (failure instanceof PoolException login
                        && login.getCause() != null
                        && (loginFailure == null || loginFailure.reason() != Reason.LOGIN_REJECTED)) {
                    loginFailure = login;
                }
            } else {
                roster.heard(peer, answer.reading, answer.from, answer.until);
            }
        }
        apply();
        if (answer != null) {
            askThose(other -> isToFollow(other, peer));
        }
    }

    private synchronized boolean isToFollow(Peer other, Peer answered) {
        boolean standbysTurn = replicas && roster.isWriter(answered) && !other.equals(answered);
        return standbysTurn || other.askedAt == Peer.NEVER || roster.isOverdue(other);
    }

    /** Has the engine follow what is known now, and only then lets reads count on it. */
    private void apply() {
        NodeAccess access = pool;
        if (access == null) {
            return;
        }
        long decision;
        Rotation rotation;
        Runnable news;
        synchronized (this) {
            roster.decide(access.now());
            decision = ++decisions;
            rotation = roster.rotation();
            news = news();
        }
        access.reconsider();
        synchronized (this) {
            if (decision > published) {
                published = decision;
                reads.publish(rotation);
            }
            notifyAll();
        }
        news.run();
    }

    /** What to log, once the lock has been released. */
    @GuardedBy("this")
    private Runnable news() {
        List<String> before = loggedWriters;
        List<String> after = roster.writers().isEmpty()
                ? before
                : roster.writers().stream().map(peer -> peer.name).toList();
        Set<String> strays = roster.strays();
        boolean hasNewStray = !loggedStrays.containsAll(strays);
        loggedWriters = after;
        loggedStrays = strays;
        return () -> {
            if (before.isEmpty() && !after.isEmpty()) {
                LOG.info("Writes go to {}", String.join(", ", after));
            } else if (!after.equals(before)) {
                LOG.warn("Writes have moved from {} to {}", String.join(", ", before), String.join(", ", after));
            }
            if (hasNewStray) {
                LOG.error(
                        "The former primary {} still takes writes, which its successor will never have. This pool sends"
                                + " it none, but other clients may: stop it, or make it a standby",
                        String.join(", ", strays));
            }
        };
    }

    /** Whether the node's role matters. Other nodes take pinned work only. */
    public synchronized boolean hasRole(String node) {
        return roster.peer(node) != null;
    }

    /** The first of the nodes that take writes now, or null while none is known to. */
    public synchronized @Nullable String writer() {
        return roster.writers().isEmpty() ? null : roster.writers().get(0).name;
    }

    /** Whether any node has ever said what it is. */
    public synchronized boolean isAnyRead() {
        return roster.isAnyRead();
    }

    /** Takes what a new connection has read since {@code from}. When this returns, the connection may be lent. */
    public void loggedIn(String node, Reading reading, long from) {
        synchronized (this) {
            Peer peer = roster.peer(node);
            if (peer == null) {
                return;
            }
            roster.heard(peer, reading, from, now());
        }
        apply();
        askThose(this::isOverdue);
    }

    private synchronized boolean isOverdue(Peer peer) {
        return roster.isOverdue(peer);
    }

    /** The node has refused a write. It gets no more work until it has said whether it is read-only. */
    public void refusedWrite(String node) {
        synchronized (this) {
            Peer peer = roster.peer(node);
            if (peer == null || !roster.isWriter(peer)) {
                return;
            }
            peer.doubt(now());
        }
        apply();
        askThose(peer -> peer.name.equals(node));
    }

    /** Whether the node is a standby. Among failover sites, work that names its node is left to that server. */
    public boolean barsWrites(String node, Route route) {
        return standbys.contains(node) && (replicas || route.nodeName() == null);
    }

    /** To be called after the server has answered the write, and before its caller learns of that. */
    public void wrote(String user, List<String> clientKeys) {
        reads.wrote(user, clientKeys, now());
    }

    /** Until the result is run, the writer may commit without the pool's seeing it, and so counts as having just written. */
    public Runnable mayCommitUnseen(String user, List<String> clientKeys) {
        List<String> keys = List.copyOf(clientKeys);
        reads.countUnseen(user, keys, 1);
        return () -> reads.countUnseen(user, keys, -1);
    }

    @Override
    public boolean followsClients() {
        return replicas;
    }

    @Override
    public ReadTarget readTarget(Route route, String user) {
        return replicas ? reads.target(route, user) : ReadTarget.PRIMARY;
    }

    @Override
    public boolean admitsRead(Route route, String node, String user, Session<?> session) {
        return !replicas || readOwnWrites(route).mayRunOn(node, user, serverOf(session));
    }

    /** A read that must see the writes of its user or client, and those before its bookmark. */
    public Read readOwnWrites(Route route) {
        return new Read(this, reads, route, null);
    }

    /** A read that must see every commit that has ended. It waits that long for the primary's position at most. */
    public Read readAllWrites(Route route, Duration patience) {
        Mark mark = awaitMark(System.nanoTime() + NANOSECONDS.convert(patience));
        return new Read(this, reads, mark == null ? route.onPrimary() : route.forClient(ReadRouter.EVERYONE), mark);
    }

    /** A primary that has just died fails one question on its connection, and is known to be down after the next. */
    private @Nullable Mark awaitMark(long deadline) {
        NodeAccess access = pool;
        CompletableFuture<@Nullable Mark> answer = null;
        int failures = 0;
        while (access != null
                && !access.needsPrimary()
                && !Thread.currentThread().isInterrupted()) {
            Rotation now = reads.rotation();
            long left = Math.min(deadline - System.nanoTime(), BUSY_INTERVAL);
            if (now.members().isEmpty() || left < 0) {
                break;
            } else if (now.leaderless()) {
                return new Mark(
                        now.history(),
                        Log.at(Standbys.furthest(now.members())
                                .get(0)
                                .replayed()
                                .reached()));
            } else if (now.primary() == null) {
                await(() -> !reads.rotation().equals(now), Duration.ofNanos(left));
            } else if (failures > 2) {
                break;
            } else {
                answer = answer == null ? index.next() : answer;
                if (isDone(answer, left)) {
                    Mark mark = answer.join();
                    if (mark != null) {
                        return mark;
                    }
                    answer = null;
                    failures++;
                }
            }
        }
        return null;
    }

    /** An interrupt ends the wait, and is kept. */
    private static boolean isDone(Future<?> answer, long nanos) {
        try {
            answer.get(nanos, NANOSECONDS);
            return true;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        } catch (ExecutionException | TimeoutException e) {
            return false;
        }
    }

    private CompletableFuture<@Nullable Mark> askPrimary() {
        NodeAccess access = pool;
        Rotation now = reads.rotation();
        String primary = now.primary();
        if (access == null || primary == null) {
            return CompletableFuture.completedFuture(null);
        }
        return access.ask(primary, session -> serverOf(session).written()).<@Nullable Mark>handle((log, failure) -> {
            if (log != null && log.isPresent()) {
                return new Mark(now.history(), log.get());
            }
            apply();
            return null;
        });
    }

    private Server serverOf(Session<?> session) {
        return servers.apply(session);
    }

    public boolean isStandby(String node) {
        return standbys.contains(node);
    }

    synchronized boolean isWriter(String node) {
        return roster.writers().stream().anyMatch(peer -> peer.name.equals(node));
    }

    synchronized boolean follows(String node, Reading reading, Object history) {
        return roster.follows(node, reading, history);
    }

    /** When the route's client or user last wrote, as far as that still matters. */
    public long lastWrite(Route route, String user) {
        return Math.min(reads.lastWrite(route, user), now());
    }

    /**
     * Marks a place in the primary's log that is past a write at the given time and past an earlier bookmark.
     *
     * @return null if the primary did not answer in time
     */
    public @Nullable String bookmark(long written, @Nullable String earlier, Duration timeout) {
        if (markAfter(written, earlier) == null) {
            synchronized (this) {
                // One that is being asked already is asked again as soon as it has answered.
                roster.writers().forEach(peer -> peer.askedAt = Peer.NEVER);
            }
            askThose(this::isDue);
            await(() -> markAfter(written, earlier) != null, timeout);
        }
        return markAfter(written, earlier);
    }

    private synchronized @Nullable String markAfter(long written, @Nullable String earlier) {
        Position position = roster.positionAfter(written);
        if (position == null) {
            return null;
        }
        String cluster = roster.rotation().cluster();
        return (earlier == null ? position : position.max(Position.ofBookmark(earlier, cluster))).toBookmark(cluster);
    }

    /** An interrupt ends the wait, and is kept. */
    private synchronized void await(BooleanSupplier done, Duration timeout) {
        long begun = System.nanoTime();
        long longest = NANOSECONDS.convert(timeout);
        try {
            for (long left = longest; left > 0 && !done.getAsBoolean(); left = longest - (System.nanoTime() - begun)) {
                NANOSECONDS.timedWait(this, left);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    @Override
    public synchronized Role roleOf(String node) {
        Peer peer = roster.peer(node);
        return peer == null ? Role.UNKNOWN : roster.roleOf(peer);
    }

    @Override
    public synchronized @Nullable Duration lagOf(String node) {
        Peer peer = roster.peer(node);
        return peer == null ? null : roster.lagOf(peer);
    }

    @Override
    public Map<ReadFallback, Long> readFallbacks() {
        return reads.fallbacks();
    }

    /** How many users and clients have writes that a standby may lack. */
    int remembered() {
        return reads.remembered();
    }
}
