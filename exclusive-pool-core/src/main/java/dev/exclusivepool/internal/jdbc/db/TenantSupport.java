package dev.exclusivepool.internal.jdbc.db;

import java.sql.SQLException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What one kind of database offers to tenants on a shared login. */
public interface TenantSupport {
    /** Tenants can still have a URL each. */
    TenantSupport NONE = (keys, dialect, definitions) -> {
        throw new SQLException(
                "shared-login.setting, role and schema cannot work on this database. Use shared-login.url", "42000");
    };

    /** For a connection that has run its initial script. Behind a pooler it is a {@link PoolerSwitch}. */
    TenantSwitch open(TenantKeys keys, Dialect dialect, TenantSwitch.Definitions definitions) throws SQLException;

    /** What is wrong with the keys for this database, beginning with the key's name. */
    default @Nullable String problem(TenantKeys keys) {
        return null;
    }

    /** The tenant's URL, if {@code {user}} stands only where the driver takes any text. */
    default Optional<String> urlOf(String template, String tenant) {
        return Optional.empty();
    }
}
