package dev.exclusivepool.internal.jdbc.db;

import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** What a switch sets. In the role and the schemas, {@code {user}} stands for the tenant's name. */
public interface TenantKeys {
    String USER = "{user}";

    @Nullable
    String setting();

    @Nullable
    String role();

    /** The search path; empty to leave it alone. */
    List<String> schemas();

    default @Nullable String roleOf(String tenant) {
        String role = role();
        return role == null ? null : role.replace(USER, tenant);
    }

    /** {@code reserved}: the schemas that belong to no tenant. Nor do those that the path lists for everyone. */
    default List<String> schemasOf(String tenant, Pattern reserved) throws SQLException {
        List<String> path = new ArrayList<>();
        for (String template : schemas()) {
            String schema = template.replace(USER, tenant);
            boolean forEveryone = !schema.contains(USER) && schemas().contains(schema);
            if (template.contains(USER)
                    && (forEveryone || reserved.matcher(schema).matches())) {
                throw TenantSwitch.refusal(tenant, "'" + schema + "' is not a tenant's schema");
            }
            path.add(schema);
        }
        return path;
    }
}
