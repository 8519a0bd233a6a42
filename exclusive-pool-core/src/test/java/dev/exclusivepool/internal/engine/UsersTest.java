package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.NodeStatus;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.Route;
import dev.exclusivepool.Session;
import dev.exclusivepool.Task;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.engine.model.Lease;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

class UsersTest extends Simulation {
    private static Reason refusal(Runnable work) {
        return catchThrowableOfType(PoolException.class, work::run).reason();
    }

    @Test
    void aRouteIsCompletedByTheThreadThenTheResolverThenTheDefaults() {
        AtomicReference<Route> resolved = new AtomicReference<>();
        var pool = pool(b -> b.nodes("a,b,c").routeResolver(resolved::get).maximumPoolSize(20));
        Task<Connection, String> where = c -> c.user() + "@" + c.node();
        assertThat(pool.execute(where)).isEqualTo("app@a");
        resolved.set(Route.user("resolved").on("c"));
        assertThat(pool.execute(where)).isEqualTo("resolved@c");
        Route.user("bound").run(() -> {
            assertThat(pool.submit(where).join()).isEqualTo("bound@c");
            assertThat(pool.execute(Route.node(" B "), where)).isEqualTo("bound@b");
            assertThat(Route.node("b").call(() -> pool.execute(where))).isEqualTo("bound@b");
            assertThat(pool.execute(Route.defaultUser(), where)).isEqualTo("app@c");
        });
        assertThat(pool.submit(Route.user("own"), c -> pool.execute(where)).join())
                .isEqualTo("own@c");
        assertThat(Route.bound()).isEqualTo(Route.open());
    }

    @Test
    void forgottenAndUnknownRoutesAreErrors() {
        var pool = barePool(b -> b.defaultUser("owner", "x").user("alice", "y").maximumPoolSize(9));
        assertThat(refusal(() -> pool.execute(c -> 1))).isEqualTo(Reason.UNROUTED);
        assertThat(refusal(() -> pool.slots().borrow(Route.open()))).isEqualTo(Reason.UNROUTED);
        assertThat(refusal(() -> pool.execute(Route.user("Alice"), c -> 1))).isEqualTo(Reason.UNKNOWN_ROUTE);
        assertThat(refusal(() -> pool.execute(Route.user("alice").on("z"), c -> 1)))
                .isEqualTo(Reason.UNKNOWN_ROUTE);
        assertThat(pool.execute(Route.defaultUser(), Connection::user)).isEqualTo("owner");
        var provided = barePool(b -> b.credentialsProvider(user -> null));
        assertThat(refusal(() -> provided.execute(Route.user("nobody"), c -> 1)))
                .isEqualTo(Reason.UNKNOWN_ROUTE);
    }

    @Test
    void aWrongPasswordNeverGetsAPooledConnectionAndIsNotRepeated() {
        cluster.passwords.put("bob", "right");
        var pool = pool(b -> b.minimumPoolSize(1));
        Supplier<Lease> right = () -> pool.slots().borrow(Route.open(), new Credentials("bob", "right"));
        right.get().release(Session.Condition.REUSABLE);
        assertThatThrownBy(() -> pool.slots().borrow(Route.open(), new Credentials("bob", "gu3ss-it")))
                .hasMessageContaining("password *** is wrong")
                .satisfies(e -> assertThat(e.getCause()).hasMessageNotContaining("gu3ss-it"));
        right.get().release(Session.Condition.REUSABLE);
        assertThat(cluster.logins("bob@a")).isEqualTo(2);
        assertThat(pool.nodes().get("a").state()).isEqualTo(NodeStatus.State.UP);

        cluster.passwords.put("bob", "new");
        pool.slots().borrow(Route.open(), new Credentials("bob", "new")).release(Session.Condition.REUSABLE);
        assertThat(refusal(() -> right.get().abandon())).isEqualTo(Reason.LOGIN_REJECTED);
    }

    @Test
    void aCallersPasswordIsVerifiedAgainAtEachRefresh() {
        cluster.passwords.put("bob", "old");
        var pool = pool(b -> b.minimumPoolSize(1));
        Supplier<Lease> old = () -> pool.slots().borrow(Route.open(), new Credentials("bob", "old"));
        old.get().release(Session.Condition.REUSABLE);
        cluster.passwords.put("bob", "new");
        pass(32_000);
        assertThat(refusal(() -> old.get().abandon())).isEqualTo(Reason.LOGIN_REJECTED);
    }

    @Test
    void aUserWithAServerOfTheirOwnIsCountedThere() {
        cluster.homes.put("far", "z");
        var pool = barePool(b -> b.user(
                        "far", UserProfile.of(new Credentials("far", "x")).withUrl("far"))
                .user("near", "y")
                .minimumPoolSize(2));
        assertThat(cluster.open("near@a")).isEqualTo(2);
        assertThat(pool.execute(Route.user("far"), Connection::node)).isEqualTo("z");
        assertThat(limiter.snapshot().nodes().get("z").users()).containsOnlyKeys("far");
        assertThat(refusal(() -> pool.execute(Route.user("far").on("a"), c -> 1)))
                .isEqualTo(Reason.UNKNOWN_ROUTE);
    }

    @Test
    void aWrongPasswordStopsTheStartAfterOneLogin() {
        cluster.passwords.put("app", "other");
        assertThat(refusal(() -> pool(b -> b))).isEqualTo(Reason.START_FAILED);
        assertThat(cluster.logins("*")).isEqualTo(1);
    }

    @Test
    void connectionsRetireWhenTheirPasswordIsReplacedUnderLoad() {
        AtomicReference<String> password = new AtomicReference<>("one");
        var pool = pool(b -> b.count(4).credentialsProvider(user -> new Credentials(user, password.get())));
        Clients load = loop(pool, Route.open(), 6, 200, 0);
        pass(1000);
        password.set("two");
        cluster.passwords.put("app", "two");
        pass(35_000);
        assertThat(cluster.connections)
                .hasSize(4)
                .allMatch(c -> c.login.credentials().password().equals("two"));
        assertThat(load.failed()).isZero();
    }

    @Test
    void anInterruptThatTheProviderIgnoredDoesNotTakeTheNodeOut() {
        var pool = pool(b -> b.minimumPoolSize(1).credentialsProvider(user -> {
            try {
                clock.sleep(Duration.ofSeconds(user.equals("alice") ? 60 : 0));
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
            return new Credentials(user, "secret");
        }));
        cluster.fault = (step, connection) -> {
            if (Thread.interrupted()) {
                throw new InterruptedException();
            }
        };
        var task = query(pool, Route.user("alice"), 0);
        pass(11_000);
        await().until(task::isDone);
        assertThat(task).isCompletedWithValue("a");
        assertThat(pool.statistics().failedOpens()).isZero();
    }

    @Test
    void aNewTokenAtEveryCallCausesNoChurn() {
        AtomicInteger tokens = new AtomicInteger();
        pool(b -> b.count(4).credentialsProvider(user -> new Credentials(user, "t" + tokens.incrementAndGet())));
        pass(120_000);
        assertThat(cluster.logins("*")).isEqualTo(4);
        assertThat(tokens).hasValueLessThan(16);
    }

    @Test
    void rejectedTokensDoNotCauseAStormOfLogins() {
        AtomicInteger tokens = new AtomicInteger();
        pool(b -> b.count(1)
                .maxLifetime(Duration.ofSeconds(1))
                .credentialsProvider(user -> new Credentials(user, "token-" + tokens.incrementAndGet())));
        cluster.loginTime = Duration.ofMillis(5);
        cluster.passwords.put("app", "revoked");
        pass(6_000);
        int logins = cluster.logins("a");
        cluster.passwords.clear();
        assertThat(logins).isLessThan(10);
    }

    @Test
    void aNodeComesBackAlthoughItsLastUserHasBeenDeleted() {
        Set<String> deleted = ConcurrentHashMap.newKeySet();
        AtomicInteger lookUps = new AtomicInteger();
        var pool = barePool(b -> b.nodes("a", "b").loadBalance(true).credentialsProvider(user -> {
            lookUps.addAndGet(deleted.contains(user) ? 1 : 0);
            return deleted.contains(user) ? null : new Credentials(user, "secret");
        }));
        var unused = query(pool, Route.user("bob").on("b"), 0);
        cluster.stop("b");
        unused = query(pool, Route.user("bob").on("b"), 0);
        pass(1_000);
        deleted.add("bob");
        cluster.down.clear();
        var clients = loop(pool, Route.user("alice"), 4, 50, 0);
        pass(20_000);
        assertThat(clients.doneOn("b"))
                .as("%s after %s look-ups", pool.nodes(), lookUps)
                .isPositive();
    }

    @Test
    void oneUsersSlowCredentialsHoldUpNoOtherUser() {
        var pool = pool(b -> b.minimumPoolSize(1).maximumPoolSize(20).credentialsProvider(user -> {
            clock.sleep(Duration.ofSeconds(user.equals("alice") ? 60 : 0));
            return new Credentials(user, "secret");
        }));
        var unused = query(pool, Route.user("alice"), 0);
        pass(1_000);
        var bob = loop(pool, Route.user("bob"), 1, 0, 60_000);
        pass(15_000);
        assertThat(bob.done()).isOne();
        assertThat(bob.longestMillis()).isLessThan(500);
    }

    @Test
    void aStrangersWrongPasswordDoesNotHideThatThePoolIsRejected() {
        var pool = pool(b -> b.count(1).maxLifetime(Duration.ofSeconds(1)));
        cluster.passwords.put("app", "changed");
        cluster.passwords.put("bob", "changed");
        pass(2_000);
        assertThat(pool.nodes().get("a").state()).isEqualTo(NodeStatus.State.REJECTING);
        var unused = query(pool, Route.user("bob"), 0);
        assertThat(pool.nodes().get("a").state()).isEqualTo(NodeStatus.State.REJECTING);
    }
}
