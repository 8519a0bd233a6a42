package dev.exclusivepool.boot.actuate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.dolphindb.ExclusiveDBConnectionPool;
import dev.exclusivepool.dolphindb.StandInNode;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.context.annotation.ImportCandidates;
import org.springframework.boot.health.actuate.endpoint.HealthEndpoint;
import org.springframework.boot.health.contributor.Status;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.util.ClassUtils;

/** The endpoints and health over the auto-configured DolphinDB pool. */
class DolphinDbTest {
    private static final Class<?>[] CONFIGURATIONS =
            ImportCandidates.load(AutoConfiguration.class, null).getCandidates().stream()
                    .filter(name -> name.startsWith("dev.exclusivepool.")
                            || name.matches(".*\\.Health(Endpoint|ContributorRegistry)AutoConfiguration"))
                    .map(name -> ClassUtils.resolveClassName(name, null))
                    .toArray(Class<?>[]::new);

    @AutoClose
    private StandInNode node;

    private ApplicationContextRunner application;

    @BeforeEach
    void startNode() {
        node = StandInNode.start();
        application = new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(CONFIGURATIONS))
                .withPropertyValues(
                        "management.endpoints.web.exposure.include=*",
                        "exclusive.pool.host-name=" + StandInNode.HOST,
                        "exclusive.pool.port=" + node.port(),
                        "exclusive.pool.user-id=" + StandInNode.USER,
                        "exclusive.pool.password=" + StandInNode.PASSWORD,
                        "exclusive.pool.minimum-pool-size=2",
                        "realtime.pool.max-pool-size-per-worker=2");
    }

    @Test
    void theEndpointsShowThePoolOnceAndChangeItsCap() {
        application.run(context -> {
            var job = context.getBean(ExclusiveDBConnectionPool.class).pool().submit(c -> c.run("sleep(600000)"));
            await().until(() -> node.runningJobs() == 1);

            var pools = context.getBean(ExclusivePoolEndpoint.class)
                    .read(null, null, null, null)
                    .pools();
            RealtimePoolEndpoint caps = context.getBean(RealtimePoolEndpoint.class);
            var nodes = caps.read(null, null, null, null).nodes();
            node.finishJobs();
            job.handle((result, failure) -> true).join();

            assertThat(pools).containsOnlyKeys("default");
            assertThat(pools.get("default")).extracting("active", "idle").containsExactly(1, 1);
            assertThat(nodes.get(node.node())).extracting("open", "cap").containsExactly(2, 2);
            assertThat(pools.toString() + nodes).doesNotContain(StandInNode.PASSWORD);

            caps.change(null, "1", null, null, null, null);
            await().until(() -> node.open() == 1);
        });
    }

    @Test
    void healthFollowsAnIdleNodeWithinTheCap() {
        application.run(context -> {
            await().until(() -> health(context).equals(Status.UP));
            assertThat(node.peak()).isEqualTo(2);

            node.stop();
            assertThat(health(context)).isEqualTo(Status.DOWN);

            node.restart();
            await().atMost(Duration.ofSeconds(30)).until(() -> health(context).equals(Status.UP));
        });
    }

    private static Status health(ApplicationContext context) {
        return context.getBean(HealthEndpoint.class)
                .healthForPath("exclusivePool", "default")
                .getStatus();
    }
}
