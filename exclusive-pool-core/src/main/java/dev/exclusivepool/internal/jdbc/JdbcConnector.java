package dev.exclusivepool.internal.jdbc;

import dev.exclusivepool.Connector;
import dev.exclusivepool.Connector.Login;
import dev.exclusivepool.Connector.Refusal;
import dev.exclusivepool.Credentials;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Session;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.db.Link;
import dev.exclusivepool.internal.jdbc.db.Setting;
import dev.exclusivepool.internal.jdbc.handle.Answers;
import dev.exclusivepool.internal.jdbc.handle.JdbcSession;
import dev.exclusivepool.internal.jdbc.handle.RouteGuard;
import dev.exclusivepool.internal.jdbc.isolation.Isolation;
import dev.exclusivepool.internal.jdbc.net.Wire;
import dev.exclusivepool.internal.jdbc.net.WireSocket;
import dev.exclusivepool.internal.jdbc.role.Roles;
import dev.exclusivepool.internal.jdbc.session.SessionSetup;
import dev.exclusivepool.internal.jdbc.tenant.SharedLogin;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Opens JDBC connections for the engine. */
final class JdbcConnector implements Connector<Connection> {
    /** As HikariCP's. */
    private static final int DEFAULT_MAXIMUM = 10;

    final RouteGuard routes = new RouteGuard();
    final Answers answers = new Answers();
    final Roles roles;
    final Isolation isolation;

    private final Endpoints endpoints;
    private final Endpoint main;
    private final JdbcSettings jdbc;
    private final PoolSettings settings;

    JdbcConnector(Endpoints endpoints, JdbcSettings jdbc, PoolSettings settings) {
        this.endpoints = endpoints;
        this.main = endpoints.main;
        this.jdbc = jdbc;
        this.settings = settings;
        this.isolation = new Isolation(jdbc.sharedLogin(), jdbc.sharedObjects());
        checkNodes();
        boolean readOnly = Boolean.TRUE.equals(jdbc.setup().settings().get(Setting.READ_ONLY));
        this.roles = new Roles(
                settings, readOnly, jdbc.replicas(), jdbc.maxLag(), jdbc.readYourWrites(), jdbc.readAllWrites());
    }

    private void checkNodes() {
        PoolSettings.Nodes nodes = settings.nodes();
        if (main.nodes.fixed == null
                && nodes.defaultNode() == null
                && nodes.listed().isEmpty()) {
            throw new IllegalArgumentException("url has {node}, but no node is set: set nodes or host-name");
        }
        Stream.ofNullable(nodes.defaultNode()).forEach(this::reachableNode);
        nodes.listed().forEach(this::reachableNode);
        nodes.sites().forEach(this::reachableNode);
    }

    private String reachableNode(String given) {
        String node = main.nodes.canonical(given);
        String fixed = main.nodes.fixed;
        if (fixed != null && !node.equals(fixed)) {
            throw new IllegalArgumentException("url always reaches " + fixed + ", so the node " + node
                    + " cannot be used: write {node} in the url in place of the host and port");
        }
        return node;
    }

    @Override
    public int defaultMaximumPerNode() {
        return DEFAULT_MAXIMUM;
    }

    /** A login takes five to ten round trips, so a slow server must not be taken for a silent one. */
    @Override
    public Duration longestLogin(Duration timeout) {
        Duration connection = settings.timeouts().connection();
        return connection.compareTo(timeout) > 0 ? connection : timeout;
    }

    @Override
    public String defaultNode() {
        String fixed = main.nodes.fixed;
        String first = settings.nodes().defaultNode();
        return fixed != null
                ? fixed
                : canonicalNode(
                        first != null ? first : settings.nodes().listed().get(0));
    }

    @Override
    public String canonicalNode(String node) {
        String spelt = node.strip().toLowerCase(Locale.ROOT);
        if (endpoints.isNodeOfListedUser(spelt)) {
            return spelt;
        }
        String withPort = main.nodes.canonical(node);
        return endpoints.isNodeOfListedUser(withPort) ? withPort : reachableNode(withPort);
    }

    @Override
    public @Nullable String nodeOfUrl(String url) {
        return endpoints.nodeOf(url);
    }

    @Override
    public @Nullable String urlOfUser(String user) {
        return jdbc.userUrls().get(user);
    }

    @Override
    public @Nullable String urlOfTenant(String user) {
        return jdbc.sharedLogin().urlOf(user);
    }

    @Override
    public Session<Connection> open(Login login) throws SQLException {
        Endpoint endpoint = main;
        try {
            String url = login.url();
            endpoint = url != null ? endpoints.of(url) : login.shared() ? main : endpoints.ofUser(login.user());
            return open(endpoint, login);
        } catch (SQLException | RuntimeException e) {
            throw LoginFailure.of(e, endpoint.url, login);
        }
    }

    private JdbcSession open(Endpoint endpoint, Login login) throws SQLException {
        Duration timeout = endpoint.loginTimeout(login.timeout());
        // A timeout in the URL bounds the whole login, as the driver documents it.
        Duration longest = timeout.equals(login.timeout()) ? longestLogin(timeout) : timeout;
        try (Wire wire = Wire.watch(timeout, longest, endpoint.nodes.hosts, login.sparePlaces())) {
            Connection connection = connect(endpoint, login, timeout);
            try {
                WireSocket socket = wire.settle();
                JdbcSession session = prepare(endpoint, login, connection, socket);
                if (socket != null) {
                    wire.detach(socket);
                }
                answers.forget();
                return session;
            } catch (Throwable e) {
                try (connection) {
                    throw e;
                }
            }
        }
    }

    private Connection connect(Endpoint endpoint, Login login, Duration timeout) throws SQLException {
        String fixed = endpoint.nodes.fixed;
        if (fixed != null && !fixed.equals(login.node())) {
            throw new SQLException(
                    "The url of user '" + login.user() + "' reaches " + fixed + ", not " + login.node(), "42000");
        }
        Credentials credentials = login.credentials();
        boolean isDefault = login.shared()
                || credentials.equals(settings.users().defaultUser())
                || (credentials.userId().isEmpty()
                        && login.user().equals(settings.users().defaultName()));
        if (!isDefault && endpoint == main && endpoint.replacesUser()) {
            throw new SQLException(
                    "With " + endpoint.passwordReplacement() + " the driver chooses the user itself, so it cannot log"
                            + " in as '" + login.user() + "'",
                    "28000");
        }
        // Any other URL's login has become its user's credentials, but that of shared-login.url is nobody's.
        JdbcUrl own = login.shared() && endpoint != main ? new JdbcUrl(endpoint.given) : null;
        if (own != null && own.user() != null) {
            credentials = new Credentials(own.user(), Objects.requireNonNullElse(own.password(), ""));
        }
        return endpoint.connect(login.node(), credentials, isDefault, timeout);
    }

    private JdbcSession prepare(Endpoint endpoint, Login login, Connection connection, @Nullable WireSocket socket)
            throws SQLException {
        Dialect dialect = endpoint.dialectOf(connection);
        // This also keeps the endpoint for as long as the connection lives.
        Link link = new Link(login, endpoint.url, socket, () -> connect(endpoint, login, login.timeout()));
        dialect.database.keepFor(this, link, dialect);
        String script = jdbc.userScripts().get(login.shared() ? settings.users().defaultName() : login.user());
        SessionSetup setup = script == null ? jdbc.setup() : jdbc.setup().withScript(script);
        return new JdbcSession(
                link,
                endpoint.dialects,
                dialect,
                endpoint.url.livesInItsConnection() ? setup.withoutReset() : setup,
                login.shared() ? jdbc.sharedLogin() : SharedLogin.OFF,
                routes,
                isolation,
                roles,
                settings.timeouts());
    }

    @Override
    public Refusal classify(Exception failure) {
        return failure instanceof LoginFailure login ? login.refusal : main.url.database.refusalOf(failure);
    }
}
