package dev.exclusivepool.internal.engine.runtime;

import dev.exclusivepool.PoolException;
import org.jspecify.annotations.Nullable;

/** The pool has no user of the route's name. An unknown node has the same reason, but is never the user's fault. */
public final class UnknownUserException extends PoolException {
    private static final long serialVersionUID = 1;

    public UnknownUserException(String message, @Nullable Throwable cause) {
        super(Reason.UNKNOWN_ROUTE, message, cause);
    }
}
