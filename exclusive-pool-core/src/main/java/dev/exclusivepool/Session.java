package dev.exclusivepool;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One open connection, as the pool sees it. Only {@link #cancel}, {@link #close} and the questions about the holder can overlap other calls. */
public interface Session<C> {
    /** Gives a task its view of the connection, on the task's thread and with the task's route bound. If it throws, the task fails and {@link #reclaim} follows. */
    C lend() throws Exception;

    /** Called before each {@link #lend} with the statement timeout of the task's user, or null for none. */
    default void limitStatements(@Nullable Duration timeout) {}

    /**
     * Ends the loan, on the task's thread: disables the view, rolls back and resets, within a bounded time.
     *
     * @throws Exception to fail a task that returned normally, for example with uncommitted writes
     */
    default void reclaim() throws Exception {}

    /** Read after {@link #reclaim}, whether or not that threw, and after any {@link #cancel} has returned. */
    default Condition condition() {
        return Condition.REUSABLE;
    }

    /**
     * Whether the server has sent nothing unasked, such as a farewell. Called before a recently used connection is
     * lent, so it must cost no round trip. False makes the pool {@link #check} the node's connections.
     */
    default boolean isQuiet() {
        return true;
    }

    /** Proves with a round trip that the idle connection works, or throws within the timeout. */
    void check(Duration timeout) throws Exception;

    /**
     * Stops on the server whatever the holder is running, and refuses the holder's further work. Called from a
     * background thread, repeatedly until the holder has let go, and perhaps while it is in {@link #reclaim}. It must
     * end in a bounded time and pass no cap: a second connection needs a spare place, or this one closed first.
     */
    default void cancel() throws Exception {}

    /**
     * Closes the connection without committing, once, on a background thread. A holder may still be blocked in it. The
     * place is given to another when this returns, so it should wait briefly for the server to let go, and no longer.
     */
    void close() throws Exception;

    /**
     * Does what the session {@link Connector.Login#requestUpkeep asked} time for, on a background thread while nobody
     * holds it. Borrowers may be waiting, so it should be brief. If it throws, the connection is closed.
     */
    default void upkeep() throws Exception {}

    /** Whether the holder has work in progress, which a shutdown waits for. Asked from any thread, without I/O. */
    default boolean isWorking() {
        return true;
    }

    /** What the holder is doing with the connection. Asked from any thread, without I/O or a lock. */
    default HolderState holderState() {
        return HolderState.RUNNING;
    }

    /** Why the holder keeps the connection between its statements, or null. Asked from any thread, without I/O. */
    default @Nullable String pinnedBy() {
        return null;
    }

    /** The holder's last statement with its literals masked, or null. Asked from any thread, without I/O. */
    default @Nullable String lastStatement() {
        return null;
    }

    /** What the server calls this session, or null. Asked from any thread, without I/O. */
    default @Nullable String serverSession() {
        return null;
    }

    /** Whether the server can answer {@link #blockers}. Asked from any thread, without I/O. */
    default boolean knowsBlockers() {
        return false;
    }

    /** For each of the server's sessions that waits for a lock, those that it waits for. Asked while nobody holds this one. */
    default Map<String, List<String>> blockers(Duration timeout) throws Exception {
        return Map.of();
    }

    /** What a holder is doing. */
    enum HolderState {
        /** It is waiting for the server. */
        RUNNING,
        IDLE,
        IDLE_IN_TRANSACTION
    }

    /** What is to become of a connection that has been returned. */
    enum Condition {
        REUSABLE,
        /** It could not be made clean, which says nothing about its node. */
        SPENT,
        /** The server or the network failed, so the node's other connections are checked before they are lent. */
        BROKEN
    }
}
