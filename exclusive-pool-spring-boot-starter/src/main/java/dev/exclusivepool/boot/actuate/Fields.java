package dev.exclusivepool.boot.actuate;

import java.time.Duration;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.convert.ApplicationConversionService;
import org.springframework.core.convert.ConversionException;

/** Reads a request's fields. Boot's own mapping would not say what was wrong. */
final class Fields {
    private Fields() {}

    static @Nullable Integer size(String field, @Nullable String text) {
        // Spring's conversion would read "1 0" as 10.
        return read(field, text, Integer::valueOf, "a whole number from 1 to 2147483647");
    }

    static @Nullable Boolean flag(String field, @Nullable String text) {
        return read(field, text, to(Boolean.class), "true or false");
    }

    static @Nullable Duration duration(String field, @Nullable String text) {
        return read(field, text, to(Duration.class), "a duration such as 30s or 10m, or a number of milliseconds");
    }

    static <T> T oneOf(String kind, String name, Map<String, T> known) {
        T found = known.get(name.strip());
        if (found == null) {
            throw new NotFound("There is no " + kind + " named '" + name + "'. There are: " + known.keySet());
        }
        return found;
    }

    private static <T> Function<String, @Nullable T> to(Class<T> type) {
        return text -> ApplicationConversionService.getSharedInstance().convert(text, type);
    }

    private static <T> @Nullable T read(
            String field, @Nullable String text, Function<String, @Nullable T> parse, String expected) {
        if (text == null) {
            return null;
        }
        String fault = field + " must be " + expected + ", but is '" + text + "'";
        try {
            T value = parse.apply(text.strip());
            if (value == null) {
                throw new IllegalArgumentException(fault);
            }
            return value;
        } catch (ConversionException | NumberFormatException e) {
            throw new IllegalArgumentException(fault, e);
        }
    }

    static final class NotFound extends IllegalArgumentException {
        private static final long serialVersionUID = 1;

        NotFound(String message) {
            super(message);
        }
    }
}
