package dev.exclusivepool.internal.jdbc.session;

import dev.exclusivepool.internal.jdbc.db.Dialect;
import dev.exclusivepool.internal.jdbc.db.Setting;
import java.sql.SQLException;
import java.util.EnumMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The value of each {@link Setting} on a fresh connection. */
public final class Defaults {
    /** Lacks the settings that the driver cannot tell. */
    private final Map<Setting, @Nullable Object> values = new EnumMap<>(Setting.class);

    private final Dialect dialect;

    Defaults(Dialect dialect) throws SQLException {
        this.dialect = dialect;
        for (Setting setting : Setting.values()) {
            try {
                if (dialect.has(setting)) {
                    values.put(setting, dialect.read(setting));
                }
            } catch (SQLException e) {
                if (dialect.database.isFatal(e)) {
                    throw e;
                }
            } catch (UnsupportedOperationException | AbstractMethodError e) {
                // Old and partial drivers lack some getters. Changing such a setting costs the connection.
            }
        }
    }

    public boolean has(Setting setting) {
        return values.containsKey(setting);
    }

    /** Asks the driver if it could not tell at the login, so that the caller gets its refusal. */
    public Object get(Setting setting) throws SQLException {
        Object value = values.get(setting);
        return value != null ? value : Objects.requireNonNull(dialect.read(setting));
    }

    public boolean isDefault(Setting setting, Object value) {
        return value.equals(values.get(setting));
    }

    /** Puts back the settings whose bits are given, and says whether that worked. */
    public boolean restore(int changed) throws SQLException {
        for (Setting setting : Setting.values()) {
            if ((changed & setting.bit) != 0 && !restore(setting)) {
                return false;
            }
        }
        return true;
    }

    /** The bits of the settings that differ from their defaults, for when the pool could not watch the holder. */
    int findChanged() throws SQLException {
        int changed = 0;
        for (Map.Entry<Setting, @Nullable Object> entry : values.entrySet()) {
            if (!Objects.equals(dialect.read(entry.getKey()), entry.getValue())) {
                changed |= entry.getKey().bit;
            }
        }
        return changed;
    }

    private boolean restore(Setting setting) throws SQLException {
        Object value = values.get(setting);
        if (value == null) {
            // No setter takes a session back to having no catalog or schema.
            return has(setting) && dialect.read(setting) == null;
        }
        dialect.write(setting, value);
        // Some drivers add to the client info where they should replace it.
        return setting != Setting.CLIENT_INFO || value.equals(dialect.read(setting));
    }
}
