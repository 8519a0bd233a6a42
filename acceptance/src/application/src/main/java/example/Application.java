package example;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import javax.sql.DataSource;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.actuate.endpoint.InvocationContext;
import org.springframework.boot.actuate.endpoint.OperationType;
import org.springframework.boot.actuate.endpoint.SecurityContext;
import org.springframework.boot.actuate.endpoint.jmx.JmxEndpointsSupplier;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.expression.spel.standard.SpelExpressionParser;

/** Calls its own methods as the lines of its standard input say, and writes each result on standard error. */
@SpringBootApplication
public class Application implements AutoCloseable {
    private static final String QUERY = "select current_user, pg_advisory_xact_lock_shared(1), pg_sleep(0.02)";

    private final ExclusivePool<Connection> pool;
    private final DataSource dataSource;
    private final RealtimeLimiter limiter;
    private final JmxEndpointsSupplier endpoints;
    private final ExecutorService clients = Executors.newCachedThreadPool();
    private final List<Future<Boolean>> calls = new ArrayList<>();
    private ExclusiveDataSource second;

    Application(
            ExclusivePool<Connection> pool,
            DataSource dataSource,
            RealtimeLimiter limiter,
            JmxEndpointsSupplier endpoints) {
        this.pool = pool;
        this.dataSource = dataSource;
        this.limiter = limiter;
        this.endpoints = endpoints;
    }

    public static void main(String[] args) throws Exception {
        try (var context = SpringApplication.run(Application.class, args);
                var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
            Application application = context.getBean(Application.class);
            for (String line; (line = input.readLine()) != null; ) {
                System.err.println(
                        "= " + new SpelExpressionParser().parseRaw(line).getValue(application));
            }
        }
    }

    /** Reads an exposed endpoint. Over HTTP that would need a web server, which is a third dependency. */
    public Object endpoint(String id) {
        return endpoints.getEndpoints().stream()
                .filter(endpoint -> endpoint.getEndpointId().toString().equals(id))
                .flatMap(endpoint -> endpoint.getOperations().stream())
                .filter(operation -> operation.getType() == OperationType.READ)
                .findFirst()
                .orElseThrow()
                .invoke(new InvocationContext(SecurityContext.NONE, Map.of()));
    }

    public void submit(String user, int tasks) {
        submitTo(pool, user, tasks);
    }

    public void submitToSecondPool(String user, int tasks) {
        submitTo(second.pool(), user, tasks);
    }

    private void submitTo(ExclusivePool<Connection> target, String user, int tasks) {
        Route route = user.equals("app") ? Route.open() : Route.user(user);
        for (int i = 0; i < tasks; i++) {
            calls.add(target.submit(route, connection -> runsAs(user, connection)));
        }
    }

    public void borrow(String user, int threads) {
        for (int i = 0; i < threads; i++) {
            calls.add(clients.submit(() -> {
                try (Connection connection = Route.user(user).call(dataSource::getConnection)) {
                    return runsAs(user, connection);
                }
            }));
        }
    }

    public void openSecondPool(List<String> users) {
        String password = System.getenv("DB_PASSWORD");
        PoolSettings.Builder settings = PoolSettings.builder()
                .name("second")
                .defaultUser("app", password)
                .minimumPoolSize(1)
                .limiter(limiter);
        users.forEach(user -> settings.user(user, password));
        second = ExclusiveDataSource.builder(System.getenv("DB_URL")).build(settings.build());
    }

    /** Waits for the calls so far, and counts those that ran as the right user. A failure ends the application. */
    public int finish() throws Exception {
        int right = 0;
        for (Future<Boolean> call : calls) {
            right += call.get() ? 1 : 0;
        }
        calls.clear();
        return right;
    }

    /** As slow as the test wants, since the test holds the lock that the query asks for. */
    private static boolean runsAs(String user, Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery(QUERY)) {
            return row.next() && row.getString(1).equals(user);
        }
    }

    @Override
    public void close() {
        clients.shutdownNow();
        if (second != null) {
            second.close();
        }
    }
}
