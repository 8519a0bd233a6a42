package dev.exclusivepool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.internal.engine.LogCapture;
import dev.exclusivepool.internal.engine.runtime.Secrets;
import java.io.IOException;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PoolSettingsTest {
    @ParameterizedTest
    @CsvSource({
        "-1, 9, 10000, 5, 9, 10000, 'minimum-pool-size -1 is not positive, so 5'",
        "2, -1, 10000, 2, 5, 10000, 'maximum-pool-size -1 is not positive, so 5'",
        "7, 3, 10000, 7, 7, 10000, 'maximum-pool-size 3 is below minimum-pool-size, so 7'",
        "1, 3, 9999, 1, 3, 600000, 'idle-timeout 9999ms is below 10000ms, so 600000ms'"
    })
    void valuesOutOfRangeAreCorrectedWithAWarning(
            int min, int max, long idle, int usedMin, int usedMax, long usedIdle, String warning) {
        try (LogCapture log = new LogCapture()) {
            PoolSettings settings = PoolSettings.builder()
                    .minimumPoolSize(min)
                    .maximumPoolSize(max)
                    .idleTimeout(Duration.ofMillis(idle))
                    .build();
            assertThat(settings.sizes().minimum()).isEqualTo(usedMin);
            assertThat(settings.sizes().maximum()).isEqualTo(usedMax);
            assertThat(settings.timeouts().idle()).hasMillis(usedIdle);
            assertThat(log.text()).contains(warning);
        }
    }

    @Test
    void otherBadValuesNameTheirKey() {
        assertThatThrownBy(() -> PoolSettings.builder().count(0)).hasMessageContaining("count");
        assertThatThrownBy(
                        () -> PoolSettings.builder().count(2).maximumPoolSize(3).build())
                .hasMessageContaining("maximum-pool-size");
        assertThatThrownBy(() -> PoolSettings.builder().user("a", "x").user(" a", "y"))
                .hasMessageContaining("two entries");
        assertThatThrownBy(() -> Caps.of(0, 1)).hasMessageContaining("max-pool-size-per-worker");
        assertThatThrownBy(() -> Route.user("a\nFORGED")).hasMessageNotContaining("FORGED");
        assertThatThrownBy(() -> Route.user("a".repeat(257))).hasMessageContaining("256");
    }

    @Test
    void namesAreTakenAsPeopleTypeThem() {
        assertThat(PoolSettings.builder()
                        .nodes(" DB1:5432, db2:5432,", "db1:5432")
                        .build()
                        .nodes()
                        .listed())
                .containsExactly("db1:5432", "db2:5432");
        assertThat(Caps.of(8, 3).withNodeCap("DB1", 2).forNode("db1:5432")).isEqualTo(2);
    }

    @Test
    void noTextHoldsAPassword() {
        PoolSettings settings = PoolSettings.builder()
                .defaultUser("app", "hunter2")
                .user("bob", "hunter2")
                .build();
        assertThat(settings + " " + settings.users().listed() + settings.users().defaultUser())
                .doesNotContain("hunter2");
        Throwable scrubbed = Secrets.scrub(
                new SQLException("no", "28P01", new IOException("sent hunter2")), List.of("hunter", "hunter2"));
        assertThat(scrubbed).hasRootCauseMessage("java.io.IOException: sent ***");
        assertThat(((SQLException) scrubbed).getSQLState()).isEqualTo("28P01");
    }

    @Test
    void aDurationThatIsTooLongIsRefusedByItsKey() {
        Map<String, BiConsumer<PoolSettings.Builder, Duration>> setters = Map.of(
                "idle-timeout",
                PoolSettings.Builder::idleTimeout,
                "connection-timeout",
                PoolSettings.Builder::connectionTimeout,
                "login-timeout",
                PoolSettings.Builder::loginTimeout,
                "validation-timeout",
                PoolSettings.Builder::validationTimeout,
                "keep-alive",
                PoolSettings.Builder::keepAlive,
                "max-lifetime",
                PoolSettings.Builder::maxLifetime,
                "leak-threshold",
                PoolSettings.Builder::leakThreshold,
                "credentials-refresh",
                PoolSettings.Builder::credentialsRefresh);
        setters.forEach((key, setter) -> assertThatThrownBy(
                        () -> setter.accept(PoolSettings.builder(), Duration.ofDays(999_999)))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContainingAll(key + " must be at most", "999999d"));
        assertThatThrownBy(() -> PoolSettings.builder().loginTimeout(Duration.ofDays(25)))
                .hasMessageContaining("at most 24 days");
    }
}
