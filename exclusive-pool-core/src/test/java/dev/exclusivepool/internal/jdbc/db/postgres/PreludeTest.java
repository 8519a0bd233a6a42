package dev.exclusivepool.internal.jdbc.db.postgres;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Programs;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.StringReader;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.postgresql.core.BaseConnection;

/** A command that rides on the driver's next request must take effect exactly as if it had gone first by itself. */
class PreludeTest {
    private static final String TENANT = "select current_setting('app.tenant')";

    private static PostgresServer server;

    @BeforeAll
    static void start() {
        server = PostgresServer.start();
        server.createUser("app", "app-secret");
        server.execute("create table seen (n int, tenant text default current_setting('app.tenant', true))");
        // The server makes its own key, since it insists on one that only it can read.
        server.execute(
                "copy (select 1 where false) to program '" + Programs.require("openssl", "openssl")
                        + " req -x509 -nodes -newkey rsa:2048 -subj /CN=test -keyout server.key -out server.crt'",
                "alter system set ssl = on",
                "select pg_reload_conf()");
        await().until(() -> server.query("show ssl").contains("on"));
    }

    @AfterAll
    static void stop() {
        server.close();
    }

    private static BaseConnection connect(String options) throws SQLException {
        return DriverManager.getConnection(server.url() + "?" + options, "app", "app-secret")
                .unwrap(BaseConnection.class);
    }

    private static Prelude intercept(BaseConnection connection) throws SQLException {
        return Objects.requireNonNull(DriverStreams.intercept(connection.getQueryExecutor()));
    }

    private interface Request {
        void send(BaseConnection connection) throws Exception;
    }

    private static void batch(Connection connection, int n) throws SQLException {
        try (PreparedStatement insert = connection.prepareStatement("insert into seen (n) values (?)")) {
            for (int i = 0; i < 600; i++) {
                insert.setInt(1, n);
                insert.addBatch();
            }
            insert.executeBatch();
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "sslmode=disable",
                "sslmode=require",
                "preferQueryMode=simple",
                "autosave=always",
                "prepareThreshold=-1"
            })
    void itTakesEffectWhateverTheDriverSendsNext(String options) throws Exception {
        List<Request> requests = List.of(
                connection -> {},
                connection -> assertThat(connection.isValid(30)).isTrue(),
                connection -> run(connection, "vacuum seen"),
                connection -> run(connection, "do $$ begin commit; end $$"),
                connection -> run(connection, "begin isolation level serializable", "rollback"),
                connection -> assertThatThrownBy(() -> run(connection, "select 1 / 0"))
                        .hasMessageContaining("zero"),
                connection ->
                        assertThatThrownBy(() -> run(connection, "nonsense")).hasMessageContaining("syntax"),
                connection -> assertThat(ask(connection, "select repeat('C', 100000)"))
                        .hasSize(100_000),
                connection -> connection.getMetaData().getSchemas().close(),
                connection -> connection.getCopyAPI().copyIn("copy seen (n) from stdin", new StringReader("1\n")),
                connection -> batch(connection, 1),
                connection -> {
                    run(connection, "listen news", "notify news");
                    assertThat(connection.getNotifications()).hasSize(1);
                },
                connection -> {
                    connection.setAutoCommit(false);
                    try (PreparedStatement select = connection.prepareStatement("select generate_series(1, 10)")) {
                        select.setFetchSize(3);
                        ResultSet rows = select.executeQuery();
                        for (int i = 1; i <= 10; i++) {
                            assertThat(rows.next()).isTrue();
                        }
                    }
                    connection.rollback();
                    connection.setAutoCommit(true);
                });
        try (BaseConnection connection = connect(options)) {
            Prelude prelude = intercept(connection);
            for (int i = 0; i < requests.size(); i++) {
                prelude.queue("SET app.tenant = 'overtaken'");
                prelude.queue("SET app.tenant = 't" + i + "'");
                assertThat(prelude.isAnswered()).isFalse();
                requests.get(i).send(connection);
                assertThat(ask(connection, TENANT)).isEqualTo("t" + i);
                assertThat(prelude.isAnswered()).isTrue();
            }
            assertThat((Throwable) connection.getWarnings()).isNull();
        }
        assertThat(server.query("select distinct tenant from seen order by 1")).containsExactly("t10", "t9");
    }

    @ParameterizedTest
    @ValueSource(strings = {"sslmode=disable", "sslmode=require", "preferQueryMode=simple"})
    void ifItFailsNothingRunsAndTheConnectionEnds(String options) throws SQLException {
        for (Request request : List.<Request>of(
                connection -> run(connection, "rollback; insert into seen values (2)"),
                connection -> batch(connection, 2))) {
            try (BaseConnection connection = connect(options)) {
                intercept(connection).queue("SET work_mem = 'nonsense'");

                assertThatThrownBy(() -> request.send(connection)).isInstanceOf(SQLException.class);
                assertThat(connection.isClosed()).isTrue();
            }
        }
        assertThat(server.query("select n from seen where n = 2")).isEmpty();
    }

    @Test
    void theDriverGetsExactlyItsOwnMessagesWhereverAReadEnds() throws IOException {
        byte[] wire = messages("A12C1N2C12SC12DCZ");
        byte[] drivers = messages("ANS12DCZ");

        for (int size = 1; size <= wire.length; size++) {
            Prelude prelude = new Prelude(new ByteArrayInputStream(wire), OutputStream.nullOutputStream());
            prelude.queue("SET a.b = 1");
            prelude.output.write('S');
            assertThat(readAll(prelude.input, size)).as("reads of %d", size).isEqualTo(drivers);
        }
    }

    /** Bodies are full of bytes that look like the types which are hidden. */
    private static byte[] messages(String types) {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        for (int i = 0; i < types.length(); i++) {
            char type = types.charAt(i);
            String body = Character.isDigit(type) ? "" : "C1E2".repeat(type == 'D' ? 70 : 1);
            ByteBuffer message =
                    ByteBuffer.allocate(5 + body.length()).put((byte) type).putInt(4 + body.length());
            body.chars().forEach(c -> message.put((byte) c));
            all.writeBytes(message.array());
        }
        return all.toByteArray();
    }

    private static byte[] readAll(InputStream in, int size) throws IOException {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        byte[] buffer = new byte[size + 3];
        for (int read; (read = in.read(buffer, 3, size)) >= 0; ) {
            all.write(buffer, 3, read);
        }
        return all.toByteArray();
    }
}
