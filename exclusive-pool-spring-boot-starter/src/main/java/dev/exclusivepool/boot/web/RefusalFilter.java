package dev.exclusivepool.boot.web;

import static jakarta.servlet.http.HttpServletResponse.SC_FORBIDDEN;
import static jakarta.servlet.http.HttpServletResponse.SC_SERVICE_UNAVAILABLE;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.exclusivepool.PoolException;
import dev.exclusivepool.boot.tenant.TenantUnavailableException;
import dev.exclusivepool.internal.engine.runtime.UnknownUserException;
import dev.exclusivepool.internal.jdbc.db.TenantRefusedException;
import dev.exclusivepool.internal.task.Commits;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Comparator;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import org.springframework.core.Ordered;
import org.springframework.http.HttpHeaders;
import org.springframework.web.filter.OncePerRequestFilter;

/**
 * Logs the requests that a pool refused. Unless the application's own handlers and filters have answered, it gives 503
 * for one that got no connection, and 403 for one whose authentication names none of the pool's users. The client is
 * told nothing of users or limits, and is asked to retry only if the request has committed nothing.
 */
final class RefusalFilter extends OncePerRequestFilter implements Ordered {
    /** The request's attribute for an exception that the application's handlers were offered. */
    static final String OFFERED = RefusalFilter.class.getName() + ".offered";

    /** The status of a refusal that is left to the server's own handling of errors. */
    private static final int FAULT = HttpServletResponse.SC_INTERNAL_SERVER_ERROR;

    private static final int MAX_CAUSES = 16;

    private final RefusalLog log = new RefusalLog(
            LoggerFactory.getLogger(RefusalFilter.class)::warn,
            CompletableFuture.delayedExecutor(10, SECONDS, Runnable::run));
    private final BooleanSupplier hasSeveralUsers;
    private volatile boolean usersAreAuthenticated;

    RefusalFilter(BooleanSupplier hasSeveralUsers) {
        this.hasSeveralUsers = hasSeveralUsers;
    }

    /** Until then a missing or unknown user comes from the application's code, and is a server error. */
    void noteUsersAreAuthenticated() {
        usersAreAuthenticated = true;
    }

    @Override
    protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        long commits = Commits.onThisThread();
        try {
            chain.doFilter(request, response);
        } catch (ServletException | RuntimeException failure) {
            Refusal refusal = find(failure);
            if (refusal == null) {
                throw failure;
            }
            int status = response.isCommitted() ? FAULT : refusal.status();
            log(refusal, response.isCommitted() ? response.getStatus() : status);
            if (status == FAULT) {
                throw failure;
            }
            // What an asynchronous request did on other threads is unknown, and a failed migration waits for a person.
            if (status == SC_SERVICE_UNAVAILABLE
                    && refusal.failure() instanceof PoolException
                    && !isAsyncDispatch(request)
                    && Commits.onThisThread() == commits) {
                response.setHeader(HttpHeaders.RETRY_AFTER, "1");
            }
            response.sendError(status);
            return;
        }
        Refusal handled = request.getAttribute(OFFERED) instanceof Throwable failure ? find(failure) : null;
        if (handled != null) {
            request.removeAttribute(OFFERED);
            log(handled, response.getStatus());
        }
    }

    private void log(Refusal refusal, int status) {
        log.add(
                refusal.cause(),
                "got status " + status + ": " + refusal.failure().getMessage());
    }

    /** The first among the causes that has a status of its own, or else the first of any kind. */
    private @Nullable Refusal find(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(MAX_CAUSES)
                .flatMap(cause -> Stream.ofNullable(classify(cause)))
                .min(Comparator.comparing(refusal -> refusal.status() == FAULT))
                .orElse(null);
    }

    private @Nullable Refusal classify(Throwable failure) {
        int forbidden = usersAreAuthenticated ? SC_FORBIDDEN : FAULT;
        if (failure instanceof TenantUnavailableException) {
            return new Refusal("FAILED_MIGRATION", SC_SERVICE_UNAVAILABLE, failure);
        }
        if (failure instanceof TenantRefusedException || failure instanceof UnknownUserException) {
            return new Refusal("UNKNOWN_USER", forbidden, failure);
        }
        if (!(failure instanceof PoolException pool)) {
            return null;
        }
        String cause = pool.reason().name();
        return switch (pool.reason()) {
            case OVERLOADED, TOO_MANY_WAITING, CONNECTION_TIMEOUT ->
                new Refusal(cause, hasSeveralUsers.getAsBoolean() ? SC_SERVICE_UNAVAILABLE : FAULT, pool);
            case UNROUTED -> new Refusal(cause, forbidden, pool);
            case LOGIN_REJECTED, UNGUARDED, UNKNOWN_ROUTE, SHUT_DOWN -> new Refusal(cause, FAULT, pool);
            default -> null;
        };
    }

    @Override
    protected boolean shouldNotFilterAsyncDispatch() {
        return false;
    }

    /** Just inside the filter that observes requests, so that its meters show the status. */
    @Override
    public int getOrder() {
        return Ordered.HIGHEST_PRECEDENCE + 2;
    }

    private record Refusal(String cause, int status, Throwable failure) {}
}
