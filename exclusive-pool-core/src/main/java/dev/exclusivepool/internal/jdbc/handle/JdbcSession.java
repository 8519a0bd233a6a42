package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.Link;
import dev.exclusivepool.internal.jdbc.db.ReadCommits;
import dev.exclusivepool.internal.jdbc.db.ServerSession;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import dev.exclusivepool.internal.jdbc.isolation.Isolation;
import dev.exclusivepool.internal.jdbc.net.Timeouts;
import dev.exclusivepool.internal.jdbc.net.WireSocket;
import dev.exclusivepool.internal.jdbc.role.Askable;
import dev.exclusivepool.internal.jdbc.role.RoleWatch;
import dev.exclusivepool.internal.jdbc.role.Roles;
import dev.exclusivepool.internal.jdbc.session.CatalogWatch;
import dev.exclusivepool.internal.jdbc.session.Defaults;
import dev.exclusivepool.internal.jdbc.session.Dialects;
import dev.exclusivepool.internal.jdbc.session.SessionSetup;
import dev.exclusivepool.internal.jdbc.session.SessionState;
import dev.exclusivepool.internal.jdbc.sql.MaskedSql;
import dev.exclusivepool.internal.jdbc.tenant.SharedLogin;
import dev.exclusivepool.internal.jdbc.tenant.Tenancy;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLTransientConnectionException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One connection of the driver's: lent, checked, cancelled and closed, each in a bounded time. */
public final class JdbcSession implements Session<Connection>, Askable {

    private static final Logger LOG = LoggerFactory.getLogger(JdbcSession.class);

    final Connection connection;
    final Login login;
    final Dialect dialect;
    final Defaults defaults;
    final Modes modes;
    final SessionState state;
    final RouteGuard routes;
    final LoanCleaner cleaner;
    final Canceller canceller;
    final Activity activity = new Activity();
    final @Nullable ServerSession onServer;
    final Tenancy tenancy;
    final Isolation.Check isolation;
    final ReadCommits readCommits;
    /** Null if the pool has no use for roles. */
    final @Nullable RoleWatch roleWatch;

    private final boolean autoCommit;
    final Set<String> selfContainedOnceFetched;
    /** The driver's statement while it executes. Plain: whoever cancels looks again and again. */
    @Nullable
    Statement running;
    /** The holder's, in whole seconds; zero for none. */
    int statementTimeout;

    private final PoolSettings.Timeouts timeouts;
    private final @Nullable WireSocket socket;
    private final boolean holdsTheDatabase;
    private volatile Condition condition = Condition.REUSABLE;
    private volatile boolean cancelled;
    private volatile boolean failedCheck;
    /** What came out of the driver and ended the connection under its holder. */
    private volatile @Nullable Throwable haltedBy;

    private @Nullable Loan taskLoan;

    public JdbcSession(
            Link link,
            Dialects dialects,
            Dialect dialect,
            SessionSetup setup,
            SharedLogin sharedLogin,
            RouteGuard routes,
            Isolation isolation,
            Roles roles,
            PoolSettings.Timeouts timeouts)
            throws SQLException {
        this.login = link.login();
        this.connection = dialect.connection;
        this.dialect = dialect;
        this.socket = link.socket();
        this.routes = routes;
        this.autoCommit = setup.autoCommit();
        this.selfContainedOnceFetched = dialect.database.selfContainedOnceFetched(link.url());
        this.holdsTheDatabase = link.url().livesInItsConnection();
        this.canceller = new Canceller(this, link, dialect);
        // A pooler makes up the number that it announces.
        this.onServer = dialect.isBehindPooler() ? null : ServerSession.of(link, connection);
        this.state = new SessionState(dialects, dialect, setup, login, sharedLogin.path());
        this.defaults = state.defaults();
        this.modes = new Modes(connection, defaults);
        this.roleWatch = roles.loggedIn(login, dialect);
        CatalogWatch watch = state.watch();
        this.isolation = isolation.open(dialect, watch, login.shared());
        this.tenancy = sharedLogin.open(
                dialect,
                new TenantSwitch.Definitions(watch::ddlCount, watch::plansMayHoldTenant, watch.settledTenants));
        this.readCommits = dialect.readCommits();
        this.timeouts = timeouts;
        this.cleaner = new LoanCleaner(this, timeouts.validation());
        if (!autoCommit) {
            connection.setAutoCommit(false);
        }
        connection.clearWarnings();
    }

    @Override
    public Connection lend() throws SQLException {
        Handle handle = new Handle(null, autoCommit);
        taskLoan = new Loan(handle, this, null, Route.bound(), false);
        if (!cleaner.catchUp(Route.bound())) {
            throw new SQLTransientConnectionException(
                    "The task did not run: its connection predates a change of the schema, and could not be reset",
                    "08001");
        }
        return handle.begin(taskLoan).handle;
    }

    @Override
    public void reclaim() throws SQLException {
        Loan loan = Objects.requireNonNull(taskLoan);
        taskLoan = null;
        loan.handle.markClosed();
        loan.end();
        if (loan.handle.lock.isLocked()) {
            // A thread of the task's may be on its way into the driver.
            noteSpent();
        }
        loan.mayHaveCommitted();
        if (loan.isUsed() && finish(loan)) {
            throw new SQLException(
                    "The task returned with uncommitted writes, which were rolled back. Commit before returning",
                    "25000");
        }
    }

    void enterTenant(Route route) throws SQLException {
        if (tenancy.has(route.userName())) {
            return;
        }
        // An interrupt that was meant for the borrower's work would break the driver's I/O.
        boolean interrupted = Thread.interrupted();
        try {
            int changed = limit(timeouts.connection());
            try {
                tenancy.enter(route.userName());
            } finally {
                removeLimit();
                if (changed != 0 && !connection.isClosed()) {
                    defaults.restore(changed);
                }
            }
        } catch (SQLException e) {
            noteFailure(e);
            throw e;
        } catch (RuntimeException | Error e) {
            noteSpent();
            throw e;
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Ends a loan through the DataSource. */
    void giveBack(Loan loan, Lease lease) {
        if (!loan.isUsed()) {
            lease.release(condition);
            return;
        }
        try {
            loan.mayHaveCommitted();
        } catch (RuntimeException | Error e) {
            // The loan has ended, so nobody else would give the place back.
            lease.abandon();
            throw e;
        }
        if (isInUse()) {
            // Another of the holder's threads is still in the driver.
            lease.abandon();
        } else {
            try {
                finish(loan);
            } finally {
                lease.release(condition);
            }
        }
    }

    /** A request's boundaries let a driver drain a server or replay work. An untouched loan is no request. */
    void firstUse(Loan loan) throws SQLException {
        try {
            connection.beginRequest();
        } catch (SQLException e) {
            noteFailure(e);
            log("could not begin a request", e);
        } catch (Throwable e) {
            loan.broke(e, false);
            throw e;
        }
    }

    /** Says whether a task's writes were lost. */
    private boolean finish(Loan loan) {
        boolean lostWrites = false;
        try {
            lostWrites = cleaner.clean(loan);
            if (condition == Condition.REUSABLE) {
                connection.endRequest();
            }
        } catch (SQLFeatureNotSupportedException e) {
            log("could not end a request", e);
        } catch (SQLException | RuntimeException e) {
            noteSpent();
            log("could not end a request", e);
        } catch (Throwable e) {
            noteFault(e, true);
            throw e;
        } finally {
            activity.loanEnded();
        }
        return lostWrites;
    }

    /** Bounds the calls that follow, as far as the driver allows. Returns the bit of a setting changed for that. */
    int limit(Duration timeout) throws SQLException {
        if (socket != null) {
            socket.limit(timeout);
        } else if (defaults.has(Setting.NETWORK_TIMEOUT)) {
            try {
                Setting.NETWORK_TIMEOUT.write(connection, Timeouts.millis(timeout));
                return Setting.NETWORK_TIMEOUT.bit;
            } catch (SQLFeatureNotSupportedException e) {
                return 0;
            }
        }
        return 0;
    }

    void removeLimit() {
        if (socket != null) {
            socket.removeLimit();
        }
    }

    @Override
    public Condition condition() {
        return condition;
    }

    boolean isCancelled() {
        return cancelled;
    }

    void noteFailure(SQLException failure) {
        if (failure.getCause() instanceof Error wrapped) {
            // pgjdbc reports a full heap so, and reads on from wherever in the row that happened.
            noteFault(wrapped, false);
        }
        if (!cancelled && dialect.database.isFatal(failure)) {
            noteBroken();
        } else if (roleWatch != null) {
            roleWatch.failed(failure);
        }
    }

    /**
     * After anything but an SQLException, nobody knows what state the driver is in, so the connection is not lent again.
     * Its holder may go on, as one who catches a NumberFormatException does, unless the driver may have stopped halfway
     * through a message: the next call would then hang, or read the wrong answer.
     */
    void noteFault(Throwable failure, boolean mayBeMidMessage) {
        // The fields first, since the stack or the heap may be nearly full.
        if (condition == Condition.REUSABLE && (mayBeMidMessage || !holdsTheDatabase)) {
            condition = Condition.SPENT;
        }
        if (mayBeMidMessage) {
            haltedBy = failure;
            cancelled = true;
            canceller.cutOff();
        }
    }

    boolean isHalted() {
        return haltedBy != null;
    }

    /** Why the holder's calls are refused. */
    SQLException refusal() {
        Throwable cause = haltedBy;
        return cause == null
                ? new SQLException("The pool has cancelled this connection's work", "57014")
                : new SQLNonTransientConnectionException(
                        "The connection is closed, because " + cause.getClass().getName() + " came out of its driver",
                        "08006");
    }

    void noteBroken() {
        condition = Condition.BROKEN;
    }

    void noteSpent() {
        if (condition == Condition.REUSABLE) {
            condition = Condition.SPENT;
        }
    }

    @Override
    public void limitStatements(@Nullable Duration timeout) {
        statementTimeout = timeout == null ? 0 : Timeouts.seconds(timeout);
    }

    @Override
    public void upkeep() throws SQLException {
        cleaner.upkeep();
    }

    @Override
    public boolean isQuiet() {
        if (state.isOutdated()) {
            // A task cannot take another connection once it has this one, so the check must find out first.
            return false;
        }
        if (socket == null || socket.isQuiet()) {
            return true;
        }
        socket.limit(timeouts.validation());
        boolean wasAnswer = readCommits.dropAnswer();
        socket.removeLimit();
        return wasAnswer && socket.isQuiet();
    }

    @Override
    public void check(Duration timeout) throws SQLException {
        if (state.isOutdated()) {
            cleaner.upkeep();
        }
        failedCheck = true;
        int changed = limit(timeout);
        if (!connection.isValid(Timeouts.seconds(timeout))) {
            throw new SQLException("The connection did not pass its check", "08006");
        }
        if (!connection.getAutoCommit() && !dialect.tracksTransactions()) {
            // The driver's test query may have begun a transaction.
            connection.rollback();
        }
        defaults.restore(changed);
        removeLimit();
        failedCheck = false;
    }

    @Override
    public @Nullable RoleWatch roleWatch() {
        return roleWatch;
    }

    @Override
    public <T> T ask(Duration timeout, Question<T> question) throws SQLException {
        failedCheck = true;
        try {
            int changed = limit(timeout);
            T answer = question.ask(connection);
            defaults.restore(changed);
            removeLimit();
            failedCheck = false;
            return answer;
        } catch (SQLException e) {
            noteFailure(e);
            throw e;
        } finally {
            if (failedCheck) {
                noteSpent();
            }
        }
    }

    @Override
    public boolean knowsBlockers() {
        return dialect.lockWaitsQuery() != null;
    }

    @Override
    public Map<String, List<String>> blockers(Duration timeout) throws SQLException {
        return ask(timeout, asked -> {
            Map<String, List<String>> waits = new HashMap<>();
            asked.setAutoCommit(true);
            try (Statement statement = asked.createStatement();
                    ResultSet rows = statement.executeQuery(Objects.requireNonNull(dialect.lockWaitsQuery()))) {
                while (rows.next()) {
                    waits.computeIfAbsent(rows.getString(1), waiter -> new ArrayList<>())
                            .add(rows.getString(2));
                }
            }
            return waits;
        });
    }

    /** A cancel can reach the server late, so a connection that had one is never lent again. */
    void refuseWork() {
        cancelled = true;
        noteSpent();
    }

    @Override
    public void cancel() {
        refuseWork();
        canceller.cancel();
    }

    boolean isBeingCancelledByHolder() {
        return canceller.isBeingCancelledByHolder();
    }

    boolean isInUse() {
        return running != null || (socket != null && socket.isWaitedOn());
    }

    @Override
    public void close() {
        canceller.close(failedCheck);
    }

    /** A task is at work until it returns. A borrower who only waits, as for notifications, is not. */
    @Override
    public boolean isWorking() {
        // What arrives through the driver's own objects may be notifications.
        int traffic = socket == null ? 0 : socket.traffic(!activity.hasDriversObject);
        return activity.isRecent(traffic, System.nanoTime())
                || taskLoan != null
                || running != null
                || activity.inTransaction
                || (socket != null && socket.isWaitedOn() && socket.isAnswerDue())
                || dialect.openTransfer() != null;
    }

    @Override
    public HolderState holderState() {
        return isInUse()
                ? HolderState.RUNNING
                : activity.inTransaction ? HolderState.IDLE_IN_TRANSACTION : HolderState.IDLE;
    }

    @Override
    public @Nullable String pinnedBy() {
        return activity.pinnedBy;
    }

    @Override
    public @Nullable String lastStatement() {
        String sql = activity.lastSql();
        return sql == null ? null : MaskedSql.of(sql, dialect.syntax);
    }

    @Override
    public @Nullable String serverSession() {
        return onServer == null ? null : onServer.toString();
    }

    /** Without the driver's message, which can quote SQL or the URL. */
    void log(String what, Throwable failure) {
        LOG.debug(
                "A connection of user '{}' on {} {}: {}, SQL state {}",
                login.user(),
                login.node(),
                what,
                failure.getClass().getName(),
                failure instanceof SQLException sql ? sql.getSQLState() : "none");
    }
}
