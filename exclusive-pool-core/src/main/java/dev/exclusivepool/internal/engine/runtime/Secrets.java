package dev.exclusivepool.internal.engine.runtime;

import java.io.IOException;
import java.sql.SQLException;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Keeps passwords out of what drivers and servers say.
 *
 * <p>Replacing a password wherever it occurs would give a common one away, as in {@code org.***ql}. So a secret is
 * masked for where it stands, as after {@code password=}, whatever its value. Elsewhere it is masked only if it cannot
 * be there by chance.
 */
public final class Secrets {
    /** A part of the name of any option that holds a secret. */
    public static final Pattern KEY = Pattern.compile("(?i)pass|pwd|secret|token|(?:api|access|private|account)_?key");

    private static final String MASK = "***";
    private static final int MAX_CAUSES = 8;
    private static final Pattern BEFORE_SECRET = Pattern.compile("(?:" + KEY + ")\\w{0,30} *= *"
            + "|(?i)(?:password|identified by) +(?=')"
            + "|//[^\\s:/@]*+:(?=[^\\s/]*@)");
    private static final Pattern REST_OF_SECRET = Pattern.compile("'[^']*'|\\{[^}]*}|[^\\s;&,)@\"]*");
    /** Letters mixed with digits, mixed case, a long number, or a long text that is not the name of a class or a host. */
    private static final Pattern NO_WORD = Pattern.compile("(?s)(?=.*\\d)(?=.*\\p{L}).{6,}|(?=.*\\p{Ll}\\p{Lu}).{8,}"
            + "|\\d{8,}|(?=.*[^\\p{L}\\d ._$:/]).{12,}|[^.]{16,}");

    /** A failure whose maker has taken the secrets out, knowing more than later callers do. */
    public interface Scrubbed {}

    private Secrets() {}

    /** Those of the secrets that are no part of names that errors show anyway, such as the user's or the database's. */
    public static List<String> exceptPartsOf(String shown, Collection<String> secrets) {
        String lowered = shown.toLowerCase(Locale.ROOT);
        return secrets.stream()
                .filter(secret -> !lowered.contains(secret.toLowerCase(Locale.ROOT)))
                .toList();
    }

    public static String scrub(String text, Collection<String> secrets) {
        // The longest first, or a secret inside another would leave the rest of that one readable.
        List<String> known = secrets.stream()
                .sorted(Comparator.comparingInt(String::length).reversed())
                .toList();
        return known.stream()
                .filter(secret -> NO_WORD.matcher(secret).matches())
                .reduce(maskByPlace(text, known), (scrubbed, secret) -> scrubbed.replace(secret, MASK));
    }

    private static String maskByPlace(String text, List<String> known) {
        StringBuilder masked = new StringBuilder();
        Matcher before = BEFORE_SECRET.matcher(text);
        Matcher rest = REST_OF_SECRET.matcher(text);
        int done = 0;
        while (before.find(done)) {
            int start = before.end();
            // A secret may hold the very characters that would end it.
            int length = known.stream()
                    .filter(secret -> text.startsWith(secret, start))
                    .mapToInt(String::length)
                    .findFirst()
                    .orElse(0);
            masked.append(text, done, start).append(MASK);
            done = rest.region(start + length, text.length()).lookingAt() ? rest.end() : text.length();
        }
        return masked.append(text, done, text.length()).toString();
    }

    /** Returns the failure itself if it prints no secret, and otherwise a copy of it and its causes without them. */
    public static Throwable scrub(Throwable failure, Collection<String> secrets) {
        return showsSecret(failure, secrets, MAX_CAUSES) ? copy(failure, secrets, MAX_CAUSES) : failure;
    }

    private static boolean showsSecret(Throwable failure, Collection<String> secrets, int causes) {
        if (failure instanceof Scrubbed) {
            return false;
        }
        String text = failure.toString();
        return !scrub(text, secrets).equals(text)
                || Stream.concat(Stream.ofNullable(failure.getCause()), Stream.of(failure.getSuppressed()))
                        .anyMatch(inner -> causes == 0 || showsSecret(inner, secrets, causes - 1));
    }

    private static Throwable copy(Throwable failure, Collection<String> secrets, int causes) {
        String message = scrub(failure.toString(), secrets);
        Throwable copy = failure instanceof SQLException sql
                ? new SQLException(message, sql.getSQLState(), sql.getErrorCode())
                : failure instanceof IOException ? new IOException(message) : new Exception(message);
        copy.setStackTrace(failure.getStackTrace());
        Throwable cause = failure.getCause();
        return cause == null || causes == 0 ? copy : copy.initCause(copy(cause, secrets, causes - 1));
    }
}
