package dev.exclusivepool.internal.jdbc.db.mysql;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import java.sql.SQLException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;

/**
 * What a session tells of earlier statements: their warnings, their counts of rows, and the last key. The server answers
 * such a question from whoever's statement came last, and never says that there was none.
 */
final class Diagnostics {
    /** MariaDB keeps its warnings until a statement uses a table. */
    private static final String CLEAR = "SELECT 1 FROM (SELECT 1) t LIMIT 0";

    private final Dialect dialect;
    private final @Nullable MySqlDriver driver;

    private boolean hasRun;
    private boolean hasQueried;
    private boolean unanswered;
    private boolean warned;
    /** Whether ROW_COUNT() now tells of a write that no commit is going to follow. */
    private boolean counted;

    Diagnostics(Dialect dialect, @Nullable MySqlDriver driver) {
        this.dialect = dialect;
        this.driver = driver;
    }

    void check(int effects, boolean mayHaveKey) throws SQLException {
        if ((effects & Effects.RECALLS_KEY) != 0 && !mayHaveKey) {
            throw new SQLException(
                    "The last generated key was asked for, but none has been generated since this connection was"
                            + " borrowed. Outside a transaction each call borrows anew: use getGeneratedKeys(), or"
                            + " insert and ask in one transaction",
                    "55000");
        }
        // In a script, the query may stand before the question.
        if ((effects & (Effects.RECALLS_COUNT | Effects.BATCH)) == Effects.RECALLS_COUNT && !hasQueried) {
            throw new SQLException(
                    "FOUND_ROWS() was asked for, but no query has run since this connection was borrowed. Give the"
                            + " query SQL_CALC_FOUND_ROWS, or run both in one transaction",
                    "55000");
        }
        if ((effects & Effects.LOOKS_BACK) != 0 && !hasRun) {
            dialect.execute(CLEAR);
        }
    }

    void executing() {
        warned |= unanswered;
        unanswered = true;
        hasRun = true;
    }

    void executed(int effects, Statement statement) throws SQLException {
        unanswered = false;
        warned |= driver != null && driver.warnings() > 0;
        boolean writes = (effects & Effects.WRITES) != 0;
        counted = writes && dialect.connection.getAutoCommit();
        hasQueried = hasQueried
                || (effects & (Effects.STAYS | Effects.TRANSACTION_SQL)) != 0
                || (!writes && statement.getResultSet() != null);
    }

    @Nullable
    String pinnedBy() {
        // The count of a streamed result's warnings comes with its last row.
        boolean warnings = warned || unanswered || driver == null || driver.warnings() > 0;
        return hasRun && warnings ? "warnings" : counted ? "row-count" : null;
    }

    /** Says whether warnings are left. */
    boolean endLoan() {
        warned |= unanswered || (driver != null && driver.warnings() > 0);
        hasRun = false;
        hasQueried = false;
        unanswered = false;
        counted = false;
        return warned;
    }

    void forgetWarnings() throws SQLException {
        if (warned) {
            dialect.execute(CLEAR);
            cleared();
        }
    }

    void cleared() {
        warned = false;
    }
}
