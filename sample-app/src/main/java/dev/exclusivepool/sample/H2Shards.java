package dev.exclusivepool.sample;

import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.UUID;
import org.h2.command.Prepared;
import org.h2.command.dml.NoOperation;
import org.h2.engine.SessionLocal;
import org.h2.jdbc.JdbcConnection;
import org.h2.tools.Server;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ScriptUtils;

/** Three H2 databases, each behind a TCP server of its own, so that stopping one really cuts its connections. */
public final class H2Shards implements Servers {
    static {
        // H2 has no other way to choose the address, and reads this once.
        System.setProperty("h2.bindAddress", HOST);
    }

    private final Map<String, Shard> shards = new TreeMap<>();

    H2Shards() throws IOException, SQLException {
        while (shards.size() < 3) {
            Shard shard = new Shard(Ports.claim());
            shard.start();
            shards.put(HOST + ":" + shard.port, shard);
        }
    }

    /** The shards' {@code pg_sleep}. Like PostgreSQL's, it ends when its statement is cancelled. */
    public static void sleep(Connection caller, double seconds) throws InterruptedException {
        // A client's cancel marks the running command, not the session, and only a statement can look at that mark.
        Prepared probe = new NoOperation((SessionLocal) ((JdbcConnection) caller).getSession());
        for (long left = Math.round(seconds * 1000); left > 0; left -= 50) {
            Thread.sleep(Math.min(left, 50));
            probe.checkCanceled();
        }
    }

    @Override
    public Map<String, List<String>> actions() {
        Map<String, List<String>> actions = new TreeMap<>();
        shards.forEach((node, shard) -> actions.put(node, List.of(shard.server == null ? "start" : "stop")));
        return actions;
    }

    @Override
    public synchronized void perform(String action, String node) throws SQLException {
        requireAction(action, node);
        Shard shard = Objects.requireNonNull(shards.get(node));
        if (action.equals("start")) {
            shard.start();
        } else {
            shard.stop();
        }
    }

    @Override
    public synchronized void destroy() throws SQLException {
        for (Shard shard : shards.values()) {
            shard.stop();
            shard.owner.close();
        }
    }

    /** It keeps its port and its data while it is stopped. */
    private static final class Shard {
        final String database = "mem:" + UUID.randomUUID();
        final int port;
        /** An in-memory database lives as long as a connection to it. */
        final Connection owner;

        volatile @Nullable Server server;

        Shard(int port) throws SQLException {
            this.port = port;
            owner = DriverManager.getConnection(
                    "jdbc:h2:" + database + ";DB_CLOSE_ON_EXIT=FALSE",
                    "owner",
                    UUID.randomUUID().toString());
            ScriptUtils.executeSqlScript(owner, new ClassPathResource("h2.sql"));
        }

        void start() throws SQLException {
            // The key serves this database, and no other, under the name "sample".
            server = Server.createTcpServer("-tcpPort", String.valueOf(port), "-tcpDaemon", "-key", "sample", database)
                    .start();
        }

        void stop() {
            Server running = server;
            server = null;
            if (running != null) {
                running.stop();
            }
        }
    }
}
