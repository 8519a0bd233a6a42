package dev.exclusivepool.internal.jdbc.db.mysql;

import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.net.Timeouts;
import dev.exclusivepool.internal.jdbc.net.WireSocketFactory;
import java.sql.Driver;
import java.time.Duration;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Through MySQL's Connector/J. */
public final class MySql extends MySqlFamily {
    @Override
    public String name() {
        return "MySQL";
    }

    @Override
    public String scheme() {
        return "mysql(\\+srv)?";
    }

    @Override
    public Map<String, String> driverProperties(JdbcUrl url, Duration timeout, Duration perHost) {
        String millis = Integer.toString(Timeouts.millis(perHost));
        return Map.of("trackSessionState", "true", "connectTimeout", millis, "socketTimeout", millis);
    }

    /** By name, since the factory cannot be loaded unless the pool sees this very driver. */
    @Override
    public @Nullable String socketFactory(JdbcUrl url, int hosts, Driver driver) {
        if (!driver.getClass().getName().startsWith("com.mysql.cj.")
                || !WireSocketFactory.sees(MySql.class, driver.getClass())) {
            return null;
        }
        String factory = MySql.class.getPackageName() + ".MySqlSocketFactory";
        // Otherwise the driver reconnects by itself, to a socket that the pool would not know.
        boolean stays = url.address.startsWith("jdbc:mysql://")
                && Stream.of("autoReconnect", "autoReconnectForPools")
                        .noneMatch(key -> String.valueOf(url.option(key)).matches("(?i)true|yes"));
        return hosts > 1 ? factory : stays ? factory + "$Watched" : null;
    }
}
