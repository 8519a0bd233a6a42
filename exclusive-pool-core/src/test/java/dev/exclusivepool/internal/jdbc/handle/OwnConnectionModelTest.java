package dev.exclusivepool.internal.jdbc.handle;

import static org.assertj.core.api.Assertions.assertThat;

import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import dev.exclusivepool.jdbc.Sql;
import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.MySqlServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.SqlServer;
import java.sql.Array;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Promise 11. Six holders on two connections run random calls, each in step with a twin that has a connection and a table
 * of its own. Every result must be the twin's, or an error that names the cause. {@code -Dmodel.seed} and {@code
 * -Dmodel.sessions} choose other and longer runs.
 */
class OwnConnectionModelTest {
    private static final int HOLDERS = 6;
    private static final int SESSIONS = Integer.getInteger("model.sessions", 25);
    private static final int SEED = Integer.getInteger("model.seed", 0);
    private static final int CALLS = 40;

    private final AtomicInteger compared = new AtomicInteger();
    private final AtomicInteger withoutLoan = new AtomicInteger();

    private interface Action {
        Object on(Holder holder) throws SQLException;
    }

    private interface Command {
        void on(Holder holder) throws SQLException;
    }

    /** {@code mayRefuse}: it asks about an earlier statement, which the pool may decline to answer. */
    private record Call(String name, boolean mayRefuse, Action action) {}

    @ParameterizedTest
    @ValueSource(strings = {"postgresql", "mariadb", "mysql"})
    void aHolderCannotTell(String database) throws Exception {
        boolean postgres = database.equals("postgresql");
        ExecutorService threads = Executors.newFixedThreadPool(HOLDERS);
        try (SqlServer server = postgres
                ? PostgresServer.start()
                : database.equals("mysql") ? MySqlServer.start() : MariaDbServer.start()) {
            server.createUser("app", "secret");
            for (int i = 0; i < HOLDERS; i++) {
                for (String table : List.of("own" + i, "pooled" + i)) {
                    server.execute(
                            "create table " + table + " (id serial primary key, v int)",
                            "insert into " + table + " (v) values (1), (2), (3), (4), (5)");
                }
            }
            try (ExclusiveDataSource pool = ExclusiveDataSource.builder(server.url())
                    .build(PoolSettings.builder()
                            .defaultUser("app", "secret")
                            .count(2)
                            .build())) {
                List<Call> calls = calls(postgres);
                for (Future<Void> holder : threads.invokeAll(IntStream.range(0, HOLDERS)
                        .<Callable<Void>>mapToObj(i -> () -> walk(server, pool, calls, i))
                        .toList())) {
                    holder.get();
                }
            }
        } finally {
            threads.shutdownNow();
        }
        assertThat(compared.get()).isGreaterThan(HOLDERS * SESSIONS * CALLS / 2);
        assertThat(withoutLoan.get())
                .as("calls after which others could use the connection")
                .isGreaterThan(compared.get() / 20);
    }

    private Void walk(SqlServer server, ExclusiveDataSource pool, List<Call> calls, int number) throws SQLException {
        Random random = new Random(SEED * 100L + number);
        for (int session = 0; session < SESSIONS; session++) {
            try (Connection own = DriverManager.getConnection(server.url(), "app", "secret");
                    Connection pooled = pool.getConnection()) {
                Holder twin = new Holder(own, "own" + number);
                Holder holder = new Holder(pooled, "pooled" + number);
                List<String> history = new ArrayList<>();
                for (int i = 0; i < CALLS; i++) {
                    Call call = calls.get(random.nextInt(calls.size()));
                    String result = holder.run(call);
                    String expected = twin.run(call);
                    // After a write that could have generated a key and did not, the last key may be the same user's
                    // earlier one.
                    if (call.mayRefuse
                            && (result.equals("error 55000")
                                    || (expected.equals("error 55000") && holder.hasWritten))) {
                        break;
                    }
                    history.add(0, call.name + " -> " + result);
                    assertThat(result)
                            .withFailMessage("Expected %s from the first of these, the newest: %s", expected, history)
                            .isEqualTo(expected);
                    compared.incrementAndGet();
                    withoutLoan.addAndGet(((Handle) pooled).loan() == null ? 1 : 0);
                }
            }
        }
        return null;
    }

    private static List<Call> calls(boolean postgres) {
        List<Call> calls = new ArrayList<>();
        for (boolean on : new boolean[] {true, false}) {
            run(calls, on ? 8 : 5, "setAutoCommit " + on, h -> h.connection.setAutoCommit(on));
            run(calls, on ? 3 : 5, "setReadOnly " + on, h -> h.connection.setReadOnly(on));
        }
        for (int level : new int[] {
            Connection.TRANSACTION_READ_COMMITTED,
            Connection.TRANSACTION_REPEATABLE_READ,
            Connection.TRANSACTION_SERIALIZABLE
        }) {
            run(calls, 1, "setTransactionIsolation " + level, h -> h.connection.setTransactionIsolation(level));
        }
        run(calls, 10, "commit", h -> h.connection.commit());
        run(calls, 4, "rollback", h -> h.connection.rollback());
        run(calls, 1, "setSavepoint", h -> h.savepoint = h.connection.setSavepoint());
        run(calls, 1, "rollback to it", h -> {
            if (h.savepoint != null) {
                h.connection.rollback(h.savepoint);
            }
        });
        ask(calls, 2, "getAutoCommit", h -> h.connection.getAutoCommit());
        ask(calls, 2, "isReadOnly", h -> h.connection.isReadOnly());
        ask(calls, 2, "getTransactionIsolation", h -> h.connection.getTransactionIsolation());
        // pgjdbc asks once in a connection's life, which fails in an aborted transaction.
        ask(calls, postgres ? 0 : 1, "getCatalog", h -> h.connection.getCatalog());
        ask(calls, 1, "getSchema", h -> h.connection.getSchema());
        ask(calls, 1, "getDatabaseProductName", h -> h.connection.getMetaData().getDatabaseProductName());
        ask(calls, 1, "getPrimaryKeys", h -> {
            try (ResultSet keys = h.connection.getMetaData().getPrimaryKeys(null, null, h.table)) {
                return keys.next() ? keys.getString("COLUMN_NAME") : "none";
            }
        });
        run(calls, 1, "setNetworkTimeout", h -> h.connection.setNetworkTimeout(Runnable::run, 60_000));
        ask(calls, 1, "getNetworkTimeout", h -> h.connection.getNetworkTimeout());
        ask(calls, 2, "getGeneratedKeys", Holder::insertForKey);
        run(calls, 1, "keep a statement", Holder::keep);
        ask(calls, 2, "run the kept statement", Holder::runKept);
        ask(calls, 2, "next kept row", h -> h.rows == null ? "none" : h.rows.next() ? h.rows.getString(1) : "end");
        run(calls, 4, "close the kept statement", Holder::dropKept);
        sql(calls, 12, "select sum(v), count(*) from %s");
        sql(calls, 4, "update %s set v = v + 1 where id < 4");
        sql(
                calls,
                1,
                "insert into %s (v) values (7)",
                "select v from %s where id = 1 for update",
                "select missing from %s");
        sql(calls, 1, "create temporary table scratch (v int)", "select count(*) from scratch", "begin", "commit");
        String pid = postgres ? "select pg_backend_pid()" : "select connection_id()";
        ask(calls, 1, "same session", h -> {
            String now = Sql.ask(h.connection, pid);
            h.session = h.session == null ? now : h.session;
            return h.session.equals(now);
        });
        if (postgres) {
            sql(calls, 4, "select current_setting('transaction_isolation'), current_setting('transaction_read_only')");
            sql(calls, 1, "set model.v = 'a'", "set local model.v = 'b'", "select pg_advisory_lock(hashtext('%s'))");
            sql(calls, 2, "select coalesce(current_setting('model.v', true), '')");
            sql(calls, 1, "select pg_advisory_unlock(hashtext('%s'))");
            lookBack(calls, "select lastval()", "select currval('%s_id_seq')");
            run(calls, 1, "createArrayOf", h -> h.array = h.connection.createArrayOf("int4", new Integer[] {1, 2}));
            ask(calls, 2, "bind the array", Holder::bindArray);
        } else {
            sql(calls, 4, "select @@autocommit");
            sql(calls, 1, "set @v = 1", "select get_lock('%s', 30)", "select release_lock('%s')", "select 1 / 0");
            sql(calls, 2, "select @v");
            sql(calls, 1, "select sql_calc_found_rows v from %s order by id limit 1");
            lookBack(calls, "select last_insert_id()");
            after(calls, "update %s set v = v + 1 where id < 3", "select row_count()");
            after(calls, "select sql_calc_found_rows v from %s limit 1", "select found_rows()");
            after(calls, "select cast('1x' as signed)", "show warnings");
        }
        return calls;
    }

    private static void ask(List<Call> calls, int weight, String name, Action action) {
        calls.addAll(Collections.nCopies(weight, new Call(name, false, action)));
    }

    private static void run(List<Call> calls, int weight, String name, Command command) {
        ask(calls, weight, name, holder -> {
            command.on(holder);
            return "done";
        });
    }

    private static void sql(List<Call> calls, int weight, String... statements) {
        for (String sql : statements) {
            ask(calls, weight, sql, holder -> holder.execute(sql));
        }
    }

    private static void lookBack(List<Call> calls, String... questions) {
        for (String sql : questions) {
            calls.add(new Call(sql, true, holder -> holder.execute(sql)));
        }
    }

    private static void after(List<Call> calls, String sql, String question) {
        calls.add(new Call(sql + "; " + question, true, holder -> holder.execute(sql) + holder.execute(question)));
    }

    private static final class Holder {
        final Connection connection;
        final String table;
        Savepoint savepoint;
        PreparedStatement kept;
        ResultSet rows;
        Array array;
        String session;
        boolean hasWritten;

        Holder(Connection connection, String table) {
            this.connection = connection;
            this.table = table;
        }

        String run(Call call) {
            try {
                return String.valueOf(call.action.on(this));
            } catch (SQLException e) {
                return "error " + e.getSQLState();
            }
        }

        String execute(String sql) throws SQLException {
            hasWritten |= sql.startsWith("update");
            try (Statement statement = connection.createStatement()) {
                if (!statement.execute(sql.replace("%s", table))) {
                    return statement.getUpdateCount() + " rows";
                }
                List<String> values = new ArrayList<>();
                for (ResultSet results = statement.getResultSet(); results.next(); ) {
                    for (int i = 1; i <= results.getMetaData().getColumnCount(); i++) {
                        values.add(results.getString(i));
                    }
                }
                return values.toString();
            }
        }

        long insertForKey() throws SQLException {
            try (PreparedStatement insert =
                    connection.prepareStatement("insert into " + table + " (v) values (9)", new String[] {"id"})) {
                insert.executeUpdate();
                ResultSet keys = insert.getGeneratedKeys();
                keys.next();
                return keys.getLong(1);
            }
        }

        void keep() throws SQLException {
            dropKept();
            kept = connection.prepareStatement("select v from " + table + " order by id");
            kept.setFetchSize(2);
        }

        Object runKept() throws SQLException {
            rows = null;
            rows = kept == null ? null : kept.executeQuery();
            return rows != null && rows.next() ? rows.getString(1) : "none";
        }

        void dropKept() throws SQLException {
            try (PreparedStatement closing = kept) {
                kept = null;
                rows = null;
            }
        }

        Object bindArray() throws SQLException {
            try (PreparedStatement select = connection.prepareStatement("select cardinality(?::int[])")) {
                select.setArray(1, array);
                ResultSet size = select.executeQuery();
                size.next();
                return size.getInt(1);
            }
        }
    }
}
