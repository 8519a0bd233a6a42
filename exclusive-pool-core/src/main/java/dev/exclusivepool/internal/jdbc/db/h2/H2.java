package dev.exclusivepool.internal.jdbc.db.h2;

import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.TenantSupport;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** H2, embedded or over TCP. */
public final class H2 implements Database {
    /** Connection broken, database closed, and database closed at shutdown. */
    private static final Set<Integer> GONE = Set.of(90067, 90098, 90121);
    /** Locked by another process, and in exclusive mode. */
    private static final Set<Integer> DOWN = Set.of(90020, 90135);

    @Override
    public String name() {
        return "H2";
    }

    @Override
    public String scheme() {
        return "h2";
    }

    @Override
    public TenantSupport tenants() {
        return new H2Tenants();
    }

    @Override
    public Syntax syntax() {
        return H2Syntax.INSTANCE;
    }

    @Override
    public Dialect open(Connection connection) {
        return new H2Dialect(connection, this);
    }

    @Override
    public boolean knowsAllUrls() {
        return true;
    }

    /** An in-memory database without a name would be a different one for each connection. */
    @Override
    public String complete(String url) {
        return url.replaceFirst("^jdbc:h2:mem:(?=;|$)", "$0" + UUID.randomUUID());
    }

    @Override
    public String defaultPort(String address) {
        return "9092";
    }

    @Override
    public boolean isEmbedded(String address) {
        return !address.matches("(?i).*:h2:(tcp|ssl):.*");
    }

    @Override
    public boolean isGone(SQLException failure) {
        return GONE.contains(failure.getErrorCode());
    }

    @Override
    public boolean isReadOnlyError(int code) {
        return code == 90097;
    }

    @Override
    public @Nullable Refusal answerOf(SQLException failure, boolean unheard) {
        return DOWN.contains(failure.getErrorCode()) ? Refusal.DOWN : null;
    }

    @Override
    public @Nullable Long sessionId(Connection connection) throws SQLException {
        return new Dialect(connection, this).askNumber("SELECT SESSION_ID()");
    }
}
