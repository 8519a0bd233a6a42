package dev.exclusivepool.internal.jdbc;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Gives the credentials found in a URL or in driver properties to the one user whom they were written for. */
final class JdbcLogins {
    private JdbcLogins() {}

    /** Every URL of a user's own, from the builder or from a listed profile. */
    static Map<String, String> userUrls(PoolSettings settings, JdbcSettings jdbc) {
        Map<String, String> urls = new LinkedHashMap<>();
        settings.users().listed().forEach((name, profile) -> urls.compute(name, (key, none) -> profile.url()));
        urls.putAll(jdbc.userUrls());
        return urls;
    }

    static PoolSettings complete(PoolSettings settings, JdbcUrl main, Map<String, String> userUrls) {
        PoolSettings.Users given = settings.users();
        Credentials defaultUser = complete(given.defaultUser(), main);
        if (main.user() != null && defaultUser != null && !defaultUser.userId().equals(main.user())) {
            LoggerFactory.getLogger(JdbcLogins.class)
                    .warn(
                            "Pool '{}': the url or a driver property names a user, but user-id '{}' is used",
                            settings.name(),
                            defaultUser.userId());
        }
        Map<String, UserProfile> listed = new LinkedHashMap<>(given.listed());
        userUrls.forEach((name, url) -> {
            UserProfile profile = listed.getOrDefault(name, given.sharedLogin() ? UserProfile.DEFAULTS : null);
            if (profile != null) {
                listed.put(name, complete(name, profile.withUrl(url)));
            }
        });
        return settings.withLogins(defaultUser, listed, completing(given.directory()));
    }

    private static @Nullable UserDirectory completing(@Nullable UserDirectory directory) {
        if (directory == null || directory instanceof CredentialsProvider) {
            return directory;
        }
        return new UserDirectory() {
            @Override
            public @Nullable Collection<String> names() throws Exception {
                return directory.names();
            }

            @Override
            public @Nullable UserProfile find(String name) throws Exception {
                UserProfile profile = directory.find(name);
                try {
                    return profile == null ? null : complete(name, profile);
                } catch (IllegalArgumentException badUrl) {
                    // The pool refuses this user when it looks for the URL's node. The directory itself has not failed.
                    return profile;
                }
            }
        };
    }

    /** A user who was given nothing but a name has that name as its id, which must not outrank its URL's. */
    private static UserProfile complete(String name, UserProfile profile) {
        if (profile.url() == null) {
            return profile;
        }
        JdbcUrl own = new JdbcUrl(profile.url());
        Credentials onlyName = new Credentials(name, "");
        Credentials given = profile.credentials();
        if (given == null || given.equals(onlyName)) {
            given = own.user() != null ? null : own.password() != null ? onlyName : given;
        }
        return profile.withCredentials(complete(given, own));
    }

    private static @Nullable Credentials complete(@Nullable Credentials given, JdbcUrl url) {
        String user = url.user();
        String password = url.password();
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
