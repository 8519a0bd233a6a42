package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.LimiterSnapshot;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** This instance's connections beside those of all instances, in one form for both endpoints and health. */
record SharedReport(boolean reachable, int instances, Map<String, NodeReport> nodes) {
    /** Null if the caps are not shared. */
    static @Nullable SharedReport of(LimiterSnapshot snapshot, Predicate<String> hasNode, Predicate<String> hasUser) {
        LimiterSnapshot.Shared shared = snapshot.shared();
        if (shared == null) {
            return null;
        }
        Map<String, NodeReport> nodes = new TreeMap<>();
        snapshot.nodes().forEach((name, here) -> {
            LimiterSnapshot.Total total = shared.nodes().get(name);
            if (total != null && hasNode.test(name)) {
                Map<String, UserReport> users = new TreeMap<>();
                here.users().forEach((user, counts) -> {
                    if (hasUser.test(user)) {
                        users.put(
                                user,
                                new UserReport(counts.open(), total.users().getOrDefault(user, counts.open())));
                    }
                });
                nodes.put(name, new NodeReport(here.open(), total.placesHere(), total.open(), users));
            }
        });
        return new SharedReport(shared.reachable(), shared.instances(), nodes);
    }

    record NodeReport(int open, int places, int totalOpen, Map<String, UserReport> users) {}

    record UserReport(int open, int totalOpen) {}
}
