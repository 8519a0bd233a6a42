package dev.exclusivepool.internal.engine.runtime;

import org.jspecify.annotations.Nullable;

/** What is still to be looked at, first in, first out. It allocates nothing, and an item is on it only once. Not thread-safe. */
public final class WorkList<E extends WorkList.Item> {
    /** It can be on one such list only. */
    public static class Item {
        private boolean listed;
        private @Nullable Item next;
    }

    private @Nullable Item first;
    private @Nullable Item last;

    public void add(E element) {
        Item item = element;
        if (!item.listed) {
            item.listed = true;
            if (last == null) {
                first = item;
            } else {
                last.next = item;
            }
            last = item;
        }
    }

    @SuppressWarnings("unchecked") // only add() puts anything in
    @Nullable
    public E poll() {
        Item item = first;
        if (item != null) {
            first = item.next;
            last = first == null ? null : last;
            item.next = null;
            item.listed = false;
        }
        return (E) item;
    }
}
