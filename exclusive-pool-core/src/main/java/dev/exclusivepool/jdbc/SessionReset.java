package dev.exclusivepool.jdbc;

/**
 * When a returned connection's session is reset. In every mode, unfinished work is rolled back and what was changed
 * through the setters of {@link java.sql.Connection} is put back.
 */
public enum SessionReset {
    /** After SQL that changed the session or may have. Plain queries and DML cost nothing. */
    AUTO,
    /** After every use, for state that triggers, views or operators set. Without a reset, the connection is replaced. */
    ALWAYS,
    /** Whatever SQL leaves in the session passes to the next borrower of the same user. */
    NEVER
}
