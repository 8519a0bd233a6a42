package dev.exclusivepool.benchmarks;

import static dev.exclusivepool.benchmarks.AccountTable.MARIADB;
import static dev.exclusivepool.benchmarks.AccountTable.MYSQL;
import static dev.exclusivepool.benchmarks.AccountTable.POSTGRESQL;
import static dev.exclusivepool.benchmarks.AccountTable.anyKey;
import static dev.exclusivepool.benchmarks.Contender.HIKARI;
import static dev.exclusivepool.benchmarks.Contender.OURS;

import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.benchmarks.jpa.Shop;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.testing.SqlServer;
import java.io.InputStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import javax.sql.DataSource;
import org.springframework.context.ConfigurableApplicationContext;

/** One Spring Data JPA application with Boot's defaults on 8 connections: on this pool, on HikariCP, and tuned by hand. */
public final class JpaBenchmark {
    private static final String TUNED = "HikariCP, tuned";
    private static final String TOMCAT = "Tomcat";

    /** {@code target}: the least ratio to HikariCP, or 0 for none. */
    private record Row(
            String name, int threads, double target, Function<ConfigurableApplicationContext, Race.Request> request) {}

    private final Options options;
    private final Network network;
    private final Table table =
            new Table("Requests a second", OURS, HIKARI, TUNED, "Ours to HikariCP", "Ours to tuned");
    private final Targets targets = new Targets();

    private JpaBenchmark(Options options, Network network) {
        this.options = options;
        this.network = network;
    }

    public static void main(String[] args) throws Exception {
        Options options =
                new Options(args, "--rows=.", "--rounds=15", "--turn-ms=250", "--warm-up-seconds=60", Network.OPTION);
        System.setProperty("http.maxConnections", "64");
        try (Network network = new Network(options)) {
            JpaBenchmark run = new JpaBenchmark(options, network);
            run.measure(POSTGRESQL, overNetwork(POSTGRESQL, 1.8, 1));
            run.measure(
                    TOMCAT,
                    List.of(
                            new Row("Tomcat, 64 clients: a read, then 20 ms elsewhere", 64, 4, get("/read-then-call/")),
                            new Row(
                                    "Tomcat, 64 clients: a transaction's first 20 ms elsewhere",
                                    64,
                                    7,
                                    get("/call-then-read/"))));
            run.measure(MARIADB, overNetwork(MARIADB, 2.7, 1.6));
            run.measure(MYSQL, overNetwork(MYSQL, 2.7, 1.6));
            System.out.println(run.table);
            System.exit(run.targets.report());
        }
    }

    private static List<Row> overNetwork(String database, double reads, double updates) {
        Function<ConfigurableApplicationContext, Race.Request> find = app -> {
            Shop shop = app.getBean(Shop.class);
            return () -> {
                int id = anyKey();
                check(id, shop.find(id));
            };
        };
        Function<ConfigurableApplicationContext, Race.Request> update = app -> {
            Shop shop = app.getBean(Shop.class);
            return () -> shop.update(anyKey());
        };
        return List.of(
                new Row(database + ", `findById`, 1 thread", 1, reads, find),
                new Row(database + ", `findById`, 32 threads", 32, reads, find),
                new Row(database + ", `findById`, 64 threads", 64, 0, find),
                new Row(database + ", load and update, 32 threads", 32, updates, update));
    }

    private static Function<ConfigurableApplicationContext, Race.Request> get(String path) {
        return app -> {
            String url = "http://127.0.0.1:" + app.getEnvironment().getProperty("local.server.port") + path;
            // The JDK's blocking client takes the least from the cores that it shares with the server.
            return () -> {
                int id = anyKey();
                try (InputStream body = URI.create(url + id).toURL().openStream()) {
                    check(id, new String(body.readAllBytes(), StandardCharsets.UTF_8));
                }
            };
        };
    }

    private static void check(int id, String name) {
        if (!name.equals("name " + id)) {
            throw new IllegalStateException("Account " + id + " came back as " + name);
        }
    }

    private void measure(String setting, List<Row> all) throws Exception {
        List<Row> rows = all.stream().filter(row -> options.selects(row.name)).toList();
        if (rows.isEmpty()) {
            return;
        }
        boolean web = setting.equals(TOMCAT);
        Map<String, ConfigurableApplicationContext> apps = new LinkedHashMap<>();
        try (SqlServer server = AccountTable.on(web ? POSTGRESQL : setting)) {
            try {
                String url = web ? server.url() : server.url(network.node(server));
                for (String pool : List.of(OURS, HIKARI, TUNED)) {
                    apps.put(pool, start(pool, url, web));
                }
                List<Race.Request> everything = rows.stream()
                        .flatMap(row -> apps.values().stream().map(row.request))
                        .toList();
                network.withoutDelay(() -> Race.warmUp(everything, web ? 64 : 2, options.number("warm-up-seconds")));
                for (Row row : rows) {
                    measure(row, apps, web);
                }
            } finally {
                apps.values().forEach(ConfigurableApplicationContext::close);
            }
        }
    }

    private void measure(Row row, Map<String, ConfigurableApplicationContext> apps, boolean slow) throws Exception {
        Map<String, Race.Request> rivals = new LinkedHashMap<>();
        apps.forEach((pool, app) -> rivals.put(pool, row.request.apply(app)));
        // Waiting for a connection is code that the first warm-up does not reach.
        Race.warmUp(rivals.values(), row.threads, options.number("warm-up-seconds") / 3);
        Duration turn = Duration.ofMillis(options.number("turn-ms")).multipliedBy(slow ? 3 : 1);
        Race.Result result = new Race(row.threads, turn, 1, options.number("rounds")).run(rivals);
        Spread ratio = result.ratio(OURS, HIKARI);
        table.row(
                row.name, result.rate(OURS), result.rate(HIKARI), result.rate(TUNED), ratio, result.ratio(OURS, TUNED));
        targets.ratio(row.name, ratio, row.target);
    }

    private static ConfigurableApplicationContext start(String pool, String url, boolean web) throws Exception {
        List<String> settings = new ArrayList<>(List.of(
                "spring.datasource.url=" + url,
                "spring.datasource.username=" + AccountTable.USER,
                "spring.datasource.password=" + AccountTable.PASSWORD,
                // Boot's default, which it warns of unless it is set.
                "spring.jpa.open-in-view=" + !pool.equals(TUNED),
                "server.tomcat.max-keep-alive-requests=-1"));
        if (pool.equals(OURS)) {
            settings.add("exclusive.pool.count=" + Contender.SIZE);
        } else {
            settings.add("exclusive.pool.enabled=false");
            settings.add("spring.datasource.hikari.maximum-pool-size=" + Contender.SIZE);
        }
        if (pool.equals(TUNED)) {
            settings.add("spring.datasource.hikari.auto-commit=false");
            settings.add("spring.jpa.properties.hibernate.connection.provider_disables_autocommit=true");
            settings.add("spring.datasource.connection-fetch=lazy");
            if (url.startsWith("jdbc:mysql:")) {
                for (String option : List.of("useLocalSessionState", "cachePrepStmts", "useServerPrepStmts")) {
                    settings.add("spring.datasource.hikari.data-source-properties." + option + "=true");
                }
            }
        }
        ConfigurableApplicationContext app = Applications.of(Shop.class, web)
                .properties(settings.toArray(String[]::new))
                .run();
        if (!app.getBean(DataSource.class)
                .isWrapperFor(pool.equals(OURS) ? ExclusiveDataSource.class : HikariDataSource.class)) {
            throw new IllegalStateException("The application does not run on " + pool);
        }
        return app;
    }
}
