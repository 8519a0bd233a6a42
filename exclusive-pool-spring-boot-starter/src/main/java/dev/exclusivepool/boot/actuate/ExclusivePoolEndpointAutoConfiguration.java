package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.Route;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.springframework.aot.hint.annotation.RegisterReflectionForBinding;
import org.springframework.boot.actuate.autoconfigure.endpoint.condition.ConditionalOnAvailableEndpoint;
import org.springframework.boot.actuate.endpoint.invoke.OperationInvokerAdvisor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;

/** The {@code exclusivepool} and {@code realtimepool} endpoints. */
@AutoConfiguration
@ConditionalOnClass(ConditionalOnAvailableEndpoint.class)
@Import(PoolDirectory.class)
@RegisterReflectionForBinding(RefusalAdvisor.Refusal.class)
public final class ExclusivePoolEndpointAutoConfiguration {
    ExclusivePoolEndpointAutoConfiguration() {}

    @Bean
    @ConditionalOnAvailableEndpoint
    ExclusivePoolEndpoint exclusivePoolEndpoint(PoolDirectory directory, Environment environment) {
        List<String> patterns = Binder.get(environment)
                .bind(AddableNodes.KEY, Bindable.listOf(String.class))
                .orElseGet(List::of);
        return new ExclusivePoolEndpoint(directory, new AddableNodes(patterns));
    }

    @Bean
    @ConditionalOnAvailableEndpoint
    RealtimePoolEndpoint realtimePoolEndpoint(PoolDirectory directory) {
        return new RealtimePoolEndpoint(directory);
    }

    @Bean
    RefusalAdvisor exclusivePoolRefusalAdvisor() {
        return new RefusalAdvisor();
    }

    /** These endpoints report on the start-up migrations, which ran as the plain login. */
    @Bean
    OperationInvokerAdvisor exclusivePoolMigrationsAdvisor() {
        return (endpoint, type, parameters, invoker) ->
                Set.of("flyway", "liquibase").contains(endpoint.toLowerCaseString())
                        ? context -> Route.defaultUser()
                                .call(() -> Optional.ofNullable(invoker.invoke(context)))
                                .orElse(null)
                        : invoker;
    }
}
