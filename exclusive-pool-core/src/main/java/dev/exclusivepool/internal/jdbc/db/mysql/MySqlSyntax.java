package dev.exclusivepool.internal.jdbc.db.mysql;

import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_SEQUENCE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_RECALL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.RECALLS_COUNT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.RECALLS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.STAYS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNDOABLE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.ASSIGNMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BACKSLASH_ESCAPES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BACKSLASH_SETTING;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.CATALOG;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.HASH_COMMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.LIVE_COMMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.LOOSE_NAMES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.SESSION_VARIABLES;
import static dev.exclusivepool.internal.jdbc.sql.Tokens.isOneOf;

import dev.exclusivepool.internal.jdbc.sql.SqlClassifier;
import dev.exclusivepool.internal.jdbc.sql.SqlLexer;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import dev.exclusivepool.internal.jdbc.sql.Tokens;
import java.util.function.ToIntFunction;

/** The lexicon of MySQL and MariaDB. */
public final class MySqlSyntax extends Syntax {
    public static final Syntax INSTANCE = new MySqlSyntax();

    private MySqlSyntax() {
        super(
                CATALOG,
                BACKSLASH_ESCAPES,
                BACKSLASH_SETTING,
                LOOSE_NAMES,
                HASH_COMMENTS,
                LIVE_COMMENTS,
                SESSION_VARIABLES,
                ASSIGNMENTS);
    }

    @Override
    protected int statement(SqlClassifier sql) {
        return switch (sql.tokens.current()) {
            case "create", "alter", "drop", "grant", "revoke", "rename", "truncate" -> {
                int effects = sql.definition();
                // A definition commits, unless it is of something temporary.
                yield (effects & (CHANGES | DOUBT)) == 0 ? (effects & ~WRITES) | ENDS : effects;
            }
            case "set" -> CHANGES | DOUBT | (sql.expressions(0) & ~WRITES);
            case "lock" -> CHANGES;
            case "do" -> sql.expressions(0);
            case "call", "{" -> sql.procedure() | DRAWS_KEY;
            default -> sql.standardStatement();
        };
    }

    @Override
    protected ToIntFunction<Tokens> phrases() {
        return MySqlSyntax::phrase;
    }

    private static int phrase(Tokens tokens) {
        String previous = tokens.previous();
        if (previous.equals("(") && SqlLexer.nameOf(tokens.beforePrevious()).equals("last_insert_id")) {
            // With an argument it sets the key, but only if a row makes it run.
            return tokens.current().equals(")") ? RECALLS_KEY : DRAWS_KEY | MAY_RECALL;
        }
        return switch (tokens.current()) {
            case "(" ->
                switch (SqlLexer.nameOf(previous)) {
                    case "get_lock" -> UNDOABLE;
                    case "nextval" -> DRAWS_KEY | DRAWS_SEQUENCE;
                    case "lastval" -> RECALLS_KEY;
                    case "found_rows" -> RECALLS_COUNT | LOOKS_BACK;
                    case "connection_id" -> STAYS;
                    default -> 0;
                };
            // As written with sql_mode = ORACLE.
            case "nextval" -> previous.equals(".") ? DRAWS_KEY | DRAWS_SEQUENCE : 0;
            case "value" -> previous.equals("next") ? DRAWS_SEQUENCE : 0;
            case "for" -> previous.equals("value") && tokens.beforePrevious().equals("previous") ? RECALLS_KEY : 0;
            case "@@identity", "@@last_insert_id" -> RECALLS_KEY;
            case "sql_calc_found_rows", "@@pseudo_thread_id" -> STAYS;
            case "row_count", "diagnostics", "@@warning_count", "@@error_count" -> LOOKS_BACK;
            case "warnings", "errors" -> isOneOf(previous, "show", ")") ? LOOKS_BACK : 0;
            default -> 0;
        };
    }
}
