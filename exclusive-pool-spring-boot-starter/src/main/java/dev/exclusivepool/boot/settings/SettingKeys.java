package dev.exclusivepool.boot.settings;

import static java.util.stream.Collectors.joining;

import dev.exclusivepool.boot.InvalidSettingException;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationProperty;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.context.properties.source.ConfigurationPropertyState;
import org.springframework.boot.context.properties.source.IterableConfigurationPropertySource;
import org.springframework.core.ResolvableType;
import org.springframework.core.env.Environment;

/**
 * The keys that a properties record binds, and a check that nothing else is set under its prefix. Boot's own check
 * skips the environment, prints the value, and suggests nothing.
 */
public final class SettingKeys {
    private static final Pattern INDEX = Pattern.compile("\\[\\d+]");

    private final List<ConfigurationPropertyName> prefixes;
    /** With {@code [0]} for any index. */
    private final List<String> keys = new ArrayList<>();

    private final Map<String, String> keysByLetters = new HashMap<>();
    private final List<String> maps = new ArrayList<>();
    private final Map<String, String> sectionsByLetters = new HashMap<>();

    public SettingKeys(String prefix, Class<? extends Record> type) {
        this(List.of(prefix), type);
    }

    /** @param prefixes all of the same depth */
    public SettingKeys(List<String> prefixes, Class<? extends Record> type) {
        this.prefixes = prefixes.stream().map(ConfigurationPropertyName::of).toList();
        prefixes.forEach(prefix -> collect(prefix, ResolvableType.forClass(type)));
        keys.forEach(key -> keysByLetters.put(letters(key), key));
    }

    private void collect(String key, ResolvableType type) {
        if (type.toClass().isRecord()) {
            sectionsByLetters.put(letters(key), key);
            for (RecordComponent component : type.toClass().getRecordComponents()) {
                collect(
                        key + "." + DataObjectPropertyName.toDashedForm(component.getName()),
                        ResolvableType.forType(component.getGenericType()));
            }
            return;
        }
        keys.add(key);
        if (type.toClass() == List.class) {
            keys.add(key + "[0]");
            collect(key + "[0]", type.getGeneric(0));
        } else if (type.toClass() == Map.class) {
            maps.add(key);
        }
    }

    /** What is set under the prefix, in any spelling, and would be ignored. */
    List<ConfigurationProperty> unknown(Environment environment) {
        return sources(environment)
                .flatMap(source -> source.stream()
                        .filter(name -> isMeantForUs(name) && !isBound(name, source))
                        .map(source::getConfigurationProperty))
                .filter(Objects::nonNull)
                .filter(property ->
                        !isEmptySection(property, environment) && !isReferredTo(property.getName(), environment))
                .toList();
    }

    public void refuseUnknown(Environment environment) {
        List<ConfigurationProperty> unknown = unknown(environment);
        if (!unknown.isEmpty()) {
            throw new InvalidSettingException(
                    unknown.stream()
                            .map(it -> it.getName() + " is not a setting (" + it.getOrigin() + ").")
                            .collect(joining(System.lineSeparator())),
                    unknown.stream().map(this::fix).collect(joining(System.lineSeparator())));
        }
    }

    private boolean isMeantForUs(ConfigurationPropertyName name) {
        // exclusive-pool.url is a slip, but exclusive-pool.version is the application's own.
        return prefixes.stream().anyMatch(root -> root.equals(name) || root.isAncestorOf(name))
                || keyMeantBy(name) != null;
    }

    /** Asks the source itself, which knows the spellings that it accepts for a key. */
    boolean isBound(ConfigurationPropertyName name, IterableConfigurationPropertySource source) {
        String key = keyMeantBy(name);
        return (key != null && source.getConfigurationProperty(ConfigurationPropertyName.of(key)) != null)
                || maps.stream()
                        .anyMatch(map -> ConfigurationPropertyName.of(map).isAncestorOf(name));
    }

    private boolean isEmptySection(ConfigurationProperty property, Environment environment) {
        String section = sectionsByLetters.get(letters(property.getName()));
        return property.getValue().toString().isEmpty()
                && ((section != null && isMentioned(environment, section))
                        || keys.stream().map(ConfigurationPropertyName::of).anyMatch(property.getName()::isAncestorOf));
    }

    /** As EXCLUSIVE_POOL_ALICE_PASSWORD is by {@code password: ${EXCLUSIVE_POOL_ALICE_PASSWORD}}. */
    private static boolean isReferredTo(ConfigurationPropertyName name, Environment environment) {
        Pattern placeholder = Pattern.compile("\\$\\{([^:}]+)");
        return sources(environment)
                .flatMap(source -> source.stream().map(source::getConfigurationProperty))
                .filter(Objects::nonNull)
                .flatMap(property ->
                        placeholder.matcher(property.getValue().toString()).results())
                .anyMatch(reference -> letters(reference.group(1)).equals(letters(name)));
    }

    private String fix(ConfigurationProperty property) {
        ConfigurationPropertyName name = property.getName();
        boolean variable = String.valueOf(property.getOrigin()).startsWith("System Environment Property");
        String list = enclosingList(name);
        String section = sectionsByLetters.get(letters(name));
        String single = keysByLetters.get(
                letters(INDEX.matcher(name.getParent().toString()).replaceFirst("[0]")));
        // In a variable, a further word is a slip of the name and says nothing about the value.
        if (!variable && list == null && single != null && !hasParts(single)) {
            return "Give " + name.getParent()
                    + " one value, not a list or keys. In YAML, quote a value that starts with { or [.";
        }
        String key = list != null
                ? list + "[0].name"
                : section != null
                        ? keys.stream()
                                .filter(known -> known.startsWith(section + "."))
                                .findFirst()
                                .orElseThrow()
                        : Stream.concat(
                                        keys.stream().map(known -> withIndexOf(name, known)),
                                        maps.stream()
                                                .map(map -> entryOf(map, name))
                                                .filter(Objects::nonNull))
                                .min(Comparator.comparingInt(known -> distance(letters(known), letters(name))))
                                .orElseThrow();
        String spelt = variable
                ? key.replace("-", "")
                        .replaceAll("]?\\.|\\[", "_")
                        .replace("]", "")
                        .toUpperCase(Locale.ROOT)
                : key;
        return list != null
                ? "Write " + list + " as a list, which starts with " + spelt + "."
                : section != null
                        ? "Give " + section + " keys of its own, such as " + spelt + "."
                        : "Remove " + name + ", or correct it: the nearest setting is " + spelt + ".";
    }

    private boolean hasParts(String key) {
        return keys.stream().anyMatch(known -> known.startsWith(key + ".") || known.startsWith(key + "["));
    }

    /** The list of entries that {@code name} treats as a map, as in {@code users.alice.password}. */
    private @Nullable String enclosingList(ConfigurationPropertyName name) {
        int depth = prefixes.get(0).getNumberOfElements() + 1;
        if (name.getNumberOfElements() > depth && name.isNumericIndex(depth)) {
            return null;
        }
        // By letters, because Boot does not count an element without a Latin letter or digit.
        String list = keysByLetters.get(letters(name.chop(depth)));
        return keys.contains(list + "[0].name") ? list : null;
    }

    /** Boot binds a map from the environment only if the map's own name is written without underscores. */
    private static @Nullable String entryOf(String map, ConfigurationPropertyName name) {
        return IntStream.range(1, name.getNumberOfElements())
                .filter(length -> letters(name.chop(length)).equals(letters(map)))
                .mapToObj(length -> map + "." + name.subName(length))
                .findFirst()
                .orElse(null);
    }

    /** The key that differs from {@code name} at most in letter case and punctuation. */
    private @Nullable String keyMeantBy(ConfigurationPropertyName name) {
        String key = keysByLetters.get(letters(INDEX.matcher(name.toString()).replaceFirst("[0]")));
        return key == null ? null : withIndexOf(name, key);
    }

    private static String withIndexOf(ConfigurationPropertyName name, String key) {
        Matcher index = INDEX.matcher(name.toString());
        return index.find() ? key.replace("[0]", index.group()) : key;
    }

    /** Whether the key, or one below it, is written anywhere, even with an empty value. */
    public static boolean isMentioned(Environment environment, String key) {
        ConfigurationPropertyName name = ConfigurationPropertyName.of(key);
        return sources(environment)
                .anyMatch(source -> source.getConfigurationProperty(name) != null
                        || source.containsDescendantOf(name) == ConfigurationPropertyState.PRESENT);
    }

    public static Stream<IterableConfigurationPropertySource> sources(Environment environment) {
        return StreamSupport.stream(
                        ConfigurationPropertySources.get(environment).spliterator(), false)
                .filter(IterableConfigurationPropertySource.class::isInstance)
                .map(IterableConfigurationPropertySource.class::cast);
    }

    /** What all spellings of a key have in common. */
    public static String letters(Object key) {
        return key.toString().toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9]", "");
    }

    /** The fewest letters to add, drop or replace. */
    private static int distance(String from, String to) {
        int[] above = IntStream.rangeClosed(0, to.length()).toArray();
        for (int i = 1; i <= from.length(); i++) {
            int[] row = new int[above.length];
            row[0] = i;
            for (int j = 1; j < row.length; j++) {
                int replaced = above[j - 1] + (from.charAt(i - 1) == to.charAt(j - 1) ? 0 : 1);
                row[j] = Math.min(replaced, Math.min(above[j], row[j - 1]) + 1);
            }
            above = row;
        }
        return above[to.length()];
    }
}
