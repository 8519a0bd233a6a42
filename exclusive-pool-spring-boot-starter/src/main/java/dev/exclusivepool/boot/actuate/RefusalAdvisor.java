package dev.exclusivepool.boot.actuate;

import dev.exclusivepool.PoolException;
import java.util.List;
import java.util.Set;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.OperationType;
import org.springframework.boot.actuate.endpoint.invoke.OperationInvoker;
import org.springframework.boot.actuate.endpoint.invoke.OperationInvokerAdvisor;
import org.springframework.boot.actuate.endpoint.invoke.OperationParameter;
import org.springframework.boot.actuate.endpoint.invoke.OperationParameters;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;

/**
 * Answers a bad request to either endpoint with its reason. Left to itself, Boot keeps the reason out of the body and
 * ignores a misspelt field, which would apply half of a change.
 */
final class RefusalAdvisor implements OperationInvokerAdvisor {
    private static final Set<String> ENDPOINTS = Set.of(ExclusivePoolEndpoint.ID, RealtimePoolEndpoint.ID);

    @Override
    public OperationInvoker apply(
            EndpointId endpoint, OperationType type, OperationParameters parameters, OperationInvoker invoker) {
        if (!ENDPOINTS.contains(endpoint.toLowerCaseString())) {
            return invoker;
        }
        List<String> fields =
                parameters.stream().map(OperationParameter::getName).toList();
        return context -> {
            try {
                if (type == OperationType.WRITE) {
                    requireKnown(context.getArguments().keySet(), fields);
                }
                return invoker.invoke(context);
            } catch (IllegalArgumentException | PoolException e) {
                int status = e instanceof Fields.NotFound && type == OperationType.READ
                        ? WebEndpointResponse.STATUS_NOT_FOUND
                        : WebEndpointResponse.STATUS_BAD_REQUEST;
                return new WebEndpointResponse<>(new Refusal(String.valueOf(e.getMessage())), status);
            }
        };
    }

    private static void requireKnown(Set<String> given, List<String> fields) {
        for (String field : given) {
            if (!fields.contains(field)) {
                throw new IllegalArgumentException("There is no field named '" + field + "'. There are: " + fields);
            }
        }
    }

    record Refusal(String error) implements OperationResponseBody {}
}
