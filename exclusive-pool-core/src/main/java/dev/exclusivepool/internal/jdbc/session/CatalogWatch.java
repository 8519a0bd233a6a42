package dev.exclusivepool.internal.jdbc.session;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.sql.Catalog;
import dev.exclusivepool.internal.jdbc.sql.CatalogSource;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import dev.exclusivepool.internal.jdbc.sql.Exposures;
import dev.exclusivepool.internal.jdbc.sql.Graph;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps one database's {@link Catalog} up to date, for all of its connections.
 *
 * <p>A catalog is trusted until DDL passes through the pool, and for a limited time since the server last confirmed it.
 * Halfway through that time a returned connection asks again, so a busy pool never runs out of trust, and an idle one
 * asks nothing.
 */
public final class CatalogWatch {
    static final long TRUST_NANOS = SECONDS.toNanos(10);
    static final long SETTLED_NANOS = SECONDS.toNanos(60);

    private static final Logger LOG = LoggerFactory.getLogger(CatalogWatch.class);
    /** A slow answer is trusted this many times as long as it took, which bounds the load on the server. */
    private static final int TRUST_PER_COST = 40;
    /** Steady DDL has the catalog read at most a fifth of the time. */
    private static final int REST_PER_COST = 4;

    private static final long PATIENCE_NANOS = SECONDS.toNanos(1);
    private static final long REST_AFTER_FAILURE_NANOS = SECONDS.toNanos(30);

    /**
     * What the server said when it was last asked.
     *
     * @param ddl the count of definitions by then, or -1 before the first answer
     * @param changes the same with drops, or -1 if the server is known to have changed since
     */
    public record Reading(
            Catalog catalog,
            Exposures exposures,
            List<Object> version,
            long ddl,
            long changes,
            long askedAt,
            long trustedFor) {}

    /**
     * Tenants whose schemas have been found. A change of the catalog empties it, lest it outgrow that, but only once a
     * minute: finding a schema again costs a round trip, and a switch to one that has gone fails safely.
     */
    public final Set<String> settledTenants = ConcurrentHashMap.newKeySet();

    private final Syntax syntax;
    private final LongSupplier clock;
    private final AtomicLong ddl;
    private final AtomicLong drops;
    private final AtomicLong nextAttempt;
    /** Held by whoever reads for all. */
    private final ReentrantLock refreshing = new ReentrantLock();

    private volatile @Nullable CatalogSource tenantsSource;
    private volatile Reading reading;
    private volatile long settledSince;
    private volatile boolean warned;

    CatalogWatch(Syntax syntax, LongSupplier clock) {
        this(syntax, clock, null);
    }

    /** {@code twin}: that of the same database on another node, which DDL may reach by replication. */
    public CatalogWatch(Syntax syntax, LongSupplier clock, @Nullable CatalogWatch twin) {
        this.ddl = twin == null ? new AtomicLong() : twin.ddl;
        this.drops = twin == null ? new AtomicLong() : twin.drops;
        this.syntax = syntax;
        this.clock = clock;
        this.nextAttempt = new AtomicLong(clock.getAsLong());
        this.settledSince = clock.getAsLong();
        this.reading = new Reading(new Catalog(syntax), Exposures.NONE, List.of(), -1, -1, 0, 0);
    }

    /** From now on, every reading also finds what is exposed to tenants. */
    public synchronized void serveTenants(CatalogSource source) {
        if (!source.equals(tenantsSource)) {
            tenantsSource = source;
            noteDrop();
        }
    }

    /** The latest, trusted or not. */
    Catalog catalog() {
        return reading.catalog();
    }

    /** Called before DDL runs, and again when it may have been committed. */
    void noteDefinition() {
        ddl.incrementAndGet();
    }

    /** A drop adds nothing that SQL could reach, so the catalog stays trusted. It may take a guard away, though. */
    public void noteDrop() {
        drops.incrementAndGet();
    }

    /** Whether a plan that the server keeps may have one tenant's values folded into it. */
    public boolean plansMayHoldTenant() {
        Reading last = reading;
        return last.ddl() != ddl.get() || last.catalog().foldsSession();
    }

    /** Grows when DDL for this database passes through any of the pool's connections, and when it may have committed. */
    public long ddlCount() {
        return ddl.get() + drops.get();
    }

    /** Whether SQL that this catalog judged harmless was so. Runs {@code requestRefresh} if the caller is to refresh. */
    @SuppressWarnings("ReferenceEquality")
    boolean vouchesFor(Catalog used, Runnable requestRefresh) {
        if (!syntax.hasCatalog()) {
            return true;
        }
        Reading last = reading;
        long now = clock.getAsLong();
        if (isDue(last, now) && !refreshing.isLocked()) {
            long attempt = nextAttempt.get();
            // Should the caller's connection close first, another takes over a little later.
            if (now - attempt >= 0 && nextAttempt.compareAndSet(attempt, now + PATIENCE_NANOS)) {
                requestRefresh.run();
            }
        }
        return last.catalog() == used && last.ddl() == ddl.get() && now - last.askedAt() < last.trustedFor();
    }

    /** Whether a trusted catalog has no routine that unknown code could reach and that {@link Effects#BINDS_TYPES}. */
    boolean rulesOutBinding(Runnable requestRefresh) {
        Catalog latest = catalog();
        return vouchesFor(latest, requestRefresh) && latest.binding.isEmpty();
    }

    boolean isDue() {
        return syntax.hasCatalog() && isDue(reading, clock.getAsLong());
    }

    private boolean isDue(Reading last, long now) {
        return last.changes() != ddlCount() || now - last.askedAt() >= last.trustedFor() / 2;
    }

    /** Asks the server if that is due, through a connection in auto-commit mode that nobody holds. */
    void refresh(Dialect dialect) throws SQLException {
        // A session that cannot be reset needs the answer itself, so it waits a little for one that is on its way.
        if (!isDue() || !lock(dialect.canReset() ? 0 : PATIENCE_NANOS)) {
            return;
        }
        long start = clock.getAsLong();
        try {
            if (isDue()) {
                read(dialect, true);
            }
        } catch (SQLException e) {
            noteFailure(dialect, e, start);
        } finally {
            refreshing.unlock();
        }
    }

    private boolean lock(long nanos) throws SQLException {
        try {
            return refreshing.tryLock() || (nanos > 0 && refreshing.tryLock(nanos, NANOSECONDS));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new SQLException("Interrupted while the database's catalog was being read", "57014", e);
        }
    }

    /** The last reading, unless it is too old or DDL has passed through the pool since. */
    public @Nullable Reading current() {
        return since(ddlCount());
    }

    private @Nullable Reading since(long changes) {
        Reading last = reading;
        return last.changes() >= changes && clock.getAsLong() - last.askedAt() < last.trustedFor() ? last : null;
    }

    /** A reading that shows all DDL so far. Of those who need one at once, one asks through its holder's connection. */
    public Reading readNow(Dialect dialect) throws SQLException {
        long changes = ddlCount();
        boolean locked = lock(TRUST_NANOS);
        try {
            Reading others = since(changes);
            return others != null ? others : read(dialect, locked);
        } finally {
            if (locked) {
                refreshing.unlock();
            }
        }
    }

    /** What this connection alone sees, with the DDL that it has not committed. */
    public Reading readOwn(Dialect dialect) throws SQLException {
        return read(dialect, false);
    }

    private Reading read(Dialect dialect, boolean locked) throws SQLException {
        long start = clock.getAsLong();
        long changes = ddlCount();
        long defined = ddl.get();
        Reading last = reading;
        CatalogSource source = tenantsSource != null ? tenantsSource : dialect.catalogQueries();
        if (source == null) {
            return last;
        }
        Connection connection = dialect.connection;
        boolean forAll = locked && source.seesCommitted(connection);
        List<Object> version = List.of(source, source.readVersion(connection));
        long trustedFor = Math.max(TRUST_NANOS, TRUST_PER_COST * (clock.getAsLong() - start));
        Catalog catalog = last.catalog();
        Exposures exposures = last.exposures();
        if (!version.equals(last.version())) {
            if (start - settledSince >= SETTLED_NANOS) {
                settledSince = start;
                settledTenants.clear();
            }
            if (forAll) {
                reading = new Reading(catalog, exposures, List.of(), last.ddl(), -1, last.askedAt(), last.trustedFor());
            }
            Graph graph = new Graph(syntax, source.read(connection));
            exposures = source.inspect(connection, graph);
            catalog = (forAll ? catalog : new Catalog(syntax)).update(graph);
            if (!catalog.equals(last.catalog())
                    && (catalog.judge("select 1").effects() & (Effects.DOUBT | Effects.CHANGES)) != 0) {
                LOG.warn(
                        "Every connection is reset after use, because an operator or cast on built-in types runs code"
                                + " that may change its session: {}",
                        graph.usedBy(Graph.READ).stream()
                                .map(key -> key.substring(1))
                                .toList());
            }
        }
        long now = clock.getAsLong();
        // The reading and the rest after it must not use up its trust.
        Reading fresh = new Reading(
                catalog, exposures, version, defined, changes, start, trustedFor + (REST_PER_COST + 2) * (now - start));
        if (forAll) {
            nextAttempt.set(now + REST_PER_COST * (now - start));
            reading = fresh;
        }
        return fresh;
    }

    private void noteFailure(Dialect dialect, SQLException failure, long start) throws SQLException {
        if (dialect.connection.isClosed()) {
            // If the server was too slow, asking again at once would cost one connection after another.
            nextAttempt.set(clock.getAsLong() + REST_PER_COST * (clock.getAsLong() - start));
            throw failure;
        }
        nextAttempt.set(clock.getAsLong() + REST_AFTER_FAILURE_NANOS);
        if (!warned) {
            warned = true;
            LOG.warn(
                    "The database's routines, triggers and views could not be read (SQL state {}). Until they can,"
                            + " all SQL counts as a possible change of its session",
                    failure.getSQLState());
        }
    }
}
