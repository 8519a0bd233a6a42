package dev.exclusivepool.cluster;

import static dev.exclusivepool.PoolStatistics.ReadFallback.NO_STANDBY;
import static dev.exclusivepool.PoolStatistics.ReadFallback.OWN_WRITE;
import static dev.exclusivepool.cluster.ClusterFixture.PASSWORD;
import static dev.exclusivepool.cluster.ClusterFixture.eventually;
import static dev.exclusivepool.cluster.ClusterFixture.query;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.exclusivepool.Caps;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.NodeStatus.Role;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.LogCapture;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.task.Pools;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.SqlServer;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What holds for a primary and its standbys on every database that has them. */
abstract class ReplicasContract extends ReplicatedFixture {
    /** Makes a running primary refuse writes, or take them again. */
    abstract void freeze(SqlServer server, boolean frozen);

    /** Defines {@code add_number(n)}, which inserts a row and returns its number. */
    abstract String addNumberFunction();

    /** A query for the value of the shared login's setting {@code app.tenant}. */
    abstract String tenantQuery();

    private static NodeStatus status(ExclusiveDataSource source, SqlServer server) {
        return source.pool().nodes().get(server.node());
    }

    @Test
    void rolesAreFoundAndReadsSpreadEvenlyOverTheStandbys() throws Exception {
        ExclusiveDataSource source = withReplicas();
        SqlServer primary = set.primary();

        assertThat(status(source, primary).role()).isEqualTo(Role.PRIMARY);
        // No read waits for a standby's login or role check, which can outlast a round. The standby catches up
        // afterwards.
        List<Integer> ports = new ArrayList<>();
        eventually(() -> {
            ports.addAll(portsOfReads(source, APP, 100));
            for (Way way : Way.values()) {
                for (int i = 0; i < 50; i++) {
                    ports.add(way.run(source, ALICE.onReplica(), this::portOf));
                }
            }
            for (SqlServer standby : set.standbys()) {
                assertThat(Collections.frequency(ports, standby.port()))
                        .isCloseTo(ports.size() / 2, withinPercentage(20));
            }
        });
        assertThat(ports).doesNotContain(primary.port());
        for (SqlServer standby : set.standbys()) {
            assertThat(status(source, standby).role()).isEqualTo(Role.STANDBY);
            assertThat(status(source, standby).lag()).isNotNull();
        }
        for (Way way : Way.values()) {
            assertThat(way.run(source, APP, this::portOf)).isEqualTo(primary.port());
        }
        assertThat(read(source, Route.primary(), 0).port()).isEqualTo(primary.port());
    }

    /** As a controller does that loads a row in a read-only transaction, and then saves it. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aReadSeesEveryCommitOfAnotherInstanceAndUser(boolean autoCommit) throws Exception {
        ExclusiveDataSource here = withReplicas();
        ExclusiveDataSource there =
                withReplicas(builder -> builder.autoCommit(autoCommit).maxLag(Duration.ofMinutes(5)));
        SqlServer other = set.standbys().get(1);
        for (int i = 0; i < 200; i++) {
            if (i == 100) {
                set.pauseReplay(set.standbys().get(0));
            }
            assertThat(read(there, APP, write(here, ALICE)).found()).isTrue();
        }
        awaitReadsOn(there, APP, List.of(other));

        set.pauseReplay(other);
        long number = write(here, ALICE);
        long before = fallbacks(there);
        assertThat(read(there, APP, number))
                .isEqualTo(new Read(true, set.primary().port()));
        assertThat(fallbacks(there)).isEqualTo(before + 1);
        assertThat(read(there, APP.onReplica(), number).found())
                .as("under the weaker rule")
                .isFalse();
    }

    private static long fallbacks(ExclusiveDataSource source) {
        return source.pool().statistics().readFallbacks().values().stream()
                .mapToLong(n -> n)
                .sum();
    }

    @Test
    void eachTransactionOfAHeldConnectionIsFreshAndBeginsAtItsOwnFirstStatement() throws Exception {
        ExclusiveDataSource source = withReplicas(builder -> builder.maxLag(Duration.ofMinutes(5)));
        try (Connection held = source.getConnection()) {
            held.setReadOnly(true);
            held.setAutoCommit(false);
            held.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            for (int i = 0; i < 20; i++) {
                if (i == 15) {
                    set.standbys().forEach(set::pauseReplay);
                }
                assertThat(query(held, "select count(*) from numbers where n = " + write(source, ALICE)))
                        .isEqualTo("1");
                held.commit();
            }
        }
    }

    @Test
    void aConnectionThatIsPinnedToAStandbyFailsRatherThanReadsStaleRows() throws Exception {
        ExclusiveDataSource source = withReplicas(builder -> builder.maxLag(Duration.ofMinutes(5)));
        try (Connection held = source.getConnection()) {
            held.setReadOnly(true);
            held.createStatement().executeQuery("select 1").next();
            set.standbys().forEach(set::pauseReplay);
            String count = "select count(*) from numbers where n = " + write(source, ALICE);

            assertThatThrownBy(() -> query(held, count)).isInstanceOf(SQLTransientException.class);
        }
    }

    @Test
    void nineReadsInTenRunOnStandbysBesideASteadyWriter() throws Exception {
        ExclusiveDataSource source = withReplicas();
        AtomicLong last = new AtomicLong(write(source, APP));
        AtomicBoolean over = new AtomicBoolean();
        Future<?> writer = background.submit(() -> {
            while (!over.get()) {
                last.set(write(source, APP));
                Thread.sleep(5);
            }
            return null;
        });
        try {
            // A round may be lost to a machine that gives the standbys no time.
            eventually(() -> {
                int onStandbys = 0;
                for (int i = 0; i < 500; i++) {
                    Read read = read(source, APP, last.get());
                    if (!read.found()) {
                        throw new IllegalStateException("A stale read on port " + read.port());
                    }
                    onStandbys += read.port() == set.primary().port() ? 0 : 1;
                }
                assertThat(onStandbys).isGreaterThanOrEqualTo(450);
            });
        } finally {
            over.set(true);
            writer.get();
        }
    }

    @Test
    void whileNothingIsWrittenAReadCostsOneMoreRoundTripAndThatIsToThePrimary() throws Exception {
        try (Relay primary = Relay.to(set.primary());
                Relay standby = Relay.to(set.standbys().get(0))) {
            ExclusiveDataSource source =
                    open(builder -> builder.replicas(true), settings().nodes(List.of(primary.node(), standby.node())));
            awaitReadsOn(source, APP, set.standbys().subList(0, 1));
            int reads = 200;
            int start = standby.roundTrips();
            portsOfReads(source, APP.onReplica(), reads);
            int unchecked = standby.roundTrips() - start;
            int atPrimary = primary.roundTrips();
            int atStandby = standby.roundTrips();

            portsOfReads(source, APP, reads);

            // The rest are the questions that the clock puts.
            assertThat(primary.roundTrips() - atPrimary).isBetween(reads, reads + 40);
            assertThat(standby.roundTrips() - atStandby).isCloseTo(unchecked, within(40));
            closePools();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aStandbyThatSharesItsAddressWithAFasterOneIsFoundOut(boolean allWrites) throws Exception {
        SqlServer slow = set.standbys().get(1);
        try (Relay address = Relay.to(set.standbys().get(0))) {
            ExclusiveDataSource source = open(
                    builder -> builder.replicas(true).readAllWrites(allWrites),
                    settings().nodes(List.of(set.primary().node(), address.node())));
            eventually(() ->
                    assertThat(source.pool().nodes().get(address.node()).lag()).isNotNull());
            address.redirect(slow);
            awaitReadsOn(source, ALICE, List.of(slow));

            set.pauseReplay(slow);
            long number = write(source, ALICE);
            awaitReadsOn(source, APP.forClient("idle"), List.of(set.primary()));

            for (Way way : Way.values()) {
                assertThat(way.run(source, ALICE.onReplica(), this::portOf))
                        .isEqualTo(set.primary().port());
            }
            assertThat(read(source, ALICE, number).found()).isTrue();
            closePools();
        }
    }

    @Test
    void aReadThatWasQueuedBeforeItsUsersWriteSeesItAndCountsOnlyIfItRuns() throws Exception {
        SqlServer standby = set.standbys().get(0);
        ExclusiveDataSource source = withCapOfFour(standby, builder -> builder.maxLag(Duration.ofMinutes(5)));
        List<Connection> slow = fill(source, standby);
        long number = nextNumber();
        String count = "select count(*) from numbers where n = " + number;
        Future<Read> read = background.submit(() -> read(source, ALICE.onReplica(), number));
        Future<String> task = source.pool().submit(ALICE.onReplica(), connection -> query(connection, count));
        Future<String> cancelled = source.pool().submit(ALICE.onReplica(), connection -> query(connection, count));
        eventually(() -> assertThat(source.pool().counts().waiting()).isEqualTo(3));
        long before = fallbacks(source);

        set.pauseReplay(standby);
        try (Connection writer = ALICE.call(source::getConnection)) {
            insert(writer, number);
        }
        cancelled.cancel(true);
        closeAll(slow);

        assertThat(read.get().found()).isTrue();
        assertThat(task.get()).isEqualTo("1");
        assertThat(fallbacks(source)).isEqualTo(before + 2);
    }

    private ExclusiveDataSource withCapOfFour(SqlServer standby, UnaryOperator<ExclusiveDataSource.Builder> options) {
        ExclusiveDataSource source = open(
                builder -> options.apply(builder.replicas(true)),
                settings()
                        .nodes(List.of(set.primary().node(), standby.node()))
                        .maximumPoolSize(8)
                        .limiter(Pools.limiter(Caps.of(4, 4))));
        awaitReadsOn(source, APP, List.of(standby));
        return source;
    }

    /** Takes all that a cap of four leaves for work. */
    private List<Connection> fill(ExclusiveDataSource source, SqlServer server) throws SQLException {
        List<Connection> held = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            Connection connection = APP.on(server.node()).call(source::getConnection);
            connection.setAutoCommit(false);
            portOf(connection);
            held.add(connection);
        }
        assertThat(source.pool().limiter().snapshot().nodes().get(server.node()).open())
                .isEqualTo(4);
        return held;
    }

    private static void closeAll(List<Connection> held) throws SQLException {
        for (Connection connection : held) {
            connection.close();
        }
    }

    @Test
    void aFullStandbyShowsNoFalseLagAndItsPromotionIsSeen() throws Exception {
        SqlServer former = set.primary();
        SqlServer standby = set.standbys().get(0);
        SqlServer other = set.standbys().get(1);
        ExclusiveDataSource source = withCapOfFour(standby, builder -> builder);
        List<Connection> reports = fill(source, standby);

        for (long start = System.nanoTime(); System.nanoTime() - start < 1_500_000_000; ) {
            write(source, ALICE);
            set.awaitReplay();
        }
        eventually(() -> assertThat(status(source, standby).lag()).isZero());

        try (LogCapture log = new LogCapture()) {
            set.promote(standby);
            eventually(() -> assertThat(status(source, former).role()).isEqualTo(Role.FORMER_PRIMARY));
            eventually(() -> assertThat(log.text())
                    .contains("Writes have moved from " + former.node() + " to " + standby.node())
                    .contains("The former primary " + former.node() + " still takes writes"));
        }
        closeAll(reports);
        assertThat(has(standby, write(source, ALICE))).isTrue();
        set.rejoin(other);
    }

    @Test
    void aFullPrimaryNeitherHoldsUpReadsNorHidesLag() throws Exception {
        SqlServer standby = set.standbys().get(0);
        Duration maxLag = Duration.ofMillis(800);
        ExclusiveDataSource source = withCapOfFour(standby, builder -> builder.maxLag(maxLag));
        long number = write(source, ALICE);
        List<Connection> jobs = fill(source, set.primary());
        set.awaitReplay();

        assertThat(read(source, ALICE, number)).isEqualTo(new Read(true, standby.port()));

        set.pauseReplay(standby);
        insert(jobs.get(0), nextNumber());
        jobs.get(0).commit();
        portOf(jobs.get(0));
        eventually(() -> assertThat(status(source, standby).lag()).isGreaterThan(maxLag));
        closeAll(jobs);
    }

    @Test
    void withNoPrimaryTheMostAdvancedStandbyServesEvenTheWriter() throws Exception {
        ExclusiveDataSource source = withReplicas();
        SqlServer ahead = set.standbys().get(1);
        set.pauseReplay(set.standbys().get(0));
        long number = write(source, ALICE);
        eventually(() -> assertThat(has(ahead, number)).isTrue());

        set.primary().stop();

        for (int i = 0; i < 10; i++) {
            assertThat(read(source, ALICE, number)).isEqualTo(new Read(true, ahead.port()));
        }
    }

    @Test
    void twoThousandWritesAreEachReadBackAtOnceWhileOtherUsersStayOnTheStandbys() throws Exception {
        ExclusiveDataSource source = readingOwnWrites();

        for (int i = 0; i < 2000; i++) {
            if (i == 1000) {
                set.pauseReplay(set.standbys().get(0));
            }
            assertThat(read(source, ALICE, write(source, ALICE)).found()).isTrue();
            if (i % 20 == 0) {
                assertThat(read(source, APP, 0).port()).isIn(ports(set.standbys()));
            }
        }

        assertThat(source.pool().statistics().readFallbacks().get(OWN_WRITE)).isGreaterThan(1000);
        awaitReadsOn(source, ALICE, set.standbys().subList(1, 2));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void everyWayOfWritingCounts(boolean autoCommit) throws Exception {
        set.primary().execute(addNumberFunction());
        set.awaitReplay();
        ExclusiveDataSource source = withReplicas(
                builder -> builder.autoCommit(autoCommit).readAllWrites(false).maxLag(Duration.ofMinutes(5)));
        set.standbys().forEach(set::pauseReplay);

        long byTask = nextNumber();
        source.pool().execute(APP.forClient("task"), connection -> {
            insert(connection, byTask);
            return commit(connection);
        });
        assertThat(read(source, APP.forClient("task"), byTask).found()).isTrue();

        long byFunction = nextNumber();
        try (Connection held = APP.forClient("function").call(source::getConnection)) {
            query(held, "select add_number(" + byFunction + ")");
            commit(held);
            assertThat(read(source, APP.forClient("function"), byFunction).found())
                    .as("before the connection is returned")
                    .isTrue();
        }

        long inScope = nextNumber();
        try (Connection held = source.getConnection()) {
            held.setAutoCommit(false);
            Route.client("inner").run(() -> insert(held, inScope));
            held.commit();
        }
        assertThat(read(source, Route.client("inner"), inScope).found()).isTrue();
        assertThat(read(source, Route.client("idle"), 0).port()).isIn(ports(set.standbys()));
    }

    @Test
    void soDoWritesThatCommitThemselvesOrThatTheDriverMakes() throws Exception {
        ExclusiveDataSource source = readingOwnWrites();
        long first = write(source, ALICE);
        long second = write(source, ALICE);
        set.awaitReplay();
        set.standbys().forEach(set::pauseReplay);

        Route batch = Route.client("batch");
        try (Connection held = batch.call(source::getConnection);
                Statement statement = held.createStatement()) {
            held.setAutoCommit(false);
            statement.addBatch("delete from numbers where n = " + first);
            statement.addBatch("commit");
            statement.executeBatch();
        }
        assertThat(read(source, batch, first).found()).isFalse();

        Route cursor = Route.client("cursor");
        try (Connection held = cursor.call(source::getConnection);
                Statement statement = held.createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE);
                ResultSet row = statement.executeQuery("select n from numbers where n = " + second)) {
            row.next();
            row.deleteRow();
            assertThat(read(source, cursor, second).found()).isFalse();
        }
    }

    @Test
    void aHeldConnectionStopsCountingAsAWriterAtItsCommit() throws Exception {
        ExclusiveDataSource source = readingOwnWrites();
        Route ann = Route.client("ann");
        try (Connection held = source.getConnection()) {
            held.setAutoCommit(false);
            ann.run(() -> insert(held, nextNumber()));
            held.commit();
            awaitReadsOn(source, ann, set.standbys());
            set.standbys().forEach(set::pauseReplay);

            Route.client("ben").run(() -> insert(held, nextNumber()));
            held.commit();

            assertThat(read(source, ann, 0).port()).isIn(ports(set.standbys()));
        }
    }

    private static boolean commit(Connection connection) throws SQLException {
        if (!connection.getAutoCommit()) {
            connection.commit();
        }
        return true;
    }

    @Test
    void aBookmarkCarriesAClientsWriteToAnotherInstance() throws Exception {
        ExclusiveDataSource here = withReplicas();
        ExclusiveDataSource there = readingOwnWrites();
        set.standbys().forEach(set::pauseReplay);
        Route ann = Route.client("ann");
        long number = write(here, ann);

        Route marked = ann.after(ann.call(here::bookmark));

        assertThat(read(there, ann, number).found()).isFalse();
        assertThat(read(there, marked, number))
                .isEqualTo(new Read(true, set.primary().port()));
        set.resumeReplay(set.standbys().get(1));
        awaitReadsOn(there, marked, set.standbys().subList(1, 2));
        assertThat(read(there, marked, number).found()).isTrue();
    }

    @Test
    void withoutReadYourWritesAWriterStaysOnTheStandbys() throws Exception {
        ExclusiveDataSource source =
                withReplicas(builder -> builder.readYourWrites(false).maxLag(Duration.ofMinutes(5)));
        set.standbys().forEach(set::pauseReplay);

        assertThat(read(source, ALICE, write(source, ALICE)).found()).isFalse();
    }

    @Test
    void aStandbyThatLagsOrStopsLeavesAndComesBack() throws Exception {
        Duration maxLag = Duration.ofMillis(300);
        ExclusiveDataSource source = withReplicas(builder -> builder.maxLag(maxLag));
        SqlServer slow = set.standbys().get(0);
        SqlServer other = set.standbys().get(1);
        set.pauseReplay(slow);
        write(source, ALICE);

        eventually(() -> assertThat(status(source, slow).lag()).isGreaterThan(maxLag));
        awaitReadsOn(source, APP, List.of(other));

        other.stop();
        eventually(() -> assertThat(status(source, other).lag()).isNull());
        awaitReadsOn(source, APP, List.of(set.primary()));
        assertThat(source.pool().statistics().readFallbacks().get(NO_STANDBY)).isPositive();

        set.resumeReplay(slow);
        other.restart();
        awaitReadsOn(source, APP, set.standbys());
    }

    @Test
    void waitingWorkMovesToThePromotedStandbyAndTheFormerPrimaryGetsNothing() throws Exception {
        ExclusiveDataSource source = withReplicas();
        SqlServer former = set.primary();
        SqlServer left = set.standbys().get(0);
        long inFlight = nextNumber();
        try (Connection held = source.getConnection()) {
            held.setAutoCommit(false);
            insert(held, inFlight);
            former.stop();
            assertThatThrownBy(held::commit).isInstanceOf(SQLException.class);
        }
        eventually(() -> assertThat(status(source, former).state()).isEqualTo(NodeStatus.State.DOWN));
        Future<Long> waiting = background.submit(() -> write(source, ALICE));
        eventually(() -> assertThat(source.pool().counts().waiting()).isOne());
        assertThat(read(source, Route.client("reader"), 0).port()).isIn(ports(set.standbys()));

        set.promote(set.standbys().get(1));

        assertThat(has(set.primary(), waiting.get())).isTrue();
        assertThat(has(set.primary(), inFlight)).isFalse();
        former.restart();
        eventually(() -> assertThat(status(source, former).state()).isEqualTo(NodeStatus.State.UP));
        assertThat(status(source, former).role()).isEqualTo(Role.FORMER_PRIMARY);
        ExclusiveDataSource later =
                open(builder -> builder.replicas(true), settings().nodes(set.nodes()));
        for (ExclusiveDataSource each : List.of(source, later)) {
            assertThat(has(set.primary(), write(each, ALICE))).isTrue();
            assertThat(portsOfReads(each, Route.client("reader"), 20))
                    .as("while a standby follows the former primary")
                    .containsOnly(set.primary().port());
        }

        // On PostgreSQL it may have replayed the former primary's last words, which the new one never heard.
        set.rejoin(left);
        set.rejoin(former);
        awaitReadsOn(source, APP, List.of(left, former));
    }

    @Test
    void sitesPassOverAStandbyAndNeverGoBackToTheFormerPrimary() throws Exception {
        SqlServer former = set.primary();
        ExclusiveDataSource source = withSites(former);
        SqlServer secondSite = set.servers().stream()
                .filter(server -> !server.equals(former))
                .toList()
                .get(1);
        assertThat(has(former, write(source, APP))).isTrue();
        set.awaitReplay();

        former.stop();
        set.promote(secondSite);
        set.follow(set.standbys().get(0));
        assertThat(has(secondSite, write(source, APP))).isTrue();

        former.restart();
        eventually(() -> assertThat(status(source, former).state()).isEqualTo(NodeStatus.State.UP));
        for (ExclusiveDataSource each : List.of(source, withSites(former))) {
            for (int i = 0; i < 10; i++) {
                assertThat(has(secondSite, write(each, ALICE))).isTrue();
            }
        }
    }

    @Test
    void aNodeThatTurnsReadOnlyUnderOpenConnectionsIsNoticedButACallersOwnModeIsNoSign() throws Exception {
        SqlServer primary = set.primary();
        ExclusiveDataSource source = withSites(primary);
        try (Connection connection = source.getConnection()) {
            connection.createStatement().execute("start transaction read only");
            assertThatThrownBy(() -> insert(connection, nextNumber())).isInstanceOf(SQLException.class);
        }
        assertThat(has(primary, write(source, APP))).isTrue();
        assertThat(status(source, primary).role()).isEqualTo(Role.PRIMARY);

        freeze(primary, true);
        Future<Long> waiting;
        try {
            eventually(() -> assertThat(status(source, primary).role()).isEqualTo(Role.STANDBY));
            waiting = background.submit(() -> write(source, APP));
            eventually(() -> assertThat(source.pool().counts().waiting()).isOne());
        } finally {
            freeze(primary, false);
        }
        assertThat(has(primary, waiting.get())).isTrue();
    }

    @Test
    void aReadOnlyPoolTakesAnySite() throws Exception {
        SqlServer standby = set.standbys().get(0);
        ExclusiveDataSource source = open(
                builder -> builder.readOnly(true),
                settings()
                        .nodes(standby.node())
                        .highAvailability(true)
                        .highAvailabilitySites(List.of(set.primary().node())));

        assertThat(read(source, APP, 0).port()).isEqualTo(standby.port());
    }

    @Test
    void capsAndTheSharedLoginHoldOnEveryNodeEvenWithRoomForOneWorker() throws Exception {
        List<Relay> relays = set.servers().stream().map(Relay::to).toList();
        try {
            ExclusiveDataSource source = open(
                    builder -> builder.replicas(true).readAllWrites(false).sharedLoginSetting("app.tenant"),
                    PoolSettings.builder()
                            .defaultUser("app", PASSWORD)
                            .nodes(relays.stream().map(Relay::node).toList())
                            .limiter(Pools.limiter(Caps.of(2, 1))));
            awaitReadsOn(source, APP, set.standbys());
            List<Future<Boolean>> tenants = IntStream.range(0, 8)
                    .mapToObj(i -> background.submit(() -> workAsTenant(source, "tenant" + i, i % 2 == 0)))
                    .toList();

            assertThat(ClusterFixture.results(tenants)).containsOnly(true);
            assertThat(relays).extracting(Relay::peak).containsOnly(2);
        } finally {
            closePools();
            relays.forEach(Relay::close);
        }
    }

    private boolean workAsTenant(ExclusiveDataSource source, String name, boolean writes) throws Exception {
        Route tenant = Route.user(name);
        for (int i = 0; i < 30; i++) {
            if (writes) {
                assertThat(read(source, tenant, write(source, tenant)).found()).isTrue();
            }
            Way way = i % 2 == 0 ? Way.TASK : Way.DATA_SOURCE;
            int port = way.run(source, tenant.onReplica(), connection -> {
                assertThat(query(connection, tenantQuery())).isEqualTo(name);
                return portOf(connection);
            });
            assertThat(writes || port != set.primary().port()).isTrue();
        }
        return true;
    }

    @Test
    void aHeldConnectionMovesFromAStandbyToThePrimaryWithItsSettings() throws Exception {
        ExclusiveDataSource source = withReplicas();
        Connection held = source.getConnection();
        try (held) {
            assertThat(source.pool().counts().waiting()).isZero();
            held.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            held.setAutoCommit(false);
            held.setReadOnly(true);
            assertThat(portOf(held)).isIn(ports(set.standbys()));
            held.commit();

            held.setReadOnly(false);
            long number = nextNumber();
            insert(held, number);
            assertThat(held.getTransactionIsolation()).isEqualTo(Connection.TRANSACTION_REPEATABLE_READ);
            assertThat(has(set.primary(), number)).isFalse();
            held.commit();
            assertThat(has(set.primary(), number)).isTrue();

            // On the primary, or on a standby that has the write by now.
            held.setReadOnly(true);
            assertThat(query(held, "select count(*) from numbers where n = " + number))
                    .isEqualTo("1");
        }
        assertThat(held.isClosed()).isTrue();
        assertThatThrownBy(held::createStatement).hasMessageContaining("closed");

        Connection unused = source.getConnection();
        unused.close();
        assertThat(unused.isValid(1)).isFalse();
        assertThatThrownBy(unused::createStatement).hasMessageContaining("closed");
    }

    @Test
    void workThatNeedsThePrimaryNeverRunsOnAStandby() throws Exception {
        ExclusiveDataSource source = withReplicas();
        try (Connection held = source.getConnection()) {
            held.setReadOnly(true);
            held.setAutoCommit(false);
            held.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
            assertThat(portOf(held)).isEqualTo(set.primary().port());
        }
        try (Connection held = source.getConnection()) {
            held.setReadOnly(true);
            held.setAutoCommit(false);
            assertThat(Route.primary().call(() -> portOf(held)))
                    .isEqualTo(set.primary().port());
            held.commit();
            portOf(held);
            held.commit();
            assertThat(Route.primary().call(() -> portOf(held)))
                    .isEqualTo(set.primary().port());
        }
        try (Connection held = source.getConnection()) {
            held.setReadOnly(true);
            held.setAutoCommit(false);
            portOf(held);
            assertThatThrownBy(() -> Route.primary().call(() -> portOf(held)))
                    .hasMessageContaining("Bind the route before the transaction begins");
        }
    }

    @Test
    void noAcknowledgedWriteIsLostOrMisplacedWhileServersArePausedKilledAndPromoted() throws Exception {
        ExclusiveDataSource source = withReplicas(builder -> builder.maxLag(Duration.ofSeconds(1)));
        new Upheaval(this, source, Long.getLong("seed", 1)).run(Integer.getInteger("rounds", 2));
    }
}
