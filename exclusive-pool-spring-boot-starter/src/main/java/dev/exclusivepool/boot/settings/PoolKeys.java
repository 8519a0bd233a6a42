package dev.exclusivepool.boot.settings;

import static java.util.Objects.requireNonNullElse;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.ExclusivePoolProperties.PoolType;
import dev.exclusivepool.boot.InvalidSettingException;
import java.lang.reflect.RecordComponent;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.core.env.Environment;
import org.springframework.util.ReflectionUtils;

/**
 * One pool's settings, and the prefix that they stand under.
 *
 * @param name the NAME of {@code exclusive.pools.NAME}; null for the default pool
 */
public record PoolKeys(@Nullable String name, String prefix, ExclusivePoolProperties properties) {
    private static final int DOLPHINDB_PORT = 8848;
    private static final String NONE = "none";
    private static final String JDBC_ONLY = "url driver-class-name driver-properties network-timeout hold session-reset"
            + " auto-commit isolation read-only catalog schema shared-login shared-objects tenants replicas transaction-manager";
    private static final ExclusivePoolProperties UNSET =
            new Binder(List.of()).bindOrCreate(ExclusivePoolProperties.PREFIX, ExclusivePoolProperties.class);
    private static final Set<String> INHERITED = Set.of(
            "users",
            "sharedLogin",
            "sharedObjects",
            "userFrom",
            "allowUnrouted",
            "credentialsRefresh",
            "shutdownTimeout");

    /** Reads the settings as they are now, so that a pool that is made again after a refresh gets the new ones. */
    public static PoolKeys ofDefaultPool(Environment environment) {
        return new PoolKeys(null, ExclusivePoolProperties.PREFIX, bind(environment, ExclusivePoolProperties.PREFIX));
    }

    /** What a named pool says nothing about, not even with an empty value, it may inherit from the default pool. */
    public static PoolKeys ofNamedPool(Environment environment, String name) {
        String prefix = NamedPools.prefixOf(name);
        ExclusivePoolProperties own = bind(environment, prefix);
        ExclusivePoolProperties parent = bind(environment, ExclusivePoolProperties.PREFIX);
        Map<String, @Nullable Object> values = new LinkedHashMap<>();
        boolean sameType = typeOf(own) == typeOf(parent);
        Set<String> inherited = new HashSet<>();
        for (RecordComponent part : ExclusivePoolProperties.class.getRecordComponents()) {
            String key = part.getName();
            boolean inherits = INHERITED.contains(key)
                    && (sameType || !key.equals("sharedObjects"))
                    && !SettingKeys.isMentioned(environment, prefix + "." + DataObjectPropertyName.toDashedForm(key));
            Object value = valueOf(part, inherits ? parent : own);
            values.put(key, inherits ? withoutUrls(value, sameType) : value);
            if (inherits) {
                inherited.add(key);
            }
        }
        if (parent.userFrom() != null) {
            values.putIfAbsent("userFrom", NONE);
        }
        // Without a shared login, an entry that only gives a tenant's weight would turn into a login with no password.
        if (inherited.contains("users")
                && parent.sharedLogin().isOn()
                && values.get("sharedLogin") instanceof ExclusivePoolProperties.SharedLogin login
                && !login.isOn()
                && values.get("users") instanceof List<?> users) {
            values.put(
                    "users",
                    users.stream()
                            .filter(user -> namesLogin((ExclusivePoolProperties.User) user))
                            .toList());
        }
        return new PoolKeys(
                name,
                prefix,
                BeanUtils.instantiateClass(
                        BeanUtils.getResolvableConstructor(ExclusivePoolProperties.class),
                        values.values().toArray()));
    }

    /** The default pool's URLs lead to its databases, and its SQL means nothing to a pool of the other type. */
    private static @Nullable Object withoutUrls(@Nullable Object value, boolean sameType) {
        if (value instanceof ExclusivePoolProperties.SharedLogin login) {
            return sameType
                    ? new ExclusivePoolProperties.SharedLogin(login.setting(), login.role(), login.schema(), null)
                    : new ExclusivePoolProperties.SharedLogin(null, null, null, null);
        }
        if (value instanceof List<?> entries) {
            return entries.stream()
                    .map(entry -> !(entry instanceof ExclusivePoolProperties.User user)
                            ? entry
                            : new ExclusivePoolProperties.User(
                                    user.name(),
                                    user.userId(),
                                    user.password(),
                                    null,
                                    sameType ? user.initialScript() : null,
                                    user.weight(),
                                    sameType ? user.statementTimeout() : null))
                    .toList();
        }
        return value;
    }

    private static boolean namesLogin(ExclusivePoolProperties.User user) {
        return user.userId() != null || user.password() != null;
    }

    private static ExclusivePoolProperties bind(Environment environment, String prefix) {
        return SettingValues.bindForUse(environment, prefix, ExclusivePoolProperties.class);
    }

    private static PoolType typeOf(ExclusivePoolProperties properties) {
        return new OnPoolType.Choice(properties.type(), properties.hostName(), properties.url()).typeInForce();
    }

    public boolean isJdbc() {
        return typeOf(properties) == PoolType.JDBC;
    }

    public static boolean declinesUserFrom(ExclusivePoolProperties properties) {
        return NONE.equalsIgnoreCase(properties.userFrom());
    }

    public String key(String shortKey) {
        return prefix + "." + shortKey;
    }

    /** Hands a key's value to a builder unless it is null, and names the key if the builder refuses it. */
    public <T> void set(String shortKey, @Nullable T value, Function<T, Object> setter) {
        InvalidSettingException.apply(key(shortKey), value, setter);
    }

    /** Overrides in {@code settings} whatever the keys that every type of pool has say. */
    public void applyTo(PoolSettings.Builder settings) {
        refuseKeysThatDoNotApply();
        settings.loadBalance(properties.loadBalance()).highAvailability(properties.enableHighAvailability());
        set("name", properties.name() != null ? properties.name() : name, settings::name);
        set("host-name", defaultNode(), settings::defaultNode);
        set("nodes", properties.nodes(), settings::nodes);
        set("high-availability-sites", properties.highAvailabilitySites(), settings::highAvailabilitySites);
        set("credentials-refresh", properties.credentialsRefresh(), settings::credentialsRefresh);
        set("minimum-pool-size", properties.minimumPoolSize(), settings::minimumPoolSize);
        set("maximum-pool-size", properties.maximumPoolSize(), settings::maximumPoolSize);
        set("count", properties.count(), settings::count);
        set("idle-timeout", properties.idleTimeout(), settings::idleTimeout);
        set("connection-timeout", properties.connectionTimeout(), settings::connectionTimeout);
        set("login-timeout", properties.loginTimeout(), settings::loginTimeout);
        set("validation-timeout", properties.validationTimeout(), settings::validationTimeout);
        set("keep-alive", properties.keepAlive(), settings::keepAlive);
        set("max-lifetime", properties.maxLifetime(), settings::maxLifetime);
        set("leak-threshold", properties.leakThreshold(), settings::leakThreshold);
        set("max-waiting", properties.maxWaiting(), settings::maxWaiting);
        set("max-blocked-callers", properties.maxBlockedCallers(), settings::maxBlockedCallers);
        addUsers(settings);
    }

    private void addUsers(PoolSettings.Builder settings) {
        List<ExclusivePoolProperties.User> users = properties.users();
        for (int i = 0; i < users.size(); i++) {
            ExclusivePoolProperties.User user = users.get(i);
            String entry = "users[" + i + "]";
            if (user.name().isBlank()) {
                throw new InvalidSettingException(
                        key(entry) + ".name is missing.",
                        "Give each user a name. A list in the environment or a profile replaces the whole list, so to"
                                + " set only a password there, write password: ${SOME_VARIABLE} in the file.");
            }
            boolean onSharedLogin = properties.sharedLogin().isOn() && !namesLogin(user);
            Credentials own = new Credentials(
                    requireNonNullElse(user.userId(), user.name().strip()), requireNonNullElse(user.password(), ""));
            UserProfile profile = InvalidSettingException.naming(
                    key(entry + ".weight"),
                    () -> UserProfile.DEFAULTS
                            .withCredentials(onSharedLogin ? null : own)
                            .withWeight(user.weight()));
            UserProfile timed = InvalidSettingException.naming(
                    key(entry + ".statement-timeout"), () -> profile.withStatementTimeout(user.statementTimeout()));
            set(entry + ".name", user.name(), userName -> settings.user(userName, timed));
        }
    }

    private @Nullable String defaultNode() {
        String host = properties.hostName();
        Integer port = properties.port();
        boolean dolphinDb = !isJdbc();
        if (port != null && (port < 1 || port > 65_535)) {
            throw new InvalidSettingException(key("port") + " is " + port + ".", "Set it to a number from 1 to 65535.");
        }
        if (host == null) {
            if (port != null && !dolphinDb) {
                throw new InvalidSettingException(
                        key("port") + " is set without " + key("host-name") + ".",
                        "Set host-name too, or put the port in the URL.");
            }
            return port == null ? null : "localhost:" + port;
        }
        if (host.matches("(\\[.*]|[^:]*):[^:]*")) {
            if (port != null) {
                throw new InvalidSettingException(
                        key("host-name") + " has a port, and " + key("port") + " is set too.",
                        "Remove one of the two.");
            }
            return host;
        }
        String bracketed = host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host;
        return port != null ? bracketed + ":" + port : dolphinDb ? bracketed + ":" + DOLPHINDB_PORT : bracketed;
    }

    private void refuseKeysThatDoNotApply() {
        if (name == null) {
            refuse("transaction-manager", "named pools", "Remove it. The default pool has Boot's transaction manager.");
        } else {
            refuse(
                    "shared-caches tenants",
                    "the default pool",
                    "Move it under " + ExclusivePoolProperties.PREFIX + ".");
        }
        if (isJdbc()) {
            refuse(
                    "compress use-ssl ssl-bundle use-python",
                    "DolphinDB, and this pool is JDBC",
                    "Remove it. A JDBC driver takes such options in the URL or in driver-properties.");
            return;
        }
        String jdbc = "JDBC, and this pool is DolphinDB";
        String fix = "Remove it, or set " + key("type") + "=jdbc.";
        refuse(JDBC_ONLY, jdbc, fix);
        for (ExclusivePoolProperties.User user : properties.users()) {
            if (user.url() != null || user.statementTimeout() != null) {
                String key = key(user.url() != null ? "users[].url" : "users[].statement-timeout");
                throw new InvalidSettingException(key + " is only for " + jdbc + ".", fix);
            }
        }
    }

    /** Throws if any of the keys differs from its default. */
    private void refuse(String keys, String onlyFor, String fix) {
        for (RecordComponent part : ExclusivePoolProperties.class.getRecordComponents()) {
            String key = DataObjectPropertyName.toDashedForm(part.getName());
            if (List.of(keys.split(" ", -1)).contains(key)
                    && !Objects.equals(valueOf(part, properties), valueOf(part, UNSET))) {
                throw new InvalidSettingException(key(key) + " is only for " + onlyFor + ".", fix);
            }
        }
    }

    private static @Nullable Object valueOf(RecordComponent part, ExclusivePoolProperties properties) {
        return ReflectionUtils.invokeMethod(part.getAccessor(), properties);
    }
}
