package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.LimiterSnapshot;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.boot.actuate.GaugeSet.Kind;
import dev.exclusivepool.boot.actuate.GaugeSet.Series;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The gauges by node and by user in one registry, summed over the limiters. One thread at a time may refresh them. */
final class LimiterMeters {
    static final String OTHER_USERS = "(other)";

    private static final String PREFIX = "realtime.pool.";
    private static final Kind OPEN = Kind.count(PREFIX + "connections", "Open connections to the node");
    private static final Kind OPENING = Kind.count(PREFIX + "opening", "Logins under way at the node");
    private static final Kind WAITING = Kind.count(PREFIX + "waiting", "Callers and tasks that wait at the node");
    private static final Kind CAP = Kind.measure(PREFIX + "cap", "The node's cap", null);
    private static final Kind USER_OPEN =
            Kind.count(PREFIX + "user.connections", "One user's open connections to the node");
    private static final Kind USER_WAITING =
            Kind.count(PREFIX + "user.waiting", "One user's callers and tasks that wait at the node");
    private static final Kind USER_CAP = Kind.measure(PREFIX + "user.cap", "One user's cap on the node", null);
    private static final Kind STORE_UP =
            Kind.measure(PREFIX + "shared.reachable", "1 while the store of the shared caps answers", null);

    final GaugeSet gauges;
    private final int maxUserTags;
    private volatile List<RealtimeLimiter> limiters = List.of();
    private volatile Set<String> taggedUsers = Set.of();

    LimiterMeters(MeterRegistry registry, int maxUserTags) {
        this.gauges = new GaugeSet(registry, this::values);
        this.maxUserTags = maxUserTags;
    }

    void refresh(List<RealtimeLimiter> current) {
        limiters = current;
        taggedUsers = chooseUsers();
        gauges.refresh();
    }

    /** A user keeps the tag until they have gone, so that series are unbroken. Free tags go to those who ask most. */
    private Set<String> chooseUsers() {
        Map<String, Integer> demand = new HashMap<>();
        for (RealtimeLimiter limiter : limiters) {
            for (LimiterSnapshot.Node node : limiter.snapshot().nodes().values()) {
                usersOf(node).forEach((user, its) -> demand.merge(user, its.open() + its.waiting(), Integer::sum));
            }
        }
        demand.remove(OTHER_USERS);
        Set<String> chosen = new HashSet<>(taggedUsers);
        chosen.retainAll(demand.keySet());
        demand.keySet().removeAll(chosen);
        demand.entrySet().stream()
                .sorted(Map.Entry.<String, Integer>comparingByValue().reversed())
                .limit((long) maxUserTags - chosen.size())
                .forEach(user -> chosen.add(user.getKey()));
        return chosen;
    }

    private Map<Series, Double> values() {
        Set<String> tagged = taggedUsers;
        Map<Series, Double> values = new HashMap<>();
        for (RealtimeLimiter limiter : limiters) {
            LimiterSnapshot snapshot = limiter.snapshot();
            // A sum of caps is no cap if one of its parts is off.
            double noCap = snapshot.caps().enabled() ? 0 : Double.NaN;
            snapshot.nodes().forEach((name, node) -> {
                Tags tags = Tags.of("node", name);
                add(values, OPEN.with(tags), node.open());
                add(values, OPENING.with(tags), node.opening());
                add(values, WAITING.with(tags), node.waiting());
                add(values, CAP.with(tags), snapshot.caps().forNode(name) + noCap);
                usersOf(node).forEach((user, its) -> {
                    Tags own = tags.and("user", tagged.contains(user) ? user : OTHER_USERS);
                    add(values, USER_OPEN.with(own), its.open());
                    add(values, USER_WAITING.with(own), its.waiting());
                    if (tagged.contains(user)) {
                        add(values, USER_CAP.with(own), its.cap() + noCap);
                    }
                });
            });
            if (snapshot.shared() != null) {
                values.merge(STORE_UP.with(Tags.empty()), snapshot.shared().reachable() ? 1.0 : 0.0, Math::min);
            }
        }
        values.values().removeIf(value -> value.isNaN());
        return values;
    }

    /** Without the pools' own connections, which are listed under a name that begins with a space, as no user's can. */
    private static Map<String, LimiterSnapshot.User> usersOf(LimiterSnapshot.Node node) {
        Map<String, LimiterSnapshot.User> users = new HashMap<>(node.users());
        users.keySet().removeIf(user -> user.startsWith(" "));
        return users;
    }

    private static void add(Map<Series, Double> values, Series series, double amount) {
        values.merge(series, amount, Double::sum);
    }
}
