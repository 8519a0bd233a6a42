package dev.exclusivepool.internal.engine.user;

import static java.util.Objects.requireNonNull;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.CredentialsProvider;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.Profile;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Puts a user's {@link Profile} together. It calls the connector, so never under the lock. */
public final class Profiles {
    /** The key of the default user. On a shared login, a tenant of the same name is someone else. */
    public static final Object DEFAULT = new Object();

    private static final Credentials ANONYMOUS = new Credentials("", "");

    /** Whose connections fill the minimum, in order of preference. */
    public final List<Object> fillers;

    private final Pool pool;
    private final PoolSettings.Users users;
    private final Map<Object, Profile> configured = new HashMap<>();

    public Profiles(Pool pool) {
        this.pool = pool;
        this.users = pool.settings.users();
        List<Object> listed = users.listed().keySet().stream().map(this::keyOf).toList();
        for (Object key : listed) {
            configured.put(key, merge(key, UserProfile.DEFAULTS));
        }
        configured.put(DEFAULT, merge(DEFAULT, UserProfile.DEFAULTS));
        boolean othersInstead = !users.sharedLogin() && (!listed.isEmpty() || users.directory() != null);
        this.fillers = users.defaultUser() == null && othersInstead ? listed : List.of(DEFAULT);
    }

    public Object keyOf(String name) {
        return !users.sharedLogin() && name.equals(pool.defaultUser) ? DEFAULT : name;
    }

    public String nameOf(Object key) {
        return key instanceof String name ? name : pool.defaultUser;
    }

    /** The nodes that listed users have to themselves. */
    public List<String> homes() {
        return users.listed().keySet().stream()
                .map(name -> requireNonNull(configured.get(keyOf(name))).home())
                .filter(Objects::nonNull)
                .distinct()
                .toList();
    }

    /** What the settings alone say of a listed user or the default user. */
    @Nullable
    public Profile configured(Object key) {
        return configured.get(key);
    }

    /** A provider may rotate the default user's password. A directory lists the others, and may need the pool for that. */
    public boolean asksDirectory(Object key) {
        UserDirectory directory = users.directory();
        return directory != null
                && (key instanceof String
                        || (key == DEFAULT
                                && (directory instanceof CredentialsProvider
                                        || (users.defaultUser() == null && !users.sharedLogin()))));
    }

    /**
     * Returns null for no such user.
     *
     * @param found what the directory said, if it was asked
     * @throws IllegalArgumentException if the user's node or URL is wrong
     */
    @Nullable
    Profile of(Object key, @Nullable UserProfile found) {
        if (found != null) {
            return merge(key, found);
        }
        Profile listed = configured.get(key);
        boolean everyNameIsAUser =
                users.sharedLogin() && (users.directory() == null || users.directory() instanceof CredentialsProvider);
        return listed == null && everyNameIsAUser ? merge(key, UserProfile.DEFAULTS) : listed;
    }

    /** For a caller who brings a password. The directory is not asked: with its URL, a driver might ignore the password. */
    Profile withPassword(String name, Credentials given) {
        return merge(keyOf(name), UserProfile.of(given), true);
    }

    private Profile merge(Object key, UserProfile found) {
        // A provider's answer for the shared login's own name is that login, which no tenant may have as their own.
        boolean namesake = key != DEFAULT && nameOf(key).equals(pool.defaultUser);
        return merge(key, namesake ? found.withCredentials(null) : found, false);
    }

    private Profile merge(Object key, UserProfile found, boolean given) {
        String name = nameOf(key);
        boolean isDefault = key == DEFAULT;
        UserProfile listed = isDefault && users.sharedLogin()
                ? UserProfile.DEFAULTS
                : users.listed().getOrDefault(name, UserProfile.DEFAULTS);
        Credentials credentials = either(found.credentials(), listed.credentials());
        boolean shared = users.sharedLogin() && !given && (isDefault || credentials == null);
        if (credentials == null && isDefault) {
            credentials = Objects.requireNonNullElse(users.defaultUser(), ANONYMOUS);
        } else if (credentials == null && !shared) {
            credentials = new Credentials(name, "");
        }
        String url = either(found.url(), listed.url());
        if (url == null && !(shared && isDefault)) {
            url = shared ? pool.connector.urlOfTenant(name) : pool.connector.urlOfUser(name);
        }
        Integer weight = either(found.weight(), listed.weight());
        return new Profile(
                credentials,
                new Profile.Login(shared, url),
                home(url, either(found.node(), listed.node())),
                either(found.cap(), listed.cap()),
                weight == null ? 1 : weight,
                either(found.statementTimeout(), listed.statementTimeout()));
    }

    private @Nullable String home(@Nullable String url, @Nullable String node) {
        String reached = url == null ? null : pool.connector.nodeOfUrl(url);
        return reached != null || node == null ? reached : pool.connector.canonicalNode(node);
    }

    private static <T> @Nullable T either(@Nullable T first, @Nullable T second) {
        return first != null ? first : second;
    }
}
