package dev.exclusivepool.boot;

import dev.exclusivepool.boot.settings.NamedPools;
import dev.exclusivepool.boot.settings.OnPoolType;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.transaction.autoconfigure.TransactionAutoConfiguration;
import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;
import org.springframework.transaction.annotation.AbstractTransactionManagementConfiguration;
import org.springframework.transaction.annotation.EnableTransactionManagement;

/**
 * Turns {@code @Transactional} on where the only transaction managers are those of named pools. Boot does so only for a
 * default candidate, and the annotation would be ignored in silence.
 */
@AutoConfiguration(after = TransactionAutoConfiguration.class)
@Conditional(NamedTransactionsAutoConfiguration.OnWanted.class)
@ConditionalOnMissingBean(AbstractTransactionManagementConfiguration.class)
@EnableTransactionManagement
public final class NamedTransactionsAutoConfiguration {
    NamedTransactionsAutoConfiguration() {}

    static final class OnWanted implements Condition {
        @Override
        public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
            Environment environment = context.getEnvironment();
            return OnPoolType.isEnabled(environment, ExclusivePoolProperties.PREFIX)
                    && NamedPools.enabled(environment).stream()
                            .anyMatch(name -> NamedPools.wantsTransactionManager(environment, name));
        }
    }
}
