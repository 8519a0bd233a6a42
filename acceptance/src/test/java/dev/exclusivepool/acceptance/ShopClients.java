package dev.exclusivepool.acceptance;

import static dev.exclusivepool.acceptance.ShopSite.TENANTS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.acceptance.ShopSite.Answer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import tools.jackson.databind.JsonNode;

/**
 * A steady load on two instances, which checks every answer. A request may fail. Each basket has one client, who leaves it
 * after a write whose outcome is unknown, so the right answer is always known exactly.
 */
final class ShopClients {
    /** The acknowledged total of each basket. One more write may have reached it. */
    final Map<Long, Integer> totals = new ConcurrentHashMap<>();

    final Map<Integer, Integer> statuses = new ConcurrentSkipListMap<>();
    final AtomicInteger reportsOnStandbys = new AtomicInteger();
    /** The tenants' cap that is known to be in force. */
    volatile int tenantCap = ShopSite.TENANT_CAP;

    /** A full load would leave a starting JVM too little of a small machine. */
    volatile boolean gentle;

    private final ShopSite site;
    private final Queue<Report> reports = new ConcurrentLinkedQueue<>();
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<Future<?>> clients = new ArrayList<>();
    private final List<AtomicInteger> progress = new ArrayList<>();
    private volatile boolean stopped;

    /** The server saw it run from {@code began} to {@code ended}, so it held a connection at least that long. */
    private record Report(int instance, int server, int cap, long began, long ended) {}

    ShopClients(ShopSite site, List<Integer> ports, Random seeds) {
        this.site = site;
        for (int i = 0; i < 2 * TENANTS.size(); i++) {
            Shopper shopper = new Shopper(TENANTS.get(i / 2), ports, new Random(seeds.nextLong()));
            repeat(shopper::addAndRead);
        }
        for (int i = 0; i < 2 * (ShopSite.TENANT_CAP + 1); i++) {
            int port = ports.get(i % 2);
            repeat(() -> report(port));
        }
    }

    private void repeat(BooleanSupplier step) {
        AtomicInteger done = new AtomicInteger();
        progress.add(done);
        clients.add(threads.submit(() -> {
            while (!stopped) {
                boolean served = step.getAsBoolean();
                done.addAndGet(served ? 1 : 0);
                LockSupport.parkNanos(gentle ? 1_000_000_000 : served ? 10_000_000 : 100_000_000);
            }
        }));
    }

    private boolean failed(Answer answer) {
        statuses.merge(answer.status(), 1, Integer::sum);
        assertThat(answer.status()).as(answer.body()).isIn(0, 200, 500, 503);
        return !answer.ok();
    }

    private boolean report(int port) {
        int capBefore = tenantCap;
        Answer answer = site.get(port, "acme", "/report");
        if (failed(answer)) {
            return false;
        }
        JsonNode row = answer.json();
        reportsOnStandbys.addAndGet(row.get("standby").asBoolean() ? 1 : 0);
        return reports.add(new Report(
                port,
                row.get("port").asInt(),
                Math.max(capBefore, tenantCap),
                row.get("began").asLong(),
                row.get("ended").asLong()));
    }

    /** The most reports that one instance ran at once on one server, of those made under this cap or a lower one. */
    int mostReportsAtOnce(int cap) {
        int most = 0;
        for (List<Report> group : reports.stream()
                .filter(report -> report.cap <= cap)
                .collect(groupingBy(report -> List.of(report.instance, report.server)))
                .values()) {
            Map<Long, Integer> changes = new TreeMap<>();
            for (Report report : group) {
                changes.merge(report.began, 1, Integer::sum);
                changes.merge(report.ended, -1, Integer::sum);
            }
            int running = 0;
            for (int change : changes.values()) {
                running += change;
                most = Math.max(most, running);
            }
        }
        return most;
    }

    /** Waits until every client has been served some more times, and throws what any has found wrong. */
    void awaitProgress() {
        List<Integer> before = progress.stream().map(AtomicInteger::get).toList();
        for (int i = 0; i < clients.size(); i++) {
            int client = i;
            await("client " + i + " is served").atMost(120, SECONDS).until(() -> {
                for (Future<?> any : clients) {
                    if (any.isDone()) {
                        any.get();
                    }
                }
                return progress.get(client).get() >= before.get(client) + 5;
            });
        }
    }

    void stop() throws Exception {
        stopped = true;
        threads.shutdown();
        for (Future<?> client : clients) {
            client.get();
        }
    }

    private final class Shopper {
        private final String tenant;
        private final List<Integer> ports;
        private final Random random;
        private long basket;

        Shopper(String tenant, List<Integer> ports, Random random) {
            this.tenant = tenant;
            this.ports = ports;
            this.random = random;
        }

        private int anyPort() {
            return ports.get(random.nextInt(ports.size()));
        }

        boolean addAndRead() {
            if (basket == 0 || random.nextInt(10) == 0) {
                Answer opened = site.post(anyPort(), tenant, "/baskets?label=" + tenant + "-basket");
                if (failed(opened)) {
                    return false;
                }
                basket = opened.json().asLong();
                assertThat(totals.put(basket, 0))
                        .as("an earlier basket %d", basket)
                        .isNull();
            }
            String path = "/baskets/" + basket;
            Answer added = site.post(anyPort(), tenant, path + "/items?name=" + tenant + "-item");
            if (failed(added)) {
                basket = 0;
                return false;
            }
            int total = totals.merge(basket, 1, Integer::sum);
            assertThat(added.json().asInt())
                    .as("the total of %s after a write", path)
                    .isEqualTo(total);

            Answer read = site.get(anyPort(), tenant, path);
            if (failed(read)) {
                return false;
            }
            assertThat(read.json().get("total").asInt())
                    .as("the total of %s", path)
                    .isEqualTo(total);
            assertThat(read.json().get("items")).as("the items of %s", path).hasSize(total);
            return random.nextInt(3) > 0 || othersSeeNothing(path);
        }

        private boolean othersSeeNothing(String path) {
            String other = TENANTS.get((TENANTS.indexOf(tenant) + 1) % TENANTS.size());
            assertThat(site.get(anyPort(), other, path).status())
                    .as("%s for %s", path, other)
                    .isNotEqualTo(200);
            Answer labels = site.get(anyPort(), other, "/baskets");
            if (failed(labels)) {
                return false;
            }
            assertThat(labels.texts()).isSubsetOf(other + "-basket");
            return true;
        }
    }
}
