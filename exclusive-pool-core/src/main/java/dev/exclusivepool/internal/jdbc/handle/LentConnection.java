package dev.exclusivepool.internal.jdbc.handle;

import dev.exclusivepool.Route;
import dev.exclusivepool.internal.engine.Lease;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.sql.Effects;
import java.sql.Array;
import java.sql.SQLClientInfoException;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.ShardingKey;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** The connection that a holder sees: the methods that end the loan, or change something that must be put back. */
public final class LentConnection extends ConnectionDelegate {
    /** Null for a task, whose connection the pool takes back itself. */
    private final @Nullable Lease lease;

    private final Route borrowedUnder;

    LentConnection(JdbcSession session, @Nullable Lease lease, Route borrowedUnder) {
        super(session);
        this.lease = lease;
        this.borrowedUnder = borrowedUnder;
    }

    @Override
    LentConnection loan() {
        return this;
    }

    @Override
    Route borrowedUnder() {
        return borrowedUnder;
    }

    @Override
    boolean isTask() {
        return lease == null;
    }

    @Override
    public void checkRoute() throws SQLException {
        // A task is handed its connection by name. A borrowed one may be held for the caller by a framework.
        if (lease != null || inTransaction()) {
            session.routes.check(borrowedUnder, session.login, lease == null);
        }
    }

    @Override
    public void close() {
        if (lease != null && end()) {
            session.giveBack(this, lease);
        }
    }

    @Override
    public void abort(@Nullable Executor executor) throws SQLException {
        if (executor == null) {
            throw new SQLException("abort needs an executor");
        }
        if (!end()) {
            return;
        }
        if (lease != null) {
            lease.abandon();
        } else {
            session.refuseWork();
            executor.execute(session::cancel);
        }
    }

    @Override
    public boolean isClosed() throws SQLException {
        return hasEnded() || session.isHalted() || driverConnection.isClosed();
    }

    @Override
    public boolean isValid(int seconds) throws SQLException {
        if (hasEnded() || session.isCancelled()) {
            return false;
        }
        boolean valid = super.isValid(seconds);
        if (!valid) {
            session.noteBroken();
        }
        return valid;
    }

    @Override
    public void setAutoCommit(boolean autoCommit) throws SQLException {
        boolean changes = autoCommit != isAutoCommit();
        if (changes) {
            beforeTransactionEnds();
        }
        super.setAutoCommit(autoCommit);
        marks = autoCommit == session.autoCommit ? marks & ~AUTO_COMMIT_FLIPPED : marks | AUTO_COMMIT_FLIPPED;
        if (changes && (autoCommit || !has(Effects.BEGINS))) {
            transactionEnded();
        }
    }

    @Override
    public void commit() throws SQLException {
        beforeTransactionEnds();
        super.commit();
        transactionEnded();
    }

    @Override
    public void rollback() throws SQLException {
        beforeTransactionEnds();
        super.rollback();
        transactionEnded();
    }

    @Override
    public Savepoint setSavepoint() throws SQLException {
        return asTenant(super::setSavepoint);
    }

    @Override
    public Savepoint setSavepoint(String name) throws SQLException {
        return asTenant(() -> super.setSavepoint(name));
    }

    @Override
    public @Nullable String getSchema() throws SQLException {
        return asTenant(super::getSchema);
    }

    @Override
    public Array createArrayOf(String type, Object[] elements) throws SQLException {
        return asTenant(() -> super.createArrayOf(type, elements));
    }

    @Override
    public void setTransactionIsolation(int level) throws SQLException {
        change(Setting.ISOLATION);
        super.setTransactionIsolation(level);
        changed(Setting.ISOLATION, level);
    }

    @Override
    public void setReadOnly(boolean readOnly) throws SQLException {
        change(Setting.READ_ONLY);
        super.setReadOnly(readOnly);
        changed(Setting.READ_ONLY, readOnly);
    }

    @Override
    public void setCatalog(String catalog) throws SQLException {
        change(Setting.CATALOG);
        session.tenancy.forget();
        super.setCatalog(catalog);
    }

    @Override
    public void setSchema(String schema) throws SQLException {
        change(Setting.SCHEMA);
        asTenant(() -> {
            super.setSchema(schema);
            session.tenancy.forget();
            return true;
        });
    }

    @Override
    public void setHoldability(int holdability) throws SQLException {
        change(Setting.HOLDABILITY);
        super.setHoldability(holdability);
    }

    @Override
    public void setNetworkTimeout(Executor executor, int millis) throws SQLException {
        change(Setting.NETWORK_TIMEOUT);
        super.setNetworkTimeout(executor, millis);
    }

    @Override
    public void setTypeMap(Map<String, Class<?>> map) throws SQLException {
        change(Setting.TYPE_MAP);
        super.setTypeMap(map);
    }

    /** A copy, because drivers hand out the map that they use. */
    @Override
    public @Nullable Map<String, Class<?>> getTypeMap() throws SQLException {
        Map<String, Class<?>> map = super.getTypeMap();
        return map == null ? null : new HashMap<>(map);
    }

    @Override
    public @Nullable Properties getClientInfo() throws SQLException {
        Properties info = super.getClientInfo();
        return info == null ? null : (Properties) info.clone();
    }

    @Override
    public void setClientInfo(String name, String value) throws SQLClientInfoException {
        changeClientInfo(() -> driverConnection.setClientInfo(name, value));
    }

    @Override
    public void setClientInfo(Properties info) throws SQLClientInfoException {
        changeClientInfo(() -> driverConnection.setClientInfo(info));
    }

    @Override
    public void setShardingKey(ShardingKey key) throws SQLException {
        super.setShardingKey(key);
        session.noteSpent();
    }

    @Override
    public void setShardingKey(ShardingKey key, ShardingKey superKey) throws SQLException {
        super.setShardingKey(key, superKey);
        session.noteSpent();
    }

    @Override
    public boolean setShardingKeyIfValid(ShardingKey key, int seconds) throws SQLException {
        boolean set = super.setShardingKeyIfValid(key, seconds);
        session.noteSpent();
        return set;
    }

    @Override
    public boolean setShardingKeyIfValid(ShardingKey key, ShardingKey superKey, int seconds) throws SQLException {
        boolean set = super.setShardingKeyIfValid(key, superKey, seconds);
        session.noteSpent();
        return set;
    }

    @Override
    public <T> T unwrap(Class<T> type) throws SQLException {
        return Guarded.unwrap(this, this, driverConnection, type);
    }

    @Override
    public boolean isWrapperFor(Class<?> type) throws SQLException {
        return Guarded.isWrapperFor(this, this, driverConnection, type);
    }

    /** Not the driver's text, which can hold the URL. */
    @Override
    public String toString() {
        return "Connection of " + RouteGuard.holder(borrowedUnder, session.login) + " on " + session.login.node()
                + (hasEnded() ? " (closed)" : "");
    }

    private void change(Setting setting) throws SQLException {
        enter();
        changedSettings |= setting.bit;
    }

    /** Transaction managers put settings back themselves, which then need no second round trip. */
    private void changed(Setting setting, Object value) {
        if (session.defaults.isDefault(setting, value)) {
            changedSettings &= ~setting.bit;
        }
    }

    private void changeClientInfo(Route.Action<SQLClientInfoException> setter) throws SQLClientInfoException {
        try {
            change(Setting.CLIENT_INFO);
            setter.run();
        } catch (SQLClientInfoException e) {
            session.noteFailure(e);
            throw e;
        } catch (SQLException e) {
            throw new SQLClientInfoException(e.getMessage(), e.getSQLState(), Map.of(), e);
        } catch (Throwable e) {
            broke(e, false);
            throw e;
        }
    }
}
