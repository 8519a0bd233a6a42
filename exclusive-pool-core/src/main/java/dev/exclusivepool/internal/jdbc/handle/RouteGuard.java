package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.SlotPool;
import java.sql.SQLException;
import java.sql.SQLNonTransientException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Refuses SQL that is issued under a route for another user or node than its connection's. A transaction manager keeps
 * the connection that a transaction began with, so the pool is not asked again when the route changes.
 */
public final class RouteGuard {
    /** Set once the pool has opened, before any connection is lent. */
    private @Nullable SlotPool slots;

    public void watch(SlotPool slots) {
        this.slots = slots;
    }

    /** {@code ofTask}: if so, the resolver had its say when the task was routed, and may have been overruled. */
    @SuppressWarnings("ReferenceEquality") // The same object is the common case, and the cheapest to tell.
    void check(Route borrowedUnder, Login login, boolean ofTask) throws SQLException {
        SlotPool pool = Objects.requireNonNull(slots);
        Route now;
        try {
            now = ofTask ? Route.bound() : pool.ambientRoute();
            if (now == borrowedUnder || !leadsElsewhere(pool, now, borrowedUnder, login)) {
                return;
            }
        } catch (RuntimeException e) {
            throw new SQLNonTransientException("The route of this SQL is not valid: " + e.getMessage(), "25000", e);
        }
        throw new SQLNonTransientException(
                "This SQL was issued under a route for " + now + ", but its transaction or connection began as "
                        + holder(borrowedUnder, login) + " on " + login.node()
                        + ". Bind the route before the transaction begins, or start a new transaction inside it. If one"
                        + " request loads entities for several users, set spring.jpa.open-in-view=false",
                "25000");
    }

    /** A part of the route that is as it was at the borrow was overruled on purpose, as by getConnection(user, password). */
    private static boolean leadsElsewhere(SlotPool pool, Route now, Route then, Login login) {
        boolean newUser = now.hasUser() && !(then.hasUser() && Objects.equals(now.userName(), then.userName()));
        boolean newNode = now.nodeName() != null && !now.nodeName().equals(then.nodeName());
        // On a shared login, the default user has no tenant, and one who is called like the login is a tenant.
        return (newUser
                        && (login.shared()
                                ? !Objects.equals(now.userName(), then.userName())
                                : !login.user().equals(pool.userOf(now))))
                || (newNode && !login.node().equals(pool.nodeOf(now)))
                || (now.isPrimary() && then.isReplica());
    }

    /** A shared login's connection changes hands, so only the loan's route says whose it is. */
    static String holder(Route borrowedUnder, Login login) {
        String name = login.shared() ? borrowedUnder.userName() : login.user();
        return name == null ? "the default user" : "user '" + name + "'";
    }
}
