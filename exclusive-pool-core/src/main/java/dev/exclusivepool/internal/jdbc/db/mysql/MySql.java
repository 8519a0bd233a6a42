package dev.exclusivepool.internal.jdbc.db.mysql;

import dev.exclusivepool.internal.jdbc.net.JdbcUrl;
import dev.exclusivepool.internal.jdbc.net.Timeouts;
import dev.exclusivepool.internal.jdbc.net.WireSocketFactory;
import java.sql.Driver;
import java.time.Duration;
import java.util.Map;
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
    public @Nullable String socketFactory(String address, int hosts, Driver driver) {
        boolean needed = hosts > 1 && driver.getClass().getName().startsWith("com.mysql.cj.");
        return needed && WireSocketFactory.sees(MySql.class, driver.getClass())
                ? MySql.class.getPackageName() + ".MySqlSocketFactory"
                : null;
    }
}
