package dev.exclusivepool.internal.jdbc.db.mysql;

import com.mysql.cj.conf.PropertyKey;
import com.mysql.cj.conf.PropertySet;
import com.mysql.cj.protocol.StandardSocketFactory;
import dev.exclusivepool.internal.jdbc.net.WireSocketFactory;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Socket;

/**
 * Makes the connect timeout of MySQL's driver cover the handshake, so that it passes over a host that accepts and then
 * is silent. A socket timeout would do that too, but would stay on the connections that the driver later opens by
 * itself, and cut their queries. Public only because the driver creates it by name.
 */
public class MySqlSocketFactory extends StandardSocketFactory {
    public MySqlSocketFactory() {}

    @Override
    @SuppressWarnings("TypeParameterUnusedInFormals") // The driver's signature.
    public <T extends Closeable> T connect(String host, int port, PropertySet properties, int loginTimeout)
            throws IOException {
        int own = properties.getIntegerProperty(PropertyKey.connectTimeout).getValue();
        return super.connect(host, port, properties, own > 0 ? own : loginTimeout);
    }

    /** Gives the pool a hold on the sockets too. */
    public static final class Watched extends MySqlSocketFactory {
        public Watched() {}

        @Override
        protected Socket createSocket(PropertySet properties) {
            try {
                return new WireSocketFactory().createSocket();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
