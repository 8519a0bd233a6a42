package dev.exclusivepool.internal.jdbc.tenant;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BATCH;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.SETS_LOCALLY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;

import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch.Transaction;
import java.sql.SQLException;
import java.sql.SQLNonTransientException;
import org.jspecify.annotations.Nullable;

/**
 * Makes a holder's own switch to another tenant an error. After SQL that may have been one, it asks the server what the
 * session has, so setting the same value or another setting passes.
 *
 * <p>Found at once, the switch is undone and its own statement fails. Found later, it stays and every statement fails,
 * since a holder that ignored one error would go on in the belief that it had switched.
 */
final class TenantGuard {
    static final int MAY_SWITCH = CHANGES | DOUBT | SETS_LOCALLY;

    private final TenantSwitch session;
    private boolean inDoubt;
    /** Whether a script may have hidden a switch under a savepoint or a commit, so that a rollback brings it back. */
    private boolean mayRevert;
    /** The end of that transaction may uncover a switch that a local setting hid. */
    private boolean askedInTransaction;

    TenantGuard(TenantSwitch session) {
        this.session = session;
    }

    /** Called when the pool has set the tenant. */
    void trust() {
        inDoubt = false;
        mayRevert = false;
        askedInTransaction = false;
    }

    void doubt() {
        inDoubt = true;
    }

    void beforeStatement(String tenant, int effects) throws SQLException {
        inDoubt |= askedInTransaction && session.transaction() == Transaction.NONE;
        boolean onlyEnds = (effects & (ENDS | TRANSACTION_SQL | BATCH)) == (ENDS | TRANSACTION_SQL);
        boolean asksAboutLastStatement = (effects & (LOOKS_BACK | WRITES)) == LOOKS_BACK;
        String part = onlyEnds || asksAboutLastStatement ? null : changedPart(tenant);
        if (part != null) {
            throw refusal(tenant, part);
        }
        if ((effects & MAY_SWITCH) != 0) {
            inDoubt = true;
            mayRevert |= (effects & (BATCH | TRANSACTION_SQL)) == (BATCH | TRANSACTION_SQL);
        }
    }

    /** It asks only in an open transaction, and not before a SET, which may still choose its isolation. */
    void checkSchema(String tenant, int effects) throws SQLException {
        if ((effects & (WRITES | MAY_WRITE | DOUBT | BATCH)) != 0 && (effects & (SETS_LOCALLY | CHANGES)) == 0) {
            session.beforeWrite(tenant);
        }
    }

    /** Undoes a switch that the holder has just made, and throws. */
    void checkNow(String tenant) throws SQLException {
        String part = changedPart(tenant);
        if (part != null) {
            session.retake(tenant);
            throw refusal(tenant, part);
        }
    }

    private @Nullable String changedPart(String tenant) throws SQLException {
        if (!inDoubt || session.transaction() == Transaction.FAILED) {
            return null;
        }
        String part = session.changedPart(tenant);
        askedInTransaction = session.transaction() != Transaction.NONE;
        mayRevert &= askedInTransaction;
        inDoubt = part != null || mayRevert;
        return part;
    }

    private static SQLException refusal(String tenant, String part) {
        return new SQLNonTransientException(
                "Work under the route of user '" + tenant + "' changed the " + part + " that the pool sets for it."
                        + " To work as another tenant, use that tenant's route; to choose freely, Route.defaultUser()",
                "42501");
    }
}
