package dev.exclusivepool.sample;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.core.env.Environment;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.method.annotation.MethodArgumentTypeMismatchException;

/** The requests behind the page's controls. The caps are moved through the actuator. */
@RestController
class SampleController {
    private final ExclusivePool<Connection> pool;
    private final Orders orders;
    private final Optional<EmbeddedShards> shards;
    private final List<String> users;

    SampleController(
            ExclusivePool<Connection> pool, Orders orders, Optional<EmbeddedShards> shards, Environment environment) {
        this.pool = pool;
        this.orders = orders;
        this.shards = shards;
        this.users = Binder.get(environment)
                .bind("exclusive.pool.users", Bindable.listOf(User.class))
                .orElseThrow(() -> new IllegalStateException("The sample needs exclusive.pool.users"))
                .stream()
                .map(user -> user.name().strip())
                .toList();
    }

    @GetMapping("/status")
    Status status() {
        return new Status(users, shards.map(EmbeddedShards::running).orElse(Map.of()), orders.progress());
    }

    @PostMapping("/burst")
    ResponseEntity<?> burst(
            @RequestParam(required = false) @Nullable String user,
            @RequestParam(defaultValue = "150") int queries,
            @RequestParam(defaultValue = "400") int millis) {
        List<String> chosen = user == null ? users : List.of(known(user));
        return orders.burst(chosen, within("queries", queries, 1, 1000), pause(millis))
                ? ResponseEntity.accepted().body(Map.of("started", chosen.size() * queries))
                : refusal(
                        HttpStatus.TOO_MANY_REQUESTS,
                        "At most " + Orders.MAX_PENDING + " queries may be pending. Let some finish first.");
    }

    @PostMapping("/fan-out")
    FanOut fanOut(
            @RequestParam(required = false) @Nullable String user, @RequestParam(defaultValue = "400") int millis) {
        List<String> nodes = pool.nodes().keySet().stream().sorted().toList();
        List<Orders.Total> totals = orders.fanOut(user == null ? users.get(0) : known(user), nodes, pause(millis));
        Map<String, Orders.Total> byNode = new LinkedHashMap<>();
        for (int i = 0; i < nodes.size(); i++) {
            byNode.put(nodes.get(i), totals.get(i));
        }
        return new FanOut(
                totals.stream().mapToLong(Orders.Total::orders).sum(),
                totals.stream().mapToLong(Orders.Total::amount).sum(),
                byNode);
    }

    @PostMapping("/nodes/stop")
    Status stop(@RequestParam String node) throws SQLException {
        return setRunning(node, false);
    }

    @PostMapping("/nodes/start")
    Status start(@RequestParam String node) throws SQLException {
        return setRunning(node, true);
    }

    @ExceptionHandler
    ResponseEntity<?> notANumber(MethodArgumentTypeMismatchException e) {
        return refusal(HttpStatus.BAD_REQUEST, e.getName() + " must be a whole number, but is '" + e.getValue() + "'");
    }

    @ExceptionHandler
    ResponseEntity<?> badInput(IllegalArgumentException e) {
        return refusal(HttpStatus.BAD_REQUEST, String.valueOf(e.getMessage()));
    }

    @ExceptionHandler({PoolException.class, SQLException.class})
    ResponseEntity<?> unavailable(Exception e) {
        return refusal(HttpStatus.SERVICE_UNAVAILABLE, String.valueOf(e.getMessage()));
    }

    private Status setRunning(String node, boolean run) throws SQLException {
        shards.orElseThrow(() -> new IllegalArgumentException("Only embedded nodes can be stopped and started here"))
                .setRunning(node, run);
        return status();
    }

    private String known(String user) {
        if (!users.contains(user.strip())) {
            throw new IllegalArgumentException("There is no user named '" + user + "'. There are: " + users);
        }
        return user;
    }

    private static Duration pause(int millis) {
        return Duration.ofMillis(within("millis", millis, 0, 5000));
    }

    private static int within(String name, int value, int least, int most) {
        if (value < least || value > most) {
            throw new IllegalArgumentException(name + " must be from " + least + " to " + most + ", but is " + value);
        }
        return value;
    }

    private static ResponseEntity<?> refusal(HttpStatus status, String reason) {
        return ResponseEntity.status(status).body(Map.of("error", reason));
    }

    record User(String name) {}

    /** {@code running} lists the embedded nodes only. */
    record Status(List<String> users, Map<String, Boolean> running, Orders.Progress queries) {}

    record FanOut(long orders, long amount, Map<String, Orders.Total> nodes) {}
}
