package dev.exclusivepool.boot.jdbc;

import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.boot.ExclusivePoolProperties;
import dev.exclusivepool.boot.settings.HikariSettings;
import dev.exclusivepool.boot.settings.Launch;
import dev.exclusivepool.boot.settings.NamedPools;
import dev.exclusivepool.boot.settings.SettingKeys;
import dev.exclusivepool.boot.settings.SettingValues;
import dev.exclusivepool.jdbc.ExclusiveDataSource;
import java.sql.Connection;
import java.util.Arrays;
import java.util.Objects;
import java.util.ServiceLoader;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.BeanFactoryUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.AbstractBeanDefinition;
import org.springframework.boot.autoconfigure.condition.ConditionEvaluationReport;
import org.springframework.boot.autoconfigure.condition.ConditionOutcome;
import org.springframework.boot.autoconfigure.condition.SpringBootCondition;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.boot.jdbc.EmbeddedDatabaseConnection;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.ConfigurationCondition;
import org.springframework.core.ResolvableType;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;
import org.springframework.util.ClassUtils;

/** Matches when there is a database and a use for a pool, and otherwise logs why there is no pool. */
public final class OnJdbcPoolWanted extends SpringBootCondition implements ConfigurationCondition {
    private static final String R2DBC = "io.r2dbc.spi.ConnectionFactory";

    @Override
    public ConfigurationPhase getConfigurationPhase() {
        return ConfigurationPhase.REGISTER_BEAN;
    }

    @Override
    public ConditionOutcome getMatchOutcome(ConditionContext context, AnnotatedTypeMetadata metadata) {
        String reason = reasonForNone(context);
        if (reason == null) {
            return ConditionOutcome.match("a database is configured");
        }
        LoggerFactory.getLogger(OnJdbcPoolWanted.class).info("No pool is configured: {}", reason);
        return ConditionOutcome.noMatch(reason);
    }

    private static @Nullable String reasonForNone(ConditionContext context) {
        Environment environment = context.getEnvironment();
        ClassLoader loader = context.getClassLoader();
        ConfigurableListableBeanFactory beans = Objects.requireNonNull(context.getBeanFactory());
        if (ConditionEvaluationReport.get(beans)
                .getExclusions()
                .contains(DataSourceAutoConfiguration.class.getName())) {
            return "DataSourceAutoConfiguration is excluded";
        }
        boolean ownDataSource = hasBean(context, ResolvableType.forClass(DataSource.class));
        if (hasBean(context, ResolvableType.forClass(ExclusiveDataSource.class))) {
            return "the application has its own ExclusiveDataSource bean";
        }
        if (ownDataSource
                && hasBean(context, ResolvableType.forClassWithGenerics(ExclusivePool.class, Connection.class))) {
            return "the application has its own DataSource and ExclusivePool beans";
        }
        if (ownDataSource && TestDatabase.replacesDataSource(context.getRegistry(), environment)) {
            return "the test replaces the database";
        }
        if (hasUrl(environment, ExclusivePoolProperties.PREFIX)) {
            return null;
        }
        // Boot's settings most likely describe that bean's database, which has not asked for a second pool.
        if (ownDataSource) {
            return "the application has its own DataSource bean; remove it, or set exclusive.pool.url for a pool beside it";
        }
        if (ClassUtils.isPresent(R2DBC, loader)
                && hasBean(context, ResolvableType.forClass(ClassUtils.resolveClassName(R2DBC, loader)))) {
            return "the application uses R2DBC; set exclusive.pool.url for a JDBC pool beside it";
        }
        boolean database = hasUrl(environment, "spring.datasource")
                || SettingKeys.isMentioned(environment, HikariSettings.PREFIX + ".jdbc-url")
                || SettingKeys.isMentioned(environment, HikariSettings.PREFIX + ".data-source-class-name")
                || mayGetUrlLater(environment, loader)
                || hasBean(context, ResolvableType.forClass(JdbcConnectionDetails.class))
                || SettingValues.bind(environment, "spring.datasource", Embedded.class)
                        .isAvailable(loader);
        return database ? null : "there is no database; set spring.datasource.url or exclusive.pool.url";
    }

    /**
     * A URL can come after the conditions: from a test's registrar, or at run time to an application that is processed
     * ahead of time. Boot would give that database to another pool, without the caps.
     */
    private static boolean mayGetUrlLater(Environment environment, @Nullable ClassLoader loader) {
        return DataSourceBuilder.findType(loader) != null
                || (Launch.isAheadOfTimeProcessing()
                        && NamedPools.enabled(environment).isEmpty()
                        && ServiceLoader.load(java.sql.Driver.class, loader).stream()
                                .findAny()
                                .isPresent());
    }

    private static boolean hasUrl(Environment environment, String prefix) {
        return SettingValues.bind(environment, prefix, Url.class).url() != null;
    }

    /** Like Boot's conditions, it passes over a bean that is not a default candidate. */
    private static boolean hasBean(ConditionContext context, ResolvableType type) {
        ConfigurableListableBeanFactory beans = Objects.requireNonNull(context.getBeanFactory());
        return Arrays.stream(BeanFactoryUtils.beanNamesForTypeIncludingAncestors(beans, type, true, false))
                .anyMatch(name -> !beans.containsBeanDefinition(name)
                        || !(beans.getBeanDefinition(name) instanceof AbstractBeanDefinition definition)
                        || (definition.isAutowireCandidate() && definition.isDefaultCandidate()));
    }

    record Url(@Nullable String url) {}

    record Embedded(@Nullable EmbeddedDatabaseConnection embeddedDatabaseConnection) {
        boolean isAvailable(@Nullable ClassLoader loader) {
            return Objects.requireNonNullElse(embeddedDatabaseConnection, EmbeddedDatabaseConnection.get(loader))
                    != EmbeddedDatabaseConnection.NONE;
        }
    }
}
