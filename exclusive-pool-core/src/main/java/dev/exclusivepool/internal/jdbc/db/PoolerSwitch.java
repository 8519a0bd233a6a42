package dev.exclusivepool.internal.jdbc.db;

import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** A switch behind a pooler. Its {@link #take} only tries the tenant out, and leaves nothing in the server's session. */
public interface PoolerSwitch extends TenantSwitch {
    /**
     * Sets the tenant until the transaction ends, and begins one if none is open.
     *
     * @param tenant null for the plain login
     * @param mayQuery whether the switch may take the transaction's snapshot
     */
    void takeForTransaction(@Nullable String tenant, boolean mayQuery) throws SQLException;

    void endTransaction(boolean commit) throws SQLException;

    boolean isAutoCommit() throws SQLException;

    /** Whether the names of tables and types mean something else for each tenant. */
    boolean movesPath();
}
