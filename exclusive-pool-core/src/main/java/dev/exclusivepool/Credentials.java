package dev.exclusivepool;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What the server is given at login. Either part may be empty. */
public record Credentials(String userId, String password) {
    public Credentials {
        Objects.requireNonNull(userId, "userId");
        Objects.requireNonNull(password, "password");
    }

    /** Takes the same time wherever two passwords differ, since it decides who gets a pooled connection. */
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Credentials that
                && userId.equals(that.userId)
                && MessageDigest.isEqual(password.getBytes(UTF_8), that.password.getBytes(UTF_8))
                // Encoding maps every unpaired surrogate to '?', so equal bytes are not yet equal text.
                && password.equals(that.password);
    }

    @Override
    public int hashCode() {
        return userId.hashCode();
    }

    @Override
    public String toString() {
        return "Credentials[userId=" + userId + "]";
    }
}
