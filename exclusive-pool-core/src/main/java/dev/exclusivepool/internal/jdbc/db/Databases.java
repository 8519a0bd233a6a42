package dev.exclusivepool.internal.jdbc.db;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.ServiceLoader;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Tells which {@link Database} the pool has before it: by the URL at first, and then by the driver. */
public final class Databases {
    private static final List<Database> ALL =
            ServiceLoader.load(Database.class, Database.class.getClassLoader()).stream()
                    .map(ServiceLoader.Provider::get)
                    .toList();

    private Databases() {}

    public static Database ofUrl(String url) {
        Database found = ALL.get(ALL.size() - 1);
        int earliest = Integer.MAX_VALUE;
        for (Database database : ALL) {
            Matcher word = Pattern.compile("jdbc[\\w-]*:(?:[\\w-]+:){0,2}?(?:" + database.scheme() + "):")
                    .matcher(url);
            if (word.lookingAt() && word.end() < earliest) {
                found = database;
                earliest = word.end();
            }
        }
        return found;
    }

    public static void release(Object pool) {
        ALL.forEach(database -> database.release(pool));
    }

    /** A wrapping driver's URL may hide the database, or name another than it reaches. */
    public static Database confirm(Database byUrl, Connection connection) throws SQLException {
        String product = connection.getMetaData().getDatabaseProductName();
        return ALL.stream()
                // Of two that speak the same SQL, the URL tells the driver.
                .filter(database -> database.name().equals(product) && database.syntax() != byUrl.syntax())
                .findFirst()
                .orElse(byUrl);
    }
}
