package dev.exclusivepool.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.Caps;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.jdbc.db.RoleQuery;
import dev.exclusivepool.internal.jdbc.db.postgres.PostgresRole;
import dev.exclusivepool.internal.jdbc.handle.Handle;
import dev.exclusivepool.internal.node.Reading.Log;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.ReplicaSet;
import dev.exclusivepool.testing.SqlServer;
import dev.exclusivepool.testing.Stopwatch;
import java.io.StringReader;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyManager;

class PostgresReplicasTest extends ReplicasContract {
    private static final Duration BORROW_TIMEOUT = Duration.ofSeconds(4);

    @Override
    ReplicaSet startSet() {
        return ReplicaSet.postgres(2);
    }

    @Override
    void freeze(SqlServer server, boolean frozen) {
        server.execute("alter system set default_transaction_read_only = " + frozen, "select pg_reload_conf()");
    }

    @Override
    String addNumberFunction() {
        return "create or replace function add_number(bigint) returns bigint language sql"
                + " as 'insert into numbers (n) values ($1) returning n'";
    }

    @Override
    String tenantQuery() {
        return "select current_setting('app.tenant')";
    }

    @Test
    void aFunctionThatWasReplacedByOneThatWritesIsReadBack() throws Exception {
        set.primary().execute("create function changing(bigint) returns bigint language sql stable as 'select $1'");
        set.awaitReplay();
        ExclusiveDataSource source = readingOwnWrites();
        try (Connection held = source.getConnection()) {
            ClusterFixture.query(held, "select changing(1)");
            set.primary().execute(addNumberFunction().replace("add_number", "changing"));
            set.awaitReplay();
            set.standbys().forEach(set::pauseReplay);
            Route caller = Route.client("caller");
            long number = nextNumber();

            caller.run(() -> ClusterFixture.query(held, "select changing(" + number + ")"));

            assertThat(read(source, caller, number).found()).isTrue();
        }
    }

    @Test
    void aCopyThatCommitsItselfCountsWhileItsConnectionIsStillHeld() throws Exception {
        ExclusiveDataSource source = readingOwnWrites();
        try (Connection held = ALICE.call(source::getConnection)) {
            CopyManager copy = held.unwrap(PGConnection.class).getCopyAPI();
            // Time for the standbys to be known to have all that was written until now.
            write(source, APP);
            awaitReadsOn(source, APP, set.standbys());
            set.standbys().forEach(set::pauseReplay);
            long copied = nextNumber();

            copy.copyIn("copy numbers (n) from stdin", new StringReader(copied + "\n"));

            assertThat(read(source, ALICE, copied).found()).isTrue();
        }
        set.standbys().forEach(set::resumeReplay);
        awaitReadsOn(source, ALICE, set.standbys());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aCommitThatDoesNotWaitForTheDiskIsReadBackToo(boolean allWrites) throws Exception {
        ExclusiveDataSource source =
                withReplicas(builder -> builder.readAllWrites(allWrites).initialScript("set synchronous_commit = off"));

        for (int i = 0; i < 3; i++) {
            long number = write(source, ALICE);
            ClusterFixture.eventually(() -> {
                Read read = read(source, ALICE, number);
                if (!read.found()) {
                    throw new IllegalStateException("A stale read on port " + read.port());
                }
                assertThat(read.port()).isIn(ports(set.standbys()));
            });
        }
    }

    @Test
    void aStandbyThatIsFedByAnUnfencedFormerPrimaryGetsNoReads() throws Exception {
        ExclusiveDataSource source = withReplicas();
        SqlServer former = set.primary();
        SqlServer left = set.standbys().get(0);

        // An open statement keeps it on the former primary.
        try (Connection held = source.getConnection();
                Statement ignored = held.createStatement()) {
            insert(held, nextNumber());
            set.promote(set.standbys().get(1));
            former.execute("insert into numbers (n) select -g from generate_series(1, 5000) g");

            awaitReadsOn(source, APP, List.of(set.primary()));
            assertThatThrownBy(() -> insert(held, nextNumber())).isInstanceOf(SQLException.class);
        }
        for (int i = 0; i < 100; i++) {
            assertThat(read(source, ALICE, write(source, ALICE)))
                    .isEqualTo(new Read(true, set.primary().port()));
        }
        assertThat(source.pool().nodes().get(left.node()).lag()).isNull();
        set.rejoin(left);
    }

    /** Until the pool has seen the promotion, it compares these answers with the former primary's. */
    @Test
    void whatAPromotedStandbyWritesItselfDoesNotCountAsReplayed() throws Exception {
        SqlServer standby = set.standbys().get(0);
        var query = (RoleQuery.WithPositions) PostgresRole.queries(false).get(0);
        try (Connection connection = standby.admin()) {
            query.read(connection);
            set.promote(standby);
            Log promoted = query.replayed(connection);

            standby.execute("insert into numbers (n) values (" + nextNumber() + ")");

            assertThat(query.replayed(connection)).isEqualTo(promoted);
        }
        // It went on following the former primary, past the point where the histories part.
        set.rejoin(set.standbys().get(0));
    }

    @Test
    void aReadIsFreshThoughASetterTookItsConnectionLongBefore() throws Exception {
        ExclusiveDataSource source = withReplicas();
        try (Connection held = source.getConnection()) {
            held.setReadOnly(true);
            held.setSchema("public");
            set.standbys().forEach(set::pauseReplay);
            long number = nextNumber();
            set.primary().execute("insert into numbers (n) values (" + number + ")");

            assertThat(ClusterFixture.query(held, "select count(*) from numbers where n = " + number))
                    .isEqualTo("1");
        }
    }

    @Test
    void aStandbyThatGoesSilentUnderAReadsQuestionLeavesItTimeForThePrimary() throws Exception {
        try (Relay standby = Relay.to(set.standbys().get(0))) {
            ExclusiveDataSource source = withOneConnectionEach(set.primary().node(), standby.node());
            standby.silence();
            long number = write(source, APP);
            Stopwatch watch = Stopwatch.start();

            assertThat(read(source, APP, number))
                    .isEqualTo(new Read(true, set.primary().port()));
            assertThat(watch.elapsed()).isLessThan(BORROW_TIMEOUT.plusSeconds(1));
            standby.restore();
            closePools();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aHolderWhoMustLeaveItsStandbyWaitsOneTimeoutInAll(boolean primaryIsSilent) throws Exception {
        try (Relay primary = Relay.to(set.primary());
                Relay standby = Relay.to(set.standbys().get(0))) {
            ExclusiveDataSource source = withOneConnectionEach(primary.node(), standby.node());
            try (Connection reader = source.getConnection();
                    Connection writer = source.getConnection()) {
                reader.setReadOnly(true);
                reader.unwrap(PGConnection.class);
                assertThat(portOf(reader)).isEqualTo(set.standbys().get(0).port());
                // Its open statement keeps the primary's only connection.
                writer.createStatement().executeUpdate("insert into numbers (n) values (" + nextNumber() + ")");
                (primaryIsSilent ? primary : standby).silence();
                Stopwatch watch = Stopwatch.start();

                assertThatThrownBy(reader::createStatement).isInstanceOf(SQLTransientConnectionException.class);
                assertThat(watch.elapsed()).isLessThan(BORROW_TIMEOUT.plusSeconds(1));
                primary.restore();
                standby.restore();
            }
            closePools();
        }
    }

    private ExclusiveDataSource withOneConnectionEach(String primary, String standby) {
        ExclusiveDataSource source = open(
                builder -> builder.replicas(true).maxLag(BORROW_TIMEOUT.dividedBy(2)),
                settings()
                        .nodes(primary, standby)
                        .limiter(Pools.limiter(Caps.of(2, 2)))
                        .connectionTimeout(BORROW_TIMEOUT)
                        .validationTimeout(BORROW_TIMEOUT.multipliedBy(2)));
        awaitReadsOn(source, APP, set.standbys().subList(0, 1));
        return source;
    }

    @Test
    void aHolderStopsWritingWhenThePrimaryIsRemoved() throws Exception {
        ExclusiveDataSource source = withReplicas();
        try (Connection held = source.getConnection();
                Statement ignored = held.createStatement()) {
            insert(held, nextNumber());

            source.pool().removeNode(set.primary().node());

            ClusterFixture.eventually(
                    () -> assertThatThrownBy(() -> insert(held, nextNumber())).isInstanceOf(SQLException.class));
        }
    }

    /** The server flushes whole pages, and no standby can replay the record that the last one cuts in two. */
    @Test
    void aLogThatEndsHalfwayThroughARecordIsNotLag() throws Exception {
        ExclusiveDataSource source = withReplicas(builder -> builder.maxLag(Duration.ofMillis(300)));
        try (Connection held = ALICE.call(source::getConnection)) {
            held.setAutoCommit(false);
            held.createStatement().execute("insert into numbers (n) select -g from generate_series(9001, 9500) g");

            for (long start = System.nanoTime(); System.nanoTime() - start < 1_500_000_000; ) {
                assertThat(read(source, APP, 0).port()).isIn(ports(set.standbys()));
            }
        }
    }

    @Test
    void anEvictedTenantIsNotLetInAgainByAStandbyThatStillListsIt() throws Exception {
        long listed = nextNumber();
        set.primary().execute("insert into numbers (n) values (" + listed + ")");
        set.awaitReplay();
        AtomicReference<ExclusiveDataSource> self = new AtomicReference<>();
        ExclusiveDataSource source = open(
                builder -> builder.replicas(true).maxLag(Duration.ofMinutes(5)).sharedLoginSetting("app.tenant"),
                settings()
                        .nodes(set.nodes())
                        .userDirectory(
                                name -> read(self.get(), Route.open(), listed).found() ? UserProfile.DEFAULTS : null));
        self.set(source);
        Route tenant = Route.user("leaving");
        write(source, tenant);
        awaitReadsOn(source, APP, set.standbys());
        set.standbys().forEach(set::pauseReplay);

        set.primary().execute("delete from numbers where n = " + listed);
        source.pool().evict("leaving");

        assertThatThrownBy(() -> write(source, tenant)).hasMessageContaining("has no user 'leaving'");
    }

    /** Each login says what its server is. */
    @Test
    void oneTenantsReadOnlyDatabaseDoesNotMakeThePrimaryAStandby() throws Exception {
        set.primary()
                .execute("create database t_frozen", "alter database t_frozen set default_transaction_read_only = on");
        ExclusiveDataSource source = open(
                builder -> builder.replicas(true).sharedLoginUrl(set.url().replace("/test", "/t_{user}")),
                settings().nodes(set.nodes()).limiter(Pools.limiter(Caps.of(2, 1))));

        assertThat(source.pool().execute(Route.user("frozen"), this::portOf))
                .isEqualTo(set.primary().port());
        assertThat(has(set.primary(), write(source, APP))).isTrue();
    }

    /** As open-in-view does it where auto-commit is off, and no call shows that a transaction begins. */
    @Test
    void aWriteFollowsAReadOnlyTransactionThatRanUnderAReplicaRoute() throws Exception {
        ExclusiveDataSource source = withReplicas(builder -> builder.autoCommit(false));
        try (Connection held = Route.replica().call(source::getConnection)) {
            Route.replica().run(() -> {
                held.setReadOnly(true);
                portOf(held);
                held.commit();
                held.setReadOnly(false);
            });

            assertThat(portOf(held)).isEqualTo(set.primary().port());
        }
    }

    @Test
    void aWriteFollowsEntitiesThatALaterTransactionReadUnderAReplicaRoute() throws Exception {
        ExclusiveDataSource source = withReplicas();
        awaitReadsOn(source, APP, set.standbys());
        try (Connection held = source.getConnection()) {
            Route.replica().run(() -> {
                held.setAutoCommit(false);
                portOf(held);
                held.unwrap(Handle.class).keepRoute(true);
                held.setAutoCommit(true);
            });
            held.setAutoCommit(false);

            insert(held, nextNumber());

            assertThat(portOf(held)).isEqualTo(set.primary().port());
        }
    }

    @Test
    void anUnknownUserIsRefusedBeforeAnyStatement() {
        ExclusiveDataSource source = withReplicas();
        assertThatThrownBy(() -> Route.user("nobody").call(source::getConnection))
                .hasMessageContaining("has no user");
    }

    @Test
    void aWrongPasswordStopsTheStartWithItsCause() {
        assertThatThrownBy(() -> open(
                        builder -> builder.replicas(true),
                        PoolSettings.builder().defaultUser("app", "wrong").nodes(set.nodes())))
                .isInstanceOf(PoolException.class)
                .hasMessageContaining("authentication failed");
    }

    @Test
    void anotherDatabaseStopsTheStartWithTheReason() {
        assertThatThrownBy(() -> ExclusiveDataSource.builder("jdbc:h2:mem:replicas")
                        .replicas(true)
                        .build(PoolSettings.builder()
                                .start(PoolSettings.Start.UNLESS_REFUSED)
                                .build()))
                .hasMessageContainingAll("replicas.enabled needs PostgreSQL", "is H2");
    }

    @Test
    void aWriteThroughAViewCountsBeforeThePoolHasReadTheCatalog() throws Exception {
        long number = nextNumber();
        set.primary().execute(addNumberFunction(), "create view adding as select add_number(" + number + ")");
        set.awaitReplay();
        ExclusiveDataSource source = readingOwnWrites();
        set.standbys().forEach(set::pauseReplay);

        try (Connection held = ALICE.call(source::getConnection)) {
            ClusterFixture.query(held, "select * from adding");
        }

        assertThat(read(source, ALICE, number).found()).isTrue();
    }

    @Test
    void aWriteThatNamesItsUserAndItsNodeCountsForTheResolversClient() throws Exception {
        ExclusiveDataSource source = open(
                builder -> builder.replicas(true).readAllWrites(false).maxLag(Duration.ofMinutes(5)),
                settings().nodes(set.nodes()).routeResolver(() -> Route.client("ann")));
        awaitReadsOn(source, APP, set.standbys());
        set.standbys().forEach(set::pauseReplay);

        long number = write(source, ALICE.on(set.primary().node()));

        assertThat(read(source, ALICE, number).found()).isTrue();
    }
}
