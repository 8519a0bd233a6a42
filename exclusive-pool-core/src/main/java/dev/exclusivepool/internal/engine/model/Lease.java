package dev.exclusivepool.internal.engine.model;

import dev.exclusivepool.Session;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** The hold on one connection. The object is reused for the next holder, so it must be released exactly once. */
public interface Lease {
    /** The session that the pool's connector opened. */
    Session<?> session();

    String user();

    String node();

    /** The longest that one of the user's statements may run, or null for no limit. */
    @Nullable
    Duration statementTimeout();

    /** Of the free connections, this one then goes first to a borrower who asks for equal modes. */
    void noteModes(Object modes);

    /** Gives the connection back, from any thread. The caller has already made it clean, or says that it could not. */
    void release(Session.Condition condition);

    /** In place of {@link #release}, when a statement may still be running: cancels it and closes the connection. */
    void abandon();
}
