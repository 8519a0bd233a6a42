package dev.exclusivepool.internal.jdbc.tenant;

import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.SETS_LOCALLY;

import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import java.sql.SQLException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Leaves the tenant in the session, where it stays from one loan to the next. */
final class SessionTenancy implements Tenancy {
    private final TenantSwitch session;
    private final TenantGuard guard;
    private final boolean takesRole;
    /** Null for the plain login, which is nobody's tenant, and may set what it likes until its return. */
    private @Nullable String tenant;
    /** Whether the session is sure to be as the switch left it. */
    private boolean untouched;

    private int running;

    SessionTenancy(TenantSwitch session, boolean takesRole) {
        this.session = session;
        this.guard = new TenantGuard(session);
        this.takesRole = takesRole;
    }

    @Override
    public boolean has(@Nullable String next) {
        return untouched && Objects.equals(tenant, next);
    }

    @Override
    public void enter(@Nullable String next) throws SQLException {
        if (has(next)) {
            return;
        }
        TenantSwitch.checkUnicode(next);
        if (!untouched) {
            session.forget();
        }
        tenant = next;
        forget();
        try {
            session.take(next);
        } catch (SQLException e) {
            throw session.named(next, session.explain(next, e));
        }
        guard.trust();
        untouched = true;
    }

    @Override
    public void beforeStatement(int effects) throws SQLException {
        session.checkSession();
        if (tenant != null) {
            guard.beforeStatement(tenant, effects);
            guard.checkSchema(tenant, effects);
            session.refresh(tenant);
        }
        untouched &= (effects & TenantGuard.MAY_SWITCH) == 0;
        running = effects;
    }

    @Override
    public void afterStatement(boolean succeeded) throws SQLException {
        if (!succeeded) {
            // The session's role may have been dropped, and another of that name made.
            untouched &= !takesRole;
        } else if (tenant != null && (running & (CHANGES | SETS_LOCALLY)) != 0 && session.canAskAfter(running)) {
            guard.checkNow(tenant);
        }
    }

    @Override
    public void afterSetter() throws SQLException {
        forget();
        if (tenant != null) {
            guard.checkNow(tenant);
        }
    }

    @Override
    public void beforeUnwrap() throws SQLException {
        beforeStatement(0);
        untouched = false;
    }

    @Override
    public void forget() {
        untouched = false;
        guard.doubt();
    }

    @Override
    public SQLException explain(SQLException failure) {
        return session.explain(tenant, failure);
    }

    @Override
    public void beforeCancel() {
        session.beforeCancel();
    }
}
