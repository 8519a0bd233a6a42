package dev.exclusivepool.internal.jdbc.db.postgres;

import static java.util.stream.Collectors.joining;

import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.postgresql.jdbc.PreferQueryMode;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The switch on a session of the server, in one round trip, or for a setting alone in that of the next statement. It
 * calls set_config, because pg_stat_statements would keep an entry for each tenant's SET.
 */
final class PostgresSessionSwitch extends PostgresSwitch {
    private static final Logger LOG = LoggerFactory.getLogger(PostgresSessionSwitch.class);
    private static final AtomicBoolean WARNED = new AtomicBoolean();
    /** Far longer than a server needs for a prelude, whose answer comes only with that of the holder's statement. */
    private static final long PRELUDE_NANOS = 100_000_000;

    /**
     * A statement that was prepared for one schema's tables fails on those of another if their types differ. This is
     * the one command after which every version of the driver prepares its statements anew.
     */
    private final String dropStatements;

    private final String preludeSql;

    private @Nullable String current;
    private boolean rowSecurityOff;
    private boolean droppedPlans;
    private boolean triedPrelude;
    private volatile @Nullable Prelude prelude;
    private volatile long preludeSentAt;

    PostgresSessionSwitch(TenantKeys login, Connection connection, Definitions definitions) throws SQLException {
        super(login, connection, definitions);
        boolean prepares = driver.getPreferQueryMode() != PreferQueryMode.SIMPLE;
        this.dropStatements = prepares ? "DEALLOCATE ALL; " + preparedAtLogin : "";
        this.preludeSql = "SELECT WHERE " + setConfig(String.valueOf(login.setting()), "$1")
                + (atLogin.containsKey(NAME) ? " OR " + setConfig(NAME, "$2") : "");
    }

    @Override
    public void take(@Nullable String tenant) throws SQLException {
        boolean dropsPlans = definitions.plansMayHoldTenant().getAsBoolean();
        // After a login or the plain login it is waited for, since a prelude that fails ends the connection, and since
        // the next switch may replace a prelude before it has turned row security on.
        boolean mayQueue = tenant != null && current != null && !rowSecurityOff && !movesPath() && !dropsPlans;
        if (!(mayQueue && queue(Objects.requireNonNull(tenant)))) {
            takeNow(tenant, dropsPlans);
        }
        droppedPlans = dropsPlans;
        current = tenant;
    }

    private void takeNow(@Nullable String tenant, boolean dropsPlans) throws SQLException {
        Map<String, String> settings = tenant == null ? new LinkedHashMap<>(atLogin) : textsOf(settingsOf(tenant));
        if (guardsPlainLogin && (tenant == null || rowSecurityOff)) {
            settings.put(ROW_SECURITY, tenant == null ? "off" : "on");
            rowSecurityOff = true;
        }
        String sql = setConfig(settings) + (dropsPlans ? "; DISCARD PLANS" : "");
        boolean surelyMoves = !login.schemas().isEmpty() && !Objects.equals(tenant, current);
        if (!movesPath()) {
            run(sql);
        } else if (arriveAt(tenant, (surelyMoves ? dropStatements : "") + sql + "; " + ASK_PATH) && !surelyMoves) {
            run(dropStatements);
        }
        rowSecurityOff &= tenant == null;
    }

    /** False if the switch must be waited for. */
    private boolean queue(String tenant) throws SQLException {
        if (!isAscii(tenant)) {
            return false;
        }
        String[] parameters = atLogin.containsKey(NAME) ? new String[] {tenant, shown(tenant)} : new String[] {tenant};
        if (!triedPrelude) {
            triedPrelude = true;
            Prelude tried = DriverStreams.intercept(driver.getQueryExecutor());
            if (tried != null) {
                // A version of the driver that did not send it would keep the former tenant.
                tried.queue(preludeSql, parameters);
                run("SELECT 1");
                prelude = tried.isAnswered() ? tried : null;
            }
            if (prelude == null && !WARNED.getAndSet(true)) {
                LOG.info("This driver or connection does not let a tenant's switch travel with the next statement, so"
                        + " each switch takes a round trip of its own");
            }
            return prelude != null;
        }
        Prelude proven = prelude;
        if (proven != null) {
            preludeSentAt = System.nanoTime();
            proven.queue(preludeSql, parameters);
        }
        return proven != null;
    }

    @Override
    public void forget() {
        Prelude proven = prelude;
        if (proven != null) {
            proven.forgetStatements();
        }
    }

    @Override
    public void retake(String tenant) throws SQLException {
        Map<String, String> settings = textsOf(settingsOf(tenant));
        settings.remove(NAME);
        run(setConfig(settings));
    }

    @Override
    public void checkSession() throws SQLException {
        super.checkSession();
        Prelude proven = prelude;
        if (proven != null && !proven.isAnswered()) {
            preludeSentAt = System.nanoTime();
        }
    }

    @Override
    public void beforeCancel() {
        Prelude proven = prelude;
        while (proven != null && !proven.isAnswered() && System.nanoTime() - preludeSentAt < PRELUDE_NANOS) {
            LockSupport.parkNanos(PRELUDE_NANOS / 100);
        }
    }

    /** A session keeps its role by number, so the role is taken again in case another now has its name. */
    @Override
    public void refresh(String tenant) throws SQLException {
        try {
            if (!droppedPlans && definitions.plansMayHoldTenant().getAsBoolean() && transaction() == Transaction.NONE) {
                run("DISCARD PLANS");
                droppedPlans = true;
            }
            if (isCheckDue()) {
                String role = login.roleOf(tenant);
                if (arriveAt(tenant, (role == null ? "" : setConfig(Map.of(ROLE, role)) + "; ") + ASK_PATH)) {
                    run(dropStatements);
                }
            }
        } catch (SQLException e) {
            throw named(tenant, e);
        }
    }

    private static Map<String, String> textsOf(Map<String, List<String>> settings) {
        Map<String, String> texts = new LinkedHashMap<>();
        settings.forEach((name, values) -> texts.put(
                name,
                name.equals(PATH)
                        ? values.stream()
                                .map(schema -> '"' + schema.replace("\"", "\"\"") + '"')
                                .collect(joining(", "))
                        : values.get(0)));
        return texts;
    }

    /** One statement that returns no row, as a prelude must. */
    private static String setConfig(Map<String, String> settings) {
        StringJoiner sql = new StringJoiner(" OR ", "SELECT WHERE ", "");
        settings.forEach((name, value) -> sql.add(setConfig(name, literal(value))));
        return sql.toString();
    }

    private static String setConfig(String name, String expression) {
        return "pg_catalog.set_config(" + literal(name) + ", " + expression + ", false) IS NULL";
    }
}
