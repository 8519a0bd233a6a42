package dev.exclusivepool.jdbc;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.JdbcPool;
import dev.exclusivepool.internal.jdbc.JdbcSettings;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.net.Timeouts;
import dev.exclusivepool.internal.jdbc.role.Roles;
import dev.exclusivepool.internal.jdbc.session.SessionSetup;
import dev.exclusivepool.internal.jdbc.tenant.SharedLogin;
import java.io.PrintWriter;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLInvalidAuthorizationSpecException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import java.util.logging.Logger;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/**
 * A pool of JDBC connections. Borrow from it as from any {@code DataSource}, under the {@link Route} that is bound to
 * the thread, or run tasks on the same connections through {@link #pool()}.
 *
 * <p>The class is not final only so that frameworks can proxy it, as Spring does for an aspect on a {@code DataSource}.
 */
public class ExclusiveDataSource implements DataSource, AutoCloseable {
    private final Lock opening = new ReentrantLock();

    /** Null until a DataSource that is set up as a bean is first used. */
    private volatile @Nullable JdbcPool opened;

    // What the setters were given.
    private volatile @Nullable String url;
    private volatile @Nullable String driverClassName;
    private volatile @Nullable String username;
    private volatile @Nullable String password;
    private volatile Supplier<@Nullable RealtimeLimiter> limiter = () -> null;
    private volatile boolean closed;

    /**
     * For frameworks that set a DataSource up as a bean, such as Spring Boot's {@code DataSourceBuilder}. The pool has
     * the default settings and no minimum, and opens when it is first used. Applications use {@link #builder}.
     */
    public ExclusiveDataSource() {}

    ExclusiveDataSource(JdbcPool opened) {
        this.opened = opened;
    }

    /** Starts a pool for a JDBC URL, in which {@code {node}} may stand for the host and port. */
    public static Builder builder(String url) {
        return new Builder(url);
    }

    /** The task API, counts and live settings of the same connections. */
    public ExclusivePool<Connection> pool() {
        return open().tasks();
    }

    /**
     * The wait for a real connection, and its errors, come at the first statement unless the pool {@linkplain
     * Builder#hold holds} until the close or has no working connection for the route.
     *
     * @throws SQLTransientConnectionException if no connection came in time, or too many callers are waiting
     */
    @Override
    public Connection getConnection() throws SQLException {
        return openForJdbc().connect(null);
    }

    /** Lends only a connection that the server opened for this very user and password. */
    @Override
    public Connection getConnection(@Nullable String user, @Nullable String password) throws SQLException {
        if (user == null || user.isBlank()) {
            throw new SQLInvalidAuthorizationSpecException("getConnection(user, password) needs a user", "28000");
        }
        return openForJdbc().connect(new Credentials(user, Objects.requireNonNullElse(password, "")));
    }

    /**
     * Marks what the current route's client, or else its user, has committed so far. Reads under {@link Route#after} see
     * it in every instance of the application. The text is fit for a cookie or a header.
     *
     * <p>After a recent write it asks the primary, which takes a connection, so call it outside the transaction.
     *
     * @throws SQLFeatureNotSupportedException unless the pool has {@linkplain Builder#replicas replicas}
     */
    public String bookmark() throws SQLException {
        return openForJdbc().bookmark();
    }

    /** What lets one tenant reach another's rows now, and what mends it. Empty if the schema is sound. */
    public List<String> checkIsolation() throws SQLException {
        return openForJdbc().checkIsolation(false);
    }

    /**
     * Logs the findings of {@link #checkIsolation}. Call it after migrations.
     *
     * @throws SQLException if no policy applies to the role that tenants work as; the message has the SQL that mends it
     */
    public void requireIsolation() throws SQLException {
        var unused = openForJdbc().checkIsolation(true);
    }

    /** How many connections have stayed with their holders although no transaction or statement was open, by reason. */
    public Map<String, Long> pins() {
        return open().pins();
    }

    /** As {@link Builder#sharedObjects} was given them. */
    public List<String> sharedObjects() {
        return open().sharedObjects;
    }

    /** Whether {@link Builder#sharedLoginSchema} is set. */
    public boolean hasSchemaPerTenant() {
        return open().hasSchemaPerTenant;
    }

    private JdbcPool openForJdbc() throws SQLException {
        try {
            return open();
        } catch (RuntimeException e) {
            throw new SQLNonTransientConnectionException(e.getMessage(), "08001", e);
        }
    }

    private JdbcPool open() {
        JdbcPool pool = opened;
        if (pool != null) {
            return pool;
        }
        opening.lock();
        try {
            if (opened == null) {
                if (url == null || closed) {
                    throw new IllegalStateException("The DataSource " + (closed ? "is closed" : "has no url"));
                }
                PoolSettings.Builder settings = PoolSettings.builder().minimumPoolSize(0);
                Optional.ofNullable(limiter.get()).ifPresent(settings::limiter);
                if (username != null || password != null) {
                    settings.defaultUser(
                            Objects.requireNonNullElse(username, ""), Objects.requireNonNullElse(password, ""));
                }
                Builder builder = builder(url).driverClassName(Objects.requireNonNullElse(driverClassName, ""));
                opened = new JdbcPool(builder.collected(), settings.build());
            }
            return opened;
        } finally {
            opening.unlock();
        }
    }

    /**
     * The default node's URL without a user or password, for tools that open connections of their own. With replicas, or
     * failover sites and no load balancing, it is the present primary's. While the pool knows of none, the call borrows a
     * connection to find out.
     *
     * @throws PoolException if that borrow fails
     */
    public @Nullable String getUrl() {
        JdbcPool pool = opened;
        return pool == null ? url : pool.url();
    }

    /** Whether the pool is open on a database in this process's memory, which may end with its last connection. */
    public boolean isInMemory() {
        JdbcPool pool = opened;
        return pool != null && pool.isInMemory();
    }

    /** The default user's id, or null without one. */
    public @Nullable String getUsername() {
        return opened == null
                ? username
                : defaultUser().map(Credentials::userId).orElse(null);
    }

    /** The default user's password, or null without one. */
    public @Nullable String getPassword() {
        return opened == null
                ? password
                : defaultUser().map(Credentials::password).orElse(null);
    }

    private Optional<Credentials> defaultUser() {
        return Optional.ofNullable(pool().settings().users().defaultUser());
    }

    public @Nullable String getDriverClassName() {
        JdbcPool pool = opened;
        return pool == null ? driverClassName : pool.driverClassName();
    }

    /** Like the other three setters of a bean, this throws an IllegalStateException once the pool is open. */
    public void setUrl(@Nullable String url) {
        requireUnopened();
        this.url = url;
    }

    public void setUsername(@Nullable String username) {
        requireUnopened();
        this.username = username;
    }

    public void setPassword(@Nullable String password) {
        requireUnopened();
        this.password = password;
    }

    public void setDriverClassName(@Nullable String driverClassName) {
        requireUnopened();
        this.driverClassName = driverClassName;
    }

    /** Tells a bean where to find the limiter for its pool, or null for none. A pool that is open keeps its own. */
    public void findLimiterWith(Supplier<@Nullable RealtimeLimiter> limiter) {
        this.limiter = limiter;
    }

    private void requireUnopened() {
        if (opened != null) {
            throw new IllegalStateException("The url, driver and login of an open pool cannot be set: build another");
        }
    }

    /** Shuts the pool down as {@link ExclusivePool#shutdown()} does, unless that has been done. */
    @Override
    public void close() {
        JdbcPool pool;
        opening.lock();
        try {
            closed = true;
            pool = opened;
        } finally {
            opening.unlock();
        }
        if (pool != null) {
            pool.close();
        }
    }

    /** The pool's connection timeout, or zero until it is open. */
    @Override
    public int getLoginTimeout() {
        return opened == null
                ? 0
                : Timeouts.seconds(pool().settings().timeouts().connection());
    }

    /** Has no effect: the pool's settings bound every wait. */
    @Override
    public void setLoginTimeout(int seconds) {}

    @Override
    public @Nullable PrintWriter getLogWriter() {
        return null;
    }

    /** Has no effect: the pool logs through SLF4J. */
    @Override
    public void setLogWriter(@Nullable PrintWriter writer) {}

    @Override
    public Logger getParentLogger() throws SQLFeatureNotSupportedException {
        throw new SQLFeatureNotSupportedException("The pool logs through SLF4J");
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        if (!isWrapperFor(type)) {
            throw new SQLException("This DataSource is not a " + type.getName());
        }
        return type.cast(type.isInstance(this) ? this : pool());
    }

    @Override
    public boolean isWrapperFor(Class<?> type) {
        return type.isInstance(this) || type == ExclusivePool.class;
    }

    @Override
    public String toString() {
        return "ExclusiveDataSource[" + Objects.toString(opened, "not open") + "]";
    }

    /** The settings that are particular to JDBC. A bad value is an IllegalArgumentException. */
    public static final class Builder {
        private final String url;
        private final Map<String, String> properties = new LinkedHashMap<>();
        private final Map<Setting, Object> settings = new EnumMap<>(Setting.class);
        private final Map<String, String> userUrls = new LinkedHashMap<>();
        private final Map<String, String> userScripts = new LinkedHashMap<>();
        private @Nullable String driverClassName;
        private boolean autoCommit = true;
        private List<String> scripts = List.of();
        private SessionReset sessionReset = SessionReset.AUTO;
        private SharedLogin sharedLogin = SharedLogin.OFF;
        private boolean replicas;
        private Duration maxLag = Roles.DEFAULT_MAX_LAG;
        private boolean readYourWrites = true;
        private @Nullable Boolean readAllWrites;
        private List<String> sharedObjects = List.of();
        private Hold hold = Hold.WHILE_USED;

        private Builder(String url) {
            this.url = url;
        }

        /** Needed only for a driver that does not register itself. */
        public Builder driverClassName(String name) {
            this.driverClassName = name.isBlank() ? null : name.strip();
            return this;
        }

        /** A property for the driver. A user or password here, or in the URL, serves the default user only. */
        public Builder property(String key, String value) {
            properties.put(key.strip(), Objects.requireNonNull(value, key));
            return this;
        }

        /** True by default. */
        public Builder autoCommit(boolean autoCommit) {
            this.autoCommit = autoCommit;
            return this;
        }

        /** One of the {@code TRANSACTION_} constants of {@link Connection}, or of the driver. */
        public Builder isolation(int level) {
            if (level <= Connection.TRANSACTION_NONE) {
                throw new IllegalArgumentException("isolation must be a level such as READ_COMMITTED, but is " + level);
            }
            settings.put(Setting.ISOLATION, level);
            return this;
        }

        public Builder readOnly(boolean readOnly) {
            settings.put(Setting.READ_ONLY, readOnly);
            return this;
        }

        public Builder catalog(String catalog) {
            settings.compute(Setting.CATALOG, (key, old) -> catalog.isBlank() ? null : catalog.strip());
            return this;
        }

        public Builder schema(String schema) {
            settings.compute(Setting.SCHEMA, (key, old) -> schema.isBlank() ? null : schema.strip());
            return this;
        }

        /** SQL that runs in auto-commit mode on each new connection, and again after each reset. */
        public Builder initialScript(String sql) {
            this.scripts = sql.isBlank() ? List.of() : List.of(sql);
            return this;
        }

        /** Gives one user another URL. Without {@code {node}}, that user's work always goes to the server it names. */
        public Builder userUrl(String name, String url) {
            userUrls.compute(name.strip(), (key, old) -> url.isBlank() ? null : url);
            return this;
        }

        /** SQL that runs for one user, after the pool's initial script. */
        public Builder userInitialScript(String name, String sql) {
            userScripts.compute(name.strip(), (key, old) -> sql.isBlank() ? null : sql);
            return this;
        }

        /**
         * Lets every user without credentials of their own work on the default user's login. This setting, such as
         * {@code app.tenant}, holds the user's name; on MariaDB, MySQL and H2 it is a user variable.
         */
        public Builder sharedLoginSetting(String name) {
            sharedLogin = sharedLogin.withSetting(name);
            return this;
        }

        /** Shares the login as {@link #sharedLoginSetting} does, by a role in which {@code {user}} is the name. */
        public Builder sharedLoginRole(String template) {
            sharedLogin = sharedLogin.withRole(template);
            return this;
        }

        /** Likewise by a schema or search path, such as {@code "s_{user}"}; on MariaDB and MySQL a database. */
        public Builder sharedLoginSchema(String template) {
            sharedLogin = sharedLogin.withSchema(template);
            return this;
        }

        /** Likewise by a URL for each user. These connections never pass from one user to another. */
        public Builder sharedLoginUrl(String template) {
            sharedLogin = sharedLogin.withUrl(template);
            return this;
        }

        /**
         * Has the pool find the primary and its standbys among the nodes, on PostgreSQL or MariaDB. Read-only
         * connections and {@link Route#replica()} then go to the standbys, and all else to the primary.
         */
        public Builder replicas(boolean replicas) {
            this.replicas = replicas;
            return this;
        }

        /** A standby that is further behind gets no reads. Five seconds by default. */
        public Builder maxLag(Duration maxLag) {
            if (maxLag.isNegative() || maxLag.isZero()) {
                throw new IllegalArgumentException("max-lag must be positive, but is " + maxLag.toMillis() + "ms");
            }
            this.maxLag = maxLag;
            return this;
        }

        /** Whether a read goes only to a standby that has replayed its user's last write. True by default. */
        public Builder readYourWrites(boolean readYourWrites) {
            this.readYourWrites = readYourWrites;
            return this;
        }

        /** Whether a read sees every commit that ended before it began. By default as {@link #readYourWrites}. */
        public Builder readAllWrites(boolean readAllWrites) {
            this.readAllWrites = readAllWrites;
            return this;
        }

        /**
         * Tables, views and routines that belong to no tenant. Tenants may use them unguarded, and work that names no user
         * may use them and nothing else. An entry may be a comma list.
         */
        public Builder sharedObjects(Collection<String> names) {
            this.sharedObjects = names.stream()
                    .flatMap(entry -> Arrays.stream(entry.split(",")))
                    .map(String::strip)
                    .filter(name -> !name.isEmpty())
                    .toList();
            return this;
        }

        /** {@link Hold#WHILE_USED} by default. */
        public Builder hold(Hold hold) {
            this.hold = hold;
            return this;
        }

        public Builder sessionReset(SessionReset sessionReset) {
            this.sessionReset = sessionReset;
            return this;
        }

        /** How long the driver waits for the server before it gives the connection up. Zero, the default, for ever. */
        public Builder networkTimeout(Duration timeout) {
            if (timeout.isNegative()) {
                throw new IllegalArgumentException(
                        "network-timeout must not be negative, but is " + timeout.toMillis() + "ms");
            }
            settings.compute(Setting.NETWORK_TIMEOUT, (key, old) -> timeout.isZero() ? null : Timeouts.millis(timeout));
            return this;
        }

        /** The URL without its credentials and options, for logs. */
        public String describeUrl() {
            return new JdbcUrl(url).toString();
        }

        /**
         * Opens the pool's minimum of connections.
         *
         * @throws IllegalArgumentException if the URL, the driver or the nodes are wrong
         * @throws PoolException if the connections do not open
         */
        public ExclusiveDataSource build(PoolSettings poolSettings) {
            return new ExclusiveDataSource(new JdbcPool(collected(), poolSettings));
        }

        private JdbcSettings collected() {
            return new JdbcSettings(
                    url,
                    driverClassName,
                    Map.copyOf(properties),
                    new SessionSetup(
                            autoCommit, Map.copyOf(settings), scripts, SessionSetup.Reset.valueOf(sessionReset.name())),
                    Map.copyOf(userUrls),
                    Map.copyOf(userScripts),
                    sharedLogin,
                    replicas,
                    maxLag,
                    readYourWrites,
                    Objects.requireNonNullElse(readAllWrites, readYourWrites),
                    sharedObjects,
                    hold == Hold.UNTIL_CLOSE);
        }
    }
}
