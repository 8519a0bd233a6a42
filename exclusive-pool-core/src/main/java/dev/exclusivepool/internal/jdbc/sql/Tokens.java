package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOCKS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TEMPORARY;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.SESSION_VARIABLES;

import java.util.function.ToIntFunction;

/** A window of three tokens that moves over SQL, and the phrases that mean the same wherever they stand. */
public final class Tokens {
    private final SqlLexer lexer;
    private final Syntax syntax;
    private final ToIntFunction<Tokens> ownPhrases;
    private String current = SqlLexer.END;
    private String previous = SqlLexer.END;
    private String beforePrevious = SqlLexer.END;

    public Tokens(SqlLexer lexer, Syntax syntax) {
        this.lexer = lexer;
        this.syntax = syntax;
        this.ownPhrases = syntax.phrases();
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

    public boolean atEndOfStatement() {
        return atEndOfText() || current.equals(";");
    }

    /** The {@link Effects} of the phrase that ends at the current token. To be asked once for each token. */
    int phrase() {
        int effects = switch (SqlLexer.nameOf(current)) {
            case "temp", "temporary" ->
                isOneOf(previous, "into", "local", "global", "create") && !isOneOf(beforePrevious, "insert", "merge")
                        ? CHANGES | TEMPORARY
                        : 0;
            case "value" -> previous.equals("next") ? DRAWS_KEY : 0;
            case "update", "share" -> isOneOf(previous, "for", "in") || followsForKey() ? LOCKS : 0;
            default -> 0;
        };
        if (syntax.has(SESSION_VARIABLES)) {
            boolean assigned = current.equals(SqlLexer.VARIABLE)
                    ? previous.equals("into") || (previous.equals("(") && beforePrevious.equals("set"))
                    : current.equals(":=") && previous.equals(SqlLexer.VARIABLE);
            effects |= assigned ? CHANGES : 0;
        }
        return effects | ownPhrases.applyAsInt(this) | (syntax.namesTemporaryObject(current) ? CHANGES | TEMPORARY : 0);
    }

    /** Not the words ON DUPLICATE KEY. */
    private boolean followsForKey() {
        return previous.equals("key") && isOneOf(beforePrevious, "for", "no");
    }
}
