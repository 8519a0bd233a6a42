package dev.exclusivepool.internal.dolphindb;

import com.xxdb.DBConnection;
import com.xxdb.data.BasicBoolean;
import com.xxdb.data.Vector;
import dev.exclusivepool.Connector;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Session;
import java.io.IOException;
import java.math.BigInteger;
import java.net.Socket;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.net.ssl.SSLSocket;
import org.jspecify.annotations.Nullable;

/** Opens DolphinDB sessions, and holds what the pool says to a server on its own account. */
public final class DolphinConnector implements Connector<DBConnection> {
    private static final String LIVE_NODES = "rpc(getControllerAlias(), getClusterLiveDataNodes{false})";
    private static final String NOT_LEADER = "<NotLeader>";
    private static final List<String> NODE_FAULTS =
            List.of("<DataNodeNotAvail>", "<DataNodeNotReady>", "The datanode isn't initialized yet", NOT_LEADER);
    private static final Duration AVOID_FOR = Duration.ofSeconds(10);

    private final ClientOptions options;
    private final PoolSettings settings;
    private volatile boolean canFailOver;

    /**
     * The latest node that turned a script down for a fault of its own. Such a node may still pass every check, so
     * its logins are failed for a while, which makes the pool fail over. There is only one, so that a fault that the
     * whole cluster reports cannot take every node out.
     */
    private volatile @Nullable Avoided avoided;

    public DolphinConnector(ClientOptions options, PoolSettings settings) {
        if (settings.users().sharedLogin()) {
            throw new IllegalArgumentException(
                    "A DolphinDB session cannot change its tenant: remove shared-login, and give each user a login");
        }
        this.options = options;
        this.settings = settings;
        Stream<String> own = settings.nodes().loadBalance() || settings.nodes().defaultNode() == null
                ? settings.nodes().listed().stream()
                : Stream.of(settings.nodes().defaultNode());
        this.canFailOver = settings.nodes().highAvailability()
                && Stream.concat(own, settings.nodes().sites().stream())
                                .map(Address::parse)
                                .distinct()
                                .count()
                        > 1;
    }

    @Override
    public Session<DBConnection> open(Login login) throws IOException {
        Wire wire = new Wire(Address.parse(login.node()), options.ssl(), options.compress(), options.python(), false);
        requireNotAvoided(wire.node);
        boolean opened = false;
        try {
            DolphinSession.Facts facts = wire.call(login.timeout(), client -> {
                Socket socket = logIn(wire, client, login);
                // A node that demands a login answers the client's own question about this only now.
                requireReady(wire);
                runInitialScript(wire, client, options.initialScriptFor(login.user()));
                return new DolphinSession.Facts(
                        client.getUserId(),
                        client.getSessionID(),
                        socket.getLocalAddress(),
                        client.getRemoteLittleEndian());
            });
            opened = true;
            return new DolphinSession(this, login, wire, facts);
        } finally {
            if (!opened) {
                wire.close();
            }
        }
    }

    private Socket logIn(Wire wire, DBConnection client, Login login) throws IOException {
        Socket socket = wire.connect(login.timeout());
        if (socket instanceof SSLSocket secure) {
            ServerIdentity.verify(
                    secure.getSession(), wire.node, options.trust().get());
        }
        Credentials credentials = login.credentials();
        if (!credentials.userId().isEmpty() && !credentials.password().isEmpty()) {
            try {
                // A call of its own: if the check above outlasted the deadline, the client would log in over a plain
                // socket.
                wire.call(same -> {
                    same.login(credentials.userId(), credentials.password(), true);
                    return true;
                });
            } catch (IOException e) {
                throw failedLogin(client, "The login of '" + credentials.userId() + "' failed: " + e.getMessage());
            }
        }
        return socket;
    }

    private static void runInitialScript(Wire wire, DBConnection client, String script) throws IOException {
        try {
            if (!script.isBlank()) {
                wire.call(same -> same.run(script));
            }
        } catch (IOException e) {
            // The client quotes the whole script, which may hold a password, so the cause is left out too.
            String reply = String.valueOf(e.getMessage()).replace(" script: " + script, "");
            throw failedLogin(client, "The initial script failed on " + wire.node + ": " + reply);
        }
    }

    private static IOException failedLogin(DBConnection client, String message) {
        boolean answered = client.isConnected() && nodeFault(message, "") == null;
        return answered ? new LoginRejected(message, null) : new IOException(message);
    }

    /** One round trip, which fails unless the node is ready for work. */
    boolean requireReady(Wire wire) throws IOException {
        requireNotAvoided(wire.node);
        try {
            if (wire.call(client -> client.run("isNodeInitialized", List.of())) instanceof BasicBoolean ready
                    && !ready.getBoolean()) {
                throw new Wire.NotSent(wire.node + " is still starting");
            }
        } catch (Wire.NotSent e) {
            throw e;
        } catch (IOException e) {
            // Any other reply proves the connection: older servers do not have the function.
            if (!wire.isUsable() || nodeFault(e.getMessage(), "") != null) {
                throw e;
            }
        }
        return true;
    }

    /** Opens a second session, for which the caller has a place. It is urgent, since every worker may be busy. */
    void cancelJobs(Login login, String sessionId) throws IOException {
        Wire wire = new Wire(Address.parse(login.node()), options.ssl(), false, false, true);
        try {
            wire.call(login.timeout(), client -> {
                logIn(wire, client, login);
                return wire.call(same -> same.run("jobs = exec rootJobId from getConsoleJobs() where sessionId = "
                        + new BigInteger(sessionId) + "\nif (size(jobs)) cancelConsoleJob(jobs)"));
            });
        } finally {
            wire.close();
        }
    }

    /** Whether a script's error calls for another connection. If so, and there are other nodes, this one is avoided. */
    boolean blamesNode(Address node, IOException reply, String script) {
        String fault = nodeFault(reply.getMessage(), script);
        if (fault != null && canFailOver) {
            avoided = new Avoided(node, fault, System.nanoTime());
        }
        // A new connection to the same follower would be of no more use than this one.
        return fault != null && (canFailOver || !fault.equals(NOT_LEADER));
    }

    private void requireNotAvoided(Address node) throws IOException {
        Avoided latest = avoided;
        if (latest != null && latest.node.equals(node) && System.nanoTime() - latest.since < AVOID_FOR.toNanos()) {
            throw new IOException(node + " has just answered a script with " + latest.fault);
        }
    }

    /** Errors quote their script, so words that the script itself contains prove nothing. */
    private static @Nullable String nodeFault(@Nullable String message, String script) {
        return NODE_FAULTS.stream()
                .filter(fault -> message != null && message.contains(fault) && !script.contains(fault))
                .findFirst()
                .orElse(null);
    }

    @Override
    public Refusal classify(Exception failure) {
        if (failure instanceof LoginRejected) {
            return Refusal.REJECTED;
        }
        // The JDK has no type for it, and the client passes on only the text.
        return String.valueOf(failure.getMessage()).contains("Too many open files")
                ? Refusal.NO_RESOURCES
                : Refusal.DOWN;
    }

    @Override
    public String nodeOfUrl(String url) {
        throw new IllegalArgumentException("A DolphinDB user cannot have a URL: give the user a node instead");
    }

    @Override
    public String defaultNode() {
        return Address.DEFAULT.toString();
    }

    @Override
    public String canonicalNode(String node) {
        return Address.parse(node).toString();
    }

    @Override
    public boolean discoversNodes() {
        return settings.nodes().listed().isEmpty();
    }

    @Override
    public List<String> discover(DBConnection connection) throws IOException {
        if (!settings.nodes().sites().isEmpty()) {
            return settings.nodes().sites();
        }
        LentConnection lent = (LentConnection) connection;
        if (!(lent.wire.call(settings.timeouts().login(), client -> client.run(LIVE_NODES)) instanceof Vector nodes)) {
            throw new IOException("The cluster did not answer " + LIVE_NODES + " with a list of nodes");
        }
        canFailOver = settings.nodes().highAvailability() && nodes.rows() > 1;
        return IntStream.range(0, nodes.rows()).mapToObj(nodes::getString).toList();
    }

    private record Avoided(Address node, String fault, long since) {}
}
