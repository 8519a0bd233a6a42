package dev.exclusivepool.internal.jdbc.db.mysql;

import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.node.Reading;
import java.lang.module.ModuleDescriptor.Version;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Locale;

/**
 * What any server of this family says about its role. No query here or in a subclass reads a table, so none begins a
 * transaction. Each has a limit of its own, which outranks the session's {@code sql_select_limit}.
 */
public class MySqlFamilyRole implements RoleQuery {
    private static final Version PASSES_READ_ONLY_ON = Version.parse("3.5.10");

    private final boolean driverKeepsReadOnly;

    MySqlFamilyRole(DatabaseMetaData server) throws SQLException {
        this.driverKeepsReadOnly = server.getURL().toLowerCase(Locale.ROOT).contains("readonlypropagatestoserver=false")
                || (server.getDriverName().contains("MariaDB")
                        && Version.parse(server.getDriverVersion()).compareTo(PASSES_READ_ONLY_ON) < 0);
    }

    /** From the one that tells most, since servers that only speak the protocol may refuse that. */
    public static List<RoleQuery> queries(DatabaseMetaData server) throws SQLException {
        boolean mariaDb = (server.getDatabaseProductName() + server.getDatabaseProductVersion()).contains("MariaDB");
        return mariaDb
                ? List.of(new MariaDbRole(server), new MySqlFamilyRole(server), METADATA)
                : List.of(
                        new MySqlRole(server),
                        new MySqlRole.WithoutGtids(server),
                        new MySqlFamilyRole(server),
                        METADATA);
    }

    @Override
    public Reading read(Connection connection) throws SQLException {
        return RoleQuery.firstRow(
                connection,
                "select @@global.read_only, @@global.innodb_read_only limit 1",
                row -> Reading.plain(isOff(row.getString(1)) && isOff(row.getString(2))));
    }

    static boolean isOff(String value) {
        return value.equals("0") || value.equalsIgnoreCase("off");
    }

    /** {@code read_only} does not bind a privileged login, and a replica may lack it. */
    @Override
    public boolean mayTakeWritesAsStandby() {
        return true;
    }

    @Override
    public void passReadOnlyOn(Connection connection, boolean readOnly) throws SQLException {
        if (driverKeepsReadOnly) {
            try (Statement statement = connection.createStatement()) {
                statement.execute("set session transaction read " + (readOnly ? "only" : "write"));
            }
        }
    }
}
