package dev.exclusivepool.internal.jdbc.tenant;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import dev.exclusivepool.internal.jdbc.db.h2.H2Switch;
import dev.exclusivepool.internal.jdbc.db.mysql.MySqlSwitch;
import dev.exclusivepool.internal.jdbc.db.postgres.PostgresSwitch;
import dev.exclusivepool.internal.jdbc.net.Database;
import dev.exclusivepool.internal.jdbc.net.JdbcUrl;
import java.net.URLEncoder;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongSupplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * How tenants on one login are told apart. In the role, the schemas and the URL, {@code {user}} stands for the name.
 *
 * @param schemas the search path; empty to leave it alone
 */
public record SharedLogin(
        @Nullable String setting,
        @Nullable String role,
        List<String> schemas,
        @Nullable String url) {
    public static final SharedLogin OFF = new SharedLogin(null, null, List.of(), null);

    public static final String USER = "{user}";
    /** PostgreSQL cuts a longer name short, and then finds whatever has the shorter one. */
    public static final int POSTGRESQL_NAME_BYTES = 63;

    private static final Pattern SETTING = Pattern.compile("[A-Za-z_]\\w*(\\.[A-Za-z_]\\w*)*");
    /** What means the same in every part of every driver's URL. Hosts and many databases ignore letter case. */
    private static final Pattern PLAIN = Pattern.compile("[a-z0-9_][a-z0-9_-]*");
    /** The one part of a URL that takes any text: pgjdbc decodes it, and the server compares it exactly. */
    private static final Pattern POSTGRESQL_DATABASE = Pattern.compile("(jdbc:postgresql://[^/?]*/)([^?]*)(.*)");

    public SharedLogin withSetting(String given) {
        String name = given.strip().replaceFirst("^@", "");
        if (!given.isBlank() && !SETTING.matcher(name).matches()) {
            throw new IllegalArgumentException(
                    "shared-login.setting must be the name of a setting, such as app.tenant, but is '" + given + "'");
        }
        return new SharedLogin(given.isBlank() ? null : name, role, schemas, url);
    }

    public SharedLogin withRole(String template) {
        return new SharedLogin(setting, checked("role", template), schemas, url);
    }

    /** The template is split before a name is put in, so a comma in a name is part of the name. */
    public SharedLogin withSchema(String template) {
        List<String> path = checked("schema", template) == null
                ? List.of()
                : Arrays.stream(template.split(","))
                        .map(String::strip)
                        .filter(schema -> !schema.isEmpty())
                        .toList();
        return new SharedLogin(setting, role, path, url);
    }

    public SharedLogin withUrl(String template) {
        if (!template.isBlank() && !new JdbcUrl(template).text().contains(USER)) {
            throw new IllegalArgumentException("shared-login.url needs {user} where the user's name belongs");
        }
        return new SharedLogin(setting, role, schemas, template.isBlank() ? null : template.strip());
    }

    /** A misspelt placeholder would give all tenants the same role or schema. */
    private static @Nullable String checked(String key, String template) {
        if (template.replace(USER, "").matches(".*[{}].*") || (key.equals("schema") && !namesUser(template))) {
            throw new IllegalArgumentException(
                    "shared-login." + key + " needs {user} where the user's name belongs, but is '" + template + "'");
        }
        return template.isBlank() ? null : template.strip();
    }

    private static boolean namesUser(String template) {
        return template.isBlank() || template.contains(USER);
    }

    public boolean isOn() {
        return switches() || url != null;
    }

    private boolean switches() {
        return setting != null || role != null || !schemas.isEmpty();
    }

    /** Refuses what the database cannot do, and what would not tell one tenant from another. */
    public void check(Database database) {
        String problem = null;
        if (role != null && !namesUser(role) && setting == null && schemas.isEmpty() && url == null) {
            problem = "role needs {user} where the user's name belongs, but is '" + role + "'";
        } else if (database == Database.OTHER && switches()) {
            problem = "setting, role and schema need PostgreSQL, MariaDB, MySQL or H2. Use shared-login.url";
        } else if (database == Database.H2 && role != null) {
            problem = "role needs a database whose sessions can take a role, and H2's cannot";
        } else if (database == Database.POSTGRESQL && setting != null && !setting.contains(".")) {
            problem = "setting needs a prefix on PostgreSQL, such as app." + setting;
        } else if (database.speaksMySql() && schemas.size() > 1) {
            problem = "schema is one database on MariaDB and MySQL, but lists " + schemas.size();
        }
        if (problem != null) {
            throw new IllegalArgumentException("shared-login." + problem);
        }
    }

    /**
     * The tenant's own URL, or null for the pool's.
     *
     * @throws IllegalArgumentException if the driver would read the name as something else than a name
     */
    public @Nullable String urlOf(String tenant) {
        if (url == null) {
            return null;
        }
        Matcher postgres = POSTGRESQL_DATABASE.matcher(url);
        if (postgres.matches() && !(postgres.group(1) + postgres.group(3)).contains(USER)) {
            String database = postgres.group(2).replace(USER, tenant);
            if (!UTF_8.newEncoder().canEncode(tenant) || database.getBytes(UTF_8).length > POSTGRESQL_NAME_BYTES) {
                throw new IllegalArgumentException("The database of user '" + tenant
                        + "' would have a longer name than PostgreSQL allows, or one that is not valid Unicode");
            }
            return url.replace(USER, URLEncoder.encode(tenant, UTF_8).replace("+", "%20"));
        }
        if (!PLAIN.matcher(tenant).matches()) {
            throw new IllegalArgumentException("The name '" + tenant
                    + "' cannot stand in shared-login.url, which takes only a to z, digits, _ and -");
        }
        return url.replace(USER, tenant);
    }

    /**
     * Takes over a connection of the shared login, after its initial script.
     *
     * @param pooled whether each transaction may run in another session of the server
     * @param ddlCount changes when DDL passes through the pool
     */
    public Tenancy open(Dialect dialect, Database database, boolean pooled, LongSupplier ddlCount) throws SQLException {
        if (!switches()) {
            return Tenancy.NONE;
        }
        return switch (database) {
            case POSTGRESQL -> {
                PostgresSwitch postgres = new PostgresSwitch(this, dialect.connection, pooled, ddlCount);
                yield pooled ? new TransactionTenancy(postgres) : new SessionTenancy(postgres);
            }
            case MARIADB, MYSQL -> new SessionTenancy(new MySqlSwitch(this, dialect, database));
            case H2 -> new SessionTenancy(new H2Switch(this, dialect));
            case OTHER -> throw new SQLException("This database cannot switch between tenants", "42000");
        };
    }

    /** Where tenants' names resolve; empty if alike for all. PostgreSQL's default path starts with the role's name. */
    public List<String> path() {
        return schemas.isEmpty() && role != null ? List.of(role) : schemas;
    }

    @Nullable
    public String roleOf(String tenant) {
        return role == null ? null : role.replace(USER, tenant);
    }

    /** {@code reserved}: the schemas that belong to no tenant. Nor do those that the path lists for everyone. */
    public List<String> schemasOf(String tenant, Pattern reserved) throws SQLException {
        List<String> path = new ArrayList<>();
        for (String template : schemas) {
            String schema = template.replace(USER, tenant);
            boolean forEveryone = !schema.contains(USER) && schemas.contains(schema);
            if (template.contains(USER)
                    && (forEveryone || reserved.matcher(schema).matches())) {
                throw TenantSwitch.refusal(tenant, "'" + schema + "' is not a tenant's schema");
            }
            path.add(schema);
        }
        return path;
    }

    /** Leaves out the URL, which can hold a secret. */
    @Override
    public String toString() {
        return "SharedLogin[setting=" + setting + ", role=" + role + ", schemas=" + schemas + "]";
    }
}
