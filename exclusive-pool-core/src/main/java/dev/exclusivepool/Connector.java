package dev.exclusivepool;

import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Teaches the pool one kind of connection. The pool never calls it while holding a lock. */
public interface Connector<C> {
    /**
     * Opens exactly one connection, on a background thread. It must end within the login's timeout and leave nothing
     * open when it throws, because the attempt holds a place under the caps until then.
     */
    Session<C> open(Login login) throws Exception;

    /** Says what an exception from {@link #open} means. */
    default Refusal classify(Exception failure) {
        return Refusal.DOWN;
    }

    /** The node to use when the settings list none. */
    default String defaultNode() {
        return "default";
    }

    /**
     * The name under which a node is counted, for example with the default port added.
     *
     * @throws IllegalArgumentException if {@code node} cannot be a node's name
     */
    default String canonicalNode(String node) {
        return node;
    }

    /**
     * The canonical name of the only node that a user's own URL reaches, or null if it can reach any of the pool's.
     *
     * @throws IllegalArgumentException if the URL is wrong; the message must not quote it
     */
    default @Nullable String nodeOfUrl(String url) {
        return null;
    }

    /** The URL that the connector was given for a user whose profile has none. It does not make the name a user. */
    default @Nullable String urlOfUser(String user) {
        return null;
    }

    /**
     * The URL of a user on the shared login who has none of their own, or null for the pool's. Connections pass only
     * between users with the same URL.
     *
     * @throws IllegalArgumentException if the name cannot be used, which refuses that user alone
     */
    default @Nullable String urlOfTenant(String user) {
        return null;
    }

    /** What each node adds to the pool's default maximum while the caps are off. */
    default int defaultMaximumPerNode() {
        return PoolSettings.DEFAULT_SIZE;
    }

    /** How long {@link #open} may take with that timeout, if it gives a server that keeps answering more. It is interrupted after that. */
    default Duration longestLogin(Duration timeout) {
        return timeout;
    }

    /** Whether {@link #discover} should be called: once, at start, with load balancing, or with high availability and no other node. */
    default boolean discoversNodes() {
        return false;
    }

    /** Asks the cluster for its nodes. If there are any, they are balanced over, or else become the failover sites. */
    default List<String> discover(C connection) throws Exception {
        return List.of();
    }

    /**
     * One attempt to connect.
     *
     * @param user the name that the connection is first counted for, which may differ from the credentials' user id
     * @param url the user's own, or null for the pool's
     * @param shared whether this is the shared login: each loan is then for the user that its route names, or for the
     *     plain login if it names none, and the connection may pass from one to another
     * @param requestUpkeep has {@link Session#upkeep} called when the connection is next idle; it never blocks
     */
    public record Login(
            String node,
            String user,
            Credentials credentials,
            @Nullable String url,
            boolean shared,
            Duration timeout,
            SparePlaces sparePlaces,
            Runnable requestUpkeep) {
        /** Leaves out the URL, which can hold a secret. */
        @Override
        public String toString() {
            return "Login[user '" + user + "' on " + node + "]";
        }
    }

    /** Room under the caps for a short-lived second connection of the same user, such as one that cancels a query. */
    @FunctionalInterface
    interface SparePlaces {
        /** Never waits: returns null if a cap is reached. Close the place after the connection. */
        @Nullable
        Place tryReserve();
    }

    /** One counted place under the caps. */
    interface Place extends AutoCloseable {
        @Override
        void close();
    }

    /** Why a connection did not open. */
    enum Refusal {
        /** The node is unreachable, silent, starting or stopping. It is taken out and probed. */
        DOWN,
        /** The server has no room. Callers wait for the connections that exist. */
        FULL,
        /** The server has no more room for this user. */
        USER_FULL,
        /** This process has run out of something, such as file descriptors. That says nothing about the node. */
        NO_RESOURCES,
        /** Trying again will not help: a wrong password, database, certificate or initial script. */
        REJECTED
    }
}
