package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.db.Setting;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * What a {@link Handle} holds between {@code getConnection()} and {@code close()}: the modes that it wants, and at most
 * one {@link Loan} of a real connection.
 *
 * <p>A call that needs the driver takes a loan, and has the connection's modes brought in line. After each call, and when
 * a statement closes, the loan goes back unless something keeps it. A task's handle has one loan for life.
 *
 * <p>Every call that can make the connection send runs under the lock, so no loan goes back under another thread of its
 * holder. A {@code close()} that finds the lock taken has the connection cancelled and closed: a {@code commit()} on its
 * way to the driver would otherwise commit the next holder's work.
 */
abstract class Holding {
    @FunctionalInterface
    interface Call<T extends @Nullable Object> {
        T on(Loan loan) throws SQLException;
    }

    @FunctionalInterface
    interface Step {
        void on(Loan loan) throws SQLException;
    }

    final ReentrantLock lock = new ReentrantLock();
    /** Null for a task. */
    private final @Nullable Borrower borrower;

    // Each is set before the other is looked at, so a close and a borrow that race cannot both miss.
    private volatile @Nullable Loan loan;
    private volatile boolean closed;

    /** Whether a statement has run on a loan that has gone back. */
    boolean hasRunElsewhere;

    private Modes.Wanted wanted;
    /** The latest call of each other setter, to repeat after a move between a standby and the primary. */
    private @Nullable Map<Object, Step> settings;

    Holding(@Nullable Borrower borrower, boolean autoCommit) {
        this.borrower = borrower;
        this.wanted = new Modes.Wanted(autoCommit, null, null);
    }

    abstract Handle handle();

    static Call<Boolean> step(Step step) {
        return loan -> {
            step.on(loan);
            return true;
        };
    }

    final @Nullable Loan loan() {
        return loan;
    }

    final Modes.Wanted wanted() {
        return wanted;
    }

    final Route route() {
        return borrower != null ? borrower.route() : Objects.requireNonNull(loan).route;
    }

    final boolean hasClosed() {
        return closed;
    }

    final void requireOpen() throws SQLException {
        if (closed) {
            throw closed();
        }
    }

    static SQLException closed() {
        return new SQLNonTransientConnectionException(
                "The connection is closed: it has gone back to the pool, with all that came from it", "08003");
    }

    /** Whether the caller's route is the very one that the transaction began under. If none has begun, one does now. */
    final boolean isOnCallersRoute() throws SQLException {
        lock.lock();
        try {
            return borrower != null && borrower.isOnCallersRoute();
        } finally {
            lock.unlock();
        }
    }

    /** Keeps later transactions from following another route, while the holder has data that it read under this one. */
    public final void keepRoute(boolean keep) {
        if (borrower != null) {
            borrower.keepRoute(keep, wanted.autoCommit());
        }
    }

    final Lender lender() {
        return Objects.requireNonNull(borrower).lender;
    }

    /** Runs a call of the holder's, on a loan that is taken if need be. */
    final <T extends @Nullable Object> T use(Call<T> call) throws SQLException {
        lock.lock();
        try {
            return take().run(call);
        } finally {
            settleAndUnlock();
        }
    }

    /** For a call that leaves nothing behind. A loan that is taken for it alone goes back, even with auto-commit off. */
    final <T extends @Nullable Object> T ask(Call<T> question) throws SQLException {
        lock.lock();
        boolean forThisAlone = loan == null;
        try {
            return take().run(question);
        } finally {
            try {
                if (forThisAlone && settings == null) {
                    giveBack();
                }
            } finally {
                settleAndUnlock();
            }
        }
    }

    /** For a question that every fresh connection of this route answers alike, so that the pool may know the answer. */
    final <T extends @Nullable Object> T constant(Object name, Call<T> question) throws SQLException {
        requireOpen();
        return borrower == null || settings != null || driverKnowsModes()
                ? ask(question)
                : borrower.remembered(name, () -> ask(question));
    }

    final <T> @Nullable T ifLent(Call<? extends @Nullable T> call) throws SQLException {
        lock.lock();
        try {
            requireOpen();
            Loan held = loan;
            return held == null ? null : held.peek(call);
        } finally {
            settleAndUnlock();
        }
    }

    /** Whether only the driver can tell what a mode is, or what a change of it does. */
    final boolean driverKnowsModes() {
        Loan held = loan;
        return held != null
                && (borrower == null || !borrower.lender.lendsMeanwhile || held.isBusy() || held.isOpaque());
    }

    /** Changes a mode. Where nothing can depend on the moment, the driver hears of it before the next statement. */
    final void want(UnaryOperator<Modes.Wanted> change, boolean isValid, Step setter) throws SQLException {
        lock.lock();
        try {
            Modes.Wanted next = change.apply(wanted);
            requireOpen();
            if (borrower != null) {
                borrower.modesChange(wanted, next);
                leaveIfMisplaced(next, false);
            }
            if (driverKnowsModes() || !isValid || borrower == null || !borrower.lender.defersModes) {
                ask(step(held -> {
                    setter.on(held);
                    held.assume(next);
                }));
            }
            wanted = next;
        } finally {
            settleAndUnlock();
        }
    }

    /** Changes any other setting at once, so that the driver's refusal comes from the setter. */
    final void change(Setting setting, Object part, Step setter) throws SQLException {
        Step noted = loan -> {
            loan.changedSettings |= setting.bit;
            setter.on(loan);
        };
        use(step(loan -> {
            noted.on(loan);
            settings = settings == null ? new LinkedHashMap<>() : settings;
            settings.remove(List.of(setting, part));
            settings.put(List.of(setting, part), noted);
        }));
    }

    /** An empty transaction needs no connection. In auto-commit mode there is none, and the driver says so its way. */
    final void endTransaction(Step end) throws SQLException {
        lock.lock();
        try {
            requireOpen();
            Loan held = loan;
            if (held != null && (held.isBusy() || driverKnowsModes())) {
                held.run(step(end));
            } else if (wanted.autoCommit()) {
                ask(step(end));
            }
            if (borrower != null && !wanted.autoCommit()) {
                borrower.transactionEnded();
            }
        } finally {
            settleAndUnlock();
        }
    }

    private Loan take() throws SQLException {
        requireOpen();
        if (borrower != null) {
            borrower.beforeUse();
            leaveIfMisplaced(wanted, true);
        }
        Loan held = loan;
        if (held == null) {
            return begin(Objects.requireNonNull(borrower).borrow(handle(), wanted));
        }
        held.reconcile(wanted);
        return held;
    }

    /** Makes a new loan what the holder believes it has, or gives it back. */
    final Loan begin(Loan fresh) throws SQLException {
        loan = fresh;
        try {
            requireOpen();
            fresh.begin(wanted);
            if (settings != null) {
                for (Step setter : settings.values()) {
                    fresh.run(step(setter));
                }
            }
            return fresh;
        } catch (SQLException | RuntimeException | Error e) {
            if (borrower != null) {
                giveBack();
            }
            throw e;
        }
    }

    private void leaveIfMisplaced(Modes.Wanted modes, boolean isUse) throws SQLException {
        Loan held = loan;
        if (held != null
                && lock.getHoldCount() == 1
                && Objects.requireNonNull(borrower).mustMove(held, modes, isUse)) {
            giveBack();
        }
    }

    /** Lets the connection serve others, if nothing keeps it. */
    final void settleAndUnlock() {
        try {
            Loan held = loan;
            if (held != null && borrower != null && lock.getHoldCount() == 1 && borrower.lender.mayLend(held)) {
                giveBack();
            }
        } finally {
            lock.unlock();
        }
    }

    private void giveBack() {
        Loan held = loan;
        if (held != null && held.end()) {
            loan = null;
            hasRunElsewhere |= held.hasRun;
            held.giveBack();
        }
    }

    /** Takes a loan before any call needs one. */
    final void open() throws SQLException {
        lock.lock();
        try {
            take();

        } finally {
            lock.unlock();
        }
    }

    public final void close() {
        if (borrower == null || closed) {
            return;
        }
        if (!lock.tryLock()) {
            abandon(Runnable::run);
            return;
        }
        try {
            markClosed();
            giveBack();
        } finally {
            lock.unlock();
        }
    }

    final void markClosed() {
        closed = true;
        if (borrower != null) {
            borrower.close();
        }
    }

    /** Closes while a call may be running. */
    final void abandon(Executor executor) {
        markClosed();
        Loan held = loan;
        if (held != null && held.end()) {
            held.abandon(executor);
        }
    }
}
