package dev.exclusivepool.internal.jdbc.db;

import dev.exclusivepool.internal.jdbc.net.Wire;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** The number by which a server knows one session, and the way to end that session from another. */
public final class ServerSession {
    private final Link link;
    private final long id;
    private final long loggedIn = System.nanoTime();

    private ServerSession(Link link, long id) {
        this.link = link;
        this.id = id;
    }

    /** Called at login. Null if neither the driver nor the server tells. */
    public static @Nullable ServerSession of(Link link, Connection connection) throws SQLException {
        try {
            Long id = link.url().database.sessionId(connection);
            return id == null ? null : new ServerSession(link, id);
        } catch (SQLException e) {
            if (link.url().database.isFatal(e)) {
                throw e;
            }
            return null;
        }
    }

    /** Whether a user may end its own sessions, and can be sure to hit this one. */
    public boolean canBeEnded() {
        return link.url().database.endsSessions(new Nodes(link.url()).hosts);
    }

    /** Logs in again, and tells the server to end the session. Says whether the server still had it. */
    public boolean end() throws SQLException {
        Duration timeout = link.login().timeout();
        try (Wire ignored = Wire.watch(timeout, timeout, new Nodes(link.url()).hosts, () -> null);
                Connection other = link.relogin().connect()) {
            Duration age = Duration.ofNanos(System.nanoTime() - loggedIn);
            return link.url().database.endSession(other, id, age, timeout.plusSeconds(2));
        }
    }

    @Override
    public String toString() {
        return Long.toString(id);
    }
}
