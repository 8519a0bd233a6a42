package dev.exclusivepool.internal.jdbc.db;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** One database's way to make a session work as a tenant, in any of the connection's modes. */
public interface TenantSwitch {
    enum Transaction {
        NONE,
        OPEN,
        /** It runs nothing but a rollback. */
        FAILED
    }

    /**
     * What the pool knows of the database's definitions.
     *
     * @param ddlCount changes when DDL passes through the pool
     * @param plansMayHoldTenant whether the server may build one tenant's name into a plan that it keeps
     * @param settled the tenants whose schemas any connection has found, which is only a hint that they still exist
     */
    record Definitions(LongSupplier ddlCount, BooleanSupplier plansMayHoldTenant, Set<String> settled) {}

    /**
     * Sets all that tells tenants apart, whatever it was, and begins no transaction. After a failure, any part of it
     * may have been set.
     *
     * @param tenant null for the plain login
     */
    void take(@Nullable String tenant) throws SQLException;

    /** Hears, before a {@link #take}, that the session may have changed in any way since the last. */
    default void forget() {}

    /** Sets the holder's own tenant again, perhaps in a transaction. */
    default void retake(String tenant) throws SQLException {
        take(tenant);
    }

    /** Asks the server which of "setting", "role" and "schema" is no longer this tenant's; null if all are. */
    @Nullable
    String changedPart(String tenant) throws SQLException;

    /** Whether the holder would not notice a question that follows a statement with these effects at once. */
    default boolean canAskAfter(int effects) {
        return true;
    }

    /** The transaction whose rollback would undo a switch. It sends nothing. */
    default Transaction transaction() {
        return Transaction.NONE;
    }

    /** Throws if the driver has moved on to another session, which never got the tenant. It sends nothing. */
    default void checkSession() throws SQLException {}

    /** Follows what DDL has done since the switch, and throws if the tenant has gone. It seldom sends anything. */
    default void refresh(String tenant) throws SQLException {}

    /** The same in a transaction, before a statement that takes its snapshot anyway. */
    default void beforeWrite(String tenant) throws SQLException {}

    /** The error of a holder's statement, with advice if the switch is its cause. */
    default SQLException explain(@Nullable String tenant, SQLException failure) {
        return failure;
    }

    /** Waits a moment if a cancel could now hit the switch in place of the holder's statement. Any thread may call. */
    default void beforeCancel() {}

    /** Whether the server refused a name: by default, in the standard's classes for a value, schema, name or role. */
    default boolean isRefusal(SQLException failure) {
        return String.valueOf(failure.getSQLState()).matches("(22|3F|42|0P).*");
    }

    /** Names the tenant in the error of a switch. */
    default SQLException named(@Nullable String tenant, SQLException failure) {
        if (tenant == null || failure instanceof TenantRefusedException) {
            return failure;
        }
        String state = failure.getSQLState();
        int code = failure.getErrorCode();
        if (isRefusal(failure)) {
            return new TenantRefusedException(cannotWork(tenant, failure.getMessage()), state, code, failure);
        }
        String what = "The switch to user '" + tenant + "' ";
        for (Throwable cause = failure.getCause(); cause != null; cause = cause.getCause()) {
            // The pool's own socket reports its limit in words, since a driver reads on after a timeout's exception.
            if (cause instanceof SocketTimeoutException
                    || String.valueOf(cause.getMessage()).contains("did not answer in time")) {
                return new SQLTransientConnectionException(
                        what + "timed out: the server did not answer in time", state, code, failure);
            }
        }
        return new SQLException(what + "failed: " + failure.getMessage(), state, code, failure);
    }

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
}
