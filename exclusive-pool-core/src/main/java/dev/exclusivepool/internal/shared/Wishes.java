package dev.exclusivepool.internal.shared;

import static java.util.Objects.requireNonNull;

import dev.exclusivepool.internal.engine.limit.Need;
import dev.exclusivepool.internal.engine.runtime.Scheduler;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * Turns the engine's needs into what to ask the store for. A place is <em>wanted</em> for work that runs, has just run, or
 * waits, and other instances make room for that. It is only <em>welcome</em> if it would fill a minimum, probe a node or spare
 * an idle connection.
 */
final class Wishes {
    private static final int SPARE_CANDIDATES = 16;

    /** @param deferred a waiting user who is left out of the reports until those before them have been served */
    record Wish(Need need, long wanted, long welcome, boolean deferred) {}

    private Wishes() {}

    static Map<Allowance, Wish> of(Map<Allowance, Need> needs) {
        Map<String, Allowance> nodes = new HashMap<>();
        Map<String, Long> waitersOnNode = new HashMap<>();
        needs.forEach((allowance, need) -> {
            if (allowance.user == null) {
                nodes.put(allowance.node, allowance);
            } else {
                waitersOnNode.merge(
                        allowance.node,
                        Math.max(0, Math.min(need.lacking, allowance.reach() - need.wanted)),
                        Long::sum);
            }
        });
        Set<Allowance> deferred = latecomers(needs, nodes);
        Map<Allowance, Wish> wishes = new HashMap<>();
        needs.forEach((allowance, need) -> {
            long waiters = allowance.user == null ? waitersOnNode.getOrDefault(allowance.node, 0L) : need.lacking;
            long wanted = allowance.user == null ? Math.min(need.wanted + waiters, need.usable) : need.wanted + waiters;
            // A queue may be due a place by a rule that is not repeated here, and would wait for it for ever.
            long welcome = Math.max(need.welcome + waiters, need.blocking ? need.held + 1L : 0);
            wishes.put(allowance, new Wish(need, wanted, welcome, deferred.contains(allowance)));
        });
        return wishes;
    }

    /**
     * Bounds a report by the caps, however many users wait. A user who is at their cap has a connection somewhere, so no more
     * than the node's cap of them can be stuck at the front.
     */
    private static Set<Allowance> latecomers(Map<Allowance, Need> needs, Map<String, Allowance> nodes) {
        Map<String, Integer> ahead = new HashMap<>();
        Set<Allowance> late = new HashSet<>();
        needs.entrySet().stream()
                .filter(each -> each.getValue().waitingSince != Scheduler.NEVER && each.getValue().open == 0)
                .sorted(Comparator.comparingLong(each -> each.getValue().waitingSince))
                .map(Map.Entry::getKey)
                .forEach(user -> {
                    Allowance node = requireNonNull(nodes.get(user.node));
                    long most = (node.binds ? 2L * node.cap : 0) + SPARE_CANDIDATES;
                    if (ahead.merge(user.node, 1, Integer::sum) > most && user.places == 0) {
                        late.add(user);
                    }
                });
        return late;
    }
}
