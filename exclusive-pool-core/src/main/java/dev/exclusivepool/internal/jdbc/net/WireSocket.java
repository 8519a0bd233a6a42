package dev.exclusivepool.internal.jdbc.net;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A socket that lets the pool do what JDBC does not: see that the server has hung up without asking it, put one
 * deadline on a series of calls, and wait until the server has let go of a closed session.
 *
 * <p>A plain socket cannot look for the end of the stream without blocking, and a blocking channel is closed by an
 * interrupt. So this is a non-blocking channel that waits in a selector. The driver's {@link #close} only ends the
 * output; the owner must {@link #release} it.
 */
@SuppressWarnings("UnsynchronizedOverridesSynchronized")
public final class WireSocket extends ForwardingSocket {
    /** The JDK copies each transfer through a direct buffer of its size, and keeps that for the thread. */
    private static final int MAX_TRANSFER = 64 * 1024;

    /** So soon after an answer, a farewell is no likelier to have come than to be still on its way. */
    private static final long JUST_NOW = TimeUnit.MICROSECONDS.toNanos(100);

    private static final long NO_DEADLINE = Long.MIN_VALUE;

    private final SocketChannel channel;
    private final Selector readable;
    /** What {@link #isQuiet} or available() took from the channel before the driver asked for it. */
    private final ByteBuffer early = ByteBuffer.allocate(256).flip();

    private final InputStream input = new Input();
    private final OutputStream output = new Output();
    private volatile @Nullable Selector other;
    private volatile long deadline;
    private volatile int timeoutMillis;
    private volatile boolean loggingIn = true;
    private volatile boolean waiting;
    private volatile boolean unanswered;
    private volatile boolean closed;
    private volatile boolean hungUp;
    /** Only a hint, which saves a system call. */
    private boolean justWrote;

    private long answeredAt = System.nanoTime() - JUST_NOW;

    @Nullable
    SocketAddress target;
    // Plain, and only the driver's thread writes them: whoever asks from outside looks again and again.
    private int reads;
    private int writes;
    private boolean answerDue;
    private boolean sawEnd;
    // During a login, each answer gives the server so much more time, up to the last deadline.
    private long renewal;
    private long lastDeadline;

    WireSocket(long deadline) throws IOException {
        this(SocketChannel.open(), deadline);
    }

    private WireSocket(SocketChannel channel, long deadline) throws IOException {
        super(channel.socket());
        this.channel = channel;
        this.deadline = deadline;
        try {
            channel.configureBlocking(false);
            this.readable = Selector.open();
        } catch (IOException e) {
            channel.close();
            throw e;
        }
        channel.register(readable, SelectionKey.OP_READ);
    }

    void renewOnAnswer(long nanos, long lastDeadline) {
        this.renewal = nanos;
        this.lastDeadline = lastDeadline;
    }

    void extendTo(long time) {
        deadline = deadline == NO_DEADLINE || time - deadline > 0 ? time : deadline;
    }

    void loggedIn() {
        loggingIn = false;
        renewal = 0;
        removeLimit();
    }

    /** Closes the socket if it is still in use after the timeout. */
    public void limit(Duration timeout) {
        deadline = System.nanoTime() + timeout.toNanos();
    }

    public void removeLimit() {
        deadline = NO_DEADLINE;
    }

    /** Whether a thread is waiting for the server now. */
    public boolean isWaitedOn() {
        return waiting;
    }

    /** Whether the driver is waiting for the server, or was until the connection failed. */
    public boolean isUnanswered() {
        return unanswered;
    }

    /** Whether the driver has sent something and read nothing since. Waiting for a notification is no such case. */
    public boolean isAnswerDue() {
        return answerDue && !closed;
    }

    /** Changes whenever the driver sends, and if {@code withReads} also whenever it receives. */
    public int traffic(boolean withReads) {
        return withReads ? writes + reads : writes;
    }

    boolean hasHeardServer() {
        return reads != 0 || sawEnd;
    }

    public boolean hasHungUp() {
        return hungUp;
    }

    /** Whether the server has neither sent anything nor hung up. Only for an idle connection. */
    public boolean isQuiet() {
        try {
            boolean justAnswered = System.nanoTime() - answeredAt < JUST_NOW;
            return !closed && (justAnswered ? early.remaining() : peek()) == 0 && !hungUp;
        } catch (IOException e) {
            return false;
        }
    }

    /** Closes, and discards input until the server closes its side or the timeout passes. */
    public void awaitHangUp(Duration timeout) {
        close();
        if (hungUp || !channel.isConnected()) {
            return;
        }
        long end = System.nanoTime() + timeout.toNanos();
        boolean interrupted = Thread.interrupted();
        try (Selector selector = Selector.open()) {
            channel.register(selector, SelectionKey.OP_READ);
            ByteBuffer discarded = ByteBuffer.allocate(8192);
            for (int count = 0; count >= 0; count = channel.read(discarded.clear())) {
                long left = end - System.nanoTime();
                if (left <= 0) {
                    return;
                }
                selector.select(key -> {}, millis(left));
                interrupted |= Thread.interrupted();
            }
        } catch (IOException | CancelledKeyException e) {
            // A reset is a hang-up too.
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
        hungUp = true;
    }

    public void release(Duration patience) {
        awaitHangUp(patience);
        try (channel;
                readable) {
            hungUp = true;
        } catch (IOException e) {
            // Nothing more can be done for a descriptor that will not close.
        }
    }

    @Override
    public void connect(SocketAddress address) throws IOException {
        connect(address, 0);
    }

    @Override
    public void connect(SocketAddress address, int timeout) throws IOException {
        target = address;
        if (address instanceof InetSocketAddress named && named.isUnresolved()) {
            throw new UnknownHostException(named.getHostString());
        }
        long start = System.nanoTime();
        for (boolean done = channel.connect(address); !done; done = channel.finishConnect()) {
            awaitOther(SelectionKey.OP_CONNECT, start, timeout);
        }
    }

    @Override
    public InputStream getInputStream() {
        return input;
    }

    @Override
    public OutputStream getOutputStream() {
        return output;
    }

    @Override
    public void setSoTimeout(int timeout) {
        timeoutMillis = timeout;
    }

    @Override
    public int getSoTimeout() {
        return timeoutMillis;
    }

    @Override
    public void shutdownInput() {
        close();
    }

    @Override
    public void shutdownOutput() {
        close();
    }

    @Override
    public boolean isInputShutdown() {
        return closed;
    }

    @Override
    public boolean isOutputShutdown() {
        return closed;
    }

    @Override
    public boolean isClosed() {
        return closed;
    }

    @Override
    public void close() {
        // A waiter publishes its selector and then reads this flag, so one of the two sees the other.
        closed = true;
        readable.wakeup();
        Selector waiting = other;
        if (waiting != null) {
            waiting.wakeup();
        }
        try {
            if (channel.isConnected()) {
                channel.shutdownOutput();
            }
        } catch (IOException e) {
            hungUp = true;
        }
    }

    private int peek() throws IOException {
        if (!early.hasRemaining()) {
            try {
                receive(early.clear());
            } finally {
                early.flip();
            }
        }
        return early.remaining();
    }

    private int receive(ByteBuffer buffer) throws IOException {
        try {
            int count = channel.read(buffer);
            if (count < 0) {
                sawEnd = true;
                hungUp = true;
            }
            return count;
        } catch (IOException e) {
            hungUp = true;
            throw e;
        }
    }

    /** Returns the nanoseconds until the deadline. */
    private long checkOpen() throws SocketException {
        if (closed) {
            throw new SocketException("Socket closed");
        }
        long end = deadline;
        long left = end == NO_DEADLINE ? Long.MAX_VALUE : end - System.nanoTime();
        if (left <= 0) {
            close();
            throw new Overdue(loggingIn ? "The login timed out" : "The server did not answer in time");
        }
        return left;
    }

    /** Connecting and a full send buffer are rare, so their selector is not kept. */
    private void awaitOther(int operation, long start, int timeout) throws IOException {
        try (Selector selector = Selector.open()) {
            other = selector;
            channel.register(selector, operation);
            await(selector, start, timeout);
        } finally {
            other = null;
        }
    }

    private void await(Selector selector, long start, int timeout) throws IOException {
        boolean interrupted = Thread.interrupted();
        unanswered = true;
        waiting = true;
        try {
            // As with a plain socket, an interrupt stops only a virtual thread. It also stops the pool's own logins.
            if (interrupted && (loggingIn || isVirtual(Thread.currentThread()))) {
                close();
                throw new SocketException("Closed by interrupt");
            }
            long left = checkOpen();
            if (timeout > 0) {
                long untilTimeout = start + TimeUnit.MILLISECONDS.toNanos(timeout) - System.nanoTime();
                if (untilTimeout <= 0) {
                    throw new SocketTimeoutException("Timed out after " + timeout + " ms");
                }
                left = Math.min(left, untilTimeout);
            }
            selector.select(key -> {}, left == Long.MAX_VALUE ? 0 : millis(left));
        } catch (ClosedSelectorException | CancelledKeyException e) {
            throw new SocketException("Socket closed");
        } finally {
            waiting = false;
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static boolean isVirtual(Thread thread) {
        return thread.getClass().getName().equals("java.lang.VirtualThread");
    }

    private static long millis(long nanos) {
        return TimeUnit.NANOSECONDS.toMillis(nanos) + 1;
    }

    /** Not a SocketTimeoutException, after which pgjdbc reads on unless it set the timeout itself. */
    public static final class Overdue extends SocketException {
        private static final long serialVersionUID = 1;

        private Overdue(String message) {
            super(message);
        }
    }

    private final class Input extends InputStream {
        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
            Objects.checkFromIndexSize(offset, length, bytes.length);
            checkOpen();
            if (length == 0) {
                return 0;
            }
            int count = Math.min(length, early.remaining());
            early.get(bytes, offset, count);
            if (count == 0) {
                ByteBuffer buffer = ByteBuffer.wrap(bytes, offset, Math.min(length, MAX_TRANSFER));
                int timeout = timeoutMillis;
                long start = timeout > 0 ? System.nanoTime() : 0;
                // Just after a request the answer cannot be there, so trying first would waste a system call.
                count = justWrote ? 0 : receive(buffer);
                justWrote = false;
                while (count == 0) {
                    await(readable, start, timeout);
                    count = receive(buffer);
                }
                answeredAt = System.nanoTime();
            }
            if (closed) {
                // The owner is discarding input too, so this may be only a part.
                throw new SocketException("Socket closed");
            }
            if (count > 0) {
                unanswered = false;
                answerDue = false;
                reads++;
                if (renewal > 0) {
                    long now = System.nanoTime();
                    extendTo(now + Math.min(renewal, lastDeadline - now));
                }
            }
            return count;
        }

        @Override
        public int available() throws IOException {
            checkOpen();
            return peek();
        }

        @Override
        public void close() {
            WireSocket.this.close();
        }
    }

    private final class Output extends OutputStream {
        @Override
        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            Objects.checkFromIndexSize(offset, length, bytes.length);
            int timeout = timeoutMillis;
            long stalledSince = 0;
            for (int sent = 0; sent < length; ) {
                checkOpen();
                justWrote = true;
                answerDue = true;
                writes++;
                int count = channel.write(ByteBuffer.wrap(bytes, offset + sent, Math.min(length - sent, MAX_TRANSFER)));
                if (count > 0) {
                    sent += count;
                    stalledSince = 0;
                } else {
                    stalledSince = stalledSince == 0 ? System.nanoTime() : stalledSince;
                    awaitOther(SelectionKey.OP_WRITE, stalledSince, timeout);
                }
            }
        }

        @Override
        public void close() {
            WireSocket.this.close();
        }
    }
}
