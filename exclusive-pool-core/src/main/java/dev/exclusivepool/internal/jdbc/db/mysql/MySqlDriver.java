package dev.exclusivepool.internal.jdbc.db.mysql;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;

/** What the pool needs, beyond JDBC, of either driver for MariaDB and MySQL. */
public interface MySqlDriver {
    Connection own();

    /** Whether it moves between servers by itself. */
    boolean roams();

    /** Turns off the options that tenants cannot have. */
    default void serveTenants(boolean byDatabase) {}

    long sessionId();

    /** The flags of the server's latest answer. */
    int serverStatus();

    /** How many came with that answer. */
    int warnings();

    /** What keeps {@link #reset} from working, or would make it lose what the driver's options have set up. */
    @Nullable
    String whyNoReset();

    /** Sends the protocol's reset, and leaves the driver in agreement with the server. Unless it is to be {@code thorough}, the isolation and the database are as they were at login, or as a tenant needs them. */
    void reset(boolean thorough) throws SQLException;

    /** Whether the server's report of a changed session leaves the driver's own state intact. */
    default boolean understandsReports() throws SQLException {
        return true;
    }

    /** The level at login, if the driver would otherwise ask the server again. */
    default @Nullable Integer isolation() {
        return null;
    }

    /** Whether the driver passes a procedure's results through variables of the session. */
    default boolean callsThroughVariables() {
        return false;
    }

    default boolean tracksTransactions() {
        return false;
    }

    default void cancel(@Nullable Statement running) throws SQLException {
        if (running != null) {
            running.cancel();
        }
    }
}
