package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_RECALL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.NEEDS_REPORT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNREAD;

import dev.exclusivepool.internal.jdbc.sql.Definition.Kind;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Which of a database's names lead to which, through calls, triggers, views, policies and types. It lives only while a
 * catalog is read.
 *
 * <p>A key is a letter for the way in which a name is used, and that name. A name stands for everything that bears it,
 * in any schema and with any arguments, so the graph holds under every search path and does not grow with schemas.
 */
public final class Graph {
    public static final String CALL = "f";
    public static final String READ = "r";
    public static final String WRITE = "w";
    public static final String TRUNCATE = "t";
    /** A table's definition is changed. */
    public static final String ALTER = "d";
    /** A materialized view is filled. */
    static final String STORE = "m";
    /** A setting is read. The name is empty if it is computed. */
    public static final String SETTING = "s";

    static final class Node {
        final String key;
        final List<Node> uses = new ArrayList<>(0);
        final List<Node> users = new ArrayList<>(0);
        /** Empty for a word that is only mentioned. */
        final Set<Kind> kinds = EnumSet.noneOf(Kind.class);

        int effects;

        Node(String key) {
            this.key = key;
        }

        /** Whether it runs code that the database's users wrote, or that can do anything. */
        boolean isRoutine() {
            return key.startsWith(CALL)
                    && (kinds.contains(Kind.CODE) || kinds.contains(Kind.DOUBT) || kinds.contains(Kind.UNREAD));
        }
    }

    final Map<String, Node> nodes = new HashMap<>();

    public Graph(Syntax syntax, List<Definition> definitions) {
        for (Definition definition : definitions) {
            Node node = node(definition.key());
            node.kinds.add(definition.kind());
            node.effects |= ownEffects(syntax, definition, node) | (node.isRoutine() ? Effects.CALLS : 0);
        }
        // A node comes back only when it gains a bit, so cycles end, and a long chain of calls needs no stack.
        Deque<Node> changed = new ArrayDeque<>(nodes.values());
        for (Node used = changed.poll(); used != null; used = changed.poll()) {
            for (Node user : used.users) {
                int passed = passesRows(user.key) ? used.effects : used.effects & ~Effects.CALLS;
                if ((passed & ~user.effects) != 0) {
                    user.effects |= passed;
                    changed.add(user);
                }
            }
        }
    }

    private int ownEffects(Syntax syntax, Definition definition, Node node) {
        return switch (definition.kind()) {
            case CODE -> RoutineReader.read(definition.text(), syntax, key -> link(node, key));
            case USES -> {
                link(node, definition.text());
                yield 0;
            }
            case HARMLESS, CONSTANT, VARIES -> 0;
            case WRITES -> MAY_WRITE;
            case DRAWS -> DRAWS_KEY;
            case SEQUENCES -> Effects.DRAWS_SEQUENCE;
            case RECALLS -> Effects.RECALLS_KEY;
            case LOCKS -> Effects.LOCKS;
            case STAYS -> Effects.STAYS;
            case BINDS -> Effects.BINDS_TYPES;
            case DOUBT -> RoutineReader.ofUnreadable(definition.text());
            case UNREAD -> UNREAD | NEEDS_REPORT | MAY_WRITE | DRAWS_KEY | MAY_RECALL;
        };
    }

    private void link(Node user, String key) {
        Node used = node(key);
        user.uses.add(used);
        used.users.add(user);
    }

    private Node node(String key) {
        return nodes.computeIfAbsent(fold(key), Node::new);
    }

    static String fold(String key) {
        return key.charAt(0) + SqlLexer.fold(key.substring(1));
    }

    public Set<String> keys() {
        return nodes.keySet();
    }

    List<String> keysOf(Kind kind) {
        return nodes.values().stream()
                .filter(node -> node.kinds.contains(kind))
                .map(node -> node.key)
                .toList();
    }

    public List<String> usedBy(String key) {
        Node node = nodes.get(key);
        return node == null
                ? List.of()
                : node.uses.stream().map(used -> used.key).toList();
    }

    /** These keys, and all that lead to one of them by way of nothing but keys that pass the test. */
    public Set<String> leadingTo(Collection<String> keys, Predicate<String> by) {
        Set<String> found = new HashSet<>();
        keys.forEach(key -> found.add(fold(key)));
        Deque<String> next = new ArrayDeque<>(found);
        for (String key = next.poll(); key != null; key = next.poll()) {
            Node node = nodes.get(key);
            for (Node user : node == null ? List.<Node>of() : node.users) {
                if (by.test(user.key) && found.add(user.key)) {
                    next.add(user.key);
                }
            }
        }
        return found;
    }

    /** Whether it names a routine or a relation. What a policy or a type reads never comes to the caller. */
    public static boolean passesRows(String key) {
        return key.length() > 1 && (key.startsWith(CALL) || key.startsWith(READ) || key.startsWith(WRITE));
    }
}
