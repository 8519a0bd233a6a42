package dev.exclusivepool.internal.jdbc.session;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BINDS_TYPES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DEFINES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.NEEDS_REPORT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TEMPORARY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNDOABLE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNREAD;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;

import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.session.SessionSetup.Reset;
import dev.exclusivepool.internal.jdbc.sql.Catalog;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Follows what each holder's SQL does to one connection's session, and undoes it.
 *
 * <p>A loan calls {@link #effectsOf}, {@link #beforeExecution} and {@link #executed} for each statement. Its return
 * calls {@link #endLoan}, and {@link #restore} if there is anything to do. One thread uses it at a time.
 */
public final class SessionState {
    /** Whoever keeps something in the session from one loan to the next. */
    public interface Resident {
        /** Takes it out, because the session is about to be compared with a fresh one. */
        void leave() throws SQLException;

        /** Hears that it may be gone. */
        void forget();
    }

    private final Dialect dialect;
    private final Connection connection;
    private final SessionSetup setup;
    private final Defaults defaults;
    private final CatalogWatch watch;
    private final LastKeys keys;
    private final Runnable requestUpkeep;
    private final Runnable requestRefresh;
    /** The effects that spoil what the initial script has set up, besides those that spoil any session. */
    private final int spoilsScript;

    private final boolean mayBindTypes;

    /** The one that judged the holder's SQL. */
    private @Nullable Catalog judge;
    /** The effects of all that the holder has run. */
    private int ran;
    /** The effects of the statement that is running, or has failed. */
    private int running;

    /** The judge of the last loan, if {@link #upkeep} has yet to confirm it. */
    private @Nullable Catalog unconfirmed;

    /** The judge of the last loan, if that may have reached a routine that binds types and that the judge missed. */
    private @Nullable Catalog suspect;
    /** The judge of the latest SQL, in any loan. */
    private @Nullable Catalog formerJudge;
    /** Whether the last loan ran code that the pool could not follow. */
    private boolean ranUnseen;
    /** Whether a routine may have kept one tenant's types, which only the end of the session undoes. */
    private boolean bound;

    private boolean refreshesAtReturn;
    private boolean unwrapped;
    /** The effects that wait to be undone. */
    private int left;
    /** The bits of the settings that wait for {@link #upkeep}, or -1 if nothing does. */
    private int putOff = -1;

    /** Sets up a connection that has just logged in, and leaves it in auto-commit mode. */
    public SessionState(Dialects dialects, Dialect dialect, SessionSetup setup, Login login, List<String> tenantsPath)
            throws SQLException {
        this.mayBindTypes = dialect.serveTenants(tenantsPath);
        this.dialect = dialect;
        this.connection = dialect.connection;
        this.setup = setup;
        this.requestUpkeep = login.requestUpkeep();
        this.requestRefresh = dialect.comparesSessions() ? () -> refreshesAtReturn = true : requestUpkeep;
        this.watch = dialects.watchOf(dialect, login.node(), login.credentials().userId());
        setup.apply(dialect);
        dialect.ready(!setup.scripts().isEmpty());
        this.defaults = new Defaults(dialect, dialects.database());
        int scripted = 0;
        for (String script : setup.scripts()) {
            scripted |= watch.catalog().judge(script).effects();
        }
        boolean temporary = (scripted & TEMPORARY) != 0 || dialect.startsWithTemporaryTables();
        boolean locks = dialect.syntax == Syntax.MYSQL && (scripted & UNDOABLE) != 0;
        // SQL that ends a transaction does not show what it wrote, and MariaDB's definitions end one.
        this.spoilsScript =
                (temporary ? WRITES | MAY_WRITE | DRAWS_KEY | Effects.ENDS : 0) | (locks ? UNDOABLE | UNREAD : 0);
        this.keys = new LastKeys(
                dialect, dialects.keyHabits, setup.reset() == Reset.ALWAYS && dialect.syntax != Syntax.MYSQL);
        var unused = keys.afterLoan(scripted & DRAWS_KEY);
        if (!dialect.canReset()) {
            // Without the catalog its first return would be its last.
            watch.refresh(dialect);
        }
    }

    public Defaults defaults() {
        return defaults;
    }

    @SuppressWarnings("ReferenceEquality")
    public int effectsOf(String sql) {
        Catalog catalog = watch.catalog();
        if (catalog != judge) {
            ran |= judge == null ? 0 : DOUBT;
            judge = catalog;
            if (catalog != formerJudge) {
                // Earlier SQL may have reached a routine that was not yet known for what it is.
                bound |= formerJudge != null && !formerJudge.binding.containsAll(catalog.binding);
                formerJudge = catalog;
            }
        }
        Catalog.Verdict verdict = catalog.judge(sql);
        if (verdict.shape() != 0) {
            keys.expect(verdict.shape());
        }
        return verdict.effects();
    }

    /** What a statement may do besides its {@link #effectsOf} while the catalog is unread: any view may call any code. */
    public int unseenEffects() {
        return judge != null && !judge.isKnown() ? MAY_WRITE : 0;
    }

    /** {@code marks}: the effects of what the holder has done so far, also by other ways than SQL. */
    public void beforeExecution(int effects, int marks) throws SQLException {
        if ((effects & LastKeys.EFFECTS) != 0 && setup.reset() != Reset.NEVER) {
            keys.beforeExecution(effects, (marks & DRAWS_KEY) != 0);
        }
        if ((effects & ~ran & UNREAD) != 0 && setup.reset() == Reset.AUTO) {
            dialect.beforeUnreadCode((effects & LOOKS_BACK) == 0);
        }
        if ((effects & DEFINES) != 0) {
            watch.noteDefinition();
        }
        ran |= effects | ofFailure();
        running = effects;
    }

    /** The server reports nothing of a statement that fails. */
    private int ofFailure() {
        return (running & NEEDS_REPORT) == 0 ? 0 : DOUBT;
    }

    /** Called when that statement has succeeded. Says whether the server reported a change of the session. */
    public boolean executed(Statement statement) throws SQLException {
        int reported = dialect.reportedEffects(running, statement);
        ran |= reported;
        if ((running & (DEFINES | Effects.DROPS | Effects.ENDS)) != 0) {
            transactionEnded();
        }
        running = 0;
        return reported != 0;
    }

    public void transactionEnded() {
        if ((ran & DEFINES) != 0) {
            watch.noteDefinition();
        }
        if ((ran & Effects.DROPS) != 0) {
            watch.noteDrop();
        }
    }

    /** Grows when DDL for this database passes through any of the pool's connections, and when it may have committed. */
    public long ddlCount() {
        return watch.ddlCount();
    }

    /** Says whether the loan has left something for {@link #restore}, apart from JDBC's settings. It sends nothing. */
    public boolean endLoan(int marks, boolean hadDriversObject) {
        transactionEnded();
        int effects = ran | (marks & (DOUBT | CHANGES | DRAWS_KEY | WRITES)) | ofFailure();
        boolean trusted = judge == null || watch.vouchesFor(judge, requestRefresh);
        if (mayBindTypes) {
            noteBinding(effects | (hadDriversObject ? DOUBT : 0), trusted);
        }
        if (!trusted) {
            effects |= DRAWS_KEY;
            if (dialect.canReset() || dialect.comparesSessions()) {
                effects |= DOUBT;
            } else if (setup.reset() == Reset.AUTO) {
                // Asking whether the catalog still holds is cheaper than a login.
                unconfirmed = judge;
                requestUpkeep.run();
            }
        }
        effects |= (hadDriversObject ? DOUBT : 0) | ((effects & spoilsScript) != 0 ? CHANGES : 0);
        effects |= keys.afterLoan(effects) ? CHANGES : 0;
        unwrapped |= hadDriversObject;
        left |= switch (setup.reset()) {
            case AUTO -> effects & (DOUBT | CHANGES | TEMPORARY | UNDOABLE | UNREAD);
            case ALWAYS -> CHANGES | (effects & TEMPORARY);
            case NEVER -> 0;
        };
        judge = null;
        ran = 0;
        running = 0;
        return left != 0 || refreshesAtReturn || bound || suspect != null;
    }

    private void noteBinding(int effects, boolean trusted) {
        bound |= (effects & BINDS_TYPES) != 0;
        // A plain SET is in doubt too, but only code that cannot be read may also draw a key.
        ranUnseen = (effects & DOUBT) != 0 && (effects & DRAWS_KEY) != 0;
        Catalog used = judge == null ? watch.catalog() : judge;
        boolean mayHaveMissed = judge == null || (effects & Effects.GUESSED) != 0 || !used.binding.isEmpty();
        suspect = !trusted || (ranUnseen && mayHaveMissed) ? used : null;
    }

    /**
     * Called with no transaction open. Says whether the session is as good as new, or will be before its next loan.
     *
     * @param changedSettings the bits of each {@link Setting} that differs from its default
     */
    public boolean restore(int changedSettings, Resident resident) throws SQLException {
        if (suspect != null && !bound) {
            setAutoCommit(true);
            if (dialect.hasBindingRoutines()) {
                bound = ranUnseen;
                unconfirmed = suspect;
            }
        }
        suspect = null;
        if (bound && !watch.isDue()) {
            return false;
        }
        if (bound || (mayBindTypes && unconfirmed != null)) {
            // The catalog is read before the connection closes, or it might never be.
            requestUpkeep.run();
        }
        if (dialect.isBehindPooler()
                && (left != 0 || unwrapped || (changedSettings & ~Setting.NETWORK_TIMEOUT.bit) != 0)) {
            // The pooler may have no server session free, and the holder should not wait for one.
            putOff = Math.max(putOff, 0) | changedSettings;
            requestUpkeep.run();
            setAutoCommit(setup.autoCommit());
            return true;
        }
        if (refreshesAtReturn) {
            refreshesAtReturn = false;
            return upkeep(changedSettings, resident);
        }
        return restoreNow(changedSettings, resident);
    }

    /** Does what was left for a time when nobody holds the connection, and says whether that may be lent again. */
    public boolean upkeep(int changedSettings, Resident resident) throws SQLException {
        int last = changedSettings;
        if (putOff >= 0) {
            last |= putOff & Setting.NETWORK_TIMEOUT.bit;
            int settings = putOff & ~Setting.NETWORK_TIMEOUT.bit;
            putOff = -1;
            if (!restoreNow(settings, resident)) {
                return false;
            }
        }
        if (watch.isDue()) {
            setAutoCommit(true);
            if (dialect.syntax == Syntax.MYSQL) {
                // A tenant's role would show other definitions.
                resident.leave();
            }
            watch.refresh(dialect);
        }
        Catalog used = unconfirmed;
        unconfirmed = null;
        return !bound && (used == null || watch.vouchesFor(used, () -> {})) && restoreNow(last, resident);
    }

    private boolean restoreNow(int changedSettings, Resident resident) throws SQLException {
        // The timeout that bounds this work is put back last.
        int last = changedSettings & Setting.NETWORK_TIMEOUT.bit;
        int settings = changedSettings & ~last;
        if (unwrapped) {
            dialect.restoreDriver();
        }
        if (left != 0 || settings != 0 || unwrapped) {
            // Otherwise the commands below would begin a transaction, and be undone with it.
            setAutoCommit(true);
        }
        int effects = undoCheaply(left);
        boolean doubtful = (effects & (DOUBT | CHANGES)) != 0;
        if (doubtful && dialect.canReset()) {
            resident.forget();
            // The driver would go on believing in a read-only mode that the reset takes from the server.
            connection.setReadOnly(false);
            if (!dialect.reset(effects, unwrapped)) {
                return false;
            }
            keys.afterReset();
            setup.apply(dialect);
            settings &= ~(Setting.ISOLATION.bit | Setting.CATALOG.bit | Setting.SCHEMA.bit | Setting.READ_ONLY.bit);
            settings |=
                    Setting.CLIENT_INFO.bit | (defaults.isDefault(Setting.READ_ONLY, true) ? Setting.READ_ONLY.bit : 0);
            last |= Setting.NETWORK_TIMEOUT.bit;
            doubtful = false;
        } else if ((effects & CHANGES) != 0) {
            return false;
        } else if (doubtful) {
            resident.leave();
        }
        if (unwrapped) {
            int found = defaults.findChanged();
            last |= found & Setting.NETWORK_TIMEOUT.bit;
            settings |= found & ~last;
        }
        if (unwrapped || (settings & (Setting.SCHEMA.bit | Setting.CATALOG.bit)) != 0) {
            resident.forget();
        }
        if (!defaults.restore(settings) || (doubtful && !dialect.survivesDoubt())) {
            return false;
        }
        left = 0;
        unwrapped = false;
        setAutoCommit(setup.autoCommit());
        connection.clearWarnings();
        return defaults.restore(last);
    }

    /** Settles what needs no reset, and returns the effects that remain. */
    private int undoCheaply(int effects) throws SQLException {
        if ((effects & CHANGES) != 0 || ((effects & DOUBT) != 0 && dialect.canReset())) {
            return effects;
        }
        if ((effects & UNREAD) != 0) {
            if (!dialect.settleUnreadCode()) {
                return effects | CHANGES;
            }
            keys.cleared();
            return effects;
        }
        return (effects & UNDOABLE) == 0 || dialect.undo() ? effects : effects | CHANGES;
    }

    private void setAutoCommit(boolean wanted) throws SQLException {
        if (connection.getAutoCommit() != wanted) {
            connection.setAutoCommit(wanted);
        }
    }
}
