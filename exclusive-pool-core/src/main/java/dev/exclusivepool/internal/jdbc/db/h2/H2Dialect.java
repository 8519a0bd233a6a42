package dev.exclusivepool.internal.jdbc.db.h2;

import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.sql.Definition;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashSet;
import java.util.Set;

/** H2 has no reset, but it can list a session's variables, temporary tables, search path and time zone. */
public final class H2Dialect extends Dialect {
    /** Functions and triggers are Java. Through a cascade, a write to any table may fire a trigger. */
    private static final String DEFINITIONS = """
            SELECT 'f' || ROUTINE_NAME AS NAME, 'doubt' AS KIND, '' AS SOURCE FROM INFORMATION_SCHEMA.ROUTINES
            UNION SELECT CASE EVENT_MANIPULATION WHEN 'SELECT' THEN 'r' || EVENT_OBJECT_TABLE ELSE 'w' END, 'doubt', ''
              FROM INFORMATION_SCHEMA.TRIGGERS
            UNION SELECT 'r' || TABLE_NAME, 'code', VIEW_DEFINITION FROM INFORMATION_SCHEMA.VIEWS
              WHERE TABLE_SCHEMA <> 'INFORMATION_SCHEMA' AND TABLE_SCHEMA <> 'PG_CATALOG'""";

    private Set<String> freshState = Set.of();

    H2Dialect(Connection connection, Database database) {
        super(connection, database);
    }

    @Override
    public void ready(boolean configured, boolean scripted) throws SQLException {
        noteFreshState();
    }

    @Override
    public void noteFreshState() throws SQLException {
        freshState = state();
    }

    /** What a user may see differs. */
    @Override
    public String catalogName(String user) {
        return user;
    }

    @Override
    public Definition.Queries catalogQueries() {
        return new Definition.Queries(
                "SELECT COUNT(*) || ' ' || COALESCE(SUM(ORA_HASH(CONCAT(NAME, ' ', SOURCE))), 0) FROM (" + DEFINITIONS
                        + ") D",
                DEFINITIONS);
    }

    @Override
    public boolean has(Setting setting) {
        return true;
    }

    @Override
    public boolean comparesSessions() {
        return true;
    }

    @Override
    public boolean survivesDoubt() throws SQLException {
        return state().equals(freshState);
    }

    @Override
    public void rollBack() throws SQLException {
        connection.rollback();
    }

    @Override
    public boolean hasUncommittedWrites(boolean wrote, boolean inTransaction) throws SQLException {
        return ask("SELECT 1 FROM INFORMATION_SCHEMA.SESSIONS WHERE SESSION_ID = SESSION_ID() AND CONTAINS_UNCOMMITTED")
                != null;
    }

    private Set<String> state() throws SQLException {
        Set<String> state = new HashSet<>();
        try (Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery("SELECT * FROM INFORMATION_SCHEMA.SESSION_STATE")) {
            while (rows.next()) {
                state.add(rows.getString(2));
            }
        }
        return state;
    }
}
