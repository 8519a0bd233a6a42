package dev.exclusivepool.internal.jdbc.handle;

import static dev.exclusivepool.jdbc.RecordingDriver.CALLS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Hold;
import dev.exclusivepool.jdbc.RecordingDriver;
import dev.exclusivepool.jdbc.Sql;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Reader;
import java.io.Writer;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.sql.Array;
import java.sql.Blob;
import java.sql.CallableStatement;
import java.sql.Clob;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.NClob;
import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.Ref;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLXML;
import java.sql.Statement;
import java.sql.Struct;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Every method of every JDBC object that a holder can get, over a driver that records its calls. */
class DelegatesTest {
    private static final Map<Class<?>, Source> SOURCES = Map.ofEntries(
            source(Connection.class, c -> c),
            source(Statement.class, Connection::createStatement),
            source(PreparedStatement.class, c -> c.prepareStatement("select 1")),
            source(CallableStatement.class, c -> c.prepareCall("{call p}")),
            source(ResultSet.class, c -> c.createStatement().executeQuery("select 1")),
            source(DatabaseMetaData.class, Connection::getMetaData),
            source(ResultSetMetaData.class, c -> c.prepareStatement("select 1").getMetaData()),
            source(ParameterMetaData.class, c -> c.prepareStatement("select 1").getParameterMetaData()),
            source(Array.class, c -> c.createArrayOf("int", new Object[0])),
            source(Blob.class, Connection::createBlob),
            source(Clob.class, Connection::createClob),
            source(NClob.class, Connection::createNClob),
            source(SQLXML.class, Connection::createSQLXML),
            source(Struct.class, c -> c.createStruct("t", new Object[0])),
            source(Ref.class, c -> c.prepareCall("{call p}").getRef(1)));
    private static final Set<String> ANSWERED_BY_THE_POOL =
            Set.of("close", "abort", "unwrap", "getConnection", "getStatement");
    private static final Set<String> HARMLESS_AFTER_RETURN = Set.of("close", "free", "isClosed", "isValid", "abort");

    private ExclusiveDataSource dataSource;

    private interface Source {
        Object from(Connection connection) throws SQLException;
    }

    private static Map.Entry<Class<?>, Source> source(Class<?> type, Source source) {
        return Map.entry(type, source);
    }

    static Stream<Class<?>> types() {
        return SOURCES.keySet().stream();
    }

    @BeforeEach
    void open() {
        dataSource = RecordingDriver.builder()
                .hold(Hold.UNTIL_CLOSE)
                .build(PoolSettings.builder().count(1).build());
        CALLS.clear();
    }

    @AfterEach
    void close() {
        dataSource.pool().shutdown(Duration.ofSeconds(1));
        CALLS.clear();
    }

    @ParameterizedTest
    @MethodSource("types")
    void eachMethodReachesTheDriverAndReturnsNothingUnguarded(Class<?> type) throws Exception {
        for (Method method : methods(type)) {
            if (isAnsweredByThePool(method) || isKept(method)) {
                continue;
            }
            try (Connection connection = dataSource.getConnection()) {
                Object target = SOURCES.get(type).from(connection);
                Object[] arguments = arguments(method);
                CALLS.clear();
                Object result = method.invoke(target, arguments);
                assertThat(CALLS)
                        .as("%s", method)
                        .contains(new RecordingDriver.Call(
                                method.getName(), List.of(method.getParameterTypes()), Arrays.asList(arguments)));
                if (SOURCES.containsKey(method.getReturnType())) {
                    assertThat(Values.bare(result)).as("%s", method).isNotSameAs(result);
                }
            }
        }
    }

    @ParameterizedTest
    @MethodSource("types")
    void noMethodReachesTheDriverAfterTheReturn(Class<?> type) throws Exception {
        Object kept;
        try (Connection connection = dataSource.getConnection()) {
            kept = SOURCES.get(type).from(connection);
        }
        try (Connection next = dataSource.getConnection()) {
            CALLS.clear();
            for (Method method : methods(type)) {
                if (HARMLESS_AFTER_RETURN.contains(method.getName()) || isKept(method)) {
                    method.invoke(kept, arguments(method));
                } else if (method.getExceptionTypes().length > 0) {
                    assertThatThrownBy(() -> method.invoke(kept, arguments(method)), "%s", method)
                            .cause()
                            .isInstanceOf(SQLException.class)
                            .hasMessageContaining("closed");
                }
            }
            assertThat(CALLS).isEmpty();
            assertThat(next.isClosed()).isFalse();
        }
    }

    private static boolean isAnsweredByThePool(Method method) {
        return ANSWERED_BY_THE_POOL.contains(method.getName()) || method.getReturnType() == DatabaseMetaData.class;
    }

    private static boolean isKept(Method method) {
        return method.getDeclaringClass() == Struct.class
                && method.getName().equals("getAttributes")
                && method.getParameterCount() == 0;
    }

    @Test
    void aValueHasItsDriversInterfacesAndKeepsItsData() throws Exception {
        RecordingDriver.OwnStruct struct;
        try (Connection connection = dataSource.getConnection()) {
            struct = (RecordingDriver.OwnStruct) connection.createStruct("t", new Object[0]);
            struct.ownName();
            assertThat(CALLS.getLast().name()).isEqualTo("ownName");
            assertThat(((Handle) connection).loan().unwrapped).isFalse();
            struct.ownConnection();
            assertThat(((Handle) connection).loan().unwrapped).isTrue();
        }
        CALLS.clear();
        assertThat(struct.getAttributes()).containsExactly(7);
        assertThatThrownBy(struct::ownName).hasCauseInstanceOf(SQLException.class);
        assertThat(CALLS).isEmpty();
    }

    @ParameterizedTest
    @MethodSource("types")
    void anErrorOutOfAnyMethodEndsTheConnection(Class<?> type) throws Exception {
        for (Method method : methods(type)) {
            if (isAnsweredByThePool(method)
                    || isKept(method)
                    || method.getExceptionTypes().length == 0
                    || method.getName().matches("isClosed|isWrapperFor|cancel")) {
                continue;
            }
            try (Connection connection = dataSource.getConnection()) {
                connection.clearWarnings();
                Object target = SOURCES.get(type).from(connection);
                RecordingDriver.FAULT.set(new StackOverflowError());
                assertThatThrownBy(() -> method.invoke(target, arguments(method)), "%s", method)
                        .hasCauseInstanceOf(StackOverflowError.class);
                assertThatThrownBy(connection::rollback, "%s", method).hasMessageContaining("StackOverflowError");
            }
        }
    }

    @Test
    void aHolderGoesOnAfterAHarmlessRuntimeExceptionButNobodyElseGetsTheConnection() throws Exception {
        try (Connection connection = dataSource.getConnection()) {
            Statement statement = connection.createStatement();
            RecordingDriver.FAULT.set(new IllegalArgumentException());
            assertThatThrownBy(() -> statement.execute("select 1")).isInstanceOf(IllegalArgumentException.class);
            statement.execute("select 1");
            connection.commit();
        }
        run("select 1");
        assertThat(RecordingDriver.names()).containsOnlyOnce("commit", "connect");
    }

    @Test
    void anErrorThatTheDriverWrappedEndsTheConnectionToo() throws Exception {
        try (Connection connection = dataSource.getConnection()) {
            Statement statement = connection.createStatement();
            RecordingDriver.FAULT.set(new SQLException("Ran out of memory", "53200", new OutOfMemoryError()));
            assertThatThrownBy(() -> statement.execute("select 1")).isInstanceOf(SQLException.class);
        }
        run("select 1");
        assertThat(RecordingDriver.names()).containsOnlyOnce("connect");
    }

    @Test
    void eachUsedLoanIsOneRequest() throws Exception {
        run("select 1");
        dataSource.pool().execute(connection -> Sql.run(connection, "select 1", "select 2"));
        assertThat(RecordingDriver.names())
                .filteredOn(name -> name.matches(".*Request|execute"))
                .containsExactly(
                        "beginRequest", "execute", "endRequest", "beginRequest", "execute", "execute", "endRequest");
    }

    @Test
    void theLoginTimeoutOfTheWholeJvmIsLeftAlone() {
        // HikariCP sets it in other tests.
        DriverManager.setLoginTimeout(0);
        RecordingDriver.builder().build(PoolSettings.builder().count(1).build()).close();
        assertThat(DriverManager.getLoginTimeout()).isZero();
    }

    @Test
    void backReferencesLeadToTheGuardedObjects() throws Exception {
        try (Connection connection = dataSource.getConnection()) {
            Statement statement = connection.createStatement();
            assertThat(statement.executeQuery("select 1").getStatement()).isSameAs(statement);
            assertThat(statement.getConnection()).isSameAs(connection);
            assertThat(connection.unwrap(Handle.class)).isSameAs(connection);
            assertThat(connection.getMetaData().getConnection()).isSameAs(connection);
            assertThat(connection.getMetaData().getSchemas().getStatement().getConnection())
                    .isSameAs(connection);
        }
    }

    @Test
    void theDriverGetsItsOwnValuesBack() throws Exception {
        try (Connection connection = dataSource.getConnection()) {
            connection.prepareStatement("select ?").setObject(1, connection.createBlob());
            assertThat(Proxy.isProxyClass(CALLS.getLast().arguments().get(1).getClass()))
                    .isTrue();
        }
    }

    @Test
    void streamsStopWithTheLoan() throws Exception {
        Connection connection = dataSource.getConnection();
        InputStream in = connection.createBlob().getBinaryStream();
        OutputStream out = connection.createBlob().setBinaryStream(1);
        Reader reader = connection.createClob().getCharacterStream();
        Writer writer = connection.createClob().setCharacterStream(1);
        assertThat(in.read()).isZero();
        assertThat(reader.read()).isEqualTo('t');
        connection.close();
        assertThatIOException().isThrownBy(in::read);
        assertThatIOException().isThrownBy(reader::read);
        assertThatIOException().isThrownBy(() -> out.write(1));
        assertThatIOException().isThrownBy(() -> writer.write("a"));
    }

    @Test
    void anUntouchedConnectionCostsNoCallToTheDriver() throws Exception {
        try (ExclusiveDataSource lazy =
                RecordingDriver.builder().build(PoolSettings.builder().count(1).build())) {
            CALLS.clear();
            lazy.getConnection().close();
            assertThat(CALLS).isEmpty();
        }
    }

    @Test
    void forgottenStatementsAreClosedAndClosedOnesAreForgotten() throws Exception {
        try (Connection connection = dataSource.getConnection()) {
            connection.createStatement();
            Statement older = connection.createStatement();
            for (int i = 0; i < 1000; i++) {
                Statement newer = connection.createStatement();
                older.close();
                older = newer;
            }
            assertThat(Stream.iterate((Resource) older, r -> r != null, r -> r.older))
                    .hasSizeLessThan(100);
            CALLS.clear();
        }
        assertThat(RecordingDriver.names()).filteredOn("close"::equals).hasSize(2);
    }

    @Test
    void closeRacingCloseReleasesOnce() throws Exception {
        CyclicBarrier together = new CyclicBarrier(2);
        for (int round = 0; round < 200; round++) {
            Connection connection = dataSource.getConnection();
            CompletableFuture<Void> other = new CompletableFuture<>();
            new Thread(() -> {
                        try (connection) {
                            together.await();
                        } catch (Exception e) {
                            other.completeExceptionally(e);
                        }
                        other.complete(null);
                    })
                    .start();
            together.await();
            connection.close();
            try (Connection next = dataSource.getConnection()) {
                other.join();
                connection.close();
                assertThat(next.isClosed()).isFalse();
                assertThat(dataSource.pool().counts().active()).isOne();
            }
        }
    }

    @Test
    void withoutAResetOnlyAPlainChangeOrALostConnectionCostsALogin() throws Exception {
        run("call p()");
        assertThat(RecordingDriver.names()).contains("rollback").doesNotContain("connect");
        run("alter session set a = 1");
        run("select 1");
        assertThat(RecordingDriver.names()).containsOnlyOnce("connect");

        CALLS.clear();
        RecordingDriver.lost = true;
        assertThatThrownBy(() -> run("select 1")).hasMessage("gone");
        await().untilAsserted(() -> assertThat(RecordingDriver.names()).containsOnlyOnce("connect"));
    }

    @Test
    void aFunctionCostsNothingWhereNothingCanBeDoneAboutIt() throws Exception {
        run("select nvl(a, 1) from t");
        assertThat(RecordingDriver.names()).doesNotContain("rollback", "setAutoCommit", "connect");
    }

    @Test
    void aDatabaseThatLivesInItsConnectionIsNotReplacedAway() throws Exception {
        try (ExclusiveDataSource memory = ExclusiveDataSource.builder("jdbc:recording::memory:")
                .driverClassName(RecordingDriver.class.getName())
                .build(PoolSettings.builder().count(1).build())) {
            Sql.run(memory, "pragma foreign_keys = on");
            Sql.run(memory, "select 1");
            assertThat(RecordingDriver.names()).containsOnlyOnce("connect");
        }
    }

    private void run(String sql) throws SQLException {
        Sql.run(dataSource, sql);
    }

    private static List<Method> methods(Class<?> type) {
        return Arrays.stream(type.getMethods())
                .filter(method -> !Modifier.isStatic(method.getModifiers()))
                .toList();
    }

    /** Different at each position, so that swapped arguments show. */
    private static Object[] arguments(Method method) {
        List<Object> arguments = new ArrayList<>();
        for (Class<?> type : method.getParameterTypes()) {
            int position = arguments.size() + 1;
            Map<Class<?>, Object> values = Map.ofEntries(
                    Map.entry(boolean.class, position % 2 == 0),
                    Map.entry(byte.class, (byte) position),
                    Map.entry(short.class, (short) position),
                    Map.entry(int.class, position),
                    Map.entry(long.class, (long) position),
                    Map.entry(float.class, (float) position),
                    Map.entry(double.class, (double) position),
                    Map.entry(String.class, "select " + position),
                    Map.entry(Object.class, "value " + position),
                    Map.entry(Class.class, String.class),
                    Map.entry(Executor.class, (Executor) Runnable::run));
            arguments.add(values.get(type));
        }
        return arguments.toArray();
    }
}
