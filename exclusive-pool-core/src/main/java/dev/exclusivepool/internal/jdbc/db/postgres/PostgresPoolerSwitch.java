package dev.exclusivepool.internal.jdbc.db.postgres;

import static java.util.stream.Collectors.joining;

import dev.exclusivepool.internal.jdbc.db.PoolerSwitch;
import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The switch behind a pooler such as PgBouncer. Where the holder may yet choose its transaction's isolation, it uses
 * SET LOCAL, which takes no snapshot. Elsewhere it calls set_config, because before PostgreSQL 18 pg_stat_statements
 * keeps an entry for each tenant's SET.
 */
final class PostgresPoolerSwitch extends PostgresSwitch implements PoolerSwitch {
    private @Nullable String tried;

    PostgresPoolerSwitch(TenantKeys login, Connection connection, Definitions definitions) throws SQLException {
        super(login, connection, definitions);
    }

    @Override
    public void take(@Nullable String tenant) throws SQLException {
        if (movesPath()) {
            // The pooler gives all clients one named statement for a text, whichever schema it was prepared in.
            driver.setPrepareThreshold(0);
            if (!Objects.equals(tenant, tried)) {
                tryOut(tenant);
            }
        }
    }

    @Override
    public void refresh(String tenant) throws SQLException {
        try {
            if (!login.schemas().isEmpty() && isCheckDue()) {
                tryOut(tenant);
            }
        } catch (SQLException e) {
            throw named(tenant, e);
        }
    }

    private void tryOut(@Nullable String tenant) throws SQLException {
        try {
            arriveAt(
                    tenant,
                    tenant == null ? ASK_PATH : "BEGIN; " + setConfig(settingsOf(tenant)) + ASK_PATH + "; ROLLBACK");
            tried = tenant;
        } finally {
            endTransaction(false);
        }
    }

    @Override
    public void takeForTransaction(@Nullable String tenant, boolean mayQuery) throws SQLException {
        boolean first = transaction() == Transaction.NONE;
        // The driver begins the transaction unless it is in auto-commit mode.
        boolean begin = first && isAutoCommit();
        StringBuilder sql = new StringBuilder(begin ? "BEGIN; " : "");
        if (tenant != null && definitions.plansMayHoldTenant().getAsBoolean()) {
            // DISCARD takes a snapshot. A chained transaction has none, and keeps the modes and the server's session.
            sql.append(first ? "DISCARD PLANS; COMMIT AND CHAIN; " : "DISCARD PLANS; ");
        }
        if (tenant != null) {
            sql.append(mayQuery ? setConfig(settingsOf(tenant)) : setLocal(settingsOf(tenant)));
        } else if (guardsPlainLogin) {
            sql.append(setLocal(Map.of(ROW_SECURITY, List.of("off"))));
        }
        try {
            run(sql.toString(), 0);
        } catch (SQLException e) {
            if (begin) {
                endTransaction(false);
            }
            throw named(tenant, e);
        }
    }

    /** It also undoes what the holder may have set for longer than the transaction. */
    @Override
    public void retake(String tenant) throws SQLException {
        Map<String, List<String>> settings = settingsOf(tenant);
        settings.remove(NAME);
        String setting = login.setting();
        run((setting == null ? "" : "RESET " + quotedSetting(setting) + "; ")
                + (movesPath() ? "RESET ROLE; RESET search_path; " : "")
                + setLocal(settings));
    }

    @Override
    public void endTransaction(boolean commit) throws SQLException {
        if (transaction() != Transaction.NONE && !driver.isClosed()) {
            run(commit ? "COMMIT" : "ROLLBACK");
        }
    }

    @Override
    public boolean isAutoCommit() throws SQLException {
        return driver.getAutoCommit();
    }

    private static String setConfig(Map<String, List<String>> settings) {
        return setConfig(textsOf(settings), PostgresSwitch::literal, true) + "; ";
    }

    private static String setLocal(Map<String, List<String>> settings) {
        StringBuilder sql = new StringBuilder();
        settings.forEach((name, values) -> sql.append("SET LOCAL " + quotedSetting(name) + " = "
                + values.stream().map(PostgresSwitch::literal).collect(joining(", ")) + "; "));
        return sql.toString();
    }
}
