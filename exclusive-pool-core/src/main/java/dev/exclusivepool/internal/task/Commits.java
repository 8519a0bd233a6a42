package dev.exclusivepool.internal.task;

/** Tells whether a piece of work can be repeated safely. */
public final class Commits {
    private static final ThreadLocal<long[]> COUNT = ThreadLocal.withInitial(() -> new long[1]);

    private Commits() {}

    /** Grows whenever this thread may have committed a write through any pool, or hands over work that may. */
    public static long onThisThread() {
        return COUNT.get()[0];
    }

    public static void note() {
        COUNT.get()[0]++;
    }
}
