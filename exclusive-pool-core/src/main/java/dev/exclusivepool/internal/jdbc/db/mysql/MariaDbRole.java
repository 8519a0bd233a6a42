package dev.exclusivepool.internal.jdbc.db.mysql;

import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toUnmodifiableSet;

import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.node.Position;
import dev.exclusivepool.internal.node.Reading;
import dev.exclusivepool.internal.node.Reading.Access;
import dev.exclusivepool.internal.node.Reading.Lineage;
import dev.exclusivepool.internal.node.Reading.Log;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * MariaDB's role and place in the binary log. It has no timelines, but the number of transactions that a primary had
 * replayed when it stopped being a replica rises with each promotion just as well.
 */
final class MariaDbRole extends MySqlFamilyRole implements RoleQuery.WithPositions {
    /** The sums stand in a table of their own: in one select list with them, read_only reads as 0. */
    private static final String FULL = """
            select @@global.read_only, @@global.server_id, @@global.gtid_current_pos, @@global.gtid_slave_pos,
                replicating, unix_timestamp() - uptime
            from (select sum(if(variable_name = 'SLAVES_RUNNING', variable_value, 0)) as replicating,
                    sum(if(variable_name = 'UPTIME', variable_value, 0)) as uptime
                from information_schema.global_status where variable_name in ('SLAVES_RUNNING', 'UPTIME')) status
            limit 1""";

    MariaDbRole(DatabaseMetaData server) throws SQLException {
        super(server);
    }

    @Override
    public Reading read(Connection connection) throws SQLException {
        return RoleQuery.firstRow(
                connection,
                FULL,
                row -> parse(
                        !isOff(row.getString(1)),
                        row.getString(2),
                        row.getString(3),
                        row.getString(4),
                        row.getLong(5) > 0,
                        row.getString(6)));
    }

    @Override
    public Optional<Log> written(Connection connection) throws SQLException {
        return RoleQuery.firstRow(
                connection,
                "select @@global.gtid_current_pos, @@global.read_only limit 1",
                row -> isOff(row.getString(2)) ? Optional.of(logOf(Gtid.list(row.getString(1)))) : Optional.empty());
    }

    @Override
    public Log replayed(Connection connection) throws SQLException {
        return RoleQuery.firstRow(
                connection, "select @@global.gtid_slave_pos limit 1", row -> logOf(Gtid.list(row.getString(1))));
    }

    private static Log logOf(List<Gtid> gtids) {
        return Log.at(new Position(gtids.stream().collect(toMap(Gtid::domain, Gtid::sequence, Math::max))));
    }

    static Reading parse(
            boolean readOnly, String id, String currentPos, String slavePos, boolean replicating, String run) {
        List<Gtid> current = Gtid.list(currentPos);
        List<Gtid> replayed = Gtid.list(slavePos);
        boolean wroteLast = current.stream().anyMatch(gtid -> gtid.server.equals(id));
        Access access;
        if (readOnly) {
            access = Access.READ_ONLY;
        } else if (wroteLast || (replayed.isEmpty() && !replicating)) {
            access = Access.PRIMARY;
        } else {
            access = replicating ? Access.UNGUARDED_REPLICA : Access.DETACHED;
        }
        boolean replica = readOnly || access == Access.UNGUARDED_REPLICA;
        long timeline = readOnly || replicating
                ? 0
                : 1 + replayed.stream().mapToLong(Gtid::sequence).sum();
        return new Reading(
                access,
                new Lineage(
                        "",
                        timeline,
                        id,
                        replayed.stream()
                                // One that has written since has left that primary.
                                .filter(gtid -> !replica || current.contains(gtid))
                                .map(Gtid::server)
                                .collect(toUnmodifiableSet())),
                logOf(replica ? replayed : current),
                run);
    }

    private record Gtid(long domain, String server, long sequence) {
        static List<Gtid> list(String text) {
            return Arrays.stream(text.split(","))
                    .filter(gtid -> !gtid.isBlank())
                    .map(gtid -> gtid.strip().split("-", -1))
                    .map(parts -> new Gtid(Long.parseLong(parts[0]), parts[1], Long.parseLong(parts[2])))
                    .toList();
        }
    }
}
