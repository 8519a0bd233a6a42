package dev.exclusivepool;

import java.util.Collection;
import org.jspecify.annotations.Nullable;

/**
 * Looks up users who come and go while the application runs. It is asked on a background thread that holds no
 * connection and no place under a cap, so it may read through the same pool, where it runs as the default user,
 * and never on a standby.
 *
 * <p>It is asked when a user first needs a connection, before each login, and once per {@link
 * PoolSettings.Builder#credentialsRefresh refresh interval} while the user is active. If it throws, nobody is put out.
 */
@FunctionalInterface
public interface UserDirectory {
    /** Returns null for no such user, who is then refused unless the pool's settings list the name. */
    @Nullable
    UserProfile find(String name) throws Exception;

    /** Every user, for work that visits all tenants. Null, the default, if the directory cannot list them. */
    default @Nullable Collection<String> names() throws Exception {
        return null;
    }
}
