package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Connector.Place;
import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.Link;
import dev.exclusivepool.internal.jdbc.db.ServerSession;
import dev.exclusivepool.internal.jdbc.net.Timeouts;
import dev.exclusivepool.internal.jdbc.net.Wire;
import dev.exclusivepool.internal.jdbc.net.WireSocket;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/** Stops what a session is running, and closes it so that the server has let go before its place is used again. */
final class Canceller {
    private static final Duration HANG_UP = Duration.ofSeconds(1);
    private static final Duration PROMPT_HANG_UP = Duration.ofMillis(20);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(30);

    private final JdbcSession session;
    private final Link link;
    private final Connection connection;
    private final Dialect dialect;
    private final @Nullable WireSocket socket;
    private final AtomicInteger holderCancels = new AtomicInteger();
    private final ReentrantLock cancelling = new ReentrantLock();

    /** Guarded by {@link #cancelling}. */
    private boolean cancelSent;

    /** Whether the server was heard at the latest cancel. */
    private volatile boolean serverAnswers;

    Canceller(JdbcSession session, Link link, Dialect dialect) {
        this.session = session;
        this.link = link;
        this.connection = dialect.connection;
        this.dialect = dialect;
        this.socket = link.socket();
    }

    void cancel() {
        try {
            if (isBusy()) {
                cancelOnServer(session.running);
            }
        } catch (SQLException | RuntimeException e) {
            session.log("could not be cancelled on the server", e);
        }
    }

    /** Statement.cancel(), which any thread may call. */
    void cancelForHolder(Loan loan, Statement statement) throws SQLException {
        session.tenancy.beforeCancel();
        // Counted before the loan is looked at, and the other way round on return: one of the two sees the other.
        holderCancels.incrementAndGet();
        try {
            if (loan.hasEnded()) {
                throw loan.refusal();
            }
            if (!dialect.cancelLogsIn()) {
                statement.cancel();
            } else if (isBusy()) {
                cancelOnServer(statement);
            }
        } finally {
            holderCancels.decrementAndGet();
        }
    }

    boolean isBeingCancelledByHolder() {
        return holderCancels.get() != 0;
    }

    /** Whether the server may be running something for this connection. */
    private boolean isBusy() {
        return session.running != null
                || session.isHalted()
                || (socket != null && socket.isUnanswered())
                || dialect.openTransfer() != null;
    }

    /** Cancelling takes a second connection, which needs a spare place or else takes this one's. */
    private void cancelOnServer(@Nullable Statement statement) throws SQLException {
        serverAnswers = false;
        if (socket == null) {
            dialect.cancel(statement);
            serverAnswers = true;
            return;
        }
        cancelling.lock();
        try (Place place = link.login().sparePlaces().tryReserve()) {
            // A login names the session by a number, which a restarted server gives to someone else.
            if (socket.hasHungUp() && (cancelSent || dialect.cancelLogsIn())) {
                return;
            }
            if (place == null) {
                session.refuseWork();
                socket.close();
            }
            cancelSent = session.isCancelled();
            try {
                serverAnswers = Wire.during(Timeouts.CANCEL, () -> dialect.cancel(statement));
            } finally {
                if (session.isCancelled()) {
                    // This also frees a holder whose server hears no cancel.
                    socket.awaitHangUp(HANG_UP);
                }
            }
        } finally {
            cancelling.unlock();
        }
    }

    /** {@code failedCheck}: the server did not answer the pool's own question, so there is nothing to wait for. */
    void close(boolean failedCheck) {
        boolean busy = isBusy() && !failedCheck;
        session.refuseWork();
        try {
            if (busy) {
                // A server may not notice that its client has gone until the query ends.
                cancel();
                awaitEndOnServer();
            }
            if (socket != null) {
                socket.limit(HANG_UP);
                if (busy) {
                    socket.close();
                }
            } else {
                attempt(busy ? () -> connection.abort(Runnable::run) : this::rollBack);
            }
            attempt(connection::close);
        } finally {
            if (socket != null) {
                socket.release(failedCheck ? PROMPT_HANG_UP : HANG_UP);
            }
        }
    }

    /** Some drivers commit on close. */
    private void rollBack() throws SQLException {
        session.limit(HANG_UP);
        if (!connection.getAutoCommit()) {
            connection.rollback();
        }
    }

    /** SQL can catch a cancel and go on. Such a session keeps its place for as long as its server answers and has it. */
    private void awaitEndOnServer() {
        ServerSession onServer = session.onServer;
        if (onServer == null || !onServer.canBeEnded()) {
            return;
        }
        boolean mayLogIn = true;
        Duration pause = HANG_UP;
        while (serverAnswers && !Thread.currentThread().isInterrupted() && !endsWithin(pause)) {
            pause = pause.compareTo(LONGEST_PAUSE) < 0 ? pause.multipliedBy(2) : pause;
            if (!mayLogIn) {
                cancel();
                continue;
            }
            // Without a spare place, the second connection takes that of this one, which has been closed.
            try (Place ignored = link.login().sparePlaces().tryReserve()) {
                if (!onServer.end()) {
                    return;
                }
            } catch (SQLException | RuntimeException e) {
                session.log("could not be ended on the server", e);
                Refusal refusal = dialect.database.refusalOf(e);
                serverAnswers = refusal != Refusal.DOWN;
                // More attempts with a password that has changed could lock the account.
                mayLogIn = refusal != Refusal.REJECTED;
            }
        }
    }

    /** Without the pool's socket, the only sign is that the holder's call returns. */
    private boolean endsWithin(Duration patience) {
        if (socket != null) {
            socket.awaitHangUp(patience);
            return socket.hasHungUp();
        }
        long end = System.nanoTime() + patience.toNanos();
        while (session.running != null && end - System.nanoTime() > 0) {
            LockSupport.parkNanos(PROMPT_HANG_UP.toNanos());
        }
        return session.running == null;
    }

    /** Stops the driver from sending or waiting, since it may have been halfway through a message. */
    void cutOff() {
        if (socket != null) {
            socket.close();
        } else {
            attempt(() -> connection.abort(Runnable::run));
        }
    }

    private void attempt(Wire.SqlAction step) {
        try {
            step.run();
        } catch (SQLException | RuntimeException | AbstractMethodError e) {
            session.log("did not close cleanly", e);
        }
    }
}
