package dev.exclusivepool.internal.dolphindb;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.xxdb.DBConnection;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * One socket to one node, driven by the vendor's client with its reconnecting off.
 *
 * <p>Three habits of that client shape this class. After anything but a complete reply, its next script would get the
 * rest of the previous one's, so any other ending makes the wire unusable. If it finds its socket closed, it opens a
 * plain one and sends the script there, so a wire in use is stopped by shutting the socket's two directions, and closed
 * only afterwards. And it swallows some read timeouts, so deadlines are kept by stopping the wire instead.
 */
final class Wire {
    /** How long a call may stay blocked after {@link #abort}, where shutting a socket down does not wake it. */
    private static final long WAKE_MILLIS = 1000;

    private static final int GOODBYE_MILLIS = 250;
    private static final long UNSEEN_GOODBYE_MILLIS = 50;

    final Address node;
    private final Client client;

    /** Held for the length of every use of the client. */
    private final ReentrantLock calling = new ReentrantLock();

    private volatile boolean aborted;
    private volatile boolean outOfStep;
    private volatile boolean closed;

    /** The client reads one line of an error. If there are more, they may arrive at any time. */
    private volatile boolean endedInError;

    Wire(Address node, boolean ssl, boolean compress, boolean python, boolean urgent) {
        this.node = node;
        this.client = new Client(ssl, compress, python, urgent);
    }

    /** Connects without logging in, so that nothing secret is sent before the server has been identified. */
    Socket connect(Duration timeout) throws IOException {
        client.connecting = true;
        try {
            DBConnection.ConnectConfig config = DBConnection.ConnectConfig.builder()
                    .hostName(node.host())
                    .port(node.port())
                    .connectTimeout((int) Math.max(1, Math.min(Integer.MAX_VALUE, timeout.toMillis())))
                    .build();
            if (!client.connect(config)) {
                throw new IOException("it is still starting, or is no DolphinDB server");
            }
            Socket socket = client.getSocket();
            if (socket == null) {
                throw new IOException("it hung up");
            }
            return socket;
        } catch (IOException e) {
            outOfStep = true;
            throw new IOException("Cannot connect to " + node + ": " + e, e);
        } finally {
            client.connecting = false;
        }
    }

    /** Runs one exchange, or several. An IOException that leaves the wire {@link #isUsable} is the server's reply. */
    <T extends @Nullable Object> T call(Exchange<T> exchange) throws IOException {
        calling.lock();
        try {
            if (!isQuiet()) {
                outOfStep = true;
            }
            if (!isUsable()) {
                throw new NotSent("The connection to " + node + " was lost earlier, so nothing was sent");
            }
            T result = exchange.with(client);
            endedInError = false;
            return result;
        } catch (NotSent e) {
            throw e;
        } catch (IOException e) {
            if (isUsable() && (!client.isConnected() || e instanceof SocketTimeoutException || hasUnreadInput())) {
                outOfStep = true;
            }
            endedInError = true;
            throw e;
        } catch (RuntimeException | Error e) {
            // A reply that ends early reaches here as an index out of bounds, without a message.
            outOfStep = true;
            throw new IOException(e.toString(), e);
        } finally {
            calling.unlock();
        }
    }

    /** Like {@link #call}, but gives the wire up when the time is over. */
    <T extends @Nullable Object> T call(Duration timeout, Exchange<T> exchange) throws IOException {
        CompletableFuture<Boolean> inTime = new CompletableFuture<>();
        CompletableFuture<?> unused = inTime.completeOnTimeout(false, NANOSECONDS.convert(timeout), NANOSECONDS)
                .thenAccept(answered -> {
                    if (!answered) {
                        abort();
                    }
                });
        try {
            T result = call(exchange);
            if (inTime.complete(true)) {
                return result;
            }
        } catch (IOException e) {
            if (inTime.complete(true)) {
                throw e;
            }
        }
        aborted = true;
        throw new SocketTimeoutException(node + " did not answer within " + timeout.toMillis() + " ms");
    }

    /** Makes a call in progress fail at once, and every later one. */
    void abort() {
        aborted = true;
        Socket socket = client.getSocket();
        if (socket != null) {
            // Without this, an SSL socket would wait for a blocked writer in order to say goodbye.
            quietly(() -> socket.setSoLinger(true, 0));
            quietly(socket::shutdownInput);
            quietly(socket::shutdownOutput);
        }
        closeIfStillBlocked();
    }

    private void closeIfStillBlocked() {
        CompletableFuture.delayedExecutor(WAKE_MILLIS, MILLISECONDS, Runnable::run)
                .execute(() -> {
                    if (isBusy() && !closed) {
                        closeSocket();
                        closeIfStillBlocked();
                    }
                });
    }

    /** Returns once the server has had the chance to notice. Further calls do nothing. */
    void close() {
        if (closed) {
            return;
        }
        boolean orderly = isUsable();
        outOfStep = true;
        if (isBusy()) {
            orderly = false;
            abort();
        }
        try {
            if (calling.tryLock(WAKE_MILLIS, MILLISECONDS)) {
                calling.unlock();
            }
            if (orderly) {
                quietly(this::awaitGoodbye);
            }
            closeSocket();
            if (!orderly && client.getDataInputStream() != null) {
                Thread.sleep(UNSEEN_GOODBYE_MILLIS);
            }
        } catch (InterruptedException e) {
            closeSocket();
            Thread.currentThread().interrupt();
        } finally {
            closed = true;
        }
    }

    private void awaitGoodbye() throws IOException {
        Socket socket = client.getSocket();
        if (socket != null) {
            socket.setSoTimeout(GOODBYE_MILLIS);
            socket.shutdownOutput();
            int unused = socket.getInputStream().read();
        }
    }

    /** The client forgets a socket that failed, but closing its input stream closes that socket too. */
    private void closeSocket() {
        quietly(client.getSocket());
        quietly((Closeable) client.getDataInputStream());
    }

    /** False if the rest of an error has arrived since the latest call. */
    boolean isQuiet() {
        return !endedInError || !hasUnreadInput();
    }

    private boolean hasUnreadInput() {
        try {
            return client.getDataInputStream() instanceof InputStream input && input.available() > 0;
        } catch (IOException e) {
            return true;
        }
    }

    /** Each step is tried on a socket that may be broken or half closed already. */
    private static void quietly(@Nullable Closeable step) {
        try {
            if (step != null) {
                step.close();
            }
        } catch (IOException ignored) {
            // The socket is being given up either way.
        }
    }

    boolean isUsable() {
        return !aborted && !outOfStep;
    }

    boolean wasAborted() {
        return aborted;
    }

    boolean isBusy() {
        return calling.isLocked();
    }

    @FunctionalInterface
    interface Exchange<T extends @Nullable Object> {
        T with(DBConnection client) throws IOException;
    }

    /** A call that was turned down before it touched the socket. */
    static final class NotSent extends IOException {
        private static final long serialVersionUID = 1;

        NotSent(String message) {
            super(message);
        }
    }

    private static final class Client extends DBConnection {
        private boolean connecting;

        Client(boolean ssl, boolean compress, boolean python, boolean urgent) {
            super(false, ssl, compress, python, urgent);
        }

        /** {@code connect} throws the cause of a failure only if this is true, and otherwise just returns false. */
        @Override
        public boolean isConnected() {
            return connecting || super.isConnected();
        }
    }
}
