package dev.exclusivepool.cluster;

import static dev.exclusivepool.cluster.ClusterFixture.PASSWORD;
import static dev.exclusivepool.cluster.ClusterFixture.query;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.ReplicaSet;
import dev.exclusivepool.testing.SqlServer;
import java.sql.Connection;
import java.sql.Statement;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MariaDbReplicasTest extends ReplicasContract {
    @Override
    ReplicaSet startSet() {
        return ReplicaSet.mariaDb(2, "log_bin_trust_function_creators=1", "binlog_format=row");
    }

    @Override
    void freeze(SqlServer server, boolean frozen) {
        server.execute("set global read_only = " + frozen);
    }

    @Override
    String addNumberFunction() {
        return "create or replace function add_number(x bigint) returns bigint modifies sql data"
                + " begin insert into numbers (n) values (x); return x; end";
    }

    @Override
    String tenantQuery() {
        return "select @app.tenant";
    }

    @Test
    void aTruncationIsReadBack() throws Exception {
        ExclusiveDataSource source = readingOwnWrites();
        long number = write(source, ALICE);
        set.awaitReplay();
        set.standbys().forEach(set::pauseReplay);

        try (Connection held = APP.call(source::getConnection)) {
            held.createStatement().execute("truncate numbers");
        }

        assertThat(read(source, APP, number).found()).isFalse();
    }

    @Test
    void aProcedureThatStreamsRowsAndThenWritesIsReadBack() throws Exception {
        set.primary().execute("""
                create procedure rows_then_write(x bigint) begin
                    select seq, repeat('x', 1000) from seq_1_to_100;
                    do get_lock('go on', 60);
                    insert into numbers (n) values (x);
                end""");
        set.awaitReplay();
        ExclusiveDataSource source = readingOwnWrites();
        long number = nextNumber();
        set.primary().execute("do get_lock('go on', 0)");
        try (Connection held = ALICE.call(source::getConnection)) {
            Statement call = held.createStatement();
            call.setFetchSize(10);
            call.execute("call rows_then_write(" + number + ")");
            write(source, APP);
            awaitReadsOn(source, APP, set.standbys());
            set.standbys().forEach(set::pauseReplay);
            set.primary().execute("do release_lock('go on')");
            call.close();

            assertThat(read(source, ALICE, number).found()).isTrue();
        }
    }

    /** The option has the driver behave as it did before 3.5.10. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aLoginThatReadOnlyDoesNotBindStillCannotWriteOnAStandby(boolean driverPassesModeOn) throws Exception {
        set.primary().execute("drop user if exists admin");
        set.primary().createUser("admin", PASSWORD);
        set.primary().execute("grant all on *.* to 'admin'@'%'", addNumberFunction());
        set.awaitReplay();
        ExclusiveDataSource source = open(
                builder -> builder.replicas(true).property("readOnlyPropagatesToServer", "" + driverPassesModeOn),
                PoolSettings.builder().defaultUser("admin", PASSWORD).nodes(set.nodes()));
        awaitReadsOn(source, APP, set.standbys());
        long number = nextNumber();

        for (Route route :
                List.of(Route.replica(), Route.node(set.standbys().get(0).node()))) {
            for (String sql : List.of("insert into numbers (n) values (" + number + ")", "create table t (n int)")) {
                for (Way way : Way.values()) {
                    assertThatThrownBy(() -> way.run(
                                    source,
                                    route,
                                    held -> held.createStatement().execute(sql)))
                            .hasStackTraceContaining("which is a standby");
                }
            }
            for (Way way : Way.values()) {
                for (boolean inTransaction : List.of(false, true)) {
                    assertThatThrownBy(() -> way.run(source, route, held -> {
                                route.run(() -> held.setAutoCommit(!inTransaction));
                                assertThat(route.call(() -> portOf(held))).isIn(ports(set.standbys()));
                                return route.call(() -> query(held, "select add_number(" + number + ")"));
                            }))
                            .hasStackTraceContaining("READ ONLY transaction");
                }
            }
        }

        assertThat(set.servers()).noneMatch(server -> has(server, number));
        assertThat(has(set.primary(), write(source, APP))).isTrue();
    }

    @Test
    void aReplicaWithoutReadOnlyGetsReadsAndNoWritesEvenWhileItsReplicationIsStopped() throws Exception {
        set.standbys().forEach(standby -> freeze(standby, false));
        try {
            ExclusiveDataSource source = withReplicas();
            SqlServer stopped = set.standbys().get(0);
            set.pauseReplay(stopped);
            awaitReadsOn(source, APP, set.standbys().subList(1, 2));

            assertThat(has(set.primary(), write(source, ALICE))).isTrue();
            ExclusiveDataSource later =
                    open(builder -> builder.replicas(true), settings().nodes(set.nodes()));
            assertThat(has(set.primary(), write(later, ALICE))).isTrue();
        } finally {
            set.standbys().forEach(standby -> freeze(standby, true));
        }
    }
}
