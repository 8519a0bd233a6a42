package dev.exclusivepool.boot.tenant;

import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.UserProfile;
import java.util.Collection;
import java.util.Collections;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/**
 * Stands between the pool and the application's directory. It lets a tenant in while it is migrated, though the directory
 * may not list it yet, and keeps one out whose migration has failed.
 */
final class TenantGate {
    /** A name is here once for each of its migrations that are running. */
    private final Queue<String> migrating = new ConcurrentLinkedQueue<>();

    private final Set<String> failed = ConcurrentHashMap.newKeySet();

    UserDirectory before(@Nullable UserDirectory directory) {
        if (directory == null || directory instanceof CredentialsProvider) {
            return (CredentialsProvider) name -> {
                refuseIfFailed(name);
                return directory instanceof CredentialsProvider provider ? provider.credentialsFor(name) : null;
            };
        }
        return new UserDirectory() {
            @Override
            public @Nullable UserProfile find(String name) throws Exception {
                refuseIfFailed(name);
                UserProfile profile = directory.find(name);
                return profile == null && migrating.contains(name) ? UserProfile.DEFAULTS : profile;
            }

            @Override
            public @Nullable Collection<String> names() throws Exception {
                return directory.names();
            }
        };
    }

    private void refuseIfFailed(String name) {
        if (failed.contains(name) && !migrating.contains(name)) {
            throw new TenantUnavailableException(name);
        }
    }

    /** The pool remembers an active user, so evict the tenant afterwards if the answer for it may have changed. */
    void migrate(String name, Tenants.Job migration) throws Exception {
        migrating.add(name);
        try {
            migration.run(name);
            failed.remove(name);
        } catch (Throwable failure) {
            failed.add(name);
            throw failure;
        } finally {
            migrating.remove(name);
        }
    }

    Set<String> failed() {
        return Collections.unmodifiableSet(failed);
    }
}
