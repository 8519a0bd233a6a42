package dev.exclusivepool.internal.node;

import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import dev.exclusivepool.PoolStatistics.ReadFallback;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.node.ReadIndex.Mark;
import dev.exclusivepool.internal.node.Reading.Log;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One read that asks for a standby. Whichever connection it gets, it may run only if the server behind that very
 * connection has replayed what the read must see. It is for one thread.
 */
public final class Read {
    /** Enough for a healthy standby to get a commit that has just ended. */
    private static final long PATIENCE = MILLISECONDS.toNanos(5);

    private static final long FIRST_PAUSE = MICROSECONDS.toNanos(200);
    private static final Logger LOG = LoggerFactory.getLogger(Read.class);

    private final RolePolicy policy;
    private final ReadRouter router;
    private final Route route;
    /** Null if it must see only the writes of its user or client. */
    private final @Nullable Mark all;

    Read(RolePolicy policy, ReadRouter router, Route route, @Nullable Mark all) {
        this.policy = policy;
        this.router = router;
        this.route = route;
        this.all = all;
    }

    /** What to borrow under first. */
    public Route route() {
        return route;
    }

    /** If not, the caller borrows from the primary. It may ask the server, and wait for it a few milliseconds. */
    public boolean mayRunOn(String node, String user, Server server) {
        if (!policy.isStandby(node)) {
            return got(node);
        }
        // Only now, since its user may have written while it waited for the connection.
        Mark needed = all != null ? all : route.isReplica() ? router.neededBy(route, user) : null;
        // An interrupt that was meant for the borrower's work would break the driver's I/O.
        boolean interrupted = Thread.interrupted();
        try {
            return needed != null && reaches(node, server, needed);
        } catch (Exception e) {
            LOG.debug(
                    "{} did not say what it has replayed: {}",
                    node,
                    e.getClass().getName());
            return false;
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Counts it as one that fell back, if it is going to run on the primary, and says whether it is. */
    @CanIgnoreReturnValue
    public boolean got(String node) {
        boolean primary = policy.isWriter(node);
        if (primary) {
            router.fellBack(all == null && route.isReplica() ? ReadFallback.OWN_WRITE : ReadFallback.BEHIND);
        }
        return primary;
    }

    private boolean reaches(String node, Server server, Mark needed) throws Exception {
        Server.Memory memory = server.memory();
        Replay replay = memory.replay;
        Log replayed;
        if (replay == null || !needed.history().equals(replay.history)) {
            Reading reading = server.role();
            if (!policy.follows(node, reading, needed.history())) {
                return false;
            }
            replay = router.replayOf(node, needed.history(), reading);
            memory.replay = replay;
            replayed = reading.log();
        } else if (replay.log.covers(needed.log())) {
            return true;
        } else {
            replayed = server.replayed();
        }
        if (all != null && !replayed.covers(needed.log()) && !router.isBehind(node, replayed)) {
            replayed = await(server, needed.log());
            if (!replayed.covers(needed.log())) {
                router.missed(node, needed);
            }
        }
        replay.log = replayed;
        return replayed.covers(needed.log());
    }

    private static Log await(Server server, Log needed) throws Exception {
        long end = System.nanoTime() + PATIENCE;
        for (long pause = FIRST_PAUSE; ; pause *= 2) {
            LockSupport.parkNanos(Math.min(pause, end - System.nanoTime()));
            boolean isLast =
                    System.nanoTime() - end >= 0 || Thread.currentThread().isInterrupted();
            Log replayed = server.replayed();
            if (isLast || replayed.covers(needed)) {
                return replayed;
            }
        }
    }
}
