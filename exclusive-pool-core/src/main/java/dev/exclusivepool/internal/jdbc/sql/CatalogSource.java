package dev.exclusivepool.internal.jdbc.sql;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/** Reads one database's catalog, through any connection to it. */
public interface CatalogSource {
    /** A text that changes whenever the rest does. */
    String readVersion(Connection connection) throws SQLException;

    List<Definition> read(Connection connection) throws SQLException;

    /** What the definitions that were just read leave open to tenants. */
    default Exposures inspect(Connection connection, Graph graph) throws SQLException {
        return Exposures.NONE;
    }

    /** False if the connection's transaction may show it an older catalog than others see, or its own changes. */
    default boolean seesCommitted(Connection connection) throws SQLException {
        return true;
    }

    /** False if a question much cheaper than a reading shows that none of these can be exposed. */
    default boolean mayExpose(Connection connection, List<Mentions.Name> names) throws SQLException {
        return true;
    }
}
