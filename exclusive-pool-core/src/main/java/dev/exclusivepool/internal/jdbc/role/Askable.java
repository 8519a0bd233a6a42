package dev.exclusivepool.internal.jdbc.role;

import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** A session through which the pool can put its own questions to the server. */
public interface Askable {
    /** Null if the pool has no use for roles. */
    @Nullable
    RoleWatch roleWatch();

    /** Within the timeout, and outside any transaction. A failure spoils the session. */
    <T> T ask(Duration timeout, Question<T> question) throws SQLException;

    @FunctionalInterface
    interface Question<T> {
        T ask(Connection connection) throws SQLException;
    }
}
