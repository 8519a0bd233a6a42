package dev.exclusivepool;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One part of a fan-out: a task and where it runs. */
public record Shard<C, T extends @Nullable Object>(Route route, Task<C, T> task) {
    public Shard {
        Objects.requireNonNull(route, "route");
        Objects.requireNonNull(task, "task");
    }

    public static <C, T extends @Nullable Object> Shard<C, T> of(Route route, Task<C, T> task) {
        return new Shard<>(route, task);
    }
}
