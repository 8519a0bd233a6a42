package dev.exclusivepool.cluster;

import static dev.exclusivepool.cluster.ClusterFixture.PASSWORD;
import static dev.exclusivepool.cluster.ClusterFixture.eventually;
import static dev.exclusivepool.cluster.ClusterFixture.query;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.NodeStatus.Role;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.MySqlReader;
import dev.exclusivepool.testing.MySqlServer;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.SqlServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A MySQL primary, and a replica as it comes: writable, and with a transaction of its own. The login has no global right. */
class MySqlRolesTest {
    private static MySqlServer primary;
    private static MySqlServer replica;
    private static long number;

    @BeforeAll
    static void start() {
        primary = start(1);
        replica = start(2);
        replica.execute(
                "create database local_only",
                "change replication source to source_host = '127.0.0.1', source_port = %d, source_user = '%s',"
                                .formatted(primary.port(), SqlServer.ADMIN)
                        + " source_password = '%s', source_ssl = 1, source_auto_position = 1"
                                .formatted(SqlServer.ADMIN_PASSWORD),
                "start replica");
        primary.createUser("app", PASSWORD);
        primary.execute(
                "create table numbers (n bigint primary key)",
                "set gtid_next = 'automatic:tagged'",
                "insert into numbers values (0)",
                "set gtid_next = 'automatic'");
        eventually(() -> assertThat(replica.query("show tables")).contains("numbers"));
    }

    private static MySqlServer start(int id) {
        return MySqlServer.start("server_id=" + id, "log_bin=binlog", "gtid_mode=ON", "enforce_gtid_consistency=ON");
    }

    @AfterAll
    static void stop() {
        for (MySqlServer server : new MySqlServer[] {replica, primary}) {
            if (server != null) {
                server.close();
            }
        }
    }

    private static ExclusiveDataSource open(boolean replicas, String first, String second) {
        PoolSettings.Builder settings = PoolSettings.builder()
                .defaultUser("app", PASSWORD)
                .minimumPoolSize(1)
                .connectionTimeout(Duration.ofSeconds(2));
        return ExclusiveDataSource.builder(primary.url("{node}"))
                .replicas(replicas)
                .maxLag(Duration.ofMinutes(5))
                .build((replicas
                                ? settings.nodes(List.of(first, second))
                                : settings.nodes(first).highAvailability(true).highAvailabilitySites(List.of(second)))
                        .build());
    }

    private static long write(ExclusiveDataSource source) throws SQLException {
        try (Connection connection = source.getConnection()) {
            connection.createStatement().executeUpdate("insert into numbers values (" + ++number + ")");
        }
        return number;
    }

    /** The port of the server that has found the row. */
    private static int find(ExclusiveDataSource source, long row) throws SQLException {
        try (Connection connection = source.getConnection()) {
            connection.setReadOnly(true);
            return Integer.parseInt(query(connection, "select coalesce(max(@@port), 0) from numbers where n = " + row));
        }
    }

    @Test
    void aReplicaServesOnlyTheReadsThatItIsFreshEnoughFor() throws Exception {
        try (ExclusiveDataSource here = open(true, replica.node(), primary.node());
                ExclusiveDataSource there = open(true, replica.node(), primary.node())) {
            eventually(() -> assertThat(find(there, write(here))).isEqualTo(replica.port()));
            for (int i = 0; i < 100; i++) {
                assertThat(find(there, write(here))).isIn(replica.port(), primary.port());
            }

            replica.execute("flush tables with read lock");
            try {
                assertThat(find(there, write(here))).isEqualTo(primary.port());
            } finally {
                replica.execute("unlock tables");
            }
            eventually(() -> assertThat(find(there, number)).isEqualTo(replica.port()));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void theReplicaTakesNoWritesUntilItHasBeenPromoted(boolean replicas) throws Exception {
        try (Relay relay = Relay.to(primary);
                ExclusiveDataSource source = open(replicas, relay.node(), replica.node())) {
            write(source);
            assertThat(source.pool().nodes().get(replica.node()).role()).isEqualTo(Role.STANDBY);

            relay.refuse();
            relay.cut();
            eventually(() -> assertThatThrownBy(() -> write(source))
                    .isInstanceOf(SQLTransientConnectionException.class)
                    .hasMessageContaining(replica.node() + " is a replica"));

            replica.execute("stop replica");
            try {
                assertThat(replica.query("select n from numbers where n = ?", write(source)))
                        .hasSize(1);
            } finally {
                replica.execute("start replica");
            }
        }
    }

    @Test
    void aServerWithOnlyInnodbReadOnlyIsNoPrimary() throws Exception {
        try (MySqlServer reader = MySqlServer.start("gtid_mode=OFF", "innodb_change_buffering=none")) {
            reader.createUser("app", PASSWORD);
            assertThatThrownBy(() -> open(true, reader.node(), reader.node())).hasMessageContaining("gtid_mode is OFF");
            MySqlReader.restartAsReader(reader);

            try (ExclusiveDataSource source = open(false, reader.node(), primary.node())) {
                assertThat(primary.query("select n from numbers where n = ?", write(source)))
                        .hasSize(1);
                assertThat(source.pool().nodes().get(reader.node()).role()).isEqualTo(Role.STANDBY);
            }
        }
    }
}
