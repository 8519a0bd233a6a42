package dev.exclusivepool.internal.jdbc.session;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.Setting;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** What a session is given after login, and again after each reset. */
public record SessionSetup(boolean autoCommit, Map<Setting, Object> settings, List<String> scripts, Reset reset) {

    /** When a session is reset. The public enum of the same names lies in a higher layer. */
    public enum Reset {
        AUTO,
        ALWAYS,
        NEVER
    }

    public SessionSetup withScript(String script) {
        return new SessionSetup(
                autoCommit,
                settings,
                Stream.concat(scripts.stream(), Stream.of(script)).toList(),
                reset);
    }

    public SessionSetup withoutReset() {
        return new SessionSetup(autoCommit, settings, scripts, Reset.NEVER);
    }

    /** Leaves the connection in auto-commit mode, so that nothing here is lost to the first holder's rollback. */
    void apply(Dialect dialect) throws SQLException {
        for (Setting setting : List.of(Setting.CATALOG, Setting.SCHEMA, Setting.ISOLATION)) {
            write(dialect, setting);
        }
        for (String script : scripts) {
            for (String sql : dialect.statementsOf(script)) {
                try {
                    dialect.execute(sql);
                } catch (SQLException e) {
                    throw new ScriptFailure(e);
                }
            }
        }
        write(dialect, Setting.READ_ONLY);
        write(dialect, Setting.NETWORK_TIMEOUT);
    }

    private void write(Dialect dialect, Setting setting) throws SQLException {
        Object value = settings.get(setting);
        if (value != null) {
            try {
                setting.write(dialect.connection, value);
            } catch (SQLFeatureNotSupportedException e) {
                throw new SQLException("The driver does not support the setting " + setting, "42000", e);
            }
        }
    }

    /** Leaves out the scripts, which can hold a secret. */
    @Override
    public String toString() {
        return "SessionSetup" + settings;
    }

    public static final class ScriptFailure extends SQLException {
        private static final long serialVersionUID = 1;

        ScriptFailure(SQLException cause) {
            super("The initial script failed: " + cause.getMessage(), cause.getSQLState(), cause.getErrorCode(), cause);
        }
    }
}
