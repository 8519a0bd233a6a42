package dev.exclusivepool.boot.actuate;

import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The settings of the meters.
 *
 * @param maxUserTags How many users may have a tag of their own at one time. The rest are summed under "(other)".
 */
@ConfigurationProperties(prefix = "management.metrics.exclusive-pool", ignoreUnknownFields = false)
record ExclusivePoolMetricsProperties(@DefaultValue("100") int maxUserTags) {
    ExclusivePoolMetricsProperties {
        if (maxUserTags < 0) {
            throw new IllegalArgumentException(
                    "management.metrics.exclusive-pool.max-user-tags must be 0 or more, but is " + maxUserTags);
        }
    }
}
