package dev.exclusivepool.jdbc;

import static dev.exclusivepool.jdbc.Sql.ask;
import static dev.exclusivepool.jdbc.Sql.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.testing.MariaDbServer;
import dev.exclusivepool.testing.PostgresServer;
import dev.exclusivepool.testing.Relay;
import java.io.InputStream;
import java.sql.Array;
import java.sql.Clob;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLXML;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import javax.sql.DataSource;
import org.h2.jdbc.JdbcBlob;
import org.h2.jdbc.JdbcClob;
import org.h2.jdbc.JdbcResultSetMetaData;
import org.h2.jdbc.JdbcSQLXML;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.mariadb.jdbc.MariaDbBlob;
import org.mariadb.jdbc.MariaDbClob;
import org.postgresql.PGConnection;
import org.postgresql.PGResultSetMetaData;
import org.postgresql.PGStatement;
import org.postgresql.jdbc.PgArray;
import org.postgresql.jdbc.PgDatabaseMetaData;
import org.postgresql.jdbc.PgResultSet;
import org.postgresql.jdbc.PgResultSetMetaData;
import org.postgresql.jdbc.PgSQLXML;
import org.postgresql.util.PGobject;

/** What applications do on HikariCP, run on both pools with one connection. */
class LikeHikariTest {
    @AutoClose
    private static PostgresServer postgres;

    @AutoClose
    private static MariaDbServer mariaDb;

    private final List<AutoCloseable> opened = new ArrayList<>();

    enum Pool {
        HIKARI,
        OURS
    }

    @BeforeAll
    static void start() {
        postgres = PostgresServer.start();
        postgres.createUser("app", "secret");
        postgres.execute("create table item (id int)", "create type mood as enum ('ok', 'sad')");
        mariaDb = MariaDbServer.start();
        mariaDb.createUser("app", "secret");
    }

    @AfterEach
    void close() throws Exception {
        for (AutoCloseable pool : opened) {
            pool.close();
        }
    }

    private DataSource open(Pool pool, String url) {
        if (pool == Pool.OURS) {
            return keep(ExclusiveDataSource.builder(url)
                    .build(PoolSettings.builder()
                            .defaultUser("app", "secret")
                            .count(1)
                            .build()));
        }
        HikariDataSource hikari = keep(new HikariDataSource());
        hikari.setJdbcUrl(url);
        hikari.setUsername("app");
        hikari.setPassword("secret");
        hikari.setMaximumPoolSize(1);
        return hikari;
    }

    private <T extends AutoCloseable> T keep(T closeable) {
        opened.add(0, closeable);
        return closeable;
    }

    private static ResultSet row(Connection connection, String sql) throws SQLException {
        ResultSet row = connection.prepareStatement(sql).executeQuery();
        row.next();
        return row;
    }

    @ParameterizedTest
    @EnumSource
    void castsToPostgresTypes(Pool pool) throws SQLException {
        try (Connection connection = open(pool, postgres.url()).getConnection()) {
            ResultSet row = row(connection, "select array[1], '<a/>'::xml, '{}'::json, (select 1) from pg_class");
            assertThat(connection.unwrap(Connection.class)).isInstanceOf(PGConnection.class);
            assertThat(row.getStatement().unwrap(Statement.class)).isInstanceOf(PGStatement.class);
            assertThat(row.unwrap(ResultSet.class)).isInstanceOf(PgResultSet.class);
            assertThat(connection.getMetaData().unwrap(DatabaseMetaData.class)).isInstanceOf(PgDatabaseMetaData.class);
            assertThat(List.of(row.getArray(1), row.getObject(1), row.getObject(1, Array.class)))
                    .hasOnlyElementsOfType(PgArray.class);
            assertThat(row.getSQLXML(2)).isInstanceOf(PgSQLXML.class);
            assertThat(row.getObject(3)).isInstanceOf(PGobject.class);
            ResultSetMetaData columns =
                    connection.prepareStatement("select id as other from item").getMetaData();
            assertThat(((PGResultSetMetaData) columns).getBaseTableName(1)).isEqualTo("item");
            assertThat(((PgResultSetMetaData) columns).getBaseColumnName(1)).isEqualTo("id");
        }
    }

    @ParameterizedTest
    @EnumSource
    void castsToMariaDbAndMySqlTypesWhoseValuesOutliveTheLoan(Pool pool) throws SQLException {
        List<ResultSet> rows = new ArrayList<>();
        List<Object> values = new ArrayList<>();
        for (String url : List.of(mariaDb.url(), mariaDb.url().replace("mariadb", "mysql"))) {
            try (Connection connection = open(pool, url).getConnection()) {
                ResultSet row = row(connection, "select cast('ab' as binary), 'cd' as text");
                rows.add(row);
                values.addAll(List.of(row.getBlob(1), row.getClob(2), row.getMetaData()));
            }
        }
        assertThat(rows).allMatch(LikeHikariTest::isClosed);
        assertThat(((MariaDbBlob) values.get(0)).getBytes(1, 2)).asString().isEqualTo("ab");
        assertThat(((MariaDbClob) values.get(1)).getSubString(1, 2)).isEqualTo("cd");
        assertThat(((ResultSetMetaData) values.get(2)).getColumnLabel(2)).isEqualTo("text");
        assertThat(((com.mysql.cj.jdbc.Blob) values.get(3)).getBytes(1, 2))
                .asString()
                .isEqualTo("ab");
        assertThat(((com.mysql.cj.jdbc.Clob) values.get(4)).getSubString(1, 2)).isEqualTo("cd");
        assertThat(((com.mysql.cj.jdbc.result.ResultSetMetaData) values.get(5)).getColumnLabel(2))
                .isEqualTo("text");
    }

    @ParameterizedTest
    @EnumSource
    void castsToTheLargeObjectsOfEmbeddedH2WhichOutliveTheLoan(Pool pool) throws SQLException {
        List<Object> values = new ArrayList<>();
        Clob created;
        try (Connection connection = open(pool, "jdbc:h2:mem:lobs").getConnection()) {
            ResultSet row = row(connection, "select cast('ab' as clob), cast(x'6364' as blob)");
            assertThat(row.getMetaData()).isInstanceOf(JdbcResultSetMetaData.class);
            values.addAll(List.of(row.getObject(1), row.getBlob(2), row.getSQLXML(1)));
            created = connection.createClob();
        }
        assertThat(((JdbcClob) values.get(0)).getSubString(1, 2)).isEqualTo("ab");
        assertThat(((JdbcBlob) values.get(1)).getBytes(1, 2)).asString().isEqualTo("cd");
        assertThat(((JdbcSQLXML) values.get(2)).getString()).isEqualTo("ab");
        assertThatThrownBy(() -> ((Clob) values.get(0)).setString(1, "x")).isInstanceOf(SQLException.class);
        if (pool == Pool.OURS) {
            // Writing it would reach the session.
            assertThatThrownBy(() -> created.setString(1, "x")).hasMessageContaining("gone back");
        }
    }

    @ParameterizedTest
    @EnumSource
    void aClobOfSqliteOutlivesTheLoan(Pool pool) throws SQLException {
        Clob text;
        try (Connection connection = open(pool, "jdbc:sqlite::memory:").getConnection()) {
            text = row(connection, "select 'ab'").getClob(1);
        }
        assertThat(text.getSubString(1, 2)).isEqualTo("ab");
    }

    private static boolean isClosed(ResultSet row) {
        try {
            return row.isClosed();
        } catch (SQLException e) {
            throw new AssertionError(e);
        }
    }

    @ParameterizedTest
    @EnumSource
    void valuesThatWereFetchedWholeAreReadAfterTheReturn(Pool pool) throws Exception {
        Relay relay = keep(Relay.to(postgres));
        Array numbers;
        Array moods;
        SQLXML xml;
        InputStream bytes;
        DataSource dataSource = open(pool, postgres.url(relay.node()));
        try (Connection connection = dataSource.getConnection()) {
            ResultSet row = row(connection, "select array[1, null, 3], array['sad']::mood[], '<a/>'::xml, 'ab'::bytea");
            numbers = (Array) row.getObject(1);
            moods = row.getArray(2);
            xml = row.getSQLXML(3);
            bytes = row.getBinaryStream(4);
        }
        // With the next holder on the connection, the pool has nothing of its own to send.
        keep(Sql.hold(dataSource));
        int roundTrips = relay.roundTrips();
        assertThat((Integer[]) numbers.getArray()).containsExactly(1, null, 3);
        assertThat((Integer[]) numbers.getArray(2, 2)).containsExactly(null, 3);
        assertThat(numbers).hasToString("{1,NULL,3}");
        List<String> rows = new ArrayList<>();
        for (ResultSet each = numbers.getResultSet(); each.next(); ) {
            rows.add(each.getInt(1) + "=" + each.getString("VALUE"));
        }
        assertThat(rows).containsExactly("1=1", "2=null", "3=3");
        assertThat(moods.getBaseTypeName()).isEqualTo("mood");
        assertThat((Object[]) moods.getArray()).containsExactly("sad");
        assertThat(xml.getString()).isEqualTo("<a/>");
        assertThat(bytes).hasContent("ab");
        // On HikariCP the driver asks for the enum's type, on a connection that is by now someone else's.
        assertThat(relay.roundTrips() == roundTrips).isEqualTo(pool == Pool.OURS);
    }

    @Test
    void aKeptArrayOfArraysOrBytesGivesItsElementsButNoWrongText() throws SQLException {
        List<Array> arrays = new ArrayList<>();
        try (Connection connection = open(Pool.OURS, postgres.url()).getConnection()) {
            ResultSet row = row(connection, "select array[array[1, 2]], array['ab'::bytea]");
            arrays.addAll(List.of(row.getArray(1), row.getArray(2)));
        }

        assertThat(arrays.get(0).getArray()).isEqualTo(new Integer[][] {{1, 2}});
        assertThat(arrays.get(1).getArray()).isEqualTo(new byte[][] {{'a', 'b'}});
        for (Array array : arrays) {
            assertThatThrownBy(array::getResultSet).hasMessageContaining("Use getArray()");
        }
    }

    @ParameterizedTest
    @EnumSource
    void anArrayIsBoundInTheNextBorrow(Pool pool) throws SQLException {
        for (String url : List.of(postgres.url(), "jdbc:h2:mem:arrays")) {
            DataSource dataSource = open(pool, url);
            List<Array> arrays = new ArrayList<>();
            try (Connection connection = dataSource.getConnection()) {
                arrays.add(connection.createArrayOf("int", new Integer[] {1, 2}));
                arrays.add(connection.createArrayOf("uuid", new UUID[] {new UUID(1, 2), new UUID(3, 4)}));
                arrays.add(row(connection, "select array['a', 'b']").getArray(1));
            }
            for (Array array : arrays) {
                try (Connection connection = dataSource.getConnection();
                        PreparedStatement echo = connection.prepareStatement("select ?, cardinality(?)")) {
                    echo.setArray(1, array);
                    echo.setObject(2, array);
                    ResultSet row = echo.executeQuery();
                    row.next();
                    assertThat((Object[]) row.getArray(1).getArray()).hasSize(2).isEqualTo(array.getArray());
                    assertThat(row.getInt(2)).isEqualTo(2);
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void aTransactionGoesOnAfterARuntimeExceptionThatItsCallerCatches(Pool pool) throws SQLException {
        DataSource dataSource = open(pool, postgres.url());
        try (Connection connection = dataSource.getConnection()) {
            connection.setAutoCommit(false);
            run(connection, "delete from item", "insert into item values (1)");
            ResultSet row = row(connection, "select 1");
            assertThatThrownBy(() -> row.findColumn(null)).isInstanceOf(NullPointerException.class);
            assertThatThrownBy(() -> connection.createStatement().execute(null))
                    .isInstanceOf(NullPointerException.class);
            connection.commit();
        }
        assertThat(ask(dataSource, "select count(*) from item")).isEqualTo("1");
    }

    @ParameterizedTest
    @EnumSource
    void anInMemorySqliteDatabaseSurvivesItsHolders(Pool pool) throws SQLException {
        DataSource dataSource = open(pool, "jdbc:sqlite::memory:");
        run(dataSource, "create table item (id int)");
        try (Connection connection = dataSource.getConnection()) {
            assertThatThrownBy(() -> connection.createStatement().execute(null)).isInstanceOf(RuntimeException.class);
        }
        run(dataSource, "BEGIN");
        assertThat(ask(dataSource, "select count(*) from item")).isEqualTo("0");
    }

    @Test
    void aDataSourceCanBeSetUpAsABean() throws SQLException {
        ExclusiveDataSource bean = keep(new ExclusiveDataSource());
        assertThatThrownBy(bean::getConnection).isInstanceOf(SQLException.class).hasMessageContaining("no url");
        bean.setUrl(postgres.url());
        bean.setUsername("app");
        bean.setPassword("secret");
        assertThat(ask(bean, "select current_user")).isEqualTo("app");
        assertThat(bean.pool().snapshot().toString()).doesNotContain("secret");
        assertThatIllegalStateException().isThrownBy(() -> bean.setUsername("other"));
    }
}
