package dev.exclusivepool.internal.jdbc.sql;

import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BACKSLASH_ESCAPES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.BRACKET_NAMES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.COMPOUND_ASSIGNMENT;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.FREE_OPERATORS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.HASH_COMMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.HASH_IN_NAMES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.LIVE_COMMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.LOOSE_NAMES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.NESTED_COMMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.Q_QUOTES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.SLASH_COMMENTS;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.TAGGED_QUOTES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.UNICODE_SPACES;
import static dev.exclusivepool.internal.jdbc.sql.Syntax.Trait.UNKNOWN_COMMENTS;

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

    /** Some servers cut names here, so a longer one may mean the same. */
    private static final int LONGEST_NAME = 63;

    private final String sql;
    private final Syntax syntax;
    private final boolean backslashEscapes;
    private int at;
    private boolean unterminated;
    private boolean hidesCode;
    private boolean sawBackslash;
    /** Inside a comment whose text the server runs. */
    private boolean inLiveComment;

    public SqlLexer(String sql, Syntax syntax) {
        this(sql, syntax, syntax.has(BACKSLASH_ESCAPES));
    }

    public SqlLexer(String sql, Syntax syntax, boolean backslashEscapes) {
        this.sql = sql;
        this.syntax = syntax;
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
        if (c == '"' || (c == '`' && !syntax.has(FREE_OPERATORS))) {
            hidesCode |= syntax.has(TAGGED_QUOTES) && start >= 2 && sql.regionMatches(true, start - 2, "u&", 0, 2);
            return quotedName(c, c == '"' && syntax.has(BACKSLASH_ESCAPES) && backslashEscapes);
        }
        if (c == '[' && syntax.has(BRACKET_NAMES)) {
            return quotedName(']', false);
        }
        if (c == '$' && !syntax.has(LOOSE_NAMES) && skipDollarQuoted(start)) {
            return LITERAL;
        }
        if (c == '@' && !syntax.has(FREE_OPERATORS)) {
            return variable();
        }
        if (c == ':' && (peek() == ':' || peek() == '=')) {
            return sql.charAt(at++) == ':' ? "::" : ":=";
        }
        if (syntax.has(COMPOUND_ASSIGNMENT) && peek() == '=' && "+-*/%&|^".indexOf(c) >= 0) {
            // An assignment like any other, and no sign of a number.
            return String.valueOf(sql.charAt(at++));
        }
        if (isDigit(c)) {
            return number(start);
        }
        return startsWord(c) || (c == '$' && syntax.has(LOOSE_NAMES)) ? word(start) : String.valueOf(c);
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
        if (peek() == '\'' && syntax.has(TAGGED_QUOTES) && word.equals("e")) {
            // A literal that continues on the next line keeps its escapes.
            do {
                at++;
                skipQuoted('\'', true);
                skipBlanks();
            } while (peek() == '\'');
            return LITERAL;
        }
        if (peek() == '\'' && syntax.has(Q_QUOTES) && (word.equals("q") || word.equals("nq"))) {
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
        return syntax.has(LOOSE_NAMES) && (startsWord(peek()) || peek() == '$') ? word(start) : LITERAL;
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
        return "@@" + name.substring(name.lastIndexOf('.') + 1);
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
        if (syntax.has(TAGGED_QUOTES) && startsWord(peek())) {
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
            if (c <= ' ' || (syntax.has(UNICODE_SPACES) && Character.isSpaceChar(c))) {
                at++;
            } else if (c == '/' && charAt(at + 1) == '*') {
                skipBlockComment();
            } else if (inLiveComment && sql.startsWith("*/", at)) {
                at += 2;
                inLiveComment = false;
            } else if (startsLineComment(c)) {
                while (at < sql.length() && peek() != '\n' && (syntax.has(HASH_COMMENTS) || peek() != '\r')) {
                    at++;
                }
            } else {
                return;
            }
        }
    }

    private boolean startsLineComment(char c) {
        return switch (c) {
            case '-' -> charAt(at + 1) == '-' && (!syntax.has(HASH_COMMENTS) || charAt(at + 2) <= ' ');
            case '#' -> syntax.has(HASH_COMMENTS);
            case '/' -> syntax.has(SLASH_COMMENTS) && charAt(at + 1) == '/';
            default -> false;
        };
    }

    private void skipBlockComment() {
        at += 2;
        if (syntax.has(LIVE_COMMENTS) && (peek() == '!' || sql.startsWith("M!", at))) {
            at += peek() == '!' ? 1 : 2;
            while (isDigit(peek())) {
                at++;
            }
            inLiveComment = true;
            return;
        }
        boolean nests = syntax.has(NESTED_COMMENTS);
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
                hidesCode |= syntax.has(UNKNOWN_COMMENTS) && sql.startsWith("/*", at);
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
            return syntax.has(HASH_IN_NAMES);
        }
        return (startsWord(c) || isDigit(c) || c == '$') && !(syntax.has(UNICODE_SPACES) && Character.isSpaceChar(c));
    }

    private static boolean startsWord(char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c >= 0x80;
    }

    private static boolean isDigit(char c) {
        return c >= '0' && c <= '9';
    }
}
