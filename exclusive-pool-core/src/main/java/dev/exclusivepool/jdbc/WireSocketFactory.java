package dev.exclusivepool.jdbc;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import javax.net.SocketFactory;

/** Gives the pool a hold on the sockets that a driver opens. Public only because drivers create it by name. */
public final class WireSocketFactory extends SocketFactory {
    public WireSocketFactory() {}

    /** The only method that pgjdbc and MariaDB's driver call. */
    @Override
    public Socket createSocket() throws IOException {
        return Wire.newSocket();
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
