package dev.exclusivepool.internal.jdbc.db.postgres;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.TypeInfo;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What pgjdbc remembers of types. It looks a name up in the search path once, so it would send one tenant's array with
 * the type of another's schema. The driver has no method that empties this cache.
 */
final class TypeCache {
    private static final Logger LOG = LoggerFactory.getLogger(TypeCache.class);

    private final List<Entries> maps = new ArrayList<>();

    @SuppressWarnings("unchecked") // Each map is only given back its own entries.
    TypeCache(TypeInfo driver) throws SQLException {
        try {
            for (Field field : driver.getClass().getDeclaredFields()) {
                if (Map.class.isAssignableFrom(field.getType()) && !Modifier.isStatic(field.getModifiers())) {
                    field.setAccessible(true);
                    Map<Object, Object> live = (Map<Object, Object>) field.get(driver);
                    maps.add(new Entries(live, new HashMap<>(live)));
                }
            }
        } catch (IllegalAccessException | RuntimeException e) {
            throw outOfReach(e);
        }
        if (maps.isEmpty()) {
            throw outOfReach(null);
        }
    }

    /** Going on would send wrong types, so all that is left is to refuse the login. */
    private static SQLException outOfReach(@Nullable Exception cause) {
        String problem =
                "shared-login.role and schema need access to the driver's cache of types, which this version of"
                        + " the driver or its module does not give";
        LOG.warn(problem);
        return new SQLException(problem, "42000", cause);
    }

    /** Leaves the types that the driver knew at login. */
    void forget() {
        // A look-up may overwrite an entry, but always adds one as well.
        boolean hasLookedUp = false;
        for (Entries map : maps) {
            hasLookedUp |= map.live.size() != map.atLogin.size();
        }
        for (Entries map : hasLookedUp ? maps : List.<Entries>of()) {
            map.live.clear();
            map.live.putAll(map.atLogin);
        }
    }

    private record Entries(Map<Object, Object> live, Map<Object, Object> atLogin) {}
}
