package dev.exclusivepool.internal.jdbc.db;

import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.internal.jdbc.net.WireSocket;
import java.sql.Connection;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/**
 * How one connection reaches its server.
 *
 * @param socket null if the driver makes its own
 */
public record Link(Login login, JdbcUrl url, @Nullable WireSocket socket, Relogin relogin) {
    /** Opens a bare connection with the same login. The caller answers for the caps. */
    public interface Relogin {
        Connection connect() throws SQLException;
    }
}
