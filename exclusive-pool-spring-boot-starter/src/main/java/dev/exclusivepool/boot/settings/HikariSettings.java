package dev.exclusivepool.boot.settings;

import static java.util.Objects.requireNonNullElse;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.ExclusivePoolProperties.Isolation;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.boot.context.properties.source.ConfigurationProperty;
import org.springframework.core.env.Environment;

/**
 * The {@code spring.datasource.hikari.*} keys that have a counterpart. They apply first, so that ours override them.
 *
 * @param poolName read by the meters, for the tag of {@code hikaricp.*}
 */
public record HikariSettings(
        @Nullable String poolName,
        @Nullable String jdbcUrl,
        @Nullable String username,
        @Nullable String password,
        @Nullable String driverClassName,
        @Nullable Integer minimumIdle,
        @Nullable Integer maximumPoolSize,
        @Nullable Duration idleTimeout,
        @Nullable Duration connectionTimeout,
        @Nullable Duration validationTimeout,
        @Nullable Duration keepaliveTime,
        @Nullable Duration maxLifetime,
        @Nullable Duration leakDetectionThreshold,
        @Nullable String connectionInitSql,
        @Nullable Boolean autoCommit,
        @Nullable String transactionIsolation,
        @Nullable Boolean readOnly,
        @Nullable String catalog,
        @Nullable String schema,
        @DefaultValue Map<String, String> dataSourceProperties) {

    public static final String PREFIX = "spring.datasource.hikari";

    /** What HikariCP makes of a connection timeout of 0. It stands in for an idle timeout of 0 too. */
    private static final Duration FOREVER = Duration.ofMillis(Integer.MAX_VALUE);

    private static final int SQL_SERVER_SNAPSHOT = 4096;

    /** The starts of keys that decide where a session goes, who it is or when it is given up, and what to do. */
    private static final Map<String, String> REFUSED = Map.of(
            "datasource", "Set spring.datasource.url, with the driver's options in exclusive.pool.driver-properties",
            "credentials", "Declare a dev.exclusivepool.CredentialsProvider bean",
            "exceptionoverride", "Check that the pool's own handling of broken connections suits your driver");

    public static HikariSettings of(Environment environment) {
        return SettingValues.bindForUse(environment, PREFIX, HikariSettings.class);
    }

    /** Stops at a key that it would be unsafe to ignore, and logs the others without a counterpart. */
    public static void checkOtherKeys(Environment environment) {
        List<String> ignored = new ArrayList<>();
        for (ConfigurationProperty property : new SettingKeys(PREFIX, HikariSettings.class).unknown(environment)) {
            REFUSED.forEach((start, instead) -> {
                if (SettingKeys.letters(property.getName()).startsWith(SettingKeys.letters(PREFIX) + start)) {
                    throw new InvalidSettingException(
                            property.getName() + " has no counterpart in Exclusive Pool, and ignoring it would change"
                                    + " sessions or security (" + property.getOrigin() + ").",
                            instead + ", and remove the key. To stay with HikariCP, set exclusive.pool.enabled=false.");
                }
            });
            ignored.add(property.getName().toString());
        }
        if (!ignored.isEmpty()) {
            LoggerFactory.getLogger(HikariSettings.class)
                    .warn("These settings have no counterpart in Exclusive Pool and are ignored: {}", ignored);
        }
    }

    public void applyTo(PoolSettings.Builder settings, ExclusivePoolProperties own) {
        if (own.count() == null) {
            set("maximum-pool-size", maximumPoolSize, settings::maximumPoolSize);
            Integer maximum = own.maximumPoolSize() != null ? own.maximumPoolSize() : maximumPoolSize;
            // HikariCP lowers a minimum to the maximum where we would raise the maximum.
            set(
                    "minimum-idle",
                    minimumIdle,
                    minimum -> settings.minimumPoolSize(
                            Math.max(0, Math.min(minimum, requireNonNullElse(maximum, minimum)))));
        }
        set("idle-timeout", zeroAsForever(idleTimeout), settings::idleTimeout);
        set("connection-timeout", zeroAsForever(connectionTimeout), settings::connectionTimeout);
        set("validation-timeout", validationTimeout, settings::validationTimeout);
        set("keepalive-time", keepaliveTime, settings::keepAlive);
        set("max-lifetime", maxLifetime, settings::maxLifetime);
        set("leak-detection-threshold", leakDetectionThreshold, settings::leakThreshold);
    }

    public void applyTo(ExclusiveDataSource.Builder dataSource) {
        set("connection-init-sql", connectionInitSql, dataSource::initialScript);
        set("auto-commit", autoCommit, dataSource::autoCommit);
        set("transaction-isolation", transactionIsolation, name -> dataSource.isolation(level(name)));
        set("read-only", readOnly, dataSource::readOnly);
        set("catalog", catalog, dataSource::catalog);
        set("schema", schema, dataSource::schema);
    }

    private static int level(String name) {
        String letters = SettingKeys.letters(name).replaceFirst("^transaction", "");
        if (letters.matches("\\d{1,9}")) {
            return Integer.parseInt(letters);
        }
        if (letters.equals("sqlserversnapshotisolationlevel")) {
            return SQL_SERVER_SNAPSHOT;
        }
        return Arrays.stream(Isolation.values())
                .filter(isolation -> SettingKeys.letters(isolation).equals(letters))
                .findFirst()
                .orElseThrow(
                        () -> new IllegalArgumentException("It must be a level such as TRANSACTION_READ_COMMITTED"))
                .level;
    }

    private static @Nullable Duration zeroAsForever(@Nullable Duration timeout) {
        return Duration.ZERO.equals(timeout) ? FOREVER : timeout;
    }

    private static <T> void set(String key, @Nullable T value, Function<T, Object> setter) {
        InvalidSettingException.apply(PREFIX + "." + key, value, setter);
    }

    @Override
    public String toString() {
        return "HikariSettings[username=" + username + "]";
    }
}
