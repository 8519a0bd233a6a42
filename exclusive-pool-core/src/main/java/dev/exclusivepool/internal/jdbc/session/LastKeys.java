package dev.exclusivepool.internal.jdbc.session;

import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.GUESSED;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_RECALL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.RECALLS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.RECALLS_SEQUENCE;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.SQLException;
import java.util.HashSet;
import java.util.Set;

/**
 * Keeps the keys that one session has generated from its later holders. Clearing them costs a round trip, and on
 * PostgreSQL the cached sequence values, so it is done only where a question for the last key can be expected:
 * once the application has asked one, and before a statement that is new, of which nobody knows what follows it.
 */
final class LastKeys {
    /** The effects that {@link #beforeExecution} must hear of. */
    static final int EFFECTS = DRAWS_KEY | RECALLS_KEY | MAY_RECALL;

    private static final int SHAPES = 1 << 14;

    /** What the application has been seen to do. */
    static final class Habits {
        /** Asks after SQL that may have generated a key, when it is too late to clear the earlier ones. */
        private volatile boolean asksAfterDrawing;

        private volatile boolean asksSequences;
        /** The shapes of statements that have been through a loan. A lost update only means clearing once more. */
        private final boolean[] familiar = new boolean[SHAPES];
    }

    private final Dialect dialect;
    private final Habits habits;
    private final boolean always;
    /** The places in {@link Habits#familiar} of this loan's new statements. */
    private final Set<Integer> unfamiliar = new HashSet<>();

    private boolean holdsEarlierKeys;
    private boolean drewSinceReset;

    /** @param always whether to clear the keys for every holder that may generate one, asked for or not */
    LastKeys(Dialect dialect, Habits habits, boolean always) {
        this.dialect = dialect;
        this.habits = habits;
        this.always = always;
    }

    /** Hears of a statement that the holder is going to run, and that may generate a key. */
    void expect(int shape) {
        int place = (shape ^ (shape >>> 16)) & (SHAPES - 1);
        if (!habits.familiar[place]) {
            unfamiliar.add(place);
        }
    }

    void beforeExecution(int effects, boolean mayHaveOwn) throws SQLException {
        boolean asks = (effects & RECALLS_KEY) != 0;
        if (asks && !mayHaveOwn && dialect.syntax == Syntax.MYSQL) {
            throw new SQLException(
                    "The last generated key was asked for, but none has been generated since this connection was"
                            + " borrowed. Outside a transaction each call borrows anew: use getGeneratedKeys(), or"
                            + " insert and ask in one transaction",
                    "55000");
        }
        if ((effects & RECALLS_SEQUENCE) != 0 && !habits.asksSequences) {
            habits.asksSequences = true;
        }
        if (mayHaveOwn) {
            if ((asks || (effects & (MAY_RECALL | GUESSED)) == MAY_RECALL) && !habits.asksAfterDrawing) {
                habits.asksAfterDrawing = true;
            }
        } else if (holdsEarlierKeys && (effects & LOOKS_BACK) == 0) {
            if (asks || (effects & MAY_RECALL) != 0 || always || habits.asksAfterDrawing) {
                dialect.forgetKeys();
                cleared();
            } else if (!unfamiliar.isEmpty()) {
                dialect.forgetKeysIfHarmless();
            }
        }
    }

    /** Takes the effects of all that a holder ran, and says whether the session needs a reset for its keys. */
    boolean afterLoan(int effects) {
        if (!unfamiliar.isEmpty()) {
            unfamiliar.forEach(place -> habits.familiar[place] = true);
            unfamiliar.clear();
        }
        if ((effects & (DRAWS_KEY | DOUBT)) != 0) {
            holdsEarlierKeys = true;
            drewSinceReset = true;
        }
        return drewSinceReset && habits.asksSequences;
    }

    /** Hears that {@link Dialect#forgetKeys} has nothing left to do. */
    void cleared() {
        holdsEarlierKeys = false;
    }

    void afterReset() {
        drewSinceReset = false;
    }
}
