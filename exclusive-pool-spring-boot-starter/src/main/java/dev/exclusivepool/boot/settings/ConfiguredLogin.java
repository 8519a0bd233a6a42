package dev.exclusivepool.boot.settings;

import static java.util.Objects.requireNonNullElse;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import org.jspecify.annotations.Nullable;

/** The default user's login as far as it is set. */
public record ConfiguredLogin(
        @Nullable String userId, @Nullable String password) {
    public static final ConfiguredLogin NONE = new ConfiguredLogin(null, null);

    public static ConfiguredLogin of(ExclusivePoolProperties properties) {
        return new ConfiguredLogin(properties.userId(), properties.password());
    }

    /** A password is inherited only by the user that it belongs to. */
    public ConfiguredLogin orInherit(ConfiguredLogin parent) {
        boolean sameUser = userId == null || userId.equals(parent.userId);
        return sameUser ? new ConfiguredLogin(parent.userId, password != null ? password : parent.password) : this;
    }

    @Nullable
    public Credentials credentials() {
        return equals(NONE) ? null : new Credentials(requireNonNullElse(userId, ""), requireNonNullElse(password, ""));
    }

    @Override
    public String toString() {
        return "ConfiguredLogin[userId=" + userId + "]";
    }
}
