package dev.exclusivepool.boot.redis;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.exclusivepool.boot.ExclusivePoolAutoConfiguration;
import dev.exclusivepool.boot.JdbcPoolAutoConfiguration;
import dev.exclusivepool.boot.RealtimeLimiterAutoConfiguration;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;

/** An application that keeps its pool busy. It answers each line of input with its counts, and ends with its input. */
@ImportAutoConfiguration({
    DataRedisAutoConfiguration.class,
    SharedLimiterAutoConfiguration.class,
    RealtimeLimiterAutoConfiguration.class,
    ExclusivePoolAutoConfiguration.class,
    JdbcPoolAutoConfiguration.class
})
final class LoadedApp {
    static final String COUNTS = "counts ";

    private static final AtomicLong DONE = new AtomicLong();
    private static final AtomicLong FAILED = new AtomicLong();
    private static volatile boolean running = true;

    public static void main(String[] args) throws IOException, InterruptedException {
        try (ConfigurableApplicationContext app = new SpringApplicationBuilder(LoadedApp.class)
                .web(WebApplicationType.NONE)
                .run(args)) {
            DataSource dataSource = app.getBean(DataSource.class);
            List<Thread> callers = Stream.generate(() -> new Thread(() -> call(dataSource)))
                    .limit(12)
                    .toList();
            callers.forEach(Thread::start);
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
            while (input.readLine() != null) {
                System.out.println(COUNTS + DONE + " " + FAILED);
            }
            running = false;
            for (Thread caller : callers) {
                caller.join();
            }
        }
    }

    private static void call(DataSource dataSource) {
        while (running) {
            try (Connection connection = dataSource.getConnection();
                    Statement statement = connection.createStatement()) {
                statement.execute("select pg_sleep(0.02)");
                DONE.incrementAndGet();
            } catch (SQLException | RuntimeException e) {
                FAILED.incrementAndGet();
                System.out.println(e);
            }
        }
    }
}
