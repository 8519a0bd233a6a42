package dev.exclusivepool.boot.settings;

import static java.util.stream.Collectors.joining;

import dev.exclusivepool.boot.InvalidSettingException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.AbstractBindHandler;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.UnboundConfigurationPropertiesException;
import org.springframework.boot.context.properties.source.ConfigurationProperty;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/** Makes values as people type them bind like clean ones, and refuses the rest without printing them. */
public final class SettingValues extends AbstractBindHandler {
    private static final Pattern PLACEHOLDER = Pattern.compile("\\$\\{[\\w.-]+}");

    private final ConfigurationPropertyName prefix;
    private final boolean forUse;

    /** @param forUse whether a placeholder that nothing defines is an error. It is none in settings that are only looked at. */
    public SettingValues(BindHandler parent, boolean forUse, String prefix) {
        super(parent);
        this.forUse = forUse && !Launch.isTraining();
        this.prefix = ConfigurationPropertyName.of(prefix);
    }

    /** For conditions and post-processors, which also run at build time and in tests that open no pool. */
    public static <T> T bind(Environment environment, String prefix, Class<T> type) {
        return Binder.get(environment)
                .bindOrCreate(prefix, Bindable.of(type), new SettingValues(BindHandler.DEFAULT, false, prefix));
    }

    /** For a pool that is about to open. */
    static <T> T bindForUse(Environment environment, String prefix, Class<T> type) {
        return Binder.get(environment)
                .bindOrCreate(prefix, Bindable.of(type), new SettingValues(BindHandler.DEFAULT, true, prefix));
    }

    @Override
    public @Nullable Object onSuccess(
            ConfigurationPropertyName name, Bindable<?> target, BindContext context, Object result) {
        ConfigurationProperty given = context.getConfigurationProperty();
        // YAML reads 1.5 as a number, whose fraction Spring would drop.
        if (isOurs(name)
                && result instanceof Integer whole
                && given != null
                && given.getValue() instanceof Number number
                && number.doubleValue() != whole.doubleValue()) {
            throw new IllegalArgumentException("not a whole number");
        }
        if (!isOurs(name) || !(result instanceof String text)) {
            return super.onSuccess(name, target, context, result);
        }
        // Boot passes on a placeholder that it cannot resolve, which would fail only at that user's first login.
        if (forUse && PLACEHOLDER.matcher(text).matches()) {
            throw undefined(name, context);
        }
        if (name.toString().endsWith(".password") || name.toString().contains("-properties")) {
            return super.onSuccess(name, target, context, text);
        }
        boolean unset = text.isBlank() && !name.isLastElementIndexed();
        return unset ? null : super.onSuccess(name, target, context, text.strip());
    }

    @Override
    public @Nullable Object onFailure(
            ConfigurationPropertyName name, Bindable<?> target, BindContext context, Exception error) throws Exception {
        if (!isOurs(name)) {
            return super.onFailure(name, target, context, error);
        }
        for (Throwable cause = error; cause != null; cause = cause.getCause()) {
            if (cause instanceof InvalidSettingException named) {
                throw named;
            }
        }
        if (error instanceof UnboundConfigurationPropertiesException) {
            throw new InvalidSettingException(
                    name + " has a gap in its numbering.", "Number its entries from 0, all in the same place.");
        }
        Class<?> type = ClassUtils.resolvePrimitiveIfNecessary(target.getType().toClass());
        InvalidSettingException refusal = new InvalidSettingException(
                name + " has a value that cannot be read" + origin(context) + ".", "Set it to " + expected(type) + ".");
        String text = context.getBinder().bind(name, Bindable.of(String.class)).orElse(null);
        if (text != null && text.isBlank()) {
            return null;
        }
        if (text != null && PLACEHOLDER.matcher(text).matches()) {
            if (forUse) {
                throw undefined(name, context);
            }
            return null;
        }
        if (text == null || type != Duration.class) {
            throw refusal;
        }
        try {
            // Boot allows spaces around numbers and switches, but not in durations.
            return DurationStyle.detectAndParse(text.strip().replaceFirst("(?<=\\d) +(?=\\D)", ""));
        } catch (IllegalArgumentException unreadable) {
            throw refusal;
        }
    }

    private static InvalidSettingException undefined(ConfigurationPropertyName name, BindContext context) {
        return new InvalidSettingException(
                name + " is a placeholder that nothing defines" + origin(context) + ".",
                "Define the variable or property that it names.");
    }

    private boolean isOurs(ConfigurationPropertyName name) {
        return prefix.isAncestorOf(name);
    }

    private static String origin(BindContext context) {
        ConfigurationProperty property = context.getConfigurationProperty();
        return property == null || property.getOrigin() == null ? "" : " (" + property.getOrigin() + ")";
    }

    private static String expected(Class<?> type) {
        if (type.isEnum()) {
            return Arrays.stream(type.getEnumConstants())
                    .map(constant ->
                            constant.toString().toLowerCase(Locale.ROOT).replace('_', '-'))
                    .collect(joining(", ", "one of ", ""));
        }
        if (type.isRecord() || Collection.class.isAssignableFrom(type)) {
            return "a list whose entries have a key for each part, such as name";
        }
        return Map.of(
                        Integer.class, "a whole number up to 2147483647",
                        Boolean.class, "true or false",
                        Duration.class, "a duration such as 500ms, 30s or 10m",
                        Map.class, "a map with a key for each entry")
                .getOrDefault(type, "text");
    }
}
