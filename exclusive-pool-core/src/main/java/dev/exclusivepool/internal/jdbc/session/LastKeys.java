package dev.exclusivepool.internal.jdbc.session;

import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_RECALL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.RECALLS_KEY;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import java.sql.SQLException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the keys that a session remembers from those who must not see them: a holder that has generated none, and any
 * other user. Clearing costs a round trip and the cached sequence values, so it waits until a statement needs it.
 */
final class LastKeys {
    private final Dialect dialect;
    private final boolean clearsForEveryLoan;

    private @Nullable String user;
    /** Whether an earlier loan may have left a key. */
    private boolean held;
    /** Whether that may be another user's. */
    private boolean foreign;

    /** Whether some are of a kind that only a reset clears. */
    private boolean needReset;

    LastKeys(Dialect dialect, boolean clearsForEveryLoan) {
        this.dialect = dialect;
        this.clearsForEveryLoan = clearsForEveryLoan;
    }

    /** Says whether the session must be reset first. */
    boolean beginLoan(@Nullable String next) {
        boolean other = !Objects.equals(user, next);
        foreign |= held && other;
        user = next;
        return needReset && other;
    }

    boolean areForeign() {
        return foreign;
    }

    /** Another user's keys go before the first own one is generated, since clearing would later take that too. */
    void beforeExecution(int effects, boolean mayHaveOwn) throws SQLException {
        boolean draws = (effects & DRAWS_KEY) != 0;
        // That unknown code generates a key is only a guess, so it must not open the way to an earlier one.
        boolean asks = (effects & (RECALLS_KEY | MAY_RECALL)) != 0 || (draws && (effects & DOUBT) != 0);
        boolean wouldDisturb = (effects & LOOKS_BACK) != 0;
        if (foreign ? asks || (draws && !wouldDisturb) : held && asks && !mayHaveOwn && !wouldDisturb) {
            dialect.forgetKeys();
            cleared();
        }
    }

    /**
     * Takes the effects of SQL of earlier loans. Any write counts, since its table may be newer than the catalog, and SQL
     * that ends a transaction does not show what it wrote. Hidden code may have drawn from a sequence, which is worth a
     * reset but not a login.
     */
    void noteLeft(int effects) {
        held |= (effects & (DRAWS_KEY | DOUBT | Effects.WRITES | Effects.ENDS)) != 0;
        foreign |= held && clearsForEveryLoan;
        needReset |= (effects & (Effects.DRAWS_SEQUENCE | (dialect.canReset() ? Effects.UNREAD : 0))) != 0;
    }

    void afterReset() {
        needReset = false;
        if (dialect.resetForgetsKeys()) {
            cleared();
        }
    }

    void cleared() {
        held = false;
        foreign = false;
    }
}
