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
import dev.exclusivepool.internal.jdbc.sql.SqlLexer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Follows what each holder's SQL does to one connection's session, and undoes it.
 *
 * <p>A loan calls {@link #beginLoan}, and then {@link #effectsOf}, {@link #beforeExecution} and {@link #executed} for
 * each statement. Its return calls {@link #endLoan}, and {@link #restore} if there is anything to do. One thread uses
 * it at a time.
 *
 * <p>SQL is judged by the catalog's latest generation, which may lack a trigger that was made a second ago. So when a
 * newer generation appears, a session that ran SQL under the older one is reset once.
 */
public final class SessionState {
    /** Only code that cannot be read has both: a plain SET is in doubt too, but generates no key. */
    private static final int UNKNOWN_CODE = DOUBT | DRAWS_KEY;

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
    private final boolean sharedLogin;

    /** The catalog that judged the latest SQL, in any loan. */
    private @Nullable Catalog generation;
    /** Whether SQL has run since the last reset. */
    private boolean used;

    private boolean loanHasSql;
    /** The effects of all that the holder has run. */
    private int ran;
    /** Of the part of it that has succeeded. */
    private int succeeded;
    /** The effects of the statement that is running, or has failed. */
    private int running;

    /** Whether it is this connection's turn to read the catalog. */
    private boolean refreshes;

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
        this.sharedLogin = login.shared();
        this.requestUpkeep = login.requestUpkeep();
        this.requestRefresh = () -> {
            refreshes = true;
            if (!dialect.comparesSessions()) {
                requestUpkeep.run();
            }
        };
        this.watch = dialects.watchOf(dialect, login.node(), login.credentials().userId());
        int scripted = 0;
        for (String script : setup.scripts()) {
            scripted |= watch.catalog().judge(script).effects();
            for (String statement : SqlLexer.statements(script, dialect.syntax)) {
                if ((watch.catalog().judge(statement).effects() & CHANGES) != 0) {
                    dialect.checkLasting(statement);
                }
            }
        }
        setup.apply(dialect);
        dialect.ready(
                !setup.scripts().isEmpty() || !setup.settings().isEmpty(),
                !setup.scripts().isEmpty());
        dialect.notices().forEach(dialects::logOnce);
        this.defaults = new Defaults(dialect);
        this.spoilsScript = dialect.spoilersOf(scripted);
        this.keys = new LastKeys(dialect, setup.reset() == Reset.ALWAYS);
        keys.noteLeft(scripted & DRAWS_KEY);
        if (!dialect.canReset()) {
            // Without the catalog its first return would be its last.
            watch.refresh(dialect);
        }
    }

    public CatalogWatch watch() {
        return watch;
    }

    public Defaults defaults() {
        return defaults;
    }

    /** Says whether {@link #restoreNow} must come before the loan, which is rare. It sends nothing. */
    public boolean beginLoan(@Nullable String user) {
        leave(followCatalog());
        if (keys.beginLoan(sharedLogin ? user : null)) {
            leave(CHANGES);
        }
        return left != 0;
    }

    /** Whether a newer catalog may call for more than a reset, so that {@link #beginLoan} could end the session. */
    @SuppressWarnings("ReferenceEquality")
    public boolean isOutdated() {
        return generation != null && generation != watch.catalog() && (mayBindTypes || !dialect.canReset());
    }

    /** Moves on to the latest generation, and returns what earlier SQL may have done that the former did not show. */
    @SuppressWarnings("ReferenceEquality")
    private int followCatalog() {
        Catalog former = generation;
        Catalog latest = watch.catalog();
        if (former == null || former == latest) {
            return 0;
        }
        generation = latest;
        return (used ? DOUBT : 0) | (former.binding.containsAll(latest.binding) ? 0 : BINDS_TYPES);
    }

    public int effectsOf(String sql) {
        ran |= followCatalog();
        if (generation == null) {
            generation = watch.catalog();
        }
        used = true;
        loanHasSql = true;
        int effects = generation.judge(sql).effects();
        // The table may be newer than the catalog. Earlier keys are then cleared first, in case it generates none.
        boolean guess =
                (effects & WRITES) != 0 && ((effects & DRAWS_KEY) == 0 || !generation.isKnown()) && !isTrusted();
        return guess ? effects | DRAWS_KEY | Effects.MAY_RECALL : effects;
    }

    /** Whether the loan's SQL did no more than its judged effects say. */
    private boolean isTrusted() {
        return !loanHasSql || generation == null || watch.vouchesFor(generation, requestRefresh);
    }

    /** What a statement may do besides its {@link #effectsOf} while the catalog is unread: any view may call any code. */
    public int unseenEffects() {
        return generation != null && !generation.isKnown() ? MAY_WRITE : 0;
    }

    /** Why the holder may depend on this very session, or null if it cannot. It sends nothing. */
    public @Nullable String pinnedBy() {
        int effects = ran | ofFailure();
        if ((effects & (CHANGES | TEMPORARY | UNDOABLE | BINDS_TYPES | Effects.STAYS | spoilsScript)) != 0) {
            return "session-state";
        }
        if ((effects & (DOUBT | UNREAD)) != 0 || !dialect.syntax.hasCatalog() || !isTrusted()) {
            return "unknown-sql";
        }
        return (effects & DRAWS_KEY) != 0 ? "last-key" : dialect.pinnedBy();
    }

    /** Whether the loan has run nothing but reads that the catalog shows to be harmless. It sends nothing. */
    public boolean isPlainRead() {
        return ran == 0 && dialect.syntax.hasCatalog() && isTrusted();
    }

    /** Called before the holder gets one of the driver's objects, through which it may generate keys or ask for them. */
    public void beforeUnwrap() throws SQLException {
        if (setup.reset() != Reset.NEVER) {
            keys.beforeExecution(DRAWS_KEY, true);
        }
    }

    /** {@code marks}: the effects of what the holder has done so far, also by other ways than SQL. */
    public void beforeExecution(int effects, int marks) throws SQLException {
        if (setup.reset() != Reset.NEVER) {
            // A statement that has failed does not count.
            boolean mayHaveKey = ((succeeded | (marks & ~ran)) & DRAWS_KEY) != 0 && !keys.areForeign();
            dialect.checkQuestion(effects, mayHaveKey);
            keys.beforeExecution(effects, mayHaveKey);
        }
        if ((effects & ~ran & UNREAD) != 0 && setup.reset() == Reset.AUTO) {
            dialect.beforeUnreadCode((effects & LOOKS_BACK) == 0);
        }
        if ((effects & DEFINES) != 0) {
            watch.noteDefinition();
        }
        ran |= effects | ofFailure();
        running = effects;
        dialect.executing();
    }

    /** The server reports nothing of a statement that fails. */
    private int ofFailure() {
        return (running & NEEDS_REPORT) == 0 ? 0 : DOUBT;
    }

    /** Called when that statement has succeeded. Says whether the server reported a change of the session. */
    public boolean executed(Statement statement) throws SQLException {
        int reported = dialect.reportedEffects(running, statement);
        ran |= reported;
        succeeded |= running;
        if ((running & (DEFINES | Effects.DROPS | Effects.ENDS)) != 0) {
            transactionEnded();
        }
        running = 0;
        return reported != 0;
    }

    public boolean hasDefined() {
        return (ran & DEFINES) != 0;
    }

    public void transactionEnded() {
        if ((ran & DEFINES) != 0) {
            watch.noteDefinition();
        }
        if ((ran & Effects.DROPS) != 0) {
            watch.noteDrop();
        }
    }

    /** Says whether the loan has left something for {@link #restore}, apart from JDBC's settings. It sends nothing. */
    public boolean endLoan(int marks, boolean hadDriversObject) {
        transactionEnded();
        int effects = ran | (marks & (DOUBT | CHANGES | DRAWS_KEY | WRITES)) | ofFailure() | followCatalog();
        effects |= (hadDriversObject ? UNKNOWN_CODE : 0) | ((effects & spoilsScript) != 0 ? CHANGES : 0);
        if (mayBindTypes && ((effects & UNKNOWN_CODE) == UNKNOWN_CODE || (loanHasSql && unseenEffects() != 0))) {
            effects |= watch.rulesOutBinding(requestRefresh) ? 0 : BINDS_TYPES;
        }
        if (!isTrusted()) {
            effects |= DRAWS_KEY;
            if (dialect.canReset() || dialect.comparesSessions()) {
                effects |= DOUBT;
            } else if (setup.reset() == Reset.AUTO) {
                // Asking whether the catalog still holds is cheaper than a login.
                requestUpkeep.run();
            }
        }
        leave(effects);
        left |= setup.reset() == Reset.ALWAYS ? CHANGES : 0;
        unwrapped |= hadDriversObject;
        loanHasSql = false;
        ran = 0;
        succeeded = 0;
        running = 0;
        boolean leftWarnings = dialect.endLoan() && setup.reset() != Reset.NEVER;
        return left != 0 || refreshes || leftWarnings;
    }

    /** One tenant's types must not serve another, whatever the mode. */
    private void leave(int effects) {
        keys.noteLeft(effects);
        int undone = setup.reset() == Reset.NEVER ? 0 : DOUBT | CHANGES | TEMPORARY | UNDOABLE | UNREAD;
        left |= effects & (undone | BINDS_TYPES);
    }

    /**
     * Called with no transaction open. Says whether the session is as good as new, or will be before its next loan.
     *
     * @param changedSettings the bits of each {@link Setting} that differs from its default
     */
    public boolean restore(int changedSettings, Resident resident) throws SQLException {
        if ((left & BINDS_TYPES) != 0) {
            // It may turn out that no routine does so, but the holder should not wait for the answer.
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
        return (refreshes && dialect.comparesSessions())
                ? upkeep(changedSettings, resident)
                : undo(changedSettings, resident);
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
        boolean reads = refreshes || !dialect.canReset();
        refreshes = false;
        if (reads && watch.isDue()) {
            setAutoCommit(true);
            if (dialect.catalogDependsOnRole()) {
                resident.leave();
            }
            watch.refresh(dialect);
        }
        leave(followCatalog());
        if ((left & BINDS_TYPES) != 0 && watch.catalog().binding.isEmpty()) {
            setAutoCommit(true);
            left &= watch.rulesOutBinding(() -> {}) || !dialect.hasBindingRoutines() ? ~BINDS_TYPES : -1;
        }
        if (used && !dialect.canReset() && generation != null && !watch.vouchesFor(generation, () -> {})) {
            leave(DOUBT);
        }
        return restoreNow(last, resident);
    }

    /** Says whether the session is as good as new. */
    public boolean restoreNow(int changedSettings, Resident resident) throws SQLException {
        return (left & BINDS_TYPES) == 0 && undo(changedSettings, resident);
    }

    /** Undoes all but the binding of types, which nothing undoes. */
    private boolean undo(int changedSettings, Resident resident) throws SQLException {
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
        boolean changed = (left & CHANGES) != 0;
        boolean doubtful = (left & DOUBT) != 0;
        if (!changed && !(doubtful && dialect.canReset())) {
            changed = !undoCheaply();
        }
        if ((changed || doubtful) && dialect.canReset()) {
            resident.forget();
            int undone = Setting.ISOLATION.bit | Setting.CATALOG.bit | Setting.SCHEMA.bit;
            if (!dialect.reset(left | ((settings & undone) == 0 ? 0 : DOUBT), unwrapped)) {
                return false;
            }
            used = false;
            keys.afterReset();
            setup.apply(dialect);
            settings &= ~(undone | Setting.READ_ONLY.bit);
            settings |=
                    Setting.CLIENT_INFO.bit | (defaults.isDefault(Setting.READ_ONLY, true) ? Setting.READ_ONLY.bit : 0);
            last |= Setting.NETWORK_TIMEOUT.bit;
            doubtful = false;
        } else if (changed) {
            return false;
        } else if (doubtful) {
            resident.leave();
        }
        if (unwrapped) {
            int found = defaults.findChanged();
            last |= found & Setting.NETWORK_TIMEOUT.bit;
            settings |= found & ~last;
        }
        if (unwrapped || (settings & (Setting.SCHEMA.bit | Setting.CATALOG.bit | Setting.CLIENT_INFO.bit)) != 0) {
            resident.forget();
        }
        if (!defaults.restore(settings) || (doubtful && !dialect.survivesDoubt())) {
            return false;
        }
        dialect.forgetWarnings();
        left &= BINDS_TYPES;
        unwrapped = false;
        setAutoCommit(setup.autoCommit());
        connection.clearWarnings();
        return defaults.restore(last);
    }

    /** Settles what may need no reset, and says whether that worked. */
    private boolean undoCheaply() throws SQLException {
        if ((left & UNREAD) == 0) {
            return (left & UNDOABLE) == 0 || dialect.undo();
        }
        boolean settled = dialect.settleUnreadCode();
        if (settled) {
            keys.cleared();
        }
        return settled;
    }

    private void setAutoCommit(boolean wanted) throws SQLException {
        if (connection.getAutoCommit() != wanted) {
            connection.setAutoCommit(wanted);
        }
    }
}
