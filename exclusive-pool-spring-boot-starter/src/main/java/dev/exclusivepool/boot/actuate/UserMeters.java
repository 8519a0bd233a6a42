package dev.exclusivepool.boot.actuate;

import static dev.exclusivepool.boot.actuate.LimiterMeters.OTHER_USERS;
import static java.util.concurrent.TimeUnit.MINUTES;

import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One meter for each of a bounded number of recent users, and one for the rest. */
final class UserMeters<M extends Meter> {
    /** A user's meter outlives its last use by long enough for a slow scrape to see it. */
    private static final long LINGER_NANOS = MINUTES.toNanos(2);

    private final MeterRegistry registry;
    private final int maxTags;
    private final Function<String, M> register;

    // Changed only under this object's monitor.
    private final Map<String, Entry> users = new ConcurrentHashMap<>();
    private volatile boolean removed;

    UserMeters(MeterRegistry registry, int maxTags, Function<String, M> register) {
        this.registry = registry;
        this.maxTags = maxTags;
        this.register = register;
    }

    void record(String user, Consumer<M> recording) {
        Entry known = users.get(tagOf(user));
        Entry entry = known != null ? known : add(user);
        if (entry != null) {
            entry.lastUsed = now();
            recording.accept(entry.meter);
        }
    }

    /** Frees the tags of users who have gone. */
    synchronized void refresh() {
        long now = now();
        users.forEach((user, its) -> {
            if (removed || now - its.lastUsed > LINGER_NANOS) {
                users.remove(user);
                registry.remove(its.meter);
            }
        });
    }

    synchronized void remove() {
        removed = true;
        refresh();
    }

    private synchronized @Nullable Entry add(String user) {
        return removed ? null : users.computeIfAbsent(tagOf(user), Entry::new);
    }

    private String tagOf(String user) {
        boolean hasRoom = users.size() - (users.containsKey(OTHER_USERS) ? 1 : 0) < maxTags;
        return hasRoom || users.containsKey(user) ? user : OTHER_USERS;
    }

    private long now() {
        return registry.config().clock().monotonicTime();
    }

    private final class Entry {
        final M meter;
        volatile long lastUsed = now();

        Entry(String user) {
            meter = register.apply(user);
        }
    }
}
