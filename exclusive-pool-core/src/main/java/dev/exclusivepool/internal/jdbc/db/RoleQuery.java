package dev.exclusivepool.internal.jdbc.db;

import dev.exclusivepool.internal.jdbc.db.mysql.MariaDbRole;
import dev.exclusivepool.internal.jdbc.db.postgres.PostgresRole;
import dev.exclusivepool.internal.node.Reading;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Locale;

/** One way to ask a server what it is. None needs a privilege. */
@FunctionalInterface
public interface RoleQuery {
    /** For any driver. It says nothing about timelines or positions. */
    RoleQuery METADATA = connection -> Reading.plain(!connection.getMetaData().isReadOnly());

    Reading read(Connection connection) throws SQLException;

    /**
     * The ways for a server, from the one that tells most. Servers that only speak PostgreSQL's or MySQL's protocol
     * may refuse the first ones.
     */
    static List<RoleQuery> candidates(String product, String version, boolean usersOwnUrl) {
        String name = (product + " " + version).toLowerCase(Locale.ROOT);
        if (name.startsWith("postgresql")) {
            return PostgresRole.queries(usersOwnUrl);
        }
        if (name.contains("mariadb")) {
            return List.of(MariaDbRole.FULL, MariaDbRole.PLAIN, METADATA);
        }
        return name.startsWith("mysql") ? List.of(MariaDbRole.PLAIN, METADATA) : List.of(METADATA);
    }

    /** Whether it tells enough to send reads to standbys. */
    default boolean knowsPositions() {
        return this instanceof PostgresRole.Full || equals(MariaDbRole.FULL);
    }

    /** MariaDB's and MySQL's read_only does not bind a privileged login, and a replica may lack it. */
    default boolean mayTakeWritesAsStandby() {
        return equals(MariaDbRole.FULL) || equals(MariaDbRole.PLAIN);
    }

    /** Leaves no transaction open. */
    static RoleQuery of(String sql, Row row) {
        return connection -> {
            try (Statement statement = connection.createStatement();
                    ResultSet result = statement.executeQuery(sql)) {
                result.next();
                return row.read(result);
            } finally {
                if (!connection.isClosed() && !connection.getAutoCommit()) {
                    connection.rollback();
                }
            }
        };
    }

    @FunctionalInterface
    interface Row {
        Reading read(ResultSet row) throws SQLException;
    }
}
