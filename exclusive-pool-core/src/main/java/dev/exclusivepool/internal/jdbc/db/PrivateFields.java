package dev.exclusivepool.internal.jdbc.db;

import java.lang.reflect.Field;
import org.jspecify.annotations.Nullable;

/** For what a driver tells in no other way. Each caller has a fallback, and says in the log when it takes it. */
public final class PrivateFields {
    private PrivateFields() {}

    /** Null if this version of the driver lacks the field, or its module hides it. */
    public static @Nullable Field find(Class<?> owner, String name) {
        try {
            Field field = owner.getDeclaredField(name);
            return field.trySetAccessible() ? field : null;
        } catch (NoSuchFieldException e) {
            return null;
        }
    }

    public static @Nullable Object read(Field found, Object owner) {
        try {
            return found.get(owner);
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }
}
