package dev.exclusivepool.internal.jdbc.db.oracle;

import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.net.Timeouts;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Oracle. */
public final class Oracle implements Database {
    private static final Pattern LOGIN = Pattern.compile("(jdbc:oracle:\\w+:)([^/@]+)/(\"[^\"]*\"|[^@]*)(@.*)");

    @Override
    public String name() {
        return "Oracle";
    }

    @Override
    public String scheme() {
        return "oracle";
    }

    @Override
    public Syntax syntax() {
        return OracleSyntax.INSTANCE;
    }

    @Override
    public Pattern loginInUrl() {
        return LOGIN;
    }

    @Override
    public String defaultPort(String address) {
        return "1521";
    }

    @Override
    public Map<String, String> driverProperties(JdbcUrl url, Duration timeout, Duration perHost) {
        return Map.of("oracle.jdbc.loginTimeout", Timeouts.secondsText(perHost));
    }

    @Override
    public boolean isReadOnlyError(int code) {
        return code == 16000;
    }

    @Override
    public @Nullable Refusal answerOf(SQLException failure, boolean unheard) {
        return switch (failure.getErrorCode()) {
            // Starting, stopping, or not known to the listener.
            case 1014, 1033, 1034, 1089, 1090, 1092, 1094, 1109, 12505, 12514, 12528 -> Refusal.DOWN;
            // Out of sessions, processes or handlers.
            case 18, 20, 12516, 12519, 12520 -> Refusal.FULL;
            // SESSIONS_PER_USER.
            case 2391 -> Refusal.USER_FULL;
            // A wrong password, which comes with no state that says so.
            case 1017 -> Refusal.REJECTED;
            default -> Database.super.answerOf(failure, unheard);
        };
    }

    @Override
    public @Nullable Long sessionId(Connection connection) throws SQLException {
        return new Dialect(connection, this).askNumber("SELECT SYS_CONTEXT('USERENV', 'SID') FROM DUAL");
    }
}
