package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.model.Lease;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Gets one handle's loans: as which user, and from which node. They follow the route of {@code getConnection()}, except
 * that a transaction which begins under another route follows that one, as it would on a connection of its own. Guarded
 * by the handle's lock.
 */
final class Borrower {
    final Lender lender;

    private final @Nullable Credentials credentials;
    /** Whether a wish for a replica was bound to the thread, as opposed to a resolver's. */
    private boolean inScope;

    /** Whether work that names no user was let in only for the shared objects. */
    private final boolean unrouted;

    private final AtomicBoolean closed = new AtomicBoolean();

    private final Route opened;
    /** The route of the data that the holder has, which outranks any other. */
    private @Nullable Route kept;

    private Route route;
    /** Whether the next call begins a transaction, with auto-commit off throughout. */
    private boolean betweenTransactions;
    /** Whether the route's wish for a replica has been met or given up, and so counts only inside its scope. */
    private boolean replicaInScopeOnly;

    private boolean admitted;
    /** How long it took to find the last loan stale, which counts against the borrow that follows. */
    private long staleAfter;

    private @Nullable Route lastRoute;
    private @Nullable String lastNode;
    private volatile @Nullable Runnable stopLeakWatch;

    Borrower(Lender lender, Route route, @Nullable Credentials credentials, boolean unrouted) {
        this.lender = lender;
        this.unrouted = unrouted;
        this.opened = route;
        this.route = route;
        this.credentials = credentials;
        this.inScope = route.isReplica() && Route.bound().isReplica();
        lender.openHandles.increment();
    }

    Route route() {
        return route;
    }

    /** {@code getConnection()} has succeeded. */
    void admitted(@Nullable Runnable stopLeakWatch) {
        this.admitted = true;
        if (stopLeakWatch != null) {
            this.stopLeakWatch = stopLeakWatch;
        }
    }

    void close() {
        if (closed.compareAndSet(false, true)) {
            lender.openHandles.decrement();
            Runnable stop = stopLeakWatch;
            if (stop != null) {
                stop.run();
            }
        }
    }

    <T extends @Nullable Object> T remembered(Object question, Route.Call<T, SQLException> ask) throws SQLException {
        return credentials != null
                ? ask.call()
                : lender.answers.get(question, betweenTransactions ? nextRoute() : route, ask);
    }

    void modesChange(Modes.Wanted from, Modes.Wanted to) throws SQLException {
        boolean begins = from.autoCommit() && !to.autoCommit();
        if (begins) {
            followCaller();
        } else if (to.autoCommit() && !from.autoCommit()) {
            route = kept != null ? kept : opened;
            betweenTransactions = false;
        }
        replicaInScopeOnly |= (begins && !isReadOnly(to)) || (isReadOnly(from) && !isReadOnly(to));
    }

    void transactionEnded() {
        betweenTransactions = true;
    }

    void beforeUse() throws SQLException {
        if (betweenTransactions) {
            followCaller();
        }
    }

    void keepRoute(boolean keep, boolean autoCommit) {
        kept = keep ? route : null;
        route = !keep && autoCommit ? opened : route;
    }

    boolean isOnCallersRoute() throws SQLException {
        beforeUse();
        return isSame(callersRoute().orElse(route), route);
    }

    private void followCaller() throws SQLException {
        betweenTransactions = false;
        route = nextRoute();
        inScope |= route.isReplica() && Route.bound().isReplica();
    }

    /** That of a transaction which begins now. */
    private Route nextRoute() throws SQLException {
        return kept != null
                ? kept
                : credentials != null ? opened : callersRoute().orElse(opened);
    }

    private Route callersRoute() throws SQLException {
        try {
            return lender.slots.ambientRoute();
        } catch (RuntimeException e) {
            throw Lender.translate(e);
        }
    }

    /** Whether the loan must give way to another before the holder's next call. */
    boolean mustMove(Loan loan, Modes.Wanted modes, boolean isUse) throws SQLException {
        if (loan.hasOpenTransaction()) {
            return false;
        }
        boolean holdsNothing = !loan.isBusy() && !loan.isOpaque();
        if (!isSame(loan.route, route)) {
            // Where it cannot, the route guard refuses the SQL.
            return holdsNothing && lender.lendsMeanwhile;
        }
        if (!defers()) {
            return loan.isForReading;
        }
        // A standby that was fresh enough for one read need not be for the next.
        return loan.isForReading
                ? !isForReading(modes)
                        || (holdsNothing ? isUse || loan.hasRun : isUse && !loan.isBusy() && isStale(loan))
                : isForReading(modes) && holdsNothing && !loan.hasRun;
    }

    private boolean isStale(Loan loan) throws SQLException {
        long begun = System.nanoTime();
        boolean stale = !loan.isFresh();
        staleAfter = stale ? System.nanoTime() - begun : 0;
        return stale;
    }

    private static boolean isSame(Route one, Route other) {
        return Objects.equals(one.userName(), other.userName()) && Objects.equals(one.nodeName(), other.nodeName());
    }

    private boolean isReadOnly(Modes.Wanted modes) {
        return Objects.requireNonNullElse(modes.readOnly(), lender.readOnly);
    }

    private boolean asksForReplica() {
        return route.isReplica()
                && (!replicaInScopeOnly || !inScope || Route.bound().isReplica());
    }

    private boolean isForReading(Modes.Wanted modes) {
        // No standby can give this guarantee, and PostgreSQL's refuse to try.
        boolean serializable = Objects.equals(modes.isolation(), Connection.TRANSACTION_SERIALIZABLE);
        return (isReadOnly(modes) || asksForReplica())
                && !serializable
                && !Route.bound().isPrimary();
    }

    /** Fails or waits as a borrow does. */
    void prove() throws SQLException {
        Lease lease = lease(defers() ? route.onReplica() : route, null, System.nanoTime());
        lease.release(lease.session().condition());
    }

    Loan borrow(Handle handle, Modes.Wanted modes) throws SQLException {
        boolean reading = defers() && isForReading(modes);
        Route chosen = !defers() ? route : reading ? route.onReplica() : route.onPrimary();
        long begun = chosen.isReplica() ? System.nanoTime() - staleAfter : 0;
        staleAfter = 0;
        while (true) {
            Lease lease = lease(chosen, modes, begun);
            JdbcSession session = (JdbcSession) lease.session();
            boolean usable = false;
            try {
                usable = session.cleaner.catchUp(chosen);
                if (usable) {
                    if (lender.slots.isShutdown()) {
                        lender.loansInShutdown.incrementAndGet();
                    }
                    session.limitStatements(lender.slots.gate.waivesTimeout() ? null : lease.statementTimeout());
                    lease.noteModes(modes);
                    Loan loan = new Loan(handle, session, lease, chosen, reading);
                    loan.isExplicitReplica = asksForReplica();
                    loan.isUnrouted = unrouted && !chosen.hasUser();
                    replicaInScopeOnly |= inScope && Route.bound().isReplica();
                    return loan;
                }
            } finally {
                if (!usable) {
                    lease.release(session.condition());
                }
            }
        }
    }

    /** Whether the choice of a node waits until it is known whether the holder only reads. */
    boolean defers() {
        return lender.roles.hasReplicas() && route.nodeName() == null && !route.isPrimary();
    }

    /** The client and the bookmark are the caller's latest. */
    static Route withCallersWrites(Route route) {
        Route now = Route.bound();
        String client = now.clientKey();
        return (client == null ? route : route.forClient(client)).after(now.bookmark());
    }

    /** {@code begun} matters only to a read, so that other borrows need not look at the clock. */
    private Lease lease(Route chosen, Modes.@Nullable Wanted modes, long begun) throws SQLException {
        // Work that named no user and was admitted goes on, also once such work is refused.
        Route named = admitted || unrouted ? chosen.orElse(Route.defaultUser()) : chosen;
        try {
            Lease lease = named.isReplica()
                    ? lender.roles.borrow(
                            withCallersWrites(named),
                            asksForReplica(),
                            begun,
                            (to, waited) -> fromPool(to, modes, waited))
                    : fromPool(named, modes, 0);
            lastRoute = route;
            lastNode = lease.node();
            return lease;
        } catch (RuntimeException e) {
            throw Lender.translate(e);
        }
    }

    private Lease fromPool(Route named, Modes.@Nullable Wanted modes, long waitedNanos) {
        if (lastRoute != null) {
            return lender.slots.borrowAgain(named, credentials, nodeToKeep(lastRoute), modes, waitedNanos);
        }
        try {
            return lender.slots.borrow(named, credentials, modes, waitedNanos);
        } catch (PoolException e) {
            if (!admitted || e.reason() != PoolException.Reason.SHUT_DOWN) {
                throw e;
            }
            return lender.slots.borrowAgain(named, credentials, null, modes, waitedNanos);
        }
    }

    /** Balanced nodes may be shards. Where the servers' roles choose, the node that was right may be so no longer. */
    private @Nullable String nodeToKeep(Route former) {
        return isSame(former, route) && !lender.roles.chooseTheWriter() ? lastNode : null;
    }
}
