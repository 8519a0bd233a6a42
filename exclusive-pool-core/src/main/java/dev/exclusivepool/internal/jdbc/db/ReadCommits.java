package dev.exclusivepool.internal.jdbc.db;

import java.sql.SQLException;

/** Commits a transaction that only read, without waiting for the answer. The defaults are those of a driver that cannot. */
public interface ReadCommits {
    ReadCommits NONE = new ReadCommits() {};

    /** Sends the commit at once, so that the server lets go of the snapshot and the locks. False leaves it to the driver. */
    default boolean send() throws SQLException {
        return false;
    }

    /** Called when an idle connection's server has sent something. Says whether that was only the answer. */
    default boolean dropAnswer() {
        return false;
    }
}
