package dev.exclusivepool.boot.tenant;

import java.util.List;
import javax.sql.DataSource;
import org.flywaydb.core.Flyway;
import org.flywaydb.core.api.MigrationVersion;
import org.flywaydb.core.api.callback.Callback;
import org.flywaydb.core.api.configuration.FluentConfiguration;
import org.flywaydb.core.api.migration.JavaMigration;
import org.springframework.context.ApplicationContext;

/** Runs Flyway in the schema that the route leads to, with the settings of Boot's own Flyway but none of its migrations. */
record FlywayMigration(DataSource pool, List<String> locations, ApplicationContext context) implements Tenants.Job {
    @Override
    public void run(String tenant) {
        FluentConfiguration flyway = Flyway.configure(context.getClassLoader());
        context.getBeanProvider(Flyway.class).ifUnique(boots -> flyway.configuration(boots.getConfiguration()));
        flyway.dataSource(pool)
                .locations(locations.toArray(String[]::new))
                .failOnMissingLocations(true)
                .schemas()
                .defaultSchema(null)
                .target(MigrationVersion.LATEST)
                .javaMigrations(new JavaMigration[0])
                .callbacks(new Callback[0])
                // Another instance may take long over this tenant. Its lock ends with its session.
                .lockRetryCount(-1)
                .load()
                .migrate();
    }
}
