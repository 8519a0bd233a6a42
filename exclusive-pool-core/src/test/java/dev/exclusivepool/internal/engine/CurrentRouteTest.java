package dev.exclusivepool.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.exclusivepool.Route;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class CurrentRouteTest extends Simulation {
    /** Only this thread has an answer, so that tests which run beside this one see none. */
    private static final ThreadLocal<Route> signedIn = new ThreadLocal<>();

    @AfterEach
    void signOut() {
        signedIn.remove();
    }

    @Test
    void itHasTheResolvedUserUntilThePoolClosesAndCarriesItToAnotherThread() {
        var pool = pool(b -> b.routeResolver(signedIn::get));
        signedIn.set(Route.user("ann").on("a"));

        Route route = Route.current();
        assertThat(route).isEqualTo(Route.user("ann"));
        assertThat(CompletableFuture.supplyAsync(
                                () -> route.call(() -> pool.slots().ambientRoute()))
                        .join())
                .isEqualTo(Route.user("ann"));
        assertThat(Route.user("bob").call(Route::current)).isEqualTo(Route.user("bob"));
        assertThat(Route.replica().call(Route::current))
                .isEqualTo(Route.user("ann").onReplica());
        assertThat(Route.replica().call(Route::bound)).isEqualTo(Route.replica());

        pool.close();
        assertThat(Route.current()).isEqualTo(Route.open());
    }

    @Test
    void resolversThatDisagreeAreAnErrorUnlessTheLimiterHasOne() {
        var first = pool(b -> b.name("first").routeResolver(signedIn::get));
        pool(b -> b.name("second").routeResolver(() -> signedIn.get() == null ? null : Route.user("bob")));
        signedIn.set(Route.user("bob"));
        assertThat(Route.current().userName()).isEqualTo("bob");

        signedIn.set(Route.user("ann"));
        assertThatIllegalStateException().isThrownBy(Route::current).withMessageContainingAll("'ann'", "'bob'");

        first.slots().limiter().resolveUsersWith(signedIn::get);
        assertThat(Route.current().userName()).isEqualTo("ann");
    }

    @Test
    void workThatAResolverCausesNamesNoUser() {
        AtomicReference<Runnable> loadSession = new AtomicReference<>(() -> {});
        var pool = pool(b -> b.routeResolver(() -> {
            if (signedIn.get() != null) {
                loadSession.get().run();
            }
            return signedIn.get();
        }));
        List<Route> inside = new ArrayList<>();
        loadSession.set(() -> inside.addAll(List.of(pool.slots().ambientRoute(), Route.current())));
        signedIn.set(Route.user("ann"));

        assertThat(pool.slots().ambientRoute()).isEqualTo(Route.user("ann"));
        assertThat(inside).containsExactly(Route.open(), Route.open());

        loadSession.set(() -> {
            throw new IllegalStateException("no session store");
        });
        assertThatThrownBy(Route::current).hasMessage("no session store");
        loadSession.set(() -> {});
        assertThat(Route.current()).isEqualTo(Route.user("ann"));
    }

    @Test
    void aMissingUserIsExplained() {
        assertThatIllegalArgumentException().isThrownBy(() -> Route.user(null)).withMessageContaining("defaultUser()");
        var pool = barePool(b -> b.defaultUser("owner", "x").user("alice", "y"));
        assertThatThrownBy(() -> pool.execute(c -> 1))
                .hasMessageContaining("shared-objects")
                .hasMessageNotContaining("allow-unrouted");
    }
}
