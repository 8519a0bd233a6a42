package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BINDS_TYPES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_SEQUENCE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.NEEDS_REPORT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNDOABLE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNREAD;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * One generation of what the pool knows of a database: the {@link Effects} of any SQL on it.
 *
 * <p>A new generation begins when a name gains an effect that outlasts a loan, because a session may then hold something
 * that nobody took note of. Other news, such as a partition or one more schema like the rest, updates this one.
 */
public final class Catalog {
    private static final int LASTING =
            DOUBT | CHANGES | UNDOABLE | UNREAD | NEEDS_REPORT | BINDS_TYPES | DRAWS_KEY | DRAWS_SEQUENCE;

    public record Verdict(int effects) {}

    /** The keys that lead to {@link Effects#BINDS_TYPES}. */
    public final Set<String> binding;

    private volatile SqlCache<Verdict> verdicts;
    private volatile Names names;

    /** Of a database whose definitions have not been read, or cannot be. */
    public Catalog(Syntax syntax) {
        this(new Names(syntax));
    }

    public Catalog(Syntax syntax, List<Definition> definitions) {
        this(new Names(syntax, new Graph(syntax, definitions)));
    }

    private Catalog(Names names) {
        this.names = names;
        this.verdicts = verdictsBy(names);
        this.binding = names.keysWith(BINDS_TYPES).collect(Collectors.toUnmodifiableSet());
    }

    private static SqlCache<Verdict> verdictsBy(Names names) {
        return new SqlCache<>(sql -> new Verdict(names.syntax.classify(sql, names)));
    }

    /** Takes in a newer reading. Returns this catalog, or the next generation. */
    public Catalog update(Graph graph) {
        Names fresh = new Names(names.syntax, graph);
        boolean unbound = binding.stream().anyMatch(key -> (fresh.of(key) & BINDS_TYPES) == 0);
        if (!names.known || unbound || graph.nodes.values().stream().anyMatch(this::gainsLastingEffect)) {
            return new Catalog(fresh);
        }
        names = fresh;
        verdicts = verdictsBy(fresh);
        return this;
    }

    private boolean gainsLastingEffect(Graph.Node node) {
        int gained = Names.isKept(node) ? node.effects & LASTING & ~names.of(node.key) : 0;
        for (Graph.Node parent : node.users) {
            // A partition's rows come through its parent, and draw the keys that the parent was known to draw.
            gained &= parent.key.startsWith(Graph.WRITE) ? ~(names.of(parent.key) & DRAWS_KEY) : -1;
        }
        return gained != 0;
    }

    public boolean isKnown() {
        return names.known;
    }

    public Verdict judge(String sql) {
        return verdicts.get(sql);
    }

    /** Whether a call of this name runs code that the database's users wrote, or that can do anything. */
    public boolean isRoutine(String name) {
        return (names.ofCall(name, 0) & Effects.CALLS) != 0;
    }

    /** Whether a function that is declared constant reads something of its session, which a plan may then keep. */
    public boolean foldsSession() {
        return names.foldsSession;
    }
}
