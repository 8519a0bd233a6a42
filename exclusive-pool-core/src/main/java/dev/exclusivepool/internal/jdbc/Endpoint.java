package dev.exclusivepool.internal.jdbc;

import dev.exclusivepool.Credentials;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.handle.JdbcSession;
import dev.exclusivepool.internal.jdbc.net.Database;
import dev.exclusivepool.internal.jdbc.net.JdbcUrl;
import dev.exclusivepool.internal.jdbc.net.Nodes;
import dev.exclusivepool.internal.jdbc.net.WireSocketFactory;
import dev.exclusivepool.internal.jdbc.session.Dialects;
import dev.exclusivepool.internal.jdbc.session.SessionSetup;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A URL, its driver, and the properties that make that driver log in as the pool needs it to. */
final class Endpoint {
    /** By name, since the class cannot be loaded without its driver. */
    private static final String MYSQL_SOCKETS = WireSocketFactory.class.getPackageName() + ".MySqlSocketFactory";

    /** The URL as the application gave it. */
    final String given;

    final JdbcUrl url;
    final Nodes nodes;
    final Dialects dialects;
    final Driver driver;

    /** The application's, without a user or password. */
    private final Map<String, String> properties = new LinkedHashMap<>();

    private final @Nullable String socketFactory;

    Endpoint(String given, @Nullable String driverClassName, Map<String, String> givenProperties) {
        this.given = given;
        // An in-memory database without a name would be a different one for each connection.
        url = new JdbcUrl(
                given.strip().replaceFirst("^jdbc:h2:mem:(?=;|$)", "$0" + UUID.randomUUID()), givenProperties);
        nodes = new Nodes(url);
        dialects = new Dialects(url.database, url.address);
        properties.putAll(givenProperties);
        properties.keySet().removeIf(JdbcUrl::isLoginKey);
        driver = findDriver(driverClassName);
        socketFactory = chooseSocketFactory();
    }

    private Driver findDriver(@Nullable String className) {
        String whole = url.text().replace(Nodes.PLACEHOLDER, "1");
        // At first without the options, because pgjdbc logs a URL that it cannot read.
        String sample = whole.startsWith("jdbc:postgresql://") ? url.address.replace(Nodes.PLACEHOLDER, "1") : whole;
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
                            : "url must begin like jdbc:postgresql://host/database");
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
        if (option("socketFactory") != null
                || option("socksProxyHost") != null
                || System.getProperty("socksProxyHost") != null) {
            return null;
        }
        boolean oneHost = nodes.hosts() == 1;
        // With several hosts, MariaDB's driver reconnects by itself, to a socket that the pool would not know.
        boolean takesWire =
                url.address.startsWith("jdbc:postgresql:") || (url.address.startsWith("jdbc:mariadb://") && oneHost);
        boolean mySql = driver.getClass().getName().startsWith("com.mysql.cj.") && !oneHost;
        try {
            // Each must see the other's classes.
            Class<?> drivers = driver.getClass();
            Class<?> ours = WireSocketFactory.class;
            if (Class.forName(ours.getName(), false, drivers.getClassLoader()) != ours) {
                return null;
            }
            return takesWire
                    ? ours.getName()
                    : mySql && Class.forName(drivers.getName(), false, ours.getClassLoader()) == drivers
                            ? MYSQL_SOCKETS
                            : null;
        } catch (ClassNotFoundException e) {
            return null;
        }
    }

    Database database() {
        return url.database;
    }

    /** What, if anything, makes the driver log in without the password that it is given. */
    @Nullable
    String passwordReplacement() {
        return Stream.of("authenticationPluginClassName", "credentialType", "integratedSecurity", "accessToken")
                .filter(key -> option(key) != null && !"false".equalsIgnoreCase(option(key)))
                .findFirst()
                .orElse(url.keepsLogin() ? "a login among the url's hosts" : null);
    }

    /** Whether the driver logs in as a user of its own choosing. */
    boolean replacesUser() {
        return url.keepsLogin()
                || String.valueOf(option("credentialType")).matches("(?i)env|property")
                || "true".equalsIgnoreCase(option("integratedSecurity"));
    }

    private @Nullable String option(String key) {
        return url.option(key);
    }

    /** pgjdbc's own login timeout is met by the pool in its place. */
    Duration loginTimeout(Duration pools) {
        String own = database() == Database.POSTGRESQL ? option("loginTimeout") : null;
        long millis = own != null && own.matches("\\d{1,6}(\\.\\d+)?") ? (long) (Double.parseDouble(own) * 1000) : 0;
        return millis > 0 && millis < pools.toMillis() ? Duration.ofMillis(millis) : pools;
    }

    /** {@code mayLookUpPassword}: whether the driver may find an empty password elsewhere, such as in .pgpass. */
    Connection connect(String node, Credentials credentials, boolean mayLookUpPassword, Duration timeout)
            throws SQLException {
        Properties all = new Properties();
        all.putAll(properties);
        ownProperties(timeout).forEach((key, value) -> {
            if (option(key) == null) {
                all.put(key, value);
            }
        });
        if (database() == Database.POSTGRESQL) {
            all.put("loginTimeout", "0");
        }
        all.putAll(url.loginProperties(
                credentials.userId().isEmpty() ? null : credentials.userId(),
                credentials.password().isEmpty() && mayLookUpPassword ? null : credentials.password()));
        Connection connection = driver.connect(nodes.urlOf(node), all);
        if (connection == null) {
            throw new SQLException("The driver does not accept the url " + url, "42000");
        }
        return connection;
    }

    private Map<String, String> ownProperties(Duration timeout) {
        // A driver's timeouts hold for each host that it tries.
        int share = Math.max(1, SessionSetup.millis(timeout) / nodes.hosts());
        String millis = Integer.toString(share);
        String seconds =
                Integer.toString(nodes.hosts() == 1 ? SessionSetup.seconds(timeout) : Math.max(1, share / 1000));
        Map<String, String> own = new LinkedHashMap<>(dialects.driverProperties());
        if (socketFactory != null) {
            own.put("socketFactory", socketFactory);
        }
        switch (database()) {
            case POSTGRESQL -> {
                // Recent versions spend this one on all hosts together.
                own.put("connectTimeout", Integer.toString(SessionSetup.seconds(timeout)));
                own.put("cancelSignalTimeout", Long.toString(JdbcSession.CANCEL_TIMEOUT.toSeconds()));
            }
            case MARIADB -> {
                own.put("connectTimeout", millis);
            }
            case MYSQL -> own.put("connectTimeout", millis);
            case H2 -> {}
            case OTHER -> {
                if (url.address.matches("jdbc:(sqlserver|db2):.*")) {
                    own.put("loginTimeout", seconds);
                } else if (url.address.startsWith("jdbc:oracle:")) {
                    own.put("oracle.jdbc.loginTimeout", seconds);
                }
                // JDBC's own login timeout would hold for the whole JVM. The engine interrupts an overdue login.
            }
        }
        if (boundsLoginBySocketTimeout()) {
            own.put("socketTimeout", database() == Database.POSTGRESQL ? seconds : millis);
        }
        return own;
    }

    private boolean boundsLoginBySocketTimeout() {
        return socketFactory == null
                && (database() == Database.POSTGRESQL || database() == Database.MYSQL)
                && option("socketTimeout") == null;
    }

    /** Takes over a connection that has just logged in. */
    Dialect dialectOf(Connection connection) throws SQLException {
        if (boundsLoginBySocketTimeout()) {
            connection.setNetworkTimeout(Runnable::run, 0);
        }
        if (!connection.getAutoCommit()) {
            connection.setAutoCommit(true);
        }
        return dialects.of(connection);
    }

    boolean isInMemory() {
        return database() == Database.H2 && url.address.matches(".*[:/]mem:.*");
    }
}
