package dev.exclusivepool.benchmarks;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;

/** A benchmark's {@code --key=value} options. Anything else ends the program with the list of those it has. */
final class Options {
    private final String usage;
    private final Map<String, String> values = new LinkedHashMap<>();

    /** Each of {@code defaults} declares an option, as in {@code "--seconds=10"}. */
    Options(String[] args, String... defaults) {
        usage = "Options and their defaults: " + String.join(" ", defaults);
        for (String option : defaults) {
            String[] parts = option.split("=", 2);
            values.put(parts[0], parts[1]);
        }
        for (String arg : args) {
            String[] parts = arg.split("=", 2);
            if (parts.length < 2 || values.replace(parts[0], parts[1]) == null) {
                refuse("Unknown option " + arg);
            }
        }
    }

    String text(String key) {
        return Objects.requireNonNull(values.get("--" + key), key);
    }

    /** Whether the pattern in {@code --rows} is found in a row's name, in any letter case. */
    boolean selects(String row) {
        return Pattern.compile(text("rows"), Pattern.CASE_INSENSITIVE)
                .matcher(row)
                .find();
    }

    boolean flag(String key) {
        String word = text(key).strip();
        if (!word.matches("(?i)true|false")) {
            refuse("--" + key + " must be true or false, but is '" + text(key) + "'");
        }
        return Boolean.parseBoolean(word);
    }

    /** A whole number of at least 1. */
    int number(String key) {
        String digits = text(key).strip().replaceAll("[_,]", "");
        if (!digits.matches("[1-9][0-9]{0,8}")) {
            refuse("--" + key + " must be a number from 1 to 999999999, but is '" + text(key) + "'");
        }
        return Integer.parseInt(digits);
    }

    @SuppressWarnings("SystemExitOutsideMain")
    private void refuse(String problem) {
        System.err.println(problem + "\n" + usage);
        System.exit(2);
    }
}
