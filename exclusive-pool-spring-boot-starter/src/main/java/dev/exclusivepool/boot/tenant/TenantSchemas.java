package dev.exclusivepool.boot.tenant;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.exclusivepool.Route;
import dev.exclusivepool.boot.ExclusivePoolProperties.SharedLogin;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/** Lists and creates, as the plain login, the schemas or databases that {@code shared-login} gives its tenants. */
final class TenantSchemas {
    private static final String USER = "{user}";
    private static final Pattern DATABASE_IN_URL =
            Pattern.compile("jdbc:(?:postgresql|mariadb|mysql)://[^/?]*/([^?]*)");
    private static final Pattern THE_SERVERS_OWN =
            Pattern.compile("(?i)public|information_schema|pg_.*|postgres|template[01]|mysql|sys|performance_schema");

    private final DataSource pool;
    private final SharedLogin login;
    private final List<String> path;
    private final String template;
    private final Pattern ofATenant;

    private TenantSchemas(DataSource pool, SharedLogin login, List<String> path, String template) {
        this.pool = pool;
        this.login = login;
        this.path = path;
        this.template = template;
        this.ofATenant = Pattern.compile(Pattern.quote(template)
                .replaceFirst(Pattern.quote(USER), Matcher.quoteReplacement("\\E(\\S(?:.*\\S)?)\\Q"))
                .replace(USER, "\\E\\1\\Q"));
    }

    /** Null unless the keys give each tenant a schema, or a database on the pool's server. */
    static @Nullable TenantSchemas of(DataSource pool, SharedLogin login) {
        Matcher url = DATABASE_IN_URL.matcher(Objects.requireNonNullElse(login.url(), ""));
        String given = login.url() == null ? login.schema() : url.lookingAt() ? url.group(1) : null;
        List<String> path = Arrays.stream(Objects.requireNonNullElse(given, "").split(","))
                .map(String::strip)
                .toList();
        return path.stream()
                .filter(entry -> entry.contains(USER))
                .findFirst()
                .map(template -> new TenantSchemas(pool, login, path, template))
                .orElse(null);
    }

    /** The tenants that have one on the default node. */
    Set<String> tenants() throws SQLException {
        try (Route.Binding ignored = Route.defaultUser().onPrimary().bind();
                Connection connection = pool.getConnection()) {
            return tenants(connection);
        }
    }

    private Set<String> tenants(Connection connection) throws SQLException {
        Set<String> tenants = new HashSet<>();
        DatabaseMetaData server = connection.getMetaData();
        boolean databases = areDatabases(server);
        String own = databases ? connection.getCatalog() : connection.getSchema();
        try (ResultSet rows = databases ? server.getCatalogs() : server.getSchemas()) {
            while (rows.next()) {
                Matcher schema = ofATenant.matcher(rows.getString(1));
                if (schema.matches() && !isReserved(schema.group(), own)) {
                    tenants.add(schema.group(1));
                }
            }
        }
        return tenants;
    }

    /** Does nothing if it exists. With a role for the tenant, that role owns it on PostgreSQL. */
    void create(String tenant, @Nullable String node) throws SQLException {
        Route plain = node == null
                ? Route.defaultUser().onPrimary()
                : Route.defaultUser().on(node);
        try (Route.Binding ignored = plain.bind();
                Connection connection = pool.getConnection();
                Statement statement = connection.createStatement()) {
            connection.setAutoCommit(true);
            DatabaseMetaData server = connection.getMetaData();
            boolean database = areDatabases(server);
            String name = template.replace(USER, tenant);
            int longest = database ? server.getMaxCatalogNameLength() : server.getMaxSchemaNameLength();
            // PostgreSQL would cut the name short, and so make another tenant's.
            if (isReserved(name, database ? connection.getCatalog() : connection.getSchema())
                    || (longest > 0 && name.getBytes(UTF_8).length > longest)) {
                throw new IllegalArgumentException(
                        "'" + name + "' is reserved or too long, so it cannot be a tenant's");
            }
            String owner =
                    login.role() == null || !server.getDatabaseProductName().equals("PostgreSQL")
                            ? ""
                            : (database ? " OWNER " : " AUTHORIZATION ")
                                    + quoted(login.role().replace(USER, tenant), server);
            try {
                statement.execute((database ? "CREATE DATABASE " : "CREATE SCHEMA ") + quoted(name, server) + owner);
            } catch (SQLException failure) {
                // IF NOT EXISTS fails too when two instances race, and needs the right to create.
                if (!tenants(connection).contains(tenant)) {
                    throw failure;
                }
            }
        }
    }

    private boolean areDatabases(DatabaseMetaData server) throws SQLException {
        return !server.supportsSchemasInTableDefinitions()
                || (login.url() != null && server.getDatabaseProductName().equals("PostgreSQL"));
    }

    private boolean isReserved(String name, @Nullable String loginsOwn) {
        return THE_SERVERS_OWN.matcher(name).matches() || name.equals(loginsOwn) || path.contains(name);
    }

    private static String quoted(String name, DatabaseMetaData server) throws SQLException {
        String quote = server.getIdentifierQuoteString();
        return quote + name.replace(quote, quote + quote) + quote;
    }
}
