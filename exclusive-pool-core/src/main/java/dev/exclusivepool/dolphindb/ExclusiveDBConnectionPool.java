package dev.exclusivepool.dolphindb;

import com.xxdb.DBConnection;
import com.xxdb.DBConnectionPool;
import com.xxdb.DBTask;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.dolphindb.ClientOptions;
import dev.exclusivepool.internal.dolphindb.DolphinConnector;
import dev.exclusivepool.internal.dolphindb.ServerIdentity;
import dev.exclusivepool.internal.dolphindb.TaskRunner;
import dev.exclusivepool.task.Pools;
import java.io.IOException;
import java.security.KeyStore;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import javax.net.ssl.X509TrustManager;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Takes the place of {@code com.xxdb.ExclusiveDBConnectionPool}, in fixed-size or elastic mode.
 *
 * <p>Every {@code execute} blocks. A task that timed out, was refused or was cut off is then finished and unsuccessful,
 * and {@link DBTask#getErrorMsg()} says why. If a shutdown kept it from starting, {@code execute} also throws {@link
 * PoolException}. Tasks follow the {@link Route} bound to the calling thread.
 *
 * <p>A constructor throws {@link IllegalArgumentException} for a bad setting and {@link PoolException} if it cannot
 * open its first connections. It declares {@code IOException} so that code written for the vendor's pool compiles.
 */
public final class ExclusiveDBConnectionPool implements DBConnectionPool, AutoCloseable {
    /** The appender allocates a list for each unit of parallelism, and a maximum may be as good as unlimited. */
    private static final int MOST_PARALLELISM = 4096;

    private final ExclusivePool<DBConnection> pool;
    private final TaskRunner runner;

    /** The most that {@link #getConnectionCount} says when it gives the maximum; 0 if it gives the open connections. */
    private final int countLimit;

    /** Opens a pool of exactly {@code count} connections. */
    public ExclusiveDBConnectionPool(
            String host,
            int port,
            @Nullable String uid,
            @Nullable String pwd,
            int count,
            boolean loadBalance,
            boolean enableHighAvailability)
            throws IOException {
        this(host, port, uid, pwd, count, loadBalance, enableHighAvailability, null, "", false, false, false);
    }

    /** Opens a pool of exactly {@code count} connections. {@link ExclusiveDBConnectionPoolConfig} describes the rest. */
    public ExclusiveDBConnectionPool(
            String host,
            int port,
            @Nullable String uid,
            @Nullable String pwd,
            int count,
            boolean loadBalance,
            boolean enableHighAvailability,
            String @Nullable [] highAvailabilitySites,
            @Nullable String initialScript,
            boolean compress,
            boolean useSSL,
            boolean usePython)
            throws IOException {
        this(
                new ExclusiveDBConnectionPoolConfig(host, port, uid, pwd)
                        .cluster(loadBalance, enableHighAvailability, highAvailabilitySites)
                        .client(initialScript, compress, useSSL, usePython)
                        .open(settings -> settings.count(count)),
                true);
    }

    /** Opens an elastic pool. {@link ExclusiveDBConnectionPoolConfig} describes the parameters. */
    public ExclusiveDBConnectionPool(
            String host,
            int port,
            @Nullable String uid,
            @Nullable String pwd,
            int minimumPoolSize,
            int maximumPoolSize,
            int idleTimeout,
            boolean loadBalance,
            boolean enableHighAvailability)
            throws IOException {
        this(
                host,
                port,
                uid,
                pwd,
                minimumPoolSize,
                maximumPoolSize,
                idleTimeout,
                loadBalance,
                enableHighAvailability,
                null,
                "",
                false,
                false,
                false);
    }

    /** Opens an elastic pool. {@link ExclusiveDBConnectionPoolConfig} describes the parameters. */
    public ExclusiveDBConnectionPool(
            String host,
            int port,
            @Nullable String uid,
            @Nullable String pwd,
            int minimumPoolSize,
            int maximumPoolSize,
            int idleTimeout,
            boolean loadBalance,
            boolean enableHighAvailability,
            String @Nullable [] highAvailabilitySites,
            @Nullable String initialScript,
            boolean compress,
            boolean useSSL,
            boolean usePython)
            throws IOException {
        this(new ExclusiveDBConnectionPoolConfig(host, port, uid, pwd)
                .sizes(minimumPoolSize, maximumPoolSize, idleTimeout)
                .cluster(loadBalance, enableHighAvailability, highAvailabilitySites)
                .client(initialScript, compress, useSSL, usePython));
    }

    /** Opens an elastic pool. Later changes to {@code config} have no effect on it. */
    public ExclusiveDBConnectionPool(ExclusiveDBConnectionPoolConfig config) throws IOException {
        this(config.open(config::elastic), false);
    }

    private ExclusiveDBConnectionPool(ExclusivePool<DBConnection> pool, boolean fixed) {
        this(pool, new TaskRunner(pool), fixed ? Integer.MAX_VALUE : 0);
    }

    private ExclusiveDBConnectionPool(ExclusivePool<DBConnection> pool, TaskRunner runner, int countLimit) {
        this.pool = pool;
        this.runner = runner;
        this.countLimit = countLimit;
    }

    /** For what the constructors cannot express, such as several users. */
    public static Builder builder() {
        return new Builder();
    }

    /** Settings for {@link Builder#build} that never replace a healthy connection, so that session variables last. */
    public static PoolSettings.Builder settings() {
        return PoolSettings.builder().maxLifetime(Duration.ZERO);
    }

    @Override
    public void execute(DBTask task) {
        execute(task, -1);
    }

    /**
     * Runs one task. When the time is over, a waiting task never starts and a running one is cancelled on the server.
     *
     * @param timeOut milliseconds for waiting and running together; zero or less for no limit
     */
    public void execute(DBTask task, int timeOut) {
        runner.execute(task, timeOut);
    }

    /** Starts the tasks in their order and waits for all. Each succeeds or fails by itself. */
    @Override
    public void execute(List<DBTask> tasks) {
        runner.execute(tasks);
    }

    /** Waits until every submitted task is finished, or until this thread is interrupted. */
    @Override
    public void waitForThreadCompletion() {
        try {
            runner.awaitCompletion();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /**
     * In fixed-size mode always {@code count}, and otherwise the open connections. It is at least 1 until the pool is
     * shut down, because {@code PartitionedTableAppender} divides by it.
     */
    @Override
    public int getConnectionCount() {
        return countLimit > 0
                ? Math.min(countLimit, getMaximumPoolSize())
                : Math.max(pool.isShutdown() ? 0 : 1, getCurrentConnectionCount());
    }

    /** The connections that are open now: the active and the idle ones. */
    public int getCurrentConnectionCount() {
        return pool.counts().current();
    }

    public int getActiveConnectionsCount() {
        return pool.counts().active();
    }

    public int getIdleConnectionsCount() {
        return pool.counts().idle();
    }

    public int getMinimumPoolSize() {
        return pool.snapshot().minimum();
    }

    public int getMaximumPoolSize() {
        return pool.snapshot().maximum();
    }

    /** In milliseconds. */
    public int getIdleTimeout() {
        return (int) Math.min(Integer.MAX_VALUE, pool.snapshot().idleTimeout().toMillis());
    }

    /**
     * This pool, reporting its maximum (up to 4096) as its connection count. Give it to a {@code
     * PartitionedTableAppender}, which reads that count once to fix its parallelism.
     */
    public DBConnectionPool atMaximumParallelism() {
        return new ExclusiveDBConnectionPool(pool, runner, MOST_PARALLELISM);
    }

    /** The same connections, for typed tasks, futures, fan-out, snapshots and the limiter. */
    public ExclusivePool<DBConnection> pool() {
        return pool;
    }

    /** Refuses new tasks, waits for the submitted ones and closes every connection. */
    @Override
    public void shutdown() {
        pool.shutdown();
    }

    @Override
    public void close() {
        shutdown();
    }

    /** The client's side of a pool. Nodes, users, sizes and timeouts are in the {@link PoolSettings}. */
    public static final class Builder {
        private String initialScript = "";
        private final Map<String, String> userInitialScripts = new HashMap<>();
        private boolean compress;
        private boolean useSSL;
        private boolean usePython;
        private @Nullable Supplier<X509TrustManager> trust;

        private Builder() {}

        /** Runs on each new connection, after the login. */
        public Builder initialScript(String script) {
            this.initialScript = script;
            return this;
        }

        /** Runs in place of the common initial script on this user's connections. */
        public Builder userInitialScript(String user, String script) {
            userInitialScripts.put(user.strip(), script);
            return this;
        }

        public Builder compress(boolean compress) {
            this.compress = compress;
            return this;
        }

        public Builder useSSL(boolean useSSL) {
            this.useSSL = useSSL;
            return this;
        }

        public Builder usePython(boolean usePython) {
            this.usePython = usePython;
            return this;
        }

        /** The certificates to trust in place of the JVM's. It needs {@link #useSSL}. */
        public Builder trustStore(KeyStore certificates) {
            X509TrustManager manager = ServerIdentity.trusting(certificates);
            return trust(() -> manager);
        }

        /** Like {@link #trustStore}, but asked at each connect, so that trust can be replaced while the pool runs. */
        public Builder trust(Supplier<X509TrustManager> trust) {
            this.trust = trust;
            return this;
        }

        /** Opens the pool. It is in fixed-size mode if the settings give a minimum that equals their maximum. */
        public ExclusiveDBConnectionPool build(PoolSettings settings) {
            ExclusivePool<DBConnection> pool = open(settings);
            PoolSettings.Sizes sizes = pool.settings().sizes();
            return new ExclusiveDBConnectionPool(
                    pool, sizes.minimum() != null && sizes.minimum().equals(sizes.maximum()));
        }

        ExclusivePool<DBConnection> open(PoolSettings given) {
            PoolSettings settings = withPositiveMinimum(given);
            if (trust != null && !useSSL) {
                throw new IllegalArgumentException(
                        "Certificates to trust are given, but SSL is off: turn use-ssl on, or remove them");
            }
            ClientOptions options = new ClientOptions(
                    initialScript,
                    Map.copyOf(userInitialScripts),
                    compress,
                    useSSL,
                    usePython,
                    trust != null ? trust : () -> ServerIdentity.trusting(null));
            return Pools.open(new DolphinConnector(options, settings), settings);
        }

        /** Other pools may have a minimum of 0. The vendor's specification replaces it, as it does a negative one. */
        private static PoolSettings withPositiveMinimum(PoolSettings given) {
            PoolSettings.Sizes sizes = given.sizes();
            if (sizes.minimum() == null || sizes.minimum() > 0) {
                return given;
            }
            int minimum = PoolSettings.DEFAULT_SIZE;
            Integer maximum = sizes.maximum() == null ? null : Math.max(minimum, sizes.maximum());
            LoggerFactory.getLogger(ExclusivePool.class)
                    .warn(
                            "Pool '{}': minimum-pool-size 0 is not positive, so {} is used, and the maximum is no less",
                            given.name(),
                            minimum);
            return new PoolSettings(
                    given.name(),
                    given.nodes(),
                    given.users(),
                    new PoolSettings.Sizes(minimum, maximum, sizes.maxWaiting(), sizes.maxBlockedCallers()),
                    given.timeouts(),
                    given.start(),
                    given.limiter());
        }
    }
}
