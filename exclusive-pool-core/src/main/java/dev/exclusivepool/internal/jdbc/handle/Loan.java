package dev.exclusivepool.internal.jdbc.handle;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BEGINS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.role.RoleWatch;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;

/**
 * One holder's time with a connection: whether it has ended, and what the holder did that must be undone.
 *
 * <p>It is the base of {@link LentConnection} rather than a part of it, so that a borrow allocates one object. Its
 * fields are plain, since a connection has one user at a time; only {@link #end} is atomic. All that the holder is
 * given points here, and so stops working at once.
 */
abstract class Loan {
    /** The holder called the connection. The lower bits of the marks are {@link Effects}. */
    static final int USED = 1 << 9;
    /** The holder took a driver's object, and could do anything with it. */
    static final int UNWRAPPED = 1 << 10;
    /** The holder left auto-commit at the opposite of its default. */
    static final int AUTO_COMMIT_FLIPPED = 1 << 11;
    /** The driver was called since the last commit or rollback. */
    static final int UNFINISHED = 1 << 12;
    /** Something that may have written has run since the last commit or rollback. */
    static final int MAY_HAVE_WRITTEN = 1 << 13;

    private static final int LASTING = DOUBT | CHANGES | TRANSACTION_SQL | DRAWS_KEY;
    private static final int SWEEP_AFTER = 32;
    private static final VarHandle ENDED;

    static {
        try {
            ENDED = MethodHandles.lookup().findVarHandle(Loan.class, "ended", int.class);
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    final JdbcSession session;
    final Connection driverConnection;
    int marks;
    /** A bit for each {@link Setting} that differs from its default. */
    int changedSettings;

    @SuppressWarnings("FieldCanBeFinal") // Written through ENDED.
    private int ended;

    private @Nullable Resource newest;
    private int untilSweep = SWEEP_AFTER;

    Loan(JdbcSession session) {
        this.session = session;
        this.driverConnection = session.connection;
    }

    abstract LentConnection loan();

    abstract boolean isTask();

    abstract Route borrowedUnder();

    /** Throws if SQL issued now would run for another user or node than the caller asks for. */
    abstract void checkRoute() throws SQLException;

    /** True for exactly one caller. */
    final boolean end() {
        return ENDED.compareAndSet(this, 0, 1);
    }

    final boolean hasEnded() {
        return ended != 0;
    }

    static SQLException returned() {
        return new SQLNonTransientConnectionException(
                "The connection is closed: it has gone back to the pool, with all that came from it", "08003");
    }

    final void enter() throws SQLException {
        if (session.isCancelled()) {
            throw hasEnded() ? returned() : session.refusal();
        }
        if (hasEnded()) {
            throw returned();
        }
        if (!has(USED)) {
            marks |= USED;
            session.firstUse(this);
        }
        marks |= UNFINISHED;
    }

    final IOException streamClosed() {
        SQLException cause = hasEnded() ? returned() : session.refusal();
        return new IOException(cause.getMessage(), cause);
    }

    /** The driver threw something other than an SQLException. See {@link JdbcSession#noteFault}. */
    final void broke(Throwable failure, boolean mayBeMidMessage) {
        session.noteFault(failure, mayBeMidMessage || failure instanceof VirtualMachineError);
    }

    final SQLException failed(SQLException failure) {
        session.noteFailure(failure);
        return failure;
    }

    final boolean has(int anyOf) {
        return (marks & anyOf) != 0;
    }

    final boolean isAutoCommit() {
        return session.autoCommit != has(AUTO_COMMIT_FLIPPED);
    }

    /** As far as the pool has seen: a procedure can begin one too. */
    final boolean inTransaction() {
        return !isAutoCommit() || has(BEGINS);
    }

    final int classify(@Nullable String sql) {
        // The session's state may be the next holder's by now.
        return sql == null || hasEnded() ? 0 : session.state.effectsOf(sql);
    }

    final void beforeExecution(int effects, Statement statement, @Nullable String sql) throws SQLException {
        enter();
        checkRoute();
        try {
            session.state.beforeExecution(effects, marks);
        } catch (SQLException e) {
            throw failed(e);
        }
        if ((effects & (DOUBT | MAY_WRITE)) != 0) {
            beforeUnusual(effects);
        }
        mayWrite(effects);
        beforeTenantSql(effects);
        // Even SQL that fails may have done a part of its work.
        marks |= effects & LASTING;
        session.activity.executing(sql);
        session.running = statement;
    }

    private void beforeTenantSql(int effects) throws SQLException {
        try {
            session.tenancy.beforeStatement(effects);
        } catch (SQLException e) {
            throw failed(e);
        }
    }

    /** For a method in which the driver runs SQL of its own, whose meaning depends on the tenant. */
    final <T extends @Nullable Object> T asTenant(Route.Call<T, SQLException> call) throws SQLException {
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
    }

    private void afterTenantSql(boolean succeeded) throws SQLException {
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

    final void beforePrepare() throws SQLException {
        enter();
        try {
            session.tenancy.beforePrepare();
        } catch (SQLException e) {
            throw failed(e);
        }
    }

    final void beforeTransactionEnds() throws SQLException {
        enter();
        try {
            session.tenancy.beforeTransactionEnds();
        } catch (SQLException e) {
            throw failed(e);
        }
    }

    private void beforeUnusual(int effects) throws SQLException {
        try {
            if ((effects & LOOKS_BACK) == 0) {
                if (isTask() && !has(MAY_HAVE_WRITTEN)) {
                    session.dialect.markWrites();
                }
                marks |= MAY_HAVE_WRITTEN;
            }
        } catch (SQLException e) {
            throw failed(e);
        }
    }

    final void executed(int effects) {
        if ((effects & ENDS) != 0 || ((effects & BEGINS) != 0 && !inTransaction())) {
            marks &= ~(WRITES | BEGINS | ((effects & (DOUBT | MAY_WRITE)) == 0 ? MAY_HAVE_WRITTEN : 0));
        }
        marks |= effects & (WRITES | BEGINS);
    }

    final void afterExecution(boolean succeeded) throws SQLException {
        Statement statement = session.running;
        session.running = null;
        session.activity.inTransaction = inTransaction();
        try {
            if (succeeded && statement != null && serverReportsChange(statement)) {
                session.tenancy.forget();
            }
            afterTenantSql(succeeded);
        } finally {
            mayHaveCommitted();
        }
    }

    /** The statement has succeeded, so a failure to read the report must not fail it. */
    private boolean serverReportsChange(Statement statement) {
        try {
            return session.state.executed(statement);
        } catch (SQLException e) {
            session.noteSpent();
            return true;
        }
    }

    private void mayWrite(int seen) throws SQLException {
        RoleWatch watch = session.roleWatch;
        if (watch == null) {
            return;
        }
        int effects = seen | session.state.unseenEffects();
        watch.beforeWork(borrowedUnder(), effects);
        // Only the server can tell whether a routine writes, and a transaction takes the mode only as it begins.
        boolean mayCallRoutine = (effects & (DOUBT | MAY_WRITE | DRAWS_KEY | BEGINS)) != 0 || inTransaction();
        if (mayCallRoutine
                && (effects & LOOKS_BACK) == 0
                && watch.isUnguardedStandby(borrowedUnder())
                && !isInReadOnlyMode()) {
            loan().setReadOnly(true);
        }
    }

    /** Without asking the driver, which may ask the server. */
    private boolean isInReadOnlyMode() {
        return session.defaults.isDefault(Setting.READ_ONLY, (changedSettings & Setting.READ_ONLY.bit) == 0);
    }

    /** Keeps the writer's reads off standbys that lack its work. It must run before the holder learns of a commit. */
    final void mayHaveCommitted() {
        if (session.roleWatch != null) {
            session.roleWatch.afterAnswer(!hasEnded() && (inTransaction() || has(UNWRAPPED)));
        }
    }

    final void transactionEnded() {
        marks &= ~(WRITES | BEGINS | MAY_HAVE_WRITTEN | UNFINISHED);
        session.activity.inTransaction = false;
        session.state.transactionEnded();
        if (session.roleWatch != null) {
            session.roleWatch.afterAnswer(has(UNWRAPPED));
        }
    }

    final void beforeRowChange() throws SQLException {
        enter();
        checkRoute();
        // The driver writes the SQL, so the pool cannot tell which triggers it fires.
        marks |= WRITES | DRAWS_KEY | (session.dialect.canReset() ? DOUBT : 0);
        mayWrite(WRITES);
    }

    /** A large object may live on the server or only in the driver. */
    final void beforeValueChange() throws SQLException {
        enter();
        checkRoute();
        beforeUnusual(DOUBT);
        mayWrite(DOUBT);
    }

    /** The holder is about to get one of the driver's own objects. */
    final void beforeUnwrap() throws SQLException {
        session.tenancy.beforeUnwrap();
        beforeValueChange();
        marks |= UNWRAPPED | DRAWS_KEY;
        session.activity.hasDriversObject = true;
    }

    final Statement statement(Statement statement) {
        return track(new LentStatement(loan(), statement, null));
    }

    final PreparedStatement prepared(PreparedStatement statement, String sql) {
        return track(new LentPreparedStatement(loan(), statement, sql));
    }

    final CallableStatement callable(CallableStatement statement, String sql) {
        return track(new LentCallableStatement(loan(), statement, sql));
    }

    /** Links only ever point to older resources, so not even a holder who races with itself can make a cycle. */
    final <R extends Resource> R track(R resource) {
        resource.older = newest;
        newest = resource;
        if (--untilSweep < 0) {
            sweep(resource);
        }
        return resource;
    }

    /** Resources mostly close newest first. The others are dropped by the next sweep. */
    final void forgetClosed() {
        Resource resource = newest;
        while (resource != null && resource.closed) {
            resource = resource.older;
            untilSweep++;
        }
        newest = resource;
    }

    private void sweep(Resource first) {
        int open = 0;
        Resource kept = first;
        for (Resource resource = first.older; resource != null; resource = resource.older) {
            if (resource.isOpen()) {
                kept.older = resource;
                kept = resource;
                open++;
            }
        }
        kept.older = null;
        untilSweep = SWEEP_AFTER + open;
    }

    final boolean hasResources() {
        return newest != null;
    }

    final void closeResources() throws SQLException {
        for (Resource resource = newest; resource != null; resource = resource.older) {
            if (!resource.closed) {
                resource.closeInDriver();
            }
        }
        newest = null;
    }
}
