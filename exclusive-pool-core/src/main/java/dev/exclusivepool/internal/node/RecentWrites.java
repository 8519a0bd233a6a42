package dev.exclusivepool.internal.node;

import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** When each writer last wrote, for as long as a standby may lack that write. Any thread may call. */
final class RecentWrites {
    static final int MOST_WRITERS = 50_000;
    static final long NEVER = -1;

    /** Marks an entry that is being removed, so that no later write is noted in it. */
    private static final long FORGOTTEN = -2;

    private final ConcurrentHashMap<String, AtomicLong> times = new ConcurrentHashMap<>();
    /** The latest write that found no room, and therefore counts as everyone's. */
    private final AtomicLong overflow = new AtomicLong(NEVER);

    /** How many connections of each writer may commit at any moment, without the pool's seeing it. */
    private final ConcurrentHashMap<String, Integer> unseen = new ConcurrentHashMap<>();

    void countUnseen(String writer, int change) {
        unseen.merge(writer, change, (count, more) -> count + more == 0 ? null : count + more);
    }

    void note(String writer, long now) {
        // The map would take a lock, for which all threads of a steady writer would queue.
        AtomicLong known = times.get(writer);
        if (known != null && advance(known, now)) {
            return;
        }
        if (times.size() < MOST_WRITERS) {
            times.compute(writer, (key, time) -> time != null && advance(time, now) ? time : new AtomicLong(now));
        } else {
            overflow.accumulateAndGet(now, Math::max);
        }
    }

    private static boolean advance(AtomicLong time, long now) {
        return time.updateAndGet(last -> last == FORGOTTEN ? last : Math.max(last, now)) != FORGOTTEN;
    }

    long lastOf(String writer) {
        if (unseen.containsKey(writer)) {
            return Long.MAX_VALUE;
        }
        AtomicLong time = times.get(writer);
        return Math.max(time == null ? NEVER : time.get(), overflow.get());
    }

    void forgetBefore(long time) {
        times.forEach((writer, written) -> {
            if (written.updateAndGet(last -> last < time ? FORGOTTEN : last) == FORGOTTEN) {
                times.remove(writer, written);
            }
        });
    }

    int size() {
        return times.size();
    }
}
