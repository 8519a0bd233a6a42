package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DEFINES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_RECALL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_WRITE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.NEEDS_REPORT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.RECALLS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TEMPORARY;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.ASSIGNMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.ATTRIBUTE_CALLS;
import static dev.exclusivepool.internal.jdbc.sql.Tokens.isOneOf;

import java.util.HashSet;
import java.util.Set;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/** Reads the body of a routine, trigger or view: what it does to the session itself, and which names it uses. */
final class RoutineReader {
    private static final Pattern LAST_KEY = Pattern.compile("(?i)lastval|currval|last_insert_id");
    private static final Pattern DROPPING = Pattern.compile("(?i)\\b(drop|grant|revoke|alter\\s+schema)\\b");

    private final Tokens tokens;
    private final Syntax syntax;
    private final boolean assigns;
    /** The empty name leads to what no name gives away, such as a domain's default. */
    private final Set<String> names = new HashSet<>(Set.of(""));

    private final Set<String> calls = new HashSet<>();
    private final Set<String> truncated = new HashSet<>();
    private final Set<String> declared = new HashSet<>(Set.of("new"));
    private String command = "";
    /** Of the current token in its statement. */
    private int position;

    private int effects;

    private RoutineReader(SqlLexer lexer, Syntax syntax) {
        this.tokens = new Tokens(lexer, syntax);
        this.syntax = syntax;
        this.assigns = syntax.has(ASSIGNMENTS);
    }

    /** Returns the body's own {@link Effects}, and passes on the {@link Graph}'s keys of all that it may use. */
    static int read(String body, Syntax syntax, Consumer<String> uses) {
        SqlLexer lexer = new SqlLexer(body, syntax);
        RoutineReader reader = new RoutineReader(lexer, syntax);
        reader.readAll();
        int effects = reader.effects | (lexer.unterminated() || lexer.hidesCode() ? DOUBT : 0);
        reader.calls.forEach(name -> uses.accept(Graph.CALL + name));
        reader.truncated.forEach(name -> uses.accept(Graph.TRUNCATE + name));
        for (String name : reader.names) {
            uses.accept(Graph.READ + name);
            if ((effects & MAY_WRITE) != 0) {
                uses.accept(Graph.WRITE + name);
            }
        }
        syntax.settingsReadBy(body).forEach(name -> uses.accept(Graph.SETTING + name));
        if ((effects & DOUBT) == 0) {
            return effects;
        }
        Mentions.inQuotedCode(body).forEach(uses);
        return effects | ofUnreadable(body);
    }

    /** Of code in another language, or SQL that is put together as it runs. */
    static int ofUnreadable(String text) {
        return DOUBT
                | DRAWS_KEY
                | (LAST_KEY.matcher(text).find() ? MAY_RECALL : 0)
                | (DROPPING.matcher(text).find() ? Effects.DROPS : 0);
    }

    private void readAll() {
        while (!tokens.advance().equals(SqlLexer.END)) {
            if (startsStatement()) {
                command = tokens.current();
                position = 0;
                effects |= ofCommand();
            }
            readToken();
            position++;
        }
        if ((effects & TEMPORARY) != 0) {
            effects &= ~DEFINES;
        }
    }

    /** True a little too often, as after the THEN of a CASE expression. */
    private boolean startsStatement() {
        String previous = tokens.previous();
        if (assigns && isOneOf(command, "set", "select")) {
            // Their lists of variables go on after a CASE expression.
            return previous.equals(";");
        }
        return isOneOf(previous, SqlLexer.END, ";", "begin", "atomic", "then", "else", "loop")
                || (assigns && isOneOf(previous, "do", "repeat"))
                || (command.isEmpty() && isOneOf(tokens.current(), "set", "call", "get", "select"));
    }

    private int ofCommand() {
        return switch (command) {
            case "set" -> assigns ? 0 : syntax.setsForTransactionOnly(tokens) ? Effects.SETS_LOCALLY : CHANGES;
            case "reset", "listen", "prepare", "deallocate", "discard", "handler", "flush", "xa", "backup" -> CHANGES;
            case "load", "copy", "refresh" -> DOUBT;
            case "do" -> assigns ? 0 : DOUBT;
            case "create", "alter", "rename", "import" -> DEFINES | DOUBT;
            case "drop", "grant", "revoke" -> MAY_WRITE | (assigns ? 0 : Effects.DROPS);
            case "lock" -> Effects.LOCKS;
            case "truncate", "notify", "comment" -> MAY_WRITE;
            default -> 0;
        };
    }

    private void readToken() {
        String token = tokens.current();
        String previous = tokens.previous();
        int phrase = tokens.phrase() & ~Effects.LOOKS_BACK;
        if (assigns && (phrase & RECALLS_KEY) != 0) {
            // Most likely the routine has generated the key itself, so asking is no error.
            phrase = (phrase & ~RECALLS_KEY) | MAY_RECALL;
        }
        effects |= phrase | (assigns ? ofAssignment(token, previous) : 0);
        effects |= switch (token) {
            case "execute" -> DOUBT;
            case "hold" -> previous.equals("with") ? CHANGES : 0;
            case "insert", "delete", "merge" -> MAY_WRITE;
            case "update" -> isOneOf(previous, "for", "key") ? 0 : MAY_WRITE;
            case "replace" -> assigns && command.equals(token) ? MAY_WRITE : 0;
            default -> 0;
        };
        if (SqlLexer.isName(token)) {
            String name = SqlLexer.nameOf(token);
            names.add(name);
            if (command.equals("truncate")) {
                truncated.add(name);
            }
            if (command.equals("call") || (previous.equals(".") && syntax.has(ATTRIBUTE_CALLS))) {
                calls.add(name);
            }
            if (command.equals("declare")) {
                declared.add(name);
                // What follows is a statement, whose names are not declared by it.
                command = assigns && isOneOf(token, "handler", "cursor") ? "" : command;
            }
        } else if (token.equals("(") && SqlLexer.isName(previous)) {
            calls.add(SqlLexer.nameOf(previous));
        }
    }

    /** Such a SET assigns to local, user and system variables alike. */
    private int ofAssignment(String token, String previous) {
        if (token.equals(SqlLexer.VARIABLE)) {
            boolean inList = previous.equals(",") && isOneOf(command, "set", "select", "fetch");
            return inList || previous.equals("set") || isOneOf(command, "call", "get") ? CHANGES : 0;
        }
        if (command.equals("set") && position == 2 && !isOneOf(token, "=", ":=", ".")) {
            // Such as SET TRANSACTION, or SET SESSION with anything.
            return CHANGES;
        }
        // In some modes, := needs no SET.
        boolean target = token.equals(":=")
                || (token.equals("=")
                        && (command.equals("set") || tokens.beforePrevious().equals("set")));
        if (!target || isOneOf(command, "update", "insert", "replace")) {
            return 0;
        }
        boolean local = tokens.beforePrevious().equals(".") || declared.contains(SqlLexer.nameOf(previous));
        // The server reports it if the name is a system variable's, and not a parameter's.
        return local ? 0 : NEEDS_REPORT;
    }
}
