package dev.exclusivepool.internal.jdbc.sql;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/**
 * Cuts SQL into tokens the way one database does, in constant memory. A word comes in lower case, a quoted name
 * likewise behind one {@code "}, and punctuation as it stands. Literals come as a placeholder, so nothing inside them
 * can pass for code.
 */
public final class SqlLexer {
    public static final String END = "";
    static final String LITERAL = "'";
    static final String VARIABLE = "@";

    /** PostgreSQL cuts names here, so a longer one means the same. */
    private static final int LONGEST_NAME = 63;

    private static final int TOKENS_IN_SHAPE = 48;

    private final String sql;
    private final Syntax syntax;
    private final boolean postgres;
    private final boolean mysql;
    private final boolean backslashEscapes;
    private int at;
    private boolean unterminated;
    private boolean hidesCode;
    private boolean sawBackslash;
    /** Inside one of MySQL's comments whose text the server runs. */
    private boolean inLiveComment;

    public SqlLexer(String sql, Syntax syntax) {
        this(sql, syntax, syntax == Syntax.MYSQL);
    }

    public SqlLexer(String sql, Syntax syntax, boolean backslashEscapes) {
        this.sql = sql;
        this.syntax = syntax;
        this.postgres = syntax == Syntax.POSTGRESQL;
        this.mysql = syntax == Syntax.MYSQL;
        this.backslashEscapes = backslashEscapes;
    }

    /** Splits a script at its semicolons. A compound statement has its own, so a script with one is left whole. */
    public static List<String> statements(String script, Syntax syntax) {
        SqlLexer lexer = new SqlLexer(script, syntax);
        List<String> statements = new ArrayList<>();
        int start = 0;
        boolean empty = true;
        String token;
        do {
            token = lexer.next();
            if (token.equals("atomic")) {
                return List.of(script);
            }
            if ((token.equals(";") && !lexer.inLiveComment) || token.equals(END)) {
                if (!empty) {
                    statements.add(script.substring(start, lexer.at - token.length()));
                }
                start = lexer.at;
                empty = true;
            } else {
                empty = false;
            }
        } while (!token.equals(END));
        return statements;
    }

    /** A hash of the first names in a statement, which its values and the length of its lists do not change. */
    static int shapeOf(String sql, Syntax syntax) {
        SqlLexer lexer = new SqlLexer(sql, syntax);
        int shape = 0;
        String name = END;
        for (int count = 0; count < TOKENS_IN_SHAPE && lexer.at < sql.length(); count++) {
            int start = lexer.at;
            String token = lexer.next();
            if (isName(token)) {
                name = token;
                shape = 31 * shape + name.hashCode();
            } else if (token.equals(LITERAL) && name.equals("nextval")) {
                // PostgreSQL names a sequence by a literal.
                name = sql.substring(start, lexer.at);
                shape = 31 * shape + name.hashCode();
            }
        }
        return shape;
    }

    public static boolean isName(String token) {
        return !token.isEmpty() && (token.charAt(0) == '"' || startsWord(token.charAt(0)));
    }

    /** The name that a token stands for, quoted or not. */
    public static String nameOf(String token) {
        return token.startsWith("\"") ? token.substring(1) : token;
    }

    /** A name as the tokens have it. Names that differ only in case count as one. */
    static String fold(String name) {
        return name.substring(0, Math.min(name.length(), LONGEST_NAME)).toLowerCase(Locale.ROOT);
    }

    /** Whether the text ended inside a literal, name or comment. */
    boolean unterminated() {
        return unterminated;
    }

    /** Whether the server may read more than the tokens show. */
    boolean hidesCode() {
        return hidesCode;
    }

    /** Whether the tokens could depend on the server's setting for backslashes. */
    boolean sawBackslash() {
        return sawBackslash;
    }

    String next() {
        skipBlanks();
        if (at >= sql.length()) {
            return END;
        }
        int start = at;
        char c = sql.charAt(at++);
        if (c == '\'') {
            skipQuoted(c, backslashEscapes);
            return LITERAL;
        }
        if (c == '"' || (c == '`' && !postgres)) {
            hidesCode |= postgres && start >= 2 && sql.regionMatches(true, start - 2, "u&", 0, 2);
            return quotedName(c, c == '"' && mysql && backslashEscapes);
        }
        if (c == '[' && (syntax == Syntax.SQL_SERVER || syntax == Syntax.SQLITE)) {
            return quotedName(']', false);
        }
        if (c == '$' && !mysql && skipDollarQuoted(start)) {
            return LITERAL;
        }
        if (c == '@' && !postgres) {
            return variable();
        }
        if (c == ':' && (peek() == ':' || peek() == '=')) {
            return sql.charAt(at++) == ':' ? "::" : ":=";
        }
        if (syntax == Syntax.SQL_SERVER && peek() == '=' && "+-*/%&|^".indexOf(c) >= 0) {
            // An assignment like any other, and no sign of a number.
            return String.valueOf(sql.charAt(at++));
        }
        if (isDigit(c)) {
            return number(start);
        }
        return startsWord(c) || (c == '$' && mysql) ? word(start) : String.valueOf(c);
    }

    private String quotedName(char quote, boolean escapes) {
        int start = at;
        skipQuoted(quote, escapes);
        String mark = String.valueOf(quote);
        int end = Math.min(Math.max(start, at - 1), start + 2 * LONGEST_NAME);
        return '"' + fold(sql.substring(start, end).replace(mark + mark, mark));
    }

    private String word(int start) {
        while (continuesWord(peek())) {
            at++;
        }
        String word = fold(sql.substring(start, Math.min(at, start + LONGEST_NAME)));
        if (peek() == '\'' && postgres && word.equals("e")) {
            // A literal that continues on the next line keeps its escapes.
            do {
                at++;
                skipQuoted('\'', true);
                skipBlanks();
            } while (peek() == '\'');
            return LITERAL;
        }
        if (peek() == '\'' && syntax == Syntax.ORACLE && (word.equals("q") || word.equals("nq"))) {
            char open = charAt(at + 1);
            int bracket = "[{(<".indexOf(open);
            skipPast((bracket < 0 ? open : "]})>".charAt(bracket)) + "'", at + 2);
            return LITERAL;
        }
        return startsWord(word.charAt(0)) ? word : '"' + word;
    }

    private String number(int start) {
        while (isDigit(peek())) {
            at++;
        }
        // On MySQL a name may start with digits.
        return mysql && (startsWord(peek()) || peek() == '$') ? word(start) : LITERAL;
    }

    private String variable() {
        boolean system = peek() == '@';
        if (system) {
            at++;
        }
        int start = at;
        char quote = peek();
        if (quote == '\'' || quote == '"' || quote == '`') {
            at++;
            skipQuoted(quote, quote != '`' && backslashEscapes);
        } else {
            while (continuesWord(peek()) || peek() == '.') {
                at++;
            }
        }
        if (!system) {
            return VARIABLE;
        }
        // Without its scope, as in @@session.identity.
        String name = fold(sql.substring(start, Math.min(at, start + LONGEST_NAME)));
        return mysql ? "@@" + name.substring(name.lastIndexOf('.') + 1) : LITERAL;
    }

    private void skipQuoted(char quote, boolean escapes) {
        while (at < sql.length()) {
            char c = sql.charAt(at++);
            if (c == '\\') {
                sawBackslash = true;
                at += escapes ? 1 : 0;
            } else if (c == quote) {
                if (peek() != quote) {
                    return;
                }
                at++;
            }
        }
        endEarly();
    }

    private boolean skipDollarQuoted(int start) {
        int end = at;
        if (postgres && startsWord(peek())) {
            while (startsWord(charAt(end)) || isDigit(charAt(end))) {
                end++;
            }
        }
        if (charAt(end) != '$') {
            return false;
        }
        int length = end + 1 - start;
        int close = sql.indexOf('$', end + 1);
        while (close >= 0 && !sql.regionMatches(close, sql, start, length)) {
            close = sql.indexOf('$', close + 1);
        }
        at = close + length;
        if (close < 0) {
            endEarly();
        }
        return true;
    }

    private void skipPast(String ending, int from) {
        int close = sql.indexOf(ending, from);
        at = close + ending.length();
        if (close < 0) {
            endEarly();
        }
    }

    private void skipBlanks() {
        while (at < sql.length()) {
            char c = sql.charAt(at);
            if (c <= ' ' || (syntax == Syntax.H2 && Character.isSpaceChar(c))) {
                at++;
            } else if (c == '/' && charAt(at + 1) == '*') {
                skipBlockComment();
            } else if (inLiveComment && sql.startsWith("*/", at)) {
                at += 2;
                inLiveComment = false;
            } else if (startsLineComment(c)) {
                while (at < sql.length() && peek() != '\n' && (mysql || peek() != '\r')) {
                    at++;
                }
            } else {
                return;
            }
        }
    }

    private boolean startsLineComment(char c) {
        return switch (c) {
            case '-' -> charAt(at + 1) == '-' && (!mysql || charAt(at + 2) <= ' ');
            case '#' -> mysql;
            case '/' -> syntax == Syntax.H2 && charAt(at + 1) == '/';
            default -> false;
        };
    }

    private void skipBlockComment() {
        at += 2;
        if (mysql && (peek() == '!' || sql.startsWith("M!", at))) {
            at += peek() == '!' ? 1 : 2;
            while (isDigit(peek())) {
                at++;
            }
            inLiveComment = true;
            return;
        }
        boolean nests = postgres || syntax == Syntax.H2 || syntax == Syntax.SQL_SERVER;
        int depth = 1;
        while (at < sql.length()) {
            if (sql.startsWith("*/", at)) {
                at += 2;
                if (--depth == 0) {
                    return;
                }
            } else if (nests && sql.startsWith("/*", at)) {
                at += 2;
                depth++;
            } else {
                // Whether an unknown database nests comments decides where this one ends.
                hidesCode |= syntax == Syntax.OTHER && sql.startsWith("/*", at);
                at++;
            }
        }
        endEarly();
    }

    private void endEarly() {
        at = sql.length();
        unterminated = true;
    }

    private char peek() {
        return charAt(at);
    }

    private char charAt(int index) {
        return index < sql.length() ? sql.charAt(index) : '\0';
    }

    private boolean continuesWord(char c) {
        if (c == '#') {
            return syntax == Syntax.ORACLE || syntax == Syntax.SQL_SERVER || syntax == Syntax.OTHER;
        }
        return (startsWord(c) || isDigit(c) || c == '$') && !(syntax == Syntax.H2 && Character.isSpaceChar(c));
    }

    private static boolean startsWord(char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c >= 0x80;
    }

    private static boolean isDigit(char c) {
        return c >= '0' && c <= '9';
    }
}
