package dev.exclusivepool.internal.engine.runtime;

import java.util.Collection;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Words from outside, made fit for one line of a log or an error. */
public final class Text {
    private static final int MOST_LISTED = 10;

    private Text() {}

    /** A server's words may quote a user's, and must not start a new line in a log. */
    public static String oneLine(@Nullable Throwable error) {
        String message = error == null ? null : error.getMessage();
        return oneLine(message == null ? String.valueOf(error) : message);
    }

    static String oneLine(String text) {
        return text.replaceAll("[\\p{Cc}\\u2028\\u2029]+", " ");
    }

    /** Virtual threads usually have no name. */
    public static String nameOf(Thread thread) {
        return oneLine(thread.getName().isEmpty() ? thread.toString() : thread.getName());
    }

    public static String list(Collection<String> names) {
        return names.stream()
                .limit(MOST_LISTED)
                .collect(Collectors.joining(", ", "[", names.size() > MOST_LISTED ? ", ...]" : "]"));
    }
}
