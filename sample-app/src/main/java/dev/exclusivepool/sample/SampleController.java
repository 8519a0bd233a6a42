package dev.exclusivepool.sample;

import dev.exclusivepool.Caps;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.Route;
import dev.exclusivepool.Shard;
import dev.exclusivepool.Task;
import dev.exclusivepool.jdbc.Hold;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.core.env.Environment;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.MissingServletRequestParameterException;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.method.annotation.MethodArgumentTypeMismatchException;

/** The requests behind the page's controls. */
@RestController
class SampleController {
    /** Room for the longest query, after waiting for two more of them. */
    private static final Duration FAN_OUT_TIMEOUT = Duration.ofSeconds(20);

    private final Instant started = Instant.now();
    private final ExclusivePool<Connection> pool;
    private final Orders orders;
    private final Bursts bursts;
    private final Requests requests;
    private final Servers servers;
    private final List<User> users;

    SampleController(
            ExclusivePool<Connection> pool,
            Orders orders,
            Bursts bursts,
            Requests requests,
            Servers servers,
            Environment environment) {
        this.pool = pool;
        this.orders = orders;
        this.bursts = bursts;
        this.requests = requests;
        this.servers = servers;
        this.users = Binder.get(environment)
                .bind("exclusive.pool.users", Bindable.listOf(UserSettings.class))
                .orElseThrow(() -> new IllegalStateException("The sample needs exclusive.pool.users"))
                .stream()
                .map(user -> new User(user.name().strip(), user.weight(), user.password() == null))
                .toList();
    }

    @GetMapping("/status")
    Status status() {
        return new Status(
                started,
                servers instanceof PostgresCluster,
                users,
                servers.actions(),
                servers.hints(),
                bursts.progress(),
                orders.traffic(),
                orders.lastSeen());
    }

    @PostMapping("/burst")
    ResponseEntity<?> burst(
            @RequestParam(defaultValue = "") String user,
            @RequestParam(defaultValue = "reads") String kind,
            @RequestParam(defaultValue = "150") int queries,
            @RequestParam(defaultValue = "400") int millis) {
        String wanted = kind.strip().toLowerCase(Locale.ROOT);
        Bursts.Work work = work(wanted, pause(millis));
        boolean writes = wanted.equals("writes");
        boolean tenantsOnly = writes || wanted.equals("invoices");
        // Where there are no standbys, onReplica() changes nothing.
        List<Route> routes = (user.isBlank() ? users : List.of(known(user)))
                .stream()
                        .filter(each -> each.tenant() || !tenantsOnly)
                        .map(each -> writes
                                ? Route.user(each.name())
                                : Route.user(each.name()).onReplica())
                        .toList();
        if (routes.isEmpty()) {
            throw new IllegalArgumentException(
                    "Only tenants " + (writes ? "may write" : "have invoices") + ". Choose reads, or another user.");
        }
        return bursts.start(routes, work, within("queries", queries, 1, 1000))
                ? ResponseEntity.accepted().body(Map.of("started", routes.size() * queries))
                : refusal(
                        HttpStatus.TOO_MANY_REQUESTS,
                        "At most " + Bursts.MAX_PENDING + " queries may be pending. Wait, or cancel the burst.");
    }

    @PostMapping("/burst/cancel")
    Bursts.Progress cancel() {
        bursts.cancel();
        return bursts.progress();
    }

    @PostMapping("/fan-out")
    FanOut fanOut(@RequestParam(defaultValue = "") String user, @RequestParam(defaultValue = "400") int millis) {
        String name = (user.isBlank() ? users.get(0) : known(user)).name();
        List<String> nodes = pool.nodes().keySet().stream().sorted().toList();
        Task<Connection, ?> slowPart = Orders.sleep(pause(millis));
        Task<Connection, Orders.Seen> read = connection -> {
            slowPart.run(connection);
            return orders.read(connection);
        };
        List<CompletableFuture<Orders.Seen>> reads = pool.submitShards(
                nodes.stream()
                        .map(node -> Shard.of(Route.user(name).on(node), read))
                        .toList(),
                FAN_OUT_TIMEOUT);
        Map<String, Object> results = new LinkedHashMap<>();
        for (int i = 0; i < nodes.size(); i++) {
            results.put(
                    nodes.get(i),
                    reads.get(i)
                            .handle((seen, failure) -> failure == null ? seen : new Failure(Bursts.firstLine(failure)))
                            .join());
        }
        return new FanOut(name, results);
    }

    /** The actuator's endpoints take these one by one. Here nothing changes unless all of them can. */
    @PostMapping("/limits")
    Caps limits(
            @RequestParam int perNode,
            @RequestParam int perUser,
            @RequestParam int maximum,
            @RequestParam boolean enabled) {
        Caps wanted = Caps.of(perNode, perUser);
        pool.resize(null, maximum, null);
        pool.limiter()
                .update(caps -> caps.withPerNode(wanted.perNode())
                        .withPerUser(wanted.perUser())
                        .withEnabled(enabled));
        return pool.limiter().snapshot().caps();
    }

    @PostMapping("/nodes/{action}")
    Status perform(@PathVariable String action, @RequestParam String node) throws IOException, SQLException {
        servers.perform(action, node.strip());
        return status();
    }

    @ExceptionHandler
    ResponseEntity<?> wrongType(MethodArgumentTypeMismatchException e) {
        String wanted = e.getRequiredType() == boolean.class ? "true or false" : "a whole number";
        return refusal(HttpStatus.BAD_REQUEST, e.getName() + " must be " + wanted + ", but is '" + e.getValue() + "'");
    }

    @ExceptionHandler({IllegalArgumentException.class, MissingServletRequestParameterException.class})
    ResponseEntity<?> badInput(Exception e) {
        return refusal(HttpStatus.BAD_REQUEST, Bursts.firstLine(e));
    }

    @ExceptionHandler({PoolException.class, SQLException.class, IOException.class})
    ResponseEntity<?> unavailable(Exception e) {
        return refusal(HttpStatus.SERVICE_UNAVAILABLE, String.valueOf(e.getMessage()));
    }

    private User known(String name) {
        return users.stream()
                .filter(user -> user.name().equals(name.strip()))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("There is no user named '" + name + "'. There are: "
                        + users.stream().map(User::name).toList()));
    }

    private Bursts.Work work(String kind, Duration pause) {
        return switch (kind) {
            case "reads" -> new Bursts.Work(pool::submit, Orders.sleep(pause), orders::read);
            case "writes" -> new Bursts.Work(pool::submit, Orders.sleep(pause), orders::write);
            case "while-used" -> request(Hold.WHILE_USED, pause);
            case "until-close" -> request(Hold.UNTIL_CLOSE, pause);
            case "invoices" -> {
                if (!(servers instanceof PostgresCluster)) {
                    throw new IllegalArgumentException(
                            "H2 has no policies to forget. Start the postgres profile for this.");
                }
                yield new Bursts.Work(pool::submit, Orders::readInvoices, connection -> true);
            }
            default ->
                throw new IllegalArgumentException(
                        "kind must be reads, writes, while-used, until-close or invoices, but is '" + kind + "'");
        };
    }

    /** One quick read, and then a wait as for another service, with the connection still open. */
    private Bursts.Work request(Hold hold, Duration elsewhere) {
        Task<Connection, ?> readAndWait = connection -> {
            orders.read(connection);
            Thread.sleep(elsewhere.toMillis());
            return true;
        };
        return new Bursts.Work((route, task) -> requests.submit(hold, route, task), readAndWait, connection -> true);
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
        return ResponseEntity.status(status).body(new Failure(reason));
    }

    record UserSettings(
            String name,
            @DefaultValue("1") int weight,
            @Nullable String password) {}

    /** A tenant uses the shared login. */
    record User(String name, int weight, boolean tenant) {}

    /** What the page needs beyond the actuator's endpoints. */
    record Status(
            Instant started,
            boolean replicated,
            List<User> users,
            Map<String, List<String>> actions,
            Map<String, String> hints,
            Bursts.Progress queries,
            Map<String, Orders.Traffic> traffic,
            Map<String, Orders.Seen> lastSeen) {}

    /** For each node, what the read saw or a {@link Failure}. */
    record FanOut(String user, Map<String, Object> nodes) {}

    record Failure(String error) {}
}
