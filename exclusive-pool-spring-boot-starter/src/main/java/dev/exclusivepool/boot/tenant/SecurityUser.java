package dev.exclusivepool.boot.tenant;

import dev.exclusivepool.Route;
import dev.exclusivepool.RouteResolver;
import java.math.BigInteger;
import java.util.Map;
import java.util.UUID;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.security.authentication.AuthenticationTrustResolver;
import org.springframework.security.authentication.AuthenticationTrustResolverImpl;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.core.context.SecurityContextHolderStrategy;
import org.springframework.security.oauth2.core.ClaimAccessor;
import org.springframework.security.oauth2.core.OAuth2AuthenticatedPrincipal;

/**
 * Takes the user from Spring Security. Without a usable name it says nothing rather than throw, since the caller may
 * name a user itself; work that is left without one is refused by the pool.
 */
final class SecurityUser implements RouteResolver {
    private static final AuthenticationTrustResolver TRUST = new AuthenticationTrustResolverImpl();

    private final @Nullable String claim;
    private final Supplier<SecurityContextHolderStrategy> contexts;

    /** With no claim, the user is the principal's name. */
    SecurityUser(@Nullable String claim, BeanFactory beans) {
        SecurityContextHolderStrategy own =
                beans.getBeanProvider(SecurityContextHolderStrategy.class).getIfUnique();
        // The static one may still be replaced after the pool has opened.
        this.contexts = own != null ? () -> own : SecurityContextHolder::getContextHolderStrategy;
        this.claim = claim;
    }

    @Override
    public @Nullable Route resolve() {
        // A security context may be loaded on first use, from a session store that reads through this pool.
        if (Route.bound().hasUser()) {
            return null;
        }
        Authentication authentication = contexts.get().getContext().getAuthentication();
        if (authentication == null || !TRUST.isAuthenticated(authentication)) {
            return null;
        }
        String name = claim == null ? authentication.getName() : Claims.text(authentication, claim);
        try {
            // A route drops the spaces around a name, which would let " acme" work as "acme".
            return name != null && name.equals(name.strip()) ? Route.user(name) : null;
        } catch (IllegalArgumentException notAName) {
            return null;
        }
    }

    /** Apart, so that a principal's name can be had without OAuth2 on the class path. */
    private static final class Claims {
        static @Nullable String text(Authentication authentication, String claim) {
            Object value = find(of(authentication), claim);
            boolean isName = value instanceof String
                    || value instanceof Long
                    || value instanceof Integer
                    || value instanceof BigInteger
                    || value instanceof UUID;
            return isName ? String.valueOf(value) : null;
        }

        private static Map<String, Object> of(Authentication authentication) {
            Object principal = authentication.getPrincipal();
            if (principal instanceof OAuth2AuthenticatedPrincipal attributed) {
                return attributed.getAttributes();
            }
            // An application's own principal leaves the token as the credentials.
            Object token = principal instanceof ClaimAccessor ? principal : authentication.getCredentials();
            return token instanceof ClaimAccessor accessor ? accessor.getClaims() : Map.of();
        }

        /** A claim's own name may have dots, as a URL does. Otherwise they lead into an object. */
        private static @Nullable Object find(Map<?, ?> claims, String name) {
            Object value = claims.get(name);
            for (int dot = name.indexOf('.'); value == null && dot >= 0; dot = name.indexOf('.', dot + 1)) {
                if (claims.get(name.substring(0, dot)) instanceof Map<?, ?> inner) {
                    value = find(inner, name.substring(dot + 1));
                }
            }
            return value;
        }
    }
}
