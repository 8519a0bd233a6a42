package dev.exclusivepool.internal.jdbc.sql;

import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.function.ToIntFunction;

/** One database's lexicon: how its SQL is cut into tokens, and what its own words do. This base is standard SQL. */
public class Syntax {

    public enum Trait {
        /** The server can be asked what names lead to. */
        CATALOG,
        /** A backslash in a literal escapes, by default. */
        BACKSLASH_ESCAPES,
        /** A setting of the server decides whether it does. */
        BACKSLASH_SETTING,
        /** {@code E'..'}, {@code U&".."} and {@code $tag$..$tag$}. */
        TAGGED_QUOTES,
        /** {@code q'[..]'}. */
        Q_QUOTES,
        /** {@code [name]}. */
        BRACKET_NAMES,
        /** A name may start with a digit or {@code $}. */
        LOOSE_NAMES,
        HASH_IN_NAMES,
        /** {@code @} and the backtick are parts of operators. */
        FREE_OPERATORS,
        /** {@code +=} and its like. */
        COMPOUND_ASSIGNMENT,
        UNICODE_SPACES,
        /** {@code #} starts a comment, {@code --} does only before a space, and only a line feed ends either. */
        HASH_COMMENTS,
        SLASH_COMMENTS,
        /** The server runs the text of a comment that starts with {@code !}. */
        LIVE_COMMENTS,
        NESTED_COMMENTS,
        /** Nobody knows whether comments nest. */
        UNKNOWN_COMMENTS,
        /** An {@code @variable} lasts as long as the session. */
        SESSION_VARIABLES,
        /** SET and INTO assign to variables, as in SQL/PSM, and no write stands in parentheses. */
        ASSIGNMENTS,
        /** {@code row.f} means {@code f(row)}. */
        ATTRIBUTE_CALLS,
        /** A global temporary table is there for all sessions, and starts empty in each. */
        SHARED_TEMPORARY_TABLES,
        /** A table in the schema {@code temp} is temporary. */
        TEMP_SCHEMA
    }

    private final Set<Trait> traits = EnumSet.noneOf(Trait.class);

    protected Syntax(Trait... traits) {
        this.traits.addAll(List.of(traits));
    }

    final boolean has(Trait trait) {
        return traits.contains(trait);
    }

    public final boolean hasCatalog() {
        return has(Trait.CATALOG);
    }

    /** The {@link Effects} of a holder's text. */
    protected int classify(String sql, Names names) {
        return SqlClassifier.classify(sql, names);
    }

    /** Those of the statement whose first word is the current token. */
    protected int statement(SqlClassifier sql) {
        return sql.standardStatement();
    }

    /** Gives, for one text, those of the phrase that ends at each token, wherever it stands. */
    protected ToIntFunction<Tokens> phrases() {
        return tokens -> 0;
    }

    /** Reads on from a SET, and says whether that lasts only as long as the transaction. */
    protected boolean setsForTransactionOnly(Tokens tokens) {
        return false;
    }

    protected boolean namesTemporaryObject(String token) {
        return false;
    }

    /** Of a word before a parenthesis that is not in the catalog. Built-in functions are taken not to be listed. */
    protected int ofUnknownCall(boolean catalogIsRead) {
        return hasCatalog() && !catalogIsRead ? Effects.DOUBT : 0;
    }

    /** The {@link Graph}'s keys that are taken to generate a key while the catalog is unread. */
    protected List<String> assumedToDraw() {
        return List.of();
    }

    /** The names of the settings that a routine's body reads; empty for one that it computes. */
    protected List<String> settingsReadBy(String body) {
        return List.of();
    }
}
