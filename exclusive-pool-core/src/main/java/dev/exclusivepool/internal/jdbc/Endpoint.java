package dev.exclusivepool.internal.jdbc;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.internal.jdbc.db.Databases;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.db.Nodes;
import dev.exclusivepool.internal.jdbc.net.WireSocketFactory;
import dev.exclusivepool.internal.jdbc.session.Dialects;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A URL, its driver, and the properties that make that driver log in as the pool needs it to. */
final class Endpoint {
    private static final String SOCKET_TIMEOUT = "socketTimeout";

    /** The URL as the application gave it. */
    final String given;

    final JdbcUrl url;
    final Nodes nodes;
    final Dialects dialects;
    final Driver driver;

    /** The application's, without a user or password. */
    private final Map<String, String> properties = new LinkedHashMap<>();

    private final @Nullable String socketFactory;

    Endpoint(String given, @Nullable String driverClassName, Map<String, String> givenProperties, Set<String> noticed) {
        this.given = given;
        url = new JdbcUrl(Databases.ofUrl(given.strip()).complete(given.strip()), givenProperties);
        nodes = new Nodes(url);
        dialects = new Dialects(noticed);
        properties.putAll(givenProperties);
        properties.keySet().removeIf(JdbcUrl::isLoginKey);
        driver = findDriver(driverClassName);
        socketFactory = chooseSocketFactory();
    }

    private Driver findDriver(@Nullable String className) {
        String whole = url.text.replace(Nodes.PLACEHOLDER, "1");
        // At first without the options, because a driver may log a URL that it cannot read.
        String sample = url.database.logsBadUrls() && whole.contains("://")
                ? url.address.replace(Nodes.PLACEHOLDER, "1")
                : whole;
        try {
            Driver found = className == null ? DriverManager.getDriver(sample) : load(className);
            if (found.acceptsURL(sample) && found.acceptsURL(whole)) {
                return found;
            }
            throw new IllegalArgumentException("The driver " + found.getClass().getName() + " does not accept the url "
                    + url + ": correct the url or driver-class-name");
        } catch (SQLException e) {
            throw new IllegalArgumentException(
                    whole.startsWith("jdbc")
                            ? "No JDBC driver accepts the url " + url
                                    + ": correct the url, or add the driver to the class path"
                            : "url must begin like jdbc:driver://host/database");
        }
    }

    private static Driver load(String className) {
        ClassLoader context = Thread.currentThread().getContextClassLoader();
        try {
            return Class.forName(className, true, context != null ? context : Endpoint.class.getClassLoader())
                    .asSubclass(Driver.class)
                    .getDeclaredConstructor()
                    .newInstance();
        } catch (ReflectiveOperationException | ClassCastException e) {
            throw new IllegalArgumentException(
                    "driver-class-name " + className + " is not a JDBC driver on the class path", e);
        }
    }

    private @Nullable String chooseSocketFactory() {
        if (url.option("socketFactory") != null
                || url.option("socksProxyHost") != null
                || System.getProperty("socksProxyHost") != null) {
            return null;
        }
        return WireSocketFactory.sees(driver.getClass(), WireSocketFactory.class)
                ? url.database.socketFactory(url, nodes.hosts, driver)
                : null;
    }

    /** What, if anything, makes the driver log in without the password that it is given. */
    @Nullable
    String passwordReplacement() {
        return Stream.of("authenticationPluginClassName", "credentialType", "integratedSecurity", "accessToken")
                .filter(key -> url.option(key) != null && !"false".equalsIgnoreCase(url.option(key)))
                .findFirst()
                .orElse(url.keepsLogin ? "a login among the url's hosts" : null);
    }

    /** Whether the driver logs in as a user of its own choosing. */
    boolean replacesUser() {
        return url.keepsLogin
                || String.valueOf(url.option("credentialType")).matches("(?i)env|property")
                || "true".equalsIgnoreCase(url.option("integratedSecurity"));
    }

    Duration loginTimeout(Duration pools) {
        String key = url.database.loginTimeoutOption();
        String own = key == null ? null : url.option(key);
        long millis = own != null && own.matches("\\d{1,6}(\\.\\d+)?") ? (long) (Double.parseDouble(own) * 1000) : 0;
        return millis > 0 && millis < pools.toMillis() ? Duration.ofMillis(millis) : pools;
    }

    /** {@code mayLookUpPassword}: whether the driver may find an empty password elsewhere, such as in .pgpass. */
    Connection connect(String node, Credentials credentials, boolean mayLookUpPassword, Duration timeout)
            throws SQLException {
        Properties all = new Properties();
        all.putAll(properties);
        all.putAll(ownProperties(timeout));
        Stream.ofNullable(url.database.loginTimeoutOption()).forEach(key -> all.put(key, "0"));
        all.putAll(url.loginProperties(
                credentials.userId().isEmpty() ? null : credentials.userId(),
                credentials.password().isEmpty() && mayLookUpPassword ? null : credentials.password()));
        Connection connection = driver.connect(nodes.urlOf(node), all);
        if (connection == null) {
            throw new SQLException("The driver does not accept the url " + url, "42000");
        }
        return connection;
    }

    /** Those that the application has not set itself. */
    private Map<String, String> ownProperties(Duration timeout) {
        Map<String, String> own =
                new HashMap<>(url.database.driverProperties(url, timeout, timeout.dividedBy(nodes.hosts)));
        if (socketFactory != null) {
            own.put("socketFactory", socketFactory);
            own.remove(SOCKET_TIMEOUT);
        }
        own.keySet().removeIf(key -> url.option(key) != null);
        return own;
    }

    /** Takes over a connection that has just logged in. */
    Dialect dialectOf(Connection connection) throws SQLException {
        if (ownProperties(Duration.ZERO).containsKey(SOCKET_TIMEOUT)) {
            connection.setNetworkTimeout(Runnable::run, 0);
        }
        if (!connection.getAutoCommit()) {
            connection.setAutoCommit(true);
        }
        return Databases.confirm(url.database, connection).open(connection);
    }
}
