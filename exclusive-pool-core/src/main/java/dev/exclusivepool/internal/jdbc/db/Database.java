package dev.exclusivepool.internal.jdbc.db;

import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLRecoverableException;
import java.sql.SQLTransientException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * All that the pool knows of one kind of database. Each kind has a package below this one, and a line in this
 * interface's file in META-INF/services. The defaults need nothing but JDBC.
 */
public interface Database {
    /** As its driver reports it. */
    String name();

    /** A pattern for its word in a URL, which follows {@code jdbc:} and the words of any wrapping drivers. */
    String scheme();

    Syntax syntax();

    /** For a connection that has just logged in, and is in auto-commit mode. */
    default Dialect open(Connection connection) throws SQLException {
        return new Dialect(connection, this);
    }

    default TenantSupport tenants() {
        return TenantSupport.NONE;
    }

    /** The ways to ask a server for its role, from the one that tells most. {@code usersOwnUrl}: whether the database is one user's. */
    default List<RoleQuery> roleQueries(Connection connection, boolean usersOwnUrl) throws SQLException {
        return List.of(RoleQuery.METADATA);
    }

    /** Whether the pool finds all that SQL leaves in a session, also through routines and triggers. */
    default boolean showsAllChanges() {
        return syntax().hasCatalog();
    }

    // URLs

    /** Whether the pool knows every form of its URLs and logins. If not, what it cannot read is left to the driver. */
    default boolean knowsAllUrls() {
        return false;
    }

    /** Whether its driver logs a URL that it cannot read, and accepts any URL without its options. */
    default boolean logsBadUrls() {
        return false;
    }

    /** Makes a URL mean the same database for every connection. */
    default String complete(String url) {
        return url;
    }

    /** A login that is written its own way. The groups are what precedes it, the user, the password and the rest. */
    default @Nullable Pattern loginInUrl() {
        return null;
    }

    /** An option's value, as the driver reads it from a URL's query. */
    default String decodeOption(String value) {
        return JdbcUrl.decode(value);
    }

    /** The options that outrank a URL's hosts. With any, a URL needs no hosts. */
    default List<String> hostOptions() {
        return List.of();
    }

    default @Nullable String defaultPort(String address) {
        return null;
    }

    /** Whether a node may be a host and an instance, whose port the server tells. */
    default boolean hasNamedInstances() {
        return false;
    }

    /** Whether the URL names a file or memory, and no server. */
    default boolean isEmbedded(String address) {
        return false;
    }

    // Logins

    /**
     * What the driver is told, unless the application says otherwise. A {@code socketTimeout} is for the login only.
     *
     * @param timeout of the whole login
     * @param perHost the share of each host that the driver may try
     */
    default Map<String, String> driverProperties(JdbcUrl url, Duration timeout, Duration perHost) {
        return Map.of();
    }

    /** An option for the login's timeout in seconds, which the pool meets in the driver's place. */
    default @Nullable String loginTimeoutOption() {
        return null;
    }

    /** The name of the pool's class that this driver is to get its sockets from. */
    default @Nullable String socketFactory(JdbcUrl url, int hosts, Driver driver) {
        return null;
    }

    /** Keeps a database that would go with its last connection, until the pool is {@link #release}d. */
    default void keepFor(Object pool, Link link, Dialect session) throws SQLException {}

    default void release(Object pool) {}

    // Values

    /** The driver's classes whose values hold all their data and send nothing, so that a holder may keep them. */
    default Set<String> selfContained() {
        return Set.of();
    }

    /** Those that are so too, if they were fetched and not created. */
    default Set<String> selfContainedOnceFetched(JdbcUrl url) {
        return Set.of();
    }

    /** Runs a method in which the driver may send SQL of its own. */
    interface AsTenant {
        String ask(Route.Call<String, SQLException> call) throws SQLException;
    }

    /** The guard of the driver's value, in a class of the driver's that applications cast to. Null if there is none. */
    default @Nullable Object inClassOfDriver(Object guard, Object drivers, AsTenant asTenant) throws SQLException {
        return null;
    }

    // Errors

    /** Whether the failure means that the connection is lost. */
    default boolean isFatal(SQLException failure) {
        return Stream.concat(Refusals.causes(failure).stream(), Stream.ofNullable(failure.getNextException()))
                .anyMatch(cause -> cause instanceof SQLException sql
                        && (Refusals.state(sql).startsWith("08") || isGone(sql)));
    }

    /** The same of one exception in a chain, whose state is not of class 08. */
    default boolean isGone(SQLException failure) {
        return failure instanceof SQLNonTransientConnectionException || failure instanceof SQLRecoverableException;
    }

    /** Whether the vendor's code says that the server, and not the session, is read-only. */
    default boolean isReadOnlyError(int code) {
        return false;
    }

    default Refusal refusalOf(Exception failedLogin) {
        return Refusals.meaning(this, failedLogin);
    }

    /**
     * What the server meant by one exception of a failed login. Null if that is the driver's own account of not getting
     * through.
     *
     * @param unheard whether an I/O error is among the causes
     */
    default @Nullable Refusal answerOf(SQLException failure, boolean unheard) {
        String state = Refusals.state(failure);
        boolean notThrough = unheard
                || failure instanceof SQLTransientException
                || failure instanceof SQLRecoverableException
                || state.startsWith("57P")
                || (state.startsWith("08") && !state.equals("08004"))
                || (failure.getErrorCode() == 0 && (state.isEmpty() || state.startsWith("HY")));
        return notThrough ? null : Refusal.REJECTED;
    }

    // Ending a session from another

    /** The number by which the server knows the session, if the driver or the server tells. */
    default @Nullable Long sessionId(Connection connection) throws SQLException {
        return null;
    }

    /** Whether a user may end its own sessions, and can be sure to hit the right one among that many hosts. */
    default boolean endsSessions(int hosts) {
        return false;
    }

    /** Says whether the server still had the session, whose age is known to within the margin. */
    default boolean endSession(Connection other, long id, Duration age, Duration margin) throws SQLException {
        return false;
    }
}
