package dev.exclusivepool;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The settings that every kind of pool has. Start from {@link #builder()}, which describes them.
 *
 * @param limiter null for one of the pool's own, with the caps off
 */
public record PoolSettings(
        String name,
        Nodes nodes,
        Users users,
        Sizes sizes,
        Timeouts timeouts,
        Start start,
        @Nullable RealtimeLimiter limiter) {
    public static final int DEFAULT_SIZE = 5;
    public static final Duration DEFAULT_IDLE_TIMEOUT = Duration.ofMinutes(10);
    public static final Duration SHORTEST_IDLE_TIMEOUT = Duration.ofSeconds(10);

    public static Builder builder() {
        return new Builder();
    }

    /** These settings with other logins, such as those that a URL holds. */
    public PoolSettings withLogins(
            @Nullable Credentials defaultUser, Map<String, UserProfile> listed, @Nullable UserDirectory directory) {
        Users changed = new Users(
                defaultUser, listed, directory, users.refresh, users.sharedLogin, users.resolver, users.allowUnrouted);
        return new PoolSettings(name, nodes, changed, sizes, timeouts, start, limiter);
    }

    /** These settings with {@link Builder#sharedLogin} on. */
    public PoolSettings withSharedLogin() {
        Users changed = new Users(
                users.defaultUser,
                users.listed,
                users.directory,
                users.refresh,
                true,
                users.resolver,
                users.allowUnrouted);
        return new PoolSettings(name, nodes, changed, sizes, timeouts, start, limiter);
    }

    /** Which servers the pool reaches. */
    public record Nodes(
            @Nullable String defaultNode,
            List<String> listed,
            boolean loadBalance,
            boolean highAvailability,
            List<String> sites) {}

    /** Whom the pool works for. */
    public record Users(
            @Nullable Credentials defaultUser,
            Map<String, UserProfile> listed,
            @Nullable UserDirectory directory,
            Duration refresh,
            boolean sharedLogin,
            @Nullable RouteResolver resolver,
            BooleanSupplier allowUnrouted) {
        public Users {
            listed = Collections.unmodifiableMap(new LinkedHashMap<>(listed));
        }

        /** The name that the default user is counted under: their user id, or {@code default} without one. */
        public String defaultName() {
            return defaultUser == null || defaultUser.userId().isBlank() ? "default" : Names.user(defaultUser.userId());
        }

        /** Whether work can run as anyone but the default user. */
        public boolean areSeveral() {
            boolean resolves = resolver != null && !resolver.equals(RouteResolver.NONE);
            return sharedLogin || resolves || directory != null || !listed.isEmpty();
        }

        /** Leaves out the application's own objects, whose text could hold a secret. */
        @Override
        public String toString() {
            return "Users" + listed.keySet();
        }
    }

    /**
     * How large the pool and its queues may be.
     *
     * @param minimum null for the default, which follows the maximum
     * @param maximum null for the default, which follows the nodes and the caps
     */
    public record Sizes(@Nullable Integer minimum, @Nullable Integer maximum, int maxWaiting, int maxBlockedCallers) {}

    /** How long things may take or last. */
    public record Timeouts(
            Duration idle,
            Duration connection,
            Duration login,
            Duration validation,
            Duration keepAlive,
            Duration maxLifetime,
            Duration leakThreshold) {}

    /** What opening a pool needs of its servers. */
    public enum Start {
        /** The minimum of connections must open. */
        CONNECTED,
        /** A refused login stops the start, but a server that is down does not: the pool fills when it returns. */
        UNLESS_REFUSED,
        /** Nothing is opened until work asks for it or {@link ExclusivePool#resume} is called. */
        SUSPENDED
    }

    /** Sizes and the idle timeout are corrected with a warning. Any other bad value is an IllegalArgumentException. */
    public static final class Builder {
        private static final Duration LONGEST = Duration.ofDays(36_500);
        /** Drivers and sockets take milliseconds in an int. */
        private static final Duration LONGEST_FOR_DRIVERS = Duration.ofMillis(Integer.MAX_VALUE);

        private String name = "default";
        private @Nullable String defaultNode;
        private List<String> nodes = List.of();
        private boolean loadBalance;
        private boolean highAvailability;
        private List<String> highAvailabilitySites = List.of();
        private @Nullable Credentials defaultUser;
        private final Map<String, UserProfile> users = new LinkedHashMap<>();
        private @Nullable CredentialsProvider credentialsProvider;
        private @Nullable UserDirectory userDirectory;
        private boolean sharedLogin;
        private Duration credentialsRefresh = Duration.ofSeconds(30);
        private @Nullable RouteResolver routeResolver;
        private BooleanSupplier allowUnrouted = () -> false;
        private @Nullable Integer minimum;
        private @Nullable Integer maximum;
        private @Nullable Integer count;
        private Duration idleTimeout = DEFAULT_IDLE_TIMEOUT;
        private Duration connectionTimeout = Duration.ofSeconds(30);
        private Duration loginTimeout = Duration.ofSeconds(10);
        private Duration validationTimeout = Duration.ofSeconds(3);
        private Duration keepAlive = Duration.ofMinutes(2);
        private Duration maxLifetime = Duration.ofMinutes(30);
        private Duration leakThreshold = Duration.ZERO;
        private int maxWaiting = 100_000;
        private int maxBlockedCallers = Integer.MAX_VALUE;
        private Start start = Start.CONNECTED;
        private @Nullable RealtimeLimiter limiter;

        private Builder() {}

        /** Appears in logs, errors and meters. */
        public Builder name(String name) {
            this.name = name;
            return this;
        }

        /** Where work without a node goes. By default the first of the nodes, or else the connector's own. */
        public Builder defaultNode(String node) {
            this.defaultNode = Names.node(node);
            return this;
        }

        /** The nodes that routes may name and that load balancing spreads over. An entry may be a comma list. */
        public Builder nodes(Collection<String> nodes) {
            this.nodes = Names.nodes(nodes);
            return this;
        }

        public Builder nodes(String... nodes) {
            return nodes(List.of(nodes));
        }

        public Builder loadBalance(boolean loadBalance) {
            this.loadBalance = loadBalance;
            return this;
        }

        /** Lets work without a node move to the sites when a node is down, and the pool start if any node answers. */
        public Builder highAvailability(boolean highAvailability) {
            this.highAvailability = highAvailability;
            return this;
        }

        /** In order of preference. Used only with high availability. */
        public Builder highAvailabilitySites(Collection<String> sites) {
            this.highAvailabilitySites = Names.nodes(sites);
            return this;
        }

        /** The user of unrouted work, and of the connections that fill the minimum. */
        public Builder defaultUser(String userId, String password) {
            this.defaultUser = new Credentials(userId, password);
            return this;
        }

        /** Adds a user whose name is their user id. */
        public Builder user(String name, String password) {
            return user(name, new Credentials(Names.user(name), password));
        }

        public Builder user(String name, Credentials credentials) {
            return user(name, UserProfile.of(credentials));
        }

        /** What the directory says of the same name goes before this, part by part. */
        public Builder user(String name, UserProfile profile) {
            if (users.putIfAbsent(Names.user(name), profile) != null) {
                throw new IllegalArgumentException("users has two entries named '" + Names.user(name) + "'");
            }
            return this;
        }

        public Builder credentialsProvider(CredentialsProvider provider) {
            this.credentialsProvider = provider;
            return this;
        }

        public Builder userDirectory(UserDirectory directory) {
            this.userDirectory = directory;
            return this;
        }

        /**
         * Lets users without credentials of their own work on the default user's login, whose connections then pass
         * between them. The connector must tell them apart; for JDBC, use the DataSource's builder instead.
         */
        public Builder sharedLogin(boolean sharedLogin) {
            this.sharedLogin = sharedLogin;
            return this;
        }

        /** How often the directory or provider is asked about an active user: 30 seconds; zero for never. */
        public Builder credentialsRefresh(Duration interval) {
            this.credentialsRefresh = notNegative("credentials-refresh", interval);
            return this;
        }

        public Builder routeResolver(RouteResolver resolver) {
            this.routeResolver = resolver;
            return this;
        }

        /** Lets work without a user run as the default user although there are users, a provider or a resolver. */
        public Builder allowUnrouted(boolean allow) {
            return allowUnroutedWhile(() -> allow);
        }

        /** Allows unrouted work for a time, such as while an application starts. */
        public Builder allowUnroutedWhile(BooleanSupplier condition) {
            this.allowUnrouted = condition;
            return this;
        }

        /** A total over all users and nodes: by default 5, or the maximum if that is less. With 0 the pool shrinks to nothing. */
        public Builder minimumPoolSize(int minimum) {
            this.minimum = minimum;
            return this;
        }

        /** A total over all users and nodes: by default what the caps allow, or without caps 10 for each JDBC node and otherwise 5. */
        public Builder maximumPoolSize(int maximum) {
            this.maximum = maximum;
            return this;
        }

        /** Fixed-size mode, in place of a minimum and a maximum. */
        public Builder count(int count) {
            this.count = positive("count", count);
            return this;
        }

        /** How long a connection above the minimum may lie unused: 10 minutes, and at least 10 seconds. */
        public Builder idleTimeout(Duration timeout) {
            this.idleTimeout = atMost(LONGEST, "idle-timeout", timeout);
            return this;
        }

        /** Bounds a borrow, a wait by a caller who holds a connection, and a wait for a dead node: 30 seconds. */
        public Builder connectionTimeout(Duration timeout) {
            this.connectionTimeout = positive("connection-timeout", timeout);
            return this;
        }

        /** Bounds one attempt to connect: 10 seconds. A JDBC server that keeps answering gets up to the connection timeout. */
        public Builder loginTimeout(Duration timeout) {
            this.loginTimeout = atMost(LONGEST_FOR_DRIVERS, "login-timeout", positive("login-timeout", timeout));
            return this;
        }

        /** Bounds the check of an idle connection: 3 seconds. */
        public Builder validationTimeout(Duration timeout) {
            this.validationTimeout =
                    atMost(LONGEST_FOR_DRIVERS, "validation-timeout", positive("validation-timeout", timeout));
            return this;
        }

        /** How often an idle connection is checked: 2 minutes; zero for never. */
        public Builder keepAlive(Duration interval) {
            this.keepAlive = notNegative("keep-alive", interval);
            return this;
        }

        /** Connections are replaced in the last tenth of this age, never while in use: 30 minutes; zero for never. */
        public Builder maxLifetime(Duration lifetime) {
            this.maxLifetime = notNegative("max-lifetime", lifetime);
            return this;
        }

        /** Reports a connection that is held this long, with the borrower's stack. Zero, the default, for never. */
        public Builder leakThreshold(Duration threshold) {
            this.leakThreshold = notNegative("leak-threshold", threshold);
            return this;
        }

        /** Callers and tasks that one user may have waiting, where a batch counts once: 100,000. */
        public Builder maxWaiting(int maxWaiting) {
            this.maxWaiting = positive("max-waiting", maxWaiting);
            return this;
        }

        /**
         * Protects the threads that borrow, in a pool with several users. While more than this many are blocked, the newest
         * in the longest queue are refused, unless that queue will drain within a second. Queued tasks hold no thread, and
         * are never refused for this. By default there is no such limit.
         */
        public Builder maxBlockedCallers(int maxBlockedCallers) {
            this.maxBlockedCallers = positive("max-blocked-callers", maxBlockedCallers);
            return this;
        }

        /** {@link Start#CONNECTED} by default. */
        public Builder start(Start start) {
            this.start = start;
            return this;
        }

        /** By default a pool has a limiter of its own, with the caps off. */
        public Builder limiter(RealtimeLimiter limiter) {
            this.limiter = limiter;
            return this;
        }

        public PoolSettings build() {
            if (count != null && (minimum != null || maximum != null)) {
                throw new IllegalArgumentException(
                        "count fixes the pool's size: remove it, or remove minimum-pool-size and maximum-pool-size");
            }
            Integer min = count != null ? count : size("minimum-pool-size", minimum, 0);
            Integer max = count != null ? count : size("maximum-pool-size", maximum, 1);
            if (min != null && max != null && max < min) {
                max = corrected("maximum-pool-size", max, "is below minimum-pool-size", min);
            }
            Duration idle = idleTimeout;
            if (idle.compareTo(SHORTEST_IDLE_TIMEOUT) < 0) {
                corrected("idle-timeout", MILLISECONDS.convert(idle) + "ms", "is below 10000ms", "600000ms");
                idle = DEFAULT_IDLE_TIMEOUT;
            }
            return new PoolSettings(
                    name,
                    new Nodes(defaultNode, nodes, loadBalance, highAvailability, highAvailabilitySites),
                    new Users(
                            defaultUser,
                            users,
                            directory(),
                            credentialsRefresh,
                            sharedLogin,
                            routeResolver,
                            allowUnrouted),
                    new Sizes(min, max, maxWaiting, maxBlockedCallers),
                    new Timeouts(
                            idle,
                            connectionTimeout,
                            loginTimeout,
                            validationTimeout,
                            keepAlive,
                            maxLifetime,
                            leakThreshold),
                    start,
                    limiter);
        }

        private @Nullable UserDirectory directory() {
            CredentialsProvider provider = credentialsProvider;
            if (provider == null) {
                return userDirectory;
            }
            if (userDirectory != null) {
                throw new IllegalArgumentException(
                        "A CredentialsProvider is the short form of a UserDirectory: give the pool one of the two");
            }
            return provider;
        }

        private @Nullable Integer size(String key, @Nullable Integer size, int least) {
            return size == null || size >= least
                    ? size
                    : corrected(key, size, "is not positive", (Integer) DEFAULT_SIZE);
        }

        private <T> T corrected(String key, T given, String fault, T used) {
            LoggerFactory.getLogger(ExclusivePool.class)
                    .warn("Pool '{}': {} {} {}, so {} is used", name, key, given, fault, used);
            return used;
        }

        private static int positive(String key, int value) {
            if (value < 1) {
                throw new IllegalArgumentException(key + " must be at least 1, but is " + value);
            }
            return value;
        }

        private static Duration positive(String key, Duration value) {
            if (value.isNegative() || value.isZero()) {
                throw new IllegalArgumentException(
                        key + " must be positive, but is " + MILLISECONDS.convert(value) + "ms");
            }
            return atMost(LONGEST, key, value);
        }

        private static Duration atMost(Duration longest, String key, Duration value) {
            if (value.compareTo(longest) > 0) {
                throw new IllegalArgumentException(
                        key + " must be at most " + longest.toDays() + " days, but is " + value.toDays() + "d");
            }
            return value;
        }

        private static Duration notNegative(String key, Duration value) {
            return value.isZero() ? value : positive(key, value);
        }
    }
}
