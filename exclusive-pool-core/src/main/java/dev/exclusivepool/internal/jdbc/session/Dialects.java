package dev.exclusivepool.internal.jdbc.session;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.slf4j.LoggerFactory;

/** Lets one URL's connections to one database share what is known of it. */
public final class Dialects {
    private final Set<String> noticed;

    /** Guarded by itself. Only sessions hold a watch, so it goes with its database's last connection. */
    private final Map<List<String>, WeakReference<CatalogWatch>> watches = new HashMap<>();

    /** @param noticed what the pool has already logged, for any of its URLs */
    public Dialects(Set<String> noticed) {
        this.noticed = noticed;
    }

    void logOnce(String notice) {
        if (noticed.add(notice)) {
            LoggerFactory.getLogger(Dialects.class).warn(notice);
        }
    }

    CatalogWatch watchOf(Dialect dialect, String node, String user) {
        List<String> key = List.of(dialect.syntax.hasCatalog() ? node : "", dialect.catalogName(user));
        synchronized (watches) {
            WeakReference<CatalogWatch> known = watches.get(key);
            CatalogWatch watch = known == null ? null : known.get();
            if (watch == null) {
                watches.values().removeIf(gone -> gone.refersTo(null));
                // DDL on a primary outdates its standbys' catalogs too.
                CatalogWatch onOtherNode = watches.entrySet().stream()
                        .filter(other -> other.getKey().get(1).equals(key.get(1)))
                        .map(other -> other.getValue().get())
                        .filter(Objects::nonNull)
                        .findAny()
                        .orElse(null);
                watch = new CatalogWatch(dialect.syntax, System::nanoTime, onOtherNode);
                watches.put(key, new WeakReference<>(watch));
            }
            return watch;
        }
    }
}
