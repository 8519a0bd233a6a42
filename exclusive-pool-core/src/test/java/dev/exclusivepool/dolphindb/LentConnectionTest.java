package dev.exclusivepool.dolphindb;

import static dev.exclusivepool.dolphindb.Fixtures.assertFailed;
import static dev.exclusivepool.dolphindb.Fixtures.fixedPool;
import static dev.exclusivepool.dolphindb.Fixtures.inBackground;
import static dev.exclusivepool.dolphindb.Fixtures.resultOf;
import static dev.exclusivepool.dolphindb.StandInNode.HOST;
import static dev.exclusivepool.dolphindb.StandInNode.USER;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.xxdb.BasicDBTask;
import com.xxdb.DBConnection;
import com.xxdb.DBTask;
import com.xxdb.data.BasicInt;
import com.xxdb.data.BasicTableSchema;
import com.xxdb.data.EntityBlockReader;
import com.xxdb.io.ProgressListener;
import java.io.IOException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A task can use its connection fully, but cannot change it behind the pool's back or keep it. */
class LentConnectionTest {
    private StandInNode node;
    private ExclusiveDBConnectionPool pool;

    @BeforeEach
    void start() throws IOException {
        node = StandInNode.start();
        pool = fixedPool(node, 1);
    }

    @AfterEach
    void stop() {
        pool.close();
        node.close();
    }

    private static EntityBlockReader blocksFrom(DBConnection connection) throws IOException {
        return (EntityBlockReader) connection.run("blocks()", (ProgressListener) null, 4, 4, 10000);
    }

    @Test
    void aTaskHasTheClientsWholeRepertoire() {
        pool.pool().execute(connection -> {
            connection.upload(Map.of("a", new BasicInt(2), "b", new BasicInt(3)));
            connection.tryUpload(Map.of("c", new BasicInt(4)));
            assertThat(connection.tryRun("a + b")).hasToString("5");
            assertThat(connection.tryRun("c", false)).hasToString("4");
            assertThat(connection.tryRun("add", List.of(new BasicInt(1), new BasicInt(1))))
                    .hasToString("2");
            BasicTableSchema schema = (BasicTableSchema) connection.run("table()", "t");
            assertThat(schema.getString()).contains("rows :3", "id");
            assertThat(schema.toBasicTable().rows()).isEqualTo(schema.rows());
            assertThat(connection.connected() && connection.isConnected()).isTrue();
            assertThat(connection)
                    .extracting("hostName", "port", "userId", "pwd", "sessionID")
                    .containsExactly(
                            HOST, node.port(), USER, "", node.requests().get(0).session());
            return null;
        });
        assertThat(node.accepted()).isEqualTo(1);
    }

    @Test
    void noMethodOfAKeptConnectionReachesTheServer() throws Exception {
        DBConnection kept = pool.pool().execute(connection -> connection);
        int before = node.requests().size();
        Map<Class<?>, Object> samples = Map.of(
                String.class, HOST,
                int.class, node.port(),
                boolean.class, false,
                List.class, List.of(),
                Map.class, Map.of("a", new BasicInt(1)),
                DBConnection.ConnectConfig.class,
                        DBConnection.ConnectConfig.builder()
                                .hostName(HOST)
                                .port(node.port())
                                .build());
        List<Method> methods = Stream.of(DBConnection.class.getMethods())
                .filter(method -> Arrays.asList(method.getExceptionTypes()).contains(IOException.class))
                // These two take a private type.
                .filter(method -> !method.getName().endsWith("Node"))
                .toList();
        assertThat(methods).hasSizeGreaterThan(50);
        for (Method method : methods) {
            Object[] arguments =
                    Stream.of(method.getParameterTypes()).map(samples::get).toArray();
            assertThatThrownBy(() -> method.invoke(kept, arguments), "%s", method)
                    .cause()
                    .hasMessageMatching(".*(gone back to the pool|A pooled connection cannot).*");
        }
        assertThat(kept.isConnected() || kept.connected()).isFalse();
        assertThat(node.requests()).hasSize(before);
        assertThat(node.accepted()).isEqualTo(1);
    }

    @Test
    void aTaskCannotCloseMoveOrLogInTheRealConnection() {
        node.addUser("other", "pw");
        pool.pool().execute(connection -> {
            assertThatIOException().isThrownBy(() -> connection.login("other", "pw", true));
            assertThatIOException().isThrownBy(() -> connection.connect(HOST, node.port()));
            assertThatThrownBy(connection::getSocket).isInstanceOf(UnsupportedOperationException.class);
            assertThatThrownBy(connection::getDataInputStream).isInstanceOf(UnsupportedOperationException.class);
            connection.close();
            assertThatIOException().isThrownBy(() -> connection.run("1")).withMessageContaining("closed");
            return null;
        });
        assertThat(resultOf(pool, "getCurrentSessionAndUser()[1]")).isEqualTo(USER);
        assertThat(node.accepted()).isEqualTo(1);
    }

    @Test
    void aSessionThatAScriptLoggedInIsNotLentAgain() {
        node.addUser("other", "pw");
        assertThat(resultOf(pool, "login = 1; logins = 2; logins")).isEqualTo("2");
        assertThat(resultOf(pool, "login")).isEqualTo("1");
        assertThat(resultOf(pool, "login('other', 'pw'); getCurrentSessionAndUser()[1]"))
                .isEqualTo("other");
        assertThat(resultOf(pool, "getCurrentSessionAndUser()[1]")).isEqualTo(USER);
    }

    @Test
    void blocksThatAreReadToTheEndLeaveTheConnectionUsable() {
        pool.pool().execute(connection -> {
            EntityBlockReader blocks = blocksFrom(connection);
            assertThat(blocks.read()).hasToString("1");
            assertThatIOException().isThrownBy(() -> connection.run("7")).withMessageContaining("remaining blocks");
            assertThat(blocks.read()).hasToString("2");
            blocks.skipAll();
            return null;
        });
        assertThat(resultOf(pool, "7")).isEqualTo("7");
        assertThat(node.accepted()).isEqualTo(1);
    }

    @Test
    void resultsThatNeedTheConnectionEndWithTheLoan() {
        BasicTableSchema schema = pool.pool().execute(connection -> (BasicTableSchema) connection.run("table()", "t"));
        assertThatIOException().isThrownBy(schema::toBasicTable).withMessageContaining("gone back");
        EntityBlockReader blocks = pool.pool().execute(LentConnectionTest::blocksFrom);
        assertThatIOException().isThrownBy(blocks::read).withMessageContaining("gone back");
        assertThat(resultOf(pool, "7")).isEqualTo("7");
        assertThat(node.accepted()).isEqualTo(2);
    }

    @Test
    void aScriptLeftRunningOnAnotherThreadIsCancelled() throws InterruptedException {
        DBTask stray = new BasicDBTask("sleep(600000); 1");
        Thread thread = pool.pool().execute(connection -> {
            stray.setDBConnection(connection);
            Thread started = inBackground(((BasicDBTask) stray)::call);
            await().until(() -> node.runningJobs() == 1);
            assertThat(connection.tryRun("1")).isNull();
            return started;
        });
        thread.join();
        assertFailed(stray, "gone back");
        assertThat(resultOf(pool, "7")).isEqualTo("7");
        await().until(() -> node.runningJobs() == 0);
    }
}
