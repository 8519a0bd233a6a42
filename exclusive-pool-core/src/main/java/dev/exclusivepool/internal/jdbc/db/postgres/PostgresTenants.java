package dev.exclusivepool.internal.jdbc.db.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import dev.exclusivepool.internal.jdbc.db.TenantSupport;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import java.net.URLEncoder;
import java.sql.SQLException;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Tenants on PostgreSQL. Unlike its switches, it loads without the driver. */
public final class PostgresTenants implements TenantSupport {
    /** The server cuts a longer name short, and then finds whatever has the shorter one. */
    static final int NAME_BYTES = 63;
    /** The one part of a URL that takes any text: pgjdbc decodes it, and the server compares it exactly. */
    private static final Pattern DATABASE = Pattern.compile("(jdbc:postgresql\\w*://[^/?]*/)([^?]*)(.*)");

    @Override
    public TenantSwitch open(TenantKeys keys, Dialect dialect, TenantSwitch.Definitions definitions)
            throws SQLException {
        if (dialect.isBehindPooler()) {
            return new PostgresPoolerSwitch(keys, dialect.connection, definitions);
        }
        return new PostgresSessionSwitch(keys, dialect.connection, definitions);
    }

    @Override
    public @Nullable String problem(TenantKeys keys) {
        String setting = keys.setting();
        return setting == null || setting.contains(".")
                ? null
                : "setting needs a prefix on PostgreSQL, such as app." + setting;
    }

    @Override
    public Optional<String> urlOf(String template, String tenant) {
        Matcher url = DATABASE.matcher(template);
        if (!url.matches() || (url.group(1) + url.group(3)).contains(TenantKeys.USER)) {
            return Optional.empty();
        }
        String database = url.group(2).replace(TenantKeys.USER, tenant);
        if (!UTF_8.newEncoder().canEncode(tenant) || database.getBytes(UTF_8).length > NAME_BYTES) {
            throw new IllegalArgumentException("The database of user '" + tenant
                    + "' would have a longer name than PostgreSQL allows, or one that is not valid Unicode");
        }
        return Optional.of(template.replace(
                TenantKeys.USER, URLEncoder.encode(tenant, UTF_8).replace("+", "%20")));
    }
}
