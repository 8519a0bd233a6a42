package dev.exclusivepool.internal.jdbc.role;

import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;

import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.node.Reading;
import dev.exclusivepool.internal.node.RolePolicy;
import dev.exclusivepool.internal.node.Server;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLNonTransientException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Tells the policy what happens on one connection. Its fields are plain, since a connection has one holder at a time. */
public final class RoleWatch {
    /** MariaDB's and MySQL's read_only and read-only mode, H2's, SQL Server's and Oracle's read-only database. */
    private static final Set<Integer> READ_ONLY_CODES = Set.of(1290, 1836, 90097, 3906, 16000);

    final RoleQuery query;
    final Server.Memory memory = new Server.Memory();

    private final RolePolicy policy;
    private final Login login;
    private final Connection connection;
    private final String defaultUser;
    private final boolean notesWrites;

    /** Whose write may not have been committed yet. */
    private @Nullable String writer;

    private final List<String> clients = new ArrayList<>(2);

    private boolean guarded;
    private boolean guardHolds;

    RoleWatch(
            RolePolicy policy,
            Login login,
            Connection connection,
            RoleQuery query,
            String defaultUser,
            boolean notesWrites) {
        this.policy = policy;
        this.login = login;
        this.connection = connection;
        this.query = query;
        this.defaultUser = defaultUser;
        this.notesWrites = notesWrites;
    }

    /** Asks the server, and leaves the session as it was. */
    public Reading read() throws SQLException {
        return query.read(connection);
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
        if ((effects & (WRITES | DOUBT | MAY_WRITE | DRAWS_KEY | ENDS)) == 0) {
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
        addClient(borrowedUnder.clientKey());
        addClient(Route.bound().clientKey());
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
        if (!more) {
            writer = null;
            clients.clear();
        }
    }

    /** A refused write makes the pool ask the server, unless the caller's own read-only mode explains it. */
    public void failed(SQLException failure) {
        if (!"25006".equals(failure.getSQLState()) && !READ_ONLY_CODES.contains(failure.getErrorCode())) {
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
