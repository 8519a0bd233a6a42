package dev.exclusivepool;

import org.jspecify.annotations.Nullable;

/** Why the pool did not run, or did not finish, a piece of work. */
public class PoolException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final Reason reason;

    public PoolException(Reason reason, String message) {
        this(reason, message, null);
    }

    public PoolException(Reason reason, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.reason = reason;
    }

    public Reason reason() {
        return reason;
    }

    public enum Reason {
        /** The pool could not open its first connections. */
        START_FAILED,
        /** No connection came in time. The work did not start. */
        CONNECTION_TIMEOUT,
        /** The server refused the login for a reason that waiting will not cure. */
        LOGIN_REJECTED,
        /** The route names a user or node that the pool does not have. */
        UNKNOWN_ROUTE,
        /** The pool has several users, and the work named none. */
        UNROUTED,
        /** A tenant's statement could reach other tenants' rows, and was not sent. */
        UNGUARDED,
        TOO_MANY_WAITING,
        /** Too many threads were blocked in the pool, and this user had the longest queue. The work did not start. */
        OVERLOADED,
        /** The task's own timeout passed; the message says whether it had started. */
        TASK_TIMEOUT,
        /** The cause is what the task threw. */
        TASK_FAILED,
        INTERRUPTED,
        SHUT_DOWN
    }
}
