package dev.exclusivepool.internal.jdbc.net;

import dev.exclusivepool.Connector.SparePlaces;
import java.io.IOException;
import java.net.Socket;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Collects the sockets that a driver opens on this thread during one login, and gives them all one deadline. */
public final class Wire implements AutoCloseable {
    private static final ThreadLocal<Wire> CURRENT = new ThreadLocal<>();
    private static final Duration HANG_UP = Duration.ofMillis(250);
    private static final SparePlaces NO_PLACES = () -> null;

    private final List<WireSocket> sockets = new ArrayList<>();
    private final long deadline;
    private final long renewal;
    private final long lastDeadline;
    private final SparePlaces sparePlaces;

    private final int hosts;

    private Wire(Duration timeout, Duration longest, int hosts, SparePlaces sparePlaces) {
        this.hosts = hosts;
        this.sparePlaces = sparePlaces;
        this.deadline = System.nanoTime() + timeout.toNanos();
        this.renewal = longest.compareTo(timeout) > 0 ? timeout.toNanos() : 0;
        this.lastDeadline = System.nanoTime() + longest.toNanos();
    }

    /**
     * The timeout starts again at each answer of the server, until {@code longest} has passed.
     *
     * @param hosts how many the driver may try. Each gets a share of the time, so a silent one cannot take it all.
     */
    public static Wire watch(Duration timeout, Duration longest, int hosts, SparePlaces sparePlaces) {
        Wire wire = new Wire(timeout, longest, hosts, sparePlaces);
        CURRENT.set(wire);
        return wire;
    }

    /**
     * Runs an action that makes the driver open a short-lived connection, and waits for the server to let go of it.
     *
     * @return whether the server was heard
     */
    public static boolean during(Duration timeout, SqlAction action) throws SQLException {
        // An interrupt is often the very reason for a cancel.
        boolean interrupted = Thread.interrupted();
        try (Wire wire = watch(timeout, timeout, 1, NO_PLACES)) {
            action.run();
            return wire.sockets.stream().anyMatch(WireSocket::hasHeardServer);
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Those of the login that is under way on this thread. */
    static SparePlaces sparePlaces() {
        Wire wire = CURRENT.get();
        return wire == null ? NO_PLACES : wire.sparePlaces;
    }

    /** {@code sparePlaces}: where to count a socket that the driver opens of its own accord. */
    static Socket newSocket(SparePlaces sparePlaces) throws IOException {
        Wire wire = CURRENT.get();
        if (wire == null) {
            return new CancelSocket(sparePlaces);
        }
        // A driver that tries again, without TLS or at another host, must not have two sessions at once.
        wire.sockets.stream().filter(Socket::isClosed).forEach(given -> given.release(HANG_UP));
        long tried =
                wire.sockets.stream().map(socket -> socket.target).distinct().count();
        long now = System.nanoTime();
        WireSocket socket = new WireSocket(now + (wire.deadline - now) / Math.max(1, wire.hosts - tried));
        socket.renewOnAnswer(wire.renewal, wire.lastDeadline);
        wire.sockets.add(socket);
        return socket;
    }

    /** Gives the rest of the time to the socket that the driver settled on. Null if it did not ask for one. */
    public @Nullable WireSocket settle() {
        WireSocket open = sockets.stream()
                .filter(socket -> !socket.isClosed())
                .findFirst()
                .orElse(null);
        if (open != null) {
            open.extendTo(deadline);
        }
        return open;
    }

    /** Leaves the socket open, and to the caller. */
    public void detach(WireSocket socket) {
        sockets.remove(socket);
        socket.loggedIn();
    }

    @Override
    public void close() {
        CURRENT.remove();
        sockets.forEach(socket -> socket.release(HANG_UP));
    }

    public interface SqlAction {
        void run() throws SQLException;
    }
}
