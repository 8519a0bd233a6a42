package dev.exclusivepool.dolphindb;

import static dev.exclusivepool.dolphindb.StandInNode.HOST;
import static dev.exclusivepool.dolphindb.StandInNode.PASSWORD;
import static dev.exclusivepool.dolphindb.StandInNode.USER;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.xxdb.BasicDBTask;
import com.xxdb.DBConnectionPool;
import com.xxdb.DBTask;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;

final class Fixtures {
    private Fixtures() {}

    static ExclusiveDBConnectionPoolConfig configFor(StandInNode node, int minimum, int maximum) {
        ExclusiveDBConnectionPoolConfig config = new ExclusiveDBConnectionPoolConfig();
        config.setHostName(HOST);
        config.setPort(node.port());
        config.setUserId(USER);
        config.setPassword(PASSWORD);
        config.setMinimumPoolSize(minimum);
        config.setMaximumPoolSize(maximum);
        return config;
    }

    static PoolSettings.Builder settingsFor(StandInNode node) {
        return ExclusiveDBConnectionPool.settings().defaultNode(node.node()).defaultUser(USER, PASSWORD);
    }

    static ExclusiveDBConnectionPool fixedPool(StandInNode node, int count) throws IOException {
        return new ExclusiveDBConnectionPool(HOST, node.port(), USER, PASSWORD, count, false, false);
    }

    static List<DBTask> tasks(int count, String script) {
        return Stream.<DBTask>generate(() -> new BasicDBTask(script))
                .limit(count)
                .toList();
    }

    static String resultOf(DBConnectionPool pool, String script) {
        DBTask task = new BasicDBTask(script);
        pool.execute(task);
        assertThat(task.isSuccessful()).as(task.getErrorMsg()).isTrue();
        return task.getResult().getString();
    }

    static void assertFailed(DBTask task, String... reason) {
        assertThat(task.isFinished()).as("finished").isTrue();
        assertThat(task.isSuccessful()).as("successful").isFalse();
        assertThat(task.getErrorMsg()).contains(reason);
    }

    static void assertShutDown(Runnable execution) {
        assertThatThrownBy(execution::run)
                .isInstanceOfSatisfying(
                        PoolException.class, e -> assertThat(e.reason()).isEqualTo(PoolException.Reason.SHUT_DOWN));
    }

    static Thread inBackground(Runnable work) {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
