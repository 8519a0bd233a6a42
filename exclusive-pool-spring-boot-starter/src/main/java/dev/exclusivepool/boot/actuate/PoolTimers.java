package dev.exclusivepool.boot.actuate;

import static dev.exclusivepool.boot.actuate.LimiterMeters.OTHER_USERS;
import static dev.exclusivepool.boot.actuate.PoolMeters.HIKARI;
import static dev.exclusivepool.boot.actuate.PoolMeters.PREFIX;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolStatistics;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One pool's timers in one registry. They are plain timers, so Micrometer's histogram settings apply to them. */
final class PoolTimers {
    private final MeterRegistry registry;
    private final Timer waits;
    final Timer acquire;
    final Timer usage;
    final Timer creation;
    private final Counter timeouts;
    private final UserMeters<Timer> userWaits;
    private final UserMeters<Counter> userTime;

    /** As of the latest refresh. */
    private Map<String, Duration> connectionTime = Map.of();

    PoolTimers(MeterRegistry registry, Tags tags, Tags hikariTags, int maxUserTags) {
        this.registry = registry;
        userWaits = new UserMeters<>(
                registry,
                maxUserTags,
                user -> timer(PREFIX + "user.waits", "One user's waits for a connection", tags.and("user", user)));
        userTime = new UserMeters<>(
                registry,
                maxUserTags,
                user -> Counter.builder(PREFIX + "user.connection.time")
                        .description("How long one user has held connections")
                        .baseUnit("seconds")
                        .tags(tags.and("user", user))
                        .register(registry));
        waits = timer(PREFIX + "waits", "Waits by callers and tasks that found no connection ready", tags);
        acquire = timer(HIKARI + ".acquire", "Time to get a connection", hikariTags);
        usage = timer(HIKARI + ".usage", "Time for which a connection was held", hikariTags);
        creation = timer(HIKARI + ".creation", "Time to open a connection", hikariTags);
        timeouts = Counter.builder(HIKARI + ".timeout")
                .description("Waits that reached the connection timeout")
                .tags(hikariTags)
                .register(registry);
    }

    void waited(String user, long nanos, @Nullable Reason refusal) {
        waits.record(nanos, NANOSECONDS);
        // As on HikariCP, a wait that timed out is timed too, and one that was broken off is not.
        if (refusal == null || refusal == Reason.CONNECTION_TIMEOUT) {
            acquire.record(nanos, NANOSECONDS);
        }
        if (refusal == Reason.CONNECTION_TIMEOUT) {
            timeouts.increment();
        }
        userWaits.record(user, own -> own.record(nanos, NANOSECONDS));
    }

    /** Counts what each user's total has gained. The pool moves a user's total to the others' when it forgets them. */
    void refresh(Map<String, Duration> totals) {
        long unnamed = sum(totals) - sum(connectionTime);
        for (Map.Entry<String, Duration> total : totals.entrySet()) {
            long gained = total.getValue().toMillis()
                    - connectionTime.getOrDefault(total.getKey(), Duration.ZERO).toMillis();
            if (gained > 0 && !total.getKey().equals(PoolStatistics.OTHER_USERS)) {
                userTime.record(total.getKey(), own -> own.increment(gained / 1e3));
                unnamed -= gained;
            }
        }
        long rest = unnamed;
        if (rest > 0) {
            userTime.record(OTHER_USERS, others -> others.increment(rest / 1e3));
        }
        connectionTime = totals;
        userWaits.refresh();
        userTime.refresh();
    }

    void remove() {
        userWaits.remove();
        userTime.remove();
        List.of(waits, acquire, usage, creation, timeouts).forEach(registry::remove);
    }

    private static long sum(Map<String, Duration> totals) {
        return totals.values().stream().mapToLong(Duration::toMillis).sum();
    }

    private Timer timer(String name, String description, Tags tagged) {
        return Timer.builder(name).description(description).tags(tagged).register(registry);
    }
}
