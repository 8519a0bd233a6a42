package dev.exclusivepool.internal.jdbc.handle;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BEGINS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNDOABLE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNREAD;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;

import dev.exclusivepool.Route;
import dev.exclusivepool.Session.Condition;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.role.RoleWatch;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import dev.exclusivepool.internal.task.Commits;
import java.io.IOException;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLNonTransientException;
import java.sql.Statement;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * One handle's time with a real connection: whether it has ended, and what the holder did that keeps it or must be
 * undone. Its fields are plain, since the handle's lock guards them; only {@link #end} is atomic. All that the holder is
 * given points here, and so stops working at once.
 */
final class Loan {
    /** After these, the session or its transaction may not be as the driver's setters left it. */
    static final int UNSEEN = DOUBT | CHANGES | TRANSACTION_SQL;

    final Handle handle;
    final JdbcSession session;
    final Connection driverConnection;
    final Route route;
    /** Whether it was asked of a standby. */
    final boolean isForReading;

    /** Whether the application asked for that itself, and so needs only its own writes. */
    boolean isExplicitReplica;
    /** Whether it may reach nothing but shared objects. */
    boolean isUnrouted;

    final Resources resources = new Resources();
    final Transaction transaction = new Transaction();

    /** The {@link Effects} of what has run that outlast its transaction. */
    int effects;
    /** A bit for each {@link Setting} but the {@link Modes} that the holder has changed. */
    int changedSettings;
    /** The holder took a driver's object, and could do anything with it. */
    boolean unwrapped;
    /** The holder has a large object or a stream, which may need this session at any time. */
    boolean lentValues;
    /** Whether a statement has run. */
    boolean hasRun;
    /** Whether a read has ended since the standby was last seen to be fresh enough. */
    boolean mayBeStale;

    /** Null for a task, whose connection the pool takes back itself. */
    private final @Nullable Lease lease;

    private final Thread taker = Thread.currentThread();
    private final AtomicBoolean ended = new AtomicBoolean();
    private Modes.@Nullable Wanted modes;
    private boolean used;
    private long commitsSeen;

    Loan(Handle handle, JdbcSession session, @Nullable Lease lease, Route route, boolean isForReading) {
        this.handle = handle;
        this.session = session;
        this.driverConnection = session.connection;
        this.lease = lease;
        this.route = route;
        this.isForReading = isForReading;
        this.commitsSeen = isForReading ? Commits.onThisThread() : 0;
    }

    void begin(Modes.Wanted wanted) throws SQLException {
        session.enterTenant(route);
        reconcile(wanted);
    }

    @SuppressWarnings("ReferenceEquality") // Each change makes a new one.
    void reconcile(Modes.Wanted wanted) throws SQLException {
        if (wanted != modes) {
            try {
                session.modes.reconcile(wanted);
            } catch (SQLException e) {
                throw failed(e);
            } catch (Throwable e) {
                broke(e, false);
                throw e;
            }
            assume(wanted);
        }
    }

    /** The driver has been given these modes. */
    void assume(Modes.Wanted wanted) {
        modes = wanted;
        transaction.autoCommit = wanted.autoCommit();
    }

    boolean isTask() {
        return lease == null;
    }

    boolean isUsed() {
        return used;
    }

    boolean hasOpenTransaction() {
        return transaction.mayBeOpen();
    }

    /** Whether the holder is in the middle of something. */
    boolean isBusy() {
        return transaction.mayBeOpen() || resources.areOpen();
    }

    boolean hasUnseenWork() {
        return (effects & UNSEEN) != 0 || unwrapped;
    }

    /** Whether the holder has done something to the session that it may rely on, and that the pool cannot repeat. */
    boolean isOpaque() {
        return hasUnseenWork() || lentValues || (effects & (UNDOABLE | UNREAD)) != 0;
    }

    /** Why the connection must stay with a holder who is not busy; null if it need not. */
    @Nullable
    String pinnedBy() {
        if (unwrapped || lentValues) {
            return unwrapped ? "unwrapped" : "large-object";
        }
        if (session.condition() != Condition.REUSABLE) {
            return "failure";
        }
        if ((changedSettings & ~Setting.QUERY_TIMEOUT.bit) != 0) {
            return "setter";
        }
        String state = hasRun ? session.state.pinnedBy() : null;
        if (state != null || isOpaque()) {
            return state != null ? state : "session-state";
        }
        try {
            return driverConnection.getWarnings() == null ? null : "warnings";
        } catch (SQLException | RuntimeException e) {
            return "failure";
        }
    }

    /** Whether a read that begins now may run here. A statement may have been prepared before its thread's last write. */
    boolean isFresh() throws SQLException {
        if (!isForReading || session.activity.inTransaction || (!mayBeStale && commitsSeen == Commits.onThisThread())) {
            return true;
        }
        commitsSeen = Commits.onThisThread();
        try {
            mayBeStale = !handle.lender()
                    .roles
                    .isFresh(Objects.requireNonNull(lease), Borrower.withCallersWrites(route), isExplicitReplica);
        } catch (RuntimeException e) {
            throw Lender.translate(e);
        }
        return !mayBeStale;
    }

    /** True for exactly one caller. */
    boolean end() {
        return ended.compareAndSet(false, true);
    }

    boolean hasEnded() {
        return ended.getPlain();
    }

    /** For the caller who has ended it. */
    void giveBack() {
        if (taker != Thread.currentThread() && (lentValues || resources.areOpen())) {
            // Fetches and large objects reach the server without the handle's lock, so one may be on its way.
            session.noteSpent();
        }
        session.giveBack(this, Objects.requireNonNull(lease));
    }

    /** Likewise, while a call may be running. */
    void abandon(Executor executor) {
        if (lease == null) {
            session.refuseWork();
            executor.execute(session::cancel);
            return;
        }
        try {
            mayHaveCommitted();
        } finally {
            lease.abandon();
        }
    }

    SQLException refusal() {
        if (!hasEnded()) {
            return session.refusal();
        }
        return handle.hasClosed()
                ? Holding.closed()
                : new SQLNonTransientException(
                        "This object is closed: its connection went on to serve others when its statements had closed."
                                + " Keep one open, or set hold to until-close",
                        "55000");
    }

    IOException streamClosed() {
        SQLException cause = refusal();
        return new IOException(cause.getMessage(), cause);
    }

    /** Before each call of the driver. */
    void enter() throws SQLException {
        if (session.isCancelled() || hasEnded()) {
            throw refusal();
        }
        if (!used) {
            used = true;
            session.firstUse(this);
        }
        transaction.called = true;
    }

    <T extends @Nullable Object> T run(Holding.Call<T> call) throws SQLException {
        enter();
        return watch(call);
    }

    /** For a call that begins no transaction. */
    <T extends @Nullable Object> T peek(Holding.Call<T> call) throws SQLException {
        boolean called = transaction.called;
        try {
            return run(call);
        } finally {
            transaction.called = called;
        }
    }

    private <T extends @Nullable Object> T watch(Holding.Call<T> call) throws SQLException {
        try {
            return call.on(this);
        } catch (SQLException e) {
            throw failed(e);
        } catch (Throwable e) {
            broke(e, false);
            throw e;
        }
    }

    /** The driver threw something other than an SQLException. See {@link JdbcSession#noteFault}. */
    void broke(Throwable failure, boolean mayBeMidMessage) {
        session.noteFault(failure, mayBeMidMessage || failure instanceof VirtualMachineError);
    }

    SQLException failed(SQLException failure) {
        // The pool's own refusal, or a failure on a connection that may be the next holder's by now.
        if (!hasEnded()) {
            session.noteFailure(failure);
        }
        // A tenant's switch travels with whatever is sent next, so any call may meet its error.
        return session.tenancy.explain(failure);
    }

    /** Throws if SQL issued now would run for another user or node than the caller asks for. */
    void checkRoute() throws SQLException {
        // A task is handed its connection by name. A borrowed one may be held for the caller by a framework.
        if (lease != null || transaction.isExplicit()) {
            session.routes.check(route, session.login, lease == null);
        }
    }

    void beforeTenantSql(int does) throws SQLException {
        try {
            session.tenancy.beforeStatement(does);
        } catch (SQLException e) {
            throw failed(e);
        }
    }

    /** For a method in which the driver runs SQL of its own, whose meaning depends on the tenant. */
    <T extends @Nullable Object> T asTenant(Route.Call<T, SQLException> call) throws SQLException {
        handle.lock.lock();
        try {
            enter();
            beforeTenantSql(0);
            boolean succeeded = false;
            try {
                T result = call.call();
                succeeded = true;
                return result;
            } finally {
                afterTenantSql(succeeded);
            }
        } finally {
            handle.lock.unlock();
        }
    }

    void afterTenantSql(boolean succeeded) throws SQLException {
        try {
            session.tenancy.afterStatement(succeeded);
        } catch (SQLException e) {
            session.noteFailure(e);
            if (succeeded) {
                throw e;
            }
            // The statement's own failure says more.
            session.noteSpent();
        }
    }

    void beforeUnseenWrite() throws SQLException {
        if (isTask() && !transaction.mayHaveWritten) {
            session.dialect.markWrites();
        }
        transaction.mayHaveWritten = true;
    }

    void mayWrite(int seen) throws SQLException {
        RoleWatch watch = session.roleWatch;
        if (watch == null) {
            return;
        }
        int does = seen | session.state.unseenEffects();
        watch.beforeWork(route, does);
        // Only the server can tell whether a routine writes, and a transaction takes the mode only as it begins.
        boolean mayCallRoutine = (does & (DOUBT | MAY_WRITE | DRAWS_KEY | BEGINS)) != 0 || transaction.isExplicit();
        if (mayCallRoutine && (does & LOOKS_BACK) == 0 && watch.isUnguardedStandby(route)) {
            watch(Holding.step(loan -> session.modes.reconcile(Setting.READ_ONLY, true)));
        }
    }

    /** Keeps the writer's reads off standbys that lack its work. It must run before the holder learns of a commit. */
    void mayHaveCommitted() {
        if (session.roleWatch != null) {
            session.roleWatch.afterAnswer(
                    !hasEnded() && (transaction.isExplicit() || unwrapped || resources.areOpen()));
        }
    }

    void commit() throws SQLException {
        session.tenancy.beforeTransactionEnds();
        transaction.noteCommit();
        if (!mayCommitUnawaited() || !session.readCommits.send()) {
            driverConnection.commit();
        }
        transactionEnded();
    }

    /** Whether nothing can depend on the commit's outcome or moment. A serializable read can still fail at its commit. */
    private boolean mayCommitUnawaited() {
        return hasRun
                && !transaction.autoCommit
                && !isOpaque()
                && changedSettings == 0
                && session.state.isPlainRead()
                && !session.modes.is(Setting.ISOLATION, Connection.TRANSACTION_SERIALIZABLE);
    }

    void rollback() throws SQLException {
        session.tenancy.beforeTransactionEnds();
        driverConnection.rollback();
        transactionEnded();
    }

    void setMode(Setting mode, Object value) throws SQLException {
        boolean changes = !session.modes.is(mode, value);
        session.modes.set(mode, value);
        if (changes && session.activity.inTransaction) {
            // MariaDB can keep the former mode past the end of this transaction, and so for the next holder.
            effects |= DOUBT;
        }
    }

    void setAutoCommit(boolean autoCommit) throws SQLException {
        boolean changes = autoCommit != transaction.autoCommit;
        if (changes) {
            session.tenancy.beforeTransactionEnds();
            transaction.noteCommit();
        }
        driverConnection.setAutoCommit(autoCommit);
        if (changes && (autoCommit || !transaction.begunBySql)) {
            transactionEnded();
        }
    }

    private void transactionEnded() {
        transaction.ended();
        session.activity.inTransaction = false;
        session.state.transactionEnded();
        if (session.roleWatch != null) {
            session.roleWatch.afterAnswer(unwrapped);
        }
    }

    void beforeRowChange() throws SQLException {
        enter();
        checkRoute();
        // The driver writes the SQL, so the pool cannot tell which triggers it fires.
        effects |= DRAWS_KEY | (session.dialect.canReset() ? DOUBT : 0);
        transaction.executed(WRITES);
        Commits.note();
        mayWrite(WRITES);
    }

    /** A large object may live on the server or only in the driver. */
    void beforeValueChange() throws SQLException {
        enter();
        checkRoute();
        watch(Holding.step(Loan::beforeUnseenWrite));
        transaction.mayCommitWrites = true;
        mayWrite(DOUBT);
    }

    /** The holder is about to get one of the driver's own objects, through which it can commit unseen. */
    void beforeUnwrap() throws SQLException {
        session.tenancy.beforeUnwrap();
        session.state.beforeUnwrap();
        beforeValueChange();
        Commits.note();
        effects |= DRAWS_KEY;
        unwrapped = true;
        session.activity.hasDriversObject = true;
    }

    /** For one that belongs to no statement of the holder's. */
    @Nullable
    ResultSet results(@Nullable ResultSet results) {
        return results == null ? null : resources.track(new LentResultSet(this, results, null));
    }

    Statement statement(Statement statement) throws SQLException {
        return resources.track(new LentStatement(this, statement, null)).limited();
    }

    PreparedStatement prepared(PreparedStatement statement, String sql) throws SQLException {
        return (PreparedStatement)
                resources.track(new LentPreparedStatement(this, statement, sql)).limited();
    }

    CallableStatement callable(CallableStatement statement, String sql) throws SQLException {
        return (CallableStatement)
                resources.track(new LentCallableStatement(this, statement, sql)).limited();
    }
}
