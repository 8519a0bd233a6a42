package dev.exclusivepool.internal.jdbc.db;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** One database's way to make a session work as a tenant. Nothing here begins a transaction. */
public interface TenantSwitch {
    /**
     * Sets all that tells tenants apart, whatever it was. After a failure, any part of it may have been set.
     *
     * @param tenant null for the state that the login and the initial script left
     */
    void take(@Nullable String tenant) throws SQLException;

    /** Sets the holder's own tenant again, perhaps in a transaction. False if the session can run nothing now. */
    default boolean retake(String tenant) throws SQLException {
        take(tenant);
        return true;
    }

    /** Whether a rollback could undo what has just been set. It sends nothing. */
    default boolean canRollBackTenant() {
        return false;
    }

    /** Throws if the driver has moved on to another session, which never got the tenant. It sends nothing. */
    default void checkSession() throws SQLException {}

    /** Throws if the tenant's schema has gone since it was set. It seldom sends anything. */
    default void checkSchema(String tenant) throws SQLException {}

    /** A driver that wraps another may do so to split reads from writes. */
    @SuppressWarnings("ReferenceEquality")
    static void checkWrapper(Connection connection, Connection driver) throws SQLException {
        if (connection != driver && connection.unwrap(driver.getClass()) != driver) {
            throw new SQLException("The driver has moved to another session, which does not have the tenant", "08006");
        }
    }

    static SQLException refusal(String tenant, String reason) {
        return new TenantRefusedException(cannotWork(tenant, reason), "28000", 0, null);
    }

    private static String cannotWork(String tenant, @Nullable String reason) {
        return "User '" + tenant + "' cannot work on the shared login: " + reason;
    }

    /** A driver sends half a surrogate pair as a question mark, which would make two names one. */
    static void checkUnicode(@Nullable String tenant) throws SQLException {
        for (int i = 0; tenant != null && i < tenant.length(); i++) {
            if (Character.isSurrogate(tenant.charAt(i)) && !UTF_8.newEncoder().canEncode(tenant)) {
                throw refusal(tenant, "the name is not valid Unicode");
            }
        }
    }

    /** Names the tenant in the server's own error. */
    static SQLException named(@Nullable String tenant, SQLException failure) {
        if (tenant == null || failure instanceof TenantRefusedException) {
            return failure;
        }
        String message = cannotWork(tenant, failure.getMessage());
        // A bad value, schema, name or role in the standard's classes, MariaDB's spelling of the last, and H2's code.
        return String.valueOf(failure.getSQLState()).matches("(22|3F|42|0P|OP).*|90079")
                ? new TenantRefusedException(message, failure.getSQLState(), failure.getErrorCode(), failure)
                : new SQLException(message, failure.getSQLState(), failure.getErrorCode(), failure);
    }
}
