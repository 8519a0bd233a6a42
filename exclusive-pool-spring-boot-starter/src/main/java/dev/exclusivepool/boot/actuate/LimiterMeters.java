package dev.exclusivepool.boot.actuate;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.exclusivepool.LimiterSnapshot;
import dev.exclusivepool.RealtimeLimiter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The gauges by node and by user in one registry, summed over the limiters. One thread at a time may refresh them. */
final class LimiterMeters {
    private static final String OTHER_USERS = "(other)";
    /** Long enough for the gauges of one scrape to share a snapshot, whose cost grows with the users. */
    private static final long READING_NANOS = MILLISECONDS.toNanos(50);

    private final MeterRegistry registry;
    private final Collection<RealtimeLimiter> limiters;
    private final int maxUserTags;
    private final Map<Series, Meter> meters = new HashMap<>();
    private volatile Set<String> taggedUsers = Set.of();
    private volatile @Nullable Reading reading;

    LimiterMeters(MeterRegistry registry, Collection<RealtimeLimiter> limiters, int maxUserTags) {
        this.registry = registry;
        this.limiters = limiters;
        this.maxUserTags = maxUserTags;
    }

    void refresh() {
        List<LimiterSnapshot> snapshots = snapshots();
        taggedUsers = chooseUsers(snapshots);
        reading = null;
        keepOnly(values(snapshots).keySet());
    }

    void remove() {
        keepOnly(Set.of());
    }

    /** A user keeps the tag until they have gone, so that series are unbroken. Free tags go to those who hold most. */
    private Set<String> chooseUsers(List<LimiterSnapshot> snapshots) {
        Map<String, Integer> open = new HashMap<>();
        for (LimiterSnapshot snapshot : snapshots) {
            for (LimiterSnapshot.Node node : snapshot.nodes().values()) {
                node.users().forEach((user, counts) -> open.merge(user, counts.open(), Integer::sum));
            }
        }
        open.remove(OTHER_USERS);
        Set<String> chosen = new HashSet<>(taggedUsers);
        chosen.retainAll(open.keySet());
        open.keySet().removeAll(chosen);
        open.entrySet().stream()
                .sorted(Map.Entry.<String, Integer>comparingByValue().reversed())
                .limit((long) maxUserTags - chosen.size())
                .forEach(user -> chosen.add(user.getKey()));
        return chosen;
    }

    private void keepOnly(Set<Series> wanted) {
        meters.forEach((series, meter) -> {
            if (!wanted.contains(series)) {
                registry.remove(meter);
            }
        });
        meters.keySet().retainAll(wanted);
        wanted.forEach(series -> meters.computeIfAbsent(series, this::register));
    }

    private Meter register(Series series) {
        Tags tags = Tags.of("node", series.node());
        return Gauge.builder(series.kind().meter, () -> read(series))
                .description(series.kind().description)
                .tags(series.user() == null ? tags : tags.and("user", series.user()))
                .register(registry);
    }

    private double read(Series series) {
        Reading latest = reading;
        if (latest == null || System.nanoTime() - latest.taken() > READING_NANOS) {
            latest = new Reading(values(snapshots()), System.nanoTime());
            reading = latest;
        }
        // A cap that has just been switched off is no cap of zero.
        return latest.values().getOrDefault(series, series.kind() == Kind.CAP ? Double.NaN : 0);
    }

    private List<LimiterSnapshot> snapshots() {
        return limiters.stream().map(RealtimeLimiter::snapshot).toList();
    }

    private Map<Series, Double> values(List<LimiterSnapshot> snapshots) {
        Set<String> tagged = taggedUsers;
        Map<Series, Double> values = new HashMap<>();
        Set<Series> uncapped = new HashSet<>();
        for (LimiterSnapshot snapshot : snapshots) {
            snapshot.nodes().forEach((name, node) -> {
                add(values, new Series(Kind.OPEN, name, null), node.open());
                add(values, new Series(Kind.WAITING, name, null), node.waiting());
                Series cap = new Series(Kind.CAP, name, null);
                add(values, cap, snapshot.caps().forNode(name));
                if (!snapshot.caps().enabled()) {
                    uncapped.add(cap);
                }
                node.users().forEach((user, counts) -> {
                    String tag = tagged.contains(user) ? user : OTHER_USERS;
                    add(values, new Series(Kind.USER_OPEN, name, tag), counts.open());
                });
            });
        }
        values.keySet().removeAll(uncapped);
        return values;
    }

    private static void add(Map<Series, Double> values, Series series, double amount) {
        values.merge(series, amount, Double::sum);
    }

    private enum Kind {
        OPEN("realtime.pool.connections", "Open connections to the node"),
        WAITING("realtime.pool.waiting", "Callers and tasks that the node could serve"),
        CAP("realtime.pool.cap", "The node's cap"),
        USER_OPEN("realtime.pool.user.connections", "One user's open connections to the node");

        final String meter;
        final String description;

        Kind(String meter, String description) {
            this.meter = meter;
            this.description = description;
        }
    }

    private record Series(Kind kind, String node, @Nullable String user) {}

    private record Reading(Map<Series, Double> values, long taken) {}
}
