package dev.exclusivepool.internal.jdbc.db.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.node.Position;
import dev.exclusivepool.internal.node.Reading;
import dev.exclusivepool.internal.node.Reading.Access;
import dev.exclusivepool.internal.node.Reading.Lineage;
import dev.exclusivepool.internal.node.Reading.Log;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;

/**
 * MySQL's role and its set of executed transactions.
 *
 * <p>It tells only a privileged login that it replicates, but {@code source_pos_wait} answers anyone, with null unless
 * it is applying a log of the given name. So a source with another name for its log goes unseen, and the server makes no
 * claim to a timeline: a replica that was taken for a successor would get the writes.
 */
final class MySqlRole extends MySqlFamilyRole implements RoleQuery.WithPositions {
    private static final String READ_ONLY = "@@global.read_only or @@global.innodb_read_only";

    private static final String FULL = """
            select %s, @@global.server_uuid, @@global.gtid_executed, @@global.gtid_mode,
                coalesce(source_pos_wait('binlog.000001', 0, 0.001, ''), source_pos_wait(
                    concat(substring_index(@@global.log_bin_basename, '/', -1), '.000001'), 0, 0.001, '')) is not null
            limit 1""".formatted(READ_ONLY);

    /** Bookmarks have ten digits for a stream. */
    private static final long STREAMS = 10_000_000_000L;

    MySqlRole(DatabaseMetaData server) throws SQLException {
        super(server);
    }

    @Override
    public Reading read(Connection connection) throws SQLException {
        return read(connection, true);
    }

    private static Reading read(Connection connection, boolean needsGtids) throws SQLException {
        return RoleQuery.firstRow(connection, FULL, row -> {
            if (needsGtids && !row.getString(4).equals("ON")) {
                throw new SQLException("gtid_mode is " + row.getString(4), "0A000");
            }
            return parse(row.getBoolean(1), row.getString(2), row.getString(3), row.getBoolean(5));
        });
    }

    static Reading parse(boolean readOnly, String id, String executed, boolean replicating) {
        Set<String> sources = new HashSet<>();
        for (String ofServer : executed.split(",", -1)) {
            sources.add(ofServer.strip().split(":", -1)[0]);
        }
        boolean hasWritten = sources.remove(id);
        sources.remove("");
        Access access = readOnly
                ? Access.READ_ONLY
                : replicating
                        ? Access.UNGUARDED_REPLICA
                        : hasWritten || sources.isEmpty() ? Access.PRIMARY : Access.DETACHED;
        boolean replica = readOnly || replicating;
        // The set never forgets a source. One that was merely made read-only has not gone back to its former primary.
        boolean follows = replicating || (readOnly && !hasWritten);
        return new Reading(access, new Lineage("", 0, id, follows ? sources : Set.of()), logOf(executed, replica), id);
    }

    @Override
    public Optional<Log> written(Connection connection) throws SQLException {
        return RoleQuery.firstRow(
                connection,
                "select @@global.gtid_executed, " + READ_ONLY + " limit 1",
                row -> row.getBoolean(2) ? Optional.empty() : Optional.of(logOf(row.getString(1), false)));
    }

    @Override
    public Log replayed(Connection connection) throws SQLException {
        return RoleQuery.firstRow(
                connection, "select @@global.gtid_executed limit 1", row -> logOf(row.getString(1), true));
    }

    /**
     * The form is {@code uuid:1-5:7:tag:1-3,uuid:1-9}. Parallel replay leaves gaps, so a replica has only what lies before
     * its first, while a primary's place is its highest number.
     */
    private static Log logOf(String executed, boolean replica) {
        Map<Long, Long> counters = new HashMap<>();
        for (String ofServer : executed.split(",", -1)) {
            String[] parts = ofServer.strip().split(":", -1);
            long stream = streamOf(parts[0]);
            for (int i = 1; i < parts.length; i++) {
                String[] range = parts[i].split("-", -1);
                if (!Character.isDigit(parts[i].charAt(0))) {
                    stream = streamOf(parts[0] + ":" + parts[i]);
                } else if (!replica || range[0].equals("1")) {
                    counters.put(stream, Long.valueOf(range[range.length - 1]));
                }
            }
        }
        return Log.at(new Position(counters));
    }

    private static long streamOf(String name) {
        return Math.floorMod(UUID.nameUUIDFromBytes(name.getBytes(UTF_8)).getLeastSignificantBits(), STREAMS);
    }

    /** Enough for failover sites. */
    static final class WithoutGtids extends MySqlFamilyRole {
        WithoutGtids(DatabaseMetaData server) throws SQLException {
            super(server);
        }

        @Override
        public Reading read(Connection connection) throws SQLException {
            return MySqlRole.read(connection, false);
        }
    }
}
