package dev.exclusivepool.sample;

import dev.exclusivepool.Route;
import dev.exclusivepool.Task;
import java.net.URI;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.stereotype.Service;

/** The sample's queries, and where they ran. None names a tenant or a node: the route does. */
@Service
class Orders {
    private final Map<String, Traffic> traffic = new ConcurrentHashMap<>();
    private final Map<String, Seen> lastSeen = new ConcurrentHashMap<>();

    Seen read(Connection connection) throws SQLException {
        long orders = 0;
        List<String> tenants = new ArrayList<>();
        try (Statement query = connection.createStatement();
                ResultSet rows =
                        query.executeQuery("SELECT tenant, count(*) FROM orders GROUP BY tenant ORDER BY tenant")) {
            while (rows.next()) {
                tenants.add(rows.getString(1));
                orders += rows.getLong(2);
            }
            count(connection, new Traffic(1, 0));
        }
        Seen seen = new Seen(orders, tenants);
        lastSeen.put(Objects.requireNonNull(Route.current().userName()), seen);
        return seen;
    }

    int write(Connection connection) throws SQLException {
        try (Statement insert = connection.createStatement()) {
            int added = insert.executeUpdate("INSERT INTO orders (amount) VALUES (10)");
            count(connection, new Traffic(0, 1));
            return added;
        }
    }

    /** The table's policy was forgotten, so the server would show every tenant's rows. The pool refuses the statement. */
    static boolean readInvoices(Connection connection) throws SQLException {
        try (Statement query = connection.createStatement()) {
            return query.execute("SELECT * FROM invoices");
        }
    }

    /** The reads and writes that each node has served. */
    Map<String, Traffic> traffic() {
        return Map.copyOf(traffic);
    }

    /** What each user's latest read saw. */
    Map<String, Seen> lastSeen() {
        return Map.copyOf(lastSeen);
    }

    /** A query that keeps the server busy for that long. */
    static Task<Connection, Boolean> sleep(Duration pause) {
        return connection -> {
            try (PreparedStatement sleep = connection.prepareStatement("SELECT pg_sleep(?)")) {
                sleep.setDouble(1, pause.toMillis() / 1000.0);
                return sleep.execute();
            }
        };
    }

    private void count(Connection connection, Traffic query) throws SQLException {
        String url = connection.getMetaData().getURL();
        traffic.merge(URI.create(url.substring(url.indexOf("//"))).getAuthority(), query, Traffic::plus);
    }

    /** How many orders a read saw, and whose they were. */
    record Seen(long orders, List<String> tenants) {}

    record Traffic(long reads, long writes) {
        Traffic plus(Traffic other) {
            return new Traffic(reads + other.reads, writes + other.writes);
        }
    }
}
