package dev.exclusivepool.acceptance;

import static dev.exclusivepool.acceptance.ShopSite.ADMIN;
import static dev.exclusivepool.acceptance.ShopSite.ANONYMOUS;
import static dev.exclusivepool.acceptance.ShopSite.NODE_CAP;
import static dev.exclusivepool.acceptance.ShopSite.TENANTS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.acceptance.ShopSite.Answer;
import dev.exclusivepool.boot.tenant.Tenants;
import dev.exclusivepool.testing.Server;
import dev.exclusivepool.testing.SqlServer;
import example.shop.Shop;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;

/** Two instances of the shop, seen through HTTP and the database only. Each label begins with its tenant's name. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class ShopContract {
    final int first = Server.freePort();
    final int second = Server.freePort();
    ShopSite site;

    private final List<ConfigurableApplicationContext> instances = new ArrayList<>();
    private final ExecutorService clients = Executors.newCachedThreadPool();

    abstract String profile();

    /** A tenant's rows of a table, in the SQL of the database's administrator. */
    abstract String rowsOf(String tenant, String table);

    @BeforeAll
    void start(@TempDir Path folder) throws Exception {
        site = new ShopSite(folder);
        for (int port : List.of(first, second)) {
            instances.add(SpringApplication.run(Shop.class, site.arguments(profile(), port)));
        }
    }

    @AfterAll
    void stop() {
        clients.shutdownNow();
        instances.forEach(ConfigurableApplicationContext::close);
        site.close();
    }

    @AfterEach
    void eachInstanceKeptItsCap() {
        assertThat(site.relays).allSatisfy(relay -> assertThat(relay.peak()).isLessThanOrEqualTo(2 * NODE_CAP));
    }

    String open(int port, String tenant, String label) {
        return "/baskets/"
                + site.post(port, tenant, "/baskets?label=" + tenant + "-" + label)
                        .json()
                        .asLong();
    }

    private <T> List<CompletableFuture<T>> atOnce(int count, IntFunction<T> client) {
        return IntStream.range(0, count)
                .mapToObj(i -> CompletableFuture.supplyAsync(() -> client.apply(i), clients))
                .toList();
    }

    @Test
    void aTenantReadsAndChangesOnlyItsOwnRows() {
        String basket = open(first, "acme", "own");
        site.post(first, "acme", basket + "/items?name=anvil").json();

        Answer read = site.get(second, "globex", basket);
        assertThat(read.status()).isIn(200, 404); // With a schema each, globex may have a basket of that number.
        assertThat(read.body()).doesNotContain("acme", "anvil");
        assertThat(site.post(second, "globex", basket + "/items?name=globe").status())
                .isEqualTo(read.status());

        assertThat(site.get(second, "acme", basket).body())
                .isEqualTo("{\"label\":\"acme-own\",\"total\":1,\"items\":[\"anvil\"]}");
        assertThat(site.database.primary().query("select label from " + rowsOf("acme", "basket")))
                .contains("acme-own")
                .allMatch(label -> label.startsWith("acme-"));
    }

    @Test
    void aCachedAnswerGoesOnlyToItsTenant() {
        TENANTS.forEach(tenant -> open(first, tenant, "cached"));
        for (int round = 0; round < 2; round++) {
            for (String tenant : TENANTS) {
                assertThat(site.get(first, tenant, "/baskets").texts())
                        .contains(tenant + "-cached")
                        .allMatch(label -> label.startsWith(tenant + "-"));
            }
        }
        open(second, "acme", "unseen");
        assertThat(site.get(first, "acme", "/baskets").texts())
                .as("from the cache")
                .doesNotContain("acme-unseen");
        for (String caller : List.of(ADMIN, ANONYMOUS, "stranger")) {
            assertThat(site.get(first, caller, "/baskets").status()).as(caller).isEqualTo(403);
        }
    }

    @Test
    void sharedTablesAreOpenToEveryoneAndNothingElseIs() {
        assertThat(site.get(first, ANONYMOUS, "/plans").texts()).containsExactly("free");
        assertThat(site.get(second, "acme", "/plans").texts()).containsExactly("free");
        assertThat(site.get(first, ANONYMOUS, "/audit").status()).isEqualTo(403);
        assertThat(site.post(first, ADMIN, "/baskets?label=nobody").status()).isEqualTo(403);
    }

    @Test
    void readsUseTheStandby() {
        await().atMost(30, SECONDS)
                .until(() -> site.get(second, "acme", "/report")
                        .json()
                        .get("standby")
                        .asBoolean());
    }

    @Test
    void noReadIsStaleAndNoUpdateLostWhileTheStandbyLags() {
        String basket = open(first, "acme", "busy");
        SqlServer standby = site.database.standbys().get(0);
        for (int i = 1; i <= 20; i++) {
            int writer = i % 2 == 0 ? first : second;
            int reader = i % 2 == 0 ? second : first;
            site.database.awaitReplay();
            site.database.pauseReplay(standby);
            try {
                assertThat(site.post(writer, "acme", basket + "/items?name=a")
                                .json()
                                .asInt())
                        .isEqualTo(2 * i - 1);
                assertThat(site.post(reader, "acme", basket + "/items?name=b")
                                .json()
                                .asInt())
                        .isEqualTo(2 * i);
                assertThat(site.get(writer, "acme", basket).json().get("items")).hasSize(2 * i);
                assertThat(site.get(reader, "globex", open(writer, "globex", "new"))
                                .status())
                        .isEqualTo(200);
            } finally {
                site.database.resumeReplay(standby);
            }
        }
    }

    @Test
    void requestsThatWaitForAnotherServiceHoldNoConnection() {
        String basket = open(first, "acme", "shipped");
        site.post(first, "acme", basket + "/items?name=anvil").json();
        AtomicInteger waiting = new AtomicInteger();
        CompletableFuture<Void> answer = new CompletableFuture<>();
        site.atCarrier = () -> {
            waiting.incrementAndGet();
            answer.join();
        };
        var requests = atOnce(3 * NODE_CAP, i -> site.get(first, "acme", basket + "/shipping"));
        try {
            await().atMost(25, SECONDS).untilAsserted(() -> assertThat(waiting).hasValue(3 * NODE_CAP));
        } finally {
            answer.complete(null);
        }
        assertThat(requests).map(CompletableFuture::join).containsOnly(new Answer(200, "5"));
    }

    /** Until the pool has seen a first nested borrow it keeps no place back, which may fail one request. */
    @Test
    void listenersThatNeedATransactionOfTheirOwnDoNotDeadlock() throws Exception {
        var requests = atOnce(
                12,
                client -> IntStream.range(0, 10)
                        .mapToObj(i -> site.post(first, "initech", "/baskets?label=initech-nested"))
                        .toList());
        int served = 0;
        for (var answers : requests) {
            served += (int) answers.get(60, SECONDS).stream().filter(Answer::ok).count();
        }

        assertThat(served).isBetween(119, 120);
        List<String> audit = site.get(second, "initech", "/audit").texts();
        assertThat(audit).allMatch(label -> label.startsWith("initech-"));
        assertThat(Collections.frequency(audit, "initech-nested-tried")).isEqualTo(served);
        assertThat(Collections.frequency(audit, "initech-nested")).isBetween(119, 120);
    }

    @Test
    void aScheduledJobVisitsEachTenantAndKeepsItsOwnBooks() {
        SqlServer primary = site.database.primary();
        for (String tenant : TENANTS) {
            open(second, tenant, "tallied");
        }
        for (String tenant : TENANTS) {
            String tally = rowsOf(tenant, "tally");
            await().atMost(30, SECONDS)
                    .untilAsserted(() -> assertThat(primary.query("select distinct unnest(labels) from " + tally))
                            .contains(tenant + "-tallied")
                            .allMatch(label -> label.startsWith(tenant + "-")));
            assertThat(primary.query("select made_for from " + tally)).containsOnly(tenant);
        }
        await().atMost(30, SECONDS)
                .until(() -> !primary.query("select 1 from common.job where runs > 0")
                        .isEmpty());
    }

    @Test
    void aNewTenantIsServedAtOnceByEveryInstance() {
        assertThat(site.get(second, "hooli", "/audit").status()).isEqualTo(403);
        for (int port : List.of(first, first)) {
            Answer created = site.post(port, ADMIN, "/admin/tenants/hooli");
            assertThat(created.status()).as(created.body()).isEqualTo(200);
        }

        String basket = open(second, "hooli", "first");
        assertThat(site.get(first, "hooli", basket).body()).contains("hooli-first");
        assertThat(site.get(first, "hooli", "/baskets").texts()).containsExactly("hooli-first");
    }

    @Test
    void theIsolationCheckFindsNothingAndTheInstancesAreHealthy() {
        assertThat(instances.get(0).getBean(Tenants.class).checkIsolation()).isEmpty();
        assertThat(site.get(second, ADMIN, "/actuator/health")
                        .json()
                        .get("status")
                        .asString())
                .isEqualTo("UP");
    }

    @Test
    void theFlywayEndpointNeedsNoTenant() {
        assertThat(site.get(second, ADMIN, "/actuator/flyway").json().findValuesAsString("state"))
                .containsOnly("SUCCESS");
    }
}
