package dev.exclusivepool.internal.jdbc.db.mysql;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import dev.exclusivepool.internal.jdbc.db.TenantSupport;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** Tenants on MariaDB and MySQL, through MySQL's driver or MariaDB's. */
public record MySqlTenants(boolean connectorJ) implements TenantSupport {
    @Override
    public TenantSwitch open(TenantKeys keys, Dialect dialect, TenantSwitch.Definitions definitions)
            throws SQLException {
        return new MySqlSwitch(keys, dialect, connectorJ, definitions);
    }

    @Override
    public @Nullable String problem(TenantKeys keys) {
        int schemas = keys.schemas().size();
        return schemas > 1 ? "schema is one database on MariaDB and MySQL, but lists " + schemas : null;
    }
}
