package dev.exclusivepool.testing;

import static dev.exclusivepool.testing.Workspace.unchecked;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * A TCP relay in front of a loopback server, which breaks the network on request and counts what crosses it.
 *
 * <p>A connection is open from its arrival until either side has closed it. Before the relay counts an arrival it reads
 * all the others, so a client that closes one connection and then opens the next is never seen with two.
 */
public final class Relay implements AutoCloseable {
    private volatile InetSocketAddress target;
    private final Selector selector;
    private final ServerSocketChannel listener;
    private final int port;
    private final Thread thread = new Thread(this::serve, "relay");

    // All guarded by this.
    private final ByteBuffer scratch = ByteBuffer.allocate(64 * 1024);
    private final List<Link> links = new ArrayList<>();
    private boolean refusing;
    private boolean silent;
    private int loginsToHang;
    private int accepted;
    private int peak;
    private int roundTrips;
    private long selections;

    private Relay(int targetPort) throws IOException {
        target = new InetSocketAddress(InetAddress.getLoopbackAddress(), targetPort);
        selector = Selector.open();
        listener = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 1024);
        listener.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
        port = listener.socket().getLocalPort();
    }

    public static Relay to(Server server) {
        return to(server.port());
    }

    public static Relay to(int loopbackPort) {
        Relay relay = unchecked(() -> new Relay(loopbackPort));
        relay.thread.setDaemon(true);
        relay.thread.start();
        return relay;
    }

    /** New connections go to another server, as behind a load balancer. */
    public void redirect(Server server) {
        target = new InetSocketAddress(InetAddress.getLoopbackAddress(), server.port());
    }

    public int port() {
        return port;
    }

    public String node() {
        return Server.HOST + ":" + port;
    }

    /** Resets each new connection as it arrives. Those that exist carry on. */
    public synchronized void refuse() {
        refusing = true;
    }

    /** Holds back everything in both directions, on old and new connections, as a lost route does. */
    public synchronized void silence() {
        silent = true;
    }

    /** The next connections are accepted and then hear nothing. */
    public synchronized void hangNextLogins(int count) {
        loginsToHang = count;
    }

    /** The connections that exist go silent with no reset, as when a firewall forgets them. New ones work. */
    public synchronized void hangOpenConnections() {
        links.forEach(link -> link.hung = true);
    }

    /** Likewise for the one that came last. */
    public synchronized void hangNewestConnection() {
        links.get(links.size() - 1).hung = true;
    }

    /** Resets every connection that exists, and returns once the resets have been sent. */
    public synchronized void cut() {
        resetAll();
        // A registered socket is only closed by the next selection to begin, and one may be under way.
        long sent = selections + 2;
        try {
            while (selections < sent && thread.isAlive()) {
                selector.wakeup();
                wait(1);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void resetAll() {
        List.copyOf(links).forEach(Link::reset);
        selector.wakeup();
    }

    /** Ends all faults, and delivers what was held back. */
    public synchronized void restore() {
        refusing = false;
        silent = false;
        loginsToHang = 0;
        links.forEach(link -> link.hung = false);
        pumpAll();
    }

    /** All connections that have arrived, refused ones included. */
    public synchronized int accepted() {
        return accepted;
    }

    public synchronized int open() {
        pumpAll();
        return (int) links.stream().filter(link -> !link.client.ended).count();
    }

    /** The most that were open at once. */
    public synchronized int peak() {
        return peak;
    }

    public synchronized void resetPeak() {
        peak = open();
    }

    /** How often a client has begun to speak: first, or after an answer. */
    public synchronized int roundTrips() {
        return roundTrips;
    }

    @Override
    public void close() {
        unchecked(() -> {
            synchronized (this) {
                resetAll();
                listener.close();
            }
            selector.wakeup();
            thread.join();
            return thread;
        });
    }

    private void serve() {
        try (selector) {
            do {
                selector.select();
            } while (serveReady());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private synchronized boolean serveReady() throws IOException {
        selections++;
        if (!listener.isOpen()) {
            return false;
        }
        for (SelectionKey key : selector.selectedKeys()) {
            if (key.attachment() instanceof Link link) {
                link.pump();
            } else {
                accept();
            }
        }
        selector.selectedKeys().clear();
        return true;
    }

    private void accept() throws IOException {
        SocketChannel arrival = listener.accept();
        if (arrival == null) {
            return;
        }
        accepted++;
        Link link = new Link(arrival);
        if (refusing) {
            link.reset();
            return;
        }
        link.hung = loginsToHang > 0;
        loginsToHang = Math.max(0, loginsToHang - 1);
        peak = Math.max(peak, open() + 1);
        links.add(link);
        link.pump();
    }

    private void pumpAll() {
        List.copyOf(links).forEach(Link::pump);
        if (Thread.currentThread() != thread) {
            selector.wakeup();
        }
    }

    /** One client's connection and, once the network lets it through, the relay's own to the server. */
    private final class Link {
        final Side client;

        @Nullable
        Side server;

        boolean hung;
        boolean clientSpokeLast;

        Link(SocketChannel channel) throws IOException {
            client = new Side(channel, this);
        }

        void pump() {
            if (!client.channel.isOpen()) {
                return;
            }
            try {
                if (client.read() && !clientSpokeLast) {
                    clientSpokeLast = true;
                    roundTrips++;
                }
                if (server != null && server.read()) {
                    clientSpokeLast = false;
                }
                if (!silent && !hung) {
                    deliver();
                }
            } catch (IOException e) {
                reset();
            }
        }

        private void deliver() throws IOException {
            if (server == null) {
                server = new Side(SocketChannel.open(target), this);
            }
            server.deliverTo(client);
            if (server.isDrained()) {
                end();
                return;
            }
            client.deliverTo(server);
            if (client.isDrained()) {
                server.channel.shutdownOutput();
            }
        }

        void reset() {
            unchecked(() -> client.channel.setOption(StandardSocketOptions.SO_LINGER, 0));
            end();
        }

        private void end() {
            links.remove(this);
            try {
                client.channel.close();
                if (server != null) {
                    server.channel.close();
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    /** A socket, with what it has sent that the other side has not been given. */
    private final class Side {
        final SocketChannel channel;
        final SelectionKey key;
        final Queue<ByteBuffer> undelivered = new ArrayDeque<>();
        boolean ended;

        Side(SocketChannel channel, Link link) throws IOException {
            this.channel = channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
            this.key = channel.configureBlocking(false).register(selector, SelectionKey.OP_READ, link);
        }

        /** Whether anything came. */
        boolean read() {
            int before = undelivered.size();
            int count = 0;
            try {
                while (!ended && (count = channel.read(scratch.clear())) > 0) {
                    undelivered.add(
                            ByteBuffer.allocate(count).put(scratch.flip()).flip());
                }
            } catch (IOException reset) {
                // A silent network must hide a reset too, so it is passed on like any other end.
                count = -1;
            }
            ended |= count < 0;
            key.interestOps(ended ? 0 : SelectionKey.OP_READ);
            return undelivered.size() > before;
        }

        void deliverTo(Side other) throws IOException {
            for (ByteBuffer next; (next = undelivered.peek()) != null; undelivered.remove()) {
                other.channel.write(next);
                if (next.hasRemaining()) {
                    other.key.interestOpsOr(SelectionKey.OP_WRITE);
                    return;
                }
            }
        }

        boolean isDrained() {
            return ended && undelivered.isEmpty();
        }
    }
}
