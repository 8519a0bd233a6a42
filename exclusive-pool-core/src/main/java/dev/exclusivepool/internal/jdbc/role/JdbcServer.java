package dev.exclusivepool.internal.jdbc.role;

import static java.util.Objects.requireNonNull;

import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.node.Reading;
import dev.exclusivepool.internal.node.Reading.Log;
import dev.exclusivepool.internal.node.Server;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Supplier;

/** Puts the policy's questions through one session, each within the timeout that holds when it is put. */
record JdbcServer(Askable session, Supplier<Duration> timeout) implements Server {
    @Override
    public Reading role() throws SQLException {
        return session.ask(timeout.get(), requireNonNull(session.roleWatch()).query::read);
    }

    @Override
    public Optional<Log> written() throws SQLException {
        return session.ask(timeout.get(), positions()::written);
    }

    @Override
    public Log replayed() throws SQLException {
        return session.ask(timeout.get(), positions()::replayed);
    }

    @Override
    public Memory memory() {
        return requireNonNull(session.roleWatch()).memory;
    }

    /** A pool with replicas accepts no other kind on a node that has a role. */
    private RoleQuery.WithPositions positions() {
        return (RoleQuery.WithPositions) requireNonNull(session.roleWatch()).query;
    }
}
