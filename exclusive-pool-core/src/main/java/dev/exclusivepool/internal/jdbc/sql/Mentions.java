package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Graph.ALTER;
import static dev.exclusivepool.internal.jdbc.sql.Graph.CALL;
import static dev.exclusivepool.internal.jdbc.sql.Graph.READ;
import static dev.exclusivepool.internal.jdbc.sql.Graph.TRUNCATE;
import static dev.exclusivepool.internal.jdbc.sql.Graph.WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BACKSLASH_ESCAPES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BACKSLASH_SETTING;
import static dev.exclusivepool.internal.jdbc.sql.Tokens.isOneOf;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The tables and routines that SQL names. A name counts by where it stands, so a column is not taken for a table.
 *
 * @param doubt what keeps the list from being sure to be whole, if anything does
 * @param onlyLocks whether it does no more with them than lock them
 */
public record Mentions(List<Name> names, @Nullable String doubt, boolean onlyLocks) {
    private static final Pattern IN_QUOTED_CODE = Pattern.compile(
            "(?i)\\b(?:from|join|(update|into|delete\\s++from))\\s++(?:only\\s++)?(?:[\\w\"%]++\\.)?\"?(\\w++)"
                    + "|\\btruncate\\s++(?!o[nr]\\b)([\\w\\s.,\"]++)|\\b(\\w++)\\s*+\\(");

    /**
     * One use of a name.
     *
     * @param key as in the {@link Graph}
     * @param schema empty if none is written
     * @param searched whether the search path decides what it is
     */
    public record Name(String key, String schema, boolean searched) {
        public String name() {
            return key.substring(1);
        }
    }

    public static Mentions of(String sql, Syntax syntax) {
        Reader usual = new Reader(sql, new SqlLexer(sql, syntax), syntax);
        if (usual.lexer.sawBackslash() && syntax.has(BACKSLASH_SETTING)) {
            // A server setting decides whether a backslash escapes a quote.
            Reader other = new Reader(sql, new SqlLexer(sql, syntax, !syntax.has(BACKSLASH_ESCAPES)), syntax);
            if (!other.lexer.unterminated()) {
                usual.names.addAll(other.names);
            }
        }
        boolean unreadable = usual.lexer.unterminated() || usual.lexer.hidesCode();
        // Elsewhere, statements may need no semicolon between them.
        String doubt = !syntax.hasCatalog() ? "its database" : unreadable ? "its quoting" : usual.doubt;
        return new Mentions(List.copyOf(usual.names), doubt, usual.onlyLocks && !usual.lexer.sawBackslash());
    }

    /** The keys that code inside literals seems to use. */
    static Stream<String> inQuotedCode(String text) {
        return IN_QUOTED_CODE.matcher(text).results().flatMap(Mentions::keysOf).map(Graph::fold);
    }

    private static Stream<String> keysOf(MatchResult found) {
        String table = found.group(2);
        if (table != null) {
            return found.group(1) == null ? Stream.of(READ + table) : Stream.of(READ + table, WRITE + table);
        }
        return found.group(3) == null
                ? Stream.of(CALL + found.group(4))
                : Stream.of(found.group(3).split("\\W+")).map(name -> TRUNCATE + name);
    }

    /** A statement, or what stands in a pair of parentheses. */
    private static final class Level {
        final Set<String> queryNames = new HashSet<>();
        String verb = "";
        /** How the name after a comma is used, while a list of tables lasts. */
        @Nullable
        String list;

        boolean inWith;
        boolean recursive;
        /** A WITH query's name means a table until its definition has ended. */
        String defining = "";
    }

    private static final class Reader {
        final Set<Name> names = new LinkedHashSet<>();
        final SqlLexer lexer;

        @Nullable
        String doubt;

        boolean onlyLocks = true;

        private final Tokens tokens;
        private final Set<String> created = new HashSet<>();
        private final Deque<Level> outer = new ArrayDeque<>();
        private Level level = new Level();
        private String command = "";
        /** Whether the statement only defines something, and so runs none of the queries in it. */
        private boolean defines;
        /** How the next name is used, if it stands where a table or procedure does. */
        private @Nullable String expected;

        Reader(String sql, SqlLexer lexer, Syntax syntax) {
            this.lexer = lexer;
            this.tokens = new Tokens(lexer, syntax);
            tokens.advance();
            while (!tokens.atEndOfText()) {
                if (isOneOf(tokens.previous(), SqlLexer.END, ";")) {
                    begin(sql);
                }
                if (readSyntax(tokens.previous().equals(".") ? "." : tokens.current())) {
                    tokens.advance();
                } else {
                    readName();
                }
            }
        }

        private void begin(String sql) {
            command = tokens.current();
            onlyLocks &= isOneOf(command, "lock", "set", ";");
            outer.clear();
            level = new Level();
            defines = isOneOf(command, "create", "alter", "drop", "grant", "revoke", "comment");
            expected = null;
            switch (command) {
                case "select", "with", "values", "table", "(", "update", "delete", "merge", "call", "{", ";" -> {}
                case "begin", "start", "commit", "rollback", "savepoint", "release", "set" -> {}
                case "insert", "replace" -> expected = WRITE;
                case "truncate" -> expectList(TRUNCATE);
                case "lock" -> expectList(READ);
                default -> {
                    doubt = "'" + command + "'";
                    expected = command.equals("copy") ? READ : null;
                    if (command.equals("do")) {
                        inQuotedCode(sql).forEach(key -> names.add(new Name(key, "", false)));
                    }
                }
            }
        }

        /** Takes in a keyword or a sign. False if the token is a name instead. */
        private boolean readSyntax(String token) {
            String previous = tokens.previous();
            if (isOneOf(tokens.beforePrevious(), SqlLexer.END, ";")
                    && (previous.equals("set")
                            ? !token.equals("transaction")
                            : previous.equals("begin") && token.equals("not"))) {
                doubt = "'" + previous + "'";
            }
            if (expected != null && !previous.equals("(") && isOneOf(token, "set", "merge", "update", "delete")) {
                // Some databases let a table bear these names.
                return defines;
            }
            switch (token) {
                case "(", "[" -> {
                    outer.push(level);
                    String list = expected == null ? null : level.list;
                    level = new Level();
                    expectList(list);
                }
                case ")", "]" -> {
                    level = outer.isEmpty() ? level : outer.pop();
                    expected = null;
                }
                case "," -> {
                    level.queryNames.add(level.defining);
                    expected = level.list;
                }
                case "with" -> {
                    // Not WITH TIME ZONE, or WITH ORDINALITY.
                    if (level.verb.isEmpty() && (level.list == null || previous.equals("("))) {
                        level.inWith = true;
                        expectList(null);
                    }
                }
                case "recursive" -> level.recursive = true;
                case "select", "values", "delete", "merge" -> verb(token, null);
                case "update" -> verb(token, isOneOf(previous, "for", "key", "do", "then", "on") ? null : WRITE);
                case "from" -> {
                    boolean compares = previous.equals("distinct") && isOneOf(tokens.beforePrevious(), "is", "not");
                    // Without a verb it is that of EXTRACT or TRIM.
                    if (!level.verb.isEmpty() && !compares) {
                        expectList(level.verb.equals("delete") ? WRITE : READ);
                    }
                }
                case "join", "straight_join" -> expected = previous.equals("select") ? null : READ;
                case "using" -> {
                    if (isOneOf(level.verb, "delete", "merge")) {
                        expectList(READ);
                    }
                }
                case "into" -> {
                    verb(level.verb, null);
                    expected = WRITE;
                }
                case "table" -> {
                    if (defines) {
                        expectList(ALTER);
                    } else if (expected == null || !isOneOf(previous, "truncate", "lock")) {
                        verb("", null);
                        expected = READ;
                    }
                }
                case "on" -> expected = defines && command.equals("create") ? ALTER : null;
                case "set" -> expectList(level.verb.equals("update") ? null : level.list);
                case "group", "order", "window", "returning" -> {
                    level.list = previous.equals("for") ? level.list : null;
                }
                case "call" -> {
                    if (!isOneOf(previous, SqlLexer.END, ";", "{", "=") || !isOneOf(command, "call", "{")) {
                        return false;
                    }
                    expected = CALL;
                }
                case "only",
                        "lateral",
                        "if",
                        "not",
                        "exists",
                        "ignore",
                        "low_priority",
                        "high_priority",
                        "oj",
                        "{" -> {}
                default -> {
                    if (SqlLexer.isName(token)) {
                        return isOneOf(previous, SqlLexer.END, ";");
                    }
                    expected = null;
                }
            }
            return true;
        }

        private void verb(String verb, @Nullable String list) {
            level.queryNames.add(level.defining);
            level.inWith = false;
            level.verb = verb;
            expectList(list);
        }

        private void expectList(@Nullable String use) {
            level.list = use;
            expected = use;
        }

        /** Reads a name with its qualifiers, and stops at the token after it. */
        private void readName() {
            boolean namesQuery = level.inWith && isOneOf(tokens.previous(), "with", "recursive", ",");
            String schema = "";
            String name = SqlLexer.nameOf(tokens.current());
            while (tokens.advance().equals(".") && SqlLexer.isName(tokens.advance())) {
                schema = name;
                name = SqlLexer.nameOf(tokens.current());
            }
            String use = expected;
            expected = null;
            boolean called = tokens.current().equals("(");
            if (namesQuery) {
                level.defining = name;
                level.queryNames.add(level.recursive ? name : "");
            } else if (ALTER.equals(use) && command.equals("create") && level.list != null) {
                // CREATE TABLE makes it in the first schema of the path, and may fill it by a query.
                created.add(name);
                defines = false;
                level.list = null;
            } else if (use == null || (called && use.equals(READ) && !command.equals("copy"))) {
                add(called ? CALL : null, schema, name);
            } else if (!use.equals(READ) || !schema.isEmpty() || !isNoTable(name)) {
                add(use, schema, name);
                add(use.equals(WRITE) || use.equals(TRUNCATE) ? READ : null, schema, name);
            }
        }

        /** The last is FINAL TABLE (INSERT ...) and its like. */
        private boolean isNoTable(String name) {
            return level.queryNames.contains(name)
                    || outer.stream().anyMatch(around -> around.queryNames.contains(name))
                    || name.equals("dual")
                    || tokens.current().equals("table");
        }

        private void add(@Nullable String use, String schema, String name) {
            if (use != null && (!defines || use.equals(ALTER))) {
                names.add(new Name(use + name, schema, schema.isEmpty() && !created.contains(name)));
            }
        }
    }
}
