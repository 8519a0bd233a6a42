package dev.exclusivepool.internal.dolphindb;

import com.xxdb.data.BasicTableSchema;
import com.xxdb.data.Entity;
import com.xxdb.data.EntityBlockReader;
import com.xxdb.io.ExtendedDataInput;
import com.xxdb.io.LittleEndianDataInputStream;
import com.xxdb.io.ProgressListener;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What a task holds in place of the real connection, for one loan. The results that would keep hold of the real one, a
 * table's schema and a block reader, go through it too.
 */
final class LentConnection extends DetachedConnection {
    final Wire wire;
    private final DolphinSession session;
    private volatile @Nullable Supplier<String> refusal;
    private volatile Supplier<String> cancellation = () -> "The task was cancelled or timed out";
    private volatile @Nullable EntityBlockReader blocks;

    LentConnection(DolphinSession session) {
        this.session = session;
        this.wire = session.wire;
    }

    /** Lets whoever knows the task's timeout say why it was cancelled. */
    void explainCancellation(Supplier<String> cancellation) {
        this.cancellation = cancellation;
    }

    void cancel() {
        refusal = () -> cancellation.get();
    }

    void end() {
        if (refusal == null) {
            refusal = () -> "This connection has gone back to the pool";
        }
    }

    boolean hasUnreadBlocks() {
        EntityBlockReader reader = blocks;
        return reader != null && reader.hasNext();
    }

    @Override
    <T extends @Nullable Object> T send(String script, Wire.Exchange<T> exchange) throws IOException {
        return call(script, client -> {
            if (hasUnreadBlocks()) {
                throw new Wire.NotSent("Read or skip the remaining blocks of the previous result first");
            }
            session.noteScript(script);
            return exchange.with(client);
        });
    }

    private <T extends @Nullable Object> T call(String script, Wire.Exchange<T> exchange) throws IOException {
        requireLoan();
        try {
            return wire.call(client -> {
                // Again under the wire's lock: whoever ends the loan then either is seen here or finds the wire busy.
                requireLoan();
                return exchange.with(client);
            });
        } catch (Wire.NotSent e) {
            throw e;
        } catch (IOException e) {
            Supplier<String> reason = refusal;
            throw reason != null
                    ? new IOException(reason.get() + " while its script was running on " + wire.node
                            + "; what it had done by then may stand")
                    : session.explain(e, script);
        }
    }

    private void requireLoan() throws Wire.NotSent {
        Supplier<String> reason = refusal;
        if (reason != null) {
            throw new Wire.NotSent(reason.get() + ", so nothing more was sent");
        }
    }

    @Override
    public Entity run(
            String script,
            @Nullable ProgressListener listener,
            int priority,
            int parallelism,
            int fetchSize,
            boolean clearSessionMemory,
            String tableName,
            boolean enableSeqNo)
            throws IOException {
        Entity result =
                super.run(script, listener, priority, parallelism, fetchSize, clearSessionMemory, tableName, false);
        return result instanceof BasicTableSchema schema ? new Schema(schema, tableName) : result;
    }

    @Override
    Entity received(Entity result) throws IOException {
        if (result instanceof EntityBlockReader reader) {
            blocks = reader;
            return new Blocks(reader);
        }
        return result;
    }

    @Override
    public @Nullable Entity tryRun(
            String script, int priority, int parallelism, int fetchSize, boolean clearSessionMemory)
            throws IOException {
        return isBusy() ? null : super.tryRun(script, priority, parallelism, fetchSize, clearSessionMemory);
    }

    @Override
    public @Nullable Entity tryRun(String script, boolean clearSessionMemory) throws IOException {
        return isBusy() ? null : super.tryRun(script, clearSessionMemory);
    }

    @Override
    public @Nullable Entity tryRun(
            String function, List<Entity> arguments, int priority, int parallelism, int fetchSize) throws IOException {
        return isBusy() ? null : super.tryRun(function, arguments, priority, parallelism, fetchSize);
    }

    @Override
    public void tryUpload(Map<String, Entity> variables) throws IOException {
        if (isBusy()) {
            throw new IOException("Another thread is using this connection");
        }
        upload(variables);
    }

    @Override
    public boolean isBusy() {
        return refusal == null && wire.isBusy();
    }

    @Override
    public boolean isConnected() {
        return refusal == null && wire.isUsable();
    }

    @Override
    public boolean connected() {
        try {
            run("version", List.of());
            return true;
        } catch (IOException e) {
            return false;
        }
    }

    /** Ends the task's use of the connection, which stays open in the pool. */
    @Override
    public void close() {
        if (refusal == null) {
            refusal = () -> "The task has closed this connection";
        }
    }

    @Override
    public String getHostName() {
        return wire.node.host();
    }

    @Override
    public int getPort() {
        return wire.node.port();
    }

    @Override
    public String getUserId() {
        return session.facts.userId();
    }

    @Override
    public String getSessionID() {
        return session.facts.sessionId();
    }

    @Override
    public InetAddress getLocalAddress() {
        return session.facts.localAddress();
    }

    @Override
    public boolean getRemoteLittleEndian() {
        return session.facts.littleEndian();
    }

    @Override
    public Socket getSocket() {
        throw new UnsupportedOperationException("A pooled connection does not give out its socket");
    }

    @Override
    public ExtendedDataInput getDataInputStream() {
        throw new UnsupportedOperationException("A pooled connection does not give out its stream");
    }

    private final class Schema extends BasicTableSchema {
        private final String text;

        Schema(BasicTableSchema real, String tableName) {
            super(Map.of(), Map.of(), real.rows(), real.columns(), tableName, LentConnection.this);
            this.text = real.getString();
        }

        @Override
        public String getString() {
            return text;
        }
    }

    private final class Blocks extends EntityBlockReader {
        private final EntityBlockReader real;

        Blocks(EntityBlockReader real) throws IOException {
            // The superclass insists on reading two sizes.
            super(new LittleEndianDataInputStream(new ByteArrayInputStream(new byte[2 * Integer.BYTES])));
            this.real = real;
        }

        @Override
        public @Nullable Entity read() throws IOException {
            return call("", client -> {
                try {
                    return real.read();
                } catch (IOException e) {
                    // The client does not notice a failure here, and an unchecked one gives the wire up.
                    throw new UncheckedIOException(e);
                }
            });
        }

        @Override
        public void skipAll() throws IOException {
            while (hasNext()) {
                read();
            }
        }

        @Override
        public Boolean hasNext() {
            return real.hasNext();
        }
    }
}
