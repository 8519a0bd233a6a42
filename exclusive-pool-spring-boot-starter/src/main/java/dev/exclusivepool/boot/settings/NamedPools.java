package dev.exclusivepool.boot.settings;

import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.InvalidSettingException;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.core.env.Environment;
import org.springframework.core.env.SystemEnvironmentPropertySource;

/** Reads which pools there are under {@code exclusive.pools}, and names their beans. */
public final class NamedPools {
    private static final ConfigurationPropertyName ROOT = ConfigurationPropertyName.of("exclusive.pools");
    private static final Pattern NAME = Pattern.compile("[A-Za-z][A-Za-z0-9_-]*");

    private NamedPools() {}

    /** The names as they were written, without the pools that are switched off. */
    public static List<String> enabled(Environment environment) {
        return all(environment).stream()
                .filter(name -> OnPoolType.isEnabled(environment, prefixOf(name)))
                .toList();
    }

    public static void refuseUnknownKeys(Environment environment) {
        List<String> all = all(environment);
        if (!all.isEmpty()) {
            keysOf(all).refuseUnknown(environment);
        }
    }

    public static boolean wantsTransactionManager(Environment environment, String name) {
        return SettingValues.bind(environment, prefixOf(name), ExclusivePoolProperties.class)
                .transactionManager();
    }

    public static String prefixOf(String name) {
        return ROOT + "." + name.toLowerCase(Locale.ROOT).replace('_', '-');
    }

    public static String dataSourceBean(String name) {
        return name + "DataSource";
    }

    public static String dolphinDbBean(String name) {
        return stem(name) + "DBConnectionPool";
    }

    public static String poolBean(String name) {
        return stem(name) + "Pool";
    }

    /** The default pool's beans are called exclusivePool and exclusiveDBConnectionPool. */
    private static String stem(String name) {
        return name.equals("exclusive") ? "namedExclusive" : name;
    }

    /** Variables come last: they have lost a name's case, and EXCLUSIVE_POOLS_EU_WEST_URL may be for eu-west. */
    private static List<String> all(Environment environment) {
        Map<String, String> byLetters = new LinkedHashMap<>();
        SettingKeys.sources(environment)
                .sorted(Comparator.comparing(
                        source -> source.getUnderlyingSource() instanceof SystemEnvironmentPropertySource))
                .forEach(source -> source.stream().filter(ROOT::isAncestorOf).forEach(key -> {
                    String name = key.getElement(ROOT.getNumberOfElements(), ConfigurationPropertyName.Form.ORIGINAL);
                    if (!byLetters.containsKey(SettingKeys.letters(name))
                            && !keysOf(byLetters.values()).isBound(key, source)) {
                        byLetters.put(SettingKeys.letters(name), checked(key, name));
                    }
                }));
        return List.copyOf(byLetters.values());
    }

    private static String checked(ConfigurationPropertyName key, String name) {
        if (ROOT.isParentOf(key) || !NAME.matcher(name).matches()) {
            throw new InvalidSettingException(
                    key + " is not a setting of a named pool.",
                    "Write " + ROOT
                            + ".NAME.url and so on, with a name of Latin letters, digits and dashes that starts with a letter.");
        }
        return name;
    }

    private static SettingKeys keysOf(Collection<String> names) {
        return new SettingKeys(names.stream().map(NamedPools::prefixOf).toList(), ExclusivePoolProperties.class);
    }
}
