package dev.exclusivepool.internal.jdbc.db.h2;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import dev.exclusivepool.internal.jdbc.db.TenantSupport;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** Tenants on H2. */
public final class H2Tenants implements TenantSupport {
    @Override
    public TenantSwitch open(TenantKeys keys, Dialect dialect, TenantSwitch.Definitions definitions)
            throws SQLException {
        return new H2Switch(keys, dialect);
    }

    @Override
    public @Nullable String problem(TenantKeys keys) {
        return keys.role() == null ? null : "role needs a database whose sessions can take a role, and H2's cannot";
    }
}
