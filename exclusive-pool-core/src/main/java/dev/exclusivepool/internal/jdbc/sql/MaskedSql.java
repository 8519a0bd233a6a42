package dev.exclusivepool.internal.jdbc.sql;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * SQL as an operator may see it: on one line, of bounded length, with {@code ?} for each literal and without comments.
 * Where the end of a literal depends on the server's mode, the rest is left out.
 */
public final class MaskedSql {
    static final int LONGEST = 500;

    private static final String REST = "...";
    private static final Pattern WORD = Pattern.compile("[\\p{L}_][\\p{L}\\p{N}_$]*+|\\$\\d++");
    private static final Pattern NUMBER = Pattern.compile("\\.?\\d[\\w.]*+(?:(?<=[eE])[+-]\\d++)?");
    private static final Pattern DOLLAR_TAG = Pattern.compile("\\$[\\p{L}\\p{N}_]*+\\$");
    /** Oracle takes a password as a name, and its q'[...]' has any delimiter. */
    private static final Pattern SECRET_FOLLOWS = Pattern.compile("(?i)identified\\b|n?q(?=')");

    /** A name on SQL Server and SQLite, and an array of strings elsewhere. */
    private static final Pattern QUOTE_IN_BRACKETS = Pattern.compile("\\[[^\\]'\"]*+['\"]");

    private final String sql;
    private final Syntax syntax;
    private final boolean hashComments;
    private final StringBuilder shown = new StringBuilder();

    private MaskedSql(String sql, Syntax syntax) {
        this.sql = sql;
        this.syntax = syntax;
        this.hashComments = syntax.has(Syntax.Trait.HASH_COMMENTS);
    }

    public static String of(String sql, Syntax syntax) {
        MaskedSql masked = new MaskedSql(sql, syntax);
        int at = 0;
        while (at >= 0 && at < sql.length() && masked.shown.length() <= LONGEST) {
            at = masked.next(at);
        }
        String text = masked.shown.toString().strip();
        return at == sql.length() && text.length() <= LONGEST
                ? text
                : text.substring(0, Math.min(text.length(), LONGEST - REST.length())) + REST;
    }

    /** Shows one token. Returns where the next begins, or -1 if that is not certain. */
    private int next(int at) {
        char first = sql.charAt(at);
        if (Character.isWhitespace(first) || Character.isISOControl(first)) {
            return space(at + 1);
        }
        if (sql.startsWith("--", at) || sql.startsWith(hashComments ? "#" : "//", at)) {
            // MySQL reads two minus signs without a space as arithmetic, and some servers read two slashes so.
            boolean maybeCode = first == '/'
                    ? !syntax.has(Syntax.Trait.SLASH_COMMENTS)
                    : hashComments && first == '-' && !sql.startsWith("-- ", at);
            int end = sql.indexOf('\n', at);
            return maybeCode ? -1 : space(end < 0 ? sql.length() : end);
        }
        if (sql.startsWith("/*", at)) {
            int end = after("*/", at + 2);
            int inner = sql.indexOf("/*", at + 2);
            // Some servers nest comments, and MySQL runs some.
            return (inner >= 0 && inner < end) || sql.startsWith("/*!", at) || sql.startsWith("/*M!", at)
                    ? -1
                    : space(end);
        }
        if (first == '\'' || (syntax.has(Syntax.Trait.BACKSLASH_ESCAPES) && first == '"')) {
            return literal(endOfString(at, first));
        }
        if (first == '"' || first == '`') {
            return copy(at, after(String.valueOf(first), at + 1));
        }
        int tag = end(DOLLAR_TAG, at);
        if (tag > 0) {
            return literal(after(sql.substring(at, tag), tag));
        }
        if (end(SECRET_FOLLOWS, at) > 0 || (!syntax.hasCatalog() && end(QUOTE_IN_BRACKETS, at) > 0)) {
            return -1;
        }
        int word = end(WORD, at);
        int number = end(NUMBER, at);
        return number > 0 ? literal(number) : copy(at, word > 0 ? word : at + 1);
    }

    private int endOfString(int start, char quote) {
        int end = sql.indexOf(quote, start + 1);
        while (end > 0 && sql.charAt(end - 1) != '\\' && sql.startsWith(String.valueOf(quote), end + 1)) {
            end = sql.indexOf(quote, end + 2);
        }
        return end < 0 || sql.charAt(end - 1) == '\\' ? -1 : end + 1;
    }

    private int after(String text, int from) {
        int found = sql.indexOf(text, from);
        return found < 0 ? -1 : found + text.length();
    }

    private int end(Pattern token, int at) {
        Matcher found = token.matcher(sql).region(at, sql.length());
        return found.lookingAt() ? found.end() : -1;
    }

    private int space(int next) {
        if (!shown.isEmpty() && shown.charAt(shown.length() - 1) != ' ') {
            shown.append(' ');
        }
        return next;
    }

    private int literal(int next) {
        shown.append('?');
        return next;
    }

    private int copy(int start, int end) {
        if (end > 0) {
            shown.append(
                    sql.substring(start, Math.min(end, start + LONGEST + 1)).replaceAll("\\p{Cntrl}", " "));
        }
        return end;
    }
}
