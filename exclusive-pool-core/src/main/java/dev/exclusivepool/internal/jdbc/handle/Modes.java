package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.session.Defaults;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The modes that a real connection has. They stay as one holder left them, since the next mostly wants the same, and
 * each change can cost a round trip.
 */
final class Modes {
    /** What a holder has asked for; null for what a fresh connection has. */
    record Wanted(
            boolean autoCommit,
            @Nullable Boolean readOnly,
            @Nullable Integer isolation) {
        Wanted withAutoCommit(boolean on) {
            return new Wanted(on, readOnly, isolation);
        }

        Wanted withReadOnly(boolean on) {
            return new Wanted(autoCommit, on, isolation);
        }

        Wanted withIsolation(int level) {
            return new Wanted(autoCommit, readOnly, level);
        }
    }

    /** After a setter that failed. */
    private static final Object UNKNOWN = new Object();

    private final Connection connection;
    private final Defaults defaults;
    // Null while as at the login.
    private @Nullable Object readOnly;
    private @Nullable Object isolation;

    Modes(Connection connection, Defaults defaults) {
        this.connection = connection;
        this.defaults = defaults;
    }

    /** Sends what differs. No transaction may be open. */
    void reconcile(Wanted wanted) throws SQLException {
        reconcile(Setting.READ_ONLY, wanted.readOnly());
        reconcile(Setting.ISOLATION, wanted.isolation());
        if (connection.getAutoCommit() != wanted.autoCommit()) {
            connection.setAutoCommit(wanted.autoCommit());
        }
    }

    void reconcile(Setting mode, @Nullable Object wanted) throws SQLException {
        if (!Objects.equals(changed(mode), wanted == null || defaults.isDefault(mode, wanted) ? null : wanted)) {
            set(mode, wanted == null ? defaults.get(mode) : wanted);
        }
    }

    void set(Setting mode, Object value) throws SQLException {
        note(mode, UNKNOWN);
        mode.write(connection, value);
        note(mode, defaults.isDefault(mode, value) ? null : value);
    }

    /** Without asking the driver, which may ask the server. False if it is not known. */
    boolean is(Setting mode, Object value) {
        return changed(mode) == null ? defaults.isDefault(mode, value) : value.equals(changed(mode));
    }

    /** Whether the mode may be left to the next holder, who might want it as it was at the login. */
    boolean mayStay(Setting mode) {
        return changed(mode) == null || (defaults.has(mode) && !UNKNOWN.equals(changed(mode)));
    }

    boolean isChanged(Setting mode) {
        return changed(mode) != null;
    }

    /** The bits of the modes that differ from the login's, for a caller who puts them back. */
    int handOver() {
        int bits = (readOnly == null ? 0 : Setting.READ_ONLY.bit) | (isolation == null ? 0 : Setting.ISOLATION.bit);
        readOnly = null;
        isolation = null;
        return bits;
    }

    private @Nullable Object changed(Setting mode) {
        return mode == Setting.READ_ONLY ? readOnly : isolation;
    }

    private void note(Setting mode, @Nullable Object value) {
        if (mode == Setting.READ_ONLY) {
            readOnly = value;
        } else {
            isolation = value;
        }
    }
}
