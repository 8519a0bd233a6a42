package dev.exclusivepool.engine;

import dev.exclusivepool.Route;
import dev.exclusivepool.Session;

/** The hold on one connection. The object is reused for the next holder, so it must be released exactly once. */
public interface Lease {
    /** The session that the pool's connector opened. */
    Session<?> session();

    String user();

    /** The route that names this user and leaves the node open. */
    Route userRoute();

    String node();

    /** Gives the connection back, from any thread. The caller has already made it clean, or says that it could not. */
    void release(Session.Condition condition);

    /** In place of {@link #release}, when a statement may still be running: cancels it and closes the connection. */
    void abandon();
}
