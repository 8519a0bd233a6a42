package dev.exclusivepool.internal.jdbc.role;

import static dev.exclusivepool.internal.jdbc.sql.Effects.CALLS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;

import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.node.RolePolicy;
import dev.exclusivepool.internal.node.Server;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLNonTransientException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Tells the policy what happens on one connection. Its fields are plain, since a connection has one holder at a time. */
public final class RoleWatch {
    final RoleQuery query;
    final Server.Memory memory = new Server.Memory();

    private final RolePolicy policy;
    private final Login login;
    private final Connection connection;
    private final Database database;
    private final String defaultUser;
    private final boolean notesWrites;

    /** Whose write may not have been committed yet. */
    private @Nullable String writer;

    private final List<String> clients = new ArrayList<>(2);

    /** It has a procedure that may still be running, or a driver's object such as that for COPY. */
    private boolean runsUnseen;

    private @Nullable Runnable endUnseen;
    private boolean guarded;
    private boolean guardHolds;

    RoleWatch(
            RolePolicy policy, Login login, Dialect dialect, RoleQuery query, String defaultUser, boolean notesWrites) {
        this.policy = policy;
        this.login = login;
        this.connection = dialect.connection;
        this.database = dialect.database;
        this.query = query;
        this.defaultUser = defaultUser;
        this.notesWrites = notesWrites;
    }

    /** Whether this is a standby that would take a write from the login, unless the session is read-only. */
    public boolean isUnguardedStandby(Route borrowedUnder) {
        return query.mayTakeWritesAsStandby() && policy.barsWrites(login.node(), borrowedUnder);
    }

    /**
     * The holder is about to run something with these effects.
     *
     * @throws SQLException if it is a write that a standby would take
     */
    public void beforeWork(Route borrowedUnder, int effects) throws SQLException {
        if ((effects & LOOKS_BACK) == 0) {
            guard(isUnguardedStandby(borrowedUnder));
        }
        // SQL that ends a transaction does not show what it wrote before that, and MariaDB's definitions end one.
        // A routine may have been replaced by one that writes.
        if ((effects & (WRITES | DOUBT | MAY_WRITE | CALLS | DRAWS_KEY | ENDS)) == 0) {
            return;
        }
        boolean surely = (effects & WRITES) != 0 || (effects & (ENDS | TRANSACTION_SQL)) == ENDS;
        if (surely && isUnguardedStandby(borrowedUnder)) {
            throw new SQLNonTransientException(
                    "This statement writes, but its connection is to " + login.node() + ", which is a standby",
                    "25006");
        }
        // A read that fell back to the primary and calls unknown code would otherwise keep its reader there for ever.
        if (!notesWrites || (!surely && borrowedUnder.isReplica())) {
            return;
        }
        writer = login.shared() ? Objects.requireNonNullElse(borrowedUnder.userName(), defaultUser) : login.user();
        runsUnseen |= (effects & (DOUBT | MAY_WRITE)) != 0;
        addClient(borrowedUnder.clientKey());
        addClient(Route.bound().clientKey());
        if (runsUnseen) {
            afterAnswer(true);
        }
    }

    /** Only the server can tell whether a routine writes. A reset may have undone the mode since the last transaction. */
    private void guard(boolean standby) throws SQLException {
        if (standby ? !guardHolds : guarded) {
            query.passReadOnlyOn(connection, standby);
            guarded = standby;
            guardHolds = standby;
        }
    }

    private void addClient(@Nullable String key) {
        if (key != null && !clients.contains(key)) {
            clients.add(key);
        }
    }

    /**
     * The server has answered something that may have committed, even if it failed.
     *
     * @param more whether what the holder has done so far may still lead to a commit
     */
    public void afterAnswer(boolean more) {
        guardHolds &= more;
        String user = writer;
        if (user == null) {
            return;
        }
        policy.wrote(user, clients);
        // After the write has been noted, and the new count before the old ends, so that there is no gap.
        Runnable former = endUnseen;
        endUnseen = more && runsUnseen ? policy.mayCommitUnseen(user, clients) : null;
        if (former != null) {
            former.run();
        }
        if (!more) {
            writer = null;
            runsUnseen = false;
            clients.clear();
        }
    }

    /** A refused write makes the pool ask the server, unless the caller's own read-only mode explains it. */
    public void failed(SQLException failure) {
        if (!"25006".equals(failure.getSQLState()) && !database.isReadOnlyError(failure.getErrorCode())) {
            return;
        }
        try {
            if ("25006".equals(failure.getSQLState()) && connection.isReadOnly()) {
                return;
            }
        } catch (SQLException e) {
            failure.addSuppressed(e);
        }
        policy.refusedWrite(login.node());
    }
}
