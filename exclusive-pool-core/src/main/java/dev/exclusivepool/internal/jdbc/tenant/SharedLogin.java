package dev.exclusivepool.internal.jdbc.tenant;

import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.db.PoolerSwitch;
import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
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
        @Nullable String url) implements TenantKeys {
    public static final SharedLogin OFF = new SharedLogin(null, null, List.of(), null);

    private static final Pattern SETTING = Pattern.compile("[A-Za-z_]\\w*(\\.[A-Za-z_]\\w*)*");
    /** What means the same in every part of every driver's URL. Hosts and many databases ignore letter case. */
    private static final Pattern PLAIN = Pattern.compile("[a-z0-9_][a-z0-9_-]*");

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
        if (!template.isBlank() && !new JdbcUrl(template).text.contains(USER)) {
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
        } else if (switches()) {
            problem = database.tenants().problem(this);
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
        Optional<String> encoded = new JdbcUrl(url).database.tenants().urlOf(url, tenant);
        if (encoded.isPresent()) {
            return encoded.get();
        }
        if (!PLAIN.matcher(tenant).matches()) {
            throw new IllegalArgumentException("The name '" + tenant
                    + "' cannot stand in shared-login.url, which takes only a to z, digits, _ and -");
        }
        return url.replace(USER, tenant);
    }

    /** Takes over a connection of the shared login, after its initial script. */
    public Tenancy open(Dialect dialect, TenantSwitch.Definitions definitions) throws SQLException {
        if (!switches()) {
            return Tenancy.NONE;
        }
        // The URL of a wrapping driver may not have told which database this is.
        check(dialect.database);

        TenantSwitch session = dialect.database.tenants().open(this, dialect, definitions);
        return session instanceof PoolerSwitch behindPooler
                ? new TransactionTenancy(behindPooler)
                : new SessionTenancy(session, role != null);
    }

    /** Where tenants' names resolve; empty if alike for all. PostgreSQL's default path starts with the role's name. */
    public List<String> path() {
        return schemas.isEmpty() && role != null ? List.of(role) : schemas;
    }

    /** Leaves out the URL, which can hold a secret. */
    @Override
    public String toString() {
        return "SharedLogin[setting=" + setting + ", role=" + role + ", schemas=" + schemas + "]";
    }
}
