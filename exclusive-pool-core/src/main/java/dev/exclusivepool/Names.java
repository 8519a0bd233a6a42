package dev.exclusivepool;

import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Locale;

/** The one spelling of user and node names. A name that passes is safe to put in a log line. */
final class Names {
    private static final int MAX_LENGTH = 256;

    private Names() {}

    static String user(String name) {
        return checked("user", name.strip());
    }

    static String node(String name) {
        return checked("node", name.strip().toLowerCase(Locale.ROOT));
    }

    static List<String> nodes(Collection<String> names) {
        return names.stream()
                .flatMap(entry -> Arrays.stream(entry.split(",")))
                .filter(name -> !name.isBlank())
                .map(Names::node)
                .distinct()
                .toList();
    }

    private static String checked(String kind, String name) {
        if (name.isEmpty() || name.length() > MAX_LENGTH) {
            throw new IllegalArgumentException(
                    "A " + kind + " name needs 1 to " + MAX_LENGTH + " characters, but has " + name.length());
        }
        for (int i = 0; i < name.length(); i++) {
            char c = name.charAt(i);
            if (Character.isISOControl(c) || c == '\u2028' || c == '\u2029') {
                throw new IllegalArgumentException(
                        "A " + kind + " name has a line break or control character at index " + i);
            }
        }
        return name;
    }
}
