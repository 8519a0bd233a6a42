package dev.exclusivepool.testing;

import static dev.exclusivepool.testing.Workspace.unchecked;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A SQL server with one database. Its administrator's sessions are the kit's own and are neither counted nor killed,
 * so give a pool a user from {@link #createUser}. The kit keeps one such session open.
 */
public abstract class SqlServer extends Server {
    public static final String DATABASE = "test";
    public static final String ADMIN = "kit_admin";
    public static final String ADMIN_PASSWORD = "kit-admin-secret";

    private final String scheme;
    private @Nullable Connection observer;

    SqlServer(String scheme, String readyLine, String stopSignal, String crashSignal) {
        super(scheme, readyLine, stopSignal, crashSignal);
        this.scheme = scheme;
    }

    /** The user may create tables in the database, and use those that the administrator creates there. */
    public abstract void createUser(String name, String password);

    /** A query for the users' sessions, with the columns {@code id}, {@code name} and {@code running} (SQL). */
    abstract String sessions();

    abstract void kill(String sessionId);

    public final String url() {
        return url(node());
    }

    /** The URL through another address, such as a relay's or the placeholder <code>{node}</code>. */
    public final String url(String node) {
        return "jdbc:" + scheme + "://" + node + "/" + DATABASE;
    }

    /** A new connection of the administrator, for the caller to close. */
    public final Connection admin() {
        return unchecked(() -> DriverManager.getConnection(url(), ADMIN, ADMIN_PASSWORD));
    }

    /** Runs statements as the administrator. */
    public final synchronized void execute(String... statements) {
        for (String sql : statements) {
            unchecked(() -> {
                try (Statement statement = observer().createStatement()) {
                    return statement.execute(sql);
                }
            });
        }
    }

    /** The first column of a query's rows, as the administrator sees them. */
    public final synchronized List<String> query(String sql, Object... parameters) {
        return unchecked(() -> {
            try (PreparedStatement statement = observer().prepareStatement(sql)) {
                for (int i = 0; i < parameters.length; i++) {
                    statement.setObject(i + 1, parameters[i]);
                }
                List<String> values = new ArrayList<>();
                try (ResultSet rows = statement.executeQuery()) {
                    while (rows.next()) {
                        values.add(rows.getString(1));
                    }
                }
                return values;
            }
        });
    }

    /** The users' sessions, by the server's own count. */
    public final int connections() {
        return sessionIds("1 = 1").size();
    }

    public final int connections(String user) {
        return sessionIds("name = ?", user).size();
    }

    /** The sessions that are now running a statement with this text in it. */
    public final int running(String text) {
        return sessionIds("position(? in running) > 0", text).size();
    }

    /** Ends every user's session, and waits until those sessions have gone. */
    public final void killSessions() {
        List<String> doomed = new ArrayList<>(sessionIds("1 = 1"));
        doomed.forEach(this::kill);
        long begun = System.nanoTime();
        while (!doomed.isEmpty()) {
            if (System.nanoTime() - begun > TimeUnit.SECONDS.toNanos(30)) {
                throw new IllegalStateException("Sessions " + doomed + " did not end");
            }
            doomed.retainAll(sessionIds("1 = 1"));
        }
    }

    private List<String> sessionIds(String condition, Object... parameters) {
        return query("select id from (" + sessions() + ") s where " + condition, parameters);
    }

    private Connection observer() throws SQLException {
        if (observer == null || !observer.isValid(30)) {
            closeObserver();
            observer = admin();
        }
        return observer;
    }

    private void closeObserver() throws SQLException {
        if (observer != null) {
            observer.close();
        }
    }

    @Override
    public final synchronized void close() {
        try {
            closeObserver();
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        } finally {
            super.close();
        }
    }

    static String quoted(char quote, String text) {
        String mark = String.valueOf(quote);
        return mark + text.replace(mark, mark + mark) + mark;
    }
}
