package dev.exclusivepool.boot.jdbc;

import dev.exclusivepool.boot.settings.SettingKeys;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.autoconfigure.container.ContainerImageMetadata;
import org.springframework.boot.context.properties.source.ConfigurationProperty;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.boot.origin.PropertySourceOrigin;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.Environment;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.util.ClassUtils;

/**
 * Fits the pool to {@code @AutoConfigureTestDatabase}. By default Boot keeps a DataSource that connects to a database of
 * the test's own, such as a container, but only if Boot made the bean. This has it keep ours in the same cases.
 */
public final class TestDatabase implements ImportBeanDefinitionRegistrar {
    public static final String AUTO_CONFIGURATION =
            "org.springframework.boot.jdbc.test.autoconfigure.TestDatabaseAutoConfiguration";
    private static final String REPLACE = "spring.test.database.replace";

    private final Environment environment;

    TestDatabase(Environment environment) {
        this.environment = environment;
    }

    /** For use after Boot's auto-configuration of the test database. */
    public static boolean replacesDataSource(BeanDefinitionRegistry registry, Environment environment) {
        return registry.containsBeanDefinition(AUTO_CONFIGURATION)
                && !"NONE".equalsIgnoreCase(environment.getProperty(REPLACE));
    }

    @Override
    public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
        if (registry instanceof ConfigurableListableBeanFactory beans
                && environment instanceof ConfigurableEnvironment configurable
                && ClassUtils.isPresent(AUTO_CONFIGURATION, beans.getBeanClassLoader())
                && "NON_TEST".equalsIgnoreCase(environment.getProperty(REPLACE, "NON_TEST"))
                && beans.getBeanNamesForType(DataSource.class, true, false).length == 0
                && connectsToTestDatabase(beans)) {
            configurable
                    .getPropertySources()
                    .addFirst(new MapPropertySource("exclusivePoolTestDatabase", Map.of(REPLACE, "NONE")));
        }
    }

    /** Only the URL in force counts: a container beside {@code exclusive.pool.url} is not where the pool connects. */
    private boolean connectsToTestDatabase(ConfigurableListableBeanFactory beans) {
        ConfigurationProperty own = find("exclusive.pool.url");
        if (own != null) {
            return isOfTest(own);
        }
        String[] details = beans.getBeanNamesForType(JdbcConnectionDetails.class, true, false);
        if (Arrays.stream(details)
                .filter(beans::containsBeanDefinition)
                .map(beans::getBeanDefinition)
                .anyMatch(ContainerImageMetadata::isPresent)) {
            return true;
        }
        ConfigurationProperty boots = find("spring.datasource.url");
        return boots != null && isOfTest(boots);
    }

    private @Nullable ConfigurationProperty find(String key) {
        return SettingKeys.sources(environment)
                .map(source -> source.getConfigurationProperty(ConfigurationPropertyName.of(key)))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    private static boolean isOfTest(ConfigurationProperty url) {
        return url.getValue().toString().startsWith("jdbc:tc:")
                || (url.getOrigin() instanceof PropertySourceOrigin origin
                        && origin.getPropertySource().getClass().getName().endsWith(".DynamicValuesPropertySource"));
    }
}
