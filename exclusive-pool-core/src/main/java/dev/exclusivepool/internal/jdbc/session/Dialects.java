package dev.exclusivepool.internal.jdbc.session;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.h2.H2Dialect;
import dev.exclusivepool.internal.jdbc.db.mysql.ConnectorJDriver;
import dev.exclusivepool.internal.jdbc.db.mysql.MariaDbDriver;
import dev.exclusivepool.internal.jdbc.db.mysql.MySqlDialect;
import dev.exclusivepool.internal.jdbc.db.mysql.MySqlDriver;
import dev.exclusivepool.internal.jdbc.db.postgres.Pgjdbc;
import dev.exclusivepool.internal.jdbc.db.postgres.PostgresDialect;
import dev.exclusivepool.internal.jdbc.db.sqlite.SqliteDialect;
import dev.exclusivepool.internal.jdbc.db.sqlserver.SqlServerDialect;
import dev.exclusivepool.internal.jdbc.net.Database;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.lang.ref.WeakReference;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Chooses the {@link Dialect} for one URL's connections, and lets those to one database share what is known of it. */
public final class Dialects {
    private interface DriverAccess<T> {
        @Nullable
        T open() throws SQLException;
    }

    /** One application asks the same of each node, and as each user. */
    final LastKeys.Habits keyHabits = new LastKeys.Habits();

    private final Database database;
    private final Syntax syntax;
    /** Guarded by itself. Only sessions hold a watch, so it goes with its database's last connection. */
    private final Map<List<String>, WeakReference<CatalogWatch>> watches = new HashMap<>();

    public Dialects(Database database, String url) {
        this.database = database;
        this.syntax = switch (database) {
            case POSTGRESQL -> Syntax.POSTGRESQL;
            case MARIADB, MYSQL -> Syntax.MYSQL;
            case H2 -> Syntax.H2;
            default -> syntaxOf(url);
        };
    }

    /** A wrapping driver puts its own name first, as in jdbc:p6spy:sqlite:. */
    private static Syntax syntaxOf(String url) {
        return switch (url.replaceFirst("(?s)^jdbc:(?:[\\w-]+:)?(sqlite|sqlserver|oracle):.*", "$1")) {
            case "sqlite" -> Syntax.SQLITE;
            case "sqlserver" -> Syntax.SQL_SERVER;
            case "oracle" -> Syntax.ORACLE;
            default -> Syntax.OTHER;
        };
    }

    /** What the driver must be told at login for the dialect to work, unless the application says otherwise. */
    public Map<String, String> driverProperties() {
        return switch (database) {
            // The driver then sends its settings with the login, where a reset keeps them.
            case POSTGRESQL -> Map.of("assumeMinServerVersion", "9.0");
            case MARIADB -> Map.of("useResetConnection", "true");
            case MYSQL -> Map.of("trackSessionState", "true");
            default -> Map.of();
        };
    }

    /** For a connection that has just logged in, and is in auto-commit mode. */
    public Dialect of(Connection connection) throws SQLException {
        return switch (syntax) {
            case POSTGRESQL -> new PostgresDialect(connection, ifPresent(() -> Pgjdbc.of(connection)));
            case MYSQL -> {
                MySqlDriver mariaDb = ifPresent(() -> MariaDbDriver.of(connection));
                yield new MySqlDialect(
                        connection, mariaDb != null ? mariaDb : ifPresent(() -> ConnectorJDriver.of(connection)));
            }
            case H2 -> new H2Dialect(connection);
            case SQLITE -> new SqliteDialect(connection);
            case SQL_SERVER -> new SqlServerDialect(connection);
            case ORACLE, OTHER -> new Dialect(connection, syntax);
        };
    }

    private static <T> @Nullable T ifPresent(DriverAccess<T> access) throws SQLException {
        try {
            return access.open();
        } catch (NoClassDefFoundError absent) {
            return null;
        }
    }

    Database database() {
        return database;
    }

    CatalogWatch watchOf(Dialect dialect, String node, String user) {
        List<String> key = List.of(syntax.hasCatalog() ? node : "", dialect.catalogName(user));
        synchronized (watches) {
            WeakReference<CatalogWatch> known = watches.get(key);
            CatalogWatch watch = known == null ? null : known.get();
            if (watch == null) {
                watches.values().removeIf(gone -> gone.refersTo(null));
                watch = new CatalogWatch(syntax, System::nanoTime);
                watches.put(key, new WeakReference<>(watch));
            }
            return watch;
        }
    }
}
