package dev.exclusivepool.internal.jdbc.db;

import dev.exclusivepool.internal.jdbc.sql.CatalogSource;
import dev.exclusivepool.internal.jdbc.sql.Definition;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import dev.exclusivepool.internal.jdbc.sql.TenantScheme;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** How to question, reset and cancel one database's connection. This base uses nothing but JDBC, and has no reset. */
public class Dialect {
    public enum Transfer {
        TO_SERVER,
        FROM_SERVER
    }

    public interface DriverAccess<T> {
        @Nullable
        T call() throws SQLException;
    }

    public final Connection connection;
    public final Database database;
    public final Syntax syntax;

    public Dialect(Connection connection, Database database) {
        this.connection = connection;
        this.database = database;
        this.syntax = database.syntax();
    }

    /** Null also if the call needs a driver whose classes are absent, or hidden from the pool's class loader. */
    public static <T> @Nullable T ifPresent(DriverAccess<T> driverAccess) throws SQLException {
        try {
            return driverAccess.call();
        } catch (NoClassDefFoundError absent) {
            return null;
        }
    }

    /**
     * Called once the pool's settings have been applied, and the initial script.
     *
     * @param configured whether there was any of either
     */
    public void ready(boolean configured, boolean scripted) throws SQLException {}

    /** What the application's log should say once: where sessions are less clean or cheap than it may expect. */
    public List<String> notices() {
        return database.showsAllChanges()
                ? List.of()
                : List.of(
                        "On " + database.name() + " the pool sees only a borrower's own SQL. What a routine or trigger"
                                + " leaves in a session can reach the next borrower, unless session-reset is always");
    }

    /** Throws if a statement of the initial script, which changes the session, would change it for others instead. */
    public void checkLasting(String statement) throws SQLException {}

    /** Called if the pool has left more in the session since {@link #ready}, which every holder is to find there. */
    public void noteFreshState() throws SQLException {}

    /** The parts of an initial script, as the driver takes them. */
    public List<String> statementsOf(String script) {
        return List.of(script);
    }

    /** The {@link Effects} that spoil what an initial script with these effects has set up. */
    public int spoilersOf(int script) {
        // SQL that ends a transaction does not show what it wrote, and in some databases a definition ends one.
        return (script & Effects.TEMPORARY) == 0
                ? 0
                : Effects.WRITES | Effects.MAY_WRITE | Effects.DRAWS_KEY | Effects.ENDS;
    }

    /**
     * Whether a pooler such as PgBouncer stands in between, so that each transaction may reach another server session.
     * A client cannot tell the pooler's mode, so this also holds in session mode.
     */
    public boolean isBehindPooler() {
        return false;
    }

    /** Hears the tenants' search path, if they have one. Says whether SQL can then {@link Effects#BINDS_TYPES}. */
    public boolean serveTenants(List<String> path) {
        return false;
    }

    /** Asks the server whether any routine does so now. */
    public boolean hasBindingRoutines() throws SQLException {
        return false;
    }

    /** The same for all connections of a node that see the same definitions. */
    public String catalogName(String user) {
        return "";
    }

    /** Whether a tenant's role would show other definitions than the login's. */
    public boolean catalogDependsOnRole() {
        return false;
    }

    public Definition.@Nullable Queries catalogQueries() {
        return null;
    }

    /** Reads the catalog together with what it leaves open to tenants. Null if the pool cannot check that. */
    public @Nullable CatalogSource tenantsCatalog(TenantScheme scheme) throws SQLException {
        return null;
    }

    /** Sees to it that a question about earlier statements is not answered from an earlier loan's. */
    public void checkQuestion(int effects, boolean mayHaveKey) throws SQLException {}

    /** Hears that the holder's statement is sent now. Unless {@link #reportedEffects} follows, it has failed. */
    public void executing() {}

    /** What the loan's statements have left for a later one to ask about, apart from keys. Null for nothing. */
    public @Nullable String pinnedBy() {
        return null;
    }

    /** Says whether {@link #forgetWarnings} has anything to do. It sends nothing. */
    public boolean endLoan() {
        return false;
    }

    public void forgetWarnings() throws SQLException {}

    /** What the server's answer adds to the {@link Effects} of a statement that has just run. It sends nothing. */
    public int reportedEffects(int effects, Statement statement) throws SQLException {
        return 0;
    }

    /**
     * Called before a loan's first statement that is {@link Effects#UNREAD}.
     *
     * @param mayAsk whether a query of the pool's would go unnoticed now
     */
    public void beforeUnreadCode(boolean mayAsk) throws SQLException {}

    /** After such a loan, makes sure that it has left no lock, variable or last key. False if that takes a reset. */
    public boolean settleUnreadCode() throws SQLException {
        return false;
    }

    public boolean has(Setting setting) {
        return setting != Setting.QUERY_TIMEOUT;
    }

    @Nullable
    public Object read(Setting setting) throws SQLException {
        return setting.read(connection);
    }

    public void write(Setting setting, Object value) throws SQLException {
        setting.write(connection, value);
    }

    /** Puts back the options of the driver's own connection, which a holder has had. */
    public void restoreDriver() throws SQLException {}

    /** Whether {@link #reset} exists. */
    public boolean canReset() {
        return false;
    }

    /**
     * Takes the session back to where the driver left it at login, in auto-commit mode. False if it cannot.
     * The driver must not go on believing in a read-only mode that this takes from the server.
     *
     * @param effects of all that the holder ran
     * @param unwrapped whether the holder had one of the driver's objects
     */
    public boolean reset(int effects, boolean unwrapped) throws SQLException {
        return false;
    }

    /** Takes back what is {@link Effects#UNDOABLE}, and says whether that worked. */
    public boolean undo() throws SQLException {
        return false;
    }

    /** Whether {@link #survivesDoubt} finds out, and so cheaply that the catalog too can be read at a return. */
    public boolean comparesSessions() {
        return false;
    }

    /** Without a reset: whether the connection may be lent again after SQL that only might have changed it. */
    public boolean survivesDoubt() throws SQLException {
        return true;
    }

    /** Makes the session forget the keys that it has generated. */
    public void forgetKeys() throws SQLException {}

    public boolean resetForgetsKeys() {
        return false;
    }

    /** Whether the driver knows that no transaction is open, and then rolls back without a round trip. */
    public boolean tracksTransactions() {
        return false;
    }

    /** Rolls back, also a transaction that SQL began while the driver is in auto-commit mode. */
    public void rollBack() throws SQLException {
        if (connection.getAutoCommit()) {
            connection.setAutoCommit(false);
        }
        connection.rollback();
    }

    /** Whether {@link #hasUncommittedWrites} goes by counters, which do not show a commit since {@link #markWrites}. */
    public boolean countsWrites() {
        return false;
    }

    /** Called before a task runs something that may write unseen. */
    public void markWrites() throws SQLException {}

    /**
     * Whether a rollback now would lose data.
     *
     * @param wrote whether a plain write has run since the last commit; if not, something that may write has
     * @param inTransaction whether the pool saw a transaction begin
     */
    public boolean hasUncommittedWrites(boolean wrote, boolean inTransaction) throws SQLException {
        return wrote && inTransaction;
    }

    /** A bulk transfer that has not ended. The driver makes every command wait for it, with no timeout. */
    public @Nullable Transfer openTransfer() {
        return null;
    }

    /** A query for pairs of a session that waits for a lock and one that it waits for. Null if the server cannot tell. */
    public @Nullable String lockWaitsQuery() {
        return null;
    }

    public ReadCommits readCommits() {
        return ReadCommits.NONE;
    }

    /** Whether cancelling opens a second session, which the server counts. */
    public boolean cancelLogsIn() {
        return false;
    }

    public void cancel(@Nullable Statement running) throws SQLException {
        if (running != null) {
            running.cancel();
        }
    }

    public final void execute(String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    public final @Nullable String ask(String sql) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet results = statement.executeQuery(sql)) {
            return results.next() ? results.getString(1) : null;
        }
    }

    public final @Nullable Long askNumber(String sql) throws SQLException {
        String answer = ask(sql);
        return answer == null ? null : Long.valueOf(answer);
    }

    /** Says whether the server took the command. Throws only if the connection is lost. */
    public final boolean attempt(String sql) throws SQLException {
        try {
            execute(sql);
            return true;
        } catch (SQLException e) {
            if (connection.isClosed()) {
                throw e;
            }
            return false;
        }
    }
}
