package dev.exclusivepool.boot;

import dev.exclusivepool.boot.ExclusivePoolProperties.PoolType;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.autoconfigure.condition.ConditionOutcome;
import org.springframework.boot.autoconfigure.condition.SpringBootCondition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.core.type.AnnotatedTypeMetadata;
import org.springframework.util.ClassUtils;

/** Matches when the pool is enabled and of one type, whether that is given or inferred. */
abstract class OnPoolType extends SpringBootCondition {
    private final @Nullable PoolType wanted;

    private OnPoolType(@Nullable PoolType wanted) {
        this.wanted = wanted;
    }

    static PoolType typeOf(ExclusivePoolProperties properties) {
        return new Choice(properties.type(), properties.hostName(), properties.url()).typeInForce();
    }

    @Override
    public ConditionOutcome getMatchOutcome(ConditionContext context, AnnotatedTypeMetadata metadata) {
        // The switch alone comes first: turning the pool off must work whatever else is wrong with its settings.
        if (!SettingValues.bind(context.getEnvironment(), ExclusivePoolProperties.PREFIX, Switch.class)
                .isOn()) {
            return ConditionOutcome.noMatch("exclusive.pool.enabled is false");
        }
        Choice choice = SettingValues.bind(context.getEnvironment(), ExclusivePoolProperties.PREFIX, Choice.class);
        PoolType type = choice.typeInForce();
        if (type == PoolType.DOLPHINDB && !ClassUtils.isPresent("com.xxdb.DBConnection", context.getClassLoader())) {
            // A misspelt url is the likelier fault.
            new SettingKeys(ExclusivePoolProperties.PREFIX, ExclusivePoolProperties.class)
                    .refuseUnknown(context.getEnvironment());
            throw new InvalidSettingException(
                    (choice.type() == null
                                    ? "exclusive.pool.host-name is set without exclusive.pool.url, which means DolphinDB"
                                    : "exclusive.pool.type is dolphindb")
                            + ", but the DolphinDB client is not on the class path.",
                    "Add the dependency com.dolphindb:dolphindb-javaapi, or set exclusive.pool.type=jdbc.");
        }
        return new ConditionOutcome(wanted == null || wanted == type, "the pool's type is " + type);
    }

    record Switch(@Nullable Boolean enabled) {
        boolean isOn() {
            return enabled == null || enabled;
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

    static final class Any extends OnPoolType {
        Any() {
            super(null);
        }
    }

    static final class Jdbc extends OnPoolType {
        Jdbc() {
            super(PoolType.JDBC);
        }
    }

    static final class DolphinDb extends OnPoolType {
        DolphinDb() {
            super(PoolType.DOLPHINDB);
        }
    }
}
