package dev.exclusivepool;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What is particular to one user. Every part is optional: start from {@link #DEFAULTS} or {@link #of}.
 *
 * @param credentials the user's own login; without one, the user is on the pool's shared login
 * @param node the only node that the user can reach
 * @param url replaces the pool's URL
 * @param cap replaces the limiter's cap per user, on every node, unless the limiter has one for this very name; on a
 *     node that several pools use, the lowest counts
 * @param weight the user's share of a full limit, relative to others who are waiting; 1 by default
 * @param statementTimeout the longest that one of the user's JDBC statements may run, rounded up to whole seconds
 */
public record UserProfile(
        @Nullable Credentials credentials,
        @Nullable String node,
        @Nullable String url,
        @Nullable Integer cap,
        @Nullable Integer weight,
        @Nullable Duration statementTimeout) {
    /** A user with nothing of their own. */
    public static final UserProfile DEFAULTS = new UserProfile(null, null, null, null, null, null);

    public UserProfile {
        node = node == null || node.isBlank() ? null : Names.node(node);
        url = url == null || url.isBlank() ? null : url.strip();
        if (cap != null && cap < 1) {
            throw new IllegalArgumentException("A user's cap must be at least 1, but is " + cap);
        }
        if (weight != null && weight < 1) {
            throw new IllegalArgumentException("A user's weight must be at least 1, but is " + weight);
        }
        if (statementTimeout != null && (statementTimeout.isNegative() || statementTimeout.isZero())) {
            throw new IllegalArgumentException(
                    "A user's statement-timeout must be positive, but is " + statementTimeout);
        }
    }

    /** A profile without a statement timeout. */
    public UserProfile(
            @Nullable Credentials credentials,
            @Nullable String node,
            @Nullable String url,
            @Nullable Integer cap,
            @Nullable Integer weight) {
        this(credentials, node, url, cap, weight, null);
    }

    public static UserProfile of(Credentials credentials) {
        return DEFAULTS.withCredentials(credentials);
    }

    public UserProfile withCredentials(@Nullable Credentials credentials) {
        return new UserProfile(credentials, node, url, cap, weight, statementTimeout);
    }

    public UserProfile withNode(@Nullable String node) {
        return new UserProfile(credentials, node, url, cap, weight, statementTimeout);
    }

    public UserProfile withUrl(@Nullable String url) {
        return new UserProfile(credentials, node, url, cap, weight, statementTimeout);
    }

    public UserProfile withCap(@Nullable Integer cap) {
        return new UserProfile(credentials, node, url, cap, weight, statementTimeout);
    }

    public UserProfile withWeight(@Nullable Integer weight) {
        return new UserProfile(credentials, node, url, cap, weight, statementTimeout);
    }

    public UserProfile withStatementTimeout(@Nullable Duration statementTimeout) {
        return new UserProfile(credentials, node, url, cap, weight, statementTimeout);
    }

    /** Leaves out the URL, which can hold a secret. */
    @Override
    public String toString() {
        return "UserProfile[credentials=" + credentials + ", node=" + node + ", cap=" + cap + ", weight=" + weight
                + "]";
    }
}
