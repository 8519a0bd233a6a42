package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.Route;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.node.Duties;
import dev.exclusivepool.internal.node.NodeAccess;
import dev.exclusivepool.internal.node.NodeLayout;
import dev.exclusivepool.internal.node.NodePolicy;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A pool without a default user watches its nodes on the login of a user from the directory. */
class MonitorLoginTest extends Simulation {
    private volatile UserProfile profile = UserProfile.of(new Credentials("x", "pw"));
    private volatile NodeAccess access;

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void noConnectionStaysOpenOnTheLoginOfAUserWhoIsGone(boolean evicted) {
        var pool = barePool(
                b -> b.nodes("a,b")
                        .credentialsRefresh(Duration.ofSeconds(2))
                        .userDirectory(name -> name.equals("x") ? profile : null),
                new NodePolicy() {
                    @Override
                    public Duties decide(NodeLayout layout, Predicate<String> isOut) {
                        return new Duties(List.of("a"), List.of(), Set.of(), Set.of("a", "b"), "");
                    }

                    @Override
                    public void start(NodeAccess pool) {
                        access = pool;
                    }
                });
        assertThat(query(pool, Route.user("x"), 0)).isCompleted();
        var answer = access.ask("b", session -> "standby");
        pass(100);
        assertThat(answer).isCompletedWithValue("standby");
        cluster.killSessions("a");
        queries(pool, Route.user("x"), 1, 0);
        pass(5000);
        assertThat(cluster.open("x@b")).isOne();

        profile = null;
        if (evicted) {
            pool.evict("x");
        }
        pass(evicted ? 100 : 4000);
        assertThat(cluster.open("*")).isZero();
    }
}
