package dev.exclusivepool.jdbc;

/** When a borrowed {@link java.sql.Connection} occupies a real one. */
public enum Hold {
    /** From a statement until no transaction or result is open, and the session has nothing that its holder may need. */
    WHILE_USED,
    /** From {@code getConnection()} to {@code close()}, as on HikariCP. */
    UNTIL_CLOSE
}
