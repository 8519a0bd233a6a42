package dev.exclusivepool.internal.jdbc.tenant;

import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** Keeps one connection working as its holder's tenant. The defaults are those of a connection that has no tenants. */
public interface Tenancy {
    Tenancy NONE = new Tenancy() {};

    /** Whether a loan for this tenant can begin without {@link #enter}. */
    default boolean has(@Nullable String tenant) {
        return true;
    }

    /**
     * Begins a loan, with no transaction open. It sends nothing if the session is known to have this tenant.
     *
     * @param tenant null for the plain login
     * @throws SQLException if the tenant cannot be taken; the connection can then still serve another
     */
    default void enter(@Nullable String tenant) throws SQLException {}

    /** Called before the driver makes a statement. */
    default void beforePrepare() throws SQLException {}

    /** Called before each of the holder's statements and savepoints, with the effects that its SQL may have. */
    default void beforeStatement(int effects) throws SQLException {}

    /** Called once for each {@link #beforeStatement} that returned. Throws if that statement left the tenant. */
    default void afterStatement(boolean succeeded) throws SQLException {}

    /** Called after the holder's setSchema or setCatalog. Throws if that left the tenant. */
    default void afterSetter() throws SQLException {}

    /** The error of the holder's latest call, with advice if the tenancy is its cause. */
    default SQLException explain(SQLException failure) {
        return failure;
    }

    /** Called by any thread before it cancels the holder's statement. It may wait a moment. */
    default void beforeCancel() {}

    /** Called before the driver is told to commit, to roll back, or to change its auto-commit mode. */
    default void beforeTransactionEnds() throws SQLException {}

    /** Called before the holder gets one of the driver's objects, whose use the pool cannot see. */
    default void beforeUnwrap() throws SQLException {}

    /** Notes that something other than a statement may have changed the tenant: a reset, or a trigger. */
    default void forget() {}
}
