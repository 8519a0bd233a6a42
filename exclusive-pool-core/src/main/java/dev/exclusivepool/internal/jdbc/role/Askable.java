package dev.exclusivepool.internal.jdbc.role;

import dev.exclusivepool.internal.node.Reading;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** A session through which the pool can put its own questions to the server. */
public interface Askable {
    /** Calls {@link RoleWatch#read} within the timeout, while nobody holds the session. */
    default Reading readRole(Duration timeout) throws SQLException {
        return ask(
                timeout,
                connection -> java.util.Objects.requireNonNull(roleWatch()).read());
    }

    /** Null if the pool has no use for roles. */
    default @Nullable RoleWatch roleWatch() {
        return null;
    }

    /** Within the timeout, and outside any transaction. A failure spoils the session. */
    default <T> T ask(Duration timeout, Question<T> question) throws SQLException {
        throw new UnsupportedOperationException();
    }

    @FunctionalInterface
    interface Question<T> {
        T ask(Connection connection) throws SQLException;
    }
}
