package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.jdbc.db.Setting;
import java.sql.Array;
import java.sql.DatabaseMetaData;
import java.sql.SQLClientInfoException;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Savepoint;
import java.sql.ShardingKey;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** The connection that a holder sees: the JDBC methods that decide something. {@link Holding} has its state. */
public final class Handle extends ConnectionDelegate {
    Handle(@Nullable Borrower borrower, boolean autoCommit) {
        super(borrower, autoCommit);
    }

    @Override
    Handle handle() {
        return this;
    }

    /** Throws if SQL issued now would run for another user or node than the caller asks for. */
    public void checkRoute() throws SQLException {
        if (!isOnCallersRoute()) {
            use(step(Loan::checkRoute));
        }
    }

    @Override
    public void abort(@Nullable Executor executor) throws SQLException {
        if (executor == null) {
            throw new SQLException("abort needs an executor");
        }
        abandon(executor);
    }

    @Override
    public boolean isClosed() throws SQLException {
        Loan held = loan();
        return hasClosed() || (held != null && (held.session.isHalted() || held.driverConnection.isClosed()));
    }

    @Override
    public boolean isValid(int seconds) throws SQLException {
        Loan held = loan();
        return !hasClosed()
                && (held == null || !held.session.isCancelled())
                && ask(loan -> {
                    boolean valid = loan.driverConnection.isValid(seconds);
                    if (!valid) {
                        loan.session.noteBroken();
                    }
                    return valid;
                });
    }

    @Override
    public boolean getAutoCommit() throws SQLException {
        requireOpen();
        return driverKnowsModes() ? ask(loan -> loan.driverConnection.getAutoCommit()) : wanted().autoCommit();
    }

    @Override
    public void setAutoCommit(boolean autoCommit) throws SQLException {
        want(modes -> modes.withAutoCommit(autoCommit), true, loan -> loan.setAutoCommit(autoCommit));
    }

    @Override
    public boolean isReadOnly() throws SQLException {
        return (Boolean) mode(Setting.READ_ONLY, wanted().readOnly());
    }

    @Override
    public void setReadOnly(boolean readOnly) throws SQLException {
        want(modes -> modes.withReadOnly(readOnly), true, loan -> loan.setMode(Setting.READ_ONLY, readOnly));
    }

    @Override
    public int getTransactionIsolation() throws SQLException {
        return (Integer) mode(Setting.ISOLATION, wanted().isolation());
    }

    @Override
    public void setTransactionIsolation(int level) throws SQLException {
        boolean standard = Integer.bitCount(level) == 1 && level > 0 && level <= TRANSACTION_SERIALIZABLE;
        want(modes -> modes.withIsolation(level), standard, loan -> loan.setMode(Setting.ISOLATION, level));
    }

    private Object mode(Setting setting, @Nullable Object wanted) throws SQLException {
        requireOpen();
        if (driverKnowsModes()) {
            return ask(loan -> Objects.requireNonNull(loan.session.dialect.read(setting)));
        }
        return wanted != null ? wanted : constant(setting, loan -> loan.session.defaults.get(setting));
    }

    @Override
    public void commit() throws SQLException {
        endTransaction(Loan::commit);
    }

    @Override
    public void rollback() throws SQLException {
        endTransaction(Loan::rollback);
    }

    @Override
    public Savepoint setSavepoint() throws SQLException {
        return use(loan -> loan.asTenant(loan.driverConnection::setSavepoint));
    }

    @Override
    public Savepoint setSavepoint(String name) throws SQLException {
        return use(loan -> loan.asTenant(() -> loan.driverConnection.setSavepoint(name)));
    }

    @Override
    public Array createArrayOf(String type, Object[] elements) throws SQLException {
        return use(loan -> loan.asTenant(() -> super.createArrayOf(type, elements)));
    }

    @Override
    public DatabaseMetaData getMetaData() throws SQLException {
        requireOpen();
        return new LentDatabaseMetaData(this);
    }

    /** A connection with warnings stays with its holder, so a handle without a loan has none. */
    @Override
    public @Nullable SQLWarning getWarnings() throws SQLException {
        return ifLent(loan -> loan.driverConnection.getWarnings());
    }

    @Override
    public void clearWarnings() throws SQLException {
        ifLent(step(loan -> loan.driverConnection.clearWarnings()));
    }

    @Override
    public @Nullable String getCatalog() throws SQLException {
        return constant(Setting.CATALOG, loan -> loan.driverConnection.getCatalog());
    }

    @Override
    public void setCatalog(String catalog) throws SQLException {
        change(Setting.CATALOG, "", loan -> {
            loan.driverConnection.setCatalog(catalog);
            loan.session.tenancy.afterSetter();
        });
    }

    /** A driver may run a query for it, which begins a transaction. */
    @Override
    public @Nullable String getSchema() throws SQLException {
        return use(loan -> loan.asTenant(loan.driverConnection::getSchema));
    }

    @Override
    public void setSchema(String schema) throws SQLException {
        change(
                Setting.SCHEMA,
                "",
                loan -> loan.asTenant(() -> {
                    loan.driverConnection.setSchema(schema);
                    loan.session.tenancy.afterSetter();
                    return true;
                }));
    }

    @Override
    public int getHoldability() throws SQLException {
        return constant(Setting.HOLDABILITY, loan -> loan.driverConnection.getHoldability());
    }

    @Override
    public void setHoldability(int holdability) throws SQLException {
        change(Setting.HOLDABILITY, "", loan -> loan.driverConnection.setHoldability(holdability));
    }

    @Override
    public int getNetworkTimeout() throws SQLException {
        return constant(Setting.NETWORK_TIMEOUT, loan -> loan.driverConnection.getNetworkTimeout());
    }

    @Override
    public void setNetworkTimeout(Executor executor, int millis) throws SQLException {
        change(Setting.NETWORK_TIMEOUT, "", loan -> loan.driverConnection.setNetworkTimeout(executor, millis));
    }

    /** A copy, because drivers hand out the map that they use. */
    @Override
    public @Nullable Map<String, Class<?>> getTypeMap() throws SQLException {
        Map<String, Class<?>> map = ask(loan -> loan.driverConnection.getTypeMap());
        return map == null ? null : new HashMap<>(map);
    }

    @Override
    public void setTypeMap(Map<String, Class<?>> map) throws SQLException {
        change(Setting.TYPE_MAP, "", loan -> loan.driverConnection.setTypeMap(map));
    }

    @Override
    public @Nullable Properties getClientInfo() throws SQLException {
        Properties info = ask(loan -> loan.driverConnection.getClientInfo());
        return info == null ? null : (Properties) info.clone();
    }

    @Override
    public void setClientInfo(String name, String value) throws SQLClientInfoException {
        changeClientInfo(List.of(String.valueOf(name)), loan -> loan.driverConnection.setClientInfo(name, value));
    }

    @Override
    public void setClientInfo(Properties info) throws SQLClientInfoException {
        changeClientInfo("", loan -> loan.driverConnection.setClientInfo(info));
    }

    private void changeClientInfo(Object part, Step setter) throws SQLClientInfoException {
        try {
            change(Setting.CLIENT_INFO, part, setter);
        } catch (SQLClientInfoException e) {
            throw e;
        } catch (SQLException e) {
            throw new SQLClientInfoException(e.getMessage(), e.getSQLState(), Map.of(), e);
        }
    }

    @Override
    public void setShardingKey(ShardingKey key) throws SQLException {
        reshard(step(loan -> super.setShardingKey(key)));
    }

    @Override
    public void setShardingKey(ShardingKey key, ShardingKey superKey) throws SQLException {
        reshard(step(loan -> super.setShardingKey(key, superKey)));
    }

    @Override
    public boolean setShardingKeyIfValid(ShardingKey key, int seconds) throws SQLException {
        return reshard(loan -> super.setShardingKeyIfValid(key, seconds));
    }

    @Override
    public boolean setShardingKeyIfValid(ShardingKey key, ShardingKey superKey, int seconds) throws SQLException {
        return reshard(loan -> super.setShardingKeyIfValid(key, superKey, seconds));
    }

    /** Nothing takes a connection back from another shard. */
    private boolean reshard(Call<Boolean> setter) throws SQLException {
        return use(loan -> {
            boolean set = setter.on(loan);
            loan.session.noteSpent();
            return set;
        });
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        return type == Handle.class
                ? type.cast(this)
                : use(loan -> Guarded.unwrap(loan, this, loan.driverConnection, type));
    }

    @Override
    public boolean isWrapperFor(Class<?> type) throws SQLException {
        return type == Handle.class
                || constant(type, loan -> Guarded.isWrapperFor(loan, this, loan.driverConnection, type));
    }

    /** Not the driver's text, which can hold the URL. */
    @Override
    public String toString() {
        Loan held = loan();
        Route route = route();
        String whose = held == null
                ? "for " + route
                : "of " + RouteGuard.holder(route, held.session.login) + " on " + held.session.login.node();
        return "Connection " + whose + (hasClosed() ? " (closed)" : "");
    }
}
