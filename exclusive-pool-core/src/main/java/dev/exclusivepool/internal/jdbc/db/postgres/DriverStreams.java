package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.net.ForwardingSocket;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.reflect.Field;
import java.net.Socket;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.PGStream;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.QueryExecutorBase;

/** Puts a {@link Prelude} between pgjdbc and its socket, above any TLS. The driver takes streams only from a socket. */
final class DriverStreams extends ForwardingSocket {
    private final Prelude prelude;

    private DriverStreams(Socket real) throws IOException {
        super(real);
        this.prelude = new Prelude(real.getInputStream(), real.getOutputStream());
    }

    /** Null if this driver or connection does not allow it, which leaves the connection as it was. */
    static @Nullable Prelude intercept(QueryExecutor executor) throws SQLException {
        try {
            // The driver has no method that gives its stream.
            Field field = QueryExecutorBase.class.getDeclaredField("pgStream");
            field.setAccessible(true);
            PGStream stream = (PGStream) field.get(executor);
            // New streams would lose GSS encryption, and whatever the old ones have buffered.
            if (stream.isGssEncrypted() || stream.hasMessagePending()) {
                return null;
            }
            DriverStreams streams = new DriverStreams(stream.getSocket());
            stream.changeSocket(streams);
            return streams.prelude;
        } catch (ReflectiveOperationException | RuntimeException | LinkageError anotherVersion) {
            return null;
        } catch (IOException e) {
            throw new SQLException("The connection's streams could not be replaced", "08006", e);
        }
    }

    @Override
    public InputStream getInputStream() {
        return prelude.input;
    }

    @Override
    public OutputStream getOutputStream() {
        return prelude.output;
    }
}
