package dev.exclusivepool;

import org.jspecify.annotations.Nullable;

/**
 * Looks up a user's login. It is asked on a background thread at each connect, and once per {@link
 * PoolSettings.Builder#credentialsRefresh refresh interval} for each user who has connections, so that those opened
 * with replaced credentials retire. Cache the answer if asking is costly.
 */
@FunctionalInterface
public interface CredentialsProvider {
    /** Returns null for a user it does not know; the pool then falls back on its configured users. */
    @Nullable
    Credentials credentialsFor(String user) throws Exception;
}
