package dev.exclusivepool.internal.jdbc.db.oracle;

import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.HASH_IN_NAMES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.Q_QUOTES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.SHARED_TEMPORARY_TABLES;
import static dev.exclusivepool.internal.jdbc.sql.Tokens.isOneOf;

import dev.exclusivepool.internal.jdbc.sql.SqlClassifier;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import dev.exclusivepool.internal.jdbc.sql.Tokens;
import java.util.function.ToIntFunction;

/** Oracle's lexicon. */
public final class OracleSyntax extends Syntax {
    public static final Syntax INSTANCE = new OracleSyntax();

    private OracleSyntax() {
        super(Q_QUOTES, HASH_IN_NAMES, SHARED_TEMPORARY_TABLES);
    }

    @Override
    protected int statement(SqlClassifier sql) {
        if (!sql.tokens.current().equals("set")) {
            return sql.standardStatement();
        }
        // The server opens a transaction for these, also where the driver knows of none.
        return isOneOf(sql.tokens.advance(), "transaction", "constraint", "constraints")
                ? TRANSACTION_SQL
                : CHANGES | DOUBT;
    }

    @Override
    protected ToIntFunction<Tokens> phrases() {
        return tokens -> isOneOf(tokens.current(), "dbms_session", "dbms_application_info") ? CHANGES : 0;
    }
}
