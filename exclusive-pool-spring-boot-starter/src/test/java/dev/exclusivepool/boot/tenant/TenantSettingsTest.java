package dev.exclusivepool.boot.tenant;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.Route;
import dev.exclusivepool.UserDirectory;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.boot.TestApp;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.mockito.Mockito;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.security.authentication.AnonymousAuthenticationToken;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.core.context.SecurityContextHolderStrategy;
import org.springframework.security.core.context.SecurityContextImpl;
import org.springframework.security.oauth2.core.DefaultOAuth2AuthenticatedPrincipal;

class TenantSettingsTest {
    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withUserConfiguration(Apps.Pools.class)
            .withPropertyValues("exclusive.pool.url=jdbc:h2:mem:", "exclusive.pool.shared-login.setting=tenant");

    @AfterEach
    void logOut() {
        SecurityContextHolder.clearContext();
    }

    private static String tenantOf(Authentication authentication, ApplicationContext app) {
        SecurityContextHolder.getContext().setAuthentication(authentication);
        return app.getBean(JdbcClient.class)
                .sql("select @tenant")
                .query(String.class)
                .single();
    }

    @Test
    void thePrincipalIsTheUserOnceItIsAuthenticated() {
        runner.withPropertyValues("exclusive.pool.user-from= Principal").run(app -> {
            assertThat(tenantOf(UsernamePasswordAuthenticationToken.authenticated("alice", "", List.of()), app))
                    .isEqualTo("alice");
            for (Authentication nobody : List.of(
                    UsernamePasswordAuthenticationToken.unauthenticated("alice", ""),
                    new AnonymousAuthenticationToken(
                            "key", "anonymousUser", AuthorityUtils.createAuthorityList("A")))) {
                assertThatThrownBy(() -> tenantOf(nobody, app)).hasStackTraceContaining("names none");
            }
        });
    }

    @Test
    void aNamedPoolMayDeclineTheUserAndALazyStartDoesNotLoseIt() {
        try (var app = TestApp.onH2().with(Later.class).yaml("""
                spring.main.lazy-initialization: true
                exclusive:
                  pool: {shared-login.setting: tenant, user-from: principal}
                  pools:
                    heir.url: "jdbc:h2:mem:"
                    none: {url: "jdbc:h2:mem:", user-from: None, shared-login: ""}
                    empty: {url: "jdbc:h2:mem:", user-from: "", allow-unrouted: true}
                """).start()) {
            SecurityContextHolder.getContext()
                    .setAuthentication(UsernamePasswordAuthenticationToken.authenticated("alice", "", List.of()));
            Later later = app.getBean(Later.class);

            assertThat(later.call(() -> tenantIn("dataSource", app)).join()).isEqualTo("alice");
            assertThat(later.call(() -> tenantIn("heirDataSource", app)).join()).isEqualTo("alice");
            assertThat(tenantIn("noneDataSource", app)).isEmpty();
            assertThat(tenantIn("emptyDataSource", app)).isEmpty();
        }
    }

    private static String tenantIn(String dataSource, ApplicationContext app) {
        return JdbcClient.create(app.getBean(dataSource, DataSource.class))
                .sql("select coalesce(@tenant, '')")
                .query(String.class)
                .single();
    }

    @EnableAsync
    static class Later {
        @Async
        public CompletableFuture<String> call(Supplier<String> work) {
            return CompletableFuture.completedFuture(work.get());
        }
    }

    @ParameterizedTest
    @CsvSource({"claim:org.id, inner", "CLAIM: https://example.com/tenant, named"})
    void aClaimMayHaveDotsInItsNameOrLieInAnother(String source, String tenant) {
        var principal = new DefaultOAuth2AuthenticatedPrincipal(
                Map.of("org", Map.of("id", "inner"), "https://example.com/tenant", "named"), List.of());

        runner.withPropertyValues("exclusive.pool.user-from=" + source)
                .run(app -> assertThat(tenantOf(
                                UsernamePasswordAuthenticationToken.authenticated(principal, "", List.of()), app))
                        .isEqualTo(tenant));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            user-from=jwt                           | principal, claim:NAME or none
            user-from=claim:                        | principal, claim:NAME or none
            user-from=principal allow-unrouted=true | would run an anonymous request as the default user
            shared-login.schema=s_{tenant}          | exclusive.pool.shared-login.schema: shared-login.schema needs {user}
            shared-login.role={user}                | H2's cannot
            """)
    void aBadKeyStopsTheStart(String settings, String message) {
        runner.withPropertyValues(
                        settings.replaceAll("(^| )", "$1exclusive.pool.").split(" "))
                .run(app -> assertThat(app).getFailure().hasStackTraceContaining(message));
    }

    @Test
    void springSecurityIsNeededOnlyForUserFrom() {
        ApplicationContextRunner without =
                runner.withClassLoader(new FilteredClassLoader("org.springframework.security"));

        without.run(app -> assertThat(app).hasNotFailed());
        without.withPropertyValues("exclusive.pool.user-from=principal")
                .run(app -> assertThat(app).getFailure().hasStackTraceContaining("needs Spring Security"));
    }

    @Test
    void theUserComesFromTheApplicationsOwnSecurityContextStrategy() {
        try (var app = TestApp.onH2()
                .with(OwnStrategy.class)
                .set("exclusive.pool.user-from=principal")
                .start()) {
            assertThat(TestApp.settings(app).users().resolver().resolve()).isEqualTo(Route.user("acme"));
        }
    }

    @Test
    void aDirectorysNamesReachThePoolsSettingsAndTheTenantsBean() throws Exception {
        try (var app = TestApp.onH2()
                .with(Listing.class)
                .set("exclusive.pool.users=zeta")
                .start()) {
            assertThat(TestApp.settings(app).users().directory().names()).containsExactly("acme");
            assertThat(app.getBean(Tenants.class).names()).containsExactly("acme", "zeta");
        }
    }

    static class OwnStrategy {
        @Bean
        SecurityContextHolderStrategy strategy() {
            SecurityContextHolderStrategy strategy = Mockito.mock(SecurityContextHolderStrategy.class);
            Mockito.when(strategy.getContext())
                    .thenReturn(new SecurityContextImpl(new TestingAuthenticationToken("acme", "", "USER")));
            return strategy;
        }
    }

    static class Listing implements UserDirectory {
        @Override
        public UserProfile find(String name) {
            return null;
        }

        @Override
        public List<String> names() {
            return List.of("acme");
        }
    }
}
