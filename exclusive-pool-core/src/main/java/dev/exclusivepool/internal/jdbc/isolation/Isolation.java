package dev.exclusivepool.internal.jdbc.isolation;

import static dev.exclusivepool.internal.jdbc.sql.Exposures.Kind.EXPOSED;
import static dev.exclusivepool.internal.jdbc.sql.Exposures.Kind.FALLS_THROUGH;
import static dev.exclusivepool.internal.jdbc.sql.Exposures.Kind.FATAL;
import static dev.exclusivepool.internal.jdbc.sql.Exposures.Kind.REMARK;
import static dev.exclusivepool.internal.jdbc.sql.Exposures.Kind.SUSPECT;

import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.session.CatalogWatch;
import dev.exclusivepool.internal.jdbc.sql.CatalogSource;
import dev.exclusivepool.internal.jdbc.sql.Exposures;
import dev.exclusivepool.internal.jdbc.sql.Graph;
import dev.exclusivepool.internal.jdbc.sql.Mentions;
import dev.exclusivepool.internal.jdbc.sql.SharedObjects;
import dev.exclusivepool.internal.jdbc.sql.SqlCache;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import dev.exclusivepool.internal.jdbc.sql.TenantScheme;
import dev.exclusivepool.internal.jdbc.tenant.SharedLogin;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One pool's two rules for what SQL may reach. A tenant may use anything but {@link Exposures}, and work that names no
 * user nothing but {@link SharedObjects}.
 */
public final class Isolation {
    private static final Logger LOG = LoggerFactory.getLogger(Isolation.class);
    private static final long HARMLESS_NANOS = 1_000_000_000;
    private static final String REFUSED = "42501";

    private final TenantScheme scheme;
    private final Map<Syntax, SqlCache<Mentions>> mentions = new ConcurrentHashMap<>();
    /** The problems of each database that the log has. Guarded by itself. */
    private final Map<CatalogWatch, Set<String>> logged = new WeakHashMap<>();

    /** @throws IllegalArgumentException if a shared object is not a name */
    public Isolation(SharedLogin login, Collection<String> sharedObjects) {
        this.scheme =
                new TenantScheme(login.setting(), login.role(), login.schemas(), new SharedObjects(sharedObjects));
    }

    /** Whether this work would be refused for naming no user, and may use the shared objects instead. */
    public boolean confines(Route route, PoolSettings.Users users) {
        return !route.hasUser()
                && !scheme.shared().isEmpty()
                && users.areSeveral()
                && !users.allowUnrouted().getAsBoolean();
    }

    /** False if there can be no findings. */
    public boolean checksTenants() {
        return scheme.setting() != null
                || scheme.role() != null
                || scheme.schemas().size() > 1;
    }

    /** For a connection that has run its initial script, and is in auto-commit mode. */
    public Check open(Dialect dialect, CatalogWatch watch, boolean sharedLogin) throws SQLException {
        CatalogSource source = sharedLogin && checksTenants() ? dialect.tenantsCatalog(scheme) : null;
        if (source != null) {
            watch.serveTenants(source);
        }
        return new Check(dialect, watch, source);
    }

    /** Applies the rules on one connection. It asks the server only while the catalog is unread or out of date. */
    public final class Check {
        private final Dialect dialect;
        private final CatalogWatch watch;
        private final @Nullable CatalogSource source;
        private final SqlCache<Mentions> cache;
        /** Where a name without a schema is taken to lie, when an entry has one. */
        private final String schema;

        /** The names that the server has cleared without a reading, since that count of DDL and that time. */
        private final Set<Mentions.Name> harmless = new HashSet<>();

        private long harmlessAsOf = -1;
        private long harmlessSince;
        private Exposures seen = Exposures.NONE;

        private Check(Dialect dialect, CatalogWatch watch, @Nullable CatalogSource source) throws SQLException {
            this.dialect = dialect;
            this.watch = watch;
            this.source = source;
            this.cache =
                    mentions.computeIfAbsent(dialect.syntax, syntax -> new SqlCache<>(sql -> Mentions.of(sql, syntax)));
            this.schema = scheme.shared().namesSchemas() ? schemaOf(dialect.connection) : "";
        }

        private static String schemaOf(Connection connection) throws SQLException {
            String schema = connection.getSchema();
            return schema != null ? schema : Objects.requireNonNullElse(connection.getCatalog(), "");
        }

        /** {@code hasDefined}: whether this connection may have DDL that others do not see yet. */
        public void asTenant(String sql, String tenant, boolean hasDefined) throws SQLException {
            if (source == null) {
                return;
            }
            Mentions found = cache.get(sql);
            List<Mentions.Name> names = found.names();
            // A lock shows no rows, and a question before it could take the transaction's snapshot too early.
            if (names.isEmpty() || found.onlyLocks()) {
                return;
            }
            CatalogWatch.Reading reading = watch.current();
            if (reading == null && areHarmless(source, names)) {
                return;
            }
            Exposures exposures = log(reading != null ? reading : watch.readNow(dialect));
            for (Mentions.Name name : names) {
                String problem = exposures.refusal(name, tenant);
                if (problem != null && hasDefined) {
                    exposures = watch.readOwn(dialect).exposures();
                    problem = exposures.refusal(name, tenant);
                }
                if (problem != null) {
                    throw refusal(
                            PoolException.Reason.UNGUARDED,
                            "A statement of user '" + tenant
                                    + "' is refused, because it could reach other tenants' rows. " + problem
                                    + ". What is meant to be shared belongs in shared-objects");
                }
            }
        }

        /** A large catalog takes long to read, and under steady DDL is seldom current. */
        private boolean areHarmless(CatalogSource source, List<Mentions.Name> names) throws SQLException {
            long now = System.nanoTime();
            long ddl = watch.ddlCount();
            if (ddl != harmlessAsOf || now - harmlessSince > HARMLESS_NANOS) {
                harmless.clear();
                harmlessAsOf = ddl;
                harmlessSince = now;
            }
            return harmless.containsAll(names)
                    || (!source.mayExpose(dialect.connection, names) && harmless.addAll(names));
        }

        public void unrouted(String sql) throws SQLException {
            Mentions found = cache.get(sql);
            if (found.doubt() != null) {
                throw unroutedRefusal("because of " + found.doubt() + " the pool cannot tell whether it keeps to");
            }
            for (Mentions.Name name : found.names()) {
                if (!scheme.shared().contains(name.schema().isEmpty() ? schema : name.schema(), name.name())
                        && !isBuiltIn(name)) {
                    String prefix = name.schema().isEmpty() ? "" : name.schema() + ".";
                    throw unroutedRefusal("uses " + prefix + name.name() + ", which is not in");
                }
            }
        }

        /** Without a catalog, any word before a parenthesis could be a routine. */
        private boolean isBuiltIn(Mentions.Name name) throws SQLException {
            if (!name.key().startsWith(Graph.CALL)) {
                return false;
            }
            CatalogWatch.Reading reading = watch.current();
            reading = reading != null ? reading : watch.readNow(dialect);
            return reading.catalog().isKnown() && !reading.catalog().isRoutine(name.name());
        }

        private static SQLException unroutedRefusal(String reason) {
            return refusal(
                    PoolException.Reason.UNROUTED,
                    "This work names no user, and " + reason + " shared-objects. Run it under Route.user(name),"
                            + " or under Route.defaultUser() for the plain login");
        }

        private static SQLException refusal(PoolException.Reason reason, String message) {
            return new SQLException(message, REFUSED, new PoolException(reason, message));
        }

        /** Asks the server afresh. {@code strict}: whether to throw if all tenants' rights set the guards aside. */
        public List<String> findings(boolean strict) throws SQLException {
            if (source == null) {
                return List.of();
            }
            watch.noteDrop();
            Exposures exposures = log(watch.readNow(dialect));
            List<String> fatal = exposures.problems(FATAL);
            if (strict && !fatal.isEmpty()) {
                throw new SQLException("Tenants would see each other's rows.\n" + String.join(";\n", fatal), REFUSED);
            }
            return exposures.problems(FATAL, EXPOSED, FALLS_THROUGH, SUSPECT);
        }

        @SuppressWarnings("ReferenceEquality")
        private Exposures log(CatalogWatch.Reading reading) {
            Exposures exposures = reading.exposures();
            if (exposures != seen) {
                seen = exposures;
                List<String> problems = exposures.problems(FATAL, EXPOSED, FALLS_THROUGH, SUSPECT, REMARK);
                Set<String> before;
                synchronized (logged) {
                    before = Objects.requireNonNullElse(logged.put(watch, Set.copyOf(problems)), Set.of());
                }
                problems.stream()
                        .filter(problem -> !before.contains(problem))
                        .forEach(problem -> LOG.warn("Tenant isolation: {}", problem));
            }
            return exposures;
        }
    }
}
