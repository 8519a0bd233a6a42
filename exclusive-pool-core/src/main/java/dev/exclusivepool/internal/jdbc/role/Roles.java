package dev.exclusivepool.internal.jdbc.role;

import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.node.EqualSites;
import dev.exclusivepool.internal.node.NodePolicy;
import dev.exclusivepool.internal.node.Read;
import dev.exclusivepool.internal.node.Reading;
import dev.exclusivepool.internal.node.RolePolicy;
import dev.exclusivepool.internal.node.Server;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One JDBC pool's use for roles: a primary with replicas, a node with failover sites, or none. */
public final class Roles {
    public static final Duration DEFAULT_MAX_LAG = Duration.ofSeconds(5);

    private final PoolSettings settings;
    private final boolean replicas;
    private final boolean readYourWrites;
    private final boolean readAllWrites;
    private final @Nullable RolePolicy policy;

    /** {@code readOnly}: whether the pool's connections start read-only, so that any site will do. */
    public Roles(
            PoolSettings settings,
            boolean readOnly,
            boolean replicas,
            Duration maxLag,
            boolean readYourWrites,
            boolean readAllWrites) {
        this.readAllWrites = readAllWrites;
        this.settings = settings;
        this.replicas = replicas;
        this.readYourWrites = replicas && readYourWrites;
        boolean sites =
                settings.nodes().highAvailability() && !settings.nodes().sites().isEmpty() && !readOnly;
        Duration timeout = settings.timeouts().validation();
        this.policy = replicas || sites
                ? new RolePolicy(
                        session -> new JdbcServer((Askable) session, () -> timeout),
                        replicas ? maxLag : null,
                        settings.timeouts().login().plusSeconds(1),
                        settings.start() == PoolSettings.Start.CONNECTED)
                : null;
    }

    public NodePolicy policy() {
        return policy == null ? new EqualSites() : policy;
    }

    /** Whether one node gets all writes, and the servers' answers say which. Balanced nodes may be shards. */
    public boolean chooseTheWriter() {
        return replicas || (policy != null && !settings.nodes().loadBalance());
    }

    /** Null while it is not known. */
    public @Nullable String writer() {
        return policy == null ? null : policy.writer();
    }

    /** Whether the sites have never been asked, and the pool has no default user to ask them as. */
    public boolean cannotAskSites() {
        return policy != null && !replicas && settings.users().defaultUser() == null && !policy.isAnyRead();
    }

    public boolean hasReplicas() {
        return replicas;
    }

    /**
     * Takes a real connection. A route that asks for a replica gets one whose server has what the read must see, or else
     * the primary's.
     *
     * @param explicitReplica whether the application asked for a replica itself, and so needs only its own writes
     * @param begun the {@link System#nanoTime} from which the connection timeout runs
     */
    public Lease borrow(Route route, boolean explicitReplica, long begun, Lender lender) {
        if (policy == null || !replicas || !route.isReplica()) {
            return lender.borrow(route, 0);
        }
        Read read = begin(policy, route, explicitReplica, begun);
        Lease lease = lender.borrow(read.route(), System.nanoTime() - begun);
        boolean fresh = false;
        try {
            fresh = mayRunOn(read, lease, begun);
        } finally {
            if (!fresh) {
                lease.release(lease.session().condition());
            }
        }
        if (fresh) {
            return lease;
        }
        lease = lender.borrow(route.onPrimary(), System.nanoTime() - begun);
        read.got(lease.node());
        return lease;
    }

    /** For a new read on a connection that its holder has had to keep. */
    public boolean isFresh(Lease lease, Route route, boolean explicitReplica) {
        long begun = System.nanoTime();
        return policy == null
                || !replicas
                || !route.isReplica()
                || !policy.isStandby(lease.node())
                || mayRunOn(begin(policy, route, explicitReplica, begun), lease, begun);
    }

    private Read begin(RolePolicy policy, Route route, boolean explicitReplica, long begun) {
        return readAllWrites && !explicitReplica
                ? policy.readAllWrites(route, patience(begun))
                : policy.readOwnWrites(route);
    }

    private boolean mayRunOn(Read read, Lease lease, long begun) {
        Server server = new JdbcServer((Askable) lease.session(), () -> standbysTimeout(begun));
        return read.mayRunOn(lease.node(), lease.user(), server);
    }

    /** Half of what is left. The other half is for the primary's connection, should a question go unanswered. */
    private Duration patience(long begun) {
        return settings.timeouts()
                .connection()
                .minusNanos(System.nanoTime() - begun)
                .dividedBy(2);
    }

    /** A question that times out ends its connection, so a read that is nearly out of time puts none. */
    private Duration standbysTimeout(long begun) {
        Duration patience = patience(begun);
        if (patience.compareTo(settings.timeouts().connection().dividedBy(20)) < 0) {
            throw new IllegalStateException("No time is left to ask");
        }
        return Collections.min(List.of(patience, settings.timeouts().validation()));
    }

    @FunctionalInterface
    public interface Lender {
        /** {@code waitedNanos} counts against the connection timeout. */
        Lease borrow(Route route, long waitedNanos);
    }

    /**
     * Reads the role through a new connection, before it is lent.
     *
     * @return null if the pool has no use for roles
     * @throws SQLException with state 42000 if the server cannot serve as a primary or standby
     */
    public @Nullable RoleWatch loggedIn(Login login, Dialect dialect) throws SQLException {
        if (policy == null) {
            return null;
        }
        Connection connection = dialect.connection;
        String product = connection.getMetaData().getDatabaseProductName();
        boolean needsPositions = replicas && policy.hasRole(login.node());
        SQLException refusal = null;
        for (RoleQuery query : dialect.database.roleQueries(connection, login.url() != null)) {
            if (needsPositions && !(query instanceof RoleQuery.WithPositions)) {
                break;
            }
            try {
                long from = policy.now();
                Reading reading = query.read(connection);
                policy.loggedIn(login.node(), reading, from);
                return new RoleWatch(
                        policy, login, dialect, query, settings.users().defaultName(), readYourWrites);
            } catch (SQLException e) {
                if (!isLasting(e)) {
                    throw e;
                }
                refusal = e;
            }
        }
        throw new SQLException(
                "replicas.enabled needs PostgreSQL's streaming replication or MariaDB's or MySQL's GTID replication, but "
                        + login.node()
                        + (refusal == null ? " is " + product : " does not tell its role: " + refusal.getMessage()),
                "42000",
                refusal);
    }

    /** A function that is missing, forbidden or not supported, as opposed to a server that has trouble just now. */
    private static boolean isLasting(SQLException failure) {
        return Objects.requireNonNullElse(failure.getSQLState(), "").matches("(42|0A|55|XX|HY).*");
    }

    public String bookmark(Route route, @Nullable String user) throws SQLException {
        if (policy == null || !replicas) {
            throw new SQLFeatureNotSupportedException("A bookmark needs a pool with replicas.enabled");
        }
        long written = readYourWrites
                ? policy.lastWrite(route, user == null ? settings.users().defaultName() : user)
                : policy.now();
        String bookmark =
                policy.bookmark(written, route.bookmark(), settings.timeouts().connection());
        if (bookmark == null) {
            throw new SQLTransientConnectionException(
                    "No bookmark could be taken: the primary is down, or did not answer in time", "08001");
        }
        return bookmark;
    }
}
