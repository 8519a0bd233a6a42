package dev.exclusivepool.internal.jdbc.db.generic;

import dev.exclusivepool.internal.jdbc.db.Database;
import dev.exclusivepool.internal.jdbc.db.JdbcUrl;
import dev.exclusivepool.internal.jdbc.db.Refusals;
import dev.exclusivepool.internal.jdbc.net.Timeouts;
import dev.exclusivepool.internal.jdbc.sql.Syntax;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Any other database. Of Db2 it knows the port and the login's timeout. */
public final class Generic implements Database {
    @Override
    public String name() {
        return "this database";
    }

    @Override
    public String scheme() {
        return "db2";
    }

    @Override
    public Syntax syntax() {
        return GenericSyntax.INSTANCE;
    }

    @Override
    public @Nullable String defaultPort(String address) {
        return address.contains(":db2:") ? "50000" : null;
    }

    /** JDBC's own login timeout would hold for the whole JVM. The engine interrupts an overdue login. */
    @Override
    public Map<String, String> driverProperties(JdbcUrl url, Duration timeout, Duration perHost) {
        return url.address.startsWith("jdbc:db2:") ? Map.of("loginTimeout", Timeouts.secondsText(perHost)) : Map.of();
    }

    /** Many servers speak PostgreSQL's protocol, whose class 57P ends the session. */
    @Override
    public boolean isGone(SQLException failure) {
        return Database.super.isGone(failure) || Refusals.state(failure).matches("57P0.|25P03");
    }
}
