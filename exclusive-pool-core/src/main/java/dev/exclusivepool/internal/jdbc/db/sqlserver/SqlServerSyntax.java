package dev.exclusivepool.internal.jdbc.db.sqlserver;

import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BRACKET_NAMES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.COMPOUND_ASSIGNMENT;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.HASH_IN_NAMES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.NESTED_COMMENTS;

import dev.exclusivepool.internal.jdbc.sql.Names;
import dev.exclusivepool.internal.jdbc.sql.Syntax;

/** SQL Server's lexicon. */
public final class SqlServerSyntax extends Syntax {
    public static final Syntax INSTANCE = new SqlServerSyntax();

    private SqlServerSyntax() {
        super(BRACKET_NAMES, HASH_IN_NAMES, COMPOUND_ASSIGNMENT, NESTED_COMMENTS);
    }

    @Override
    protected int classify(String sql, Names names) {
        return SqlServerDialect.classify(sql);
    }
}
