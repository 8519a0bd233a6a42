package dev.exclusivepool.benchmarks;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.CompilerControl;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.infra.Blackhole;

/** The JMH workloads for a DataSource. */
@State(Scope.Benchmark)
@SuppressWarnings("NullAway.Init") // JMH fills the fields.
public class Borrowing {
    @Param({Contender.OURS, Contender.HIKARI, Contender.AGROAL})
    public String pool;

    private Contender contender;
    private DataSource dataSource;

    @Setup
    public void open() throws SQLException {
        contender = Contender.open(pool);
        dataSource = contender.dataSource();
    }

    @TearDown
    public void close() throws Exception {
        contender.owner().close();
    }

    @Benchmark
    public Connection borrow() throws SQLException {
        Connection connection = dataSource.getConnection();
        connection.close();
        return connection;
    }

    @Benchmark
    public boolean statement() throws SQLException {
        try (Connection connection = dataSource.getConnection();
                PreparedStatement statement = connection.prepareStatement("update account set seen = 1 where id = ?")) {
            statement.setInt(1, 1);
            return statement.execute();
        }
    }

    @Benchmark
    public void rows(Blackhole sink) throws SQLException {
        try (Connection connection = dataSource.getConnection();
                PreparedStatement statement = connection.prepareStatement("select id, total, name from account");
                ResultSet rows = statement.executeQuery()) {
            // As in an application, where the rows are handed to a mapper.
            read(rows, sink);
        }
    }

    @CompilerControl(CompilerControl.Mode.DONT_INLINE)
    private static void read(ResultSet rows, Blackhole sink) throws SQLException {
        while (rows.next()) {
            sink.consume(rows.getInt(1));
            sink.consume(rows.getLong(2));
            sink.consume(rows.getString(3));
        }
    }
}
