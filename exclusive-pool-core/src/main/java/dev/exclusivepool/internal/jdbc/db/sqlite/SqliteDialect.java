package dev.exclusivepool.internal.jdbc.db.sqlite;

import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import java.sql.Connection;
import java.sql.SQLException;

/** SQLite, whose driver does not notice a transaction that SQL begins or ends. */
public final class SqliteDialect extends Dialect {
    SqliteDialect(Connection connection, Database database) {
        super(connection, database);
    }

    @Override
    public void rollBack() throws SQLException {
        // SQLite refuses both a BEGIN inside a transaction and a ROLLBACK outside one.
        attempt("BEGIN");
        if (connection.getAutoCommit()) {
            execute("ROLLBACK");
        } else {
            connection.rollback();
        }
    }
}
