package dev.exclusivepool.internal.jdbc.sql;

import java.util.Collection;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The tables, views and routines that belong to no tenant. Letter case does not count. */
public final class SharedObjects {
    private static final String NAME = "\"(?:[^\"]|\"\")+\"|`[^`]+`|[^\\s.,;*\"`()]+";
    private static final Pattern ENTRY =
            Pattern.compile("(?:(" + NAME + ")\\s*\\.\\s*)?(" + NAME + ")?(\\*)?(?:\\(.*\\))?");

    private record Entry(@Nullable String schema, String name, boolean prefix) {}

    private final List<Entry> entries;

    /** @throws IllegalArgumentException if an entry is not a name, or would share everything */
    public SharedObjects(Collection<String> given) {
        this.entries = given.stream()
                .filter(entry -> !entry.isBlank())
                .map(SharedObjects::parse)
                .toList();
    }

    private static Entry parse(String entry) {
        Matcher parts = ENTRY.matcher(entry.strip());
        if (!parts.matches() || (parts.group(2) == null && (parts.group(1) == null || parts.group(3) == null))) {
            throw new IllegalArgumentException("shared-objects takes names such as country, public.country, batch_* or"
                    + " quartz.*, but has '" + entry + "'");
        }
        return new Entry(
                parts.group(1) == null ? null : unquoted(parts.group(1)),
                parts.group(2) == null ? "" : unquoted(parts.group(2)),
                parts.group(3) != null);
    }

    private static String unquoted(String name) {
        boolean quoted = name.startsWith("\"") || name.startsWith("`");
        return SqlLexer.fold(quoted ? name.substring(1, name.length() - 1).replace("\"\"", "\"") : name);
    }

    public boolean isEmpty() {
        return entries.isEmpty();
    }

    public boolean namesSchemas() {
        return entries.stream().anyMatch(entry -> entry.schema != null);
    }

    /** An entry without a schema stands for its name in every schema. */
    public boolean contains(String schema, String name) {
        String foldedSchema = SqlLexer.fold(schema);
        String folded = SqlLexer.fold(name);
        for (Entry entry : entries) {
            if ((entry.prefix ? folded.startsWith(entry.name) : folded.equals(entry.name))
                    && (entry.schema == null || entry.schema.equals(foldedSchema))) {
                return true;
            }
        }
        return false;
    }
}
