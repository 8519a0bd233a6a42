package dev.exclusivepool;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Hears of a pool's waits, loans and logins, for meters and traces. It is never called under a lock, and must be quick. */
public interface PoolObserver {
    /** A caller or task has found no connection ready. Called on the thread that asked. */
    default @Nullable Wait waiting(String user) {
        return null;
    }

    /**
     * A loan begins. Called on the holder's thread, for every loan.
     *
     * @param waited whether {@link #waiting} came before it
     * @param recentLoans this connection's loans in the last tenth of a second or less, this one included: a way to
     *     sample that shares nothing between threads
     */
    default @Nullable Loan lent(String user, boolean waited, int recentLoans) {
        return null;
    }

    /** A connection has been opened. */
    default void loggedIn(String node, Duration took) {}

    /** One wait for a connection. */
    interface Wait {
        /** Called once, on any thread, with null if a connection came. */
        void ended(PoolException.@Nullable Reason refusal);
    }

    /** One holder's time with a connection. */
    interface Loan {
        /** Called at most once, on any thread. */
        void ended();

        /** Shown with the holder in a snapshot. */
        default @Nullable String traceId() {
            return null;
        }

        /** The request that the holder serves, such as its method and path. Shown with the holder in a snapshot. */
        default @Nullable String request() {
            return null;
        }
    }
}
