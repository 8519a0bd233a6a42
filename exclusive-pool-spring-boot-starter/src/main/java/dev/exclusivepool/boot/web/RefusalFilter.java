package dev.exclusivepool.boot.web;

import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.internal.engine.UnknownUserException;
import dev.exclusivepool.internal.jdbc.db.TenantRefusedException;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Objects;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.Ordered;
import org.springframework.http.HttpHeaders;
import org.springframework.web.filter.OncePerRequestFilter;

/**
 * Answers 503 for a request that got no connection, and 403 for one whose authentication names none of the pool's users.
 * It sees only what the application's own handlers and filters have let through, and the client is told nothing of
 * users or limits.
 */
final class RefusalFilter extends OncePerRequestFilter implements Ordered {
    private static final Logger LOG = LoggerFactory.getLogger(RefusalFilter.class);
    private static final Set<Reason> NO_ROOM =
            Set.of(Reason.OVERLOADED, Reason.TOO_MANY_WAITING, Reason.CONNECTION_TIMEOUT);
    private static final int MAX_CAUSES = 16;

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
        try {
            chain.doFilter(request, response);
        } catch (ServletException | RuntimeException failure) {
            if (response.isCommitted() || !(answeredNoRoom(failure, response) || answeredNoUser(failure, response))) {
                throw failure;
            }
        }
    }

    private boolean answeredNoRoom(Throwable failure, HttpServletResponse response) throws IOException {
        Throwable found =
                find(failure, cause -> cause instanceof PoolException pool && NO_ROOM.contains(pool.reason()));
        if (!(found instanceof PoolException refusal) || !hasSeveralUsers.getAsBoolean()) {
            return false;
        }
        // A flood would fill the log, and has a meter instead.
        if (refusal.reason() == Reason.CONNECTION_TIMEOUT) {
            LOG.warn("Answered 503: {}", refusal.getMessage());
        } else {
            LOG.debug("Answered 503: {}", refusal.getMessage());
        }
        response.setHeader(HttpHeaders.RETRY_AFTER, "1");
        response.sendError(HttpServletResponse.SC_SERVICE_UNAVAILABLE);
        return true;
    }

    private boolean answeredNoUser(Throwable failure, HttpServletResponse response) throws IOException {
        Throwable refusal = usersAreAuthenticated ? find(failure, RefusalFilter::isAboutTheUser) : null;
        if (refusal == null) {
            return false;
        }
        LOG.warn("Answered 403: {}", refusal.getMessage());
        response.sendError(HttpServletResponse.SC_FORBIDDEN);
        return true;
    }

    private static boolean isAboutTheUser(Throwable cause) {
        return cause instanceof TenantRefusedException
                || cause instanceof UnknownUserException
                || (cause instanceof PoolException pool && pool.reason() == Reason.UNROUTED);
    }

    private static @Nullable Throwable find(Throwable failure, Predicate<Throwable> wanted) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(MAX_CAUSES)
                .filter(wanted)
                .findFirst()
                .orElse(null);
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
}
