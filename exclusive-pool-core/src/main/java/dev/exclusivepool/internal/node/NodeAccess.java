package dev.exclusivepool.internal.node;

import dev.exclusivepool.Session;
import java.util.concurrent.CompletableFuture;

/** What a pool lets its {@link NodePolicy} do. None of it may be called from {@link NodePolicy#decide}. */
public interface NodeAccess {
    /**
     * Puts a question to a node on a background thread, over a connection that is never lent. The future fails if the node
     * is or goes down, refuses the login or has no room, or if the pool closes. A question that throws ends its connection.
     */
    <T> CompletableFuture<T> ask(String node, Question<T> question);

    /** Has the policy decide again. When this returns, no new loan follows the former duties. */
    void reconsider();

    /** False while the pool is suspended or has shrunk to nothing, and nobody waits. Questions then fail at once. */
    boolean isAwake();

    /** Whether the calling thread works for the pool itself, as a user directory does, and so never reads from a standby. */
    default boolean needsPrimary() {
        return false;
    }

    /** Nanoseconds from zero, on the pool's clock. */
    long now();

    /** Runs the job on a background thread at the given time, unless the pool has closed. */
    void at(long time, Runnable job);

    /** It must end in a bounded time, and leave the session as it was. */
    @FunctionalInterface
    interface Question<T> {
        T ask(Session<?> session) throws Exception;
    }
}
