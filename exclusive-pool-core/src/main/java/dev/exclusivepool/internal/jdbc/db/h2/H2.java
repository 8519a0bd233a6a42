package dev.exclusivepool.internal.jdbc.db.h2;

import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.db.Link;
import dev.exclusivepool.internal.jdbc.db.Nodes;
import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import dev.exclusivepool.internal.jdbc.db.TenantSupport;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** H2, embedded or over TCP. */
public final class H2 implements Database, TenantSupport {
    /** Connection broken, database closed, and database closed at shutdown. */
    private static final Set<Integer> GONE = Set.of(90067, 90098, 90121);
    /** Locked by another process, and in exclusive mode. */
    private static final Set<Integer> DOWN = Set.of(90020, 90135);

    private static final Set<String> SELF_CONTAINED = Set.of("org.h2.jdbc.JdbcResultSetMetaData");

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
        return this;
    }

    @Override
    public TenantSwitch open(TenantKeys keys, Dialect dialect, TenantSwitch.Definitions definitions)
            throws SQLException {
        return new H2Switch(keys, dialect);
    }

    @Override
    public @Nullable String problem(TenantKeys keys) {
        return keys.role() == null ? null : "role needs a database whose sessions can take a role, and H2's cannot";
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
    public void keepFor(Object pool, Link link, Dialect session) throws SQLException {
        if (link.url().address.matches(".*[:/]mem:.*")) {
            String name =
                    link.url().address.replace(Nodes.PLACEHOLDER, link.login().node());
            InMemoryDatabases.keep(name, pool, session, link.relogin()::connect);
        }
    }

    @Override
    public void release(Object pool) {
        InMemoryDatabases.release(pool);
    }

    /** They cannot be changed, and an embedded database reads them without the session. */
    @Override
    public Set<String> selfContainedOnceFetched(JdbcUrl url) {
        return url.database.isEmbedded(url.address) && url.option("AUTO_SERVER") == null
                ? Set.of("org.h2.jdbc.JdbcBlob", "org.h2.jdbc.JdbcClob", "org.h2.jdbc.JdbcSQLXML")
                : Set.of();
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

    @Override
    public Set<String> selfContained() {
        return SELF_CONTAINED;
    }
}
