package dev.exclusivepool.boot.actuate;

import jakarta.servlet.http.HttpServletRequest;
import org.jspecify.annotations.Nullable;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.servlet.HandlerMapping;

/** Names the servlet request on this thread. A path can hold a token, so it gives the handler's pattern instead. */
final class CurrentRequest {
    private CurrentRequest() {}

    static @Nullable String describe() {
        if (!(RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes attributes)) {
            return null;
        }
        try {
            HttpServletRequest request = attributes.getRequest();
            Object pattern = request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE);
            return pattern == null ? request.getMethod() : request.getMethod() + " " + pattern;
        } catch (IllegalStateException recycled) {
            // The application passed the request to a thread that has outlived it.
            return null;
        }
    }
}
