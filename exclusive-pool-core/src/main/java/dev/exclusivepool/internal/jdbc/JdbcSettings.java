package dev.exclusivepool.internal.jdbc;

import dev.exclusivepool.internal.jdbc.session.SessionSetup;
import dev.exclusivepool.internal.jdbc.tenant.SharedLogin;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What the DataSource's builder collected. */
public record JdbcSettings(
        String url,
        @Nullable String driverClassName,
        Map<String, String> properties,
        SessionSetup setup,
        Map<String, String> userUrls,
        Map<String, String> userScripts,
        SharedLogin sharedLogin,
        boolean replicas,
        Duration maxLag,
        boolean readYourWrites,
        boolean readAllWrites,
        List<String> sharedObjects,
        boolean holdsUntilClose) {
    /** Nearly every part can hold a secret. */
    @Override
    public String toString() {
        return "JdbcSettings";
    }
}
