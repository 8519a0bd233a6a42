package dev.exclusivepool.internal.jdbc.sql;

import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Remembers what was found out about recent SQL, in bounded memory. It has no lock: a lost update only repeats work. */
public final class SqlCache<T> {
    private static final int SIZE = 1024;
    private static final int LONGEST = 4096;

    private record Entry<T>(String sql, T value) {}

    @SuppressWarnings({"unchecked", "rawtypes"})
    private final @Nullable Entry<T>[] entries = new Entry[SIZE];

    private final Function<String, T> reader;

    public SqlCache(Function<String, T> reader) {
        this.reader = reader;
    }

    public T get(String sql) {
        if (sql.length() > LONGEST) {
            return reader.apply(sql);
        }
        int hash = sql.hashCode();
        int index = (hash ^ (hash >>> 16)) & (SIZE - 1);
        Entry<T> entry = entries[index];
        if (entry == null || !entry.sql.equals(sql)) {
            entry = new Entry<>(sql, reader.apply(sql));
            entries[index] = entry;
        }
        return entry.value;
    }
}
