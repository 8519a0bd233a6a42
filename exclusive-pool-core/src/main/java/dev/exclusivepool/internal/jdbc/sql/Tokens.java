package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_SEQUENCE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOCKS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_RECALL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.RECALLS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.RECALLS_SEQUENCE;
import static dev.exclusivepool.internal.jdbc.sql.Effects.STAYS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TEMPORARY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.UNDOABLE;

/** A window of three tokens that moves over SQL, and the phrases that mean the same wherever they stand. */
public final class Tokens {
    private final SqlLexer lexer;
    private final Syntax syntax;
    private String current = SqlLexer.END;
    private String previous = SqlLexer.END;
    private String beforePrevious = SqlLexer.END;
    /** The parentheses that are open since a call of set_config began. */
    private int inSetConfig;

    public Tokens(SqlLexer lexer, Syntax syntax) {
        this.lexer = lexer;
        this.syntax = syntax;
    }

    public static boolean isOneOf(String token, String... words) {
        for (String word : words) {
            if (word.equals(token)) {
                return true;
            }
        }
        return false;
    }

    public String advance() {
        beforePrevious = previous;
        previous = current;
        current = lexer.next();
        return current;
    }

    public String current() {
        return current;
    }

    public String previous() {
        return previous;
    }

    public String beforePrevious() {
        return beforePrevious;
    }

    public boolean atEndOfText() {
        return current.equals(SqlLexer.END);
    }

    boolean atEndOfStatement() {
        return atEndOfText() || current.equals(";");
    }

    /** Reads on from a SET, and says whether that lasts only as long as the transaction. */
    boolean setsForTransactionOnly() {
        String scope = advance();
        // In SET local.tenant, the word is a part of the setting's name.
        return switch (syntax) {
            case POSTGRESQL ->
                isOneOf(scope, "local", "transaction", "constraints")
                        && !advance().equals(".");
            case ORACLE -> isOneOf(scope, "transaction", "constraint", "constraints");
            default -> false;
        };
    }

    /** The {@link Effects} of the phrase that ends at the current token. To be asked once for each token. */
    int phrase() {
        int effects = switch (SqlLexer.nameOf(current)) {
            case "temp", "temporary" ->
                isOneOf(previous, "into", "local", "global", "create") && !isOneOf(beforePrevious, "insert", "merge")
                        ? CHANGES | TEMPORARY
                        : 0;
            case "value" -> previous.equals("next") ? DRAWS_KEY | (syntax == Syntax.MYSQL ? DRAWS_SEQUENCE : 0) : 0;
            case "update", "share" -> isOneOf(previous, "for", "in") || followsForKey() ? LOCKS : 0;
            case "(" -> isOneOf(previous, "connection_id", "session_id") ? STAYS : 0;
            default -> 0;
        };
        if (syntax.hasSessionVariables()) {
            boolean assigned = current.equals(SqlLexer.VARIABLE)
                    ? previous.equals("into") || (previous.equals("(") && beforePrevious.equals("set"))
                    : current.equals(":=") && previous.equals(SqlLexer.VARIABLE);
            effects |= assigned ? CHANGES : 0;
        }
        return effects
                | switch (syntax) {
                    case POSTGRESQL -> postgresPhrase();
                    case MYSQL -> mySqlPhrase();
                    case ORACLE -> isOneOf(current, "dbms_session", "dbms_application_info") ? CHANGES : 0;
                    // Sybase's temporary tables.
                    case OTHER -> current.equals("#") ? CHANGES | TEMPORARY : 0;
                    default -> 0;
                };
    }

    /** Not the words ON DUPLICATE KEY. */
    private boolean followsForKey() {
        return previous.equals("key") && isOneOf(beforePrevious, "for", "no");
    }

    private int postgresPhrase() {
        if (current.equals("(")) {
            String name = SqlLexer.nameOf(previous);
            boolean nested = inSetConfig > 0;
            inSetConfig += nested || name.equals("set_config") ? 1 : 0;
            return switch (name) {
                case "set_config" -> nested ? CHANGES : 0;
                case "nextval", "setval" -> DRAWS_KEY;
                case "currval", "lastval" -> RECALLS_KEY;
                default -> 0;
            };
        }
        if (current.equals(")") && inSetConfig > 0 && --inSetConfig == 0) {
            return previous.equals("true") && beforePrevious.equals(",") ? Effects.SETS_LOCALLY : CHANGES;
        }
        if (current.equals("cascade")) {
            // TRUNCATE then fires the triggers of tables that it does not name.
            return Effects.DOUBT;
        }
        return SqlLexer.nameOf(current).startsWith("pg_temp") ? CHANGES | TEMPORARY : 0;
    }

    private int mySqlPhrase() {
        if (previous.equals("(") && SqlLexer.nameOf(beforePrevious).equals("last_insert_id")) {
            // With an argument it sets the key, but only if a row makes it run.
            return current.equals(")") ? RECALLS_KEY : DRAWS_KEY | MAY_RECALL;
        }
        if (current.equals("(")) {
            return switch (SqlLexer.nameOf(previous)) {
                case "get_lock" -> UNDOABLE;
                case "nextval" -> DRAWS_KEY | DRAWS_SEQUENCE;
                case "found_rows" -> Effects.RECALLS_COUNT;
                case "lastval" -> RECALLS_KEY | RECALLS_SEQUENCE;
                default -> 0;
            };
        }
        if (current.equals("for") && previous.equals("value") && beforePrevious.equals("previous")) {
            return RECALLS_KEY | RECALLS_SEQUENCE;
        }
        return switch (current) {
            case "@@identity", "@@last_insert_id" -> RECALLS_KEY;
            case "sql_calc_found_rows", "@@pseudo_thread_id" -> STAYS;
            default -> 0;
        };
    }
}
