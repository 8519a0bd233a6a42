package dev.exclusivepool.internal.jdbc.db.h2;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;

/**
 * H2 drops an in-memory database with its last connection, which a pool may close at any time. So the database's close
 * delay is switched off while any pool uses it. A connection kept open for the purpose would take a place under the caps.
 */
final class InMemoryDatabases {
    private static final String FOREVER = "-1";
    private static final int ADMIN_RIGHTS_REQUIRED = 90040;

    /** Guarded by itself. Static, because the databases are. */
    private static final Map<String, Kept> KEPT = new HashMap<>();

    private record Kept(Set<Object> pools, String formerDelay, Callable<Connection> asAdmin) {}

    private InMemoryDatabases() {}

    static void keep(String name, Object pool, Dialect session, Callable<Connection> sameLogin) throws SQLException {
        synchronized (KEPT) {
            String delay = Objects.requireNonNullElse(
                    session.ask("SELECT SETTING_VALUE FROM INFORMATION_SCHEMA.SETTINGS"
                            + " WHERE SETTING_NAME = 'DB_CLOSE_DELAY'"),
                    "0");
            try {
                if (!delay.equals(FOREVER)) {
                    session.execute("SET DB_CLOSE_DELAY " + FOREVER);
                    KEPT.putIfAbsent(name, new Kept(new HashSet<>(), delay, sameLogin));
                }
            } catch (SQLException e) {
                // Whoever creates a database is its admin, so this one is kept by its creator.
                if (e.getErrorCode() != ADMIN_RIGHTS_REQUIRED) {
                    throw e;
                }
            }
            Kept kept = KEPT.get(name);
            if (kept != null) {
                kept.pools().add(pool);
            }
        }
    }

    /** Lets the databases that only this pool used go, as they would have with its last connection. */
    static void release(Object pool) {
        synchronized (KEPT) {
            List<Kept> unused = new ArrayList<>();
            KEPT.values()
                    .removeIf(kept -> kept.pools().remove(pool) && kept.pools().isEmpty() && unused.add(kept));
            for (Kept kept : unused) {
                try (Connection connection = kept.asAdmin().call()) {
                    new Dialect(connection, new H2())
                            .execute("SET DB_CLOSE_DELAY " + Integer.parseInt(kept.formerDelay()));
                } catch (Exception e) {
                    LoggerFactory.getLogger(InMemoryDatabases.class)
                            .debug(
                                    "An in-memory database stays until the JVM ends: {}",
                                    e.getClass().getName());
                }
            }
        }
    }
}
