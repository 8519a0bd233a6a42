package dev.exclusivepool.internal.jdbc.sql;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How the server tells tenants apart, and what they may share. In the role and the schemas, {@code {user}} stands for a
 * tenant's name.
 */
public record TenantScheme(
        @Nullable String setting, @Nullable String role, List<String> schemas, SharedObjects shared) {}
