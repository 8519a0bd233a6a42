package dev.exclusivepool.internal.jdbc.db.sqlite;

import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.Connection;
import java.util.Set;

/** SQLite. */
public final class Sqlite implements Database {
    private static final Set<String> SELF_CONTAINED = Set.of("org.sqlite.jdbc4.JDBC4ResultSet$SqliteClob");

    @Override
    public String name() {
        return "SQLite";
    }

    @Override
    public String scheme() {
        return "sqlite";
    }

    @Override
    public Syntax syntax() {
        return SqliteSyntax.INSTANCE;
    }

    @Override
    public Dialect open(Connection connection) {
        return new SqliteDialect(connection, this);
    }

    /** It has no routines, and its triggers cannot change a session. */
    @Override
    public boolean showsAllChanges() {
        return true;
    }

    @Override
    public boolean isEmbedded(String address) {
        return true;
    }

    @Override
    public Set<String> selfContained() {
        return SELF_CONTAINED;
    }
}
