package dev.exclusivepool.internal.jdbc.db.postgres;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Sends a command to PostgreSQL ahead of whatever the driver writes next, in the same round trip, and keeps the answers
 * to it from the driver.
 *
 * <p>The command goes as BEGIN, itself and COMMIT in the extended protocol, with no Sync after them. The COMMIT means
 * that no rollback of the holder's can undo it. The lack of a Sync means that, should it fail, the server skips all that
 * the driver sent after it; the connection then ends. So nothing ever runs without the command having taken effect.
 *
 * <p>It also sends a COMMIT that nobody waits for, and drops that answer whenever it comes.
 *
 * <p>The driver's lock guards the streams, and the other methods are called only while the driver is idle.
 */
final class Prelude {
    private static final String NAME = "exclusive_pool_";
    private static final byte[] BEGIN = execution("begin");
    private static final byte[] DISCARD = execution("discard");
    private static final byte[] COMMIT = execution("commit");
    private static final byte[] LONE_COMMIT = "Q\0\0\0\13COMMIT\0".getBytes(ISO_8859_1);
    private static final int HEADER = 5;

    final Answers input;
    final OutputStream output;

    /** Runs on the driver's thread when the server has answered a command with an error. */
    Runnable onFailure = () -> {};

    private volatile byte @Nullable [] queued;
    private boolean discardsPlans;

    private String command = "";
    /** Whether the server has the statements by name. Planning a command would cost it more than running it. */
    private boolean isPrepared;
    /** The commands that were sent and have not completed. */
    private final AtomicInteger unanswered = new AtomicInteger();
    /** Whether the answer to {@link #commit} has yet to be dropped. */
    private boolean committing;
    /** Whether the driver has been seen to read an answer through these streams. */
    private boolean isRead;

    Prelude(InputStream fromServer, OutputStream toServer) {
        input = new Answers(fromServer);
        output = new Requests(toServer);
    }

    /** Takes ASCII, and replaces a command that has not been sent. No transaction may be open. It may return no row. */
    void queue(String sql, String... parameters) {
        isPrepared &= sql.equals(command);
        command = sql;
        discardsPlans = false;
        queued = execution("command", parameters);
    }

    /** Takes back a command that has not been sent. */
    void withdraw() {
        queued = null;
    }

    /** Has the server drop its cached plans after the command that is queued. */
    void thenDiscardPlans() {
        discardsPlans = true;
    }

    /** Hears that the server may have dropped its prepared statements. */
    void forgetStatements() {
        isPrepared = false;
    }

    /** Whether every command has been sent, and has completed. */
    boolean isAnswered() {
        return queued == null && unanswered.get() == 0;
    }

    /** Sends a COMMIT, unless the driver might read the answer as that to its next query. */
    boolean commit() throws IOException {
        if (!isRead || committing || !isAnswered()) {
            return false;
        }
        committing = true;
        output.write(LONE_COMMIT);
        output.flush();
        return true;
    }

    /** Called when the server has sent something. Says whether that was the answer to {@link #commit}, and no more. */
    boolean dropAnswer() throws IOException {
        return committing && input.readAhead();
    }

    /** Close, which is no error for a statement that does not exist, and Parse. */
    private static byte[] preparation(String name, String sql) {
        return join(message('C', "S" + NAME + name + "\0"), message('P', NAME + name + "\0" + sql + "\0\0\0"));
    }

    /** Bind, with the parameters as text, and Execute, of the unnamed portal. */
    private static byte[] execution(String name, String... parameters) {
        StringBuilder bind = new StringBuilder("\0" + NAME + name + "\0\0\0\0").append((char) parameters.length);
        for (String value : parameters) {
            bind.append("\0\0")
                    .append((char) (value.length() >> 8))
                    .append((char) (value.length() & 0xff))
                    .append(value);
        }
        return join(message('B', bind + "\0\0"), message('E', "\0\0\0\0\0"));
    }

    /** Each character of the body is a byte. */
    private static byte[] message(char type, String body) {
        return ByteBuffer.allocate(HEADER + body.length())
                .put((byte) type)
                .putInt(Integer.BYTES + body.length())
                .put(body.getBytes(ISO_8859_1))
                .array();
    }

    private static byte[] join(byte[]... parts) {
        ByteArrayOutputStream all = new ByteArrayOutputStream(256);
        for (byte[] part : parts) {
            all.writeBytes(part);
        }
        return all.toByteArray();
    }

    private final class Requests extends FilterOutputStream {
        Requests(OutputStream toServer) {
            super(toServer);
        }

        @Override
        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            byte[] execution = queued;
            if (execution == null) {
                out.write(bytes, offset, length);
                return;
            }
            unanswered.addAndGet(discardsPlans ? 4 : 3);
            queued = null;
            byte[] preparations = isPrepared
                    ? new byte[0]
                    : join(
                            preparation("begin", "BEGIN"),
                            preparation("command", command),
                            preparation("discard", "DISCARD PLANS"),
                            preparation("commit", "COMMIT"));
            isPrepared = true;
            out.write(join(
                    preparations,
                    BEGIN,
                    execution,
                    discardsPlans ? DISCARD : new byte[0],
                    COMMIT,
                    Arrays.copyOfRange(bytes, offset, offset + length)));
        }
    }

    /** Follows every message's bounds, since a read may end anywhere, and a notification may come at any time. */
    final class Answers extends InputStream {
        private final InputStream in;
        /** What {@link #readAhead} met that is the driver's. */
        private ByteBuffer ahead = ByteBuffer.allocate(0);
        /** How much of the current message's header has been read. */
        private int header;
        /** Its length while the header is read, and then what is left of its body. */
        private int remaining;

        private boolean hidden;
        private boolean failed;

        Answers(InputStream fromServer) {
            in = fromServer;
        }

        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
            int kept = Math.min(length, ahead.remaining());
            if (kept > 0) {
                ahead.get(bytes, offset, kept);
            }
            while (kept == 0 && length > 0) {
                if (failed && header == 0) {
                    throw new IOException(
                            "The tenant could not be set, or a read could not be ended, so the server ran nothing after that");
                }
                int read = in.read(bytes, offset, length);
                if (read < 0) {
                    return read;
                }
                kept = filter(bytes, offset, offset + read) - offset;
            }
            return kept;
        }

        private boolean readAhead() throws IOException {
            byte[] bytes = new byte[128];
            while (!ahead.hasRemaining() && (committing || (hidden && header != 0))) {
                int read = in.read(bytes);
                if (read < 0) {
                    return false;
                }
                ahead = ByteBuffer.wrap(bytes, 0, filter(bytes, 0, read));
            }
            return !ahead.hasRemaining();
        }

        /** Moves the driver's bytes to the front, and returns where they end. The server's error is the last of them. */
        private int filter(byte[] bytes, int start, int end) {
            int kept = start;
            for (int at = start; at < end && !(failed && header == 0); ) {
                int count = 1;
                if (header < HEADER) {
                    readHeader(bytes[at]);
                } else {
                    count = Math.min(remaining, end - at);
                    remaining -= count;
                }
                if (!hidden) {
                    if (kept != at) {
                        System.arraycopy(bytes, at, bytes, kept, count);
                    }
                    kept += count;
                }
                at += count;
                if (header == HEADER && remaining == 0) {
                    header = 0;
                }
            }
            return kept;
        }

        private void readHeader(byte next) {
            if (header == 0 && committing) {
                // All up to ReadyForQuery, but for what may come at any time. An error leaves the transaction open.
                failed = next == 'E';
                hidden = !failed && next != 'A' && next != 'S';
                committing = next != 'Z';
            } else if (header == 0) {
                isRead = true;
                // ParseComplete, BindComplete, CloseComplete and CommandComplete.
                hidden = unanswered.getPlain() > 0 && (next == '1' || next == '2' || next == '3' || next == 'C');
                failed = unanswered.getPlain() > 0 && next == 'E';
                if (hidden && next == 'C') {
                    unanswered.decrementAndGet();
                } else if (failed) {
                    onFailure.run();
                }
            } else {
                remaining = (remaining << 8 | (next & 0xff)) - (header == HEADER - 1 ? Integer.BYTES : 0);
            }
            header++;
        }

        @Override
        public int available() throws IOException {
            return ahead.hasRemaining() || unanswered.getPlain() > 0 || committing || (hidden && header != 0)
                    ? ahead.remaining()
                    : in.available();
        }

        @Override
        public void close() throws IOException {
            in.close();
        }
    }
}
