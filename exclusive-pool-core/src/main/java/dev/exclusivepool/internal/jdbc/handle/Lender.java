package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.SlotPool;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.isolation.Isolation;
import dev.exclusivepool.internal.jdbc.role.Roles;
import dev.exclusivepool.internal.jdbc.session.SessionSetup;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLInvalidAuthorizationSpecException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLTransientConnectionException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Hands out one pool's handles, and has what they share. */
public final class Lender {
    private static final Logger LOG = LoggerFactory.getLogger(Lender.class);

    final SlotPool slots;
    final Roles roles;
    final Answers answers;
    /** Whether a connection serves others between its holder's statements. */
    final boolean lendsMeanwhile;
    /** Whether the driver is known to take every standard mode, so that no setter need wait to hear so. */
    final boolean defersModes;

    final boolean readOnly;
    final LongAdder openHandles = new LongAdder();
    /** Only a shutdown looks for a change in it, so no other loan pays for writing to what all threads share. */
    final AtomicInteger loansInShutdown = new AtomicInteger();

    private final Isolation isolation;
    private final boolean autoCommit;
    private final boolean holdsUntilClose;
    /** Whether only the server knows that a name has its role or schema. */
    private final boolean tenantsCanBeMissing;

    private final long leakThreshold;
    private final Map<String, LongAdder> pins = new ConcurrentHashMap<>();

    public Lender(
            SlotPool slots,
            Roles roles,
            Answers answers,
            Isolation isolation,
            SessionSetup setup,
            boolean holdsUntilClose,
            boolean defersModes,
            boolean tenantsCanBeMissing) {
        this.slots = slots;
        this.roles = roles;
        this.answers = answers;
        this.isolation = isolation;
        this.holdsUntilClose = holdsUntilClose;
        // Whoever asks for a reset after every use has state that the pool cannot see.
        this.lendsMeanwhile = !holdsUntilClose && setup.reset() != SessionSetup.Reset.ALWAYS;
        this.defersModes = defersModes;
        this.tenantsCanBeMissing = tenantsCanBeMissing;
        this.autoCommit = setup.autoCommit();
        this.readOnly = Boolean.TRUE.equals(setup.settings().get(Setting.READ_ONLY));
        this.leakThreshold = Scheduler.nanos(slots.settings().timeouts().leakThreshold());
        Activity handles = new Activity();
        slots.awaitOnShutdown(
                () -> openHandles.sum() > 0 && handles.isRecent(loansInShutdown.get(), System.nanoTime()));
    }

    /** {@code credentials}: the caller's own, or null for those of the route's user. */
    public Connection connect(@Nullable Credentials credentials) throws SQLException {
        Borrower borrower;
        boolean mustProve;
        boolean keeps;
        try {
            Route route = slots.ambientRoute();
            // With replicas, nobody knows yet which node is needed.
            boolean defers = roles.hasReplicas() && route.nodeName() == null && !route.isPrimary();
            boolean unrouted = credentials == null
                    && isolation.confines(route, slots.settings().users());
            mustProve = credentials != null
                    || (!slots.canServe(unrouted ? route.orElse(Route.defaultUser()) : route)
                            && (!defers || slots.isShutdown()));
            keeps = holdsUntilClose && !defers;
            borrower = new Borrower(this, route, credentials, unrouted);
        } catch (RuntimeException e) {
            throw translate(e);
        }
        Handle handle = new Handle(borrower, autoCommit);
        try {
            if (keeps) {
                handle.open();
            } else if (tenantsCanBeMissing && !borrower.defers()) {
                Holding.Call<Boolean> entered = loan -> true;
                var unused = mustProve ? handle.ask(entered) : handle.constant("tenant", entered);
            } else if (mustProve) {
                borrower.prove();
            }
        } catch (SQLException | RuntimeException | Error e) {
            handle.close();
            throw e;
        }
        borrower.admitted(leakThreshold == 0 ? null : watchForLeak(handle));
        return handle;
    }

    /** Asks the primary afresh. {@code strict}: whether to throw if all tenants' rights set the guards aside. */
    public List<String> checkIsolation(boolean strict) throws SQLException {
        if (!isolation.checksTenants()) {
            return List.of();
        }
        try (Handle handle = new Handle(new Borrower(this, Route.defaultUser().onPrimary(), null, false), true)) {
            return handle.ask(loan -> loan.session.isolation.findings(strict));
        }
    }

    /** The engine reports a handle that keeps a real connection. */
    private Runnable watchForLeak(Handle handle) {
        Throwable stack = new Throwable("The connection was asked for here");
        Scheduler scheduler = slots.scheduler();
        return scheduler.schedule(scheduler.now() + leakThreshold, () -> {
            if (handle.loan() == null && !handle.hasClosed()) {
                LOG.warn(
                        "Pool '{}': possible leak: a connection has been open for {} ms, though it occupies no real one now",
                        slots.settings().name(),
                        leakThreshold / 1_000_000,
                        stack);
            }
        });
    }

    /** Whether the loan may end before its handle closes. Counts the first reason why not. */
    boolean mayLend(Loan loan) {
        if (!lendsMeanwhile || loan.isBusy()) {
            return false;
        }
        String reason = loan.pinnedBy();
        if (reason != null && loan.session.activity.pinnedBy == null) {
            pins.computeIfAbsent(reason, key -> new LongAdder()).increment();
        }
        if (reason != null) {
            loan.session.activity.pinnedBy = reason;
        }
        return reason == null;
    }

    /** How many loans have been kept with their holders outside a transaction, by reason. */
    public Map<String, Long> pins() {
        Map<String, Long> counts = new TreeMap<>();
        pins.forEach((reason, count) -> counts.put(reason, count.sum()));
        return counts;
    }

    public static SQLException translate(RuntimeException failure) {
        String message = failure.getMessage();
        if (!(failure instanceof PoolException refusal)) {
            return new SQLNonTransientConnectionException("The route is not valid: " + message, "08001", failure);
        }
        return switch (refusal.reason()) {
            case CONNECTION_TIMEOUT, TOO_MANY_WAITING, OVERLOADED ->
                new SQLTransientConnectionException(message, "08001", failure);
            case LOGIN_REJECTED -> {
                SQLException cause = failure.getCause() instanceof SQLException sql ? sql : new SQLException();
                String state = Objects.requireNonNullElse(cause.getSQLState(), "08004");
                yield state.startsWith("28")
                        ? new SQLInvalidAuthorizationSpecException(message, state, cause.getErrorCode(), failure)
                        : new SQLNonTransientConnectionException(message, state, cause.getErrorCode(), failure);
            }
            default -> new SQLNonTransientConnectionException(message, "08001", failure);
        };
    }
}
