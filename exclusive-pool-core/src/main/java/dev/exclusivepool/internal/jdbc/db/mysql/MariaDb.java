package dev.exclusivepool.internal.jdbc.db.mysql;

import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.net.Timeouts;
import dev.exclusivepool.internal.jdbc.net.WireSocketFactory;
import java.sql.Driver;
import java.time.Duration;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Through MariaDB's driver. */
public final class MariaDb extends MySqlFamily {
    @Override
    public String name() {
        return "MariaDB";
    }

    @Override
    public String scheme() {
        return "mariadb";
    }

    @Override
    public String decodeOption(String value) {
        return value;
    }

    @Override
    public Map<String, String> driverProperties(JdbcUrl url, Duration timeout, Duration perHost) {
        return Map.of("useResetConnection", "true", "connectTimeout", Integer.toString(Timeouts.millis(perHost)));
    }

    /** With several hosts, the driver reconnects by itself, to a socket that the pool would not know. */
    @Override
    public @Nullable String socketFactory(JdbcUrl url, int hosts, Driver driver) {
        return url.address.startsWith("jdbc:mariadb://") && hosts == 1 ? WireSocketFactory.class.getName() : null;
    }
}
