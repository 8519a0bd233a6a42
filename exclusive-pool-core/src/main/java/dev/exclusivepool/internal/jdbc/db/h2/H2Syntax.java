package dev.exclusivepool.internal.jdbc.db.h2;

import static dev.exclusivepool.internal.jdbc.sql.Effects.STAYS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.CATALOG;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.NESTED_COMMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.SESSION_VARIABLES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.SLASH_COMMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.UNICODE_SPACES;

import dev.exclusivepool.internal.jdbc.sql.SqlClassifier;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import dev.exclusivepool.internal.jdbc.sql.Tokens;
import java.util.function.ToIntFunction;

/** H2's lexicon. */
public final class H2Syntax extends Syntax {
    public static final Syntax INSTANCE = new H2Syntax();

    private H2Syntax() {
        super(CATALOG, UNICODE_SPACES, SLASH_COMMENTS, NESTED_COMMENTS, SESSION_VARIABLES);
    }

    /** Its CALL evaluates an expression. */
    @Override
    protected int statement(SqlClassifier sql) {
        return sql.tokens.current().equals("call") ? sql.expressions(0) : sql.standardStatement();
    }

    @Override
    protected ToIntFunction<Tokens> phrases() {
        return tokens -> tokens.current().equals("(") && tokens.previous().equals("session_id") ? STAYS : 0;
    }
}
