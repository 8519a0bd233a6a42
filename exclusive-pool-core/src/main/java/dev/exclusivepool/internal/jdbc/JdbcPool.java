package dev.exclusivepool.internal.jdbc;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.ExclusivePool;
import dev.exclusivepool.PoolException;
import dev.exclusivepool.PoolSettings;
import dev.exclusivepool.Route;
import dev.exclusivepool.UserProfile;
import dev.exclusivepool.internal.engine.SlotPool;
import dev.exclusivepool.internal.engine.model.Lease;
import dev.exclusivepool.internal.jdbc.db.Databases;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.handle.Lender;
import dev.exclusivepool.internal.task.TaskPool;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLInvalidAuthorizationSpecException;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The engine over a JDBC driver: what stands behind the public DataSource. */
public final class JdbcPool {
    public final List<String> sharedObjects;
    public final boolean hasSchemaPerTenant;

    private final Endpoints endpoints;
    private final JdbcConnector connector;
    private final TaskPool<Connection> tasks;
    private final SlotPool slots;
    private final Lender lender;

    /** Opens the first connections, or throws and leaves nothing behind. */
    public JdbcPool(JdbcSettings jdbc, PoolSettings given) {
        Map<String, String> userUrls = JdbcLogins.userUrls(given, jdbc);
        sharedObjects = jdbc.sharedObjects();
        hasSchemaPerTenant = !jdbc.sharedLogin().schemas().isEmpty();
        endpoints = new Endpoints(jdbc, userUrls);
        jdbc.sharedLogin().check(endpoints.main.url.database);
        PoolSettings settings = JdbcLogins.complete(
                jdbc.sharedLogin().isOn() ? given.withSharedLogin() : given, endpoints.main.url, userUrls);
        checkScripts(jdbc, settings.users());
        connector = new JdbcConnector(endpoints, jdbc, settings);
        try {
            tasks = TaskPool.open(connector, settings, connector.roles.policy());
        } catch (RuntimeException e) {
            Databases.release(connector);
            throw e;
        }
        slots = tasks.slots();
        connector.routes.watch(slots);
        lender = new Lender(
                slots,
                connector.roles,
                connector.answers,
                connector.isolation,
                jdbc.setup(),
                jdbc.holdsUntilClose(),
                endpoints.main.url.database.syntax().hasCatalog(),
                !jdbc.sharedLogin().path().isEmpty());
    }

    private static void checkScripts(JdbcSettings jdbc, PoolSettings.Users users) {
        for (String name : jdbc.userScripts().keySet()) {
            UserProfile listed = users.listed().get(name);
            boolean shares = listed != null ? listed.credentials() == null : users.directory() == null;
            if (users.sharedLogin() && shares && !name.equals(users.defaultName())) {
                throw new IllegalArgumentException("User '" + name + "' has an initial script, but shares its"
                        + " connections with other users: give it credentials of its own");
            }
        }
    }

    public ExclusivePool<Connection> tasks() {
        return tasks;
    }

    /** {@code credentials}: the caller's own, or null for those of the route's user. */
    public Connection connect(@Nullable Credentials credentials) throws SQLException {
        if (credentials != null) {
            requirePasswordIsUsed(credentials.userId().strip());
        }
        return lender.connect(credentials);
    }

    private void requirePasswordIsUsed(String user) throws SQLException {
        String replacement = endpoints.ofUser(user).passwordReplacement();
        if (replacement != null) {
            throw new SQLInvalidAuthorizationSpecException(
                    "getConnection(user, password) is refused, because with " + replacement
                            + " the driver would not use the password",
                    "28000");
        }
    }

    public String bookmark() throws SQLException {
        try {
            Route route = slots.ambientRoute();
            return connector.roles.bookmark(route, slots.userOf(route));
        } catch (RuntimeException e) {
            throw Lender.translate(e);
        }
    }

    public List<String> checkIsolation(boolean strict) throws SQLException {
        return lender.checkIsolation(strict);
    }

    public Map<String, Long> pins() {
        return lender.pins();
    }

    /** That of the node which takes writes. */
    public String url() {
        return endpoints.main.nodes.urlOf(connector.roles.chooseTheWriter() ? writingNode() : connector.defaultNode());
    }

    private String writingNode() {
        String known = connector.roles.writer();
        if (known != null) {
            return known;
        }
        Lease lease;
        try {
            // Only a loan waits until the roles are known, and wakes a pool that keeps no connection.
            lease = slots.borrow(Route.defaultUser().onPrimary());
        } catch (PoolException e) {
            if (e.reason() == PoolException.Reason.LOGIN_REJECTED && connector.roles.cannotAskSites()) {
                return connector.defaultNode();
            }
            throw e;
        }
        try {
            return lease.node();
        } finally {
            lease.release(lease.session().condition());
        }
    }

    public boolean isInMemory() {
        return new JdbcUrl(endpoints.main.nodes.urlOf(connector.defaultNode())).isInMemory();
    }

    public String driverClassName() {
        return endpoints.main.driver.getClass().getName();
    }

    public void close() {
        tasks.shutdown();
        Databases.release(connector);
    }

    @Override
    public String toString() {
        return tasks.name() + ", " + endpoints.main.url;
    }
}
