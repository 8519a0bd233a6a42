package dev.exclusivepool.internal.jdbc.db.sqlite;

import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BRACKET_NAMES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.TEMP_SCHEMA;
import static dev.exclusivepool.internal.jdbc.sql.Tokens.isOneOf;

import dev.exclusivepool.internal.jdbc.sql.SqlClassifier;
import dev.exclusivepool.internal.jdbc.sql.SqlLexer;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import dev.exclusivepool.internal.jdbc.sql.Tokens;
import java.util.regex.Pattern;

/** SQLite's lexicon. */
public final class SqliteSyntax extends Syntax {
    public static final Syntax INSTANCE = new SqliteSyntax();

    /** The pragmas whose argument names what to look at or work on, and is no new value. */
    private static final Pattern PRAGMA_WITH_SUBJECT =
            Pattern.compile(".*_(x?info|list|check|checkpoint|vacuum)(?<!auto_vacuum|size_check)|optimize");

    private SqliteSyntax() {
        super(BRACKET_NAMES, TEMP_SCHEMA);
    }

    @Override
    protected int statement(SqlClassifier sql) {
        return switch (sql.tokens.current()) {
            case "end" -> sql.end();
            case "pragma" -> pragma(sql.tokens);
            default -> sql.standardStatement();
        };
    }

    private static int pragma(Tokens tokens) {
        while (!isOneOf(tokens.advance(), "=", "(")) {
            if (tokens.atEndOfStatement()) {
                return 0;
            }
        }
        return PRAGMA_WITH_SUBJECT.matcher(SqlLexer.nameOf(tokens.previous())).matches() ? 0 : CHANGES;
    }
}
