package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.net.ForwardingSocket;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.reflect.Field;
import java.net.Socket;
import java.sql.SQLException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.PGStream;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.QueryExecutorBase;
import org.slf4j.LoggerFactory;

/** Puts a {@link Prelude} between pgjdbc and its socket, above any TLS. The driver takes streams only from a socket. */
final class DriverStreams extends ForwardingSocket {
    private static final AtomicBoolean WARNED = new AtomicBoolean();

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
            if (stream.getSocket() instanceof DriverStreams earlier) {
                return earlier.prelude;
            }
            // New streams would lose GSS encryption, and whatever the old ones have buffered.
            if (stream.isGssEncrypted() || stream.hasMessagePending()) {
                return null;
            }
            DriverStreams streams = new DriverStreams(stream.getSocket());
            stream.changeSocket(streams);
            return streams.prelude;
        } catch (ReflectiveOperationException | RuntimeException | LinkageError anotherVersion) {
            if (WARNED.compareAndSet(false, true)) {
                LoggerFactory.getLogger(DriverStreams.class)
                        .warn(
                                "This version of pgjdbc does not let the pool reach its streams ({}), so a tenant's switch and a read's commit each wait for a round trip",
                                anotherVersion.toString());
            }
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
