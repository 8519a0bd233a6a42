package dev.exclusivepool.acceptance;

import static dev.exclusivepool.acceptance.ShopSite.ADMIN;
import static dev.exclusivepool.acceptance.ShopSite.TENANT_CAP;
import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.testing.RedisServer;
import dev.exclusivepool.testing.Relay;
import dev.exclusivepool.testing.Server;
import dev.exclusivepool.testing.SqlServer;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * The shop in two JVMs with one budget, under load and each fault in a seeded order. After each, every client must be served
 * again. {@code -Dshop.seed} gives another order, and {@code -Dshop.rounds} a longer run.
 */
class ShopFaultsIT {
    private static final int NODE_CAP = 12;
    private static final int LOWER_NODE_CAP = 8;
    private static final int LOWER_TENANT_CAP = 2;

    private enum Fault {
        KILL_AN_INSTANCE,
        PAUSE_AN_INSTANCE,
        CRASH_THE_PRIMARY,
        PAUSE_REPLAY,
        CUT_SOCKETS,
        END_SESSIONS,
        LOWER_THE_CAPS
    }

    private final Random random = new Random(Long.getLong("shop.seed", 1));
    private ShopSite site;
    private List<ShopProcess> instances;
    private ShopClients clients;

    @Test
    @Timeout(value = 15, unit = MINUTES)
    void noRowIsForeignNoReadStaleNoUpdateLostAndNoCapPassed(@TempDir Path folder) throws Exception {
        try (RedisServer redis = RedisServer.start();
                ShopSite opened = new ShopSite(folder);
                ShopProcess first = start(opened, redis, "shop-first");
                ShopProcess second = start(opened, redis, "shop-second")) {
            site = opened;
            instances = List.of(first, second);
            instances.forEach(ShopProcess::awaitServing);
            makeCommitsSurviveThePrimary();
            clients = new ShopClients(site, List.of(first.port, second.port), random);
            try {
                clients.awaitProgress();
                for (int round = Integer.getInteger("shop.rounds", 1); round > 0; round--) {
                    causeEachFault();
                }
            } finally {
                clients.stop();
            }
            System.out.println("Answers by status: " + clients.statuses);
            assertThat(clients.mostReportsAtOnce(TENANT_CAP)).isBetween(2, TENANT_CAP);
            assertThat(clients.mostReportsAtOnce(LOWER_TENANT_CAP)).isBetween(1, LOWER_TENANT_CAP);
            assertThat(clients.reportsOnStandbys).hasPositiveValue();
            checkTheDatabase();
        }
    }

    private static ShopProcess start(ShopSite site, RedisServer redis, String name) throws Exception {
        return new ShopProcess(
                site,
                name,
                "by-rows",
                "--realtime.pool.shared.enabled=true",
                "--realtime.pool.max-pool-size-per-worker=" + NODE_CAP,
                "--spring.data.redis.host=" + Server.HOST,
                "--spring.data.redis.port=" + redis.port());
    }

    private void causeEachFault() throws Exception {
        List<Fault> faults = new ArrayList<>(List.of(Fault.values()));
        Collections.shuffle(faults, random);
        for (Fault fault : faults) {
            System.out.println(Instant.now() + " " + fault + " after " + clients.statuses);
            cause(fault, random.nextInt(2));
            clients.awaitProgress();
            assertThat(peak()).as("connections to one node, after %s", fault).isLessThanOrEqualTo(NODE_CAP);
        }
    }

    private void cause(Fault fault, int which) throws Exception {
        SqlServer primary = site.database.primary();
        SqlServer standby = site.database.standbys().get(0);
        switch (fault) {
            case KILL_AN_INSTANCE -> {
                instances.get(which).kill();
                clients.gentle = true;
                instances.get(which).startAgain();
                clients.gentle = false;
            }
            // Well under the lease, after which an instance's connections no longer count.
            case PAUSE_AN_INSTANCE -> instances.get(which).pause(500 + random.nextInt(1500));
            case CRASH_THE_PRIMARY -> {
                primary.crash();
                site.database.promote(standby);
                clients.awaitProgress();
                site.database.rejoin(primary);
                makeCommitsSurviveThePrimary();
            }
            case PAUSE_REPLAY -> {
                site.database.pauseReplay(standby);
                clients.awaitProgress();
                site.database.resumeReplay(standby);
            }
            case CUT_SOCKETS -> site.relays.forEach(Relay::cut);
            case END_SESSIONS -> site.database.servers().forEach(SqlServer::killSessions);
            case LOWER_THE_CAPS -> lowerTheCapsForAWhile(which);
        }
    }

    private void makeCommitsSurviveThePrimary() {
        site.database.synchronous(true);
        site.database.awaitReplay();
    }

    private void lowerTheCapsForAWhile(int through) {
        setCaps(through, LOWER_NODE_CAP, LOWER_TENANT_CAP);
        // Connections over the new cap close as they come back, and one may have been opening.
        await().atMost(60, SECONDS)
                .during(Duration.ofSeconds(1))
                .until(() -> site.relays.stream().allMatch(relay -> relay.open() <= LOWER_NODE_CAP));
        assertThat(peak()).isLessThanOrEqualTo(NODE_CAP);
        site.relays.forEach(Relay::resetPeak);
        clients.tenantCap = LOWER_TENANT_CAP;
        clients.awaitProgress();
        assertThat(peak()).as("connections to one node, under the lower cap").isLessThanOrEqualTo(LOWER_NODE_CAP);
        clients.tenantCap = TENANT_CAP;
        setCaps(1 - through, NODE_CAP, TENANT_CAP);
    }

    private void setCaps(int through, int perNode, int perTenant) {
        String caps =
                "{\"maxPoolSizePerWorker\": %d, \"maxPoolSizePerUserPerWorker\": %d}".formatted(perNode, perTenant);
        site.post(instances.get(through).port, ADMIN, "/actuator/realtimepool", caps)
                .json();
        int other = instances.get(1 - through).port;
        await().atMost(60, SECONDS)
                .until(() -> site.get(other, ADMIN, "/actuator/realtimepool")
                                .json()
                                .get("maxPoolSizePerWorker")
                                .asInt()
                        == perNode);
    }

    private int peak() {
        return site.relays.stream().mapToInt(Relay::peak).max().orElseThrow();
    }

    private void checkTheDatabase() {
        SqlServer primary = site.database.primary();
        assertThat(primary.query("""
                        select label from basket where label <> tenant || '-basket'
                        union all select label from audit where label not like tenant || '-%'
                        union all select name from item where name <> tenant || '-item'
                        union all select made_for from tally where made_for <> tenant or tenant || '-basket' <> any (labels)""")).as("foreign rows").isEmpty();
        clients.totals.forEach((basket, acknowledged) -> assertThat(primary.query(
                        "select total from basket where id = ? and total = (select count(*) from item where basket_id = basket.id)",
                        basket))
                .as("the total of basket %d", basket)
                .singleElement()
                .isIn("" + acknowledged, "" + (acknowledged + 1)));
    }
}
