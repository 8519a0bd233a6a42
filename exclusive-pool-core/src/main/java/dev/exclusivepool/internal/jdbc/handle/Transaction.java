package dev.exclusivepool.internal.jdbc.handle;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BEGINS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;

import dev.exclusivepool.internal.task.Commits;

/** What the pool has seen of a loan's transaction. A procedure can begin one unseen. */
final class Transaction {
    boolean autoCommit = true;
    boolean begunBySql;
    /** The driver was called since the last commit or rollback. */
    boolean called;
    /** A plain write has succeeded since then. */
    boolean wrote;
    /** Something has run since then of which only the server knows whether it wrote. */
    boolean mayHaveWritten;
    /** Either of the two was tried, and {@link Commits} has not heard. */
    boolean mayCommitWrites;

    /** Whether a statement runs in a transaction that outlasts it. */
    boolean isExplicit() {
        return !autoCommit || begunBySql;
    }

    boolean mayBeOpen() {
        return begunBySql || (!autoCommit && called);
    }

    int effects() {
        return wrote ? WRITES : 0;
    }

    void executed(int does) {
        if ((does & ENDS) != 0 || ((does & BEGINS) != 0 && !isExplicit())) {
            wrote = false;
            begunBySql = false;
            mayHaveWritten &= (does & (DOUBT | MAY_WRITE)) != 0;
        }
        wrote |= (does & WRITES) != 0;
        begunBySql |= (does & BEGINS) != 0;
    }

    /** A commit may have been sent. One that failed may still have taken effect. */
    void noteCommit() {
        if (mayCommitWrites) {
            mayCommitWrites = isExplicit();
            Commits.note();
        }
    }

    void ended() {
        begunBySql = false;
        called = false;
        wrote = false;
        mayHaveWritten = false;
        mayCommitWrites = false;
    }
}
