package dev.exclusivepool.internal.jdbc.handle;

import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * What a session's holder is doing, for those who ask from other threads. The holder's fields are plain, since whoever
 * reads them asks again. It only counts, because reading the clock would cost each statement more than all else that
 * the pool does for it. So "the last second" starts when a count is first seen.
 */
final class Activity {
    private static final long RECENT = TimeUnit.SECONDS.toNanos(1);
    private static final int LONGEST_KEPT = 4096;

    /** A statement has run in a transaction that is still open. */
    boolean inTransaction;

    boolean hasDriversObject;
    /** Why the connection stays with a holder who is not using it. */
    @Nullable
    String pinnedBy;

    private int executions;
    private boolean hasExecuted;
    private @Nullable String sql;

    // Guarded by this.
    private boolean seen;
    private int lastCount;
    private long since;

    /** Storing a reference in a long-lived object costs a memory fence, so the same text is not stored twice. */
    @SuppressWarnings({"ReferenceEquality", "StringEquality"})
    void executing(@Nullable String text) {
        if (sql != text) {
            sql = text;
        }
        executions++;
        hasExecuted = true;
    }

    void loanEnded() {
        inTransaction = false;
        hasDriversObject = false;
        hasExecuted = false;
        if (pinnedBy != null) {
            pinnedBy = null;
        }
        if (sql != null && sql.length() > LONGEST_KEPT) {
            sql = null;
        }
    }

    @Nullable
    String lastSql() {
        return hasExecuted ? sql : null;
    }

    /** {@code traffic}: a count of what the holder may have done through the driver's own objects. */
    synchronized boolean isRecent(int traffic, long now) {
        int count = executions + traffic;
        if (!seen || count != lastCount) {
            seen = true;
            lastCount = count;
            since = now;
        }
        return now - since < RECENT;
    }
}
