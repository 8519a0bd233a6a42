package dev.exclusivepool.boot.redis;

import dev.exclusivepool.Caps;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.ToIntBiFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Names and caps as Redis holds them: one word each, which needs no quoting and has none of the script's separators. */
final class Words {
    private static final Pattern PLAIN = Pattern.compile("[A-Za-z0-9._:-]*");
    private static final Pattern ESCAPE = Pattern.compile("%([0-9a-f]{4})");

    private Words() {}

    static String budget(String node, @Nullable String user) {
        return user == null ? escape(node) : escape(node) + "/" + escape(user);
    }

    /** By UTF-16 unit, since a URL encoder would give all names with a broken surrogate the same word. */
    private static String escape(String name) {
        if (PLAIN.matcher(name).matches()) {
            return name;
        }
        StringBuilder word = new StringBuilder();
        for (int i = 0; i < name.length(); i++) {
            String unit = name.substring(i, i + 1);
            word.append(
                    PLAIN.matcher(unit).matches() ? unit : "%" + HexFormat.of().toHexDigits(name.charAt(i)));
        }
        return word.toString();
    }

    private static String unescape(String word) {
        return ESCAPE.matcher(word)
                .replaceAll(unit ->
                        Matcher.quoteReplacement(String.valueOf((char) HexFormat.fromHexDigits(unit.group(1)))));
    }

    /** For example {@code on,40,10,node=db1:5432=80,user=batch=2}. */
    static String of(Caps caps) {
        StringJoiner word = new StringJoiner(",");
        word.add(caps.enabled() ? "on" : "off").add("" + caps.perNode()).add("" + caps.perUser());
        caps.nodeCaps().forEach((node, cap) -> word.add("node=" + escape(node) + "=" + cap));
        caps.userCaps().forEach((user, cap) -> word.add("user=" + escape(user) + "=" + cap));
        return word.toString();
    }

    /** For each node and user, the lowest cap among the given words. Caps that are off count only if all are. */
    static Caps lowest(String words) {
        List<Caps> all = split(words, " ").stream().map(Words::caps).toList();
        List<Caps> on = all.stream().filter(Caps::enabled).toList();
        List<Caps> counted = on.isEmpty() ? all : on;
        return new Caps(
                !on.isEmpty(),
                counted.stream().mapToInt(Caps::perNode).min().orElseThrow(),
                counted.stream().mapToInt(Caps::perUser).min().orElseThrow(),
                lowest(counted, Caps::nodeCaps, Caps::forNode),
                lowest(counted, Caps::userCaps, Caps::forUser));
    }

    private static Map<String, Integer> lowest(
            List<Caps> all, Function<Caps, Map<String, Integer>> named, ToIntBiFunction<Caps, String> capOf) {
        Map<String, Integer> lowest = new TreeMap<>();
        for (Caps naming : all) {
            for (String name : named.apply(naming).keySet()) {
                all.forEach(caps -> lowest.merge(name, capOf.applyAsInt(caps, name), Math::min));
            }
        }
        return lowest;
    }

    private static Caps caps(String word) {
        List<String> parts = split(word, ",");
        Map<String, Integer> nodes = new TreeMap<>();
        Map<String, Integer> users = new TreeMap<>();
        for (String part : parts.subList(3, parts.size())) {
            List<String> own = split(part, "=");
            (own.get(0).equals("node") ? nodes : users).put(unescape(own.get(1)), Integer.valueOf(own.get(2)));
        }
        return new Caps(
                parts.get(0).equals("on"),
                Integer.parseInt(parts.get(1)),
                Integer.parseInt(parts.get(2)),
                nodes,
                users);
    }

    static List<String> split(String text, String separator) {
        return text.isEmpty() ? List.of() : List.of(text.split(separator, -1));
    }
}
