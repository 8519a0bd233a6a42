package dev.exclusivepool.jdbc;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolSettings;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Gives the credentials found in a URL or in driver properties to the one user whom they were written for. */
final class JdbcLogins {
    private JdbcLogins() {}

    static PoolSettings complete(PoolSettings settings, Endpoint main, Map<String, Endpoint> ownUrls) {
        Credentials defaultUser = complete(settings.defaultUser(), main.user(), main.password());
        if (main.user() != null && defaultUser != null && !defaultUser.userId().equals(main.user())) {
            LoggerFactory.getLogger(ExclusiveDataSource.class)
                    .warn(
                            "Pool '{}': the url or a driver property names a user, but user-id '{}' is used",
                            settings.name(),
                            defaultUser.userId());
        }
        Map<String, Credentials> users = new LinkedHashMap<>(settings.users());
        ownUrls.forEach((name, own) -> users.computeIfPresent(name, (key, given) -> complete(name, given, own.url)));
        return new PoolSettings(
                settings.name(),
                settings.defaultNode(),
                settings.nodes(),
                settings.loadBalance(),
                settings.highAvailability(),
                settings.highAvailabilitySites(),
                defaultUser,
                Collections.unmodifiableMap(users),
                settings.credentialsProvider(),
                settings.credentialsRefresh(),
                settings.routeResolver(),
                settings.allowUnrouted(),
                settings.minimum(),
                settings.maximum(),
                settings.idleTimeout(),
                settings.connectionTimeout(),
                settings.loginTimeout(),
                settings.validationTimeout(),
                settings.keepAlive(),
                settings.maxLifetime(),
                settings.leakThreshold(),
                settings.maxWaiting(),
                settings.limiter());
    }

    /** A user who was given nothing but a name has that name as its id, which must not outrank its URL's. */
    private static @Nullable Credentials complete(String name, Credentials given, JdbcUrl own) {
        boolean onlyNamed = own.user() != null && given.equals(new Credentials(name, ""));
        return complete(onlyNamed ? null : given, own.user(), own.password());
    }

    private static @Nullable Credentials complete(
            @Nullable Credentials given, @Nullable String user, @Nullable String password) {
        if (user == null && password == null) {
            return given;
        }
        String userId =
                given == null || given.userId().isBlank() ? Objects.requireNonNullElse(user, "") : given.userId();
        String own = given == null ? "" : given.password();
        boolean sameUser = user == null || user.equals(userId);
        return new Credentials(userId, own.isEmpty() && sameUser && password != null ? password : own);
    }
}
