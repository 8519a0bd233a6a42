package dev.exclusivepool.cluster;

import static dev.exclusivepool.cluster.ClusterFixture.PASSWORD;
import static dev.exclusivepool.cluster.ClusterFixture.eventually;
import static dev.exclusivepool.cluster.ClusterFixture.query;
import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.ReplicaSet;
import dev.exclusivepool.testing.SqlServer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.TestInstance;

/** A primary with two standbys, and a table of numbered rows. Whichever server a test promotes stays the primary. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class ReplicatedFixture {
    static final Route APP = Route.defaultUser();
    static final Route ALICE = Route.user("alice");

    final ExecutorService background = Executors.newCachedThreadPool();
    ReplicaSet set;

    private final List<ExclusiveDataSource> opened = new CopyOnWriteArrayList<>();
    private final AtomicLong numbers = new AtomicLong();

    abstract ReplicaSet startSet();

    @BeforeAll
    void startServers() {
        set = startSet();
        set.primary().createUser("app", PASSWORD);
        set.primary().createUser("alice", PASSWORD);
        set.primary().execute("create table numbers (n bigint primary key, port varchar(10))");
        set.awaitReplay();
    }

    @AfterEach
    void mendSet() {
        closePools();
        for (SqlServer server : set.servers()) {
            if (!server.equals(set.primary()) && !set.standbys().contains(server)) {
                set.rejoin(server);
            } else if (!server.isRunning()) {
                server.restart();
            }
        }
        for (SqlServer standby : set.standbys()) {
            set.resumeReplay(standby);
            set.follow(standby);
        }
        set.primary().execute("insert into numbers (n) values (" + nextNumber() + ")");
        set.awaitReplay();
    }

    @AfterAll
    void stopServers() {
        background.shutdownNow();
        set.close();
    }

    void closePools() {
        opened.forEach(source -> source.pool().shutdown(Duration.ofSeconds(1)));
        opened.clear();
    }

    PoolSettings.Builder settings() {
        return PoolSettings.builder()
                .defaultUser("app", PASSWORD)
                .user("alice", PASSWORD)
                .allowUnrouted(true);
    }

    ExclusiveDataSource open(UnaryOperator<ExclusiveDataSource.Builder> options, PoolSettings.Builder settings) {
        ExclusiveDataSource source =
                options.apply(ExclusiveDataSource.builder(set.url())).build(settings.build());
        opened.add(source);
        return source;
    }

    /** The primary is listed last. Returns once both standbys serve reads. */
    ExclusiveDataSource withReplicas(UnaryOperator<ExclusiveDataSource.Builder> options) {
        List<String> nodes = new ArrayList<>(set.nodes());
        nodes.remove(set.primary().node());
        nodes.add(set.primary().node());
        ExclusiveDataSource source = open(
                builder -> options.apply(builder.replicas(true)), settings().nodes(nodes));
        awaitReadsOn(source, APP, set.standbys());
        return source;
    }

    /** Under the weaker rule, and with any lag allowed. */
    ExclusiveDataSource readingOwnWrites() {
        return withReplicas(builder -> builder.readAllWrites(false).maxLag(Duration.ofMinutes(5)));
    }

    ExclusiveDataSource withReplicas() {
        return withReplicas(builder -> builder);
    }

    ExclusiveDataSource withSites(SqlServer first) {
        List<String> sites = new ArrayList<>(set.nodes());
        sites.remove(first.node());
        return open(
                builder -> builder,
                settings().nodes(first.node()).highAvailability(true).highAvailabilitySites(sites));
    }

    long nextNumber() {
        return numbers.incrementAndGet();
    }

    /** Commits a new row, and returns its number. */
    long write(ExclusiveDataSource source, Route route) throws SQLException {
        long number = nextNumber();
        try (Connection connection = route.call(source::getConnection)) {
            insert(connection, number);
            if (!connection.getAutoCommit()) {
                connection.commit();
            }
        }
        return number;
    }

    void insert(Connection connection, long number) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.executeUpdate("insert into numbers values (" + number + ", (" + set.portQuery() + "))");
        }
    }

    /** What a read found, and the port of the server that ran it. */
    record Read(boolean found, int port) {}

    /** As a read-only transaction does it. */
    Read read(ExclusiveDataSource source, Route route, long number) throws SQLException {
        try (Connection connection = route.call(source::getConnection)) {
            connection.setReadOnly(true);
            String answer = query(
                    connection,
                    "select concat(count(*), ':', (" + set.portQuery() + ")) from numbers where n = " + number);
            return new Read(answer.startsWith("1"), Integer.parseInt(answer.substring(2)));
        }
    }

    List<Integer> portsOfReads(ExclusiveDataSource source, Route route, int count) throws SQLException {
        List<Integer> ports = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            ports.add(read(source, route, 0).port());
        }
        return ports;
    }

    void awaitReadsOn(ExclusiveDataSource source, Route route, List<SqlServer> servers) {
        eventually(() -> assertThat(portsOfReads(source, route, 40)).hasSameElementsAs(ports(servers)));
    }

    int portOf(Connection connection) throws SQLException {
        return Integer.parseInt(query(connection, set.portQuery()));
    }

    static List<Integer> ports(List<SqlServer> servers) {
        return servers.stream().map(SqlServer::port).toList();
    }

    static boolean has(SqlServer server, long number) {
        return !server.query("select n from numbers where n = ?", number).isEmpty();
    }
}
