package dev.exclusivepool.sample;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import org.h2.tools.Server;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.context.ApplicationContextInitializer;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ScriptUtils;

/** Three H2 databases, each behind a TCP server of its own, so that stopping one really cuts its connections. */
public final class EmbeddedShards implements DisposableBean {
    static {
        // H2 has no other way to choose the address, and reads this once.
        System.setProperty("h2.bindAddress", "127.0.0.1");
    }

    private final Map<String, Shard> shards = new TreeMap<>();

    private EmbeddedShards(int count) throws SQLException {
        for (int i = 0; i < count; i++) {
            Shard shard = new Shard();
            shards.put("127.0.0.1:" + shard.server.getPort(), shard);
        }
    }

    /** Stands in for PostgreSQL's function, so that both databases run the same queries. */
    public static void sleep(double seconds) throws InterruptedException {
        Thread.sleep(Math.round(seconds * 1000));
    }

    /** Whether each node's server is running. */
    synchronized Map<String, Boolean> running() {
        Map<String, Boolean> running = new TreeMap<>();
        shards.forEach((node, shard) -> running.put(node, shard.running));
        return running;
    }

    /** A node keeps its port and its data while it is stopped. */
    synchronized void setRunning(String node, boolean run) throws SQLException {
        Shard shard = shards.get(node);
        if (shard == null) {
            throw new IllegalArgumentException("'" + node + "' is not an embedded node. There are: " + shards.keySet());
        }
        if (run && !shard.running) {
            shard.server = shard.listen(shard.server.getPort());
        } else if (!run && shard.running) {
            shard.server.stop();
        }
        shard.running = run;
    }

    @Override
    public synchronized void destroy() throws SQLException {
        for (Map.Entry<String, Shard> shard : shards.entrySet()) {
            setRunning(shard.getKey(), false);
            shard.getValue().owner.close();
        }
    }

    private static final class Shard {
        final String database = "mem:" + UUID.randomUUID();
        /** An in-memory database lives as long as a connection to it. */
        final Connection owner;

        Server server;
        boolean running = true;

        Shard() throws SQLException {
            owner = DriverManager.getConnection(
                    "jdbc:h2:" + database + ";DB_CLOSE_ON_EXIT=FALSE",
                    "owner",
                    UUID.randomUUID().toString());
            ScriptUtils.executeSqlScript(owner, new ClassPathResource("shard.sql"));
            try (Statement statement = owner.createStatement()) {
                statement.execute("CREATE ALIAS pg_sleep FOR '" + EmbeddedShards.class.getName() + ".sleep'");
            }
            server = listen(0);
        }

        Server listen(int port) throws SQLException {
            // The key serves this database, and no other, under the name "sample".
            return Server.createTcpServer("-tcpPort", String.valueOf(port), "-tcpDaemon", "-key", "sample", database)
                    .start();
        }
    }

    /** Starts the shards before the pool's settings are read, and publishes their addresses as {@code shards.nodes}. */
    static final class Initializer implements ApplicationContextInitializer<GenericApplicationContext> {
        @Override
        public void initialize(GenericApplicationContext context) {
            if (context.getEnvironment().matchesProfiles("postgres")) {
                return;
            }
            try {
                EmbeddedShards embedded = new EmbeddedShards(3);
                context.getBeanFactory().registerSingleton("embeddedShards", embedded);
                // Registered first, so destroyed last: the pool closes while its servers still answer.
                context.getDefaultListableBeanFactory().registerDisposableBean("embeddedShards", embedded);
                Map<String, Object> nodes = Map.of("shards.nodes", String.join(",", embedded.shards.keySet()));
                context.getEnvironment().getPropertySources().addLast(new MapPropertySource("shards", nodes));
            } catch (SQLException e) {
                throw new IllegalStateException("Could not start the embedded shards", e);
            }
        }
    }
}
