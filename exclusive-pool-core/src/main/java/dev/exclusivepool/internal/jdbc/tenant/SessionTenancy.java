package dev.exclusivepool.internal.jdbc.tenant;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BATCH;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.SETS_LOCALLY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;

import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import java.sql.SQLException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Leaves the tenant in the session, where it stays from one loan to the next.
 *
 * <p>After SQL that may have changed it, it is set again before the holder's next statement or savepoint. So it is
 * right at every point that a rollback can return to, unless one script did both the change and the savepoint or commit.
 */
final class SessionTenancy implements Tenancy {
    private final TenantSwitch session;
    private @Nullable String tenant;
    /** The effects that the session has been open to since the tenant was set; none if it is sure to have it. */
    private int since = CHANGES;
    /** What a holder does through the driver's own objects is put right at the next loan. */
    private boolean unwrapped;
    /** Whether a rollback may bring back a change, however often the tenant has been set since. */
    private boolean mayRevert;

    SessionTenancy(TenantSwitch session) {
        this.session = session;
    }

    @Override
    public boolean has(@Nullable String next) {
        return since == 0 && !unwrapped && Objects.equals(tenant, next);
    }

    @Override
    public void enter(@Nullable String next) throws SQLException {
        if (has(next)) {
            return;
        }
        TenantSwitch.checkUnicode(next);
        tenant = next;
        unwrapped = false;
        mayRevert = false;
        since = CHANGES;
        try {
            session.take(next);
        } catch (SQLException e) {
            throw TenantSwitch.named(next, e);
        }
        since = 0;
    }

    @Override
    public void beforePrepare() throws SQLException {
        if ((since & CHANGES) != 0) {
            beforeStatement(0);
        }
    }

    @Override
    public void beforeStatement(int effects) throws SQLException {
        session.checkSession();
        // The plain login is nobody's tenant, and may set what it likes until its return.
        if (since != 0 && tenant != null) {
            boolean asksAboutLastStatement = since == DOUBT && (effects & LOOKS_BACK) != 0;
            if (!asksAboutLastStatement && session.retake(tenant)) {
                mayRevert &= session.canRollBackTenant();
                since = mayRevert ? CHANGES : 0;
            }
        }
        if (tenant != null) {
            session.checkSchema(tenant);
        }
        int changes = effects & (CHANGES | DOUBT | SETS_LOCALLY);
        if (changes != 0) {
            since |= changes;
            mayRevert |= (effects & (BATCH | TRANSACTION_SQL)) == (BATCH | TRANSACTION_SQL);
        }
    }

    @Override
    public void beforeUnwrap() throws SQLException {
        beforeStatement(0);
        unwrapped = true;
    }

    @Override
    public void forget() {
        since = CHANGES;
    }
}
