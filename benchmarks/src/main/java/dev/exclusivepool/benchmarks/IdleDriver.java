package dev.exclusivepool.benchmarks;

import static net.bytebuddy.matcher.ElementMatchers.isAbstract;

import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.DriverPropertyInfo;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Properties;
import java.util.logging.Logger;
import net.bytebuddy.ByteBuddy;
import net.bytebuddy.implementation.StubMethod;
import org.jspecify.annotations.Nullable;

/** A driver that does nothing. Its objects are real classes, because a proxy would cost more than the pools do. */
public final class IdleDriver implements Driver {
    static final String URL = "jdbc:idle://127.0.0.1:1/none";
    static final int ROWS = 1000;

    private static final IdleConnection CONNECTION = prototype(IdleConnection.class);
    private static final IdleStatement STATEMENT = prototype(IdleStatement.class);
    private static final IdleRows RESULTS = prototype(IdleRows.class);
    private static final DatabaseMetaData META_DATA = prototype(DatabaseMetaData.class);

    static {
        try {
            DriverManager.registerDriver(new IdleDriver());
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    private static <T> T prototype(Class<T> type) {
        try {
            return new ByteBuddy()
                    .subclass(type)
                    .method(isAbstract())
                    .intercept(StubMethod.INSTANCE)
                    .make()
                    .load(IdleDriver.class.getClassLoader())
                    .getLoaded()
                    .getConstructor()
                    .newInstance();
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    @Override
    public @Nullable Connection connect(String url, Properties info) {
        return acceptsURL(url) ? (Connection) CONNECTION.copy() : null;
    }

    @Override
    public boolean acceptsURL(String url) {
        return url.startsWith("jdbc:idle:");
    }

    @Override
    public DriverPropertyInfo[] getPropertyInfo(String url, Properties info) {
        return new DriverPropertyInfo[0];
    }

    @Override
    public int getMajorVersion() {
        return 1;
    }

    @Override
    public int getMinorVersion() {
        return 0;
    }

    @Override
    public boolean jdbcCompliant() {
        return false;
    }

    @Override
    public Logger getParentLogger() {
        return Logger.getGlobal();
    }

    public abstract static class Prototype implements Cloneable {
        final Object copy() {
            try {
                return clone();
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }
    }

    public abstract static class IdleConnection extends Prototype implements Connection {
        private boolean autoCommit = true;

        @Override
        public boolean isValid(int seconds) {
            return true;
        }

        @Override
        public boolean getAutoCommit() {
            return autoCommit;
        }

        @Override
        public void setAutoCommit(boolean autoCommit) {
            this.autoCommit = autoCommit;
        }

        @Override
        public int getTransactionIsolation() {
            return TRANSACTION_READ_COMMITTED;
        }

        @Override
        public DatabaseMetaData getMetaData() {
            return META_DATA;
        }

        @Override
        public PreparedStatement prepareStatement(String sql) {
            return (PreparedStatement) STATEMENT.copy();
        }
    }

    public abstract static class IdleStatement extends Prototype implements PreparedStatement {
        @Override
        public ResultSet executeQuery() {
            return (ResultSet) RESULTS.copy();
        }
    }

    public abstract static class IdleRows extends Prototype implements ResultSet {
        private int row;

        @Override
        public boolean next() {
            return ++row <= ROWS;
        }

        @Override
        public int getInt(int column) {
            return row;
        }

        @Override
        public long getLong(int column) {
            return row + (long) column;
        }

        @Override
        public String getString(int column) {
            return "text";
        }
    }
}
