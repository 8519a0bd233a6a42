package dev.exclusivepool.internal.engine.runtime;

import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/** Values by key, in the order in which they were added. A key goes with its last value. Not thread-safe. */
public final class Index<K, V> {
    private final Map<K, Set<V>> sets = new LinkedHashMap<>();

    public void add(K key, V value) {
        sets.computeIfAbsent(key, ignored -> new LinkedHashSet<>()).add(value);
    }

    public void remove(K key, V value) {
        sets.computeIfPresent(key, (ignored, set) -> set.remove(value) && set.isEmpty() ? null : set);
    }

    public Set<V> get(K key) {
        return sets.getOrDefault(key, Set.of());
    }

    public Set<K> keys() {
        return sets.keySet();
    }
}
