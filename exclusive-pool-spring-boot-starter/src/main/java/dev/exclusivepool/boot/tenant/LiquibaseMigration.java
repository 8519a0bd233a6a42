package dev.exclusivepool.boot.tenant;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.Statement;
import javax.sql.DataSource;
import liquibase.GlobalConfiguration;
import liquibase.Liquibase;
import liquibase.Scope;
import liquibase.exception.LiquibaseException;
import liquibase.integration.spring.SpringLiquibase;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.liquibase.autoconfigure.LiquibaseProperties;
import org.springframework.context.ApplicationContext;

/**
 * Runs Liquibase in the schema that the route leads to.
 *
 * <p>Liquibase's lock is a row, which a killed instance leaves locked, and two instances race to create its table. So they
 * take turns by a lock of the server's, which ends with its session; its holder may then clear the row.
 */
record LiquibaseMigration(DataSource pool, String changeLog, ApplicationContext context) implements Tenants.Job {
    @Override
    public void run(String tenant) throws Exception {
        try (Connection connection = pool.getConnection();
                Statement turn = connection.createStatement()) {
            int key = tenant.hashCode();
            switch (connection.getMetaData().getDatabaseProductName()) {
                case "PostgreSQL" -> {
                    // A transaction's lock, which holds behind PgBouncer too.
                    connection.setAutoCommit(false);
                    turn.execute("SELECT pg_advisory_xact_lock(" + key + ", 0)");
                    turn.execute("SET LOCAL idle_in_transaction_session_timeout = 0");
                    update(true);
                    connection.rollback();
                }
                case "MariaDB", "MySQL" -> {
                    try (ResultSet granted = turn.executeQuery("SELECT GET_LOCK('liquibase " + key + "', 86400)")) {
                        update(granted.next() && granted.getBoolean(1));
                    } finally {
                        turn.execute("DO RELEASE_LOCK('liquibase " + key + "')");
                    }
                }
                default -> update(false);
            }
        }
    }

    private void update(boolean alone) throws Exception {
        SpringLiquibase liquibase = new SpringLiquibase() {
            @Override
            protected void performUpdate(Liquibase opened) throws LiquibaseException {
                if (alone) {
                    opened.forceReleaseLocks();
                }
                super.performUpdate(opened);
            }
        };
        LiquibaseProperties boots =
                Binder.get(context.getEnvironment()).bindOrCreate("spring.liquibase", LiquibaseProperties.class);
        liquibase.setDataSource(pool);
        liquibase.setResourceLoader(context);
        liquibase.setChangeLog(changeLog);
        liquibase.setChangeLogParameters(boots.getParameters());
        liquibase.setContexts(boots.getContexts() == null ? null : String.join(",", boots.getContexts()));
        liquibase.setLabelFilter(boots.getLabelFilter() == null ? null : String.join(",", boots.getLabelFilter()));
        liquibase.setDatabaseChangeLogTable(boots.getDatabaseChangeLogTable());
        liquibase.setDatabaseChangeLogLockTable(boots.getDatabaseChangeLogLockTable());
        liquibase.setAnalyticsEnabled(boots.getAnalyticsEnabled());
        // Liquibase would otherwise take tenant Acme's schema for acme's.
        Scope.child(GlobalConfiguration.PRESERVE_SCHEMA_CASE.getKey(), true, liquibase::afterPropertiesSet);
    }
}
