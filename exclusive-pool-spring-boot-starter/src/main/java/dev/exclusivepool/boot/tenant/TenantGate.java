package dev.exclusivepool.boot.tenant;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.user.UserGate;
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
    private static final ThreadLocal<@Nullable String> MIGRATING_HERE = new ThreadLocal<>();

    /** A name is here once for each of its migrations that are running. */
    private final Queue<String> migrating = new ConcurrentLinkedQueue<>();

    private final Set<String> failed = ConcurrentHashMap.newKeySet();

    UserDirectory before(@Nullable UserDirectory directory) {
        return directory == null || directory instanceof CredentialsProvider
                ? new BeforeProvider((CredentialsProvider) directory)
                : new BeforeDirectory(directory);
    }

    private class Gate implements UserGate {
        @Override
        public void admit(String user) {
            if (failed.contains(user) && !user.equals(MIGRATING_HERE.get())) {
                TenantUnavailableException cause = new TenantUnavailableException(user);
                throw new PoolException(PoolException.Reason.LOGIN_REJECTED, String.valueOf(cause.getMessage()), cause);
            }
        }

        @Override
        public boolean waivesTimeout() {
            return MIGRATING_HERE.get() != null;
        }
    }

    private final class BeforeProvider extends Gate implements CredentialsProvider {
        private final @Nullable CredentialsProvider provider;

        BeforeProvider(@Nullable CredentialsProvider provider) {
            this.provider = provider;
        }

        @Override
        public @Nullable Credentials credentialsFor(String name) throws Exception {
            return provider == null ? null : provider.credentialsFor(name);
        }
    }

    private final class BeforeDirectory extends Gate implements UserDirectory {
        private final UserDirectory directory;

        BeforeDirectory(UserDirectory directory) {
            this.directory = directory;
        }

        @Override
        public @Nullable UserProfile find(String name) throws Exception {
            UserProfile profile = directory.find(name);
            return profile == null && migrating.contains(name) ? UserProfile.DEFAULTS : profile;
        }

        @Override
        public @Nullable Collection<String> names() throws Exception {
            return directory.names();
        }
    }

    /** The pool remembers an active user, so evict the tenant afterwards if the directory does not list it. */
    void migrate(String name, Tenants.Job migration) throws Exception {
        migrating.add(name);
        MIGRATING_HERE.set(name);
        try {
            migration.run(name);
            failed.remove(name);
        } finally {
            MIGRATING_HERE.remove();
            migrating.remove(name);
        }
    }

    void keepOut(String name) {
        failed.add(name);
    }

    Set<String> failed() {
        return Collections.unmodifiableSet(failed);
    }
}
