package dev.exclusivepool.boot.lifecycle;

import dev.exclusivepool.Caps;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.PoolSnapshot;
import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.boot.PoolCustomizer;
import dev.exclusivepool.boot.PoolDraft;
import dev.exclusivepool.boot.route.ApplicationUsers;
import dev.exclusivepool.boot.settings.PoolKeys;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Joins a pool's keys with the application's beans, and opens the pool. */
public final class PoolFactory {
    private static final Logger log = LoggerFactory.getLogger(PoolFactory.class);

    private final RealtimeLimiter limiter;
    private final ApplicationUsers users;
    private final List<PoolCustomizer> customizers;
    private final StartupWindow startup;
    private final PoolLifecycle lifecycle;
    private final BoundedShutdown shutdown;

    public PoolFactory(
            RealtimeLimiter limiter,
            ApplicationUsers users,
            List<PoolCustomizer> customizers,
            StartupWindow startup,
            PoolLifecycle lifecycle,
            BoundedShutdown shutdown) {
        this.limiter = limiter;
        this.users = users;
        this.customizers = customizers;
        this.startup = startup;
        this.lifecycle = lifecycle;
        this.shutdown = shutdown;
    }

    /**
     * Completes the draft with the keys that every type of pool has and with the application's beans.
     *
     * @param login the default user's, or null for none
     */
    public PoolSettings settings(PoolDraft draft, @Nullable Credentials login) {
        PoolKeys keys = draft.keys;
        PoolSettings.Builder settings = draft.settings();
        settings.limiter(limiter).allowUnroutedWhile(() -> keys.properties().allowUnrouted() || startup.isOpen());
        if (login != null) {
            settings.defaultUser(login.userId(), login.password());
        }
        keys.applyTo(settings);
        users.addBeansTo(draft, login == null ? "" : login.userId());
        customizers.forEach(customizer -> customizer.customize(draft));
        users.settleResolver(draft, limiter);
        if (lifecycle.opensPoolsSuspended()) {
            settings.start(PoolSettings.Start.SUSPENDED);
        }
        PoolSettings complete = InvalidSettingException.naming(keys.key("count"), settings::build);
        shutdown.bound(
                complete.name(), keys.key("shutdown-timeout"), keys.properties().shutdownTimeout());
        return complete;
    }

    /**
     * Opens the pool and logs its effective settings.
     *
     * @param target what the pool connects to, without secrets
     */
    public <T> T open(
            PoolDraft draft,
            @Nullable Credentials login,
            String target,
            Function<PoolSettings, T> opener,
            Function<T, ExclusivePool<?>> poolOf) {
        PoolSettings settings = settings(draft, login);
        T opened = InvalidSettingException.naming(draft.keys.prefix(), () -> opener.apply(settings));
        ExclusivePool<?> pool = poolOf.apply(opened);
        PoolSnapshot snapshot = pool.snapshot();
        log.info(
                "Pool '{}' started on {}: nodes {}, default user '{}', {} other users{}, minimum {}, maximum {},"
                        + " idle-timeout {}ms, connection-timeout {}ms, load-balance {}, high availability {}, {}",
                pool.name(),
                target,
                pool.nodes().keySet(),
                settings.users().defaultName(),
                settings.users().listed().size(),
                (settings.users().directory() == null ? "" : " and a directory")
                        + (draft.properties().sharedLogin().isOn() ? " and a shared login" : ""),
                snapshot.minimum(),
                snapshot.maximum(),
                snapshot.idleTimeout().toMillis(),
                settings.timeouts().connection().toMillis(),
                settings.nodes().loadBalance() ? "on" : "off",
                settings.nodes().highAvailability() ? "on" : "off",
                describe(limiter.caps()));
        return opened;
    }

    private static String describe(Caps caps) {
        int own = caps.nodeCaps().size() + caps.userCaps().size();
        return !caps.enabled()
                ? "caps off"
                : "caps " + caps.perNode() + " per node and " + caps.perUser() + " per user"
                        + (own == 0 ? "" : " (" + own + " with their own)");
    }
}
