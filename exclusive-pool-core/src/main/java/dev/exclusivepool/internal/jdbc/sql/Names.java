package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;

import dev.exclusivepool.internal.jdbc.sql.Definition.Kind;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;

/** What is kept of a {@link Graph}: the {@link Effects} that each name leads to. It never changes. */
public final class Names {
    final Syntax syntax;
    final boolean known;
    final boolean foldsSession;

    private final Map<String, Integer> effects = new HashMap<>();

    Names(Syntax syntax) {
        this.syntax = syntax;
        this.known = false;
        this.foldsSession = true;
        syntax.assumedToDraw().forEach(key -> effects.put(key, DRAWS_KEY));
    }

    Names(Syntax syntax, Graph graph) {
        this.syntax = syntax;
        this.known = true;
        this.foldsSession = !Collections.disjoint(
                graph.leadingTo(graph.keysOf(Kind.VARIES), key -> true), graph.keysOf(Kind.CONSTANT));
        graph.nodes.values().stream().filter(Names::isKept).forEach(node -> effects.put(node.key, node.effects));
    }

    static boolean isKept(Graph.Node node) {
        return node.key.startsWith(Graph.CALL)
                ? !node.kinds.isEmpty()
                : node.effects != 0 && (node.key.startsWith(Graph.READ) || node.key.startsWith(Graph.WRITE));
    }

    Stream<String> keysWith(int effect) {
        return effects.keySet().stream().filter(key -> (of(key) & effect) != 0);
    }

    int of(String key) {
        return effects.getOrDefault(key, 0);
    }

    int ofCall(String name, int otherwise) {
        return effects.getOrDefault(Graph.CALL + name, otherwise);
    }

    /** The empty name leads to what no name gives away, such as an operator on built-in types. */
    int ofReading(String name) {
        return of(Graph.READ + name);
    }

    int ofWriting(String name) {
        return of(Graph.WRITE + name);
    }
}
