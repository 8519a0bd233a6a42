package dev.exclusivepool.internal.jdbc.db.generic;

import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BACKSLASH_SETTING;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.HASH_IN_NAMES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.UNKNOWN_COMMENTS;

import dev.exclusivepool.internal.jdbc.sql.Syntax;

/** The lexicon of a database that the pool does not know. */
public final class GenericSyntax extends Syntax {
    public static final Syntax INSTANCE = new GenericSyntax();

    private GenericSyntax() {
        super(BACKSLASH_SETTING, HASH_IN_NAMES, UNKNOWN_COMMENTS);
    }

    /** As on Sybase. */
    @Override
    protected boolean namesTemporaryObject(String token) {
        return token.equals("#");
    }
}
