package dev.exclusivepool.internal.jdbc.session;

import static java.util.concurrent.TimeUnit.SECONDS;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.sql.Catalog;
import dev.exclusivepool.internal.jdbc.sql.Definition;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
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

    private static final Logger LOG = LoggerFactory.getLogger(CatalogWatch.class);
    /** A slow answer is trusted this many times as long as it took, which bounds the load on the server. */
    private static final int TRUST_PER_COST = 40;
    /** Steady DDL has the catalog read at most a fifth of the time. */
    private static final int REST_PER_COST = 4;

    private static final long PATIENCE_NANOS = SECONDS.toNanos(1);
    private static final long REST_AFTER_FAILURE_NANOS = SECONDS.toNanos(30);
    /** So few take a few milliseconds to analyse, which is not worth a thread. */
    private static final int FEW_DEFINITIONS = 6_000;

    /** @param ddl the count of DDL when the server was asked, or -1 if the catalog is known to be out of date */
    private record Reading(Catalog catalog, @Nullable String version, long ddl, long askedAt, long trustedFor) {}

    private final Syntax syntax;
    private final LongSupplier clock;
    private final AtomicLong ddl = new AtomicLong();
    private final AtomicLong drops = new AtomicLong();
    private final AtomicLong nextAttempt;
    private final AtomicBoolean refreshing = new AtomicBoolean();
    private volatile Reading reading;
    private volatile boolean warned;

    CatalogWatch(Syntax syntax, LongSupplier clock) {
        this.syntax = syntax;
        this.clock = clock;
        this.nextAttempt = new AtomicLong(clock.getAsLong());
        this.reading = new Reading(new Catalog(syntax), null, -1, 0, 0);
    }

    /** The latest, trusted or not. */
    Catalog catalog() {
        return reading.catalog();
    }

    /** Called before DDL runs, and again when it may have been committed. */
    void noteDefinition() {
        ddl.incrementAndGet();
    }

    /** A drop adds nothing that SQL could reach, so the catalog stays trusted. */
    void noteDrop() {
        drops.incrementAndGet();
    }

    /** Whether a plan that the server keeps may have one tenant's values folded into it. */
    public boolean plansMayHoldTenant() {
        return true;
    }

    long ddlCount() {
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
        if (isDue(last, now) && !refreshing.get()) {
            long attempt = nextAttempt.get();
            // Should the caller's connection close first, another takes over a little later.
            if (now - attempt >= 0 && nextAttempt.compareAndSet(attempt, now + PATIENCE_NANOS)) {
                requestRefresh.run();
            }
        }
        return last.catalog() == used && last.ddl() == ddl.get() && now - last.askedAt() < last.trustedFor();
    }

    boolean isDue() {
        return syntax.hasCatalog() && isDue(reading, clock.getAsLong());
    }

    private boolean isDue(Reading last, long now) {
        return last.ddl() != ddl.get() || now - last.askedAt() >= last.trustedFor() / 2;
    }

    /** Asks the server if that is due, through a connection in auto-commit mode that nobody holds. */
    void refresh(Dialect dialect) throws SQLException {
        Definition.Queries queries = dialect.catalogQueries();
        long start = clock.getAsLong();
        if (queries == null || !isDue(reading, start) || !refreshing.compareAndSet(false, true)) {
            return;
        }
        boolean handedOn = false;
        try {
            Reading last = reading;
            long ddlSeen = ddl.get();
            String version = queries.readVersion(dialect.connection);
            long trustedFor = Math.max(TRUST_NANOS, TRUST_PER_COST * (clock.getAsLong() - start));
            if (version.equals(last.version())) {
                finish(new Reading(last.catalog(), version, ddlSeen, start, trustedFor));
                return;
            }
            reading = new Reading(last.catalog(), null, -1, start, 0);
            List<Definition> definitions = queries.read(dialect.connection);
            Runnable analysis = () -> {
                try {
                    finish(new Reading(new Catalog(syntax, definitions), version, ddlSeen, start, trustedFor));
                } finally {
                    refreshing.set(false);
                }
            };
            if (definitions.size() <= FEW_DEFINITIONS) {
                analysis.run();
            } else {
                Thread thread = new Thread(null, analysis, "exclusive-pool-catalog", 0, false);
                thread.setDaemon(true);
                thread.start();
            }
            handedOn = true;
        } catch (SQLException e) {
            noteFailure(dialect, e, start);
        } finally {
            if (!handedOn) {
                refreshing.set(false);
            }
        }
    }

    private void finish(Reading fresh) {
        long now = clock.getAsLong();
        long rest = Math.min(REST_PER_COST * (now - fresh.askedAt()), fresh.trustedFor() / 4);
        nextAttempt.set(now + rest);
        reading = fresh;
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
