package dev.exclusivepool.internal.engine.match;

import dev.exclusivepool.internal.engine.match.Fairness.Rank;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Any number of ordered lines, each under a key. An item stands in at most one. Not thread-safe. */
final class Ranking<K, T> {
    private record Position<K>(K key, Rank rank) {}

    private final Map<T, Position<K>> positions = new LinkedHashMap<>();
    private final Map<K, TreeMap<Rank, T>> lines = new LinkedHashMap<>();

    void put(K key, T item, Rank rank) {
        Position<K> position = new Position<>(key, rank);
        if (position.equals(positions.get(item))) {
            return;
        }
        remove(item);
        positions.put(item, position);
        lines.computeIfAbsent(key, ignored -> new TreeMap<>()).put(rank, item);
    }

    boolean remove(T item) {
        Position<K> position = positions.remove(item);
        TreeMap<Rank, T> line = position == null ? null : lines.get(position.key);
        if (position == null || line == null) {
            return false;
        }
        line.remove(position.rank);
        if (line.isEmpty()) {
            lines.remove(position.key);
        }
        return true;
    }

    @Nullable
    Rank rankOf(T item) {
        Position<K> position = positions.get(item);
        return position == null ? null : position.rank;
    }

    @Nullable
    T first(K key) {
        TreeMap<Rank, T> line = lines.get(key);
        return line == null ? null : line.get(line.firstKey());
    }

    Collection<T> in(K key) {
        TreeMap<Rank, T> line = lines.get(key);
        return line == null ? List.of() : line.values();
    }

    Set<K> keys() {
        return lines.keySet();
    }

    void clear() {
        positions.clear();
        lines.clear();
    }
}
