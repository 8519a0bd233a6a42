package dev.exclusivepool.internal.jdbc.db.postgres;

import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.postgresql.jdbc.PreferQueryMode;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The switch on a session of the server, in the round trip of the next statement, or else in one of its own. It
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

    private @Nullable String preludeSql;

    private @Nullable String current;
    private boolean rowSecurityOff;
    private boolean droppedPlans;
    private int switches;

    private volatile @Nullable Prelude prelude;
    private volatile long preludeSentAt;

    PostgresSessionSwitch(TenantKeys login, Connection connection, Definitions definitions) throws SQLException {
        super(login, connection, definitions);
        boolean prepares = driver.getPreferQueryMode() != PreferQueryMode.SIMPLE;
        this.dropStatements = prepares ? "DEALLOCATE ALL; " + preparedAtLogin : "";
    }

    @Override
    public void take(@Nullable String tenant) throws SQLException {
        if (movesPath() && ++switches % 1024 == 0) {
            StatementEpoch.closeStatements(driver.getQueryExecutor());
        }
        boolean dropsPlans = definitions.plansMayHoldTenant().getAsBoolean();
        // After a login or the plain login it is waited for, since a prelude that fails ends the connection, and since
        // the next switch may replace a prelude before it has turned row security on.
        boolean mayQueue = tenant != null && current != null && !rowSecurityOff && mayTravel(tenant);
        if (!(mayQueue && queue(Objects.requireNonNull(tenant), dropsPlans))) {
            takeNow(tenant, dropsPlans);
        }
        droppedPlans = dropsPlans;
        current = tenant;
    }

    /** What the initial script has prepared must be prepared again for other schemas. */
    private boolean mayTravel(String tenant) {
        return !movesPath()
                || (login.role() == null
                        && preparedAtLogin.isEmpty()
                        && definitions.settled().contains(tenant));
    }

    private void takeNow(@Nullable String tenant, boolean dropsPlans) throws SQLException {
        Prelude proven = prelude;
        if (proven != null) {
            // An earlier holder's switch would fail this one if its schema has gone.
            proven.withdraw();
        }
        Map<String, String> settings = tenant == null ? new LinkedHashMap<>(atLogin) : textsOf(settingsOf(tenant));
        if (guardsPlainLogin && (tenant == null || rowSecurityOff)) {
            settings.put(ROW_SECURITY, tenant == null ? "off" : "on");
            rowSecurityOff = true;
        }
        String sql = setConfig(settings) + (dropsPlans ? "; DISCARD PLANS" : "");
        boolean surelyMoves = !login.schemas().isEmpty() && !Objects.equals(tenant, current);
        if (!movesPath()) {
            run(sql);
        } else {
            follow(tenant, (surelyMoves ? dropStatements : "") + sql + "; ", surelyMoves);
        }
        rowSecurityOff &= tenant == null;
    }

    /** Runs the commands, asks where the path leads then, and sees to it that no statement is left from another. */
    private void follow(@Nullable String tenant, String commands, boolean theyDropStatements) throws SQLException {
        try {
            if (arriveAt(tenant, commands + ASK_PATH) && !theyDropStatements) {
                run(dropStatements);
            }
        } finally {
            forget();
        }
        if (tenant != null && login.role() == null) {
            definitions.settled().add(tenant);
        }
    }

    /** False if the switch must be waited for. */
    private boolean queue(String tenant, boolean dropsPlans) throws SQLException {
        Map<String, List<String>> settings = settingsOf(tenant);
        List<String> parameters = new ArrayList<>(textsOf(settings).values());
        List<String> schemas = settings.getOrDefault(PATH, List.of());
        for (int i = 0; i < schemas.size(); i++) {
            if (login.schemas().get(i).contains(TenantKeys.USER)) {
                parameters.add(schemas.get(i));
            }
        }
        if (!parameters.stream().allMatch(PostgresSwitch::isAscii)) {
            return false;
        }
        boolean isTrial = preludeSql == null;
        if (preludeSql == null) {
            preludeSql = preludeSql(textsOf(settings), parameters.size());
            prelude = DriverStreams.intercept(driver.getQueryExecutor());
        }
        Prelude next = prelude;
        if (next != null && (schemas.isEmpty() || StatementEpoch.advance(driver.getQueryExecutor()))) {
            preludeSentAt = System.nanoTime();
            next.queue(preludeSql, parameters.toArray(String[]::new));
            if (dropsPlans) {
                next.thenDiscardPlans();
            }
            if (!schemas.isEmpty()) {
                arrived(schemas, definitions.ddlCount().getAsLong(), preludeSentAt);
            }
            if (isTrial) {
                // A version of the driver that did not send it would keep the former tenant.
                next.onFailure = definitions.settled()::clear;
                run("SELECT 1");
            }
            if (!isTrial || next.isAnswered()) {
                return true;
            }
        }
        prelude = null;
        if (!WARNED.getAndSet(true)) {
            LOG.info("This driver or connection does not let a tenant's switch travel with the next statement, so"
                    + " each switch takes a round trip of its own");
        }
        return false;
    }

    /** Each parameter after the settings' is a schema that must be there: else a cast fails, and nothing more runs. */
    private static String preludeSql(Map<String, String> settings, int parameters) {
        AtomicInteger number = new AtomicInteger();
        StringBuilder sql = new StringBuilder(setConfig(settings, text -> "$" + number.incrementAndGet(), false));
        while (number.get() < parameters) {
            sql.append(" OR CASE WHEN $" + number.incrementAndGet() + " = ANY (pg_catalog.current_schemas(false))"
                    + " THEN NULL ELSE '" + NO_SCHEMA + "' END::int IS NOT NULL");
        }
        return sql.toString();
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
                follow(tenant, role == null ? "" : setConfig(Map.of(ROLE, role)) + "; ", false);
            }
        } catch (SQLException e) {
            throw named(tenant, explain(tenant, e));
        }
    }

    private static String setConfig(Map<String, String> settings) {
        return setConfig(settings, PostgresSwitch::literal, false);
    }
}
