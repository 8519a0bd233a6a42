package dev.exclusivepool.boot;

import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;

/**
 * Withdraws the pool when a test has replaced its DataSource after the conditions were evaluated, as
 * {@code @AutoConfigureTestDatabase} and {@code @MockitoBean} do. It would otherwise still open the real database.
 *
 * <p>It has no order on purpose: that puts it after the post-processors that replace beans.
 */
final class ReplacedDataSource implements BeanFactoryPostProcessor {
    @Override
    public void postProcessBeanFactory(ConfigurableListableBeanFactory beans) {
        List<String> owner = madeBy(beans, Set.of("exclusiveJdbcPool"));
        // An owner that is no longer to be made has opened the pool early, for another post-processor.
        if (!owner.isEmpty()
                && madeBy(beans, Set.of("dataSource", "lazyDataSource")).isEmpty()) {
            madeBy(beans, Set.of("exclusiveJdbcPool", "exclusivePool"))
                    .forEach(((BeanDefinitionRegistry) beans)::removeBeanDefinition);
            LoggerFactory.getLogger(ExclusivePoolAutoConfiguration.class)
                    .info("No pool is configured: its DataSource bean has been replaced");
        }
    }

    /** The beans that these methods of the auto-configuration are still to make. */
    private static List<String> madeBy(ConfigurableListableBeanFactory beans, Set<String> methods) {
        return Arrays.stream(beans.getBeanDefinitionNames())
                .filter(name -> {
                    BeanDefinition definition = beans.getBeanDefinition(name);
                    return JdbcPoolAutoConfiguration.class.getName().equals(definition.getFactoryBeanName())
                            && methods.contains(definition.getFactoryMethodName())
                            && !beans.containsSingleton(name);
                })
                .toList();
    }
}
