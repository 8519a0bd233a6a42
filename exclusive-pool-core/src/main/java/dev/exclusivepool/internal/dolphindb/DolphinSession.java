package dev.exclusivepool.internal.dolphindb;

import com.xxdb.DBConnection;
import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.Connector.Place;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.engine.runtime.Secrets;
import dev.exclusivepool.internal.task.Commits;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** One logged-in connection. Its variables live on from task to task, as in the vendor's pool. */
final class DolphinSession implements Session<DBConnection> {
    /** A call of either function in a script, or its bare name as {@code run(function, arguments)} has it. */
    private static final Pattern CHANGES_USER =
            Pattern.compile("\\blog(?:in|out)\\s*[({]|(?:^|[;\\n])\\s*log(?:in|out)\\b(?!\\s*=)");

    private final DolphinConnector connector;
    private final Login login;
    final Wire wire;
    final Facts facts;

    /** Keeps {@link #close} from giving the place away while a cancelling connection is using it. */
    private final ReentrantLock ending = new ReentrantLock();

    private volatile @Nullable LentConnection loan;
    private volatile boolean spent;
    private volatile boolean nodeUnfit;
    private volatile boolean jobAbandoned;

    DolphinSession(DolphinConnector connector, Login login, Wire wire, Facts facts) {
        this.connector = connector;
        this.login = login;
        this.wire = wire;
        this.facts = facts;
    }

    @Override
    public DBConnection lend() {
        LentConnection lent = new LentConnection(this);
        loan = lent;
        return lent;
    }

    @Override
    public void reclaim() {
        LentConnection lent = loan;
        if (lent != null) {
            lent.end();
            // The task may have left a script running on a thread of its own.
            abandonRunningJob();
            if (lent.hasUnreadBlocks()) {
                spent = true;
            }
        }
    }

    @Override
    public Condition condition() {
        if (nodeUnfit || (!wire.isUsable() && !wire.wasAborted())) {
            return Condition.BROKEN;
        }
        return spent || wire.wasAborted() ? Condition.SPENT : Condition.REUSABLE;
    }

    @Override
    public boolean isQuiet() {
        return wire.isQuiet();
    }

    @Override
    public HolderState holderState() {
        return wire.isBusy() ? HolderState.RUNNING : HolderState.IDLE;
    }

    @Override
    public String serverSession() {
        return facts.sessionId();
    }

    @Override
    public void check(Duration timeout) throws IOException {
        wire.call(timeout, client -> connector.requireReady(wire));
    }

    @Override
    public void cancel() throws IOException {
        LentConnection lent = loan;
        if (lent != null) {
            lent.cancel();
            abandonRunningJob();
            cancelAbandonedJob();
        }
    }

    @Override
    public void close() throws IOException {
        try {
            cancelAbandonedJob();
        } finally {
            ending.lock();
            try {
                wire.close();
            } finally {
                ending.unlock();
            }
        }
    }

    /** Frees the holder at once, since the server acts on a cancellation only between a job's sub-tasks. */
    private void abandonRunningJob() {
        if (wire.isBusy() && wire.isUsable()) {
            jobAbandoned = true;
            wire.abort();
        }
    }

    private void cancelAbandonedJob() throws IOException {
        ending.lock();
        try {
            if (!jobAbandoned) {
                return;
            }
            jobAbandoned = false;
            try (Place spare = login.sparePlaces().tryReserve()) {
                if (spare == null) {
                    wire.close();
                }
                connector.cancelJobs(login, facts.sessionId());
            }
        } finally {
            ending.unlock();
        }
    }

    /** Any script may write. A session that one has logged in or out is no longer this user's. */
    void noteScript(@Nullable String script) {
        Commits.note();
        if (script != null
                && (script.contains("login") || script.contains("logout"))
                && CHANGES_USER.matcher(script).find()) {
            spent = true;
        }
    }

    /** Draws the consequences of a task's failed call, and returns what the task is told. */
    IOException explain(IOException failure, String script) {
        IOException told = failure;
        if (!wire.isUsable()) {
            told = new IOException(
                    "The connection to " + wire.node + " broke off. The script may have run, and is not sent again: "
                            + failure.getMessage(),
                    failure);
            // An interrupt closes a virtual thread's socket, and leaves the job running.
            if (Thread.currentThread().isInterrupted()) {
                jobAbandoned = true;
            }
        } else if (connector.blamesNode(wire.node, failure, script)) {
            nodeUnfit = true;
        }
        return (IOException) Secrets.scrub(told, List.of(login.credentials().password()));
    }

    /** Read at login, because the client forgets them with its socket. */
    record Facts(String userId, String sessionId, InetAddress localAddress, boolean littleEndian) {}
}
