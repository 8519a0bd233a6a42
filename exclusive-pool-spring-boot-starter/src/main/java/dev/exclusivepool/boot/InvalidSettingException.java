package dev.exclusivepool.boot;

import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A bad, contradictory or misspelt setting. Boot reports the problem and the fix in place of a stack trace. */
public final class InvalidSettingException extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    public final String problem;
    public final String fix;

    /** Both are whole sentences without secrets, and the problem names the key. */
    public InvalidSettingException(String problem, String fix) {
        super(problem + " " + fix);
        this.problem = problem;
        this.fix = fix;
    }

    /** Hands a value to a builder if it is set, and names its key if the builder refuses it. */
    public static <T> void apply(String key, @Nullable T value, Function<T, Object> setter) {
        if (value != null) {
            naming(key, () -> setter.apply(value));
        }
    }

    /** Adds the key to the core's refusal of a value, since the core does not know where the value came from. */
    public static <T> T naming(String key, Supplier<T> use) {
        try {
            return use.get();
        } catch (InvalidSettingException named) {
            throw named;
        } catch (IllegalArgumentException refusal) {
            throw new InvalidSettingException(key + ": " + refusal.getMessage() + ".", "Correct " + key + ".");
        }
    }
}
