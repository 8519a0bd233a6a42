package dev.exclusivepool.boot.redis;

import dev.exclusivepool.boot.RealtimePoolProperties;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;

/** Reads the switch as the properties do, so that {@code on} and {@code yes} count too. */
final class OnSharing implements Condition {
    static boolean isOn(Environment environment) {
        return Binder.get(environment)
                .bind(RealtimePoolProperties.PREFIX + ".shared.enabled", Boolean.class)
                .orElse(false);
    }

    @Override
    public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
        return isOn(context.getEnvironment());
    }
}
