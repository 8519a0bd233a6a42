package dev.exclusivepool.internal.jdbc.db.mysql;

import java.sql.SQLException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;

/** What the pool needs, beyond JDBC, of either driver for MariaDB and MySQL. */
public interface MySqlDriver {
    long sessionId();

    /** The flags of the server's latest answer. */
    int serverStatus();

    /** How many came with that answer. */
    int warnings();

    /** Whether {@link #reset} works, and loses nothing that the driver's options have set up. */
    boolean canReset();

    /** Sends the protocol's reset, and leaves the driver in agreement with the server. */
    void reset() throws SQLException;

    /** Whether the server's report of a changed session leaves the driver's own state intact. */
    default boolean understandsReports() throws SQLException {
        return true;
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
