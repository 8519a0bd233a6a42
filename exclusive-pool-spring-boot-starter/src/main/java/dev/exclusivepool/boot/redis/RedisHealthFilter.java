package dev.exclusivepool.boot.redis;

import org.jspecify.annotations.Nullable;
import org.springframework.boot.autoconfigure.AutoConfigurationImportFilter;
import org.springframework.boot.autoconfigure.AutoConfigurationMetadata;
import org.springframework.context.EnvironmentAware;
import org.springframework.core.env.Environment;

/**
 * With sharing on, leaves out Boot's Redis health check unless the application asks for it. In an outage it would have a
 * load balancer drop all instances at once, while they are still serving.
 */
final class RedisHealthFilter implements AutoConfigurationImportFilter, EnvironmentAware {
    private static final String REDIS_HEALTH = "org.springframework.boot.data.redis.autoconfigure.health.";

    private boolean leaveOut;

    @Override
    public void setEnvironment(Environment environment) {
        leaveOut = OnSharing.isOn(environment) && !environment.containsProperty("management.health.redis.enabled");
    }

    @Override
    public boolean[] match(@Nullable String[] candidates, AutoConfigurationMetadata metadata) {
        boolean[] kept = new boolean[candidates.length];
        for (int i = 0; i < kept.length; i++) {
            String candidate = candidates[i];
            kept[i] = !(leaveOut && candidate != null && candidate.startsWith(REDIS_HEALTH));
        }
        return kept;
    }
}
