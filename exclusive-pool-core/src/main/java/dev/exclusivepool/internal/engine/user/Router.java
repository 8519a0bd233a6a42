package dev.exclusivepool.internal.engine.user;

import static java.util.Objects.requireNonNull;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolException.Reason;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.RouteResolver;
import dev.exclusivepool.RouteResolvers;
import dev.exclusivepool.internal.engine.match.PoolNodes;
import dev.exclusivepool.internal.engine.model.Destination;
import dev.exclusivepool.internal.engine.model.NodeGroup;
import dev.exclusivepool.internal.engine.model.Pool;
import dev.exclusivepool.internal.engine.model.Profile;
import dev.exclusivepool.internal.engine.runtime.Text;
import dev.exclusivepool.internal.engine.runtime.UnknownUserException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Turns routes into one pool's users and nodes. It needs no lock, and may call the application. */
public final class Router {
    private final Pool pool;
    private final PoolSettings.Users settings;
    private final Profiles profiles;
    private final PoolNodes nodes;
    private final Users users;
    private final Supplier<@Nullable RouteResolver> limitersResolver;
    private final @Nullable RouteResolver ownResolver;
    private final boolean hasSeveralUsers;

    public Router(
            Pool pool,
            Profiles profiles,
            PoolNodes nodes,
            Users users,
            Supplier<@Nullable RouteResolver> limitersResolver) {
        this.pool = pool;
        this.settings = pool.settings.users();
        this.profiles = profiles;
        this.nodes = nodes;
        this.users = users;
        this.limitersResolver = limitersResolver;
        this.ownResolver = settings.resolver();
        this.hasSeveralUsers = settings.areSeveral();
    }

    /** Fills what the route leaves open from the thread's route, then from the resolver. */
    public Route complete(Route route) {
        Route known = route.orElse(Route.bound());
        RouteResolver resolver = ownResolver != null ? ownResolver : limitersResolver.get();
        if (resolver == null || (known.hasUser() && known.nodeName() != null && !nodes.policy.followsClients())) {
            return known;
        }
        Route resolved = RouteResolvers.ask(resolver);
        return resolved == null ? known : known.orElse(resolved);
    }

    /** What {@link Users} knows the route's user by. */
    public Object keyOf(Route route) {
        String name = route.userName();
        if (name != null) {
            return profiles.keyOf(name);
        }
        if (hasSeveralUsers && !route.hasUser() && !settings.allowUnrouted().getAsBoolean()) {
            throw new PoolException(
                    Reason.UNROUTED,
                    "Pool '" + pool.name() + "' has several users, and this work names none. Run it under"
                            + " Route.user(name), or under Route.defaultUser() to run it as '" + pool.defaultUser
                            + "'. SQL that belongs to no user needs no route once its tables are listed in shared-objects");
        }
        return Profiles.DEFAULT;
    }

    /**
     * The default user's own pair leads to the default user's connections. A shared login's is every tenant's pair too,
     * so it names nobody, and the route decides.
     */
    public Object keyOf(Route route, Credentials given) {
        Profile current = users.defaultUser.profile();
        if (!settings.sharedLogin()) {
            return current != null && given.equals(current.credentials()) ? Profiles.DEFAULT : given;
        }
        Credentials shared = current != null ? current.credentials() : settings.defaultUser();
        if (given.equals(shared)) {
            return keyOf(route);
        }
        if (shared != null && shared.userId().equals(given.userId().strip())) {
            // Should the server take it, the connection would have no tenant.
            throw new PoolException(
                    Reason.LOGIN_REJECTED,
                    "Pool '" + pool.name() + "' shares the login '" + shared.userId()
                            + "', and has another password for it than the one given");
        }
        return given;
    }

    public String nameOf(Object key) {
        return key instanceof Credentials given && !given.userId().isBlank()
                ? requireNonNull(Route.user(given.userId()).userName())
                : profiles.nameOf(key);
    }

    public NodeGroup groupOf(Route route, Object key) {
        String name = route.nodeName();
        if (name == null) {
            // A standby could tell the directory of a user who has just been deleted and evicted, or moved.
            return route.isReplica() && !UserLookUps.isAsking()
                    ? nodes.groupFor(nodes.policy.readTarget(route, nameOf(key)))
                    : nodes.unpinned;
        }
        PoolNodes.Entry entry = nodes.find(canonical(name));
        if (entry == null) {
            throw new PoolException(
                    Reason.UNKNOWN_ROUTE,
                    "Pool '" + pool.name() + "' has no node '" + name + "'. Its nodes are " + Text.list(nodes.names()));
        }
        return entry.pinned();
    }

    /** A name that the connector refuses is returned as it is, and is then simply not one of the pool's nodes. */
    public String canonical(String node) {
        try {
            return nodes.find(node) != null ? node : pool.connector.canonicalNode(node);
        } catch (IllegalArgumentException e) {
            return node;
        }
    }

    /** Throws what can be known without asking the directory. */
    public Destination destination(Route route, Object key, NodeGroup group) {
        String name = nameOf(key);
        Profile profile = profiles.asksDirectory(key) ? null : profile(key, name);
        String home = profile == null ? null : profile.home();
        if (home != null && group.pinnedTo != null && !home.equals(group.pinnedTo)) {
            throw users.unreachable(name, home, group).toException();
        }
        // Whom "the default user" means is for each pool to say that the work goes on to use.
        Route bound = route.hasUser() || !hasSeveralUsers
                ? route
                : Route.defaultUser().orElse(route);
        return new Destination(name, key, profile, group, bound);
    }

    private Profile profile(Object key, String name) {
        Profile profile;
        try {
            profile = key instanceof Credentials given ? profiles.withPassword(name, given) : profiles.of(key, null);
        } catch (IllegalArgumentException e) {
            throw new UnknownUserException(
                    "Pool '" + pool.name() + "' cannot work for user '" + name + "': " + Text.oneLine(e), e);
        }
        if (profile == null) {
            throw new UnknownUserException(
                    "Pool '" + pool.name() + "' has no user '" + name + "'. It has the default user '"
                            + pool.defaultUser + "' and the users "
                            + Text.list(settings.listed().keySet()),
                    null);
        }
        return profile;
    }
}
