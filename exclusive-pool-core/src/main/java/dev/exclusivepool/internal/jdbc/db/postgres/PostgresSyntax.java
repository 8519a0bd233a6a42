package dev.exclusivepool.internal.jdbc.db.postgres;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BEGINS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DROPS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_RECALL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.RECALLS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.SETS_LOCALLY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.ATTRIBUTE_CALLS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BACKSLASH_SETTING;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.CATALOG;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.FREE_OPERATORS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.NESTED_COMMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.TAGGED_QUOTES;
import static dev.exclusivepool.internal.jdbc.sql.Tokens.isOneOf;

import dev.exclusivepool.internal.jdbc.sql.Effects;
import dev.exclusivepool.internal.jdbc.sql.Graph;
import dev.exclusivepool.internal.jdbc.sql.SqlClassifier;
import dev.exclusivepool.internal.jdbc.sql.SqlLexer;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import dev.exclusivepool.internal.jdbc.sql.Tokens;
import java.util.List;
import java.util.Objects;
import java.util.function.ToIntFunction;
import java.util.regex.Pattern;

/** PostgreSQL's lexicon. */
public final class PostgresSyntax extends Syntax {
    public static final Syntax INSTANCE = new PostgresSyntax();

    private static final Pattern SETTING =
            Pattern.compile("(?i)\\bcurrent_setting\\s*\\(\\s*(?:'([^']*)'\\s*(?:::\\s*\\w+\\s*)?[,)])?");

    private PostgresSyntax() {
        super(CATALOG, BACKSLASH_SETTING, TAGGED_QUOTES, FREE_OPERATORS, NESTED_COMMENTS, ATTRIBUTE_CALLS);
    }

    @Override
    protected int statement(SqlClassifier sql) {
        return switch (sql.tokens.current()) {
            case "insert", "merge", "truncate" -> sql.expressions(WRITES);
            // Event triggers run, and so may the defaults and checks of the rows that are there.
            case "create", "alter", "comment" -> sql.definition() | DOUBT;
            case "drop", "grant", "revoke" -> (sql.definition() & ~Effects.DEFINES) | DOUBT | DROPS;
            case "begin" -> TRANSACTION_SQL | BEGINS;
            case "end", "abort" -> sql.end();
            case "declare" -> CHANGES | sql.unknown();
            case "call", "{" -> sql.procedure();
            default -> sql.standardStatement();
        };
    }

    @Override
    protected ToIntFunction<Tokens> phrases() {
        return new Phrases();
    }

    private static final class Phrases implements ToIntFunction<Tokens> {
        /** The parentheses that are open since a call of set_config began. */
        private int inSetConfig;

        @Override
        public int applyAsInt(Tokens tokens) {
            if (tokens.current().equals("(")) {
                String name = SqlLexer.nameOf(tokens.previous());
                boolean nested = inSetConfig > 0;
                inSetConfig += nested || name.equals("set_config") ? 1 : 0;
                return switch (name) {
                    case "set_config" -> nested ? CHANGES : 0;
                    case "nextval", "setval" -> DRAWS_KEY;
                    case "currval", "lastval" -> RECALLS_KEY;
                    default -> 0;
                };
            }
            if (tokens.current().equals(")") && inSetConfig > 0 && --inSetConfig == 0) {
                return tokens.previous().equals("true")
                                && tokens.beforePrevious().equals(",")
                        ? SETS_LOCALLY
                        : CHANGES;
            }
            // TRUNCATE then fires the triggers of tables that it does not name.
            return tokens.current().equals("cascade") ? DOUBT : 0;
        }
    }

    /** In SET local.tenant, the word is a part of the setting's name. */
    @Override
    protected boolean setsForTransactionOnly(Tokens tokens) {
        return isOneOf(tokens.advance(), "local", "transaction", "constraints")
                && !tokens.advance().equals(".");
    }

    @Override
    protected boolean namesTemporaryObject(String token) {
        return SqlLexer.nameOf(token).startsWith("pg_temp");
    }

    /** Every function and keyword is listed, so this one is newer than the reading. */
    @Override
    protected int ofUnknownCall(boolean catalogIsRead) {
        return DOUBT | DRAWS_KEY | MAY_RECALL;
    }

    /** Taken for a function that may ask for the last key, nextval would lose the sequence's cached values. */
    @Override
    protected List<String> assumedToDraw() {
        return List.of(Graph.CALL + "nextval", Graph.WRITE);
    }

    @Override
    protected List<String> settingsReadBy(String body) {
        return SETTING.matcher(body)
                .results()
                .map(read -> Objects.requireNonNullElse(read.group(1), ""))
                .toList();
    }
}
