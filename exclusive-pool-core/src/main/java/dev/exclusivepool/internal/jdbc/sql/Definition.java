package dev.exclusivepool.internal.jdbc.sql;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;

/** One fact from a database's catalog, about the name in a {@link Graph}'s key. */
public record Definition(String key, Kind kind, String text) {
    enum Kind {
        /** It runs the SQL in the text. */
        CODE,
        /** It leads to the key in the text. */
        USES,
        /** It exists, and does nothing to the session. */
        HARMLESS,
        /** It writes, or may. */
        WRITES,
        /** It generates a key. */
        DRAWS,
        /** It may take a sequence's next value. */
        SEQUENCES,
        /** It asks for the last key. */
        RECALLS,
        /** It takes something that lasts until the transaction ends. */
        LOCKS,
        /** It shows which session it runs in. */
        STAYS,
        /** It is declared to give the same result in every session. */
        CONSTANT,
        /** It gives something of the session: a setting, the role or the schema. */
        VARIES,
        /** It keeps the types of the first tenant that calls it. */
        BINDS,
        /** It can do anything. The text is its source, if it has one. */
        DOUBT,
        /** Its source is hidden, but the server can tell what it has changed. */
        UNREAD
    }

    /** From a row of key, kind and text. */
    public static Definition of(ResultSet row) throws SQLException {
        return new Definition(
                row.getString(1),
                Kind.valueOf(row.getString(2).toUpperCase(Locale.ROOT)),
                Objects.requireNonNullElse(row.getString(3), ""));
    }

    /** The SQL for a database's definitions, and for a text that changes whenever they do. The first rows count. */
    public record Queries(String version, String definitions) implements CatalogSource {
        @Override
        public String readVersion(Connection connection) throws SQLException {
            try (Statement statement = connection.createStatement()) {
                ResultSet row = firstRows(statement, version);
                return row.next() ? String.valueOf(row.getString(1)) : "";
            }
        }

        private static ResultSet firstRows(Statement statement, String sql) throws SQLException {
            boolean rows = statement.execute(sql);
            while (!rows && statement.getUpdateCount() != -1) {
                rows = statement.getMoreResults();
            }
            return statement.getResultSet();
        }

        @Override
        public List<Definition> read(Connection connection) throws SQLException {
            List<Definition> found = new ArrayList<>();
            try (Statement statement = connection.createStatement()) {
                ResultSet rows = firstRows(statement, definitions);
                while (rows.next()) {
                    found.add(of(rows));
                }
            }
            return found;
        }
    }
}
