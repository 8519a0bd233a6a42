package dev.exclusivepool.internal.jdbc.sql;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/** Reads one database's catalog, through any connection to it. */
public interface CatalogSource {
    /** A text that changes whenever the rest does. */
    String readVersion(Connection connection) throws SQLException;

    List<Definition> read(Connection connection) throws SQLException;
}
