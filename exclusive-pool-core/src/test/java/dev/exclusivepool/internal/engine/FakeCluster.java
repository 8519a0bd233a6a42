package dev.exclusivepool.internal.engine;

import dev.exclusivepool.Connector;
import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.Session;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/** Servers that keep their own books, from the start of a login until the end of a close, and fail on demand. */
public final class FakeCluster implements Connector<FakeCluster.Connection> {
    public enum Step {
        OPEN,
        LEND,
        RECLAIM,
        CHECK,
        UPKEEP,
        CANCEL,
        CLOSE
    }

    public interface Fault {
        void at(Step step, Connection connection) throws Exception;
    }

    public interface Sleeper {
        void sleep(Duration duration) throws InterruptedException;
    }

    public final Set<String> down = ConcurrentHashMap.newKeySet();
    public final Set<String> silent = ConcurrentHashMap.newKeySet();
    public final Map<String, Integer> room = new ConcurrentHashMap<>();
    public final Map<String, String> passwords = new ConcurrentHashMap<>();
    public final Map<String, String> homes = new ConcurrentHashMap<>();
    public final Set<Connection> connections = ConcurrentHashMap.newKeySet();
    public final List<String> violations = new CopyOnWriteArrayList<>();
    /** The connector's methods that throw an Error. */
    public final Set<String> errors = ConcurrentHashMap.newKeySet();

    public final AtomicInteger checks = new AtomicInteger();
    public final AtomicInteger discoveries = new AtomicInteger();
    public volatile Duration loginTime = Duration.ZERO;
    public volatile Fault fault = (step, connection) -> {};
    public volatile List<String> discoverable;

    private final Sleeper sleeper;
    private final Map<String, Integer> open = new HashMap<>();
    private final Map<String, Integer> peaks = new HashMap<>();
    private final Map<String, Integer> logins = new HashMap<>();

    public FakeCluster(Sleeper sleeper) {
        this.sleeper = sleeper;
    }

    /** A key is {@code "*"}, a node, or {@code user@node}. */
    public synchronized int open(String key) {
        return open.getOrDefault(key, 0);
    }

    public synchronized int peak(String key) {
        return peaks.getOrDefault(key, 0);
    }

    public synchronized int logins(String key) {
        return logins.getOrDefault(key, 0);
    }

    public synchronized void resetPeaks() {
        peaks.clear();
        peaks.putAll(open);
    }

    public void stop(String node) {
        down.add(node);
        killSessions(node);
    }

    public void killSessions(String node) {
        connections.stream().filter(c -> c.node().equals(node)).forEach(c -> c.killed = true);
    }

    private synchronized void count(Login login, int change) {
        for (String key : List.of("*", login.node(), login.user() + "@" + login.node())) {
            peaks.merge(key, open.merge(key, change, Integer::sum), Math::max);
            logins.merge(key, Math.max(change, 0), Integer::sum);
        }
    }

    @Override
    public Session<Connection> open(Login login) throws Exception {
        Connection connection = new Connection(login);
        String node = login.node();
        count(login, 1);
        try {
            if (open(node) > room.getOrDefault(node, Integer.MAX_VALUE)) {
                throw new Refused(Refusal.FULL, "too many clients");
            }
            fault.at(Step.OPEN, connection);
            reach(node, login.timeout());
            sleeper.sleep(loginTime.compareTo(login.timeout()) < 0 ? loginTime : login.timeout());
            if (loginTime.compareTo(login.timeout()) >= 0) {
                throw new Refused(Refusal.DOWN, "timed out");
            }
            String password = login.credentials().password();
            if (!passwords.getOrDefault(login.credentials().userId(), password).equals(password)) {
                throw new Refused(Refusal.REJECTED, "password " + password + " is wrong");
            }
        } catch (Throwable e) {
            count(login, -1);
            throw e;
        }
        connections.add(connection);
        return connection;
    }

    private void mayFail(String method) {
        if (errors.contains(method)) {
            throw new LinkageError("injected in " + method);
        }
    }

    private void reach(String node, Duration timeout) throws Exception {
        if (silent.contains(node)) {
            sleeper.sleep(timeout);
            throw new Refused(Refusal.DOWN, "timed out");
        }
        if (down.contains(node)) {
            throw new Refused(Refusal.DOWN, "connection refused");
        }
    }

    @Override
    public Refusal classify(Exception failure) {
        mayFail("classify");
        return failure instanceof Refused refused ? refused.refusal : Refusal.DOWN;
    }

    @Override
    public String defaultNode() {
        return "a";
    }

    @Override
    public String nodeOfUrl(String url) {
        return homes.get(url);
    }

    @Override
    public boolean discoversNodes() {
        return discoverable != null;
    }

    @Override
    public List<String> discover(Connection connection) {
        discoveries.incrementAndGet();
        return discoverable;
    }

    public static final class Refused extends Exception {
        private final Refusal refusal;

        public Refused(Refusal refusal, String message) {
            super(message);
            this.refusal = refusal;
        }
    }

    public final class Connection implements Session<Connection> {
        public final Login login;
        public final AtomicInteger cancels = new AtomicInteger();
        public volatile boolean killed;
        public volatile boolean closed;
        public volatile boolean quiet = true;
        public volatile boolean working = true;
        public volatile HolderState state = HolderState.RUNNING;
        private final AtomicBoolean inUse = new AtomicBoolean();
        private volatile boolean cancelling;
        private volatile Condition condition = Condition.REUSABLE;

        Connection(Login login) {
            this.login = login;
        }

        public String node() {
            return login.node();
        }

        public String user() {
            return login.user();
        }

        /** A query that takes the given time, and returns the node that ran it. */
        public String query(Duration duration) throws Exception {
            if (killed) {
                condition = Condition.BROKEN;
                throw new Refused(Refusal.DOWN, "connection reset");
            }
            sleeper.sleep(duration);
            return node();
        }

        @Override
        public Connection lend() {
            if (!inUse.compareAndSet(false, true) || closed || cancelling || condition != Condition.REUSABLE) {
                violations.add("lent while held, closed, being cancelled or unclean");
            }
            try {
                fault.at(Step.LEND, this);
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
            return this;
        }

        @Override
        public void reclaim() throws Exception {
            try {
                fault.at(Step.RECLAIM, this);
            } catch (Exception e) {
                condition = Condition.SPENT;
                throw e;
            } finally {
                inUse.set(false);
            }
        }

        @Override
        public Condition condition() {
            return condition;
        }

        @Override
        public boolean isQuiet() {
            mayFail("isQuiet");
            return quiet;
        }

        @Override
        public HolderState holderState() {
            return state;
        }

        @Override
        public boolean isWorking() {
            return working;
        }

        @Override
        public void check(Duration timeout) throws Exception {
            checks.incrementAndGet();
            if (inUse.get() || closed) {
                violations.add("checked while held or closed");
            }
            fault.at(Step.CHECK, this);
            reach(killed || silent.contains(node()) ? node() : "", timeout);
            query(Duration.ZERO);
        }

        @Override
        public void upkeep() throws Exception {
            fault.at(Step.UPKEEP, this);
        }

        @Override
        public void cancel() throws Exception {
            cancelling = true;
            try {
                cancels.incrementAndGet();
                fault.at(Step.CANCEL, this);
            } finally {
                cancelling = false;
            }
        }

        @Override
        public void close() throws Exception {
            if (closed) {
                violations.add("closed twice");
            }
            closed = true;
            try {
                fault.at(Step.CLOSE, this);
            } finally {
                connections.remove(this);
                count(login, -1);
            }
        }
    }
}
