package dev.exclusivepool.internal.engine.runtime;

import dev.exclusivepool.PoolException;
import org.jspecify.annotations.Nullable;

/** The makings of an exception: decided under the lock, perhaps for many waiters, and made by each for itself. */
public record Failure(
        PoolException.Reason reason,
        String message,
        @Nullable Throwable cause,
        boolean ofUnknownUser) {
    public Failure(PoolException.Reason reason, String message, @Nullable Throwable cause) {
        this(reason, message, cause, false);
    }

    public static Failure unknownUser(String message) {
        return new Failure(PoolException.Reason.UNKNOWN_ROUTE, message, null, true);
    }

    public PoolException toException() {
        return ofUnknownUser ? new UnknownUserException(message, cause) : new PoolException(reason, message, cause);
    }
}
