package dev.exclusivepool.boot;

import dev.exclusivepool.RealtimeLimiter;
import dev.exclusivepool.boot.jdbc.BootDatabase;
import dev.exclusivepool.boot.jdbc.TestDatabase;
import dev.exclusivepool.boot.jdbc.TimeoutTranslator;
import dev.exclusivepool.boot.lifecycle.AheadOfTime;
import dev.exclusivepool.boot.lifecycle.BoundedShutdown;
import dev.exclusivepool.boot.lifecycle.PoolFactory;
import dev.exclusivepool.boot.lifecycle.PoolLifecycle;
import dev.exclusivepool.boot.lifecycle.StartupWindow;
import dev.exclusivepool.boot.route.ApplicationUsers;
import dev.exclusivepool.boot.route.AsyncRoutes;
import dev.exclusivepool.boot.settings.OnPoolType;
import dev.exclusivepool.boot.settings.SettingKeys;
import dev.exclusivepool.boot.settings.SettingValues;
import org.springframework.aot.AotDetector;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportRuntimeHints;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.env.Environment;

/** What pools of every type need from the application context. */
@AutoConfiguration(
        after = RealtimeLimiterAutoConfiguration.class,
        afterName = "org.springframework.boot.testcontainers.service.connection.ServiceConnectionAutoConfiguration",
        beforeName = TestDatabase.AUTO_CONFIGURATION)
@Import(TestDatabase.class)
@ImportRuntimeHints(AheadOfTime.class)
@Conditional(OnPoolType.Any.class)
@EnableConfigurationProperties(ExclusivePoolProperties.class)
public final class ExclusivePoolAutoConfiguration {
    @Bean
    static TimeoutTranslator exclusivePoolTimeoutTranslator() {
        return new TimeoutTranslator();
    }

    /** Runs before any bean is made, so that a misspelt url is not reported as a missing DataSource. */
    @Bean
    static BeanFactoryPostProcessor exclusivePoolKeyCheck(Environment environment) {
        return beans -> {
            new SettingKeys(ExclusivePoolProperties.PREFIX, ExclusivePoolProperties.class).refuseUnknown(environment);
            if (AotDetector.useGeneratedArtifacts()) {
                AheadOfTime.checkPools(beans, environment);
            }
        };
    }

    @Bean
    static BoundedShutdown exclusivePoolShutdown(ConfigurableListableBeanFactory beans, Environment environment) {
        return new BoundedShutdown(
                beans,
                SettingValues.bind(environment, ExclusivePoolProperties.PREFIX, ExclusivePoolProperties.class)
                        .shutdownTimeout());
    }

    @Bean
    static AsyncRoutes exclusivePoolAsyncRoutes() {
        return new AsyncRoutes();
    }

    @Bean
    StartupWindow exclusivePoolStartupWindow(ConfigurableApplicationContext context) {
        return new StartupWindow(context);
    }

    @Bean
    PoolLifecycle exclusivePoolLifecycle(ConfigurableApplicationContext context) {
        return new PoolLifecycle(context);
    }

    @Bean
    ApplicationUsers exclusivePoolApplicationUsers(ConfigurableListableBeanFactory beans, AsyncRoutes routes) {
        return new ApplicationUsers(beans, routes);
    }

    @Bean
    BootDatabase exclusivePoolBootDatabase(ConfigurableListableBeanFactory beans, Environment environment) {
        return new BootDatabase(beans, environment);
    }

    /** Lazy, so that an application without a configured pool may have several limiters. */
    @Bean
    @Lazy
    PoolFactory exclusivePoolFactory(
            RealtimeLimiter limiter,
            ApplicationUsers users,
            ObjectProvider<PoolCustomizer> customizers,
            StartupWindow startup,
            PoolLifecycle lifecycle,
            BoundedShutdown shutdown) {
        return new PoolFactory(limiter, users, customizers.orderedStream().toList(), startup, lifecycle, shutdown);
    }
}
