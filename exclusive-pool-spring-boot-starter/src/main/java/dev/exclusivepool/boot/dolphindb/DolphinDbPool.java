package dev.exclusivepool.boot.dolphindb;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.boot.PoolDraft;
import dev.exclusivepool.boot.lifecycle.PoolFactory;
import dev.exclusivepool.boot.settings.ConfiguredLogin;
import dev.exclusivepool.boot.settings.PoolKeys;
import dev.exclusivepool.dolphindb.ExclusiveDBConnectionPool;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.net.ssl.X509TrustManager;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.ssl.DefaultSslBundleRegistry;
import org.springframework.boot.ssl.NoSuchSslBundleException;
import org.springframework.boot.ssl.SslBundles;

/** Opens a DolphinDB pool from its keys. */
public final class DolphinDbPool {
    private DolphinDbPool() {}

    /** {@code inherited}: the login of a pool that names no user itself. */
    public static ExclusiveDBConnectionPool open(
            PoolKeys keys, ConfiguredLogin inherited, PoolFactory factory, ObjectProvider<SslBundles> bundles) {
        ExclusivePoolProperties properties = keys.properties();
        ExclusiveDBConnectionPool.Builder client = ExclusiveDBConnectionPool.builder()
                .compress(properties.compress())
                .useSSL(properties.useSsl())
                .usePython(properties.usePython());
        keys.set("initial-script", properties.initialScript(), client::initialScript);
        for (ExclusivePoolProperties.User user : properties.users()) {
            keys.set(
                    "users[].initial-script",
                    user.initialScript(),
                    script -> client.userInitialScript(user.name(), script));
        }
        String bundle = properties.sslBundle();
        if (bundle != null && !bundle.isBlank()) {
            // As elsewhere in Boot, naming a bundle turns SSL on.
            client.useSSL(true)
                    .trust(trustOf(keys, bundles.getIfAvailable(DefaultSslBundleRegistry::new), bundle.strip()));
        }
        PoolSettings.Builder settings = ExclusiveDBConnectionPool.settings();
        return factory.open(
                new PoolDraft(keys, settings, null),
                ConfiguredLogin.of(properties).orInherit(inherited).credentials(),
                "DolphinDB",
                client::build,
                ExclusiveDBConnectionPool::pool);
    }

    /** Looks the bundle up at each connect, so that a reloaded one takes effect. */
    private static Supplier<X509TrustManager> trustOf(PoolKeys keys, SslBundles bundles, String name) {
        try {
            bundles.getBundle(name);
        } catch (NoSuchSslBundleException e) {
            throw new InvalidSettingException(
                    keys.key("ssl-bundle") + " is '" + name + "', but the bundles are " + bundles.getBundleNames()
                            + ".",
                    "Name one of them, or define it under spring.ssl.bundle.");
        }
        return () -> Stream.of(bundles.getBundle(name).getManagers().getTrustManagers())
                .filter(X509TrustManager.class::isInstance)
                .map(X509TrustManager.class::cast)
                .findFirst()
                .orElseThrow();
    }
}
