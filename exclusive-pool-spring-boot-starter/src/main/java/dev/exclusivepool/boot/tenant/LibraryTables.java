package dev.exclusivepool.boot.tenant;

import java.util.ArrayList;
import java.util.List;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.ApplicationContext;

/**
 * The tables of the libraries that Boot has configured, whose SQL names no user. Each is named in full, since a prefix such
 * as {@code batch_*} could take in a table of the tenants.
 */
final class LibraryTables {
    private static final String BOOT = "org.springframework.boot.";

    private LibraryTables() {}

    static List<String> of(ApplicationContext context) {
        Binder settings = Binder.get(context.getEnvironment());
        List<String> tables = new ArrayList<>();
        if (context.containsBean(BOOT + "session.jdbc.autoconfigure.JdbcSessionAutoConfiguration")) {
            add(tables, text(settings, "spring.session.jdbc.table-name", "SPRING_SESSION"), ",_ATTRIBUTES");
        }
        if (context.containsBean(BOOT + "batch.jdbc.autoconfigure.BatchJdbcAutoConfiguration")) {
            add(
                    tables,
                    text(settings, "spring.batch.jdbc.table-prefix", "BATCH_"),
                    "JOB_INSTANCE,JOB_EXECUTION,JOB_EXECUTION_PARAMS,JOB_EXECUTION_CONTEXT,STEP_EXECUTION,"
                            + "STEP_EXECUTION_CONTEXT,JOB_INSTANCE_SEQ,JOB_EXECUTION_SEQ,STEP_EXECUTION_SEQ");
        }
        if (context.containsBean(BOOT + "quartz.autoconfigure.QuartzAutoConfiguration")
                && text(settings, "spring.quartz.job-store-type", "").equalsIgnoreCase("jdbc")) {
            add(
                    tables,
                    settings.bind("spring.quartz.properties", Bindable.mapOf(String.class, String.class))
                            .map(properties -> properties.get("org.quartz.jobStore.tablePrefix"))
                            .orElse("QRTZ_"),
                    "JOB_DETAILS,TRIGGERS,SIMPLE_TRIGGERS,CRON_TRIGGERS,SIMPROP_TRIGGERS,BLOB_TRIGGERS,CALENDARS,"
                            + "PAUSED_TRIGGER_GRPS,FIRED_TRIGGERS,SCHEDULER_STATE,LOCKS");
        }
        if (context.containsBean(
                BOOT + "integration.autoconfigure.IntegrationAutoConfiguration$IntegrationJdbcConfiguration")) {
            add(
                    tables,
                    "INT_",
                    "MESSAGE,GROUP_TO_MESSAGE,MESSAGE_GROUP,LOCK,CHANNEL_MESSAGE,METADATA_STORE,MESSAGE_SEQ");
        }
        return tables;
    }

    private static String text(Binder settings, String key, String otherwise) {
        return settings.bind(key, String.class).orElseGet(() -> otherwise).strip();
    }

    private static void add(List<String> tables, String prefix, String endings) {
        for (String ending : endings.split(",", -1)) {
            tables.add(prefix.strip() + ending);
        }
    }
}
