package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.FakeCluster.Connection;
import dev.exclusivepool.internal.task.TaskPool;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Logins take turns at a full cap, also when the pool has work of its own for every connection that is returned. */
class BusyNodeTest extends Simulation {

    @Test
    void whileEveryLoanIsFollowedByUpkeep() {
        caps(1, 1);
        cluster.fault = (step, connection) -> {
            if (step == FakeCluster.Step.RECLAIM) {
                connection.login.requestUpkeep().run();
            }
        };

        assertTurns(pool(b -> b));
    }

    private void assertTurns(TaskPool<Connection> pool) {
        Clients ann = loop(pool, Route.user("ann"), 3, 400, 0);
        pass(1000);
        ann.reset();
        Clients bob = loop(pool, Route.user("bob"), 3, 400, 0);
        pass(10_000);

        assertThat(List.of(ann.done(), bob.done())).allMatch(done -> done >= 10);
    }
}
