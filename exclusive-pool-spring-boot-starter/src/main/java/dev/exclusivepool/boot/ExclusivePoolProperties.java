package dev.exclusivepool.boot;

import dev.exclusivepool.jdbc.Hold;
import dev.exclusivepool.jdbc.SessionReset;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The settings of the default pool, and under {@code exclusive.pools.NAME} of a named one. Null means not set, so that Boot's or HikariCP's value or the builder's
 * default applies.
 *
 * @param enabled Whether to configure a pool. When false, the application gets its former DataSource back.
 * @param type Kind of database. By default dolphindb when host-name is set without url, and otherwise jdbc.
 * @param name Name of the pool in logs, errors, endpoints and meters.
 * @param url JDBC URL, in which {node} stands for the node. By default Boot's own connection settings.
 * @param driverClassName JDBC driver. By default the one that the URL names.
 * @param hostName Host of the default node. By default the first of the nodes, or else the URL's.
 * @param port Port of the default node.
 * @param nodes Nodes, as host:port, that routes may name and that load balancing spreads over.
 * @param userId Login of the default user. By default Boot's own connection settings.
 * @param password Password of the default user. By default Boot's own connection settings.
 * @param users Users that routes may name. Each has a name, and optionally user-id, password, url, initial-script, weight and statement-timeout.
 * @param sharedLogin How users are told apart on the default user's login. Any of its keys turns it on.
 * @param sharedObjects Tables, views and routines that belong to no tenant. Work that names no user may use only these.
 * @param sharedCaches Spring caches whose entries all users share.
 * @param tenants Settings for tenants that have a schema or database each.
 * @param userFrom Where in Spring Security the user comes from when code names none: principal, claim:NAME or none.
 * @param allowUnrouted Whether work that names no user runs as the default user although there are other users.
 * @param credentialsRefresh How often a UserDirectory or CredentialsProvider is asked again about an active user; 0 for never.
 * @param minimumPoolSize Connections kept open, over all users and nodes; 0 for none. By default 5, or the maximum if that is less.
 * @param maximumPoolSize Most connections, over all users and nodes. By default what the caps allow, and without caps 10 for each node (5 for DolphinDB).
 * @param count Fixed number of connections, in place of a minimum and a maximum.
 * @param idleTimeout How long a connection above the minimum may lie unused. At least 10 seconds.
 * @param connectionTimeout Longest wait for a DataSource borrow, for a second connection, or for a node that is down.
 * @param loginTimeout Longest time for one attempt to connect.
 * @param validationTimeout Longest time for the check of an idle connection.
 * @param networkTimeout Longest time that the JDBC driver waits for an answer. By default the driver's own.
 * @param shutdownTimeout How long work may go on when the application closes, before it is cancelled on the server.
 * @param keepAlive How often an idle connection is checked; 0 for never.
 * @param maxLifetime Age by which a connection is replaced, never while in use; 0 for never.
 * @param leakThreshold How long a connection may be held before the borrower's stack is logged; 0 for never.
 * @param maxWaiting Callers and tasks that one user may have waiting. A batch counts once.
 * @param maxBlockedCallers Threads that may wait for a connection before the longest queue is refused, in a pool with several users. By default half of the web server's threads, and less with named pools.
 * @param loadBalance Whether work that names no node is spread over the nodes.
 * @param enableHighAvailability Whether work that names no node moves to another site when its node is down.
 * @param highAvailabilitySites Nodes to move to, in order of preference.
 * @param replicas Settings for reading from standbys.
 * @param initialScript Script that runs on each new connection, and again after its session is reset.
 * @param hold When a borrowed JDBC connection occupies a real one.
 * @param sessionReset When a returned JDBC connection's session is reset.
 * @param autoCommit Whether JDBC connections start in auto-commit mode.
 * @param isolation Transaction isolation that JDBC connections start with. By default the driver's own.
 * @param readOnly Whether JDBC connections start read-only.
 * @param catalog Catalog that JDBC connections start in.
 * @param schema Schema that JDBC connections start in.
 * @param driverProperties Properties for the JDBC driver.
 * @param compress Whether DolphinDB compresses what it sends.
 * @param useSsl Whether to connect to DolphinDB over TLS.
 * @param sslBundle SSL bundle with the certificates to trust for DolphinDB.
 * @param usePython Whether DolphinDB parses scripts as Python.
 * @param transactionManager Whether a named pool gets a transaction manager, with its name as the qualifier.
 */
@ConfigurationProperties(ExclusivePoolProperties.PREFIX)
public record ExclusivePoolProperties(
        @DefaultValue("true") boolean enabled,
        @Nullable PoolType type,
        @Nullable String name,
        @Nullable String url,
        @Nullable String driverClassName,
        @Nullable String hostName,
        @Nullable Integer port,
        @DefaultValue List<String> nodes,
        @Nullable String userId,
        @Nullable String password,
        @DefaultValue List<User> users,
        @DefaultValue SharedLogin sharedLogin,
        @DefaultValue List<String> sharedObjects,
        @DefaultValue List<String> sharedCaches,
        @DefaultValue Tenants tenants,
        @Nullable String userFrom,
        boolean allowUnrouted,
        @Nullable Duration credentialsRefresh,
        @Nullable Integer minimumPoolSize,
        @Nullable Integer maximumPoolSize,
        @Nullable Integer count,
        @Nullable Duration idleTimeout,
        @Nullable Duration connectionTimeout,
        @Nullable Duration loginTimeout,
        @Nullable Duration validationTimeout,
        @Nullable Duration networkTimeout,
        @DefaultValue("30s") Duration shutdownTimeout,
        @Nullable Duration keepAlive,
        @Nullable Duration maxLifetime,
        @Nullable Duration leakThreshold,
        @Nullable Integer maxWaiting,
        @Nullable Integer maxBlockedCallers,
        boolean loadBalance,
        boolean enableHighAvailability,
        @DefaultValue List<String> highAvailabilitySites,
        @DefaultValue Replicas replicas,
        @Nullable String initialScript,
        @Nullable Hold hold,
        @Nullable SessionReset sessionReset,
        @Nullable Boolean autoCommit,
        @Nullable Isolation isolation,
        @Nullable Boolean readOnly,
        @Nullable String catalog,
        @Nullable String schema,
        @DefaultValue Map<String, String> driverProperties,
        boolean compress,
        boolean useSsl,
        @Nullable String sslBundle,
        boolean usePython,
        boolean transactionManager) {

    public static final String PREFIX = "exclusive.pool";

    /** Leaves out the passwords, and the URLs, scripts and driver properties that could hold one. */
    @Override
    public String toString() {
        return "ExclusivePoolProperties[name=" + name + ", users=" + users + "]";
    }

    public enum PoolType {
        JDBC,
        DOLPHINDB
    }

    public enum Isolation {
        READ_UNCOMMITTED(Connection.TRANSACTION_READ_UNCOMMITTED),
        READ_COMMITTED(Connection.TRANSACTION_READ_COMMITTED),
        REPEATABLE_READ(Connection.TRANSACTION_REPEATABLE_READ),
        SERIALIZABLE(Connection.TRANSACTION_SERIALIZABLE);

        public final int level;

        Isolation(int level) {
            this.level = level;
        }
    }

    /**
     * How users are told apart on one login. In role, schema and url, {user} stands for the user's name.
     *
     * @param setting Session setting (a user variable on MariaDB and MySQL) that holds the user's name.
     * @param role Role to take, in which {user} stands for the user's name.
     * @param schema Schema or search path (the database on MariaDB and MySQL), in which {user} stands for the user's name.
     * @param url JDBC URL for each user, in which {user} stands for the user's name.
     */
    public record SharedLogin(
            @Nullable String setting,
            @Nullable String role,
            @Nullable String schema,
            @Nullable String url) {
        /** Whether any key is set. */
        public boolean isOn() {
            return setting != null || role != null || schema != null || url != null;
        }

        /** Leaves out the URL, which can hold a secret. */
        @Override
        public String toString() {
            return "SharedLogin[setting=" + setting + ", role=" + role + ", schema=" + schema + "]";
        }
    }

    /**
     * Settings for tenants that have a schema or database each.
     *
     * @param migrations Locations of the Flyway scripts, or the Liquibase changelog, for each tenant's schema or database.
     */
    public record Tenants(@DefaultValue List<String> migrations) {}

    /**
     * Settings for reading from standbys.
     *
     * @param enabled Whether the pool finds out which of the nodes is the primary, and sends reads to the standbys.
     * @param maxLag How far a standby may be behind and still get reads.
     * @param readYourWrites Whether a read goes only to a standby that has replayed its user's last write.
     * @param readAllWrites Whether a read sees every commit that ended before it began, whoever made it. By default as read-your-writes.
     */
    public record Replicas(
            boolean enabled,
            @DefaultValue("5s") Duration maxLag,
            @DefaultValue("true") boolean readYourWrites,
            @Nullable Boolean readAllWrites) {}

    /**
     * A user that routes may name.
     *
     * @param name Name in routes and counts.
     * @param userId Login. By default the name, or the shared login if there is one and no password is set.
     * @param password Password. By default empty.
     * @param url JDBC URL in place of the pool's.
     * @param initialScript Script for this user's connections.
     * @param weight Share of a full limit, relative to others who are waiting. By default 1.
     * @param statementTimeout Longest time that one of this user's JDBC statements may run.
     */
    public record User(
            @DefaultValue("") String name,
            @Nullable String userId,
            @Nullable String password,
            @Nullable String url,
            @Nullable String initialScript,
            @Nullable Integer weight,
            @Nullable Duration statementTimeout) {

        /** Lets Boot bind {@code users: alice, bob}, for servers that ask for no password. */
        public static User valueOf(String name) {
            if (name.contains(":") || name.contains("=")) {
                throw new IllegalArgumentException("An entry with more than a name needs a key for each part");
            }
            return new User(name, null, null, null, null, null, null);
        }

        @Override
        public String toString() {
            return "User[name=" + name + "]";
        }
    }
}
