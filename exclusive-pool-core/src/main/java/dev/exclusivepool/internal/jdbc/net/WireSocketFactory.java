package dev.exclusivepool.internal.jdbc.net;

import dev.exclusivepool.Connector.SparePlaces;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import javax.net.SocketFactory;

/** Gives the pool a hold on the sockets that a driver opens. Public only because drivers create it by name. */
public final class WireSocketFactory extends SocketFactory {
    /** pgjdbc makes a factory at each login, and keeps it for that connection's cancel requests. */
    private final SparePlaces sparePlaces = Wire.sparePlaces();

    public WireSocketFactory() {}

    /** Whether the first class's loader finds the very same second class, as a driver must that is given a name. */
    public static boolean sees(Class<?> user, Class<?> used) {
        try {
            return Class.forName(used.getName(), false, user.getClassLoader()) == used;
        } catch (ClassNotFoundException e) {
            return false;
        }
    }

    /** The only method that pgjdbc and MariaDB's driver call. */
    @Override
    public Socket createSocket() throws IOException {
        return Wire.newSocket(sparePlaces);
    }

    @Override
    public Socket createSocket(String host, int port) throws IOException {
        return new Socket(host, port);
    }

    @Override
    public Socket createSocket(String host, int port, InetAddress localHost, int localPort) throws IOException {
        return new Socket(host, port, localHost, localPort);
    }

    @Override
    public Socket createSocket(InetAddress host, int port) throws IOException {
        return new Socket(host, port);
    }

    @Override
    public Socket createSocket(InetAddress host, int port, InetAddress localHost, int localPort) throws IOException {
        return new Socket(host, port, localHost, localPort);
    }
}
