package dev.exclusivepool.internal.jdbc.sql;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The names through which a tenant's statement can reach rows that are not guarded.
 *
 * <p>The database says which tables show all their rows to which role, and which views and routines run as another role.
 * The {@link Graph} gives the rest: whatever leads to such rows exposes them too.
 */
public final class Exposures {
    public static final Exposures NONE =
            new Exposures(List.of(), new Graph(new Syntax(), List.of()), Set.of(), new SharedObjects(List.of()));

    /** The viewer of a materialized view, whose rows no guard follows. */
    private static final String STORED = "0";

    public enum Kind {
        /** Tenants can use it, and see or change each other's rows. */
        EXPOSED,
        /** The same, because of the rights that all tenants work with. */
        FATAL,
        /** The search path takes the name to a table that is not the tenant's own. */
        FALLS_THROUGH,
        /** A use of a sound table that no guard applies to. */
        FORBIDDEN,
        /** Likely a mistake, but it exposes nothing. */
        SUSPECT,
        /** Worth a line in the log. */
        REMARK,
        /** The table shows all its rows to the viewer. */
        OPEN,
        /** The view, rule or routine reads as the viewer, and tenants can use it. */
        RUNS_AS,
        /** The same, but tenants can use it only through another. */
        HIDDEN_RUNS_AS,
        /** The view does not hold new rows to its filter. */
        UNCHECKED,
        /** It holds them to its own filter, but not to those of the views below it. */
        CHECKED_LOCALLY
    }

    /**
     * One thing that the database says of a name.
     *
     * @param tenants those that it holds for; empty for all
     * @param problem what is wrong and what mends it
     */
    public record Fact(Kind kind, String key, String schema, String viewer, Set<String> tenants, String problem) {
        public Fact {
            key = Graph.fold(key);
        }

        private Fact leadingTo(String table, Kind finding, String use) {
            String named = problem.replace("{table}", table.substring(1));
            return new Fact(finding, use + key.substring(1), schema, "", Set.of(), named);
        }
    }

    private final List<Fact> facts = new ArrayList<>();
    private final Map<String, List<Fact>> reached = new HashMap<>();

    /** @param filtering the views and routines that ask for the tenant themselves, and are trusted to filter by it */
    public Exposures(List<Fact> found, Graph graph, Set<String> filtering, SharedObjects shared) {
        Set<String> trusted = new HashSet<>();
        Map<String, Set<String>> open = new HashMap<>();
        Map<String, List<Fact>> runsAs = new HashMap<>();
        List<Fact> unchecked = new ArrayList<>();
        for (Fact fact : found) {
            if (shared.contains(fact.schema, fact.key.substring(1))) {
                trusted.add(fact.key);
                continue;
            }
            switch (fact.kind) {
                case OPEN ->
                    open.computeIfAbsent(fact.viewer, viewer -> new HashSet<>()).add(fact.key);
                case UNCHECKED, CHECKED_LOCALLY -> unchecked.add(fact);
                case RUNS_AS, HIDDEN_RUNS_AS ->
                    runsAs.computeIfAbsent(fact.key, key -> new ArrayList<>()).add(fact);
                default -> facts.add(fact);
            }
        }
        Predicate<String> followed = key -> Graph.passesRows(key) && !shared.contains("", key.substring(1));
        Search search = new Search(graph, open, runsAs, filtering, followed.and(key -> !trusted.contains(key)));
        Search writes = search.ofWrites(unchecked);
        runsAs.values().stream().flatMap(List::stream).forEach(fact -> {
            Search by = fact.key.startsWith(Graph.WRITE) ? writes : search;
            String table = fact.kind == Kind.RUNS_AS ? by.openTableBehind(fact) : null;
            if (table != null) {
                facts.add(fact.leadingTo(table, Kind.EXPOSED, fact.key.substring(0, 1)));
            }
        });
        for (Fact view : unchecked) {
            String table = search.isLentToTenants(view) ? writes.openTableBehind(view) : null;
            if (table != null) {
                facts.add(view.leadingTo(table, Kind.FORBIDDEN, Graph.WRITE));
            }
        }
        Predicate<String> spreads = followed.or(key -> key.startsWith(Graph.TRUNCATE));
        for (Fact fact : facts) {
            if (fact.kind != Kind.SUSPECT && fact.kind != Kind.REMARK) {
                Stream<String> altering =
                        Stream.ofNullable(fact.kind == Kind.FALLS_THROUGH ? Graph.ALTER + fact.key.substring(1) : null);
                Stream.concat(graph.leadingTo(List.of(fact.key), spreads).stream(), altering)
                        .forEach(key -> reached.computeIfAbsent(key, first -> new ArrayList<>(1))
                                .add(fact));
            }
        }
    }

    private record Search(
            Graph graph,
            Map<String, Set<String>> open,
            Map<String, List<Fact>> runsAs,
            Set<String> filtering,
            Predicate<String> followed) {

        /** @param caller whom routines run as from here on; a view lends its rights only to the tables that it names */
        private record Step(String key, String viewer, String caller) {}

        /** A new row goes down through views, and is stopped only by one that checks it against the tenant. */
        Search ofWrites(List<Fact> unchecked) {
            Set<String> checking = new HashSet<>(filtering);
            Set<String> views = new HashSet<>();
            unchecked.forEach(view -> views.add(view.key));
            Set<String> filtered =
                    graph.leadingTo(views.stream().filter(filtering::contains).toList(), views::contains);
            unchecked.stream()
                    .filter(view -> view.kind == Kind.UNCHECKED || usesAnotherOf(filtered, view.key))
                    .forEach(view -> checking.remove(view.key));
            return new Search(graph, open, runsAs, checking, followed.and(key -> key.startsWith(Graph.READ)));
        }

        /** A view's stored definition may also name the view itself. */
        private boolean usesAnotherOf(Set<String> views, String view) {
            return graph.usedBy(view).stream().anyMatch(used -> !used.equals(view) && views.contains(used));
        }

        boolean isLentToTenants(Fact view) {
            return runsAs.getOrDefault(view.key, List.of()).stream().anyMatch(fact -> fact.kind == Kind.RUNS_AS);
        }

        @Nullable
        String openTableBehind(Fact start) {
            Set<Step> seen = new HashSet<>();
            Deque<Step> next = new ArrayDeque<>(List.of(enter(start.key, start.viewer, "")));
            for (Step step = next.poll(); step != null; step = next.poll()) {
                if (!seen.add(step) || (filtering.contains(step.key) && !step.viewer.equals(STORED))) {
                    continue;
                }
                if (step.viewer.equals(STORED) && step.key.startsWith(Graph.READ)) {
                    next.add(new Step(Graph.STORE + step.key.substring(1), STORED, STORED));
                }
                for (String used : graph.usedBy(step.key)) {
                    if (open.getOrDefault(step.viewer, Set.of()).contains(used)) {
                        return used;
                    }
                    if (followed.test(used) && !used.startsWith(Graph.WRITE)) {
                        String caller = step.caller;
                        List<Fact> lenders = caller.equals(STORED) ? null : runsAs.get(used);
                        if (lenders == null) {
                            next.add(new Step(used, caller, caller));
                        } else {
                            lenders.forEach(lender -> next.add(enter(used, lender.viewer, caller)));
                        }
                    }
                }
            }
            return null;
        }

        private static Step enter(String key, String viewer, String caller) {
            return new Step(key, viewer, key.startsWith(Graph.CALL) || viewer.equals(STORED) ? viewer : caller);
        }
    }

    /** Why this tenant may not use the name, or null if it may. */
    public @Nullable String refusal(Mentions.Name name, String tenant) {
        for (Fact fact : reached.getOrDefault(name.key(), List.of())) {
            boolean direct = fact.key.substring(1).equals(name.name());
            boolean bypassesPath = direct && fact.kind == Kind.FALLS_THROUGH && !name.searched();
            if (!bypassesPath && (fact.tenants.isEmpty() || fact.tenants.contains(tenant))) {
                return (direct ? "" : "It uses " + name.name() + ". ") + fact.problem;
            }
        }
        return null;
    }

    public List<String> problems(Kind... kinds) {
        return facts.stream()
                .filter(fact -> List.of(kinds).contains(fact.kind))
                .map(Fact::problem)
                .distinct()
                .sorted()
                .toList();
    }
}
