package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Effects.BATCH;
import static dev.exclusivepool.internal.jdbc.sql.Effects.BEGINS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.CHANGES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DEFINES;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DOUBT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.DRAWS_KEY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.ENDS;
import static dev.exclusivepool.internal.jdbc.sql.Effects.LOOKS_BACK;
import static dev.exclusivepool.internal.jdbc.sql.Effects.MAY_RECALL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.NEEDS_REPORT;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TEMPORARY;
import static dev.exclusivepool.internal.jdbc.sql.Effects.TRANSACTION_SQL;
import static dev.exclusivepool.internal.jdbc.sql.Effects.WRITES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.ASSIGNMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.ATTRIBUTE_CALLS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BACKSLASH_ESCAPES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BACKSLASH_SETTING;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.SHARED_TEMPORARY_TABLES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.TEMP_SCHEMA;
import static dev.exclusivepool.internal.jdbc.sql.Tokens.isOneOf;

import java.util.regex.Pattern;

/**
 * Finds the {@link Effects} of a holder's SQL in one pass and in constant memory, without parsing it. A statement's
 * first word says what kind it is, and the catalog what its names lead to. An unknown first word is doubt.
 */
public final class SqlClassifier {
    private static final Pattern DEFINING_WORD = Pattern.compile("(?i)\\b(create|alter)\\b");

    public final Tokens tokens;

    private final String sql;
    private final Names catalog;
    private final Syntax syntax;
    /** Set once a routine's body has begun, where COMMIT and END are not the caller's. */
    private boolean inBody;

    private boolean sawVariable;
    private int quotedCode = -1;

    private SqlClassifier(String sql, SqlLexer lexer, Names catalog) {
        this.sql = sql;
        this.catalog = catalog;
        this.syntax = catalog.syntax;
        this.tokens = new Tokens(lexer, syntax);
    }

    static int classify(String sql, Names catalog) {
        Syntax syntax = catalog.syntax;
        SqlLexer usual = new SqlLexer(sql, syntax);
        int effects = new SqlClassifier(sql, usual, catalog).script();
        if (usual.sawBackslash() && syntax.has(BACKSLASH_SETTING)) {
            // A server setting decides whether a backslash escapes a quote, so the other reading must be harmless too.
            SqlLexer other = new SqlLexer(sql, syntax, !syntax.has(BACKSLASH_ESCAPES));
            int more = new SqlClassifier(sql, other, catalog).script() & ~effects;
            if (!other.unterminated() && (more & (DOUBT | CHANGES | TRANSACTION_SQL | Effects.UNDOABLE)) != 0) {
                effects |= DOUBT;
            }
        }
        return effects | (usual.unterminated() ? DOUBT : 0) | (usual.hidesCode() ? DOUBT | CHANGES : 0);
    }

    private int script() {
        int effects = 0;
        for (boolean first = true; !advance().equals(SqlLexer.END); first = false) {
            effects = Effects.then(effects, syntax.statement(this) | (first ? 0 : BATCH));
            while (!tokens.atEndOfStatement()) {
                advance();
            }
        }
        return effects;
    }

    /** Reads the statement that begins at the current token, as most databases mean it. */
    public int standardStatement() {
        return switch (tokens.current()) {
            case ";" -> 0;
            case "select", "with", "values", "table", "(" -> expressions(0);
            case "insert", "merge", "replace", "upsert" -> expressions(WRITES) | DRAWS_KEY;
            case "update", "delete" -> expressions(WRITES);
            case "show", "describe", "desc" -> expressions(0) & ~WRITES;
            case "explain" -> isOneOf(advance(), "analyze", "analyse", "(") ? expressions(0) : expressions(0) & ~WRITES;
            case "create", "alter", "drop", "comment", "grant", "revoke", "rename", "truncate" -> definition();
            case "begin" -> beginsTransaction(advance()) ? TRANSACTION_SQL | BEGINS : unknown();
            case "start" -> advance().equals("transaction") ? TRANSACTION_SQL | BEGINS : unknown();
            case "commit", "rollback" -> end();
            case "end", "abort" -> DOUBT;
            case "savepoint", "release" -> TRANSACTION_SQL;
            case "set" -> syntax.setsForTransactionOnly(tokens) ? Effects.SETS_LOCALLY : CHANGES | DOUBT;
            case "lock" -> Effects.LOCKS;
            case "notify" -> WRITES;
            // It opens a block, unless it declares a global temporary table.
            case "declare" -> advance().equals("global") ? CHANGES | unknown() : unknown();
            case "reset", "use", "prepare", "listen", "discard", "deallocate", "handler", "xa", "attach" ->
                CHANGES | DOUBT;
            default -> unknown();
        };
    }

    private static boolean beginsTransaction(String next) {
        return isOneOf(next, SqlLexer.END, ";", "work", "transaction", "tran", "deferred", "immediate", "exclusive");
    }

    /** Reads a call, on a database whose catalog lists its procedures. */
    public int procedure() {
        while (!tokens.current().equals("call") && !tokens.atEndOfStatement()) {
            advance();
        }
        String name = advance();
        while (advance().equals(".")) {
            name = advance();
        }
        // A procedure can answer in several parts and set the variables that it is given.
        int effects = catalog.ofCall(SqlLexer.nameOf(name), DOUBT | MAY_RECALL | DRAWS_KEY) | expressions(0);
        boolean unseen = sawVariable || (effects & NEEDS_REPORT) != 0;
        return effects | TRANSACTION_SQL | (unseen ? DOUBT : 0);
    }

    /** A block, a script, or a command that the pool does not know. */
    public int unknown() {
        int effects = DOUBT | TRANSACTION_SQL | DRAWS_KEY | (expressions(0) & (CHANGES | TEMPORARY | LOOKS_BACK));
        // The others cannot be asked afterwards whether it wrote.
        return effects | (syntax.hasCatalog() ? ofQuotedCode() : WRITES);
    }

    /** Code in a literal is not read, but a few words anywhere in the text tell what else it may do. */
    private int ofQuotedCode() {
        if (quotedCode < 0) {
            quotedCode = RoutineReader.ofUnreadable(sql)
                    | (DEFINING_WORD.matcher(sql).find() ? DEFINES : 0);
        }
        return quotedCode;
    }

    public int end() {
        int effects = inBody ? TRANSACTION_SQL : TRANSACTION_SQL | ENDS;
        while (!tokens.atEndOfStatement()) {
            if (advance().equals("to")) {
                return TRANSACTION_SQL;
            }
            if (tokens.current().equals("chain") && !tokens.previous().equals("no")) {
                effects |= BEGINS;
            }
        }
        return effects;
    }

    public int definition() {
        boolean defines = isOneOf(tokens.current(), "create", "alter", "rename", "grant");
        int effects = 0;
        for (int position = 0; !tokens.atEndOfStatement(); position++, advance()) {
            String token = tokens.current();
            String previous = tokens.previous();
            if (position <= 5
                    && (isOneOf(token, "temp", "temporary") || (token.equals("volatile") && !syntax.hasCatalog()))) {
                boolean shared = syntax.has(SHARED_TEMPORARY_TABLES) && previous.equals("global");
                boolean isName = isOneOf(previous, "table", "exists") && !syntax.has(TEMP_SCHEMA);
                effects |= shared || isName ? 0 : CHANGES | TEMPORARY;
                defines &= !isOneOf(previous, "create", "replace", "local", "global");
            } else if (position == 1 && token.equals("session")) {
                effects |= CHANGES;
            } else if (syntax.namesTemporaryObject(token)) {
                effects |= CHANGES | TEMPORARY;
            } else if (isOneOf(previous + " " + token, "partition of", "create schema")) {
                // Neither brings code of its own, and some applications make one every second.
                defines = false;
                effects |= Effects.DROPS;
            } else if (token.equals("create")) {
                defines = true;
            } else if (token.equals("begin")) {
                inBody = true;
                effects |= DOUBT;
            } else if (token.equals("execute")) {
                effects |= DOUBT;
            } else if ((previous.equals("as") && isOneOf(token, "with", "values"))
                    || (token.equals("select") && !isOneOf(previous, "grant", "revoke", ","))) {
                effects |= expressions(0) & ~Effects.RECALLS_KEY;
                break;
            }
        }
        return WRITES | effects | (defines ? DEFINES : 0);
    }

    /** Reads to the end of the statement. */
    public int expressions(int known) {
        Nesting nesting = new Nesting(tokens.current().equals("with"));
        int effects = known | catalog.ofReading("");
        int whenWriting = catalog.ofWriting("");
        // Whether the name being read stands where a table, alias or type does, and so is hardly a call.
        boolean noCall = false;
        for (; !tokens.atEndOfStatement(); advance()) {
            String token = tokens.current();
            String previous = tokens.previous();
            effects |= tokens.phrase();
            if (SqlLexer.isName(token)) {
                String name = SqlLexer.nameOf(token);
                effects |= catalog.ofReading(name);
                whenWriting |= catalog.ofWriting(name);
                if (previous.equals(".")) {
                    effects |= syntax.has(ATTRIBUTE_CALLS)
                            ? catalog.ofCall(name, 0) & (DOUBT | CHANGES | Effects.BINDS_TYPES)
                            : 0;
                } else {
                    noCall = nesting.inWithList()
                            || isOneOf(previous, "into", "as", "::", "ordinality")
                            || (previous.equals(")") && !nesting.expressionFollows());
                }
            }
            switch (token) {
                case "(" -> {
                    nesting.open(isOneOf(previous, "on", "top", "operator"));
                    if (SqlLexer.isName(previous)) {
                        effects |= catalog.ofCall(
                                SqlLexer.nameOf(previous), noCall ? 0 : syntax.ofUnknownCall(catalog.known));
                    }
                }
                case ")" -> nesting.close();
                case "with" -> nesting.setInWithList(nesting.inWithList() || previous.equals("("));
                case "select", "values", "table" -> nesting.setInWithList(false);
                case "insert", "update", "delete", "merge" -> {
                    // There may be a string function insert().
                    boolean call = syntax.has(ASSIGNMENTS) && previous.equals("(");
                    boolean begins =
                            nesting.inWithList() || isOneOf(previous, "(", ")", "analyze", "analyse", "verbose");
                    effects |= begins && !call ? WRITES : 0;
                    nesting.setInWithList(false);
                }
                case "into" -> effects |= WRITES;
                default -> {}
            }
        }
        if ((effects & WRITES) == 0) {
            return effects;
        }
        // SELECT INTO a variable writes no data.
        boolean intoVariable = (effects & CHANGES) != 0 && syntax.has(ASSIGNMENTS) && known == 0;
        return whenWriting | (intoVariable ? (effects & ~WRITES) | DOUBT : effects);
    }

    private String advance() {
        String token = tokens.advance();
        sawVariable |= token.equals(SqlLexer.VARIABLE);
        return token;
    }

    /** Two facts about each of the innermost open parentheses. Forgetting the outer ones can only add doubt. */
    private static final class Nesting {
        /** The lowest bit is that of the current depth. */
        private long inWithList;

        private long endsLikeAnOperand;
        private boolean expressionFollows;

        Nesting(boolean inWithList) {
            setInWithList(inWithList);
        }

        void open(boolean beforeExpression) {
            inWithList <<= 1;
            endsLikeAnOperand = endsLikeAnOperand << 1 | (beforeExpression ? 0 : 1);
        }

        void close() {
            expressionFollows = (endsLikeAnOperand & 1) == 0;
            inWithList >>>= 1;
            endsLikeAnOperand >>>= 1;
        }

        boolean inWithList() {
            return (inWithList & 1) != 0;
        }

        void setInWithList(boolean is) {
            inWithList = is ? inWithList | 1 : inWithList & ~1L;
        }

        /** Whether the parenthesis that closed last was one like that of DISTINCT ON. */
        boolean expressionFollows() {
            return expressionFollows;
        }
    }
}
