package dev.exclusivepool;

import org.jspecify.annotations.Nullable;

/** Work that has one connection to itself until it returns. It runs at most once. */
@FunctionalInterface
public interface Task<C, T extends @Nullable Object> {
    T run(C connection) throws Exception;
}
