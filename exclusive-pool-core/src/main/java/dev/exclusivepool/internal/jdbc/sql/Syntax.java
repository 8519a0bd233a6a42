package dev.exclusivepool.internal.jdbc.sql;

/** The ways of writing SQL that the pool tells apart. */
public enum Syntax {
    POSTGRESQL,
    MYSQL,
    H2,
    SQLITE,
    SQL_SERVER,
    ORACLE,
    OTHER;

    /** Whether the server can be asked which names lead to a change of the session. */
    public boolean hasCatalog() {
        return this == POSTGRESQL || this == MYSQL || this == H2;
    }

    /** Whether an {@code @variable} lasts as long as the session. */
    boolean hasSessionVariables() {
        return this == MYSQL || this == H2;
    }
}
