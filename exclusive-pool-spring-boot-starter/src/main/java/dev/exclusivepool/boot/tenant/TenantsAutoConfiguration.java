package dev.exclusivepool.boot.tenant;

import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.boot.ExclusivePoolAutoConfiguration;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.ExclusivePoolProperties.SharedLogin;
import dev.exclusivepool.boot.InvalidSettingException;
import dev.exclusivepool.boot.JdbcPoolAutoConfiguration;
import dev.exclusivepool.boot.PoolCustomizer;
import dev.exclusivepool.boot.PoolDraft;
import dev.exclusivepool.boot.hibernate.HibernateWiring;
import dev.exclusivepool.boot.lifecycle.DataSourceBeans;
import dev.exclusivepool.boot.settings.Launch;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.util.ClassUtils;

/**
 * Applies the keys {@code shared-login} and {@code user-from} to each pool, gives Hibernate the route's user, and readies
 * the default pool's {@link Tenants} before the application takes work.
 */
@AutoConfiguration(after = {ExclusivePoolAutoConfiguration.class, JdbcPoolAutoConfiguration.class})
@ConditionalOnBean(ExclusivePoolAutoConfiguration.class)
public final class TenantsAutoConfiguration {
    private static final Pattern USER_FROM = Pattern.compile("(?i)principal|claim\\s*:\\s*(.+)");

    private static final Pattern CHANGE_LOG = Pattern.compile("(?i).*\\.(xml|ya?ml|json|sql)");
    private static final String MIGRATIONS = ExclusivePoolProperties.PREFIX + ".tenants.migrations";

    private final TenantGate gate = new TenantGate();

    @Bean
    PoolCustomizer exclusivePoolTenantKeys(ApplicationContext context) {
        return pool -> {
            shareLogin(pool);
            takeUserFromSecurity(pool, context);
            ExclusiveDataSource.Builder dataSource = pool.dataSource();
            List<String> libraries = LibraryTables.of(context);
            if (dataSource != null && !libraries.isEmpty()) {
                pool.set(
                        "shared-objects",
                        Stream.concat(pool.properties().sharedObjects().stream(), libraries.stream())
                                .toList(),
                        dataSource::sharedObjects);
            }
            if (!pool.properties().tenants().migrations().isEmpty()) {
                pool.set(
                        "count",
                        pool.settings(),
                        it -> it.userDirectory(gate.before(it.build().users().directory())));
            }
        };
    }

    /** Null when the application's DataSource is not the pool, as when a test has replaced it. */
    @Bean
    @ConditionalOnSingleCandidate(DataSource.class)
    @Nullable
    Tenants exclusivePoolTenants(
            DataSource dataSource, ExclusivePoolProperties properties, ApplicationContext context) {
        ExclusiveDataSource pool = DataSourceBeans.unwrap(dataSource);
        return pool == null
                ? null
                : new Tenants(
                        pool,
                        context.getBeanProvider(UserDirectory.class)::getIfAvailable,
                        TenantSchemas.of(pool, properties.sharedLogin()),
                        migration(pool, properties, context),
                        gate);
    }

    /** After every bean, since the directory may read through any of them, and before the web server and listeners start. */
    @Bean
    SmartInitializingSingleton exclusivePoolTenantStartup(
            ExclusivePoolProperties properties, ConfigurableApplicationContext context) {
        return () -> {
            if (!properties.tenants().migrations().isEmpty()) {
                context.getBeanProvider(Tenants.class).ifAvailable(Tenants::migrateAtStart);
            }
            for (String name : context.getBeanNamesForType(DataSource.class, false, false)) {
                // A lazy pool stays closed: one with a shared login is never lazy.
                if (context.getBeanFactory().getSingleton(name) instanceof DataSource source && !Launch.isTraining()) {
                    requireIsolation(DataSourceBeans.unwrap(source));
                }
            }
        };
    }

    private static void requireIsolation(@Nullable ExclusiveDataSource pool) {
        try {
            if (pool != null) {
                pool.requireIsolation();
            }
        } catch (SQLTransientConnectionException down) {
            LoggerFactory.getLogger(Tenants.class)
                    .warn("The isolation check waits for a tenant's first statement: {}", down.getMessage());
        } catch (SQLException unsound) {
            throw new InvalidSettingException(String.valueOf(unsound.getMessage()), "Mend that, and start again.");
        }
    }

    private static Tenants.@Nullable Job migration(
            DataSource pool, ExclusivePoolProperties properties, ApplicationContext context) {
        List<String> locations = properties.tenants().migrations();
        if (locations.isEmpty()) {
            return null;
        }
        if (properties.sharedLogin().isOn() && !hasSchemas(properties)) {
            throw new InvalidSettingException(
                    MIGRATIONS + " is set, but all tenants use the same tables.",
                    "Set shared-login.schema or shared-login.url, or leave the migrations to Boot's Flyway or Liquibase.");
        }
        boolean liquibase = locations.stream().anyMatch(CHANGE_LOG.asMatchPredicate());
        String needed = liquibase
                ? "org.springframework.boot.liquibase.autoconfigure.LiquibaseProperties"
                : "org.flywaydb.core.Flyway";
        if (!ClassUtils.isPresent(needed, context.getClassLoader()) || (liquibase && locations.size() > 1)) {
            throw new InvalidSettingException(
                    MIGRATIONS + " is " + locations + ".",
                    "Give it one changelog file and add spring-boot-starter-liquibase, or folders and add spring-boot-starter-flyway.");
        }
        return liquibase
                ? new LiquibaseMigration(pool, locations.get(0), context)
                : new FlywayMigration(pool, locations, context);
    }

    private static boolean hasSchemas(ExclusivePoolProperties properties) {
        return properties.sharedLogin().schema() != null
                || properties.sharedLogin().url() != null;
    }

    private static void shareLogin(PoolDraft pool) {
        SharedLogin keys = pool.properties().sharedLogin();
        ExclusiveDataSource.Builder dataSource = pool.dataSource();
        if (dataSource != null) {
            pool.set("shared-login.setting", keys.setting(), dataSource::sharedLoginSetting);
            pool.set("shared-login.role", keys.role(), dataSource::sharedLoginRole);
            pool.set("shared-login.schema", keys.schema(), dataSource::sharedLoginSchema);
            pool.set("shared-login.url", keys.url(), dataSource::sharedLoginUrl);
        }
    }

    private static void takeUserFromSecurity(PoolDraft pool, ApplicationContext context) {
        String given = pool.properties().userFrom();
        if (given == null || given.equalsIgnoreCase("none")) {
            return;
        }
        String key = pool.key("user-from");
        Matcher source = USER_FROM.matcher(given);
        if (!source.matches()) {
            throw new InvalidSettingException(key + " is '" + given + "'.", "Set it to principal, claim:NAME or none.");
        }
        if (pool.properties().allowUnrouted()) {
            throw new InvalidSettingException(
                    key + " is set, and " + pool.key("allow-unrouted")
                            + " would run an anonymous request as the default user.",
                    "Remove allow-unrouted, and run work that has no user under Route.defaultUser().");
        }
        String claim = source.group(1);
        String needed = claim == null ? "core.Authentication" : "oauth2.core.ClaimAccessor";
        if (!ClassUtils.isPresent("org.springframework.security." + needed, context.getClassLoader())) {
            throw new InvalidSettingException(
                    key + " needs Spring Security" + (claim == null ? "" : "'s OAuth2 support")
                            + ", which is not on the class path.",
                    "Add spring-boot-starter-security" + (claim == null ? "." : "-oauth2-resource-server."));
        }
        pool.addResolver(new SecurityUser(claim, context));
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {"org.hibernate.Session", "org.springframework.orm.jpa.AbstractEntityManagerFactoryBean"})
    static class WithHibernate {
        @Bean
        static HibernateWiring exclusivePoolHibernateWiring(ListableBeanFactory beans) {
            return new HibernateWiring(beans);
        }

        @Bean
        static TenantValidation exclusivePoolTenantValidation(
                ObjectProvider<ExclusivePoolProperties> properties, ObjectProvider<Tenants> tenants) {
            return new TenantValidation(() -> hasSchemas(properties.getObject()) ? tenants.getIfAvailable() : null);
        }
    }
}
