package dev.exclusivepool.internal.engine.user;

/** A directory that also tells a user's callers apart. It is asked on the caller's thread, and must not block. */
public interface UserGate {
    /** Throws if this thread may not work as that user now. */
    default void admit(String user) {}

    /** Whether this thread's statements may outlast their user's statement timeout. */
    default boolean waivesTimeout() {
        return false;
    }
}
