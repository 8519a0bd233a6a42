package dev.exclusivepool.boot.tenant;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Route;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import io.micrometer.core.instrument.MeterRegistry;
import java.net.http.HttpResponse.BodyHandlers;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;

class ManyNamesTest {
    private static final int CONNECTIONS = 2;
    private static final int USER_TAGS = 100;
    /** The connection time of the 20 costliest users, who may have gone. */
    private static final String COSTLIEST = "\"connectionMillis\":\\{[^,}]*(,[^,}]*){0,19}}";

    @Test
    void metersAndEndpointsDoNotGrowWithTheNamesThatHaveGone() throws Exception {
        try (ConfigurableApplicationContext app = Apps.web(Actuator.class)
                .properties(
                        "exclusive.pool.url=jdbc:h2:mem:",
                        "exclusive.pool.count=" + CONNECTIONS,
                        "exclusive.pool.shared-login.setting=tenant",
                        "management.endpoints.web.exposure.include=exclusivepool,realtimepool")
                .run()) {
            ExclusiveDataSource dataSource = app.getBean(ExclusiveDataSource.class);
            MeterRegistry meters = app.getBean(MeterRegistry.class);

            serve(dataSource, 10_000);

            // Which gauges exist depends on when they were last refreshed. Each has the tagged users and "(other)".
            assertThat(seriesByMeter(meters).values())
                    .isNotEmpty()
                    .allSatisfy(series -> assertThat(series).isLessThanOrEqualTo(USER_TAGS + 1));
            for (String endpoint : List.of("exclusivepool", "realtimepool")) {
                var answer = Apps.HTTP.send(
                        Apps.request(app, "/actuator/" + endpoint).build(), BodyHandlers.ofString());
                assertThat(answer.statusCode()).isEqualTo(200);
                assertThat(Pattern.compile("tenant-\\d+")
                                .matcher(answer.body().replaceAll(COSTLIEST, ""))
                                .results()
                                .map(MatchResult::group)
                                .distinct())
                        .hasSizeLessThanOrEqualTo(CONNECTIONS);
            }
        }
    }

    /** As tasks, so that most of them wait, which is what is timed for each user. */
    private static void serve(ExclusiveDataSource dataSource, int tenants) {
        IntStream.range(0, tenants)
                .mapToObj(i -> dataSource.pool().submit(Route.user("tenant-" + i), Connection::getAutoCommit))
                .toList()
                .forEach(CompletableFuture::join);
    }

    private static Map<String, Long> seriesByMeter(MeterRegistry meters) {
        return meters.getMeters().stream()
                .filter(meter -> meter.getId().getTag("user") != null)
                .collect(groupingBy(meter -> meter.getId().getName(), counting()));
    }

    @EnableAutoConfiguration(
            excludeName = {
                "org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration",
                "org.springframework.boot.data.jpa.autoconfigure.DataJpaRepositoriesAutoConfiguration",
                "org.springframework.boot.flyway.autoconfigure.FlywayAutoConfiguration",
                "org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration"
            })
    static class Actuator {}
}
