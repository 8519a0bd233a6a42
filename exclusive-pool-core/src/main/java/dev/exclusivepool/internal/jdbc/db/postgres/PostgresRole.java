package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.node.Position;
import dev.exclusivepool.internal.node.Reading;
import dev.exclusivepool.internal.node.Reading.Access;
import dev.exclusivepool.internal.node.Reading.Lineage;
import dev.exclusivepool.internal.node.Reading.Log;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * PostgreSQL's role, timeline and place in the write-ahead log.
 *
 * <p>A standby's timeline shows at once only to members of pg_read_all_stats; its control file follows minutes later.
 * Until then it proves whom it follows by a fingerprint: the very byte and transaction number that the primary is at.
 */
public final class PostgresRole implements RoleQuery.WithPositions {
    private static final long SMALLEST_LOG_FILE = 1 << 20;

    /** A default that comes from the role, the client or the session says nothing about the server. */
    private static final String FROZEN = """
            case when pg_catalog.current_setting('default_transaction_read_only') = 'on' then (
                select source not in (%s'user', 'database user', 'client', 'session')
                from pg_catalog.pg_settings where name = 'default_transaction_read_only') else false end""";

    /**
     * "offset 0" has the server decide once whether it is in recovery, even while it is being promoted. The run is text,
     * since the driver spells a number otherwise once it gets it in binary.
     */
    private static final String FULL = """
            select standby, %s as frozen,
                (pg_catalog.pg_control_system()).system_identifier as cluster,
                case when standby then greatest(
                    (pg_catalog.pg_control_checkpoint()).timeline_id,
                    (pg_catalog.pg_control_recovery()).min_recovery_end_timeline,
                    (pg_catalog.pg_stat_get_wal_receiver()).received_tli)
                else ('x' || pg_catalog.left(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 8))::bit(32)::int
                end as timeline,
                case when standby then pg_catalog.pg_last_wal_replay_lsn()
                    else pg_catalog.pg_current_wal_flush_lsn() end - '0/0' as shipped,
                case when standby then pg_catalog.pg_last_wal_replay_lsn()
                    else pg_catalog.pg_current_wal_insert_lsn() end - '0/0' as reached,
                pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot()) as next_xid,
                pg_catalog.txid_snapshot_xmin(pg_catalog.txid_current_snapshot()) as oldest_xid,
                extract(epoch from pg_catalog.current_setting('wal_writer_delay')::interval) * 1000 as writer_delay,
                extract(epoch from pg_catalog.pg_postmaster_start_time())::text as run
            from (select pg_catalog.pg_is_in_recovery() as standby offset 0) state""";

    /**
     * The place where the next record goes is past every commit, flushed or not. The snapshot is taken first, so while it
     * stays the same no transaction has ended.
     */
    private static final String WRITTEN = """
            select case when not pg_catalog.pg_is_in_recovery() then pg_catalog.pg_current_wal_insert_lsn() - '0/0' end,
                pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot()), pg_catalog.txid_current_snapshot()::text""";

    /** What a standby writes after its promotion is of another history, so it counts for nothing here. */
    private static final String REPLAYED = """
            select pg_catalog.pg_last_wal_replay_lsn() - '0/0', case when pg_catalog.pg_is_in_recovery()
                then pg_catalog.txid_snapshot_xmin(pg_catalog.txid_current_snapshot()) end, ''""";

    private final String full;
    /** As this connection's server last said. One that was merely made read-only has a log of its own. */
    private boolean inRecovery;

    private PostgresRole(String frozen) {
        this.full = FULL.formatted(frozen);
    }

    /**
     * From the one that tells most, since servers that only speak the protocol may refuse that.
     *
     * @param usersOwn whether the database is one user's, whose being read-only says nothing about the server either
     */
    public static List<RoleQuery> queries(boolean usersOwn) {
        String frozen = FROZEN.formatted(usersOwn ? "'database', " : "");
        String plain = "select pg_catalog.pg_is_in_recovery() or " + frozen;
        return List.of(
                new PostgresRole(frozen),
                connection -> ask(connection, plain, row -> Reading.plain(!row.getBoolean(1))),
                RoleQuery.METADATA);
    }

    @Override
    public Reading read(Connection connection) throws SQLException {
        return ask(connection, full, row -> {
            inRecovery = row.getBoolean("standby");
            return parse(row);
        });
    }

    @Override
    public Optional<Log> written(Connection connection) throws SQLException {
        return ask(connection, WRITTEN, row -> row.getString(1) == null ? Optional.empty() : Optional.of(logOf(row)));
    }

    @Override
    public Log replayed(Connection connection) throws SQLException {
        return inRecovery
                ? ask(connection, REPLAYED, PostgresRole::logOf)
                : read(connection).log();
    }

    private static Log logOf(ResultSet row) throws SQLException {
        Position position = Position.of(row.getLong(1));
        return new Log(position, position, Duration.ZERO, row.getString(3), row.getLong(2));
    }

    /** In auto-commit mode, which is the driver's own affair and costs no round trip. */
    private static <T> T ask(Connection connection, String sql, Row<T> row) throws SQLException {
        boolean autoCommit = connection.getAutoCommit();
        connection.setAutoCommit(true);
        // Prepared, since planning a position's question would cost the server more than answering it.
        try (PreparedStatement statement = connection.prepareStatement(sql);
                ResultSet result = statement.executeQuery()) {
            result.next();
            return row.read(result);
        } finally {
            if (!connection.isClosed()) {
                connection.setAutoCommit(autoCommit);
            }
        }
    }

    private static Reading parse(ResultSet row) throws SQLException {
        boolean standby = row.getBoolean("standby");
        String timeline = row.getString("timeline");
        long shipped = row.getLong("shipped");
        return new Reading(
                standby || row.getBoolean("frozen") ? Access.READ_ONLY : Access.PRIMARY,
                new Lineage(
                        Long.toUnsignedString(row.getLong("cluster")),
                        Long.parseLong(timeline),
                        timeline,
                        standby ? Set.of(timeline) : Set.of()),
                new Log(
                        Position.of(row.getLong("reached")),
                        Position.of(shipped),
                        // Without synchronous_commit, a commit is flushed within three of the WAL writer's rounds.
                        Duration.ofMillis(3 * row.getLong("writer_delay")),
                        // Two idle servers that each close a log file meet at its end.
                        shipped % SMALLEST_LOG_FILE == 0 ? "" : shipped + "/" + row.getString("next_xid"),
                        row.getLong(standby ? "oldest_xid" : "next_xid")),
                row.getString("run"));
    }
}
