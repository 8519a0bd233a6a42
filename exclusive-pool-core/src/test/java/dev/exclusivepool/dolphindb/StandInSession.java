package dev.exclusivepool.dolphindb;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.xxdb.data.BasicEntityFactory;
import com.xxdb.data.BasicTable;
import com.xxdb.data.Entity;
import com.xxdb.io.LittleEndianDataInputStream;
import com.xxdb.io.LittleEndianDataOutputStream;
import dev.exclusivepool.dolphindb.StandInNode.Fault;
import java.io.BufferedOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The stand-in's side of one socket. A request is the line {@code API session length / flags_...}, a body of that
 * length, and a function's arguments. A reply is the line {@code session objects endianness}, a line with {@code OK}
 * or an error, and the objects.
 */
@SuppressWarnings("EnumOrdinal") // The protocol numbers these as the client orders them.
final class StandInSession {
    private static final AtomicLong IDS = new AtomicLong(4_000_000_000L);

    private final String id = Long.toString(IDS.incrementAndGet());
    private final StandInNode node;
    private final Socket tcp;
    private final Socket socket;
    private final StandInScripts scripts;
    private LittleEndianDataInputStream in;
    private LittleEndianDataOutputStream out;

    StandInSession(StandInNode node, Socket tcp, Socket socket) {
        this.node = node;
        this.tcp = tcp;
        this.socket = socket;
        this.scripts = new StandInScripts(node, id);
    }

    void serve() {
        try {
            in = new LittleEndianDataInputStream(socket.getInputStream());
            out = new LittleEndianDataOutputStream(new BufferedOutputStream(socket.getOutputStream()));
            while (true) {
                serveRequest();
            }
        } catch (IOException | InterruptedException | IndexOutOfBoundsException ended) {
            // The last is how the client's stream classes report an end in the middle of a value.
        } finally {
            hangUp();
        }
    }

    private void serveRequest() throws IOException, InterruptedException {
        String[] header = in.readLine().split(" ", -1);
        String[] body = new String(in.readNBytes(Integer.parseInt(header[2])), UTF_8).split("\n", 2);
        String kind = body[0];
        String[] call = body[1].split("\n", -1);
        boolean hasArguments = kind.equals("function") || kind.equals("variable");
        String text = kind.equals("connect") ? kind : hasArguments ? call[0] : body[1];
        int flags = Integer.parseInt(header[4].substring(0, header[4].indexOf('_')));
        node.record(new StandInNode.Request(id, scripts.user(), text, flags));

        Fault fault = node.faults.get(text);
        if (fault == Fault.STOP_READING) {
            node.closed.await();
        }
        List<Entity> arguments = new ArrayList<>();
        for (int i = hasArguments ? Integer.parseInt(call[1]) : 0; i > 0; i--) {
            arguments.add(readEntity());
        }
        if (fault != null) {
            inject(fault);
        } else if (kind.equals("script") && text.contains("sleep(")) {
            startJob(text);
        } else {
            answer(() -> switch (kind) {
                case "script" -> scripts.run(text, null);
                case "function" -> scripts.call(text, arguments);
                case "variable" -> scripts.assign(text, arguments);
                default -> null;
            });
        }
    }

    /** On a thread of its own, so that a hang-up is seen while it runs. */
    private void startJob(String script) {
        CountDownLatch stop = new CountDownLatch(1);
        node.jobs.put(id, stop);
        StandInNode.daemon(() -> {
            try {
                answer(() -> {
                    try {
                        return scripts.run(script, stop);
                    } finally {
                        node.jobs.remove(id);
                    }
                });
            } catch (IOException gone) {
                hangUp();
            }
        });
    }

    private Entity readEntity() throws IOException {
        int flag = in.readShort();
        Entity.DATA_FORM form = Entity.DATA_FORM.values()[flag >> 8];
        return form == Entity.DATA_FORM.DF_TABLE
                ? new BasicTable(in)
                : BasicEntityFactory.instance().createEntity(form, Entity.DATA_TYPE.valueOf(flag & 0x7f), in, false);
    }

    private void inject(Fault fault) throws IOException {
        switch (fault) {
            case SILENCE, STOP_READING -> {}
            case HANG_UP -> throw new EOFException();
            case HALF_A_REPLY -> {
                out.writeBytes(id + " 1 1\nOK\n");
                out.writeShort(Entity.DATA_FORM.DF_VECTOR.ordinal() << 8 | Entity.DATA_TYPE.DT_INT.getValue());
                out.writeInt(1000);
                out.writeInt(1);
                out.writeInt(42);
                out.flush();
                throw new EOFException();
            }
            case TWO_LINE_ERROR -> reply("first line\nsecond line", null);
            case NOT_LEADER -> reply("<NotLeader>" + node.liveNodes.get(0) + ":leader", null);
            case NODE_NOT_READY -> reply("<DataNodeNotReady>The node is recovering", null);
        }
    }

    private void answer(Callable<Entity> work) throws IOException {
        Entity result = null;
        String status = "OK";
        try {
            result = work.call();
        } catch (Exception e) {
            status = String.valueOf(e.getMessage());
        }
        reply(status, result);
    }

    private synchronized void reply(String status, Entity result) throws IOException {
        out.writeBytes(id + (result == null ? " 0" : " 1") + " 1\n" + status + "\n");
        if (result != null) {
            result.write(out);
        }
        out.flush();
    }

    synchronized void sendLine(String line) throws IOException {
        out.writeBytes(line + "\n");
        out.flush();
    }

    void hangUp() {
        node.sessions.remove(this);
        try {
            tcp.close();
        } catch (IOException ignored) {
            // It is closed either way.
        }
    }
}
