package dev.exclusivepool.internal.engine.model;

import dev.exclusivepool.Credentials;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What the settings and the directory together say of one user.
 *
 * @param credentials null for those of the default user
 * @param home the canonical name of the only node that the user can reach
 */
public record Profile(
        @Nullable Credentials credentials,
        Login login,
        @Nullable String home,
        @Nullable Integer cap,
        int weight,
        @Nullable Duration statementTimeout) {

    /** Connections of one pool pass between users whose logins are equal and shared. */
    public record Login(boolean shared, @Nullable String url) {
        /** Leaves out the URL, which can hold a secret. */
        @Override
        public String toString() {
            return shared ? "the shared login" : "a user's own login";
        }
    }
}
