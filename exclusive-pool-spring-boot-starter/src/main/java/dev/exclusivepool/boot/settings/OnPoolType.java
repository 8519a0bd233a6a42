package dev.exclusivepool.boot.settings;

import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.ExclusivePoolProperties.PoolType;
import dev.exclusivepool.boot.InvalidSettingException;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.autoconfigure.condition.ConditionOutcome;
import org.springframework.boot.autoconfigure.condition.SpringBootCondition;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;
import org.springframework.util.ClassUtils;

/** Matches when the pool is enabled and of one type, whether that is given or inferred. */
public abstract class OnPoolType extends SpringBootCondition {
    private final @Nullable PoolType wanted;

    private OnPoolType(@Nullable PoolType wanted) {
        this.wanted = wanted;
    }

    @Override
    public ConditionOutcome getMatchOutcome(ConditionContext context, AnnotatedTypeMetadata metadata) {
        // The switch alone comes first: turning the pool off must work whatever else is wrong with its settings.
        if (!isEnabled(context.getEnvironment(), ExclusivePoolProperties.PREFIX)) {
            SettingValues.bind(context.getEnvironment(), ExclusivePoolProperties.PREFIX, Tenancy.class)
                    .refuse();
            return ConditionOutcome.noMatch("exclusive.pool.enabled is false");
        }
        PoolType type = typeOf(context.getEnvironment(), ExclusivePoolProperties.PREFIX, context.getClassLoader());
        return new ConditionOutcome(wanted == null || wanted == type, "the pool's type is " + type);
    }

    public static boolean isEnabled(Environment environment, String prefix) {
        return SettingValues.bind(environment, prefix, Switch.class).enabled();
    }

    /** Throws an InvalidSettingException if it is DolphinDB, and the client is missing. */
    public static PoolType typeOf(Environment environment, String prefix, @Nullable ClassLoader loader) {
        Choice choice = SettingValues.bind(environment, prefix, Choice.class);
        PoolType type = choice.typeInForce();
        if (type == PoolType.DOLPHINDB && !ClassUtils.isPresent("com.xxdb.DBConnection", loader)) {
            // A misspelt url is the likelier fault.
            new SettingKeys(prefix, ExclusivePoolProperties.class).refuseUnknown(environment);
            throw new InvalidSettingException(
                    (choice.type() == null
                                    ? prefix + ".host-name is set without " + prefix + ".url, which means DolphinDB"
                                    : prefix + ".type is dolphindb")
                            + ", but the DolphinDB client is not on the class path.",
                    "Add the dependency com.dolphindb:dolphindb-javaapi, or set " + prefix + ".type=jdbc.");
        }
        return type;
    }

    public record Switch(@DefaultValue("true") boolean enabled) {}

    /** The keys that keep users apart with no code, so that nothing else would show that they have stopped working. */
    public record Tenancy(
            @DefaultValue ExclusivePoolProperties.SharedLogin sharedLogin,
            @DefaultValue("none") String userFrom) {
        void refuse() {
            if (sharedLogin.isOn() || !userFrom.equalsIgnoreCase("none")) {
                String key = ExclusivePoolProperties.PREFIX + (sharedLogin.isOn() ? ".shared-login" : ".user-from");
                throw new InvalidSettingException(
                        "exclusive.pool.enabled is false while " + key
                                + " is set, so every user's work would run on the plain login.",
                        "Enable the pool, or remove " + key + ". An empty value unsets a key.");
            }
        }
    }

    /** Only the keys that decide. The others are bound after the check for misspelt ones, whose report is clearer. */
    record Choice(
            @Nullable PoolType type,
            @Nullable String hostName,
            @Nullable String url) {
        PoolType typeInForce() {
            return type != null ? type : hostName != null && url == null ? PoolType.DOLPHINDB : PoolType.JDBC;
        }
    }

    public static final class Any extends OnPoolType {
        Any() {
            super(null);
        }
    }

    public static final class Jdbc extends OnPoolType {
        Jdbc() {
            super(PoolType.JDBC);
        }
    }

    public static final class DolphinDb extends OnPoolType {
        DolphinDb() {
            super(PoolType.DOLPHINDB);
        }
    }
}
