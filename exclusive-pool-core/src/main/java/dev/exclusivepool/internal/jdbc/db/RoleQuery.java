package dev.exclusivepool.internal.jdbc.db;

import dev.exclusivepool.internal.node.Reading;
import dev.exclusivepool.internal.node.Reading.Log;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Optional;

/** One way to ask a server what it is. None needs a privilege, and none begins a transaction for the next holder. */
@FunctionalInterface
public interface RoleQuery {
    /** For any driver. It says nothing about timelines or positions. */
    RoleQuery METADATA = connection -> Reading.plain(!connection.getMetaData().isReadOnly());

    Reading read(Connection connection) throws SQLException;

    /** Whether a standby may take a write all the same, as from a privileged login. */
    default boolean mayTakeWritesAsStandby() {
        return false;
    }

    /** Puts the session into or out of read-only mode, if the driver would keep that mode to itself. */
    default void passReadOnlyOn(Connection connection, boolean readOnly) throws SQLException {}

    /** One that tells enough to send reads to standbys. Its two questions are put for reads, so they must be cheap. */
    interface WithPositions extends RoleQuery {
        /** Past every commit that has ended. Empty if the server takes no writes. */
        Optional<Log> written(Connection connection) throws SQLException;

        /** What a statement that begins now will see. */
        Log replayed(Connection connection) throws SQLException;
    }

    static <T> T firstRow(Connection connection, String sql, Row<T> row) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet result = statement.executeQuery(sql)) {
            result.next();
            return row.read(result);
        }
    }

    @FunctionalInterface
    interface Row<T> {
        T read(ResultSet row) throws SQLException;
    }
}
