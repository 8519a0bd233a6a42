package dev.exclusivepool.internal.jdbc.net;

import dev.exclusivepool.internal.jdbc.db.Databases;
import java.sql.SQLException;
import java.util.Locale;
import java.util.stream.Stream;

/** Stands in for {@link dev.exclusivepool.internal.jdbc.db.Database} until its callers have moved. */
public enum Database {
    POSTGRESQL,
    MARIADB,
    MYSQL,
    H2,
    OTHER;

    public static Database of(dev.exclusivepool.internal.jdbc.db.Database kind) {
        return Stream.of(values())
                .filter(old -> old.name().equalsIgnoreCase(kind.name()))
                .findFirst()
                .orElse(OTHER);
    }

    public dev.exclusivepool.internal.jdbc.db.Database kind() {
        return Databases.ofUrl("jdbc:" + name().toLowerCase(Locale.ROOT) + ":");
    }

    public boolean speaksMySql() {
        return this == MARIADB || this == MYSQL;
    }

    public boolean isFatal(SQLException failure) {
        return kind().isFatal(failure);
    }
}
