package dev.exclusivepool.internal.jdbc.db.h2;

import static java.util.stream.Collectors.joining;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.TenantKeys;
import dev.exclusivepool.internal.jdbc.db.TenantSwitch;
import java.sql.SQLException;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The switch on H2: a variable and a schema. Its sessions cannot take a role. */
final class H2Switch implements TenantSwitch {
    private static final Pattern RESERVED_SCHEMA = Pattern.compile("(?i)public|information_schema|pg_catalog");

    private final TenantKeys login;
    private final Dialect dialect;
    private final @Nullable String variable;
    private final @Nullable String plainValue;
    private final String plainSchema;
    /** The command that sets the login's own search path; null if tenants leave the path alone. */
    private final @Nullable String plainPath;

    private @Nullable String takenPath;

    H2Switch(TenantKeys login, Dialect dialect) throws SQLException {
        this.login = login;
        this.dialect = dialect;
        String setting = login.setting();
        // Quoted only where it must be, so that the application's @tenant finds it whatever case H2 folds names to.
        this.variable = setting == null ? null : "@" + (setting.contains(".") ? quoted(setting) : setting);
        this.plainValue = variable == null ? null : dialect.ask("SELECT " + variable);
        this.plainSchema = dialect.connection.getSchema();
        this.plainPath = login.schemas().size() > 1 ? settlePath() : null;
    }

    /** A path cannot be unset, so a login that has none gets one from the start that adds nothing to its schema. */
    private String settlePath() throws SQLException {
        String own = dialect.ask(
                "SELECT STATE_COMMAND FROM INFORMATION_SCHEMA.SESSION_STATE WHERE STATE_KEY = 'SCHEMA_SEARCH_PATH'");
        if (own != null) {
            return own;
        }
        String command = "SET SCHEMA_SEARCH_PATH " + quoted(plainSchema);
        dialect.execute(command);
        dialect.noteFreshState();
        return command;
    }

    @Override
    public void take(@Nullable String tenant) throws SQLException {
        if (!login.schemas().isEmpty()) {
            List<String> path = tenant == null ? List.of(plainSchema) : login.schemasOf(tenant, RESERVED_SCHEMA);
            for (int i = path.size() - 1; i >= 0; i--) {
                // Each is tried, since the search path takes any name. The first is left as the current schema.
                dialect.execute("SET SCHEMA " + quoted(path.get(i)));
                if (tenant != null && !path.get(i).equals(dialect.ask("SELECT CURRENT_SCHEMA"))) {
                    throw TenantSwitch.refusal(tenant, "no schema is named exactly '" + path.get(i) + "'");
                }
            }
            if (plainPath != null) {
                dialect.execute(
                        tenant == null
                                ? plainPath
                                : "SET SCHEMA_SEARCH_PATH "
                                        + path.stream().map(H2Switch::quoted).collect(joining(", ")));
                takenPath = dialect.ask("SELECT CURRENT_PATH");
            }
        }
        if (variable != null) {
            String value = tenant == null ? plainValue : tenant;
            dialect.execute(
                    "SET " + variable + " = " + (value == null ? "NULL" : "'" + value.replace("'", "''") + "'"));
        }
    }

    @Override
    public @Nullable String changedPart(String tenant) throws SQLException {
        if (variable != null && !tenant.equals(dialect.ask("SELECT " + variable))) {
            return "setting";
        }
        boolean stays = login.schemas().isEmpty()
                || (login.schemasOf(tenant, RESERVED_SCHEMA).get(0).equals(dialect.ask("SELECT CURRENT_SCHEMA"))
                        && (takenPath == null || takenPath.equals(dialect.ask("SELECT CURRENT_PATH"))));
        return stays ? null : "schema";
    }

    /** H2's code for a missing schema. */
    @Override
    public boolean isRefusal(SQLException failure) {
        return failure.getErrorCode() == 90079 || TenantSwitch.super.isRefusal(failure);
    }

    private static String quoted(String name) {
        return '"' + name.replace("\"", "\"\"") + '"';
    }
}
