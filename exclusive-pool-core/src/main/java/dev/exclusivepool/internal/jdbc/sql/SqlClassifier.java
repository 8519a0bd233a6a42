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
import static dev.exclusivepool.internal.jdbc.sql.Tokens.isOneOf;

import dev.exclusivepool.internal.jdbc.db.sqlserver.SqlServerDialect;
import java.util.regex.Pattern;

/**
 * Finds the {@link Effects} of a holder's SQL in one pass and in constant memory, without parsing it. A statement's
 * first word says what kind it is, and the catalog what its names lead to. An unknown first word is doubt.
 */
final class SqlClassifier {
    private static final Pattern DEFINING_WORD = Pattern.compile("(?i)\\b(create|alter)\\b");
    /** SQLite's pragmas whose argument names what to look at or work on, and is no new value. */
    private static final Pattern PRAGMA_WITH_SUBJECT =
            Pattern.compile(".*_(x?info|list|check|checkpoint|vacuum)(?<!auto_vacuum|size_check)|optimize");

    private final String sql;
    private final Tokens tokens;
    private final Names catalog;
    private final Syntax syntax;
    /** Set once a routine's body has begun, where COMMIT and END are not the caller's. */
    private boolean inBody;

    private boolean looksBack;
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
        if (syntax == Syntax.SQL_SERVER) {
            return SqlServerDialect.classify(sql);
        }
        SqlLexer usual = new SqlLexer(sql, syntax);
        int effects = new SqlClassifier(sql, usual, catalog).script();
        if (usual.sawBackslash() && (syntax == Syntax.POSTGRESQL || syntax == Syntax.MYSQL || syntax == Syntax.OTHER)) {
            // A server setting decides whether a backslash escapes a quote, so the other reading must be harmless too.
            SqlLexer other = new SqlLexer(sql, syntax, syntax != Syntax.MYSQL);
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
            effects = Effects.then(effects, statement() | (first ? 0 : BATCH));
            while (!tokens.atEndOfStatement()) {
                advance();
            }
        }
        return effects | (looksBack ? LOOKS_BACK : 0);
    }

    private int statement() {
        boolean postgres = syntax == Syntax.POSTGRESQL;
        return switch (tokens.current()) {
            case ";" -> 0;
            case "select", "with", "values", "table", "(" -> expressions(0);
            case "insert", "merge", "replace", "upsert" -> expressions(WRITES) | (postgres ? 0 : DRAWS_KEY);
            case "update", "delete" -> expressions(WRITES);
            case "truncate" -> postgres ? expressions(WRITES) : definition();
            case "show", "describe", "desc" -> expressions(0) & ~WRITES;
            case "explain" -> isOneOf(advance(), "analyze", "analyse", "(") ? expressions(0) : expressions(0) & ~WRITES;
            case "create", "alter", "drop", "comment", "grant", "revoke", "rename" -> definition();
            case "begin" -> beginsTransaction(advance()) || postgres ? TRANSACTION_SQL | BEGINS : unknown();
            case "start" -> advance().equals("transaction") ? TRANSACTION_SQL | BEGINS : unknown();
            case "commit", "rollback" -> end();
            case "end", "abort" -> postgres || syntax == Syntax.SQLITE ? end() : DOUBT;
            case "savepoint", "release" -> TRANSACTION_SQL;
            case "set" -> set();
            case "lock" -> syntax == Syntax.MYSQL ? CHANGES : Effects.LOCKS;
            case "notify" -> WRITES;
            // Elsewhere it opens a block, unless it declares a global temporary table.
            case "declare" -> postgres || advance().equals("global") ? CHANGES | unknown() : unknown();
            case "pragma" -> pragma();
            case "reset", "use", "prepare", "listen", "discard", "deallocate", "handler", "xa", "attach" ->
                CHANGES | DOUBT;
            case "call", "{" -> call();
            case "do" -> syntax == Syntax.MYSQL ? expressions(0) : unknown();
            default -> unknown();
        };
    }

    private static boolean beginsTransaction(String next) {
        return isOneOf(next, SqlLexer.END, ";", "work", "transaction", "tran", "deferred", "immediate", "exclusive");
    }

    private int set() {
        if (tokens.setsForTransactionOnly()) {
            // Oracle opens a transaction for it, also where the driver knows of none.
            return syntax == Syntax.ORACLE ? TRANSACTION_SQL : Effects.SETS_LOCALLY;
        }
        return CHANGES | DOUBT | (syntax == Syntax.MYSQL ? expressions(0) & ~WRITES : 0);
    }

    private int pragma() {
        while (!isOneOf(advance(), "=", "(")) {
            if (tokens.atEndOfStatement()) {
                return 0;
            }
        }
        return PRAGMA_WITH_SUBJECT.matcher(SqlLexer.nameOf(tokens.previous())).matches() ? 0 : CHANGES;
    }

    private int call() {
        if (!syntax.hasCatalog() || syntax == Syntax.H2) {
            // H2's CALL evaluates an expression.
            return syntax == Syntax.H2 && tokens.current().equals("call") ? expressions(0) : unknown();
        }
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
        return effects | TRANSACTION_SQL | (unseen ? DOUBT : 0) | (syntax == Syntax.MYSQL ? DRAWS_KEY : 0);
    }

    /** A block, a script, or a command that the pool does not know. */
    private int unknown() {
        int effects = DOUBT | TRANSACTION_SQL | DRAWS_KEY | (expressions(0) & (CHANGES | TEMPORARY));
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

    private int end() {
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

    private int definition() {
        boolean defines = isOneOf(tokens.current(), "create", "alter", "rename", "grant");
        // Event triggers run, and so may the defaults and checks of the rows that are there.
        int effects = syntax == Syntax.POSTGRESQL
                ? DOUBT | (isOneOf(tokens.current(), "drop", "revoke") ? Effects.DROPS : 0)
                : 0;
        for (int position = 0; !tokens.atEndOfStatement(); position++, advance()) {
            String token = tokens.current();
            String previous = tokens.previous();
            if (position <= 5
                    && (isOneOf(token, "temp", "temporary") || (token.equals("volatile") && !syntax.hasCatalog()))) {
                // Oracle's global temporary table is there for all sessions, and starts empty in each.
                boolean shared = syntax == Syntax.ORACLE && previous.equals("global");
                boolean isName = isOneOf(previous, "table", "exists") && syntax != Syntax.SQLITE;
                effects |= shared || isName ? 0 : CHANGES | TEMPORARY;
                defines &= !isOneOf(previous, "create", "replace", "local", "global");
            } else if (position == 1 && token.equals("session")) {
                effects |= CHANGES;
            } else if (SqlLexer.nameOf(token).startsWith("pg_temp") || (token.equals("#") && syntax == Syntax.OTHER)) {
                effects |= CHANGES | TEMPORARY;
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
        boolean commits = syntax == Syntax.MYSQL && (effects & (CHANGES | DOUBT)) == 0;
        return (commits ? ENDS : WRITES) | effects | (defines ? DEFINES : 0);
    }

    /** Reads to the end of the statement. */
    private int expressions(int known) {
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
                    // PostgreSQL takes row.f for f(row).
                    effects |= syntax == Syntax.POSTGRESQL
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
                        effects |= catalog.ofCall(SqlLexer.nameOf(previous), noCall ? 0 : catalog.ofUnknownCall());
                    }
                }
                case ")" -> nesting.close();
                case "with" -> nesting.setInWithList(nesting.inWithList() || previous.equals("("));
                case "select", "values", "table" -> nesting.setInWithList(false);
                case "insert", "update", "delete", "merge" -> {
                    // MySQL has no write in parentheses, but has a string function insert().
                    boolean call = syntax == Syntax.MYSQL && previous.equals("(");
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
        boolean intoVariable = (effects & CHANGES) != 0 && syntax == Syntax.MYSQL && known == 0;
        return whenWriting | (intoVariable ? (effects & ~WRITES) | DOUBT : effects);
    }

    private String advance() {
        String token = tokens.advance();
        looksBack |= syntax == Syntax.MYSQL
                && (isOneOf(token, "found_rows", "row_count", "diagnostics", "@@warning_count", "@@error_count")
                        || (isOneOf(token, "warnings", "errors") && isOneOf(tokens.previous(), "show", ")")));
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
