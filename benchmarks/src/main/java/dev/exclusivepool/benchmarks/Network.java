package dev.exclusivepool.benchmarks;

import dev.exclusivepool.testing.Server;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.Channel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;

/**
 * A relay before local servers that makes each round trip longer. It shares the cores with what is measured, so it has
 * two threads in all and never spins: one reads everything and passes answers on, and one sends requests when they are
 * due. Requests that follow each other are delayed side by side, as on a wire.
 */
final class Network implements AutoCloseable {
    static final String OPTION = "--round-trip-micros=1000";

    private record Peer(SocketChannel channel, boolean isServer) {}

    /** No bytes stand for the end of the stream. */
    private record Request(SocketChannel server, ByteBuffer bytes, long due) {}

    private final Selector selector = Selector.open();
    private final ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 16);
    private final BlockingQueue<Request> inFlight = new LinkedBlockingQueue<>();
    private final Thread sender = new Thread(this::send, "network-sender");
    private final long roundTripNanos;
    private volatile boolean delays = true;
    private volatile boolean closed;

    Network(Options options) throws IOException {
        roundTripNanos = options.number("round-trip-micros") * 1000L;
        for (Thread thread : new Thread[] {sender, new Thread(this::receive, "network-receiver")}) {
            thread.setDaemon(true);
            thread.start();
        }
    }

    /** The address at which the server is reached through this network. */
    String node(Server server) {
        return Server.HOST + ":" + port(server.port());
    }

    int port(int serversPort) {
        try {
            ServerSocketChannel listener =
                    ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            listener.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT, serversPort);
            selector.wakeup();
            return listener.socket().getLocalPort();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Without the delay, a warm-up runs many more requests. */
    void withoutDelay(Race.Request work) throws Exception {
        delays = false;
        try {
            work.run();
        } finally {
            delays = true;
        }
    }

    private void receive() {
        try (selector) {
            while (!closed) {
                selector.select(key -> {
                    if (key.attachment() instanceof Peer peer) {
                        read((SocketChannel) key.channel(), peer);
                    } else {
                        accept((ServerSocketChannel) key.channel(), (Integer) key.attachment());
                    }
                });
            }
            selector.keys().forEach(key -> hangUp(key.channel()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void accept(ServerSocketChannel listener, int serversPort) {
        try {
            SocketChannel client = listener.accept();
            try {
                SocketChannel server =
                        SocketChannel.open(new InetSocketAddress(InetAddress.getLoopbackAddress(), serversPort));
                watch(client, new Peer(server, true));
                watch(server, new Peer(client, false));
            } catch (IOException serverIsDown) {
                hangUp(client);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void watch(SocketChannel channel, Peer peer) throws IOException {
        channel.setOption(StandardSocketOptions.TCP_NODELAY, true)
                .configureBlocking(false)
                .register(selector, SelectionKey.OP_READ, peer);
    }

    private void read(SocketChannel from, Peer to) {
        int count;
        try {
            count = from.read(buffer.clear());
        } catch (IOException reset) {
            count = -1;
        }
        if (count == 0) {
            return;
        }
        if (count < 0) {
            hangUp(from);
        }
        buffer.flip();
        if (to.isServer) {
            ByteBuffer copy =
                    ByteBuffer.allocate(buffer.remaining()).put(buffer).flip();
            inFlight.add(new Request(to.channel, copy, System.nanoTime() + (delays ? roundTripNanos : 0)));
        } else {
            write(to.channel, buffer);
        }
    }

    private void send() {
        try {
            while (!closed) {
                Request request = inFlight.take();
                for (long wait; (wait = request.due - System.nanoTime()) > 0; ) {
                    LockSupport.parkNanos(wait);
                }
                write(request.server, request.bytes);
            }
        } catch (InterruptedException closing) {
            // The receiver closes the sockets.
        }
    }

    private static void write(SocketChannel to, ByteBuffer bytes) {
        try {
            if (!bytes.hasRemaining()) {
                to.close();
            }
            while (bytes.hasRemaining()) {
                if (to.write(bytes) == 0) {
                    LockSupport.parkNanos(50_000);
                }
            }
        } catch (IOException gone) {
            hangUp(to);
        }
    }

    private static void hangUp(Channel channel) {
        try {
            channel.close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        closed = true;
        selector.wakeup();
        sender.interrupt();
    }
}
