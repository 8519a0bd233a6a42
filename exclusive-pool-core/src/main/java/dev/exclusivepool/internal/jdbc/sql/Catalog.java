package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_RECALL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.NEEDS_REPORT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNREAD;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The {@link Effects} that each name in a database leads to, through any number of calls, triggers and views.
 *
 * <p>A name stands for everything that bears it, in any schema and with any arguments. So the answer holds under every
 * search path, and for every tenant.
 */
public final class Catalog {
    /** A key is one of these letters and a name. */
    static final String CALL = "f";

    static final String READ = "r";
    static final String WRITE = "w";

    private static final int CACHE_SIZE = 1024;
    private static final int LONGEST_CACHED = 4096;

    /** {@code shape}: of a single statement that may generate a key, in a database that the pool knows; else 0. */
    public record Verdict(String sql, int effects, int shape) {}

    private final Syntax syntax;
    private final boolean known;
    private final Map<String, Integer> calls = new HashMap<>();
    private final Map<String, Integer> reads = new HashMap<>();
    private final Map<String, Integer> writes = new HashMap<>();
    /** The keys that lead to {@link Effects#BINDS_TYPES}. */
    public final Set<String> binding = new HashSet<>();
    /** Shared without a lock: a lost update only means classifying again. */
    private final @Nullable Verdict[] cache = new Verdict[CACHE_SIZE];

    /** Of a database whose definitions have not been read, or cannot be. */
    public Catalog(Syntax syntax) {
        this.syntax = syntax;
        this.known = false;
        if (syntax == Syntax.POSTGRESQL) {
            // Taken for a function that may ask for the last key, it would lose the sequence's cached values.
            calls.put("nextval", DRAWS_KEY);
        }
    }

    public Catalog(Syntax syntax, List<Definition> definitions) {
        this.syntax = syntax;
        this.known = true;
        analyse(syntax, definitions).forEach((key, node) -> {
            String name = key.substring(1);
            if ((node.effects & Effects.BINDS_TYPES) != 0) {
                binding.add(key);
            }
            if (key.startsWith(CALL)) {
                calls.put(name, node.effects);
            } else if (node.effects != 0) {
                (key.startsWith(READ) ? reads : writes).put(name, node.effects);
            }
        });
    }

    private static final class Node {
        private final List<Node> users = new ArrayList<>(0);
        private int effects;
    }

    private static Map<String, Node> analyse(Syntax syntax, List<Definition> definitions) {
        Map<String, Node> nodes = new HashMap<>();
        List<Node> defined = definitions.stream()
                .map(definition -> nodes.computeIfAbsent(fold(definition.key()), key -> new Node()))
                .toList();
        for (int i = 0; i < definitions.size(); i++) {
            Node node = defined.get(i);
            node.effects |= ownEffects(syntax, definitions.get(i), key -> {
                Node used = nodes.get(key);
                if (used != null) {
                    used.users.add(node);
                }
            });
        }
        // A node comes back only when it gains a bit, so cycles end, and a long chain of calls needs no stack.
        Deque<Node> changed = new ArrayDeque<>(nodes.values());
        for (Node used = changed.poll(); used != null; used = changed.poll()) {
            for (Node user : used.users) {
                if ((used.effects & ~user.effects) != 0) {
                    user.effects |= used.effects;
                    changed.add(user);
                }
            }
        }
        return nodes;
    }

    private static int ownEffects(Syntax syntax, Definition definition, Consumer<String> uses) {
        return switch (definition.kind()) {
            case CODE -> RoutineReader.read(definition.text(), syntax, uses);
            case USES -> {
                uses.accept(fold(definition.text()));
                yield 0;
            }
            case HARMLESS -> 0;
            case WRITES -> MAY_WRITE;
            case DRAWS -> DRAWS_KEY;
            case RECALLS -> Effects.RECALLS_KEY;
            case LOCKS -> Effects.LOCKS;
            case STAYS -> Effects.STAYS;
            case BINDS -> Effects.BINDS_TYPES;
            case DOUBT -> RoutineReader.ofUnreadable(definition.text());
            case UNREAD -> UNREAD | NEEDS_REPORT | MAY_WRITE | DRAWS_KEY | MAY_RECALL;
        };
    }

    private static String fold(String key) {
        return key.charAt(0) + SqlLexer.fold(key.substring(1));
    }

    public boolean isKnown() {
        return known;
    }

    Syntax syntax() {
        return syntax;
    }

    public Verdict judge(String sql) {
        if (sql.length() > LONGEST_CACHED) {
            return verdictOn(sql);
        }
        int hash = sql.hashCode();
        int index = (hash ^ (hash >>> 16)) & (CACHE_SIZE - 1);
        Verdict verdict = cache[index];
        if (verdict == null || !verdict.sql().equals(sql)) {
            verdict = verdictOn(sql);
            cache[index] = verdict;
        }
        return verdict;
    }

    private Verdict verdictOn(String sql) {
        int effects = SqlClassifier.classify(sql, this);
        boolean draws = known && (effects & (DRAWS_KEY | Effects.BATCH)) == DRAWS_KEY;
        return new Verdict(sql, effects, draws ? SqlLexer.shapeOf(sql, syntax) : 0);
    }

    int ofCall(String name, int otherwise) {
        return calls.getOrDefault(name, otherwise);
    }

    int ofReading(String name) {
        return reads.getOrDefault(name, 0);
    }

    int ofWriting(String name) {
        return writes.getOrDefault(name, 0);
    }

    /** Of what no name gives away, such as a cast. It is filed under the empty name. */
    int ofEveryStatement() {
        return ofReading("");
    }

    int ofEveryWrite() {
        return syntax == Syntax.POSTGRESQL && !known ? DRAWS_KEY : ofWriting("");
    }

    /** Of a word before a parenthesis that is not in the catalog. */
    int ofUnknownCall() {
        return switch (syntax) {
            // Every function and keyword is listed, so this one is newer than the reading.
            case POSTGRESQL -> DOUBT | DRAWS_KEY | MAY_RECALL | Effects.GUESSED;
            // Built-in functions are not listed.
            case MYSQL, H2 -> known ? 0 : DOUBT;
            // Nothing could be done about it.
            default -> 0;
        };
    }
}
