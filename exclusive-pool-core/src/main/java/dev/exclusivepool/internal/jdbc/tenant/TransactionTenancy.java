package dev.exclusivepool.internal.jdbc.tenant;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BATCH;
import static dev.exclusivepool.internal.jdbc.sql.Effects.BEGINS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.SETS_LOCALLY;

import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import dev.exclusivepool.internal.jdbc.db.postgres.PostgresSwitch;
import java.sql.SQLException;
import java.sql.SQLNonTransientException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.TransactionState;

/**
 * Sets the tenant for each transaction and for no longer, because a pooler gives the server's session to another client
 * when a transaction ends. A statement in auto-commit mode gets a transaction of its own.
 */
final class TransactionTenancy implements Tenancy {
    /** No user has this name. */
    private static final String REFUSED = "";

    private final PostgresSwitch session;
    private @Nullable String tenant;
    /** Whether the open transaction has been given the tenant. */
    private boolean given;
    /** Whether the open transaction may have changed the tenant, which a commit would leave to other clients. */
    private boolean changed;
    /** Whether the open transaction is one that the pool began for a single statement. */
    private boolean wrapped;

    TransactionTenancy(PostgresSwitch session) {
        this.session = session;
    }

    @Override
    public boolean has(@Nullable String next) {
        return false;
    }

    @Override
    public void enter(@Nullable String next) throws SQLException {
        given = false;
        changed = false;
        wrapped = false;
        if (!Objects.equals(tenant, next)) {
            TenantSwitch.checkUnicode(next);
            tenant = REFUSED;
            try {
                session.tryOut(next);
            } catch (SQLException e) {
                throw TenantSwitch.named(next, e);
            }
            tenant = next;
        }
    }

    /** While parameters are set, the driver looks up types and creates large objects. The round trip is due anyway. */
    @Override
    public void beforePrepare() throws SQLException {
        if (session.movesPath && !session.isAutoCommit() && !changed) {
            beforeStatement(0);
        }
    }

    @Override
    public void beforeStatement(int effects) throws SQLException {
        session.checkSession();
        if (tenant != null && (effects & (ENDS | BATCH)) == (ENDS | BATCH)) {
            throw new SQLNonTransientException(
                    "Behind a pooler, user '" + tenant + "' is set for one transaction, and SQL after its end would run"
                            + " as the shared login. Send COMMIT or ROLLBACK by itself, not in a script or batch",
                    "25000");
        }
        TransactionState state = session.state();
        if (tenant == null || state == TransactionState.FAILED) {
            given &= (effects & ENDS) == 0;
            return;
        }
        session.checkSchema(tenant);
        boolean idle = state == TransactionState.IDLE;
        if (idle || !given || changed) {
            boolean begins = idle && session.isAutoCommit();
            session.takeForTransaction(tenant, begins, changed && !idle);
            wrapped = begins && (effects & BEGINS) == 0;
        }
        given = (effects & ENDS) == 0;
        changed = (effects & (CHANGES | DOUBT | SETS_LOCALLY)) != 0;
    }

    @Override
    public void afterStatement(boolean succeeded) throws SQLException {
        if (wrapped) {
            wrapped = false;
            if (succeeded) {
                beforeTransactionEnds();
            }
            session.endTransaction(succeeded);
        }
    }

    @Override
    public void beforeTransactionEnds() throws SQLException {
        if (changed && tenant != null && session.state() == TransactionState.OPEN) {
            session.takeForTransaction(tenant, false, true);
        }
        given = false;
        changed = false;
    }

    @Override
    public void beforeUnwrap() throws SQLException {
        if (tenant != null && session.isAutoCommit() && session.state() == TransactionState.IDLE) {
            throw new SQLNonTransientException(
                    "Behind a pooler, user '" + tenant + "' is set for one transaction, so the driver's own objects"
                            + " need a transaction",
                    "25000");
        }
        beforeStatement(CHANGES);
    }

    @Override
    public void forget() {
        changed = true;
    }
}
