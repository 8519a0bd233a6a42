package dev.exclusivepool.internal.jdbc.tenant;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BATCH;
import static dev.exclusivepool.internal.jdbc.sql.Effects.BEGINS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DEFINES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DROPS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOCKS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.SETS_LOCALLY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;

import dev.exclusivepool.internal.jdbc.db.PoolerSwitch;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch.Transaction;
import java.sql.BatchUpdateException;
import java.sql.SQLException;
import java.sql.SQLNonTransientException;
import java.sql.Statement;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Sets the tenant for each transaction and for no longer, because a pooler gives the server's session to another client
 * when a transaction ends. A statement in auto-commit mode gets a transaction of its own.
 */
final class TransactionTenancy implements Tenancy {
    private final PoolerSwitch session;
    private final TenantGuard guard;
    private @Nullable String tenant;
    /** Whether the open transaction has been given the tenant. */
    private boolean given;
    /** Whether the open transaction may have set the tenant for the session, which a commit would leave to others. */
    private boolean changed;
    /** Whether the latest statement ran in a transaction that the pool began for it alone. */
    private boolean wrapped;

    TransactionTenancy(PoolerSwitch session) {
        this.session = session;
        this.guard = new TenantGuard(session);
    }

    @Override
    public boolean has(@Nullable String next) {
        return false;
    }

    @Override
    public void enter(@Nullable String next) throws SQLException {
        TenantSwitch.checkUnicode(next);
        tenant = next;
        given = false;
        changed = false;
        try {
            session.take(next);
        } catch (SQLException e) {
            throw session.named(next, e);
        }
    }

    /** While parameters are set, the driver looks up types and creates large objects. The round trip is due anyway. */
    @Override
    public void beforePrepare() throws SQLException {
        if (session.movesPath() && !session.isAutoCommit() && !changed) {
            beforeStatement(0);
        }
    }

    @Override
    public void beforeStatement(int effects) throws SQLException {
        session.checkSession();
        wrapped = false;
        if (tenant != null && (effects & (ENDS | BATCH)) == (ENDS | BATCH)) {
            throw new SQLNonTransientException(
                    "Behind a pooler, user '" + tenant + "' is set for one transaction, and SQL after its end would run"
                            + " as the shared login. Send COMMIT or ROLLBACK by itself, not in a script or batch",
                    "25000");
        }
        if ((effects & ENDS) != 0) {
            beforeTransactionEnds();
            return;
        }
        Transaction state = session.transaction();
        if (state == Transaction.NONE) {
            given = false;
            changed = false;
        }
        if (tenant != null) {
            // First, so that a refusal leaves no transaction of the pool's own open.
            guard.checkSchema(tenant, effects);
        }
        boolean alone = state == Transaction.NONE && session.isAutoCommit();
        if (!given && state != Transaction.FAILED && (tenant != null || guardsPlainLogin(effects, alone))) {
            if (tenant != null) {
                session.refresh(tenant);
            }
            session.takeForTransaction(tenant, alone && (effects & (TRANSACTION_SQL | SETS_LOCALLY | LOCKS)) == 0);
            guard.trust();
            given = true;
            wrapped = alone && (effects & BEGINS) == 0;
        }
        if (tenant != null) {
            guard.beforeStatement(tenant, effects);
            changed |= (effects & TenantGuard.MAY_SWITCH) != 0;
        }
    }

    /** Only its writes need the switch, and a command such as VACUUM or CREATE INDEX may not run in a transaction. */
    private static boolean guardsPlainLogin(int effects, boolean alone) {
        return (effects & (WRITES | MAY_WRITE | TenantGuard.MAY_SWITCH)) != 0
                && (!alone || (effects & (DEFINES | DROPS | TRANSACTION_SQL | CHANGES)) == 0);
    }

    /** The guard asks at once also after a routine, since the end of the transaction would undo a switch unseen. */
    @Override
    public void afterStatement(boolean succeeded) throws SQLException {
        boolean commit = false;
        try {
            if (succeeded && changed && tenant != null) {
                guard.checkNow(tenant);
            }
            if (succeeded && wrapped) {
                beforeTransactionEnds();
                commit = true;
            }
        } finally {
            if (wrapped) {
                session.endTransaction(commit);
            }
        }
    }

    @Override
    public void afterSetter() throws SQLException {
        forget();
        if (tenant != null && session.transaction() == Transaction.OPEN) {
            guard.checkNow(tenant);
        }
    }

    @Override
    public void beforeTransactionEnds() throws SQLException {
        if (changed && tenant != null && session.transaction() == Transaction.OPEN) {
            session.retake(tenant);
        }
        given = false;
        changed = false;
    }

    @Override
    public void beforeUnwrap() throws SQLException {
        if (tenant != null && session.isAutoCommit() && session.transaction() == Transaction.NONE) {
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
        guard.doubt();
    }

    /** In some modes the driver takes each part of a batch for committed once it has run. */
    @Override
    public SQLException explain(SQLException failure) {
        if (!(wrapped && failure instanceof BatchUpdateException batch)) {
            return session.explain(tenant, failure);
        }
        int[] counts = new int[batch.getUpdateCounts().length];
        Arrays.fill(counts, Statement.EXECUTE_FAILED);
        BatchUpdateException whole = new BatchUpdateException(
                batch.getMessage() + " Behind a pooler a batch is one transaction, so all of it was rolled back",
                batch.getSQLState(),
                batch.getErrorCode(),
                counts,
                batch.getCause());
        whole.setNextException(batch.getNextException());
        return whole;
    }
}
