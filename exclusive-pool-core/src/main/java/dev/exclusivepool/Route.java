package dev.exclusivepool;

import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A user and a node, either of which may be left open. What is open comes from the route bound to the calling thread,
 * then from the pool's {@link RouteResolver}, then from the pool's defaults.
 *
 * <p>Spaces around a name are dropped. Letter case matters for users, and not for nodes.
 *
 * <p>In a pool with replicas, a route can also ask for a {@linkplain #replica standby}, and say which writes a read there
 * must see: by default its user's, or else those of a {@linkplain #client client}, and those before a {@linkplain #after
 * bookmark}.
 */
public final class Route {
    private static final Route OPEN = new Route(null, false, null, Side.OPEN, null, null);
    private static final Route DEFAULT_USER = new Route(null, true, null, Side.OPEN, null, null);
    private static final ThreadLocal<@Nullable Route> BOUND = new ThreadLocal<>();
    private static final Pattern BOOKMARK = Pattern.compile("b\\d{0,20}(_\\d{1,10}-\\d{1,18}){0,64}");

    private final @Nullable String user;
    private final boolean defaultUser;
    private final @Nullable String node;
    private final Side side;
    private final @Nullable String client;
    private final @Nullable String bookmark;

    private Route(
            @Nullable String user,
            boolean defaultUser,
            @Nullable String node,
            Side side,
            @Nullable String client,
            @Nullable String bookmark) {
        this.user = user;
        this.defaultUser = defaultUser;
        this.node = node;
        this.side = side;
        this.client = client;
        this.bookmark = bookmark;
    }

    /** Leaves both the user and the node open. */
    public static Route open() {
        return OPEN;
    }

    public static Route user(String name) {
        if (name == null) {
            throw new IllegalArgumentException(
                    "Route.user(name) was given null. For the pool's default user, use Route.defaultUser()");
        }
        return new Route(Names.user(name), false, null, Side.OPEN, null, null);
    }

    /** Asks for the pool's default user on purpose. */
    public static Route defaultUser() {
        return DEFAULT_USER;
    }

    public static Route node(String node) {
        return OPEN.on(node);
    }

    /**
     * The route bound to this thread. If that leaves the user open, it has the one that {@code user-from} or an open pool's
     * {@link RouteResolver} gives. Of the pools on one limiter, the limiter's resolver speaks for all if it has one; in
     * Spring that is the default pool's.
     *
     * @throws IllegalStateException if two resolvers give different users
     */
    public static Route current() {
        Route bound = bound();
        return bound.hasUser() ? bound : bound.orElse(RouteResolvers.user());
    }

    /** The route bound to this thread, or {@link #open()}. It asks no resolver. */
    public static Route bound() {
        Route bound = BOUND.get();
        return bound == null ? OPEN : bound;
    }

    /** This route's user, pinned to the given node. */
    public Route on(String node) {
        return new Route(user, defaultUser, Names.node(node), Side.OPEN, client, bookmark);
    }

    /** Asks for a standby, and leaves the user open. */
    public static Route replica() {
        return OPEN.onReplica();
    }

    /** This route's user, on a standby if the pool has one that will do, and otherwise on the primary. */
    public Route onReplica() {
        return new Route(user, defaultUser, null, Side.REPLICA, client, bookmark);
    }

    public boolean isReplica() {
        return side == Side.REPLICA;
    }

    /** Asks for the primary on purpose, even for a read-only transaction, and leaves the user open. */
    public static Route primary() {
        return OPEN.onPrimary();
    }

    /** This route's user, where writes go. */
    public Route onPrimary() {
        return new Route(user, defaultUser, null, Side.PRIMARY, client, bookmark);
    }

    public boolean isPrimary() {
        return side == Side.PRIMARY;
    }

    /** {@link #forClient} with all else left open. */
    public static Route client(String key) {
        return OPEN.forClient(key);
    }

    /**
     * This route for one of the many people who may share a user, named by any key such as a principal or a session id.
     * Its reads wait for that client's writes only, so that another's do not keep them off the standbys.
     */
    public Route forClient(String key) {
        if (key.isBlank()) {
            throw new IllegalArgumentException("A client's key must not be blank");
        }
        return new Route(user, defaultUser, node, side, key, bookmark);
    }

    /**
     * This route, with reads that see what was written before the bookmark was taken, by this or another instance of the
     * application. Null or blank means no bookmark, as for a request that brings none.
     *
     * @throws IllegalArgumentException unless it came from {@code ExclusiveDataSource.bookmark()}
     */
    public Route after(@Nullable String bookmark) {
        if (bookmark == null || bookmark.isBlank()) {
            return this;
        }
        if (!BOOKMARK.matcher(bookmark.strip()).matches()) {
            throw new IllegalArgumentException("This is not a bookmark that ExclusiveDataSource.bookmark() returned");
        }
        return new Route(user, defaultUser, node, side, client, bookmark.strip());
    }

    public @Nullable String clientKey() {
        return client;
    }

    public @Nullable String bookmark() {
        return bookmark;
    }

    private boolean hasPlace() {
        return node != null || side != Side.OPEN;
    }

    /** This route, with what it leaves open taken from {@code fallback}. */
    public Route orElse(Route fallback) {
        if (!fallback.addsTo(this)) {
            return this;
        }
        if (!addsTo(OPEN)) {
            return fallback;
        }
        Route who = hasUser() ? this : fallback;
        Route where = hasPlace() ? this : fallback;
        return new Route(
                who.user,
                who.defaultUser,
                where.node,
                where.side,
                client != null ? client : fallback.client,
                bookmark != null ? bookmark : fallback.bookmark);
    }

    private boolean addsTo(Route other) {
        return (hasUser() && !other.hasUser())
                || (hasPlace() && !other.hasPlace())
                || (client != null && other.client == null)
                || (bookmark != null && other.bookmark == null);
    }

    /** Whether the user is settled, by name or as the default user. */
    public boolean hasUser() {
        return user != null || defaultUser;
    }

    /** Null when the user is open or is {@link #defaultUser()}. */
    public @Nullable String userName() {
        return user;
    }

    public @Nullable String nodeName() {
        return node;
    }

    /** Runs {@code work} with this route bound. What it leaves open stays as the enclosing route has it. */
    public <T extends @Nullable Object, E extends Exception> T call(Call<T, E> work) throws E {
        try (Binding ignored = orElse(bound()).bind()) {
            return work.call();
        }
    }

    /** {@link #call} for work without a result. */
    public <E extends Exception> void run(Action<E> work) throws E {
        try (Binding ignored = orElse(bound()).bind()) {
            work.run();
        }
    }

    /** Replaces this thread's route until the result is closed. For carrying {@link #current()} to another thread. */
    public Binding bind() {
        Route previous = BOUND.get();
        BOUND.set(this);
        return () -> BOUND.set(previous);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Route that
                && defaultUser == that.defaultUser
                && side == that.side
                && Objects.equals(user, that.user)
                && Objects.equals(node, that.node)
                && Objects.equals(client, that.client)
                && Objects.equals(bookmark, that.bookmark);
    }

    @Override
    public int hashCode() {
        return Objects.hash(user, defaultUser, node, side, client, bookmark);
    }

    /** Leaves out the client's key, which may be a session id. */
    @Override
    public String toString() {
        String who = user != null ? "user '" + user + "'" : defaultUser ? "the default user" : "any user";
        return who + " on " + (node != null ? node : side.text);
    }

    private enum Side {
        OPEN("any node"),
        PRIMARY("the primary"),
        REPLICA("a replica");

        final String text;

        Side(String text) {
            this.text = text;
        }
    }

    @FunctionalInterface
    public interface Call<T extends @Nullable Object, E extends Exception> {
        T call() throws E;
    }

    @FunctionalInterface
    public interface Action<E extends Exception> {
        void run() throws E;
    }

    /** Close it on the thread that made it. */
    public interface Binding extends AutoCloseable {
        @Override
        void close();
    }
}
